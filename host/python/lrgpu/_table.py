"""Predictions from a model that `lr_gpu` fitted on a table.

Such a model may fill in missing values, code levels and add monomials. The library's reader is
the one place that replays those steps, so the rows go to it as a temporary CSV file.
"""

import csv
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import is_sparse, to_host
from ._native import Column, Role
from ._rows import check_offsets


def input_columns(model: _native.Model) -> list[Column]:
    return [column for column in model.columns if column.role in (Role.number, Role.category)]


def column_names(X: Any) -> list[str]:
    """Empty for anything but a table whose columns are named by strings."""
    names = list(getattr(X, "column_names", None) or getattr(X, "columns", []))
    return names if all(isinstance(name, str) for name in names) else []


def select(X: Any, names: list[str]) -> Any:
    """Those columns of a table, which may have others and in any order, as a file may."""
    present = set(column_names(X))
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"X lacks the model's columns {missing}.")
    return X.select(names) if hasattr(X, "column_names") else X[names]


def _cells(values: Any, column: Column) -> list[Any]:
    levels = set(column.levels)

    def cell(value: Any) -> Any:
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        if isinstance(value, float) and value.is_integer() and levels and str(value) not in levels:
            return int(value)
        return "NA" if value is None or str(value) in ("<NA>", "NaT") else value

    return [cell(value) for value in np.asarray(values, object).tolist()]


def predict(
    model: _native.Model, X: Any, what: _native.Prediction, offset: Any
) -> NDArray[np.float64]:
    columns = input_columns(model)
    if model.named and column_names(X):
        X = select(X, [column.name for column in columns])
        values = [X[column.name] for column in columns]
    else:
        matrix = to_host(X)
        matrix = np.asarray(matrix.toarray() if is_sparse(matrix) else matrix, object)
        if matrix.ndim != 2 or matrix.shape[1] != len(columns):
            names = [column.name for column in columns]
            raise ValueError(f"X has shape {matrix.shape}, but the model's columns are {names}.")
        values = list(matrix.T)
    cells = {column.name: _cells(v, column) for column, v in zip(columns, values, strict=True)}

    rows = len(values[0])
    offsets = check_offsets(offset, rows, len(model.classes))
    for column in model.columns:
        if column.role is Role.offset:
            added = (
                np.zeros(rows) if offsets is None else offsets.reshape(rows, -1)[:, column.output]
            )
            cells[column.name] = added.tolist()
    if offsets is not None and len(cells) == len(columns):
        raise ValueError("This model was fitted without an offset.")

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="X-") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(cells)
        writer.writerows(zip(*cells.values(), strict=True))
        file.flush()
        out = _native.predict_csv(model, file.name, what)
    if len(out) != rows:
        raise ValueError("Input X contains missing values, and this model skips such rows.")
    return out
