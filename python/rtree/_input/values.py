"""Single Python values: their kind, their number, and their plain form as a level."""

import math
import sys
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np

from .schema import Array

NUMERIC = ("number", "boolean")
LARGEST_EXACT_INTEGER = 2**53

_EPOCH = datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_IN = {"W": 604_800e6, "D": 86_400e6, "h": 3_600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1.0}
_IN_A_MICROSECOND = {"ns": 10**3, "ps": 10**6, "fs": 10**9, "as": 10**12}


def is_a(value: object, module: str, *names: str) -> bool:
    """`isinstance` without the import: no instance can exist before its module is loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple([getattr(loaded, name, ()) for name in names]))


def is_collection(value: object) -> TypeGuard[Collection[Any]]:
    """A list, set, array or the like, but not text or a mapping."""
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def family(kind: str) -> str:
    """Booleans count as numbers and dates as datetimes, so either is accepted where fit had the other."""
    return {"boolean": "number", "date": "datetime"}.get(kind, kind)


def kind_of(value: Any) -> str | None:
    """A key of `KIND_WORDS`, "unreadable", or None for a missing value."""
    if isinstance(value, str | bytes):
        return "text"
    if value is None:
        return None
    if isinstance(value, float):  # the commonest kind, and asking `Real` is slow
        return None if value != value else "number"
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, np.datetime64 | np.timedelta64):  # before Real, which timedelta64 counts as
        return None if np.isnat(value) else temporal_kind(value.dtype)
    if isinstance(value, datetime):
        if value != value:  # pandas' NaT
            return None
        return "datetime" if value.utcoffset() is None else "zoned_datetime"
    if isinstance(value, date):
        return "date"
    if isinstance(value, timedelta):
        return "duration"
    if isinstance(value, time):
        return "time" if value.tzinfo is None else "unreadable"
    if isinstance(value, Real):
        return None if value != value else "number"
    return _rare_kind(value)


def _rare_kind(value: Any) -> str | None:
    if is_a(value, "decimal", "Decimal"):
        return None if value.is_nan() else "number"
    if value is getattr(sys.modules.get("pandas"), "NA", None) or is_a(
        value, "numpy.ma.core", "MaskedConstant"
    ):
        return None
    if is_a(value, "pandas", "Period"):
        return "datetime"
    if isinstance(value, Enum) or is_a(value, "pandas", "Interval") or is_a(value, "uuid", "UUID"):
        return "text"
    return "unreadable"


def temporal_kind(dtype: np.dtype[Any]) -> str:
    unit, _ = np.datetime_data(dtype)
    if dtype.kind == "M":
        return "date" if unit in ("Y", "M", "W", "D") else "datetime"
    # Months and years have no fixed length.
    return "unreadable" if unit in ("Y", "M", "generic") else "duration"


def ticks_of(values: Array) -> tuple[Array, str]:
    """A datetime64 or timedelta64 array as int64 counts, and their unit, which has a fixed length."""
    unit, _ = np.datetime_data(values.dtype)
    if unit in ("Y", "M", "generic"):
        unit = "D"
    return values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64), unit


def microseconds(values: Array) -> Array:
    """A datetime64 or timedelta64 array as float64, such that an instant is one float in every unit."""
    ticks, unit = ticks_of(values)
    result: Array
    if unit in _MICROSECONDS_IN:
        result = ticks * _MICROSECONDS_IN[unit]
    else:
        whole, rest = np.divmod(ticks, _IN_A_MICROSECOND[unit])
        result = whole + rest / _IN_A_MICROSECOND[unit]
    result[np.isnat(values)] = np.nan
    return result


def may_merge(values: Array) -> Array:
    """The dates or durations that might equal another as microseconds. Usually there are none."""
    ticks, unit = ticks_of(values)
    if unit in _MICROSECONDS_IN:
        limit = LARGEST_EXACT_INTEGER // int(_MICROSECONDS_IN[unit])
    else:
        step = _IN_A_MICROSECOND[unit]
        if ((ticks // step * step != ticks) & ~np.isnat(values)).any():  # faster than a remainder
            return values
        limit = min(LARGEST_EXACT_INTEGER * step, 2**63 - 1)
    far: Array = values[np.abs(ticks) >= limit]  # NaT, the least integer, stays negative
    return far


def as_number(value: Any) -> float:
    """The float for a value that is neither text nor missing."""
    if type(value) is float:
        return value
    value = _as_ticks(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(microseconds(np.array([value]))[0])
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def attoseconds(value: Any) -> int:
    """A date, a time or a duration exactly, in numpy's smallest unit."""
    count, unit = _as_ticks(value), "us"
    if isinstance(count, np.datetime64 | np.timedelta64):
        (count,), unit = ticks_of(np.array([count]))
    scaled = int(count) * int(_MICROSECONDS_IN.get(unit, 1)) * _IN_A_MICROSECOND["as"]
    return scaled // _IN_A_MICROSECOND.get(unit, 1)


def _as_ticks(value: Any) -> Any:
    """Python's dates, times and durations as whole microseconds, and pandas' as numpy's."""
    if is_a(value, "pandas", "Period"):
        value = value.start_time
    if is_a(value, "pandas", "Timestamp", "Timedelta"):
        return value.to_numpy()  # keeps the nanoseconds
    if isinstance(value, datetime):
        value = value - (_EPOCH if value.utcoffset() is None else _ZONED_EPOCH)
    elif isinstance(value, date):
        value = value - _EPOCH.date()
    elif isinstance(value, time):
        value = datetime.combine(_EPOCH, value) - _EPOCH
    return value // _MICROSECOND if isinstance(value, timedelta) else value


def plain_text(value: Any) -> str:
    if isinstance(value, str):
        return str.__str__(value)  # `str` would give a member of a text enum by its name
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.name if isinstance(value, Enum) else str(value)


def plain_number(value: Any) -> int | float:
    if isinstance(value, Integral | np.bool_):
        return int(value)
    number = as_number(value)
    if LARGEST_EXACT_INTEGER <= abs(number) < math.inf and is_a(value, "decimal", "Decimal"):
        return int(value) if value == int(value) else number
    return number + 0.0  # turns -0.0 into 0.0


def plain_temporal(count: float, kind: str) -> date | time | timedelta:
    """The value that a count of microseconds stands for. Raises OverflowError outside Python's range."""
    span = timedelta(microseconds=math.floor(count))
    if kind == "duration":
        return span
    if kind == "zoned_datetime":
        return _ZONED_EPOCH + span
    moment = _EPOCH + span
    return moment.date() if kind == "date" else moment.time() if kind == "time" else moment
