"""Predictions from a model that was fitted on a table, by the library's one table pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._columns import add_numbers, from_columns, from_frame, is_frame, is_pandas, unnamed_columns
from ._native import Column, Model, Role, Table
from ._parameters import warn
from ._rows import check_offsets


class UnseenLevelWarning(UserWarning):
    """A category has a level that training never saw."""


def input_columns(model: Model) -> list[Column]:
    return [column for column in model.columns if column.role in (Role.number, Role.category)]


def column_names(X: Any) -> list[str]:
    """Empty for anything but a table whose columns are named by strings."""
    names = list(getattr(X, "column_names", None) or getattr(X, "columns", []))
    return names if all(isinstance(name, str) for name in names) else []


def select(X: Any, names: list[str]) -> Any:
    """Those columns of a table, which may have others, in any order and letter case."""
    present = set(column_names(X))
    folded = {name.lower(): name for name in present - set(names)}
    own = [name if name in present else folded.get(name.lower().strip("'")) for name in names]
    if missing := [name for name, found in zip(names, own, strict=True) if found is None]:
        raise ValueError(f"X lacks the model's columns {missing}.")
    return X.select(own) if hasattr(X, "column_names") else X[own]


def _by_position(model: Model, X: Any, trained_on: Sequence[str]) -> tuple[Table, int]:
    names = [column.name for column in input_columns(model)]
    columns = unnamed_columns(X)
    if len(columns) == len(trained_on):
        names = list(trained_on)
    if len(columns) != len(names):
        who, wanted = ("TableClassifier", list(trained_on)) if trained_on else ("the model", names)
        raise ValueError(
            f"X has {len(columns)} features, but {who} is expecting {len(wanted)} features as "
            f"input: {wanted}"
        )
    return from_columns(names, columns), len(columns[0])


def predict(
    model: Model,
    X: Any,
    what: _native.Prediction,
    offset: Any,
    trained_on: Sequence[str] = (),
    offsets_in_table: bool = False,
) -> NDArray[np.float64]:
    """`trained_on` names the columns of an X that has no names, if it has as many."""
    names = [column.name for column in input_columns(model)]
    offset_columns = [column for column in model.columns if column.role is Role.offset]
    if offset is not None and not offset_columns:
        raise ValueError("This model was fitted without an offset.")
    if offsets_in_table and offset is None:
        names, offset_columns = names + [column.name for column in offset_columns], []

    if not (is_frame(X) and (model.named or set(names) <= set(column_names(X)))):
        table, rows = _by_position(
            model, X.to_pandas() if is_frame(X) and not is_pandas(X) else X, trained_on
        )
    elif names and (is_pandas(X) or offset_columns):
        table, rows = from_frame(select(X, names)), len(X)
    else:
        table, rows = from_frame(X), len(X) if offset_columns else 0

    offsets = check_offsets(offset, rows, len(model.classes))
    for column in offset_columns:
        added = np.zeros(rows) if offsets is None else offsets.reshape(rows, -1)[:, column.output]
        add_numbers(table, column.name, added, Role.offset, column.output)

    out, reading = _native.predict_table(model, table, what)
    if reading["rows_skipped"]:
        row = int(np.isnan(out[:, 0]).argmax())
        raise ValueError(
            f"Input X contains missing values, as at position {row}. This model skips such rows."
        )
    for message in reading["warnings"]:
        warn(message, UnseenLevelWarning)
    return out
