"""Rows of plain Python values, which the core reads without the cost of opening each column."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .records import RecordOptions, date_reader, is_parsed
from .schema import Schema
from .series import POLARS_PLAIN_TYPES, pandas_columns
from .values import LARGEST_EXACT_INTEGER, NUMERIC, is_a

# On the everyday tables, about this many values are read by row in the time that it takes to open a column.
_PANDAS_VALUES_PER_COLUMN = 8
_POLARS_VALUES_PER_COLUMN = 64


class PlainRows:
    def __init__(
        self, schema: Schema, checked: Sequence[int], refuse_missing: bool, options: RecordOptions
    ) -> None:
        is_checked = set(checked)
        columns = [
            _column_spec(schema, index, index in is_checked, options.parse_dates)
            for index in range(schema.n_features)
        ]
        self._fills_absent = options.absent == "missing"
        # Under other labels than their names, the keys are not the reader's to judge.
        fills_absent = self._fills_absent and schema.labels is None
        self.reader = _core.RowReader(columns, not refuse_missing, fills_absent, schema.has_underscores)
        self._names = None if any(kind in ("other", "dates") for _, kind, _ in columns) else schema.names
        self._most_pandas_values = _PANDAS_VALUES_PER_COLUMN * len(checked)
        self._most_polars_values = _POLARS_VALUES_PER_COLUMN * len(checked)
        self._first_category = next((at for at, each in schema.special.items() if each.levels), sys.maxsize)

    def of_frame(self, X: Any) -> list[Any] | None:
        """The rows, if the frame is quickest read by row and `reader` would match its columns."""
        if self._names is None:
            return None
        if is_a(X, "pandas", "DataFrame") and self._suits_pandas(X):
            try:
                labels, rows = X.columns.tolist(), X.to_numpy(object).tolist()
            except (OverflowError, NotImplementedError, ValueError):  # some Arrow types, still read by column
                return None
        elif is_a(X, "polars", "DataFrame") and self._suits_polars(X):
            labels, rows = X.columns, X.rows()
        else:
            return None
        if tuple(labels) == self._names:
            return list(rows)
        if self._fills_absent or len(set(labels)) < len(labels):  # a frame may not lack a column
            return None
        return [dict(zip(labels, row, strict=True)) for row in rows]

    def _suits_pandas(self, X: Any) -> bool:
        (n_rows, width), at = X.shape, self._first_category
        # pandas is slow to make objects of its `str` and `category` types. One column stands for the rest.
        return n_rows * width <= self._most_pandas_values and (
            at >= width or type(pandas_columns(X)(at)) is np.ndarray
        )

    def _suits_polars(self, X: Any) -> bool:
        return X.height * X.width <= self._most_polars_values and all(
            each.__name__ in POLARS_PLAIN_TYPES for each in set(map(type, X.dtypes))
        )


def _column_spec(schema: Schema, index: int, is_checked: bool, parses_dates: bool) -> tuple[str, str, Any]:
    """A column's name, the kind of value that the core can read without the encoder, and how."""
    # An interned key is found by identity in a dict written as a literal.
    name, column = sys.intern(str(schema.name(index))), schema.column(index)
    if not is_checked:
        return name, "unchecked", {}
    if column.kind in NUMERIC:
        return name, "number", {}
    if parses_dates and is_parsed(column.kind):
        return name, "dates", date_reader(column.kind)
    codes = {level: float(code) for code, level in enumerate(column.levels)}
    if codes and isinstance(column.levels[0], str):
        return name, "text levels", codes
    if codes and isinstance(column.levels[0], int | float):
        # Levels from 2^53 up are left to the encoder, which refuses a float that may have been rounded.
        return name, "number levels", {n: code for n, code in codes.items() if abs(n) < LARGEST_EXACT_INTEGER}
    return name, "other", {}
