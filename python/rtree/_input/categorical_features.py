"""The `categorical_features` parameter, and the others that name columns."""

from numbers import Integral

import numpy as np

from .messages import did_you_mean, show
from .schema import Schema
from .values import is_collection


def listed_columns(given: object, schema: Schema, parameter: str = "categorical_features") -> set[int] | None:
    """The positions of the listed columns, or None if the columns' types decide."""
    if given is None:
        return set()
    if isinstance(given, str) and given == "from_dtype":
        return None
    # Not any iterable, since a second fit would find a generator empty.
    if is_collection(given):
        entries = [each.item() if isinstance(each, np.generic) else each for each in given]
        if all(isinstance(each, str) for each in entries):
            return _from_names(entries, schema, parameter)
        if all(type(each) is bool for each in entries):
            return _from_mask(entries, schema.n_features, parameter)
        if all(type(each) is int for each in entries):
            return _from_indices(entries, schema.n_features, parameter)
    raise ValueError(
        f"{parameter} must be 'from_dtype', None, or a list of column names, of indices or of one "
        f"boolean a column, got {show(given)}."
    )


def find_column(column: object, schema: Schema, parameter: str) -> int:
    """The position of a column that is given by its name or its index."""
    if isinstance(column, str):
        return _from_names([column], schema, parameter).pop()
    if isinstance(column, Integral) and not isinstance(column, bool):
        return _from_indices([int(column)], schema.n_features, parameter).pop()
    raise ValueError(f"{parameter} must give a column by its name or its index, got {show(column)}.")


def _from_names(names: list[str], schema: Schema, parameter: str) -> set[int]:
    positions = schema.positions()
    for name in names:
        if name not in positions:
            hint = did_you_mean(name, positions) if schema.names else " X has no names, so give indices."
            raise ValueError(f"{parameter} names {name!r}, which is not a column of X.{hint}")
    return {positions[name] for name in names}


def _from_mask(mask: list[bool], n_features: int, parameter: str) -> set[int]:
    if len(mask) != n_features:
        raise ValueError(f"{parameter} is a mask of {len(mask)} booleans, but X has {n_features} columns.")
    return {index for index, is_listed in enumerate(mask) if is_listed}


def _from_indices(indices: list[int], n_features: int, parameter: str) -> set[int]:
    for index in indices:
        if not 0 <= index < n_features:
            raise ValueError(
                f"{parameter} has the index {index}, but the columns of X are 0 to {n_features - 1}."
            )
    if len(set(indices)) < len(indices):
        raise ValueError(
            f"{parameter} repeats an index: {show(indices)}. If it is a mask, use True and False."
        )
    return set(indices)
