"""Columns of more levels than a byte, a word or a full search can hold."""

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_array_equal
from support import assert_mentions, make
from tables import both_splits, estimator, every_policy, nodes, root


def frame(codes):
    return pd.DataFrame({"code": [f"v{code:06}" for code in codes]})


@every_policy
@both_splits
@pytest.mark.parametrize(("criterion", "n_targets"), [("gini", 2), ("entropy", 3), ("squared_error", 4)])
@pytest.mark.parametrize("n_levels", [13, 64, 65, 255, 256, 257])
def test_a_target_that_follows_the_level_takes_the_fewest_leaves(
    missing, split, criterion, n_targets, n_levels
):
    codes = np.arange(n_levels).repeat(2)
    X, y = frame(codes), (np.random.default_rng(0).permutation(n_levels) % n_targets)[codes]
    model = make(criterion, missing=missing, categorical_split=split).fit(X, y)
    assert model.get_n_leaves() == (n_targets if split == "subset" else n_levels)
    assert_array_equal(model.predict(X), y)


@pytest.fixture(scope="module")
def ids():
    return frame(range(100_000)), np.random.default_rng(0).integers(3, size=100_000)


@pytest.mark.parametrize(
    ("criterion", "params", "n_leaves"),
    [
        ("gini", {}, 3),
        ("gain_ratio", {"missing": "fractional"}, 3),
        ("squared_error", {"missing": "surrogate"}, 3),
        ("gini", {"categorical_split": "multiway"}, 100_000),
    ],
    ids=str,
)
def test_a_hundred_thousand_levels_fit_with_a_warning(ids, criterion, params, n_leaves):
    X, y = ids
    with pytest.warns(rtree.DataWarning) as caught:
        model = estimator(criterion, **params).fit(X, y)
    assert_mentions(caught[0].message, "code", "id")
    assert (len(model.categories_[0]), model.get_n_leaves()) == (100_000, n_leaves)
    assert_array_equal(model.predict(X), y)


@pytest.mark.filterwarnings("ignore::rtree.DataWarning")
def test_a_surrogate_of_a_hundred_thousand_levels(ids):
    X, y = ids
    model = make("gini", missing="surrogate").fit(pd.DataFrame({"answer": y, "code": X["code"]}), y)
    assert_array_equal(model.predict(X.assign(answer=np.nan)), y)


def gini_gain(counts, chosen):
    def cost(rows):
        return rows.sum() - (rows.sum(axis=0) ** 2).sum() / rows.sum()

    return (cost(counts) - cost(counts[chosen]) - cost(counts[~chosen])) / counts.sum()


@pytest.mark.parametrize(("n_levels", "n_classes"), [(13, 3), (20, 8), (40, 5), (30, 15)])
@pytest.mark.parametrize("least", [1, 400])
@pytest.mark.parametrize("seed", range(3))
def test_the_heuristic_is_at_least_as_good_as_ordering_by_a_heavy_class(n_levels, n_classes, least, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_levels, size=1000)
    odds = rng.dirichlet(np.ones(n_classes), n_levels)
    y = (rng.random((1000, 1)) > odds.cumsum(axis=1)[codes]).sum(axis=1)
    weights = rng.uniform(0.5, 2, 1000)  # so that no two shares tie, unless both are zero
    counts = np.zeros((n_levels, n_classes))
    np.add.at(counts, (codes, y), weights)
    model = make("gini", max_depth=1, min_samples_leaf=least).fit(frame(codes), y, sample_weight=weights)

    levels = list(model.categories_[0])
    first, second = root(model)["rule"]["levels"]
    assert sorted(first + second) == levels and first[0] == levels[0]
    assert min(node["rows"] for node in nodes(model)) >= least
    gain = root(model)["gain"]
    assert gain == pytest.approx(gini_gain(counts, np.isin(levels, first)))
    for label in np.argsort(-counts.sum(axis=0))[:8]:
        ranks = (counts[:, label] / counts.sum(axis=1)).argsort(kind="stable").argsort()
        for size in range(1, n_levels):
            if least <= (ranks < size)[codes].sum() <= 1000 - least:
                assert gain >= gini_gain(counts, ranks < size) - 1e-12


def test_the_heuristic_finds_groups_that_no_one_class_shows():
    """Each level holds 2 of its group's 20 classes, so ordering by one class leaves most levels tied."""
    pairs = [(group, a, b) for a in range(20) for b in range(a) for group in (0, 1)]
    order = np.random.default_rng(0).permutation(len(pairs))
    y = [20 * group + label for group, *labels in pairs for label in labels]
    weights = [1 + group / 2 for group, *labels in pairs for _ in labels]
    X = frame(order.repeat(2))
    model = make("entropy", max_depth=1).fit(X, y, sample_weight=weights)
    assert len(set(zip(model.apply(X), np.array(y) // 20, strict=True))) == 2


def tied_levels(n_levels):
    """Three rows a level, in two random classes: after a few splits, a node's levels are all alike."""
    rng = np.random.default_rng(0)
    return rng.integers(n_levels, size=3 * n_levels), rng.integers(2, size=3 * n_levels)


@pytest.mark.filterwarnings("ignore::rtree.DataWarning")
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_levels_that_tie_are_halved_and_not_peeled(criterion):
    codes, y = tied_levels(5000)
    model = make(criterion).fit(frame(codes), y)
    assert model.get_depth() < 40
    assert len(model.to_bytes()) < 500_000


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("as_levels", [False, True])
def test_xor_of_many_values_is_still_learned(criterion, as_levels):
    X = np.array(list(np.ndindex(40, 40)))
    y = X.sum(axis=1) % 2
    model = make(criterion, categorical_features=[0, 1] if as_levels else None).fit(X, y)
    assert_array_equal(model.predict(X), y)
