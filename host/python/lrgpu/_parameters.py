"""The defaults, checks and deprecations of the parameters.

scikit-learn 1.8 drops `multi_class` and deprecates `penalty`; 1.10 drops that, and adds `alpha` in
place of `C`. Our estimators take the parameters of every version, so code written for any runs.
"""

import inspect
import math
import sys
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._native import Device

Rule = tuple[str, Callable[[Any], bool]]


class InvalidParameterError(ValueError, TypeError):
    """scikit-learn's exception of this name is both, too."""


def is_word(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _one_of(*words: str | None) -> Rule:
    return f"one of {words}", lambda value: isinstance(value, str | None) and value in words


def _either(first: Rule, second: Rule) -> Rule:
    return f"{first[0]} or {second[0]}", lambda value: first[1](value) or second[1](value)


_NONE: Rule = "None", lambda value: value is None
_BOOL: Rule = "a bool", lambda value: isinstance(value, bool | np.bool_)
_COUNT: Rule = "an int of at least 0", lambda value: isinstance(value, Integral) and int(value) >= 0
_POSITIVE: Rule = "a float above 0", lambda value: isinstance(value, Real) and float(value) > 0
_FINITE: Rule = (
    "a finite float of at least 0",
    lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf,
)
_SHARE: Rule = "a float in [0, 1]", lambda value: isinstance(value, Real) and 0 <= float(value) <= 1
_SOLVERS = "auto lbfgs liblinear newton-cd newton-cd-gram newton-cg newton-cholesky sag saga"

# The parameters of a cross-validation are checked where they are used.
_RULES: dict[str, Rule] = {
    "penalty": _one_of("l1", "l2", "elasticnet", None),
    "C": _POSITIVE,
    "alpha": _FINITE,
    "l1_ratio": _either(_SHARE, _NONE),
    "tol": _FINITE,
    "intercept_scaling": _POSITIVE,
    "class_weight": _either(
        ("a dict", lambda value: isinstance(value, dict)), _one_of("balanced", None)
    ),
    "random_state": (
        "None, an int of at least 0 or a RandomState",
        lambda value: _COUNT[1](value) or isinstance(value, np.random.RandomState),
    ),
    "solver": _one_of(*_SOLVERS.split()),
    "max_iter": _COUNT,
    "verbose": _either(_COUNT, _BOOL),
    "n_jobs": _either(("an int", lambda value: isinstance(value, Integral)), _NONE),
    "multi_class": _one_of("auto", "ovr", "multinomial"),
    "device": _one_of(*(device.name for device in Device)),
    "inference": _either(_one_of("auto"), _BOOL),
    "marginal_effects": _either(_one_of("auto"), _BOOL),
    "firth": _BOOL,
    **dict.fromkeys(
        ["dual", "fit_intercept", "warm_start", "refit", "use_legacy_attributes"], _BOOL
    ),
}

_ADVICE = {
    "penalty": "in version 1.8. Set the L1 ratio to 0 for 'l2' and to 1 for 'l1', and C to np.inf "
    "for None",
    "multi_class": "in version 1.5. Leave it out",
    "C": "in version 1.10. Use alpha=1/C",
    "Cs": "in version 1.10. Use alphas=1/Cs",
}


def warn(message: str, category: type[Warning] = FutureWarning) -> None:
    """Blames the first caller outside this package and scikit-learn's wrappers of callbacks."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("lrgpu.", "sklearn.callback.")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class Installed:
    """The parameters of one of the installed scikit-learn's estimators."""

    def __init__(self, estimator: Any) -> None:
        parameters = inspect.signature(estimator).parameters
        self._theirs = {name: parameter.default for name, parameter in parameters.items()}
        self.deprecates_penalty = self._theirs.get("penalty") != "l2"
        # Ours has what this version lacks, and `l1_ratio` counts unless `penalty` is given.
        self.defaults: dict[str, Any] = {
            **dict.fromkeys(["C", "Cs", "dual", "intercept_scaling", "multi_class"], "deprecated"),
            "use_legacy_attributes": "deprecated" if self.deprecates_penalty else True,
            "alpha": 1.0,
            "alphas": 10,
            **self._theirs,
            "penalty": "deprecated",
        }
        self._deprecated = [
            name
            for name, default in self.defaults.items()
            if is_word(default, "deprecated") and (name != "penalty" or self.deprecates_penalty)
        ]

    def has(self, name: str) -> bool:
        return name in self._theirs

    def _is_set(self, estimator: Any, name: str) -> bool:
        default = self.defaults.get(name, ...)
        value = getattr(estimator, name, default)
        return value is not default and not (isinstance(value, str | Real) and value == default)

    def check(self, estimator: Any) -> None:
        """Refuses a value that makes no sense, and warns of one that is deprecated."""
        for name, (wanted, holds) in _RULES.items():
            if self._is_set(estimator, name) and not holds(value := getattr(estimator, name)):
                raise InvalidParameterError(
                    f"The {name!r} parameter of {type(estimator).__name__} must be {wanted}. "
                    f"Got {value!r} instead."
                )
        for name in self._deprecated:
            if self._is_set(estimator, name):
                warn(f"'{name}' was deprecated {_ADVICE.get(name, 'in scikit-learn')}.")

    def uses_alpha(self, estimator: Any, alpha: str, c: str) -> bool:
        """Which of the two spellings of the penalty's strength counts."""
        if self._is_set(estimator, alpha) and self._is_set(estimator, c):
            raise ValueError(f"You must set either '{alpha}' or '{c}', but not both.")
        return self._is_set(estimator, alpha) or is_word(getattr(estimator, c), "deprecated")
