"""Frames and arrays as the library's typed columns, with no copy wherever their layout suits it."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import adopt, is_sparse, on_gpu, to_host
from ._native import Role, Table

# The formats of the Arrow C data interface, by NumPy's kind and size.
_FORMATS = {"b1": "?", "f2": "e", "f4": "f", "f8": "g"}
_FORMATS |= {f"i{size}": code for size, code in zip((1, 2, 4, 8), "csil", strict=True)}
_FORMATS |= {f"u{size}": code for size, code in zip((1, 2, 4, 8), "CSIL", strict=True)}
_TIME_UNITS = {"s": "s", "ms": "m", "us": "u", "ns": "n"}


def is_pandas(data: Any, kind: str = "DataFrame") -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def is_frame(X: Any) -> bool:
    """Whether X is a table in host memory whose columns have names."""
    if is_pandas(X):
        return all(isinstance(name, str) for name in X.columns)
    return hasattr(X, "__arrow_c_stream__") and not is_pandas(X, "Series") and not on_gpu(X)


def spell(value: Any) -> str:
    """A value as a file would hold it."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")


def _format_of(values: NDArray[Any]) -> str:
    return _FORMATS[f"{values.dtype.kind}{values.dtype.itemsize}"]


def add_numbers(
    table: Table,
    name: str,
    values: NDArray[Any],
    role: Role = Role.number,
    output: int = 0,
    present: NDArray[np.bool_] | None = None,
) -> None:
    """Also booleans and times."""
    if not (values.dtype.isnative and values.flags.aligned) or values.strides[0] % values.itemsize:
        values = values.astype(values.dtype.newbyteorder("="), order="C")
    kind = values.dtype.kind
    if kind in "mM":
        unit, count = np.datetime_data(values.dtype)
        if unit not in _TIME_UNITS or count != 1:
            values, unit = values.astype(f"{kind}8[s]"), "s"
        code = f"ts{_TIME_UNITS[unit]}:" if kind == "M" else f"tD{_TIME_UNITS[unit]}"
    else:
        values = values.astype(np.float64) if values.itemsize > 8 else values
        code = _format_of(values)
    validity = None if present is None else np.packbits(present, bitorder="little")
    table.add_array(name, values.view(f"u{values.itemsize}"), code, validity, role, output)


def add_codes(
    table: Table,
    name: str,
    codes: NDArray[Any],
    values: Any,
    categorical: bool,
    role: Role = Role.number,
) -> None:
    words = [spell(value) for value in values]
    table.add_codes(name, codes, _format_of(codes), words, categorical, role)


def _add_objects(table: Table, name: str, cells: NDArray[Any]) -> None:
    try:
        if "pandas" in sys.modules:
            codes, values = sys.modules["pandas"].factorize(cells)
        else:
            places: dict[Any, int] = {}
            codes = np.array([places.setdefault(cell, len(places)) for cell in cells.tolist()], int)
            values = list(places)
    except TypeError as error:
        raise TypeError(
            f"In column {name!r}, each argument must be a string, a number or a time ({error})."
        ) from None
    add_codes(table, name, codes, values, categorical=False)


def _add_array(table: Table, name: str, cells: NDArray[Any]) -> None:
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if cells.dtype.kind in "biufmM":
        add_numbers(table, name, cells)
    else:
        _add_objects(table, name, cells.astype(object, copy=False))


def _add_series(table: Table, name: str, series: Any) -> None:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        _add_array(table, name, series.to_numpy())
    elif dtype.name == "category":
        add_codes(table, name, series.array.codes, dtype.categories.tolist(), categorical=True)
    elif str(getattr(dtype, "storage", "")).startswith("pyarrow"):
        table.add_stream(series.array.__arrow_array__().__arrow_c_stream__(), name)
    elif getattr(dtype, "tz", None) is not None:
        add_numbers(table, name, series.dt.tz_convert(None).to_numpy())
    elif dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        add_numbers(table, name, values, present=series.notna().to_numpy())
    else:
        _add_array(table, name, np.asarray(series))


def from_frame(X: Any) -> Table:
    table = Table()
    if is_pandas(X):
        for name, series in X.items():
            _add_series(table, name, series)
    else:
        table.add_stream(X.__arrow_c_stream__(), None)
    return table


def unnamed_columns(X: Any) -> list[Any]:
    """The columns of anything that is not a frame."""
    if is_pandas(X):
        return [series for _, series in X.items()]
    X = to_host(adopt(X))
    if is_sparse(X):
        X = X.toarray()
    # NumPy would turn the numbers of a list that also has text into text.
    matrix = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a table or a 2D array, but X has shape {matrix.shape}. Reshape your data."
        )
    return list(matrix.T)


def from_columns(names: Sequence[str], columns: Sequence[Any]) -> Table:
    table = Table()
    for name, cells in zip(names, columns, strict=True):
        (_add_series if is_pandas(cells, "Series") else _add_array)(table, name, cells)
    return table
