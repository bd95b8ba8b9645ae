"""Fits and scores a path of penalties on each of a splitter's splits."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._fitted import fitted_weights
from ._rows import Rows
from ._scoring import HeldOut
from ._training import Training, set_penalty

Split = tuple[NDArray[np.intp], NDArray[np.intp]]

_MOST_FOLDS = 255
_MOST_PATH_VALUES = 2**25 - 1  # the library keeps no coefficients of a longer path


@dataclasses.dataclass
class Paths:
    """Each array is indexed by split, L1 ratio and C."""

    weights: NDArray[np.float64]  # then by output; the intercept follows the coefficients
    scores: NDArray[np.float64]
    iterations: NDArray[np.int32]


def _fold_numbers(splits: Sequence[Split], count: int) -> NDArray[np.uint8] | None:
    """Each row's fold, if each split trains on exactly the rows that it does not test, and no
    row is tested twice."""
    if len(splits) > _MOST_FOLDS:
        return None
    folds = np.full(count, len(splits), np.uint8)
    for number, (train, test) in enumerate(splits):
        used = np.zeros(count, bool)
        used[train] = used[test] = True
        if len(train) + len(test) != count or not used.all() or (folds[test] != len(splits)).any():
            return None
        folds[test] = number
    return folds


class PathFitter:
    def __init__(
        self,
        estimator: Training,
        rows: Rows,
        splits: Sequence[Split],
        c_values: NDArray[np.float64],
        l1_ratios: Sequence[float],
    ) -> None:
        self._estimator, self._rows, self._splits = estimator, rows, splits
        self._c_values, self._l1_ratios = c_values, l1_ratios
        shape = len(splits), len(l1_ratios), len(c_values)
        weights = np.empty((*shape, rows.outputs, rows.x.shape[1] + 1))
        self._paths = Paths(weights, np.empty(shape), np.empty(shape, np.int32))

    def run(self, scoring: Any, score_params: dict[str, Any]) -> Paths:
        # The library's held-out scores count the class weights, and scikit-learn's may not.
        own_score = (
            scoring in ("accuracy", "neg_log_loss")
            and self._estimator.class_weight is None
            and set(score_params) == (set() if self._rows.weights is None else {"sample_weight"})
        )
        everything = range(len(self._splits))
        folds = _fold_numbers(self._splits, self._rows.x.shape[0])
        if folds is not None and self._fits_one_call(len(self._splits)):
            self._fit_folds(dataclasses.replace(self._rows, folds=folds), everything, scoring)
            unscored: Sequence[int] = ()
        else:
            unscored = [split for split in everything if not self._fit_split(split, scoring)]
        for split in unscored if own_score else everything:
            self._score(split, scoring, score_params)
        return self._paths

    def _fits_one_call(self, folds: int) -> bool:
        values = folds * self._paths.weights[0, 0].size
        return bool(np.isfinite(self._c_values).all() and values <= _MOST_PATH_VALUES)

    def _fit_folds(self, rows: Rows, splits: range, scoring: Any) -> None:
        """All the penalties and folds on one upload of X."""
        paths = self._paths
        rising, positions = np.unique(self._c_values, return_inverse=True)
        for r, l1_ratio in enumerate(self._l1_ratios):
            options = self._estimator._options(self._rows)
            options.l1_ratio = float(l1_ratio)
            options.cross_validate(len(splits), rising.tolist())
            points = self._estimator._train(rows, options)[1]["path"]
            for c, position in enumerate(positions):
                point, at = points[position], np.s_[splits.start : splits.stop, r, c]
                weights = paths.weights[at]
                weights[..., :-1] = np.reshape(point["coefficients"], weights[..., :-1].shape)
                weights[..., -1] = point["intercepts"]
                paths.iterations[at] = point["iterations"]
                loss = np.array(point["log_loss"])
                paths.scores[at] = point["accuracy"] if scoring == "accuracy" else -loss

    def _fit_split(self, split: int, scoring: Any) -> bool:
        """Picks the split's rows by weights, not by a copy. Returns whether it scored them too."""
        rows, (train, test) = self._rows, self._splits[split]
        count = rows.x.shape[0]
        trained, tested = np.bincount(train, minlength=count), np.bincount(test, minlength=count)
        weights = np.ones(count) if rows.weights is None else rows.weights
        if self._fits_one_call(1) and not (trained * tested).any():
            folds = (tested == 0).astype(np.uint8)
            held = dataclasses.replace(rows, weights=weights * (trained + tested), folds=folds)
            self._fit_folds(held, range(split, split + 1), scoring)
            return True
        training = dataclasses.replace(rows, weights=weights * trained)
        for r, l1_ratio in enumerate(self._l1_ratios):
            options = self._estimator._options(rows)
            for c, c_value in enumerate(self._c_values):
                set_penalty(options, c_value, l1_ratio)
                model, info = self._estimator._train(training, options)
                options.initial = model
                fitted = fitted_weights(model, centre=info["l1"] == 0)
                self._paths.weights[split, r, c] = np.column_stack(fitted)
                self._paths.iterations[split, r, c] = info["iterations"]
        return False

    def _score(self, split: int, scoring: Any, params: dict[str, Any]) -> None:
        test, device = self._splits[split][1], self._estimator.device
        held_out = HeldOut(self._rows, test, scoring, params, device)
        for r, c in np.ndindex(self._paths.scores.shape[1:]):
            weights, penalty = self._paths.weights[split, r, c], self._c_values.item(c)
            self._paths.scores[split, r, c] = held_out.score(weights, penalty, self._l1_ratios[r])
