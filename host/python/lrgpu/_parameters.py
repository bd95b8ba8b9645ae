"""The defaults, checks and deprecations of the installed scikit-learn's parameters.

Version 1.10 drops `penalty`, and adds `alpha` in place of `C`. Our estimators take the parameters
of both sides of that change, so that code written for either runs.
"""

import inspect
import numbers
import warnings
from typing import Any

from sklearn.utils._param_validation import Interval, StrOptions

from ._native import Device

_SOLVERS = "auto lbfgs liblinear newton-cd newton-cd-gram newton-cg newton-cholesky sag saga"

_NOT_IN_EVERY_VERSION = {
    "penalty": [StrOptions({"l1", "l2", "elasticnet", "deprecated"}), None],
    "n_jobs": [None, numbers.Integral],
    "alpha": [Interval(numbers.Real, 0, None, closed="left")],
    "alphas": [Interval(numbers.Integral, 1, None, closed="left"), "array-like"],
}

_DEPRECATIONS = {
    "penalty": "'penalty' was deprecated in version 1.8. Set the L1 ratio to 0 for 'l2' and to 1 "
    "for 'l1', and C to np.inf for None.",
    "C": "'C' was deprecated in version 1.10. Use alpha=1/C.",
    "Cs": "'Cs' was deprecated in version 1.10. Use alphas=1/Cs.",
}


def is_word(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def warn(message: str, category: type[Warning] = FutureWarning) -> None:
    """Blames the line that called `fit`, from a method that `fit` called."""
    warnings.warn(message, category, stacklevel=5)


class Installed:
    def __init__(self, estimator: Any) -> None:
        parameters = inspect.signature(estimator).parameters
        self.defaults: dict[str, Any] = {"penalty": "deprecated", "alpha": 1.0, "alphas": 10}
        self.defaults |= {name: parameter.default for name, parameter in parameters.items()}
        self.constraints = {
            **_NOT_IN_EVERY_VERSION,
            **estimator._parameter_constraints,
            "solver": [StrOptions(set(_SOLVERS.split()))],
            "device": [StrOptions({device.name for device in Device})],
        }

    def is_set(self, estimator: Any, name: str) -> bool:
        value = getattr(estimator, name)
        return not (isinstance(value, str | numbers.Real) and value == self.defaults[name])

    def warn_of_deprecated(self, estimator: Any) -> None:
        for name, default in self.defaults.items():
            if is_word(default, "deprecated") and self.is_set(estimator, name):
                warn(_DEPRECATIONS.get(name, f"The parameter '{name}' was deprecated."))

    def uses_alpha(self, estimator: Any, alpha: str, c: str) -> bool:
        """Which of the two spellings of the penalty's strength counts."""
        if self.is_set(estimator, alpha) and self.is_set(estimator, c):
            raise ValueError(f"You must set either '{alpha}' or '{c}', but not both.")
        return self.is_set(estimator, alpha) or is_word(getattr(estimator, c), "deprecated")
