"""The `cost_matrix` parameter."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .column_labels import is_default
from .labels import find_value
from .messages import show
from .schema import Array
from .values import as_number, is_a, kind_of

Costs: TypeAlias = list[list[float]]  # a row for each true class, and a column for each predicted one


def read_costs(cost_matrix: object, target_classes: Sequence[Array]) -> Costs | None:
    if cost_matrix is None:
        return None
    if len(target_classes) > 1:
        raise ValueError(
            "cost_matrix does not support several targets (multi-output). Fit a model for each target."
        )
    given, classes = plain_costs(cost_matrix), target_classes[0]
    return _from_mapping(given, classes) if isinstance(given, Mapping) else _from_rows(given, len(classes))


def plain_costs(cost_matrix: Any) -> Any:
    """An array or a frame as nested lists, or as nested dicts if the frame is labelled."""
    if is_a(cost_matrix, "pandas", "DataFrame") and not is_default(cost_matrix.columns.tolist()):
        return cost_matrix.to_dict("index")
    return np.asarray(cost_matrix).tolist() if hasattr(cost_matrix, "__array__") else cost_matrix


def _from_mapping(by_label: Mapping[Any, Any], classes: Array) -> Costs:
    costs: Costs = (1 - np.eye(len(classes))).tolist()
    labels = list(classes) if classes.dtype.kind in "Mm" else classes.tolist()
    for actual, row in by_label.items():
        if not isinstance(row, Mapping):
            raise ValueError(
                "cost_matrix must have the form {true: {predicted: cost}}, but has "
                f"{show(row)} for {show(actual)}."
            )
        own = costs[find_value(labels, actual, "cost_matrix", "classes")]
        for predicted, cost in row.items():
            column = find_value(labels, predicted, "cost_matrix", "classes")
            own[column] = _checked(cost, f"[{show(actual)}][{show(predicted)}]")
    return costs


def _from_rows(rows: object, n_classes: int) -> Costs:
    matrix = np.array(rows, object)
    if matrix.shape != (n_classes, n_classes):
        raise ValueError(
            "cost_matrix must be a dict {true: {predicted: cost}}, or a square array with a row and a column "
            f"for each of the {n_classes} classes, got {show(rows)}."
        )
    return [
        [_checked(cost, f"[{actual}][{predicted}]") for predicted, cost in enumerate(row)]
        for actual, row in enumerate(matrix.tolist())
    ]


def _checked(cost: object, place: str) -> float:
    if kind_of(cost) != "number" or not 0 <= as_number(cost) < math.inf:
        raise ValueError(f"cost_matrix{place} must be a finite number of at least 0, got {show(cost)}.")
    return as_number(cost)
