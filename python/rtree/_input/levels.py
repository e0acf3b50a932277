"""A column as levels: its distinct plain values, and each row's position among them."""

from collections.abc import Sequence
from datetime import date, datetime
from itertools import count
from typing import Any

import numpy as np

from .columns import Factorized, Form, Typed, as_floats, missing_rows
from .schema import Array, Column
from .values import NUMERIC, as_number, plain_number, plain_temporal, plain_text

_WIDEST_COUNTED_RANGE = 2**16
_FIRST_ROWS = 4096


def distinct_numbers(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and each row's uint32 position among them. None may be missing."""
    if values.size and values.dtype.kind in "biuf":
        low, high = values.min().item(), values.max().item()
        is_narrow = -(2**31) <= low <= high < 2**31 and high - low < _WIDEST_COUNTED_RANGE
        if is_narrow and (values.dtype.kind != "f" or (values == np.rint(values)).all()):
            return _count_distinct(values, int(low), int(high))
    distinct, codes = np.unique(values, return_inverse=True)
    return distinct, codes.astype(np.uint32)


def _count_distinct(values: Array, low: int, high: int) -> tuple[Array, Array]:
    """Whole numbers in a narrow range need no sort."""
    offsets = values.astype(np.int32)
    if low:
        offsets -= low
    dtype = values.dtype.newbyteorder("=")
    # Usually the first rows already show that every number in the range occurs.
    if np.count_nonzero(np.bincount(offsets[:_FIRST_ROWS])) > high - low:
        return np.arange(low, high + 1).astype(dtype), offsets.view(np.uint32)
    present = np.bincount(offsets) > 0
    positions = (np.cumsum(present) - 1).astype(np.uint32)
    return (np.flatnonzero(present) + low).astype(dtype), positions.take(offsets)


def plain_values(form: Form, where: str) -> tuple[list[Any], Array]:
    """Plain Python values, perhaps with repeats, and each row's position among them or -1."""
    values, codes = (form.values, form.codes) if isinstance(form, Factorized) else _factorize(form)
    if form.kind == "text":
        return list(map(plain_text, values)), codes
    if form.kind in NUMERIC:
        return list(map(bool if form.kind == "boolean" else plain_number, values)), codes
    try:
        return [plain_temporal(as_number(value), form.kind) for value in values], codes
    except OverflowError:
        raise ValueError(
            f"{where} has a date or duration outside Python's range, which cannot be a level."
        ) from None


def _factorize(form: Typed) -> tuple[list[Any], Array]:
    known = ~missing_rows(form)
    values = form.values if form.kind in NUMERIC else as_floats(form)
    distinct, known_codes = distinct_numbers(values[known])
    codes = np.full(len(values), -1)
    codes[known] = known_codes
    return distinct.tolist(), codes


def sort_levels(values: list[Any]) -> tuple[list[Any], list[int]]:
    """The sorted distinct values, and the position of each given value among them."""
    levels = sorted(dict.fromkeys(values))
    return levels, list(map(dict(zip(levels, count())).__getitem__, values))


def level_key(level: Any) -> Any:
    """The key that a level is looked up by, so that a date equals the datetime of its midnight."""
    return datetime(level.year, level.month, level.day) if type(level) is date else level


def level_lookup(levels: Sequence[Any]) -> dict[Any, int]:
    return {level_key(level): code for code, level in enumerate(levels)}


def row_codes(level_codes: Sequence[float], positions: Array, n_levels: int) -> Array:
    """Each row's code as a float, from the code of each value. Position -1 gives NaN."""
    return np.array([*level_codes, np.nan], np.float32 if n_levels <= 2**24 else np.float64).take(positions)


def learn_levels(form: Form, where: str) -> tuple[Column, Array]:
    """A training column as a category, and its codes."""
    values, positions = plain_values(form, where)
    levels, level_codes = sort_levels(values)
    order = tuple(dict.fromkeys(level_codes)) if isinstance(form, Factorized) and form.ordered else None
    return Column("category", tuple(levels), order), row_codes(level_codes, positions, len(levels))
