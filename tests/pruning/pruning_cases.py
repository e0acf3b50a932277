"""Small trees with their brute-force twins, for the tests of pruning."""

import math
import random
from typing import NamedTuple

import oracle
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from oracle.pruning import importances
from tables import assert_same_nodes, estimator, mixed_frame, nodes, outputs

TEXT = [2, 3]

every_criterion = pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "squared_error"])


class Rows(NamedTuple):
    X: list
    y: list
    weights: list | None


def samples(seed, n_train, n_held_out=30):
    """Rows to fit and rows held out, of which some have an unseen level. Odd seeds have weights."""
    frame, y = mixed_frame(
        n_train + n_held_out, numbers=(12, 4), levels=(3, 5), missing_share=0.15, seed=seed
    )
    X, y = frame.to_numpy().tolist(), y.tolist()
    for row in X[n_train::7]:
        row[TEXT[-1]] = "unseen"
    weights = random.Random(seed).choices([1, 2, 0, 0.5, 3, 0.25], k=len(y)) if seed % 2 else None
    parts = slice(n_train), slice(n_train, None)
    return [Rows(X[part], y[part], weights and weights[part]) for part in parts]


def twins(kind, rows, **params):
    """The library's tree and the oracle's, fitted alike. `kind` is a criterion, "id3" or "c45"."""
    if kind == "id3":
        model, truth = rtree.ID3Classifier(**params), oracle.Id3(**params)
    elif kind == "c45":
        params["categorical_features"] = TEXT
        model, truth = rtree.C45Classifier(**params), oracle.C45(**params)
    else:
        params.update(criterion=kind, categorical_features=TEXT)
        model, truth = estimator(**params), oracle.Cart(**params)
    return model.set_params(handle_unknown="ignore").fit(*rows), truth.fit(*rows)


def assert_is_tree(model, truth, X):
    """Every fact of a pruned model is that of the oracle's tree, and it saves as one."""
    expected, leaves = truth.node_dicts(), truth.root.leaves()
    assert_same_nodes(nodes(model), expected)
    assert model.get_n_leaves() == model.tree_.n_leaves == len(leaves)
    assert model.get_depth() == model.tree_.max_depth == max(depths(expected).values())
    assert model.tree_.node_count == len(expected)
    assert_allclose(model.tree_.n_node_samples, [node["rows"] for node in expected])
    assert_allclose(model.feature_importances_, importances(truth), atol=1e-10)
    inner = [node for node in expected if node["children"]]
    rules = [rule for node in inner for rule in (node["rule"], *node["missing"].get("surrogates", []))]
    assert list(model.used_features_) == sorted({int(rule["feature"][1:]) for rule in rules})

    X = [*X, [math.nan] * len(X[0])]
    values = [truth.predict_value(row) for row in X]
    assert_allclose(outputs(model, X).reshape(len(X), -1), values, rtol=1e-10, atol=1e-12)
    assert_array_equal(model.apply(X), [truth.apply(row) for row in X])
    assert_array_equal(rtree.Predictor.from_bytes(model.to_bytes()).predict(X), model.predict(X))


def depths(preorder):
    found = {0: 0}
    for node in preorder:
        found.update(dict.fromkeys(node["children"], found[node["id"]] + 1))
    return found
