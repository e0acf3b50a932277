"""What parameters accept, and what they say when they refuse."""

import math

import numpy as np
import pytest
import rtree
from numpy.testing import assert_array_equal
from support import assert_mentions, assert_same_tree, both_estimators, every_criterion, make, table

BAD_VALUES = {
    "max_depth": [0, -3, 2.5, "deep"],
    "min_samples_split": [1, -3, 0.0, 1.5, None],
    "min_samples_leaf": [0, -3, 0.0, 1.5, math.nan, None],
    "min_weight_fraction_leaf": [-0.25, 0.75, math.nan, "some"],
    "max_features": [0, -3, 0.0, 1.5, "cube"],
    "max_leaf_nodes": [1, -3, 2.5],
    "min_impurity_decrease": [-0.25, math.nan, None],
    "ccp_alpha": [-0.25, math.nan, "best", None],
    "random_state": [-3, 2.5, "seed"],
    "n_jobs": [0, 2.5, "many"],
    "missing": ["drop", None, ["separate"]],
    "criterion": ["purity", None, ["gini"]],
}


def refusal(model, **params):
    model.set_params(**params)  # nothing is checked until fit
    with pytest.raises((ValueError, TypeError)) as caught:
        model.fit(*table(20))
    return caught.value


@both_estimators
@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name, values in BAD_VALUES.items() for value in values], ids=str
)
def test_an_error_names_the_parameter_and_its_value(criterion, name, value):
    assert_mentions(refusal(make(criterion), **{name: value}), name, value)


@pytest.mark.parametrize(
    ("criterion", "params", "allowed"),
    [
        ("gini", {"criterion": "squared_error"}, ["gini", "entropy"]),
        ("squared_error", {"criterion": "gini"}, ["squared_error"]),
        ("gini", {"missing": "drop"}, ["separate", "error"]),
        ("gini", {"max_features": "cube"}, ["sqrt", "log2"]),
        ("gini", {"class_weight": "even"}, ["balanced", "dict"]),
        ("gini", {"min_samples_split": -3}, [2]),
        ("gini", {"max_leaf_nodes": -3}, [2, None]),
        ("gini", {"min_weight_fraction_leaf": 0.75}, [0.5]),
    ],
)
def test_an_error_says_what_is_allowed(criterion, params, allowed):
    assert_mentions(refusal(make(criterion), **params), *params, *params.values(), *allowed)


@pytest.mark.parametrize("weight", [-1.5, math.nan, math.inf, "heavy"])
def test_a_bad_class_weight_is_named(weight):
    assert_mentions(refusal(make("gini"), class_weight={0: 1, 1: weight, 2: 1}), "class_weight", weight)


def test_a_misspelt_label_in_class_weight_is_refused():
    with pytest.raises(ValueError, match="class_weight"):
        make("gini", class_weight={"no": 1, "Yes": 2}).fit([[0], [1]], ["no", "yes"])


@pytest.mark.parametrize("estimator", [rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor])
def test_parameters_are_keyword_only(estimator):
    with pytest.raises(TypeError):
        estimator(estimator().criterion)


@both_estimators
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"min_samples_leaf": 0.021}, {"min_samples_leaf": 7}),
        ({"min_samples_split": 0.101}, {"min_samples_split": 31}),
        ({"min_samples_split": 1.0}, {"max_depth": 1}),
        ({"min_samples_split": 1e-9}, {}),
        ({"max_depth": np.int8(3), "ccp_alpha": np.float32(2**-6)}, {"max_depth": 3, "ccp_alpha": 2**-6}),
        ({"max_depth": 2**40, "max_leaf_nodes": 2**40}, {}),
        ({"max_depth": 10**30, "max_leaf_nodes": 10**30}, {}),
        ({"min_samples_leaf": 2**63}, {"min_samples_split": 301}),
        ({"min_impurity_decrease": 0, "ccp_alpha": 0, "min_weight_fraction_leaf": 0}, {}),
    ],
    ids=str,
)
def test_two_ways_to_say_the_same(criterion, given, meant):
    X, y = table(300)
    assert_same_tree(make(criterion, **given).fit(X, y), make(criterion, **meant).fit(X, y))


@both_estimators
def test_check_input_is_accepted_and_ignored(criterion):
    X, y = table()
    model = make(criterion).fit(X.tolist(), y, check_input=False)
    assert_array_equal(model.predict(X.tolist(), check_input=False), y)


@pytest.mark.parametrize(
    ("max_features", "count"),
    [(None, 30), ("sqrt", 5), ("log2", 4), (7, 7), (1, 1), (1.0, 30), (0.25, 7), (0.001, 1)],
)
def test_max_features_resolves_to_a_count(max_features, count):
    assert make("gini", max_features=max_features).fit(*table(20, 30)).max_features_ == count


def root_features(X, y, criterion, max_features):
    models = (make(criterion, max_features=max_features, max_depth=1, random_state=s) for s in range(120))
    return {model.fit(X, y).tree_.feature[0] for model in models}


@both_estimators
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_max_features_takes_the_best_of_that_many_columns(criterion, count):
    y = np.arange(40) % 2
    # Each column is wrong on more rows than the next, so the first count - 1 can never win.
    X = np.column_stack([np.where(np.arange(40) < wrong, 1 - y, y) for wrong in (12, 8, 4, 0)])
    assert root_features(X, y, criterion, count) == set(range(count - 1, 4))


@both_estimators
def test_max_features_settles_ties_by_the_order_drawn(criterion):
    X = np.repeat([[0], [1]], 3, axis=1)
    assert root_features(X, [0, 1], criterion, 2) == {0, 1, 2}


@both_estimators
def test_max_features_looks_past_columns_that_cannot_split(criterion):
    X = [[5, math.nan, 5, 0, 5], [5, math.nan, 5, 1, 5]]
    assert root_features(X, [0, 1], criterion, 1) == {3}


@every_criterion
def test_max_features_draws_at_each_node_and_still_cuts_exactly(criterion):
    X, y = table(missing_share=0.05)
    model = make(criterion, max_features=2, random_state=0).fit(X, y)
    assert len(model.used_features_) == X.shape[1]
    tree, reached = model.tree_, model.decision_path(X).toarray().astype(bool)
    for node in np.flatnonzero(tree.feature >= 0):
        rows = reached[:, node]
        stump = make(criterion, max_depth=1).fit(X[rows][:, [tree.feature[node]]], y[rows])
        assert stump.tree_.threshold[0] == tree.threshold[node]


@both_estimators
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_random_state_decides_the_draws(criterion, seed):
    X, y = table()
    first, again, other = (make(criterion, max_features=2, random_state=seed(s)).fit(X, y) for s in (0, 0, 1))
    assert_same_tree(again, first)
    assert not np.array_equal(other.tree_.feature, first.tree_.feature)


@pytest.mark.parametrize("cv", [1, 2.5, "five", None])
def test_cv_is_checked_even_if_no_folds_are_needed(cv):
    with pytest.raises(ValueError, match="cv must be"):
        make("gini", cv=cv).fit([[0], [1]], [0, 1])
