"""Labels as class numbers, and classes as the names that a model file holds."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ._arrays import adopt, beside, cast, dtype_name, namespace, on_gpu, to_host

_WIDEST_TABLE = 1 << 16


def encode(y: Any) -> tuple[NDArray[Any], Any]:
    """The sorted classes, and each row's position among them as int32, on y's device."""
    y = adopt(y)
    if not (on_gpu(y) and y.ndim == 1):
        y = column_or_1d(to_host(y), warn=True)
    if len(y) == 0:
        return np.empty(0), np.empty(0, np.int32)
    with beside(y):
        coded = _encode_whole_numbers(y)
    classes, numbers = coded or _encode_others(to_host(y))
    if 2 * len(classes) > len(y):
        check_classification_targets(to_host(y))  # warns of what may be a regression target
    return classes, numbers


def renumber(numbers: Any, own: NDArray[Any], classes: NDArray[Any]) -> Any:
    """Positions among `own` as positions among `classes`, which include them."""
    if len(own) in (0, len(classes)):
        return numbers
    with beside(numbers):
        return namespace(numbers).asarray(np.searchsorted(classes, own).astype(np.int32))[numbers]


def _encode_whole_numbers(y: Any) -> tuple[NDArray[Any], Any] | None:
    """Sorting a million labels takes a fifth as long as fitting them, so these ways avoid it."""
    kind = dtype_name(y)
    if not kind.startswith(("bool", "int", "uint", "float")):
        return None
    xp = namespace(y)
    low, high = y.min().item(), y.max().item()
    if not (float(low).is_integer() and float(high).is_integer()) or low == high:
        return None
    is_high = y == high
    if (high - low == 1 and "float" not in kind) or bool((is_high | (y == low)).all()):
        return np.array([low, high], kind), cast(is_high, "int32")
    if high - low > _WIDEST_TABLE or max(-low, high) > 2**31 - 1:
        return None
    whole = cast(y, "int32")
    if "float" in kind and not bool((whole == y).all()):
        return None
    steps = whole - int(low)
    present = to_host(xp.bincount(steps)) > 0
    classes = (np.flatnonzero(present) + int(low)).astype(kind)
    if present.all():
        return classes, steps
    return classes, xp.asarray(np.cumsum(present, dtype=np.int32) - np.int32(1))[steps]


def _encode_others(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    if y.dtype == object and all(isinstance(label, str) for label in set(y)):
        positions = {label: position for position, label in enumerate(sorted(set(y)))}
        numbers = np.fromiter(map(positions.__getitem__, y), np.int32, len(y))
        return np.array(list(positions), object), numbers
    if y.dtype == object and any(isinstance(label, str) for label in set(y)):
        raise ValueError("Input y contains NaN, None or numbers among its text labels.")
    if y.dtype.kind != "U":
        check_classification_targets(y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y).astype(np.int32)


def class_names(classes: NDArray[Any]) -> list[str]:
    if classes.dtype.kind == "f" and all(label.is_integer() for label in classes.tolist()):
        return [str(int(label)) for label in classes]
    return [str(label) for label in classes]


def classes_named(names: list[str]) -> NDArray[Any]:
    """The labels that pandas would have read from the column that has these names."""
    if sorted(name.lower() for name in names) == ["false", "true"]:
        return np.array([name.lower() == "true" for name in names])
    for number in (int, float):
        try:
            values = [number(name) for name in names]
        except ValueError:
            continue
        plain = all(math.isfinite(value) for value in values) and "_" not in "".join(names)
        if plain and len(set(values)) == len(names):
            return np.array(values)
    return np.array(names, object)
