"""Labels, levels and parameters as JSON, keeping their types. See docs/model-file.md."""

import math
import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from enum import Enum
from typing import Any

import numpy as np

from .._input.messages import KIND_WORDS, show
from .._input.schema import Array
from .._input.values import family, is_a, is_collection, kind_of, plain_number, plain_text

_TIME_TYPES: dict[str, type[date | time]] = {"datetime": datetime, "date": date, "time": time}
# The only dtypes that a file may name. Others, such as "U999999999", could allocate any amount of memory.
_TICKS = r"(datetime|timedelta)64\[([1-9][0-9]{0,8})?([YMWDhm]|[munpfa]?s)\]"
_LABEL_TYPES = {
    "bool": (bool,),
    "u?int(8|16|32|64)": (int,),
    "float(16|32|64)": (float,),
    "str": (str,),
    "object": (str, int, float, date, time, timedelta, np.datetime64, np.timedelta64),
    _TICKS: (int,),
}
# A text array pads every label to the longest. Past this many characters in all, and this many times
# the labels' own length, they load as objects.
_MOST_PADDED, _MOST_PADDING = 2**18, 16


def to_json(value: Any, owner: str) -> Any:
    """Values that JSON lacks become an object of one key, which names their type."""
    if is_a(value, "pandas", "Timestamp") and value.nanosecond and value.tzinfo is None:
        value = value.to_numpy()
    if is_a(value, "pandas", "Timedelta") and value.nanoseconds:
        value = value.to_numpy()
    if isinstance(value, np.datetime64 | np.timedelta64) and re.fullmatch(_TICKS, value.dtype.name):
        return {"ticks": [value.dtype.name, int(value.astype(np.int64))]}
    if isinstance(value, np.generic):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if not isinstance(value, Enum):  # refused below, even if it is also a date or a collection
        for name, kind in _TIME_TYPES.items():
            if isinstance(value, kind) and not getattr(value, "nanosecond", 0):
                return {name: value.isoformat()}
        if isinstance(value, timedelta):
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, Mapping):
            return {"dict": [to_json(item, owner) for item in value.items()]}
        if is_collection(value):
            items = [to_json(item, owner) for item in value]
            return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    raise TypeError(
        f"{owner} cannot be saved: {show(value)} is a {type(value).__name__}, and a model file holds only "
        "text, integers, floats, booleans and dates to the microsecond. Convert it before fit, or use pickle."
    )


def with_plain_levels(value: Any) -> Any:
    """A parameter with its levels, such as intervals, as the text or numbers that they match."""
    if isinstance(value, Mapping):
        return {with_plain_levels(key): with_plain_levels(item) for key, item in value.items()}
    if is_collection(value) and not isinstance(value, Enum):
        items = map(with_plain_levels, value)
        return set(items) if isinstance(value, set | frozenset) else list(items)
    kind = kind_of(value)
    return plain_text(value) if kind == "text" else plain_number(value) if kind == "number" else value


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(from_json, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "dict":
        return dict(from_json(content))
    if kind == "timedelta":
        return timedelta(*content)
    if kind == "ticks":
        dtype, ticks = content
        if not (re.fullmatch(_TICKS, dtype) and type(ticks) is int):
            raise ValueError(f"{show(content)} is not a date or a duration")
        return np.int64(ticks).view(dtype)
    return float(content) if kind == "float" else _TIME_TYPES[kind].fromisoformat(content)


def classes_to_json(classes: Array) -> dict[str, Any]:
    kind = classes.dtype.kind
    dtype = {"U": "str", "T": "object"}.get(kind, classes.dtype.name)
    if kind == "f" and classes.itemsize > 8:  # not every platform has a long double
        dtype = "float64"
    values = classes.astype(np.int64) if kind in "Mm" else classes
    return {"dtype": dtype, "values": to_json(values, "The labels")}


def classes_from_json(classes: dict[str, Any]) -> Array:
    dtype, values = classes["dtype"], from_json(classes["values"])
    types = next((types for name, types in _LABEL_TYPES.items() if re.fullmatch(name, dtype)), ())
    if not (type(values) is list and values and all(isinstance(value, types) for value in values)):
        raise ValueError(f"the classes are not of the type {show(dtype)}")
    if dtype == "str":
        lengths = [len(value) + 1 for value in values]
        if len(lengths) * max(lengths) > max(_MOST_PADDED, _MOST_PADDING * sum(lengths)):
            dtype = "object"
    with np.errstate(over="raise"):
        labels = np.array(values, dtype)
    if dtype != "object" and classes_to_json(labels)["values"] != classes["values"]:
        raise ValueError(f"the classes do not fit the type {show(dtype)}")
    kinds = {family(kind_of(label) or "missing") for label in labels}
    if len(kinds) > 1 or not kinds <= KIND_WORDS.keys() or len(set(values)) < len(values):
        raise ValueError("the classes are not distinct values of one kind")
    return labels


def array_to_json(array: Array) -> dict[str, Any]:
    """For int64 and float64 arrays of any shape."""
    values = [to_json(value, "An array") for value in array.ravel().tolist()]
    return {"dtype": array.dtype.name, "shape": array.shape, "values": values}


def array_from_json(array: dict[str, Any]) -> Array:
    kind, values = {"int64": int, "float64": float}[array["dtype"]], from_json(array["values"])
    if not set(map(type, values)) <= {kind}:
        raise ValueError(f"an array is not of the type {array['dtype']}")
    return np.array(values, array["dtype"]).reshape(array["shape"])
