"""The cost-complexity path and `ccp_alpha`, against scikit-learn and a search over all subtrees."""

import sys

import numpy as np
import pytest
import rtree
import sklearn.tree
import support
from numpy.testing import assert_allclose, assert_array_equal
from oracle.pruning import path_by_search
from pruning_cases import assert_is_tree, every_criterion, samples, twins
from support import SHAPE, assert_mentions, assert_same_tree, chain, column, make, table
from tables import both_splits, every_policy

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@support.every_criterion
@pytest.mark.parametrize("is_weighted", [False, True])
def test_path_is_scikit_learns_with_tied_alphas_merged(criterion, is_weighted):
    # One column, so that scikit-learn's random order of columns cannot give another tree.
    rng = np.random.default_rng(3)
    X, y = column(range(120)), (np.arange(120) / 40 + rng.normal(size=120)).round()
    # Weights that add exactly, or its rounding makes it split pure nodes.
    weights = rng.integers(512, 2048, 120) / 1024 if is_weighted else None
    ours, theirs = (make(criterion, library).fit(X, y, weights) for library in (rtree, sklearn.tree))
    assert sorted(ours.tree_.n_node_samples) == sorted(theirs.tree_.n_node_samples)

    path, expected = (model.cost_complexity_pruning_path(X, y, weights) for model in (ours, theirs))
    last_of_tie = np.append(np.diff(expected.ccp_alphas) > 1e-12, True)
    assert is_weighted or not last_of_tie.all()
    assert_allclose(path.ccp_alphas, expected.ccp_alphas[last_of_tie], atol=1e-12)
    assert_allclose(path.impurities, expected.impurities[last_of_tie], atol=1e-12)
    for alpha, n_leaves in zip(path.ccp_alphas, path.n_leaves, strict=True):
        assert theirs.set_params(ccp_alpha=alpha * (1 + 1e-9)).fit(X, y, weights).get_n_leaves() == n_leaves


@support.every_criterion
def test_pruned_trees_are_scikit_learns_on_several_columns(criterion):
    X, y = table(600)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    params = {"min_samples_leaf": 25, "max_depth": 4}
    alphas = make(criterion, **params).cost_complexity_pruning_path(X, y, weights).ccp_alphas
    assert len(alphas) > 8
    for alpha in alphas[2:] * (1 + 1e-9):
        ours, theirs = (make(criterion, each, ccp_alpha=alpha, **params) for each in (rtree, sklearn.tree))
        assert_same_tree(ours.fit(X, y, weights), theirs.fit(X, y, weights), SHAPE[:4])


@every_criterion
@both_splits
@every_policy
@pytest.mark.parametrize("seed", range(2))
def test_path_and_its_trees_are_the_best_of_all_subtrees(criterion, split, missing, seed):
    rows, held_out = samples(seed, 40, 10)
    model, truth = twins(criterion, rows, categorical_split=split, missing=missing, max_leaf_nodes=13)
    stages, path = path_by_search(truth), model.cost_complexity_pruning_path(*rows)
    assert len(stages) > 3
    assert list(path.n_leaves) == [len(stage.leaves) for stage in stages]
    assert_allclose(path.ccp_alphas, [float(stage.alpha) for stage in stages], atol=1e-12)
    assert_allclose(path.impurities, [float(stage.impurity) for stage in stages], atol=1e-12)
    assert path.ccp_alphas[0] == 0 and (np.diff(path.ccp_alphas) > 0).all()

    for position, (alpha, stage) in enumerate(zip(path.ccp_alphas, stages, strict=True)):
        for leaf in stage.leaves:
            leaf.make_leaf()
        assert_is_tree(model.set_params(ccp_alpha=alpha).fit(*rows), truth, held_out.X)
        assert model.ccp_alpha_ == alpha
        if alpha > 1e-6:
            just_short = model.set_params(ccp_alpha=alpha * (1 - 1e-6)).fit(*rows)
            assert just_short.get_n_leaves() == path.n_leaves[position - 1]


def test_class_weights_count_as_row_weights():
    X, y = table()
    weighted = make("gini", class_weight={0: 3, 1: 1, 2: 0.5}).cost_complexity_pruning_path(X, y)
    for name, expected in make("gini").cost_complexity_pruning_path(X, y, np.take([3, 1, 0.5], y)).items():
        assert_allclose(weighted[name], expected)


@support.both_estimators
def test_splits_that_gain_nothing_go_at_the_least_positive_alpha(criterion):
    path = make(criterion, max_depth=1).cost_complexity_pruning_path(*XOR)
    assert (list(path.ccp_alphas), list(path.n_leaves)) == ([0, sys.float_info.min], [2, 1])
    sizes = [make(criterion, max_depth=1, ccp_alpha=a).fit(*XOR).get_n_leaves() for a in path.ccp_alphas]
    assert sizes == [2, 1]


@support.both_estimators
def test_a_single_leaf_has_a_path_of_one_entry(criterion):
    path = make(criterion).cost_complexity_pruning_path([[0], [1]], [1, 1])
    assert {name: list(each) for name, each in path.items()} == {
        "ccp_alphas": [0],
        "impurities": [0],
        "n_leaves": [1],
    }


@pytest.mark.parametrize("scale", [1e-100, 3.0, 1e100])
def test_path_follows_the_scale_of_the_target_and_not_of_the_weights(scale):
    X, y = table(n_targets=20)
    plain = make("squared_error").cost_complexity_pruning_path(X, y)
    scaled = make("squared_error").cost_complexity_pruning_path(X, y * scale, np.full(len(y), scale**3))
    assert_array_equal(scaled.n_leaves, plain.n_leaves)
    assert_allclose(scaled.ccp_alphas, plain.ccp_alphas * scale**2)


def test_path_ignores_ccp_alpha_and_leaves_the_estimator_alone():
    X, y = table()
    model = make("gini", ccp_alpha="1se").fit(X[:50], y[:50])
    before = model.to_bytes()
    assert model.cost_complexity_pruning_path(X, y).n_leaves[0] == make("gini").fit(X, y).get_n_leaves()
    assert model.to_bytes() == before


def test_path_of_a_chain_5000_deep():
    X, y = chain(5001)
    path = make("gini").cost_complexity_pruning_path(X, y)
    assert (path.n_leaves[0], path.n_leaves[-1]) == (5001, 1)
    assert path.impurities[-1] == pytest.approx(2 * 2500 * 2501 / 5001**2)
    assert make("gini", ccp_alpha=path.ccp_alphas[1]).fit(X, y).get_n_leaves() == path.n_leaves[1]


@pytest.mark.parametrize("kind", [rtree.ID3Classifier, rtree.C45Classifier])
def test_id3_and_c45_have_no_path(kind):
    assert not hasattr(kind(), "cost_complexity_pruning_path")
    assert "ccp_alpha" not in kind().get_params()


@pytest.mark.parametrize("alpha", [-0.5, np.nan, "best", None, [0.1]])
def test_a_wrong_ccp_alpha_is_refused(alpha):
    with pytest.raises((ValueError, TypeError)) as caught:
        make("gini", ccp_alpha=alpha).fit(*XOR)
    assert_mentions(caught.value, "ccp_alpha", alpha, "cv", "1se")


def test_path_refuses_mismatched_lengths():
    with pytest.raises(ValueError, match="4 rows, but y has 3"):
        make("gini").cost_complexity_pruning_path(XOR[0], [0, 1, 1])
