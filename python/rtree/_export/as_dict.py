"""`to_dict`: the tree as plain data that is valid JSON."""

import math
from collections.abc import Iterable
from datetime import date, time, timedelta
from typing import TYPE_CHECKING, Any


from .._fitted import Fitted
from .._input.schema import Schema
from .._input.values import plain_text

if TYPE_CHECKING:
    from .._core import _Rule

VERSION = 1


def to_dict(fitted: Fitted) -> dict[str, Any]:
    tree, schema, labels = fitted.tree, fitted.schema, fitted.labels()
    classes = None if labels is None else _plain_list(labels)
    columns = (tree.rows(), tree.weights(), tree.impurities(), tree.gains(), tree.majorities())
    values = tree.predictions().reshape(tree.node_count, -1).tolist()
    nodes = []
    for id, (rows, weight, impurity, gain, majority) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        node = {"id": id, "rows": _count(rows), "weight": _plain(weight), "impurity": _plain(impurity)}
        if classes is None:
            node |= {"value": values[id][0], "prediction": values[id][0]}
        else:
            class_rows, class_weights = tree.class_counts(id)
            node |= {"value": values[id], "prediction": classes[majority]}
            node |= {"class_rows": list(map(_count, class_rows)), "class_weights": _plain_list(class_weights)}
        node |= _split(fitted, id)
        nodes.append(node | {"gain": _plain(gain)} if node["children"] else node)
    features = [_feature(schema, index) for index in range(schema.n_features)]
    return {"version": VERSION, "features": features, "classes": classes, "nodes": nodes}


def _feature(schema: Schema, index: int) -> dict[str, Any]:
    column = schema.column(index)
    feature = {"name": schema.name(index), "kind": column.kind}
    return {**feature, "levels": _plain_list(column.levels)} if column.kind == "category" else feature


def _split(fitted: Fitted, id: int) -> dict[str, Any]:
    facts = fitted.tree.split(id)
    if facts is None:
        return {"children": []}
    (rule, kind, branch, surrogates), shares = facts
    schema, n_branches = fitted.schema, len(shares)
    missing: dict[str, Any] = {"kind": kind} if branch is None else {"kind": kind, "branch": branch}
    if kind == "spread":
        missing["shares"] = [share for _, share in shares]
    elif fitted.record.missing == "surrogate":
        missing["kind"] = "surrogates"
        missing["surrogates"] = [
            {**_surrogate(schema, stand_in, branches, n_branches), "agreement": agreement}
            for stand_in, branches, agreement in surrogates
        ]
    children = [child for child, _ in shares]
    return {"children": children, "rule": _rule(schema, rule, n_branches), "missing": missing}


def _rule(schema: Schema, rule: "_Rule", n_branches: int) -> dict[str, Any]:
    feature, kind, threshold, codes = rule
    described = {"feature": schema.name(feature), "kind": kind}
    if threshold is not None:
        return {**described, "threshold": _plain(threshold[0])}
    levels = schema.column(feature).levels
    codes = codes + [[]] * (n_branches - len(codes))  # the branch of missing rows
    return {**described, "levels": [[_plain(levels[code]) for code in branch] for branch in codes]}


def _surrogate(schema: Schema, rule: "_Rule", branches: list[int], n_branches: int) -> dict[str, Any]:
    feature, _, threshold, own_codes = rule
    if threshold is not None:
        return {**_rule(schema, rule, 2), "branches": branches}
    codes: list[list[int]] = [[] for _ in range(n_branches)]
    for branch, own in zip(branches, own_codes, strict=True):
        codes[branch] += own
    return _rule(schema, (feature, "subset", None, codes), n_branches)


def _count(rows: float) -> float:
    return int(rows) if rows.is_integer() else rows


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
