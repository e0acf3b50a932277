"""Our trees beside scikit-learn's, which breaks ties at random."""

import functools

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from support import STATISTICS, every_criterion, make, table

DATA = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "friedman": lambda: datasets.make_friedman1(3000, noise=1, random_state=0),
    "mixed": lambda: table(5000, 8),
    "missing values": lambda: table(3000, 6, missing_share=0.15),
}
CASES = [
    *((name, "gini") for name in ("iris", "wine", "cancer", "digits", "mixed", "missing values")),
    *((name, "entropy") for name in ("iris", "wine", "cancer", "digits", "mixed", "missing values")),
    *((name, "squared_error") for name in ("diabetes", "digits", "friedman", "mixed", "missing values")),
]


@functools.cache
def load(name):
    X, y = DATA[name]()
    return X.astype(np.float32).astype(float), y  # scikit-learn rounds to float32


def cost(criterion, y, weights):
    """Weight times impurity."""
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    counts = np.bincount(y, weights)
    counts = counts[counts > 0]
    shares = counts / counts.sum()
    return counts @ (1 - shares if criterion == "gini" else -np.log2(shares))


def branches(tree, node, X, rows):
    """Each child's rows and id; nothing at a leaf."""
    if tree.children_left[node] == -1:
        return {}
    x = X[rows, tree.feature[node]]
    left = np.where(np.isnan(x), bool(tree.missing_go_to_left[node]), x <= tree.threshold[node])
    return {tuple(rows[left]): tree.children_left[node], tuple(rows[~left]): tree.children_right[node]}


def walk_together(criterion, ours, theirs, X, y, weights):
    """Descend while both trees part the rows alike, and demand a tie wherever they do not."""
    pending = [(np.arange(len(y)), 0, 0)]
    while pending:
        rows, our_node, their_node = pending.pop()
        assert ours.n_node_samples[our_node] == theirs.n_node_samples[their_node] == len(rows)
        for name in STATISTICS:
            expected = getattr(theirs, name)[their_node]
            assert np.allclose(getattr(ours, name)[our_node], expected, rtol=1e-9, atol=1e-8), name

        our_parts, their_parts = branches(ours, our_node, X, rows), branches(theirs, their_node, X, rows)
        if our_parts.keys() == their_parts.keys():
            pending += [(np.array(part), our_parts[part], their_parts[part]) for part in our_parts]
            continue
        our_cost, their_cost = (
            sum(cost(criterion, y[list(part)], weights[list(part)]) for part in parts or [rows])
            for parts in (our_parts, their_parts)
        )
        assert our_cost == pytest.approx(their_cost, rel=1e-9, abs=1e-12), (our_node, their_node)


@pytest.mark.parametrize(("name", "criterion"), CASES)
@pytest.mark.parametrize(
    ("params", "weighted"),
    [
        ({}, False),
        ({"min_samples_leaf": 5, "min_samples_split": 14}, False),
        ({"max_depth": 7, "min_weight_fraction_leaf": 0.01}, True),
        ({"min_samples_leaf": 0.013, "min_impurity_decrease": 0.0013}, True),
    ],
)
def test_every_first_difference_is_a_tie(name, criterion, params, weighted):
    X, y = load(name)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y)) if weighted else np.ones(len(y))
    ours, theirs = (
        model.fit(X, y, sample_weight=weights if weighted else None).tree_
        for model in (make(criterion, **params), make(criterion, sklearn.tree, random_state=0, **params))
    )
    walk_together(criterion, ours, theirs, X, y, weights)


def fit_without_ties(criterion, **params):
    """Large leaves and uneven weights leave one best split at each node."""
    X, y = load("mixed")
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    params = {"min_samples_leaf": 60, "min_impurity_decrease": 1e-4, "random_state": 0, **params}
    ours = make(criterion, **params).fit(X, y, sample_weight=weights)
    theirs = make(criterion, sklearn.tree, **params).fit(X, y, sample_weight=weights)
    return ours, theirs, X, y, weights


@every_criterion
def test_tree_arrays_follow_its_conventions(criterion):
    ours, theirs, *_ = fit_without_ties(criterion)
    for name in ("node_count", "max_depth", "n_leaves"):
        assert getattr(ours.tree_, name) == getattr(theirs.tree_, name), name
    for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples", *STATISTICS):
        actual, expected = getattr(ours.tree_, name), getattr(theirs.tree_, name)
        assert (actual.shape, actual.dtype.kind) == (expected.shape, expected.dtype.kind), name
        assert_allclose(actual, expected, rtol=1e-9, atol=1e-12, err_msg=name)


@every_criterion
def test_methods_give_what_its_methods_give(criterion):
    ours, theirs, X, y, weights = fit_without_ties(criterion)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    path, their_path = ours.decision_path(X), theirs.decision_path(X)
    assert path.format == "csr"
    assert_array_equal(path.toarray(), their_path.toarray())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-10)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y, sample_weight=weights) == pytest.approx(theirs.score(X, y, sample_weight=weights))
    for name in ("n_features_in_", "n_outputs_", "max_features_"):
        assert getattr(ours, name) == getattr(theirs, name), name
    if criterion != "squared_error":
        assert ours.n_classes_ == theirs.n_classes_
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
        with np.errstate(divide="ignore"):
            assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-10)


@every_criterion
@pytest.mark.parametrize("params", [{"max_leaf_nodes": 13}, {"ccp_alpha": 0.002}, {"ccp_alpha": 0.02}])
def test_budgets_and_pruning_keep_the_same_leaves(criterion, params):
    ours, theirs, X, *_ = fit_without_ties(criterion, **params)
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 1
    assert_allclose(ours.tree_.value[ours.apply(X)], theirs.tree_.value[theirs.apply(X)], atol=1e-10)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-10)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.3, 1: 0.7}, {1: 2.5}])
def test_class_weight_means_the_same(class_weight):
    X, y = load("cancer")
    ours = make("gini", class_weight=class_weight, max_depth=1).fit(X, y)
    theirs = make("gini", sklearn.tree, class_weight=class_weight, max_depth=1, random_state=0).fit(X, y)
    for name in STATISTICS:
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), err_msg=name)
