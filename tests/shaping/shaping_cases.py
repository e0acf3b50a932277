"""A small credit table, and a plain reading of `to_dict` to check edits and reports by."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import rtree

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "C"]
POLICIES = ["separate", "surrogate", "fractional"]

every_policy = pytest.mark.parametrize("missing", POLICIES)
weighted_or_not = pytest.mark.parametrize("is_weighted", [False, True])


def loans(n_rows=400, seed=0, is_weighted=False, missing_share=0.1):
    """X, three classes, numbers, and any weights."""
    rng = np.random.default_rng(seed)
    cause = rng.normal(size=n_rows)
    grade = np.clip(3 + 1.5 * cause + rng.normal(size=n_rows), 0, 6).astype(int)
    job = rng.choice(["fixed", "freelance", "none", "part-time"], n_rows)
    X = pd.DataFrame(
        {
            "income": (100 - 20 * cause + rng.normal(0, 15, n_rows)).round(2),
            "grade": np.array(GRADES, object)[grade],
            "job": job.astype(object),
            "age": rng.integers(18, 70, n_rows).astype(float),
        }
    )
    risk = cause + (job == "none") + rng.normal(0, 0.8, n_rows)
    labels = np.array(["paid", "late", "lost"])[np.digitize(risk, [0.5, 1.6])]
    weights = rng.integers(0, 8, n_rows) / 4 if is_weighted else None
    return X.mask(rng.random(X.shape) < missing_share), labels, risk, weights


def reloaded(model, folder):
    model.save(folder / "model.rtree")
    return rtree.load(folder / "model.rtree")


def splits_of(model):
    """The tree without its statistics."""
    nodes = model.to_dict()["nodes"]
    routes = [{key: it for key, it in node.get("missing", {}).items() if key != "shares"} for node in nodes]
    return [(node["children"], node.get("rule"), route) for node, route in zip(nodes, routes, strict=True)]


def _branch_by_rule(rule, row):
    value = row[rule["feature"]]
    if pd.isna(value):
        return None
    if "levels" not in rule:
        return rule.get("branches", [0, 1])[value > float(rule["threshold"])]
    unlisted = "stop" if rule["kind"] == "multiway" else None
    return next((branch for branch, levels in enumerate(rule["levels"]) if value in levels), unlisted)


def _branch(node, row):
    """A position among the children, "stop" or "spread"."""
    route = node["missing"]
    for rule in (node["rule"], *route.get("surrogates", ())):
        if (branch := _branch_by_rule(rule, row)) is not None:
            return branch
    return route.get("branch", route["kind"])


def divide(model, X, weights=None):
    """For each node, the part of each row that enters it, and the part that ends there.

    With `weights`, a spread row goes by the known weight of these rows, and not by the model's shares.
    """
    nodes, rows = model.to_dict()["nodes"], X.to_dict("records")
    enters, ends = np.zeros((2, len(nodes), len(rows)))
    enters[0] = 1
    for id, node in enumerate(nodes):
        if not node["children"]:
            ends[id] = enters[id]
            continue
        taking = defaultdict(lambda: np.zeros(len(rows)))
        for at in np.flatnonzero(enters[id]):
            taking[_branch(node, rows[at])][at] = enters[id, at]
        shares = np.array(node["missing"].get("shares", [0] * len(node["children"])))
        if weights is not None:
            known = np.array([taking[branch] @ weights for branch in range(len(shares))])
            shares = known / known.sum() if known.any() else np.full(len(shares), 1 / len(shares))
        for branch, child in enumerate(node["children"]):
            enters[child] = taking[branch] + shares[branch] * taking["spread"]
        ends[id] = taking["stop"]
    return enters, ends


def assert_statistics_are_of(model, X, y, weights=None):
    """Every node's rows, weight and prediction, by plain sums."""
    weights = np.ones(len(X)) if weights is None else weights
    nodes = model.to_dict()["nodes"]
    parents = {child: node for node in nodes for child in node["children"]}
    outcomes = y[:, None] == model.classes_ if hasattr(model, "classes_") else y
    for node, parts in zip(nodes, divide(model, X, weights)[0], strict=True):
        amounts = parts * weights
        assert (node["rows"], node["weight"]) == pytest.approx((parts[weights > 0].sum(), amounts.sum()))
        expected = amounts @ outcomes / amounts.sum() if amounts.any() else parents[node["id"]]["value"]
        assert node["value"] == pytest.approx(np.asarray(expected).tolist())
