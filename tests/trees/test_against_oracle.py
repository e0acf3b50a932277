"""Whole trees and their predictions, against brute force."""

import math

import numpy as np
import oracle
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import STATISTICS, every_criterion, make, table

NAN, INF = math.nan, math.inf


def probes(X, thresholds):
    """Training rows, then rows with a missing value or a value at or just above a threshold."""
    rng = np.random.default_rng(0)
    odd = np.concatenate([thresholds, np.nextafter(thresholds, INF), [INF, -INF]])
    rows = X[rng.integers(len(X), size=40)]
    rows = np.where(rng.random(rows.shape) < 0.4, rng.choice(odd, rows.shape), rows)
    rows[rng.random(rows.shape) < 0.2] = NAN
    return np.vstack([X[:40], rows])


def check(criterion, X, y, weights=None, **params):
    X = np.array(X, dtype=float)
    model = make(criterion, **params).fit(X, y, sample_weight=weights)
    truth = oracle.Cart(criterion=criterion, **params).fit(X.tolist(), y, weights)

    tree, arrays = model.tree_, truth.tree_arrays()
    for name in ("feature", "threshold", "children_left", "children_right", "n_node_samples"):
        assert_array_equal(getattr(tree, name), arrays[name], err_msg=name)
    assert_array_equal(tree.missing_go_to_left, arrays["missing_go_to_left"], err_msg="missing_go_to_left")
    for name in STATISTICS:
        assert_allclose(getattr(tree, name), arrays[name], rtol=1e-10, atol=1e-12, err_msg=name)
    leaves = truth.root.leaves()
    assert tree.node_count == len(arrays["feature"])
    assert model.get_n_leaves() == tree.n_leaves == len(leaves)
    assert model.get_depth() == tree.max_depth == max(leaf.depth for leaf in leaves)
    assert list(model.used_features_) == sorted(set(arrays["feature"]) - {-2})

    rows = probes(X, tree.threshold)
    assert_array_equal(model.apply(rows), [truth.apply(row) for row in rows.tolist()])
    values = np.array([truth.predict_value(row) for row in rows.tolist()], dtype=float)
    if criterion in oracle.NUMBER_CRITERIA:
        assert_allclose(model.predict(rows), values[:, 0], rtol=1e-12, atol=1e-12)
        return
    assert list(model.classes_) == truth.classes
    shares = model.predict_proba(rows)
    assert_allclose(shares, values, atol=1e-12)
    # Balancing weights are rounded, so there a tie between classes may fall either way.
    deciding = shares if params.get("class_weight") == "balanced" else values
    assert_array_equal(model.predict(rows), model.classes_[deciding.argmax(axis=1)])


def limits(size):
    """Any mix of stopping rules. Powers of two make a limit that is met exactly common."""
    amounts = st.sampled_from([2**-9, 2**-7, 2**-5, 2**-4, 2**-3, 0.25, 0.01])
    return st.fixed_dictionaries(
        {},
        optional={
            "max_depth": st.integers(1, 6),
            "min_samples_split": st.integers(2, 2 * size),
            "min_samples_leaf": st.integers(1, size),
            "min_weight_fraction_leaf": st.sampled_from([2**-5, 2**-4, 2**-3, 0.25, 0.5]),
            "max_leaf_nodes": st.integers(2, 3 * size),
            "min_impurity_decrease": amounts,
            "ccp_alpha": amounts,
        },
    )


@st.composite
def tiny_tables(draw, criterion):
    """So few distinct values that most nodes hold a tie."""
    n_rows, n_columns = draw(st.integers(1, 16)), draw(st.integers(1, 3))

    def each_row(values):
        return st.lists(values, min_size=n_rows, max_size=n_rows)

    pools = [[0, 1], [0, 1, 2, 3, 4], [0, 1, 2, NAN], [-INF, -0.0, 0.0, 0.1, 0.7, INF, NAN]]
    X = np.transpose(
        [draw(each_row(st.sampled_from(draw(st.sampled_from(pools))))) for _ in range(n_columns)]
    )
    targets = [[0, 1], [0, 1, 2], [-3, 0, 1, 2, 7]]
    if criterion in oracle.NUMBER_CRITERIA:
        targets.append([0.1, 0.2, 0.3, -1.7])
    y = draw(each_row(st.sampled_from(draw(st.sampled_from(targets)))))
    weights = draw(st.none() | each_row(st.sampled_from([1, 2, 0, 0.5, 3, 0.25])).filter(any))
    return X, y, weights


