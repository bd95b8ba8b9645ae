"""scikit-learn's parameters as the library's options, and one call of its solver."""

import math
import numbers
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight

from . import _native
from ._arrays import dtype_name, to_host
from ._fitted import Fitted, fitted_weights
from ._labels import class_names
from ._native import Model, Options, Progress
from ._rows import Rows

Watch = Callable[[Progress], bool]

_DEFAULT_GAP = 1e-8
_SKLEARN_MAX_ITER = 100
_LIBRARY_ITERATIONS = 10_000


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


def _warn_unless_converged(model: Model, info: dict[str, Any]) -> None:
    status, separation = info["status"], model.separation
    if status == "separated" and separation:
        cause = (
            f"the classes are separable ({separation['kind']} separation, by "
            f"{', '.join(separation['columns'][:10])}), so no optimum exists. Use a finite C"
        )
    elif status == "iteration_limit":
        cause = "it reached the limit on iterations. Increase max_iter"
    elif status in ("converged", "interrupted") or info["gap"] <= _DEFAULT_GAP:
        return
    else:
        cause = f"it ended with status {status}, an estimated {info['gap']:.1e} from the optimum"
    warnings.warn(f"lrgpu failed to converge: {cause}.", ConvergenceWarning, stacklevel=5)


class Training(Fitted):
    """The parameters that both estimators have."""

    fit_intercept: bool
    class_weight: Any
    tol: float
    max_iter: int
    random_state: Any
    solver: str
    verbose: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.classifier_tags.multi_class = True  # with every solver
        tags.array_api_support = False  # GPU arrays need no dispatch, and coef_ stays NumPy's
        return tags

    def _options(self, rows: Rows) -> Options:
        options = Options(_native.Device[self.device])
        options.intercept = bool(self.fit_intercept)
        # tol bounds a gradient, and near the optimum the objective's gap goes as its square.
        options.tolerance = min(_DEFAULT_GAP, max(float(self.tol) ** 2, 1e-30))
        # A max_iter of 100 or more was chosen to let another solver finish, not to stop ours.
        limit = min(int(self.max_iter), 2**31 - 1)
        options.iterations = limit if limit < _SKLEARN_MAX_ITER else max(limit, _LIBRARY_ITERATIONS)
        if isinstance(self.random_state, numbers.Integral):
            options.seed = int(self.random_state)
        if isinstance(self.class_weight, str):
            totals = np.bincount(to_host(rows.labels), rows.weights, len(rows.classes))
            shares = totals.sum() / len(totals) / np.where(totals > 0, totals, np.inf)
            options.class_weights = shares.tolist()
        elif self.class_weight is not None:
            weights = compute_class_weight(self.class_weight, classes=rows.classes, y=rows.classes)
            options.class_weights = weights.tolist()
        return options

    def _train(
        self, rows: Rows, options: Options, watch: Watch | None = None
    ) -> tuple[Model, dict[str, Any]]:
        def print_and_watch(progress: Progress) -> bool:
            return _print_progress(progress) and (watch is None or watch(progress))

        progress = print_and_watch if self.verbose else watch
        model, info = rows.pass_to(lambda data: _native.train(data, options, progress))
        model.classes = class_names(rows.classes)
        _warn_unless_converged(self._named(model), info)
        return model, info

    def _keep_fit(self, rows: Rows, model: Model, info: dict[str, Any]) -> None:
        dtype = dtype_name(rows.x)
        centre = info["l1"] == 0
        coef, intercept = fitted_weights(model, centre)
        self._keep(model, rows.classes, coef.astype(dtype), intercept.astype(dtype))
        self._centre = centre if rows.outputs > 1 else None
        self.solver_ = self.solver
        self.fit_info_ = {**info, "separation": model.separation}
