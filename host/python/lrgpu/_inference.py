"""The estimators' parameters and arguments for inference, as the library's options."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import to_host
from ._native import Errors, Options
from ._parameters import InvalidParameterError, is_word
from ._ranks import Ranks


def ask_for_inference(estimator: Any, options: Options, clustered: bool) -> None:
    """Sets `options.inference` if any parameter asks for it. "auto" is left to the caller."""
    errors, effects = estimator.errors, estimator.marginal_effects
    if not isinstance(errors, str) or errors not in ("auto", *Errors.__members__):
        raise InvalidParameterError(
            f"errors must be 'auto', 'classical' or 'robust', not {errors!r}."
        )
    options.errors = None if errors == "auto" else Errors[errors]
    options.marginal_effects = None if is_word(effects, "auto") else bool(effects)
    options.firth = bool(estimator.firth)
    if is_word(estimator.inference, "auto"):
        options.inference = clustered or errors != "auto" or bool(options.marginal_effects)
    else:
        options.inference = bool(estimator.inference)


def _vector(values: Any, name: str, dtype: Any = None) -> NDArray[Any]:
    vector = np.asarray(to_host(values), dtype)
    if vector.ndim != 1:
        raise ValueError(f"{name} must have one entry a row, not the shape {vector.shape}.")
    return np.ascontiguousarray(vector)


def set_groups(options: Options, successes: Any, trials: Any) -> None:
    """`trials` may be one number for all rows."""
    counts = _vector(successes, "y", np.float64)
    totals = _vector(
        np.full(len(counts), trials) if np.isscalar(trials) else trials, "trials", float
    )
    if len(totals) != len(counts):
        raise ValueError(f"There are {len(totals)} trials for {len(counts)} rows.")
    options.set_groups(counts, totals)


def _is_missing(name: Any) -> bool:
    try:
        return name is None or bool(name != name)
    except TypeError:  # pandas.NA is neither equal to itself nor not
        return True


def number_clusters(cluster: Any, ranks: Ranks | None) -> NDArray[np.int64]:
    """A number for each row's cluster, the same for one name in every process."""
    names = _vector(cluster, "cluster")
    whole = names.dtype.kind in "biu" or len(names) == 0
    if all(ranks.gather_objects(whole)) if ranks else whole:
        return names.astype(np.int64, copy=False)
    if names.dtype.kind in "mM":
        names = names.astype("datetime64[us]" if names.dtype.kind == "M" else "timedelta64[us]")
    cells = names.tolist()
    own = list(dict.fromkeys(cells))
    if any(map(_is_missing, own)):
        raise ValueError("cluster holds a missing value.")
    lists = ranks.gather_objects(own) if ranks else [own]
    numbers: dict[Any, int] = {}
    for name in (name for part in lists for name in part):
        numbers.setdefault(name, len(numbers))
    return np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
