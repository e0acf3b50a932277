"""Rows of plain Python values, which the core reads without the cost of opening each column."""

import sys
from collections.abc import Sequence
from typing import Any

from .. import _core
from .schema import Schema
from .series import POLARS_PLAIN_TYPES
from .values import LARGEST_EXACT_INTEGER, NUMERIC, is_a

# As measured on the everyday tables, this many values can be read by row in the time that it takes to open a
# column, and in the time that pandas takes to make objects of a column of text or categories.
_VALUES_PER_COLUMN = 64
_VALUES_PER_CATEGORICAL = 512


class PlainRows:
    def __init__(self, schema: Schema, checked: Sequence[int], refuse_missing: bool) -> None:
        is_checked = set(checked)
        columns = [_column_spec(schema, index, index in is_checked) for index in range(schema.n_features)]
        self.reader = _core.RowReader(columns, not refuse_missing)
        self._names = None if any(kind == "other" for _, kind, _ in columns) else schema.names
        self._most_polars_values = _VALUES_PER_COLUMN * len(checked)
        n_categorical = sum(column.kind == "category" for column in schema.special.values())
        self._most_pandas_values = self._most_polars_values - _VALUES_PER_CATEGORICAL * n_categorical

    def of(self, X: Any) -> list[Any] | None:
        """The rows of a list, or of a frame that is quickest read by row, if `reader` would match them."""
        if type(X) is list:
            return X
        if self._names is None:
            return None
        rows: list[Any]
        if is_a(X, "pandas", "DataFrame") and len(X) * len(X.columns) <= self._most_pandas_values:
            try:
                labels, rows = X.columns.tolist(), X.to_numpy(object).tolist()
            except (OverflowError, NotImplementedError, ValueError):  # some Arrow types, still read by column
                return None
        elif is_a(X, "polars", "DataFrame") and X.height * X.width <= self._most_polars_values:
            if not POLARS_PLAIN_TYPES.issuperset([each.__name__ for each in set(map(type, X.dtypes))]):
                return None
            labels, rows = X.columns, X.rows()
        else:
            return None
        if tuple(labels) == self._names:
            return rows
        return (
            [dict(zip(labels, row, strict=True)) for row in rows] if len(set(labels)) == len(labels) else None
        )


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
