"""Absolute error, Poisson, several targets and monotonic constraints, against brute force."""

import random

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from option_cases import CLASS_CRITERIA, build, flat_outputs, several
from tables import POLICIES, both_splits, every_policy, mixed_frame
from test_tables_against_oracle import (
    WEIGHTS,
    compare,
    few,
    limits,
    probes,
    rules_of,
    text_columns,
    tiny_tables,
)

pytestmark = pytest.mark.filterwarnings("ignore::rtree.DataWarning")

new_criteria = pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
some_limits = st.just({}) | limits(3)


def twins(X, **params):
    params["categorical_features"] = text_columns(X)
    return build(**params, handle_unknown="ignore"), oracle.Cart(**params)


def as_counts(y):
    """Not negative, and above zero in the first row, which always has weight."""
    return [abs(y[0]) + 1, *map(abs, y[1:])]


def larger_table(seed, n_rows=100, levels=(3, 6), n_values=9):
    frame, y = mixed_frame(n_rows, numbers=(20, 4), levels=levels, n_targets=n_values, seed=seed)
    weights = random.Random(seed).choices(WEIGHTS, k=n_rows) if seed % 2 else None
    return frame.to_numpy().tolist(), y.tolist(), weights


def compare_arrays(X, y, weights, **params):
    """Through `tree_` and predictions, for trees that `to_dict` refuses or whose values are bounded."""
    model, truth = twins(X, **params)
    tree = model.fit(X, y, sample_weight=weights).tree_
    nodes = truth.fit(X, y, weights).root.preorder()
    assert_array_equal(tree.feature, [node.split.rule.feature if node.split else -2 for node in nodes])
    assert_allclose(tree.weighted_n_node_samples, [truth.weight(node.rows) for node in nodes], rtol=1e-9)
    impurities = [float(node.cost / sum(row.weight for row in node.rows)) for node in nodes]
    assert_allclose(tree.impurity, impurities, rtol=1e-9, atol=1e-12)

    splits = [node.split for node in nodes if node.split]
    described = [{"children": 2, "rule": s.rule.describe(), "missing": s.missing.describe()} for s in splits]
    rows = probes(X, [rule for node in described for rule in rules_of(node)])
    assert_array_equal(model.apply(rows), [truth.apply(row) for row in rows])
    expected = [truth.predict_value(row) for row in rows]
    assert_allclose(flat_outputs(model, rows), expected, rtol=1e-10, atol=1e-12)


@new_criteria
@every_policy
@both_splits
@few(25)
@given(data=tiny_tables("squared_error"), params=some_limits)
def test_criteria_on_tiny_tables(criterion, missing, split, data, params):
    X, y, weights = data
    pair = twins(X, criterion=criterion, missing=missing, categorical_split=split, **params)
    compare(*pair, X, as_counts(y) if criterion == "poisson" else y, weights)


@new_criteria
@every_policy
@pytest.mark.parametrize(("seed", "levels", "least"), [(0, (3, 6), 1), (1, (3, 6), 9), (2, (20,), 1)])
def test_criteria_on_larger_tables(criterion, missing, seed, levels, least):
    X, y, weights = larger_table(seed, levels=levels)
    pair = twins(X, criterion=criterion, missing=missing, max_depth=3, min_samples_leaf=least)
    compare(*pair, X, y, weights)


@pytest.mark.parametrize("criterion", [*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson"])
@every_policy
@few(16)
@given(
    data=tiny_tables(), params=some_limits, split=st.sampled_from(["subset", "multiway"]), seed=st.randoms()
)
def test_several_targets_on_tiny_tables(criterion, missing, data, params, split, seed):
    X, y, weights = data
    others = [seed.choices(range(size), k=len(y)) for size in seed.choice([(2,), (4, 1)])]
    y = list(zip(*map(as_counts, [y, *others]), strict=True))
    compare_arrays(X, y, weights, criterion=criterion, missing=missing, categorical_split=split, **params)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(("seed", "missing"), list(enumerate(POLICIES)))
def test_several_targets_on_larger_tables(criterion, seed, missing):
    X, y, weights = larger_table(seed, 80, levels=(3, 4), n_values=5)
    y = list(map(tuple, several(y, 2).tolist()))
    compare_arrays(X, y, weights, criterion=criterion, missing=missing, max_depth=3)


@pytest.mark.parametrize("class_weight", ["balanced", [{0: 3, 2: 0.5}, {1: 2}]], ids=str)
def test_class_weights_of_several_targets_multiply(class_weight):
    X, y, weights = larger_table(1, 60, levels=(3,), n_values=3)
    y = list(map(tuple, several(y, 2).tolist()))
    compare_arrays(X, y, weights, criterion="gini", class_weight=class_weight, max_depth=3)


def directions(X, rng):
    return [0 if column in text_columns(X) else rng.choice([-1, 1, 1, 0]) for column in range(len(X[0]))]


def for_constraints(criterion, y):
    if criterion in CLASS_CRITERIA:
        return [int(label > np.median(y)) for label in y]
    return as_counts(y) if criterion == "poisson" else y


@pytest.mark.parametrize("criterion", [*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson"])
@every_policy
@few(16)
@given(
    data=tiny_tables(), params=some_limits, split=st.sampled_from(["subset", "multiway"]), seed=st.randoms()
)
def test_constraints_on_tiny_tables(criterion, missing, data, params, split, seed):
    X, y, weights = data
    params.update(criterion=criterion, missing=missing, categorical_split=split)
    compare_arrays(X, for_constraints(criterion, y), weights, monotonic_cst=directions(X, seed), **params)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(("seed", "missing"), list(enumerate(POLICIES)))
def test_constraints_on_larger_tables(criterion, seed, missing):
    X, y, weights = larger_table(seed, 80)
    column = np.array([row[0] for row in X])
    trend = int(np.sign(np.nansum((column - np.nanmean(column)) * y)))
    params = {"criterion": criterion, "missing": missing, "monotonic_cst": [trend, 1, 0, 0], "max_depth": 5}
    compare_arrays(X, for_constraints(criterion, y), weights, **params)


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error", "poisson"])
def test_many_levels_are_ordered_by_each_target(criterion):
    """No one subset is right, but it is no worse than the best prefix of any one target's order."""
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=300)
    y = 1 + (rng.random((300, 3)) < rng.random((30, 3))[codes] ** [1, 2, 3])
    model = build(criterion, categorical_features=[0], max_depth=1).fit(codes[:, None], y)

    def cost(flags):
        tree = build(criterion).fit(flags[:, None], y).tree_
        return tree.impurity[1:] @ tree.weighted_n_node_samples[1:]

    centre = np.median if criterion == "absolute_error" else np.mean
    found = cost(model.apply(codes[:, None]))
    for column in y.T:
        order = np.argsort([centre(column[codes == level]) for level in range(30)], kind="stable")
        assert found <= min(cost(np.isin(codes, order[:size])) for size in range(1, 30)) + 1e-9
