"""The `categorical_features` parameter."""

import numpy as np

from .messages import did_you_mean, show
from .schema import Schema
from .values import is_collection


def listed_columns(categorical_features: object, schema: Schema) -> set[int] | None:
    """The positions of the categorical columns, or None if the columns' types decide."""
    if categorical_features is None:
        return set()
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return None
    # Not any iterable, since a second fit would find a generator empty.
    if is_collection(categorical_features):
        entries = [each.item() if isinstance(each, np.generic) else each for each in categorical_features]
        if all(isinstance(each, str) for each in entries):
            return _from_names(entries, schema)
        if all(type(each) is bool for each in entries):
            return _from_mask(entries, schema.n_features)
        if all(type(each) is int for each in entries):
            return _from_indices(entries, schema.n_features)
    raise ValueError(
        "categorical_features must be 'from_dtype', None, or a list of column names, of indices or of one "
        f"boolean a column, got {show(categorical_features)}."
    )


def _from_names(names: list[str], schema: Schema) -> set[int]:
    positions = schema.positions()
    for name in names:
        if name not in positions:
            hint = did_you_mean(name, positions) if schema.names else " X has no names, so give indices."
            raise ValueError(f"categorical_features names {name!r}, which is not a column of X.{hint}")
    return {positions[name] for name in names}


def _from_mask(mask: list[bool], n_features: int) -> set[int]:
    if len(mask) != n_features:
        raise ValueError(
            f"categorical_features is a mask of {len(mask)} booleans, but X has {n_features} columns."
        )
    return {index for index, is_listed in enumerate(mask) if is_listed}


def _from_indices(indices: list[int], n_features: int) -> set[int]:
    for index in indices:
        if not 0 <= index < n_features:
            raise ValueError(
                f"categorical_features has the index {index}, but the columns of X are 0 to {n_features - 1}."
            )
    if len(set(indices)) < len(indices):
        raise ValueError(
            f"categorical_features repeats an index: {show(indices)}. If it is a mask, use True and False."
        )
    return set(indices)
