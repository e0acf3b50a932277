"""Absolute error, Poisson, several targets and monotonic constraints, beside scikit-learn."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from option_cases import CLASS_CRITERIA, build, flat_outputs, several
from scipy.special import xlogy
from support import STATISTICS, table
from test_against_sklearn import branches, cost

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def sample(criterion, missing_share=0.0, n_classes=3):
    X, y = table(
        600, 4, n_targets=n_classes if criterion in CLASS_CRITERIA else 12, missing_share=missing_share
    )
    return X.astype(np.float32).astype(float), y, np.random.default_rng(0).uniform(0.2, 3, len(y))


def cost_of(criterion, y, weights):
    if y.ndim > 1:
        return np.mean([cost_of(criterion, column, weights) for column in y.T])
    if criterion == "absolute_error":
        return (np.abs(y - np.unique(y)[:, None]) @ weights).min()
    if criterion == "poisson":
        return weights @ xlogy(y, y / np.average(y, weights=weights))
    return cost(criterion, y, weights)


def fit_both(criterion, X, y, weights, **params):
    ours, theirs = build(criterion, **params), build(criterion, sklearn.tree, random_state=0, **params)
    return ours.fit(X, y, sample_weight=weights), theirs.fit(X, y, sample_weight=weights)


def assert_same_up_to_ties(criterion, X, y, weights, **params):
    ours, theirs = (model.tree_ for model in fit_both(criterion, X, y, weights, **params))
    weights = np.ones(len(y)) if weights is None else weights
    pending = [(np.arange(len(y)), 0, 0)]
    while pending:
        rows, our_node, their_node = pending.pop()
        for name in STATISTICS:
            actual, expected = getattr(ours, name)[our_node], getattr(theirs, name)[their_node]
            assert np.allclose(actual, expected, rtol=1e-9, atol=1e-8), (name, our_node, actual, expected)
        our_parts, their_parts = branches(ours, our_node, X, rows), branches(theirs, their_node, X, rows)
        if our_parts.keys() == their_parts.keys():
            pending += [(np.array(part), our_parts[part], their_parts[part]) for part in our_parts]
            continue
        our_cost, their_cost = (
            sum(cost_of(criterion, y[list(part)], weights[list(part)]) for part in parts or [rows])
            for parts in (our_parts, their_parts)
        )
        assert our_cost == pytest.approx(their_cost, rel=1e-9, abs=1e-12), (our_node, their_node)


@pytest.mark.parametrize(
    ("criterion", "n_targets"), [("absolute_error", 1), ("poisson", 1), *((name, 3) for name in CRITERIA)]
)
@pytest.mark.parametrize(
    ("params", "is_weighted", "missing_share"),
    [({}, False, 0), ({"min_samples_leaf": 5}, True, 0), ({"min_weight_fraction_leaf": 0.02}, True, 0.1)],
)
def test_every_first_difference_is_a_tie(criterion, n_targets, params, is_weighted, missing_share):
    X, y, weights = sample(criterion, missing_share)
    assert_same_up_to_ties(criterion, X, several(y, n_targets), weights if is_weighted else None, **params)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("directions", [[1, 1, 1, 1], [1, -1, 0, 0], [0, 0, 1, -1]], ids=str)
@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_constraints_give_its_tree(criterion, directions, missing_share):
    X, y, weights = sample(criterion, missing_share, n_classes=2)
    X = np.where(
        directions, np.nan_to_num(X), X
    )  # it ranks a constrained column's missing values above its values
    if criterion not in CLASS_CRITERIA:  # so that no two branches tie, which rounding would settle for it
        y = y + np.random.default_rng(1).random(len(y))
    assert_same_up_to_ties(criterion, X, y, weights, monotonic_cst=directions, min_samples_leaf=8)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_several_targets_have_its_shapes_and_scores(criterion):
    X, y, weights = sample(criterion)
    y = several(y, 3)
    ours, theirs = fit_both(criterion, X, y, weights, max_depth=3)
    assert ours.n_outputs_ == 3
    assert ours.predict(X).dtype == theirs.predict(X).dtype
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(flat_outputs(ours, X), flat_outputs(theirs, X), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    if criterion == "gini":
        assert_array_equal(ours.n_classes_, theirs.n_classes_)
        assert [each.tolist() for each in ours.classes_] == [each.tolist() for each in theirs.classes_]
        y = y % 2  # its accuracy takes several targets only if they are binary
        ours, theirs = fit_both(criterion, X, y, weights, max_depth=3)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))


@pytest.mark.parametrize(
    ("class_weight", "n_targets"), [("balanced", 1), ("balanced", 2), ([{0: 3, 1: 1, 2: 0.5}, {1: 2}], 2)]
)
def test_class_weights_meet_sample_weights_as_its_do(class_weight, n_targets):
    X, y, weights = sample("gini")
    y = several(np.where(np.arange(len(y)) % 3, y, 0), n_targets)
    assert_same_up_to_ties("gini", X, y, weights * (1 + X[:, 0] ** 2), class_weight=class_weight, max_depth=3)


@pytest.mark.parametrize(("criterion", "n_targets"), [("absolute_error", 1), ("poisson", 1), ("gini", 2)])
def test_the_pruning_path_is_its_path(criterion, n_targets):
    X, y, weights = sample(criterion)
    y = several(y if criterion == "gini" else y + np.random.default_rng(1).random(len(y)), n_targets)
    ours, theirs = (
        model.cost_complexity_pruning_path(X, y, weights)
        for model in fit_both(criterion, X, y, weights, max_depth=3)
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, rtol=1e-8)
    assert_allclose(ours.impurities, theirs.impurities, rtol=1e-8)
