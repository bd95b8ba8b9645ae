"""The peers that are made for L1 penalties. None standardises or penalises the intercept here."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .peer import Peer, Run, Tolerance, Variant, Work, weights_of

_PATH_LENGTH = 10


def _strength(work: Work) -> float:
    """The weight of the L1 norm beside the mean loss."""
    return 1 / (work.case.c * work.case.rows)


def _strengths(work: Work) -> Any:
    """With the option `path`, they fall from the least that keeps every coefficient at zero. Warm
    starts along such a path can be quicker than one fit."""
    if not work.options["path"]:
        return np.array([_strength(work)])
    largest = np.abs(work.X.T @ (work.y - work.y.mean())).max() / work.case.rows
    return np.geomspace(largest, _strength(work), _PATH_LENGTH)


def _skglm(work: Work) -> Run:
    estimator = import_module("skglm").SparseLogisticRegression
    strength = _strength(work)
    # Numba compiles on the first call, which is not timed.
    estimator(alpha=strength, max_iter=1, max_epochs=1).fit(work.X, work.y)
    return lambda tolerance: weights_of(
        estimator(alpha=strength, tol=tolerance * strength, max_iter=1000).fit(work.X, work.y)
    )


def _adelie(work: Work) -> Run:
    adelie, strengths = import_module("adelie"), _strengths(work)
    wrap = adelie.matrix.sparse if work.case.sparse else adelie.matrix.dense
    X, y = wrap(work.X, n_threads=work.threads), work.y.astype(work.X.dtype)

    def run(tolerance: float) -> Callable[[], Any]:
        state = adelie.grpnet(
            X,
            adelie.glm.binomial(y),
            lmda_path=strengths,
            tol=tolerance,
            early_exit=False,
            n_threads=work.threads,
            progress_bar=False,
        )
        return lambda: np.append(state.betas[-1].toarray(), state.intercepts[-1])[None]

    return run


def _glmnet(work: Work) -> Run:
    """R keeps the data, and fits it once for each line that it is sent."""
    folder = Path(tempfile.mkdtemp(dir=work.scratch))
    arrays = {"y": work.y, "lambda": _strengths(work)}
    if work.case.sparse:
        arrays |= {"x": work.X.data, "i": work.X.indices, "p": work.X.indptr}
    else:
        arrays["x"] = work.X.T
    for name, array in arrays.items():
        array.astype(np.float64).tofile(folder / name)
    command = ["Rscript", str(Path(__file__).with_name("glmnet.R")), str(folder)]
    session = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(line: str) -> None:
        assert session.stdin and session.stdout
        print(line, file=session.stdin, flush=True)
        if not session.stdout.readline():
            raise RuntimeError("R ended with an error")

    def fetch() -> Any:
        ask("save")
        return np.fromfile(folder / "weights")[None]

    def run(tolerance: float) -> Callable[[], Any]:
        ask(str(tolerance))
        return fetch

    ask("load")
    return run


def _r_version(package: str) -> str | None:
    if shutil.which("Rscript") is None:
        return None
    code = f"cat(format(packageVersion('{package}')))"
    return subprocess.run(["Rscript", "-e", code], capture_output=True, text=True).stdout or None


_STARTS = {
    "path": Variant("float64", "F", {"path": True}),
    "direct": Variant("float64", "F", {"path": False}),
}

LASSO_PEERS = {
    "glmnet": Peer(
        "glmnet",
        "glmnet",
        "l1 sparse",
        _glmnet,
        _STARTS,
        Tolerance(1e-8, power=1),
        find_version=_r_version,
    ),
    "adelie": Peer("adelie", "adelie", "l1 sparse", _adelie, _STARTS, Tolerance(1e-8, power=1)),
    "skglm": Peer(
        "skglm",
        "skglm",
        "l1 sparse",
        _skglm,
        {"float64-F": Variant("float64", "F")},
        Tolerance(1e-2),
    ),
}
