"""The one float64 objective that scores every result. It shares no code with lrgpu."""

from typing import Any

import numpy as np
from scipy import sparse

from .cases import C_PATH, Case, splits


def _mean_losses(X: Any, y: Any, weights: Any, softmax: bool) -> Any:
    """Each row of `weights` is a two-class model, or with `softmax` a class of one model."""
    step = X.shape[0] if sparse.issparse(X) else max(64, 2**17 // X.shape[1])
    total = np.zeros(1 if softmax else len(weights))
    for first in range(0, X.shape[0], step):
        labels = y[first : first + step]
        z = X[first : first + step].astype(np.float64) @ weights[:, :-1].T + weights[:, -1]
        if softmax:
            z -= z.max(axis=1, keepdims=True)
            total += (np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(z)), labels]).sum()
        else:
            total += np.logaddexp(0, z * (1 - 2 * labels)[:, None]).sum(axis=0)
    return total / X.shape[0]


def objective(case: Case, X: Any, y: Any, weights: Any) -> float:
    """`weights` has the intercept last. For cv it is the first fold's path, a row for each C, and
    the result is the mean over that path."""
    weights = np.asarray(weights, np.float64)
    if case.task == "cv":
        train = splits(len(y))[0][0]
        ridge = (weights[:, :-1] ** 2).sum(axis=1) / (2 * C_PATH * len(train))
        return float((_mean_losses(X[train], y[train], weights, False) + ridge).mean())
    coef = weights[:, :-1]
    penalties = {"summary": 0, "predict": 0, "l1": np.abs(coef).sum()}
    penalty = penalties.get(case.task, (coef**2).sum() / 2) / (case.c * len(y))
    return float(_mean_losses(X, y, weights, case.classes > 2)[0] + penalty)


def score(case: Case, X: Any, y: Any, result: Any) -> float:
    """The objective of fitted weights, or for predict, the log-loss of the probabilities."""
    if case.task == "predict":
        value = float(-np.log(np.asarray(result)[np.arange(len(y)), y].astype(np.float64)).mean())
    else:
        value = objective(case, X, y, result)
    return value if np.isfinite(value) else 1e300
