"""lrgpu: from Python, with its C++ call within that, and as the whole program."""

import re
import subprocess
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .cases import FOLDS, PATH_STEPS
from .cpu_peers import cross_validating
from .peer import Run, Work, predicting, weights_of
from .results import TARGET, Ours, Trial
from .scoring import score
from .search import least_seconds, timed

_DEFAULT_TOL = 1e-4
_MOST_CAPS = 2  # our own fit is given up at this multiple of the peers' cap
_RERUN_SECONDS = 2.5  # a longer fit is run only once


def _resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _first_run(run: Run, setting: Any, work: Work) -> tuple[Trial, int]:
    """With the most memory that it added to the process."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _resident_bytes("VmRSS")
    seconds, fetch = timed(run, setting, work)
    peak = _resident_bytes("VmHWM") - before
    return Trial("defaults", seconds, score(work.case, work.X, work.y, fetch())), peak


def _least(run: Run, setting: Any, work: Work, first: float) -> float:
    repeats = int(first < _RERUN_SECONDS)
    return least_seconds(lambda: timed(run, setting, work)[0], first, repeats)


class _Fitter:
    """A Run of LogisticRegression.fit. Its setting is None, or a function that is given the
    objective at each iterate and says whether to go on."""

    def __init__(self, work: Work) -> None:
        self._work, self._data = work, work.resident()
        self._lrgpu = import_module("lrgpu")
        self._parameters = {"device": work.device, "l1_ratio": float(work.case.task == "l1")}
        self.infos: list[dict[str, Any]] = []

    def __call__(self, go_on: Callable[[float], bool] | None) -> Callable[[], Any]:
        case = self._work.case
        penalty = {"C": np.inf, "inference": True} if case.task == "summary" else {"C": case.c}
        model = self._lrgpu.LogisticRegression(**self._parameters, **penalty)
        if go_on is not None:
            # The public callbacks do not give the objective.
            train = model._train
            model._train = lambda rows, options, _: train(
                rows, options, lambda progress: go_on(progress.objective)
            )
        model.fit(*self._data)
        if case.task == "summary":
            model.summary()
        self.infos.append(model.fit_info_)
        return weights_of(model)

    def path(self, _: None) -> Callable[[], Any]:
        c_values = self._work.case.c * PATH_STEPS
        return weights_of(self._lrgpu.fit_path(*self._data, c_values, **self._parameters)[-1])


def _stopped(
    fit: _Fitter, work: Work, default: Trial, trace: list[tuple[float, float]]
) -> Trial | None:
    """The fit to its first iterate within the target. `trace` has the default fit's seconds and
    objective at each. A quick fit is run again, stopped there and scored."""
    assert default.objective is not None
    goal = default.objective * (1 + 0.98 * TARGET)  # the trace's objective may be of float32 sums
    seconds, objective = next((point for point in trace if point[1] <= goal), (None, None))
    if seconds is None:
        return None
    if default.seconds > _RERUN_SECONDS:
        return Trial("from the default fit's trace", seconds, objective)

    def go_on(objective: float) -> bool:
        return objective > goal

    seconds, fetch = timed(fit, go_on, work)
    seconds = least_seconds(lambda: timed(fit, go_on, work)[0], seconds)
    return Trial("stopped at the target", seconds, score(work.case, work.X, work.y, fetch()))


def _measure_fit(work: Work, ours: Callable[..., Ours]) -> Ours:
    fit, trace, start = _Fitter(work), [], time.perf_counter()

    def record(objective: float) -> bool:
        trace.append((time.perf_counter() - start, objective))
        return trace[-1][0] < _MOST_CAPS * work.case.cap

    def traced(_: None) -> Callable[[], Any]:
        nonlocal start
        start = time.perf_counter()
        return fit(record)

    default, peak = _first_run(traced, None, work)
    default.seconds = _least(fit, None, work, default.seconds)
    result = ours(default, peak_bytes=peak)
    result.status, result.passes = fit.infos[0]["status"], fit.infos[0]["passes"]
    result.native_seconds = min(info["seconds"]["total"] for info in fit.infos)
    if result.given_up:
        return result
    if work.case.task != "summary":
        result.stopped = _stopped(fit, work, default, trace)
    if work.case.path:
        seconds = timed(fit.path, None, work)[0]
        result.path_seconds = least_seconds(lambda: timed(fit.path, None, work)[0], seconds)
    return result


def _time_program(work: Work, program: str, data: Path) -> float:
    case, model = work.case, work.scratch / "model.json"
    options = {
        "l1": ["--C", str(case.c), "--l1-ratio", "1"],
        "cv": ["--cv", str(FOLDS)],
        "summary": ["--summary"],
        "predict": ["--out", "/dev/null"],
    }.get(case.task, ["--C", str(case.c)])
    command = [program, "predict" if case.task == "predict" else "train", "--quiet", *options]
    command += ["--data", str(data), "--model", str(model), "--device", work.device]
    if case.task == "predict":
        given = import_module("lrgpu").LogisticRegression()
        predicting(given, work)
        given.save(model)

    def once() -> float:
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"lr_gpu ended with status {done.returncode}: {done.stderr}")
        return time.perf_counter() - start

    return min(once(), once())


def measure(work: Work, program: str, data: Path) -> Ours:
    lrgpu, case, X = import_module("lrgpu"), work.case, work.X
    gpu = ""
    if work.device == "gpu":
        gpu = import_module("cupy").cuda.runtime.getDeviceProperties(0)["name"].decode()
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if case.sparse else X.nbytes

    def ours(default: Trial, peak_bytes: int) -> Ours:
        return Ours(lrgpu.__version__, gpu, default, data_bytes=size, peak_bytes=peak_bytes)

    if case.task in ("cv", "predict"):
        if case.task == "cv":
            run = cross_validating(lrgpu.LogisticRegressionCV, work, device=work.device)
        else:
            run = predicting(lrgpu.LogisticRegression(device=work.device), work)
        result = ours(*_first_run(run, _DEFAULT_TOL, work))
        result.default.seconds = _least(run, _DEFAULT_TOL, work, result.default.seconds)
    else:
        result = _measure_fit(work, ours)
    if case.generated and case.peers and not result.given_up:  # the program maps the .bin
        result.program_seconds = _time_program(work, program, data)
    return result
