"""The `forced_splits` parameter, and the split that `resplit` is given."""

from collections.abc import Mapping
from typing import Any

from .. import _checks
from .._input.categorical_features import find_column
from .._input.labels import find_value
from .._input.messages import KIND_WORDS, did_you_mean, show
from .._input.schema import Column, Schema
from .._input.values import as_number, family, is_collection, kind_of
from .settings import ForcedSplit

_KEYS = ("feature", "threshold", "levels", "children")


def read_forced_splits(forced_splits: object, schema: Schema) -> list[ForcedSplit]:
    """The splits in preorder."""
    splits: list[ForcedSplit] = []

    def add(given: object, where: str) -> int | None:
        if given is None:
            return None
        if not isinstance(given, Mapping) or "feature" not in given:
            raise _checks.invalid(where, given, "None, or a dict with the key 'feature'")
        for key in given:
            if key not in _KEYS:
                hint = did_you_mean(key, _KEYS) or " It may have " + ", ".join(map(repr, _KEYS)) + "."
                raise ValueError(f"{where} has the unknown key {show(key)}.{hint}")
        children = () if given.get("children") is None else given["children"]
        if not isinstance(children, list | tuple):
            raise _checks.invalid(f"{where}['children']", children, "a list with an entry for each branch")
        number = len(splits)
        splits.append(
            read_split(schema, given["feature"], given.get("threshold"), given.get("levels"), where)
        )
        links = [add(child, f"{where}['children'][{branch}]") for branch, child in enumerate(children)]
        splits[number] = splits[number]._replace(children=links)
        return number

    add(forced_splits, "forced_splits")
    return splits


def read_split(schema: Schema, feature: object, threshold: object, levels: Any, where: str) -> ForcedSplit:
    index = find_column(feature, schema, where)
    column, name = schema.column(index), schema.name(index)
    split = ForcedSplit(index, None, None, [], f"The split on {name!r} in {where}")
    if threshold is not None and levels is not None:
        raise ValueError(f"{split.name} has both a threshold and levels. Give one of them.")
    is_unordered = column.kind == "category" and index not in schema.ordinal
    if levels is not None:
        if not is_unordered:
            kind = "is ordinal" if index in schema.ordinal else f"holds {KIND_WORDS[column.kind]}"
            raise ValueError(f"{split.name} has levels, but the column {kind}. Give a threshold.")
        if not is_collection(levels):
            raise ValueError(f"{split.name} must have its levels in a list, got {show(levels)}.")
        return _subset(split, column, {find_value(column.levels, it, split.name, "levels") for it in levels})
    if threshold is None:
        return split
    if is_unordered:
        raise ValueError(
            f"{split.name} has the threshold {show(threshold)}, but the column is categorical. Give the "
            "levels of the first branch, or put the column in ordinal_features."
        )
    if column.order is not None:
        last = column.order.index(find_value(column.levels, threshold, split.name, "levels"))
        return _subset(split, column, set(column.order[: last + 1]))
    if family(kind_of(threshold) or "missing") != family(column.kind):
        raise ValueError(
            f"{split.name} has the threshold {show(threshold)}, but the column holds "
            f"{KIND_WORDS[column.kind]}."
        )
    return split._replace(threshold=as_number(threshold))


def _subset(split: ForcedSplit, column: Column, first: set[int]) -> ForcedSplit:
    return split._replace(is_second=[code not in first for code in range(len(column.levels))])
