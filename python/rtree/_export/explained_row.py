"""The one row that `explain` is given, and its values in words."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._input.floats import column_title
from .._input.levels import plain_values
from .._input.schema import UNSEEN, Array, Schema
from .._input.sources import Source, is_frame, open_table
from .._model.fitted import Fitted
from .formatting import number_text, printable, value_text


class Row(NamedTuple):
    numbers: list[float]  # as the core sees them
    given: dict[int, Any]  # by feature, for the columns that the model uses

    def as_table(self) -> tuple[Array, int]:
        return np.array([self.numbers]), 1


def read_row(fitted: Fitted, row: object) -> Row:
    numbers, source = _encode(fitted, row)
    positions = fitted.encoder.locate(source)
    given = {}
    for feature in fitted.model.used_features():
        where = column_title(fitted.schema, feature)
        values, (code,) = plain_values(source.read(positions[feature], where), where)
        given[feature] = None if code < 0 else values[code]
    return Row(numbers, given)


def _encode(fitted: Fitted, row: object) -> tuple[list[float], Source]:
    encoder = fitted.encoder
    if not (is_frame(row) or getattr(row, "ndim", None) == 2):
        return encoder.encode_row(row), open_table([row])
    source = open_table(row)
    if source.n_rows != 1:
        raise ValueError(f"explain takes one row, but this table has {source.n_rows:,}.")
    return encoder.encode_first_row(row), source


def fact_text(schema: Schema, feature: int, row: Row) -> str:
    name, column, number = printable(schema.name(feature)), schema.column(feature), row.numbers[feature]
    if math.isnan(number):
        return f"{name} is missing"
    if column.kind != "category":
        return f"{name} is {number_text(number, column.kind)}"
    if number == UNSEEN:
        return f"{name} is {value_text(row.given[feature])} (never seen in fit)"
    return f"{name} is {value_text(column.levels[int(number)])}"
