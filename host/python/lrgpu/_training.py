"""scikit-learn's parameters as the library's options, and one call of its solver."""

import ctypes
import math
import numbers
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight

from . import _native
from ._arrays import to_host
from ._fitted import Fitted, fitted_weights
from ._labels import class_names
from ._native import Model, Options, Progress
from ._parameters import warn
from ._rows import Rows

Watch = Callable[[Progress], bool]
Result = tuple[Model, dict[str, Any]]

_DEFAULT_GAP = 1e-8
_TRACE = 1e-9  # of the total weight
_SKLEARN_MAX_ITER = 100
_LIBRARY_ITERATIONS = 10_000

# Programs filter warnings by their first words, which in scikit-learn depend on the solver.
_SAG_WARNING = "The max_iter was reached which means the coef_ did not converge."
_LIMIT_WARNINGS = {
    "lbfgs": "lbfgs failed to converge after {} iteration(s).",
    "liblinear": "Liblinear failed to converge, increase the number of iterations.",
    "newton-cg": "newton-cg failed to converge. Increase the number of iterations.",
    "newton-cholesky": "Newton solver did not converge after {} iterations.",
    "sag": _SAG_WARNING,
    "saga": _SAG_WARNING,
}


def set_penalty(options: Options, c: float, l1_ratio: float) -> None:
    if math.isinf(c):
        options.c, options.l2, options.l1_ratio = None, 0.0, 0.0
    else:
        options.c, options.l2, options.l1_ratio = float(c), None, float(l1_ratio)


def _print_progress(progress: Progress) -> bool:
    print(
        f"iteration {progress.iteration}: objective {progress.objective:.10g}, "
        f"estimated gap {progress.gap:.1e}"
    )
    return True


def _has_gpu_driver() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def warn_of_fit(model: Model, info: dict[str, Any], solver: str = "lbfgs") -> None:
    """Warns of a fit that fell short of the optimum, or that could not use this machine's GPU."""
    if info["why_no_gpu"] and _has_gpu_driver():
        warn(f"lrgpu fitted on the {info['device'].upper()}: {info['why_no_gpu']}.", RuntimeWarning)
    status, separation = info["status"], model.separation
    if status == "separated" and separation:
        cause = (
            f"the classes are separable ({separation['kind']} separation, by "
            f"{', '.join(separation['columns'][:10])}), so no optimum exists. Use a finite C"
        )
    elif status == "iteration_limit":
        opening = _LIMIT_WARNINGS.get(solver, _LIMIT_WARNINGS["lbfgs"]).format(info["iterations"])
        warn(f"{opening} lrgpu's solver, run in its place, reached max_iter.", ConvergenceWarning)
        return
    elif status in ("converged", "interrupted") or info["gap"] <= _DEFAULT_GAP:
        return
    else:
        cause = f"it ended with status {status}, an estimated {info['gap']:.1e} from the optimum"
    warn(f"lrgpu failed to converge: {cause}.", ConvergenceWarning)


def _weigh_other_classes(rows: Rows, options: Options) -> list[int]:
    """Where one class has all the weight, as a bootstrap may give it, scikit-learn fits a model
    that predicts that class. The library needs two, so the others get a trace. Returns them."""
    if rows.ranks or rows.labels is None or (rows.weights is None and not options.class_weights):
        return []
    labels = to_host(rows.labels)
    by_class = np.array(options.class_weights or [1.0] * len(rows.classes))
    totals = np.bincount(labels, rows.weights, len(by_class)) * by_class
    if not totals.any():
        raise ValueError("Every row's weight is zero, by sample_weight or class_weight.")
    if np.count_nonzero(totals) > 1 or totals.min() < 0:
        return []
    weights = by_class[labels] * (1 if rows.weights is None else rows.weights)
    rows.weights = np.where(totals[labels] > 0, weights, _TRACE * totals.sum() / len(labels))
    options.class_weights, options.balance_classes = [], False
    return [k for k, total in enumerate(totals) if total == 0]


class Training(Fitted):
    """The parameters that both estimators have."""

    fit_intercept: bool
    class_weight: Any
    tol: float
    max_iter: int
    random_state: Any
    solver: str
    verbose: int
    multi_class = "deprecated"  # for pickles that lack it

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.classifier_tags.multi_class = True  # with every solver
        tags.array_api_support = False  # GPU arrays need no dispatch, and coef_ stays NumPy's
        return tags

    def _options(self, rows: Rows) -> Options:
        if self.multi_class == "ovr" and len(rows.classes) > 2:
            raise ValueError(
                f"multi_class='ovr' is not supported. Use OneVsRestClassifier({type(self).__name__}"
                "(...)), as scikit-learn requires from 1.8."
            )
        options = Options(_native.Device[self.device])
        options.intercept = bool(self.fit_intercept)
        # tol bounds a gradient, and near the optimum the objective's gap goes as its square.
        options.tolerance = max(float(self.tol) ** 2, 1e-30)
        # A max_iter of 100 or more was chosen to let another solver finish, not to stop ours.
        limit = min(int(self.max_iter), 2**31 - 1)
        options.iterations = limit if limit < _SKLEARN_MAX_ITER else max(limit, _LIBRARY_ITERATIONS)
        if isinstance(self.random_state, numbers.Integral):
            options.seed = int(self.random_state)
        if rows.ranks:
            options.share_with(_native.Communicator.on(rows.ranks), rows.ranks.gpu)
        if isinstance(self.class_weight, str):
            options.balance_classes = True
        elif self.class_weight is not None:
            weights = compute_class_weight(self.class_weight, classes=rows.classes, y=rows.classes)
            options.class_weights = weights.tolist()
        return options

    def _train(
        self, rows: Rows, options: Options, watch: Watch | None = None
    ) -> tuple[Model, dict[str, Any]]:
        def train(data: _native.Data, progress: Watch | None) -> list[Result]:
            return [_native.train(data, options, progress)]

        return self._run(rows, options, train, watch)[0]

    def _run(
        self,
        rows: Rows,
        options: Options,
        fit: Callable[[_native.Data, Watch | None], list[Result]],
        watch: Watch | None = None,
    ) -> list[Result]:
        def print_and_watch(progress: Progress) -> bool:
            return _print_progress(progress) and (watch is None or watch(progress))

        prints = self.verbose and not (rows.ranks and rows.ranks.rank > 0)
        traces = _weigh_other_classes(rows, options)
        results = rows.pass_to(lambda data: fit(data, print_and_watch if prints else watch))
        for model, info in results:
            model.classes = class_names(rows.classes)
            info["empty_classes"] = rows.classes[traces or info["empty_classes"]].tolist()
            warn_of_fit(self._named(model), info, self.solver)
        return results

    def _keep_fit(self, rows: Rows, model: Model, info: dict[str, Any]) -> None:
        centre = info["l1"] == 0
        coef, intercept = fitted_weights(model, centre)
        self._keep(model, rows.classes, coef.astype(rows.dtype), intercept.astype(rows.dtype))
        self._centre = centre if rows.outputs > 1 else None
        self.n_iter_ = np.array([info["iterations"]], np.int32)
        self.solver_ = self.solver
        self.fit_info_ = {**info, "separation": model.separation}
