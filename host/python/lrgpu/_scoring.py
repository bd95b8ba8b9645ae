"""Runs a scikit-learn scorer on the held-out rows of one split."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.metrics import get_scorer

from ._arrays import beside, namespace, to_host
from ._fitted import model_of
from ._logistic import LogisticRegression
from ._native import Prediction
from ._rows import Rows


class _FoldModel(LogisticRegression):
    """What a scorer gets. Scorers know nothing of offsets or of GPU arrays."""

    held_out_offset: Any = None

    def _predict(self, X: Any, what: Prediction, offset: Any) -> Any:
        return to_host(super()._predict(X, what, self.held_out_offset))


class HeldOut:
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
