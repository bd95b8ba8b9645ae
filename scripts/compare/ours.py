"""lrgpu with its default settings: from Python, its C++ call alone, and the whole program."""

import json
import subprocess
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .cases import FOLDS, given_weights
from .cpu_peers import cross_validating
from .peer import Run, Work, predicting, weights_of
from .results import Entry, Trial
from .scoring import objective, score
from .search import least_seconds, timed

_DEFAULT_TOL, _TIGHT_TOL = 1e-4, 1e-6  # gaps of 1e-8 and 1e-12


def _prepare(work: Work, native_seconds: list[float]) -> Run:
    lrgpu, case = import_module("lrgpu"), work.case
    if case.task == "cv":
        return cross_validating(lrgpu.LogisticRegressionCV, work, device=work.device)
    if case.task == "predict":
        return predicting(lrgpu.LogisticRegression(device=work.device), work)
    X, y = work.resident()
    parameters = {"C": np.inf, "inference": True} if case.task == "summary" else {"C": case.c}
    parameters |= {"l1_ratio": float(case.task == "l1")}

    def run(tolerance: float) -> Callable[[], Any]:
        model = lrgpu.LogisticRegression(device=work.device, tol=tolerance, **parameters).fit(X, y)
        if case.task == "summary":
            model.summary()
        native_seconds.append(model.fit_info_["seconds"]["total"])
        return weights_of(model)

    return run


def _time_program(work: Work, program: str, data: Path) -> Trial:
    case, model = work.case, data.with_name("model.json")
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

    seconds = least_seconds(once, once(), repeats=2)
    if case.task in ("cv", "predict"):  # it draws its own folds; it writes text
        return Trial("defaults", seconds, None)
    saved = json.loads(model.read_text())
    weights = np.column_stack([saved["coefficients"], saved["intercepts"]])
    return Trial("defaults", seconds, objective(case, work.X, work.y, weights))


def measure(work: Work, program: str, data: Path) -> tuple[float, dict[str, Entry]]:
    """The objective of a far tighter fit, and the entries."""
    case, version = work.case, import_module("lrgpu").__version__
    native_seconds: list[float] = []
    run = _prepare(work, native_seconds)
    tight = given_weights(case) if case.task == "predict" else run(_TIGHT_TOL)()
    native_seconds.clear()

    seconds, fetch = timed(run, _DEFAULT_TOL, work)
    seconds = least_seconds(lambda: timed(run, _DEFAULT_TOL, work)[0], seconds, repeats=2)
    reached = score(case, work.X, work.y, fetch())
    entries = {"python": Entry("lrgpu from Python", version, [Trial("defaults", seconds, reached)])}
    if native_seconds:
        trial = Trial("defaults", min(native_seconds), reached)
        entries["c++"] = Entry("lrgpu::train within that", version, [trial])
    entries["program"] = Entry(
        "lr_gpu, whole process", version, [_time_program(work, program, data)]
    )
    return objective(case, work.X, work.y, tight), entries
