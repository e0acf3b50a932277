"""`to_dict`: the tree as plain data that is valid JSON."""

import math
from collections.abc import Iterable
from datetime import date, time, timedelta
from typing import Any

from .._input.schema import Schema
from .._input.values import plain_text
from .description import Description, SplitRule
from .formatting import int_if_whole

VERSION = 1


def to_dict(tree: Description) -> dict[str, Any]:
    schema = tree.schema
    classes = None if tree.labels is None else _plain_list(tree.labels)
    nodes = []
    for id, values in enumerate(tree.values.tolist()):
        node = {"id": id, "rows": int_if_whole(tree.rows[id])}
        node |= {"weight": _plain(tree.weights[id]), "impurity": _plain(tree.impurities[id])}
        node |= {"constrained": True} if tree.constrained[id] else {}
        nodes.append(node | _outcome(tree, id, values, classes) | _split(tree, id))
    features = [_feature(schema, index) for index in range(schema.n_features)]
    return {"version": VERSION, "features": features, "classes": classes, "nodes": nodes}


def _feature(schema: Schema, index: int) -> dict[str, Any]:
    column = schema.column(index)
    feature = {"name": schema.name(index), "kind": column.kind}
    return {**feature, "levels": _plain_list(column.levels)} if column.kind == "category" else feature


def _outcome(tree: Description, id: int, values: list[float], classes: list[Any] | None) -> dict[str, Any]:
    if classes is None:
        return {"value": values[0], "prediction": values[0]}
    rows, weights = tree.tree.class_counts(id)
    counts = {"class_rows": list(map(int_if_whole, rows)), "class_weights": _plain_list(weights)}
    return {"value": values, "prediction": classes[tree.majorities[id]], **counts}


def _split(tree: Description, id: int) -> dict[str, Any]:
    split = tree.split(id)
    if split is None:
        return {"children": []}
    missing: dict[str, Any] = {"kind": split.missing}
    if split.fallback is not None:
        missing["branch"] = split.fallback
    if split.missing == "spread":
        missing["shares"] = split.shares
    elif tree.policy == "surrogate":
        missing["kind"] = "surrogates"
        missing["surrogates"] = [
            _rule(tree.schema, by) | ({"branches": by.sides} if by.cut else {}) | {"agreement": agreement}
            for by, agreement in split.surrogates
        ]
    rule = _rule(tree.schema, split.division)
    return {"children": split.children, "rule": rule, "missing": missing, "gain": _plain(tree.gains[id])}


def _rule(schema: Schema, division: SplitRule) -> dict[str, Any]:
    described: dict[str, Any] = {"feature": schema.name(division.feature), "kind": division.kind}
    if division.cut is not None:
        return {**described, "threshold": _plain(division.cut.at)}
    levels = schema.column(division.feature).levels
    return {**described, "levels": [[_plain(levels[code]) for code in codes] for codes in division.levels]}


def _plain_list(values: Iterable[object]) -> list[Any]:
    return list(map(_plain, values))


def _plain(value: object) -> Any:
    if type(value) is float:
        return str(value) if math.isinf(value) else value
    if type(value) in (int, bool):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, timedelta) else plain_text(value)
