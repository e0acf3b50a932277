"""`splitter="random"`, by its distribution over fixed seeds."""

from collections import Counter

import numpy as np
import pytest
import rtree
import sklearn.tree
from numpy.testing import assert_array_equal
from option_cases import build
from scipy import stats
from support import column, table
from tables import every_policy, mixed_frame, root

UNLIKELY = 1e-3


def fits(X, y, n=400, criterion="squared_error", **params):
    return [build(criterion, splitter="random", random_state=seed, **params).fit(X, y) for seed in range(n)]


def test_cuts_are_uniform_over_each_nodes_range_and_independent():
    x = np.linspace(1, 3, 200) ** 4  # skewed, so that a draw among the ranks would show
    trees = [model.tree_ for model in fits(column(x), x, max_depth=2)]
    first = np.array([tree.threshold[0] for tree in trees])
    assert stats.kstest(first, stats.uniform(1, 80).cdf).pvalue > UNLIKELY
    deeper = [tree for tree in trees if tree.feature[1] == 0]
    shares = [(tree.threshold[1] - 1) / (x[x <= tree.threshold[0]].max() - 1) for tree in deeper]
    assert stats.kstest(shares, "uniform").pvalue > UNLIKELY
    assert stats.pearsonr(shares, [tree.threshold[0] for tree in deeper]).pvalue > UNLIKELY


def test_every_subset_of_levels_is_as_likely():
    models = fits([[level] for level in "abcd"], [0, 1, 2, 3], max_depth=1)
    counts = Counter(tuple(root(model)["rule"]["levels"][0]) for model in models)
    assert len(counts) == 7
    assert stats.chisquare(list(counts.values())).pvalue > UNLIKELY


def test_missing_rows_take_either_branch_as_often():
    models = fits(column([0, 1, 2, np.nan]), [0, 1, 2, 3], max_depth=1)
    n_left = sum(int(model.tree_.missing_go_to_left[0]) for model in models)
    assert stats.binomtest(n_left, len(models)).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("criterion", "params", "missing_share"),
    [
        ("gini", {}, 0),
        ("squared_error", {"max_features": 2, "min_samples_split": 8}, 0.1),
        ("poisson", {"min_samples_split": 8}, 0),
        ("entropy", {"min_samples_leaf": 4}, 0),
    ],
)
def test_trees_are_distributed_as_scikit_learns(criterion, params, missing_share):
    X, y = table(120, 4, missing_share=missing_share)
    ours, theirs = (fits(X, y, 250, criterion, library=each, **params) for each in (rtree, sklearn.tree))
    roots = [
        np.bincount([model.tree_.feature[0] + 2 for model in models], minlength=6)
        for models in (ours, theirs)
    ]
    assert stats.chi2_contingency(np.add(roots, 1)).pvalue > UNLIKELY
    sizes = [[model.get_n_leaves() for model in models] for models in (ours, theirs)]
    assert stats.mannwhitneyu(*sizes).pvalue > UNLIKELY


@every_policy
def test_the_seed_decides_the_tree_and_limits_hold(missing):
    X, y = mixed_frame()
    first, second = fits(X, y, 2, missing=missing, min_samples_leaf=5)
    assert first.to_dict() != second.to_dict()
    assert first.to_dict() == fits(X, y, 1, missing=missing, min_samples_leaf=5)[0].to_dict()
    assert first.tree_.n_node_samples.min() >= 5 - 1e-6


@pytest.mark.parametrize(
    "values", [[1, np.nextafter(1, 2)], [-np.inf, 0, np.inf], [-1.7e308, 1.7e308], [0, 5e-324], [1, np.nan]]
)
def test_a_draw_parts_any_distinct_values(values):
    X, y = column(values), np.arange(len(values))
    for model in fits(X, y, 20):
        assert_array_equal(model.predict(X), y)
