"""The description inside a model file. See docs/model-file.md."""

import json
import math
from collections.abc import Callable, Collection
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core
from .._input.costs import plain_costs
from .._input.messages import KIND_WORDS, show
from .._input.schema import Array, Column
from .._input.values import kind_of
from .fitted import CV_COLUMNS, KINDS, MISSING_POLICIES, PRUNING_METRICS, UNKNOWN_POLICIES, FitRecord, Fitted
from .json_values import (
    array_from_json,
    array_to_json,
    classes_from_json,
    classes_to_json,
    from_json,
    to_json,
    with_plain_levels,
)

_NOT_SAVED = ("n_jobs", "verbose")


class ModelFileError(ValueError):
    """A model file is empty, truncated, corrupt, of another kind, or from a newer format."""

    __module__ = "rtree.serving"


def encode(fitted: Fitted, parameters: dict[str, Any], user_metadata: object) -> bytes:
    record, metadata = fitted.record, fitted.metadata()
    parameters = {name: value for name, value in parameters.items() if name not in _NOT_SAVED}
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = record.seed
    if "cv" in parameters and not isinstance(parameters["cv"], Integral):
        parameters["cv"] = record.n_folds or _count_folds(parameters["cv"])
    # A file cannot hold a function, so the built-in score replaces it.
    if callable(parameters.get("oob_score")):
        parameters["oob_score"] = True
    if callable(parameters.get("scoring")):
        parameters["scoring"] = "loss"
    if "cost_matrix" in parameters:
        parameters["cost_matrix"] = plain_costs(parameters["cost_matrix"])
    for name in parameters.keys() & {"cost_matrix", "forced_splits", "ordinal_features"}:
        parameters[name] = with_plain_levels(parameters[name])
    classes, details = metadata.pop("classes"), metadata.pop("details")
    description = {name: to_json(value, f"The model's {name}") for name, value in metadata.items()}
    description["metadata"] = fitted.user_metadata() if user_metadata is None else _checked(user_metadata)
    description["classes"] = _for_each_target(classes_to_json, classes)
    description["details"] = details and {name: array_to_json(array) for name, array in details.items()}
    description["parameters"] = {name: to_json(value, name) for name, value in parameters.items()}
    return fitted.write(json.dumps(description, allow_nan=False, separators=(",", ":")))


def _checked(metadata: object) -> object:
    """Raise unless it is a dict that JSON gives back as it is."""
    try:
        is_kept = isinstance(metadata, dict) and json.loads(json.dumps(metadata, allow_nan=False)) == metadata
    except (RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"metadata must be a dict of JSON values: {error}.") from None
    if not is_kept:
        raise ValueError(
            "metadata must be a dict of JSON values, with text for keys and lists for tuples, got "
            f"{show(metadata)}."
        )
    return metadata


def _for_each_target(convert: Callable[[Any], Any], classes: Any) -> Any:
    """Classes are None, those of one target, or a list for several."""
    if isinstance(classes, list):
        return list(map(convert, classes))
    return None if classes is None else convert(classes)


def _count_folds(cv: Any) -> int:
    """The number of folds to save for a `cv` that the fit did not use."""
    if isinstance(cv, Collection):
        return len(cv)
    try:
        return int(cv.get_n_splits())
    except (AttributeError, TypeError, ValueError):  # a generator, or a splitter that needs the data
        return 10


