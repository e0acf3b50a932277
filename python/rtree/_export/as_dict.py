"""`to_dict`: the model as plain data that is valid JSON."""

import math
from collections.abc import Iterable
from datetime import date, time, timedelta
from typing import Any

from .._input.schema import Schema
from .._input.values import plain_text
from .._model.fitted import Fitted
from .description import Description, SplitRule
from .formatting import int_if_whole
from .statistics import Statistics

VERSION = 1


def to_dict(fitted: Fitted) -> dict[str, Any]:
    fitted.require_one_target("Exporting, explaining or drawing a tree")
    schema, labels, record = fitted.schema, fitted.labels(), fitted.record
    features = [_feature(schema, index) for index in range(schema.n_features)]
    model = {"version": VERSION, "features": features, "classes": labels and _plain_list(labels)}
    labels, costs = (None, None) if record.boosting else (labels, record.costs)  # boosted trees hold scores
    trees = [
        _nodes(Description(Statistics(tree, costs), schema, labels, record.missing)) for tree in fitted.trees
    ]
    if record.boosting:
        model |= {"baseline": list(record.boosting[0]), "link": record.boosting[1]}
    return model | ({"nodes": trees[0]} if fitted.kind == "tree" else {"trees": trees})


def _nodes(tree: Description) -> list[dict[str, Any]]:
    classes = None if tree.labels is None else _plain_list(tree.labels)
    nodes = []
    for id, values in enumerate(tree.values.tolist()):
        node = {"id": id, "rows": int_if_whole(tree.rows[id])}
        node |= {"weight": _plain(tree.weights[id]), "impurity": _plain(tree.impurities[id])}
        node |= {"constrained": True} if tree.constrained[id] else {}
        nodes.append(node | _outcome(tree, id, values, classes) | _split(tree, id))
    return nodes


def _feature(schema: Schema, index: int) -> dict[str, Any]:
    column = schema.column(index)
    feature = {"name": schema.name(index), "kind": column.kind}
    if column.kind != "category":
        return feature
    order = {"order": _levels(schema, index, range(len(column.levels)))} if index in schema.ordinal else {}
    return {**feature, "levels": _plain_list(column.levels), **order}


def _outcome(tree: Description, id: int, values: list[float], classes: list[Any] | None) -> dict[str, Any]:
    if classes is None:
        return {"value": values[0], "prediction": values[0]}
    rows, weights = tree.tree.class_counts(id)
    counts = {"class_rows": list(map(int_if_whole, rows)), "class_weights": _plain_list(weights)}
    return {"value": values, "prediction": classes[tree.predicted[id]], **counts}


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
    sides = [_levels(schema, division.feature, codes) for codes in division.levels]
    if division.feature in schema.ordinal:
        lowest = (schema.column(division.feature).order or ())[0]
        lower = (side[-1] for side, codes in zip(sides, division.levels, strict=True) if lowest in codes)
        described["threshold"] = next(lower, None)
    return {**described, "levels": sides}


def _levels(schema: Schema, feature: int, codes: Iterable[int]) -> list[Any]:
    """Those of an ordinal column are in its order."""
    column = schema.column(feature)
    if feature in schema.ordinal:
        codes = filter(set(codes).__contains__, column.order or ())
    return [_plain(column.levels[code]) for code in codes]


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
