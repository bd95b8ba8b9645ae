"""Scores the library's cross-validation with scikit-learn's scorers, and chooses for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.metrics import get_scorer

from ._arrays import beside, namespace, to_host
from ._fitted import model_of
from ._logistic import LogisticRegression
from ._native import Options, Prediction
from ._rows import Rows
from ._training import Training

Split = tuple[NDArray[np.intp], NDArray[np.intp]]


class _FoldModel(LogisticRegression):
    """What a scorer gets. Scorers know nothing of offsets or of GPU arrays."""

    held_out_offset: Any = None

    def _predict(self, X: Any, what: Prediction, offset: Any) -> Any:
        return to_host(super()._predict(X, what, self.held_out_offset))


class _HeldOut:
    def __init__(
        self, rows: Rows, test: NDArray[np.intp], scoring: Any, params: dict[str, Any], device: str
    ) -> None:
        with beside(rows.x):
            self._x = rows.x[namespace(rows.x).asarray(test)]
        # A scorer that is given by name takes 1 for the positive class, whatever the labels are.
        self._classes = np.arange(len(rows.classes)) if isinstance(scoring, str) else rows.classes
        labels = to_host(rows.labels)[test]
        self._y = self._classes[labels]
        self._lacks_a_class = not np.bincount(labels, minlength=len(rows.classes)).all()
        self._scorer = get_scorer(scoring)
        self._params = {
            name: np.asarray(value)[test] if np.shape(value)[:1] == rows.x.shape[:1] else value
            for name, value in params.items()
        }
        self._model = _FoldModel(device=device)
        self._model.held_out_offset = None if rows.offsets is None else rows.offsets[test]

    def score(self, weights: NDArray[np.float64], c: float, l1_ratio: float) -> float:
        """`weights` has a row for each output: the coefficients, then the intercept."""
        model, classes, coef, intercept = (
            self._model,
            self._classes,
            weights[:, :-1],
            weights[:, -1],
        )
        model.C, model.alpha, model.l1_ratio = c, 1 / c, l1_ratio
        model._keep(model_of(classes, coef, intercept), classes, coef, intercept)
        if self._lacks_a_class:
            try:
                with config_context(enable_metadata_routing=True):  # lets `labels` reach the metric
                    return float(
                        self._scorer(model, self._x, self._y, labels=classes, **self._params)
                    )
            except TypeError:
                self._lacks_a_class = False  # this metric cannot be told of it
        return float(self._scorer(model, self._x, self._y, **self._params))


class Search:
    """After the fit, each array is indexed by split, L1 ratio and C, in the order given."""

    weights: NDArray[np.float64]  # then by output; the intercept follows the coefficients
    scores: NDArray[np.float64]
    iterations: NDArray[np.int32]

    def __init__(
        self,
        estimator: Training,
        rows: Rows,
        splits: list[Split],
        c_values: NDArray[np.float64],
        l1_ratios: list[float],
        scoring: Any,
        score_params: dict[str, Any],
    ) -> None:
        self._estimator, self._rows, self._splits = estimator, rows, splits
        self._c_values, self._l1_ratios = c_values, l1_ratios
        self._scoring, self._score_params = scoring, score_params
        self._rising, positions = np.unique(c_values, return_inverse=True)
        # The library's point for each ratio and C.
        self._points = np.arange(len(l1_ratios))[:, None] * len(self._rising) + positions

    def plan(self, options: Options, refit: bool) -> None:
        rising = self._rising.tolist()
        options.cross_validate(self._choose, self._splits, rising, self._l1_ratios, refit)

    def best(self, for_each_split: bool) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The positions of C and of the ratio. Among equals the earliest C wins, then ratio."""
        by_c = self.scores.swapaxes(1, 2).reshape(len(self.scores), -1)
        totals = by_c if for_each_split else by_c.sum(axis=0, keepdims=True)
        return np.divmod(totals.argmax(axis=1), len(self._l1_ratios))

    def _choose(self, points: list[dict[str, Any]], weights: NDArray[np.float64]) -> int:
        def arranged(by_point: Any) -> Any:
            return np.moveaxis(np.asarray(by_point)[self._points], 2, 0)

        self.weights = arranged(weights)
        if self._rows.outputs > 1:  # as fitted_weights() does
            free = np.isinf(self._c_values)
            self.weights[:, :, free] -= self.weights[:, :, free].mean(axis=3, keepdims=True)
        self.iterations = arranged([point["iterations"] for point in points]).astype(np.int32)
        if not self._library_has_the_scores():
            self._run_scorer()
        elif self._scoring == "accuracy":
            self.scores = arranged([point["accuracy"] for point in points])
        else:
            self.scores = -arranged([point["log_loss"] for point in points])
        (c,), (ratio,) = self.best(for_each_split=False)
        return int(self._points[ratio, c])

    def _library_has_the_scores(self) -> bool:
        """Its scores count every weight, and scikit-learn's may not."""
        weights = set() if self._rows.weights is None else {"sample_weight"}
        plain = self._estimator.class_weight is None and set(self._score_params) == weights
        return plain and self._scoring in ("accuracy", "neg_log_loss")

    def _run_scorer(self) -> None:
        self.scores = np.empty(self.iterations.shape)
        device = self._estimator.device
        for split, (_, test) in enumerate(self._splits):
            held_out = _HeldOut(self._rows, test, self._scoring, self._score_params, device)
            for r, c in np.ndindex(self._points.shape):
                penalty = self._c_values.item(c), self._l1_ratios[r]
                self.scores[split, r, c] = held_out.score(self.weights[split, r, c], *penalty)
