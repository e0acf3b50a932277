"""The description inside a model file, and reading and writing the file. See docs/model-file.md."""

import contextlib
import json
import math
import os
from collections.abc import Collection, Mapping
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from . import _core
from ._fitted import Fitted
from ._input.messages import KIND_WORDS, show
from ._input.schema import Array, Column
from ._input.values import kind_of

_HAS_CLASSES = {
    "DecisionTreeClassifier": True,
    "DecisionTreeRegressor": False,
    "ID3Classifier": True,
    "C45Classifier": True,
}
_TIME_TYPES: dict[str, type[date | time]] = {"datetime": datetime, "date": date, "time": time}


class ModelFileError(ValueError):
    """A model file is empty, truncated, corrupt, of another kind, or from a newer format."""

    __module__ = "rtree.serving"


def encode(fitted: Fitted, parameters: dict[str, Any]) -> bytes:
    record, facts = fitted.record, fitted.facts()
    parameters = {name: value for name, value in parameters.items() if name != "n_jobs"}
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = record.seed
    if "cv" in parameters and not isinstance(parameters["cv"], Integral):
        parameters["cv"] = record.n_folds or _count_folds(parameters["cv"])
    description = {
        name: _to_json(value, f"The model's {name}") for name, value in facts.items() if name != "classes"
    }
    description["classes"] = None if fitted.classes is None else _classes_to_json(fitted.classes)
    description["parameters"] = {name: _to_json(value, name) for name, value in parameters.items()}
    return _core.write_model(json.dumps(description, allow_nan=False, separators=(",", ":")), [fitted.tree])


def _count_folds(cv: Any) -> int:
    """For folds that the fit had no use for."""
    return len(cv) if isinstance(cv, Collection) else getattr(cv, "n_splits", 10)


def decode(data: bytes | bytearray | memoryview) -> tuple[Fitted, dict[str, Any]]:
    """The model and its parameters."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"Expected the bytes of a model file, got {show(data)}. For a path, use load.")
    text, trees = _core.read_model(bytes(data))
    try:
        description = json.loads(text)
        if description["estimator"] not in _HAS_CLASSES:
            raise ModelFileError(
                f"The model file holds a {show(description['estimator'])}, which this rtree does not have. "
                "Upgrade rtree-learn."
            )
        (tree,) = trees
        facts = {name: _from_json(description[name]) for name in ("columns", "ccp_alpha", "cv_table")}
        if facts["cv_table"] is not None:
            facts["cv_table"] = {name: np.array(list(values)) for name, values in facts["cv_table"].items()}
        classes = description["classes"]
        facts["classes"] = None if classes is None else _classes_from_json(classes)
        fitted = Fitted.from_facts(description | facts, tree)
        _check(fitted)
        return fitted, {name: _from_json(value) for name, value in description["parameters"].items()}
    except ModelFileError:
        raise
    # Whatever a description of the wrong shape trips over.
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ModelFileError(f"The model file is malformed: {error!r} in its description.") from error


def _check(fitted: Fitted) -> None:
    schema, record, classes = fitted.schema, fitted.record, fitted.classes
    columns = [schema.column(index) for index in range(schema.n_features)]
    names = [schema.name(index) for index in range(schema.n_features)]
    n_levels = [len(column.levels) if column.kind == "category" else None for column in columns]
    faults = {
        "its column names are not distinct texts": len({n for n in names if type(n) is str}) != len(names),
        "a column is not of a known kind": not all(map(_is_sound, schema.special.values())),
        "its classes do not suit its estimator": _HAS_CLASSES[record.estimator] != (classes is not None),
        "its policies are unknown": record.missing not in ("separate", "surrogate", "fractional", "error")
        or record.handle_unknown not in ("warn", "ignore", "error"),
        "its tree does not suit its columns and classes": (classes is not None and not len(classes))
        or not fitted.tree.suits(0 if classes is None else len(classes), n_levels),
    }
    for fault, is_found in faults.items():
        if is_found:
            raise ModelFileError(f"The model file is malformed: {fault}.")


def _is_sound(column: Column) -> bool:
    if column.kind != "category":
        return column.kind in KIND_WORDS.keys() - {"text"} and column == Column(column.kind)
    return (
        all(kind_of(level) in KIND_WORDS for level in column.levels)
        and all(first < second for first, second in pairwise(column.levels))
        and (column.order is None or all(type(code) is int for code in column.order))
        and (column.order is None or sorted(column.order) == list(range(len(column.levels))))
    )


def _to_json(value: Any, owner: str) -> Any:
    """Values that JSON lacks become an object of one key, which names their type."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    for name, kind in _TIME_TYPES.items():
        if isinstance(value, kind) and kind.fromisoformat(value.isoformat()) == value:
            return {name: value.isoformat()}
    if isinstance(value, timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, Mapping):
        return {"dict": [_to_json(item, owner) for item in value.items()]}
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        items = sorted(value) if isinstance(value, set | frozenset) else value
        return [_to_json(item, owner) for item in items]
    raise TypeError(
        f"{owner} cannot be saved: {show(value)} is a {type(value).__name__}, and a model file holds only "
        "text, integers, floats, booleans and dates. Convert it before fit, or use pickle."
    )


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_from_json, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "dict":
        return dict(_from_json(content))
    if kind == "timedelta":
        return timedelta(*content)
    return float(content) if kind == "float" else _TIME_TYPES[kind].fromisoformat(content)


def _classes_to_json(classes: Array) -> dict[str, Any]:
    kind = classes.dtype.kind
    values = classes.astype(np.int64) if kind in "Mm" else classes.astype(float) if kind == "f" else classes
    dtype = {"U": "str", "T": "object"}.get(kind, classes.dtype.name)
    return {"dtype": dtype, "values": _to_json(values, "The labels")}


def _classes_from_json(classes: dict[str, Any]) -> Array:
    dtype, values = np.dtype(str(classes["dtype"])), _from_json(classes["values"])
    # A dtype with a size of its own could ask for any amount of memory.
    if (
        dtype.kind not in "biufMmOU"
        or dtype.itemsize > 16
        or not all(kind_of(v) in KIND_WORDS for v in values)
    ):
        raise ModelFileError("The model file is malformed: its classes are not of a known kind.")
    return np.array(list(values), dtype)


def read_file(path: str | os.PathLike[str]) -> bytes:
    if isinstance(path, bytes | bytearray | memoryview):
        raise TypeError(
            "Expected the path of a model file, got bytes. For its content, use Predictor.from_bytes."
        )
    with open(os.fspath(path), "rb") as file:
        return file.read()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Writes beside the file and then renames, so that a reader sees all of the old or all of the new."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".rtree-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft's name
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)
