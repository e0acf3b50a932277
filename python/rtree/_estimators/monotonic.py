"""The `monotonic_cst` parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _checks
from .._input.messages import did_you_mean
from .training_data import TrainingData


def read_constraints(monotonic_cst: Any, data: TrainingData) -> list[int]:
    """-1, 0 or 1 for each column, or nothing if there are no constraints."""
    if monotonic_cst is None:
        return []
    schema, (labels, n_classes, _) = data.schema, data.targets
    if labels.ndim > 1 or n_classes > 2:
        kind = "multiple outputs" if labels.ndim > 1 else "multiclass classification"
        raise ValueError(f"Monotonicity constraints are not supported with {kind}. Set monotonic_cst=None.")
    names = schema.all_names()
    directions = monotonic_cst
    if isinstance(monotonic_cst, Mapping):
        for name in monotonic_cst.keys() - set(names):
            raise ValueError(
                f"monotonic_cst names {name!r}, which is not a column of X.{did_you_mean(name, names)}"
            )
        directions = [monotonic_cst.get(name, 0) for name in names]
    directions = np.asarray(directions, object)
    if directions.ndim != 1 or not all(_checks.is_number(each) and each in (-1, 0, 1) for each in directions):
        allowed = "None or an array-like of -1, 0 or 1, or a dict of those by column name"
        raise _checks.invalid("monotonic_cst", monotonic_cst, allowed)
    if len(directions) != len(names):
        raise ValueError(
            f"monotonic_cst has shape {len(directions)} but the input data X has {len(names)} features."
        )
    for index in data.categorical:
        if directions[index]:
            raise ValueError(
                f"Categorical features cannot have monotonic constraints, but monotonic_cst is "
                f"{directions[index]} for {names[index]!r}. Set it to 0, give the column as numbers, or "
                "give its order in ordinal_features."
            )
    return list(map(int, directions)) if directions.any() else []
