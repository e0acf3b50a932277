"""The two forms that every column is reduced to, and how arrays and Python values reach them.

`where` is always the column as a message should name it, such as "Column 'age'" or "y".
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import count
from numbers import Complex, Real
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .messages import KIND_WORDS, show
from .schema import Array
from .values import (
    LARGEST_EXACT_INTEGER,
    as_number,
    family,
    is_a,
    kind_of,
    microseconds,
    plain_text,
    temporal_kind,
)

_INTEGER_TYPES = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})
_NUMBER_TYPES = _INTEGER_TYPES | {float, np.float16, np.float32, np.float64}


class Typed(NamedTuple):
    """An array of booleans, numbers, datetime64 or timedelta64. NaN, NaT and `masked` rows are missing."""

    kind: str
    values: Array
    masked: Array | None = None


class Factorized(NamedTuple):
    """Python values of one family, and each row's position among them, or -1 if it is missing.

    Every value occurs in some row, though two may be equal. `declared` says that the column had a
    categorical type, and `ordered` that this type ranks the values as they stand.
    """

    kind: str
    values: list[Any]
    codes: Array
    declared: bool = False
    ordered: bool = False


Form: TypeAlias = Typed | Factorized


def read_array(array: Array, where: str) -> Form:
    """A 1-D array of any dtype, masked or not."""
    code = array.dtype.kind
    if code == "O" and type(array) is np.ndarray and (found := _core.factorize(array, sorted=False)):
        return Factorized("text", *found)
    if code not in "biufMm":
        return read_objects(array.tolist(), where)
    masked = None
    if type(array) is not np.ndarray:
        masked = np.ma.getmaskarray(array) if is_a(array, "numpy.ma", "MaskedArray") else None
        array = np.asarray(array)
    kind = temporal_kind(array.dtype) if code in "Mm" else "boolean" if code == "b" else "number"
    if kind == "unreadable":
        raise TypeError(f"{where} has the type {array.dtype}, of no fixed length. Convert it to days.")
    return Typed(kind, array, masked)


def read_objects(values: Sequence[Any], where: str) -> Form:
    """A column of Python values, whose kind is inferred from all of them."""
    types = set(map(type, values)) - {NoneType}
    if types <= _NUMBER_TYPES and (numbers := _read_numbers(values, types)) is not None:
        return numbers
    # Datetimes are not deduplicated: two an hour apart compare equal when the clocks go back.
    if not any(issubclass(each, datetime) for each in types):
        try:
            position = dict(zip(dict.fromkeys(values), count()))
        except (TypeError, ValueError):
            pass  # an unhashable value, which `read_factorized` reports below
        else:
            codes = np.fromiter(map(position.__getitem__, values), np.intp, len(values))
            return read_factorized(list(position), codes, where)
    return read_factorized(list(values), np.arange(len(values)), where)


def _read_numbers(values: Sequence[Any], types: set[type]) -> Typed | None:
    """Numbers and None in one pass, unless that could round an integer."""
    try:
        floats = np.array(values, np.float64)
    except OverflowError:
        return None
    if types.isdisjoint(_INTEGER_TYPES):
        return Typed("number", floats)
    if (np.abs(floats) >= LARGEST_EXACT_INTEGER).any():
        return None
    if not types <= _INTEGER_TYPES:
        return Typed("number", floats)
    missing = np.isnan(floats)
    floats[missing] = 0
    return Typed("number", floats.astype(np.int64), missing)


def read_factorized(values: list[Any], codes: Array, where: str) -> Factorized:
    """A factorized column, whose values may still be missing, mixed or unreadable."""
    if set(map(type, values)) == {str}:
        return Factorized("text", values, codes)
    kinds = list(map(kind_of, values))
    kind = _common_kind(kinds, values, codes, where)
    if None in kinds:
        known = [position for position, each in enumerate(kinds) if each is not None]
        values, codes = [values[position] for position in known], _keep(known, len(values), codes)
    return Factorized(kind, values, codes)


def read_categorical(
    take: Callable[[Array], list[Any]], codes: Array, where: str, *, ordered: bool = False
) -> Factorized:
    """A column of a categorical type. `take` gives the categories at some positions."""
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=1)[1:]
    present = np.flatnonzero(counts)
    if len(present) < len(counts):
        codes = _keep(present, len(counts), codes)
    return read_factorized(take(present), codes, where)._replace(declared=True, ordered=ordered)


def _keep(positions: Array | list[int], n_values: int, codes: Array) -> Array:
    """The codes once only the values at `positions` are kept."""
    renumbered = np.full(n_values + 1, -1)
    renumbered[positions] = np.arange(len(positions))
    return renumbered.take(codes)


def _common_kind(kinds: list[str | None], values: list[Any], codes: Array, where: str) -> str:
    def example(kind: str) -> str:
        position = kinds.index(kind)
        return f"{show(values[position])} in row {first_row(codes == position)}"

    found = [kind for kind in dict.fromkeys(kinds) if kind is not None]
    if "unreadable" in found:
        value = values[kinds.index("unreadable")]
        if isinstance(value, Complex) and not isinstance(value, Real):
            raise ValueError(f"Complex data not supported. {where} has {example('unreadable')}.")
        is_nested = isinstance(value, Mapping | list | tuple)
        hint = " If it is a whole row, remove the list around it." if is_nested else ""
        raise TypeError(
            f"{where} has a value of type {type(value).__name__}: {example('unreadable')}. Convert it to "
            f"a number, a boolean, text, a date, a duration or a time of day without a time zone.{hint}"
        )
    if len(found) <= 1:
        return found[0] if found else "number"
    for other in found:
        if family(other) != family(found[0]):
            raise ValueError(
                f"{where} mixes {KIND_WORDS[found[0]]} ({example(found[0])}) with {KIND_WORDS[other]} "
                f"({example(other)}). Convert the values to one type, with None for a missing one."
            )
    return family(found[0])


def first_row(flags: Array) -> int:
    return int(flags.argmax())


def missing_rows(form: Form) -> Array:
    if isinstance(form, Factorized):
        return form.codes < 0
    missing: Array = form.values != form.values
    return missing if form.masked is None else missing | form.masked


def show_row(form: Form, row: int) -> str:
    """A known value and its row, for a message."""
    value = form.values[form.codes[row] if isinstance(form, Factorized) else row]
    if form.kind == "text":
        return f"{show(plain_text(value))} in row {row}"
    return f"{value} in row {row}"


def show_bad_value(form: Form) -> str:
    """A value to quote from a column of the wrong kind. In text, it is the first that is not a number."""
    suspects = ~missing_rows(form)
    if isinstance(form, Factorized) and form.kind == "text":
        is_word = [not _is_numeral(plain_text(value)) for value in form.values]
        if any(is_word):
            suspects = np.array([*is_word, False]).take(form.codes)
    return show_row(form, first_row(suspects))


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def native_floats(array: Array) -> Array:
    """Booleans or numbers in the narrowest float that holds them, copied only if the core needs it."""
    exact_in_float32 = array.itemsize <= (4 if array.dtype.kind == "f" else 2)
    return array.astype(np.float32 if exact_in_float32 else np.float64, copy=not array.flags.aligned)


def as_floats(form: Form) -> Array:
    """A column that is not text as floats, with NaN for missing."""
    if isinstance(form, Factorized):
        dtype = np.float32 if form.kind == "boolean" else np.float64
        return np.array([*map(as_number, form.values), np.nan], dtype).take(form.codes)
    floats = microseconds(form.values) if form.values.dtype.kind in "Mm" else native_floats(form.values)
    return floats if form.masked is None else np.where(form.masked, floats.dtype.type(np.nan), floats)
