"""Shapley values by their definition, over every coalition, from a model's `to_dict`."""

import math
from itertools import combinations

import numpy as np


def shapley_values(model, row):
    """Columns x outputs, and the value of the empty coalition. `row` is a dict, with None for missing."""
    names = [feature["name"] for feature in model["features"]]
    coalitions = [frozenset(each) for size in range(len(names) + 1) for each in combinations(names, size)]
    worth = {coalition: _worth(model, row, coalition) for coalition in coalitions}

    def value(name):
        return sum(
            (worth[others | {name}] - worth[others]) / len(names) / math.comb(len(names) - 1, len(others))
            for others in coalitions
            if name not in others
        )

    return np.array(list(map(value, names))), worth[frozenset()]


def _worth(model, row, coalition):
    trees = model.get("trees") or [model["nodes"]]
    cover = "rows" if "baseline" in model else "weight"
    values = np.array([_descend(nodes, nodes[0], row, coalition, cover) for nodes in trees])
    if "baseline" in model:
        return model["baseline"] + values.reshape(-1, len(model["baseline"])).sum(axis=0)
    return values.mean(axis=0)


def _descend(nodes, node, row, coalition, cover):
    children = [nodes[child] for child in node["children"]]
    if not children:
        shares = None
    elif node["rule"]["feature"] in coalition:
        shares = _route(node, row)
    else:
        total = sum(child[cover] for child in children)
        shares = {
            at: child[cover] / total if total else 1 / len(children) for at, child in enumerate(children)
        }
    if shares is None:
        return np.atleast_1d(node["value"])
    return sum(share * _descend(nodes, children[at], row, coalition, cover) for at, share in shares.items())


def _route(node, row):
    """The share of each branch, or None if the row stops."""
    rule, missing = node["rule"], node["missing"]
    branch = _branch(rule, row)
    if branch is None:
        if missing["kind"] == "stop" or (rule["kind"] == "multiway" and row[rule["feature"]] is not None):
            return None
        if missing["kind"] == "spread":
            return dict(enumerate(missing["shares"]))
        answers = [*(_branch(other, row) for other in missing.get("surrogates", ())), missing["branch"]]
        branch = next(answer for answer in answers if answer is not None)
    return {branch: 1}


def _branch(rule, row):
    value = row[rule["feature"]]
    if value is None:
        return None
    if rule["kind"] == "threshold":
        return rule.get("branches", [0, 1])[value > float(rule["threshold"])]
    return next((at for at, levels in enumerate(rule["levels"]) if value in levels), None)