@every_criterion
@settings(max_examples=150)
@given(data=st.data())
def test_tiny_tables_fully_grown(criterion, data):
    check(criterion, *data.draw(tiny_tables(criterion)))


@every_criterion
@settings(max_examples=150)
@given(data=st.data(), params=limits(3))
def test_tiny_tables_under_any_limits(criterion, data, params):
    check(criterion, *data.draw(tiny_tables(criterion)), **params)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@settings(max_examples=80)
@given(data=st.data(), fraction=st.sampled_from([0.0, 0.13]))
def test_tiny_tables_with_class_weights(criterion, data, fraction):
    X, y, weights = data.draw(tiny_tables(criterion))
    by_label = st.fixed_dictionaries({label: st.sampled_from([1, 0.5, 2, 5]) for label in sorted(set(y))})
    class_weight = data.draw(st.just("balanced") | by_label)
    if class_weight == "balanced" and weights is not None:
        weights = [weight or 1 for weight in weights]  # a class of no weight cannot be balanced
    check(criterion, X, y, weights, class_weight=class_weight, min_weight_fraction_leaf=fraction)


@every_criterion
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("min_samples_split", [3, 5, 9]),
        ("min_samples_leaf", [2, 3, 5]),
        ("min_weight_fraction_leaf", [2**-4, 2**-3, 0.25]),
        ("max_leaf_nodes", [2, 3, 4, 5, 6, 7, 9, 11]),
        ("min_impurity_decrease", [2**-7, 2**-6, 2**-5, 2**-4]),
        ("ccp_alpha", [1e-9, 2**-7, 2**-6, 2**-5, 2**-4, 1.0]),
    ],
)
def test_each_limit_alone(criterion, name, values):
    """In a mix one limit tends to hide the rest."""
    rng = np.random.default_rng(0)
    for value in values * 4:
        X = rng.choice([0, 1, 2, 3, NAN], size=(32, 3), p=[0.24, 0.24, 0.24, 0.24, 0.04])
        check(criterion, X, rng.integers(2, size=32).tolist(), **{name: value})


@every_criterion
@pytest.mark.parametrize(
    ("n_targets", "missing_share", "weighted"),
    [(2, 0.0, False), (2, 0.1, True), (3, 0.1, False), (11, 0.0, True)],
)
def test_hundreds_of_rows_fully_grown(criterion, n_targets, missing_share, weighted):
    X, y = table(300, 4, n_targets=n_targets, missing_share=missing_share, seed=n_targets)
    weights = (np.random.default_rng(0).integers(0, 8, len(y)) / 4).tolist() if weighted else None
    check(criterion, X, y.tolist(), weights)


@every_criterion
@settings(max_examples=15, phases=[Phase.generate])  # shrinking would take minutes
@given(
    seed=st.integers(0, 2**32),
    levels=st.lists(st.sampled_from([5, 2, 17, 60, 10**6]), min_size=2, max_size=4),
    n_targets=st.sampled_from([2, 3, 5, 20]),
    missing_share=st.sampled_from([0.0, 0.05, 0.4]),
    weighted=st.booleans(),
    params=limits(12),
)
def test_hundreds_of_rows_under_any_limits(
    criterion, seed, levels, n_targets, missing_share, weighted, params
):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(150, 400)
    X = rng.integers(levels, size=(n_rows, len(levels))) / levels
    y = ((X.sum(axis=1) + rng.normal(0, 0.2, n_rows)) * n_targets).astype(int) % n_targets
    X[rng.random(X.shape) < missing_share] = NAN
    weights = rng.integers(0, 4, n_rows).tolist() if weighted else None
    check(criterion, X, y.tolist(), weights, **params)


@pytest.mark.parametrize("criterion", ["log_loss", "mse", "friedman_mse"])
def test_criterion_aliases(criterion):
    X, y = table(60, 3)
    check(criterion, X, y.tolist())