def decode(data: bytes | bytearray | memoryview) -> tuple[Fitted, dict[str, Any]]:
    """The model and its parameters."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"Expected the bytes of a model file, got {show(data)}. For a path, use load.")
    text, trees = _core.read_model(bytes(data))
    try:
        description = json.loads(text)
        if description["estimator"] not in KINDS:
            raise ModelFileError(
                f"The model file holds a {show(description['estimator'])}, which this rtree does not have. "
                "Upgrade rtree-learn."
            )
        metadata = {
            name: from_json(description[name]) for name in ("names", "columns", "ccp_alpha", "cv_table")
        }
        if metadata["cv_table"] is not None:
            metadata["cv_table"] = _read_cv_table(metadata["cv_table"])
        metadata["classes"] = _for_each_target(classes_from_json, description["classes"])
        if (details := description.get("details")) is not None:
            metadata["details"] = {name: array_from_json(array) for name, array in details.items()}
        if (boosting := description.get("boosting")) is not None:
            metadata["boosting"] = tuple(boosting)
        if (proof := description.get("proof")) is not None:
            metadata["proof"] = tuple(from_json(proof))
        metadata["metadata"] = json.dumps({**description.get("metadata", {})}, allow_nan=False)
        fitted = Fitted.from_metadata(description | metadata, trees)
        _check(fitted)
        parameters = description["parameters"].items()
        return fitted, {name: from_json(value) for name, value in parameters if name not in _NOT_SAVED}
    except ModelFileError:
        raise
    # The errors that reading a description of the wrong shape can raise.
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ModelFileError(f"The model file is malformed: {error!r} in its description.") from error


def _read_cv_table(table: dict[str, Any]) -> dict[str, Array]:
    for name, kind in CV_COLUMNS.items():
        if len(table[name]) != len(table["alpha"]) or set(map(type, table[name])) != {kind}:
            raise ModelFileError(f"The model file is malformed: {name} in its cv_table is wrong.")
    return {name: np.array(table[name], kind) for name, kind in CV_COLUMNS.items()}


def _check(fitted: Fitted) -> None:
    schema, record, kind = fitted.schema, fitted.record, fitted.kind
    columns = schema.all_columns()
    n_levels = [len(column.levels) if column.kind == "category" else None for column in columns]
    faults = {
        "its columns lack distinct names": schema.names is not None
        and not len(columns) == len(schema.names) == len({n for n in schema.names if type(n) is str}),
        "its labels do not suit its columns": schema.labels is not None
        and (schema.names is not None or list(map(type, schema.labels)) != [str] * len(columns)),
        "a column is not of a known kind": not all(map(_is_valid_column, schema.special.values())),
        "has_underscores is not a boolean": type(schema.has_underscores) is not bool,
        "an ordinal column has no order": not all(
            type(index) is int and schema.column(index).order for index in schema.ordinal
        ),
        "its classes do not suit its estimator": len(fitted.target_classes)
        != (fitted.n_outputs if record.estimator.endswith("Classifier") else 0),
        "its trees do not suit its estimator": (kind == "boosting") != (record.boosting is not None)
        or (kind == "tree" and fitted.model.n_trees > 1),
        "its policies are unknown": record.missing not in MISSING_POLICIES
        or record.handle_unknown not in UNKNOWN_POLICIES,
        "its record of the fit is impossible": not _is_valid_record(record, len(columns))
        or not _are_valid_factors(record.class_factors, fitted.classes),
        "its details do not suit its forest": kind == "forest" and not _is_valid_forest(fitted),
        "its trees do not suit its columns and classes": not fitted.model.suits(
            list(map(len, fitted.target_classes)), n_levels
        ),
    }
    for fault, is_found in faults.items():
        if is_found:
            raise ModelFileError(f"The model file is malformed: {fault}.")


def _is_valid_forest(fitted: Fitted) -> bool:
    from .forest_samples import has_valid_details  # here, so that other models load sooner

    return has_valid_details(fitted)


def _is_valid_record(record: FitRecord, n_features: int) -> bool:
    return (
        type(record.max_features) is int
        and 1 <= record.max_features <= n_features
        and type(record.ccp_alpha) in (int, float)
        and record.ccp_alpha >= 0
        and all(n is None or (type(n) is int and n >= 0) for n in (record.seed, record.n_folds))
        and all(text is None or type(text) is str for text in (record.criterion, record.source))
        and record.cv_metric in PRUNING_METRICS
        and type(record.is_refitted) is bool
        and list(map(type, record.proof or ()))
        == [float, float, bool] * record.estimator.startswith("Optimal")
    )


def _are_valid_factors(factors: list[float] | None, classes: Array | None) -> bool:
    return factors is None or (
        type(factors) is list
        and len(factors) in (0, 0 if classes is None else len(classes))
        and all(type(factor) is float and 0 <= factor < math.inf for factor in factors)
    )


def _is_valid_column(column: Column) -> bool:
    if column.kind != "category":
        return column.kind in KIND_WORDS.keys() - {"text"} and column == Column(column.kind)
    return (
        all(kind_of(level) in KIND_WORDS for level in column.levels)
        and all(first < second for first, second in pairwise(column.levels))
        and (column.order is None or all(type(code) is int for code in column.order))
        and (column.order is None or sorted(column.order) == list(range(len(column.levels))))
    )
