"""Rows of plain Python values, which the core reads without the cost of opening each column."""

import sys
from collections.abc import Container
from typing import Any

from .. import _core
from .schema import Schema
from .values import LARGEST_EXACT_INTEGER, NUMERIC, is_a

# A frame of more values is quicker to read by column.
_MOST_FRAME_VALUES = 4096


def row_reader(schema: Schema, checked: Container[int], refuse_missing: bool) -> _core.RowReader:
    columns = [_column_spec(schema, index, index in checked) for index in range(schema.n_features)]
    return _core.RowReader(columns, not refuse_missing)


def plain_rows(X: Any, schema: Schema) -> list[Any] | None:
    """The rows of a list or of a small pandas frame, if a `RowReader` would match their columns rightly."""
    if type(X) is list:
        return X
    if schema.names is None or not is_a(X, "pandas", "DataFrame") or X.size > _MOST_FRAME_VALUES:
        return None
    labels = X.columns.tolist()
    try:
        rows: list[Any] = X.to_numpy(object).tolist()
    except (OverflowError, NotImplementedError):  # some Arrow types, which can still be read by column
        return None
    if tuple(labels) == schema.names:
        return rows
    return [dict(zip(labels, row, strict=True)) for row in rows] if X.columns.is_unique else None


def _column_spec(schema: Schema, index: int, is_checked: bool) -> tuple[str, str, dict[Any, float]]:
    """A column's name, the kind of value that the core can read without the encoder, and its level codes."""
    # An interned key is found by identity in a dict written as a literal.
    name, column = sys.intern(str(schema.name(index))), schema.column(index)
    if not is_checked:
        return name, "unchecked", {}
    if column.kind in NUMERIC:
        return name, "number", {}
    codes = {level: float(code) for code, level in enumerate(column.levels)}
    if codes and isinstance(column.levels[0], str):
        return name, "text levels", codes
    if codes and isinstance(column.levels[0], int | float):
        # Levels from 2^53 up are left to the encoder, which refuses a float that may have been rounded.
        return name, "number levels", {n: code for n, code in codes.items() if abs(n) < LARGEST_EXACT_INTEGER}
    return name, "other", {}
