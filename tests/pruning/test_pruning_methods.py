"""`prune`, `simplify` and `collapse`, against transcriptions of their rules."""

import random

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from oracle.pruning import prune_against, simplify
from pruning_cases import assert_is_tree, samples, twins
from support import assert_mentions, assert_same_tree, both_estimators, chain, column, make, table
from tables import POLICIES, nodes

pytestmark = pytest.mark.filterwarnings("ignore::rtree.DataWarning")


def carts(criterion):
    splits = ("subset", "multiway")
    return [(criterion, {"categorical_split": s, "missing": m}) for s in splits for m in POLICIES]


CLASSIFIERS = [
    *carts("gini"),
    ("entropy", {"class_weight": {0: 4, 1: 1, 2: 0.5}}),
    ("gain_ratio", {"class_weight": "balanced"}),
    ("id3", {}),
    ("c45", {}),
    ("c45", {"confidence": None}),
]
every_classifier = pytest.mark.parametrize(("kind", "params"), CLASSIFIERS, ids=str)
every_tree = pytest.mark.parametrize(("kind", "params"), CLASSIFIERS + carts("squared_error"), ids=str)
every_method = pytest.mark.parametrize(
    "method",
    [
        lambda model, X, y: model.prune(X, y),
        lambda model, *_: model.simplify(),
        lambda model, *_: model.collapse(1),
    ],
    ids=["prune", "simplify", "collapse"],
)


@every_tree
@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.0), (1, 0.0), (2, 0.01), (3, 0.004)])
def test_prune_follows_its_rule(kind, params, seed, alpha):
    rows, held_out = samples(seed, 60, 50)
    held_out.y[::11] = [9] * len(held_out.y[::11])  # a label that fit never saw
    model, truth = twins(kind, rows, max_depth=4, **params)
    prune_against(truth, held_out.X, held_out.y, alpha, held_out.weights)
    assert_is_tree(model.prune(held_out.X, held_out.y, alpha, held_out.weights), truth, held_out.X)


@every_classifier
def test_simplify_merges_leaves_of_one_class_and_keeps_the_labels(kind, params):
    n_merged = 0
    for seed in range(4):
        rows, held_out = samples(seed, 120)
        rows.y[::2] = [0] * 60  # one common class, so that many splits change no label
        model, truth = twins(kind, rows, max_depth=3, **params)
        simple = model.simplify()
        simplify(truth)
        assert_is_tree(simple, truth, held_out.X)
        if truth.missing != "fractional":  # where a merged leaf changes the mixture
            assert_array_equal(simple.predict(held_out.X), model.predict(held_out.X))
        n_merged += model.get_n_leaves() - simple.get_n_leaves()
    # C4.5 has already merged such subtrees, as they save no training error.
    assert n_merged or kind == "c45"


@every_tree
def test_collapse_makes_leaves_of_the_nodes(kind, params):
    rows, held_out = samples(1, 60)
    model, truth = twins(kind, rows, max_depth=4, **params)
    preorder = truth.root.preorder()
    inner = [id for id, node in enumerate(preorder) if node.children]
    chosen = [*random.Random(0).choices(inner[1:], k=3), len(preorder) - 1]
    for id in chosen:
        preorder[id].make_leaf()
    assert_is_tree(model.collapse(chosen), truth, held_out.X)


@both_estimators
def test_a_subtree_that_saves_exactly_alpha_goes(criterion):
    model = make(criterion).fit(column([0, 1]), [0, 1])
    X, y = column([0, 0, 0, 1]), [0, 0, 0, 1]
    assert model.prune(X, y, 0.25).get_n_leaves() == 1
    assert model.prune(X, y, 0.25 * (1 - 1e-9)).get_n_leaves() == 2


def test_a_subtree_that_no_row_reaches_goes():
    model = make("squared_error").fit(column(range(4)), [0, 1, 10, 11])
    assert list(model.prune(column([0, 1]), [0, 1]).predict(column(range(4)))) == [0, 1, 10.5, 10.5]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_prune_does_not_depend_on_the_scale_of_targets_or_weights(scale):
    X, y = table(n_targets=20)
    plain, scaled = (
        make("squared_error").fit(X[:200], y[:200] * each).prune(X[200:], y[200:] * each, 0, [each] * 100)
        for each in (1, scale)
    )
    assert plain.get_n_leaves() > 2
    assert_same_tree(scaled, plain, ["feature", "threshold"])


def test_simplify_merges_a_split_that_only_sharpens_shares():
    model = make("gini", max_depth=2).fit(column([0, 0, 1, 1, 1, 2, 2, 2]), list("aaaabbbb"))
    simple = model.simplify()
    assert (model.get_n_leaves(), simple.get_n_leaves()) == (3, 2)
    assert_allclose(simple.predict_proba([[0]]), [[0.8, 0.2]])


def test_simplify_merges_a_regressors_subtree_only_if_it_predicts_one_number():
    X = column([0, 0, 1, 1, 2, 3])
    model = make("squared_error").fit(X, [0, 2, 0, 2, 50, 51])
    simple = model.simplify()
    assert (model.get_n_leaves(), simple.get_n_leaves()) == (4, 3)
    assert_array_equal(simple.predict(X), model.predict(X))


def test_collapse_takes_one_id_or_any_collection():
    model = make("gini").fit(*table())
    expected = model.collapse([1])
    assert expected.get_n_leaves() < model.get_n_leaves()
    for ids in (1, np.int32(1), (1, 1), {1, 2}, np.array([2, 1]), range(1, 3), iter([1])):
        assert_same_tree(model.collapse(ids), expected)
    assert_same_tree(model.collapse([]), model)
    stump = model.collapse(0)
    assert (stump.get_depth(), stump.tree_.node_count, stump.feature_importances_.sum()) == (0, 1, 0)


@every_method
def test_the_original_is_untouched_and_shares_nothing(method):
    X, y = table(400)
    model = make("gini", min_samples_leaf=8).fit(X[:300], y[:300])
    before, predictions, n_nodes = model.to_bytes(), model.predict_proba(X), model.tree_.node_count
    copy = method(model, X[300:], y[300:])
    assert type(copy) is type(model) and copy.get_params() == model.get_params()
    assert copy.tree_.node_count < n_nodes
    copy.set_params(max_depth=1).fit(X[:9], y[:9])
    assert (model.to_bytes(), model.tree_.node_count) == (before, n_nodes)
    assert_array_equal(model.predict_proba(X), predictions)


@both_estimators
def test_a_chain_5000_deep(criterion):
    X, y = chain(5001)
    model = make(criterion).fit(X, y)
    assert model.prune(X, y).get_depth() == model.get_depth() == 5000
    assert model.prune(X, y, 1.0).get_depth() == 0
    deep = np.flatnonzero(model.tree_.n_node_samples == 1001).item()
    assert model.collapse(deep).get_depth() == 4000
    assert model.simplify().get_depth() == 5000


@both_estimators
def test_threads_change_nothing(criterion):
    X, y = table(20_000)
    one, many = (make(criterion, n_jobs=n).fit(X[::2], y[::2]).prune(X[1::2], y[1::2]) for n in (1, 4))
    assert one.to_bytes() == many.to_bytes()


@pytest.mark.parametrize(
    ("changes", "facts"),
    [
        ({"alpha": -0.5}, ["alpha", -0.5]),
        ({"alpha": np.nan}, ["alpha", "nan"]),
        ({"alpha": "cv"}, ["alpha", "cv"]),
        ({"y_val": [0, 1]}, [3, 2]),
        ({"y_val": ["a", "b", "a"]}, ["y", "text"]),
        ({"y_val": [0, None, 1]}, ["y", "missing"]),
        ({"sample_weight": [1, 1]}, ["sample_weight", 3, 2]),
        ({"sample_weight": [1, -1, 1]}, ["sample_weight", "negative"]),
        ({"sample_weight": [0, 0, 0]}, ["sample_weight", "zero"]),
        ({"X_val": np.zeros((3, 4))}, [4, 1]),
        ({"X_val": np.zeros((0, 1)), "y_val": []}, ["X"]),
    ],
)
@both_estimators
def test_prune_refuses_wrong_input(criterion, changes, facts):
    X, y = chain(3)
    with pytest.raises((ValueError, TypeError)) as caught:
        make(criterion).fit(X, y).prune(**{"X_val": X, "y_val": y} | changes)
    assert_mentions(caught.value, *facts)


@pytest.mark.parametrize("node", [-1, 5, 2**70, 1.5, "1", None, True])
def test_collapse_refuses_an_unknown_node(node):
    model = make("gini").fit(*chain(3))
    assert len(nodes(model)) == 5
    for ids in (node, [0, node]):
        with pytest.raises((ValueError, TypeError)) as caught:
            model.collapse(ids)
        assert_mentions(caught.value, "nodes", node, 4)


@every_method
def test_use_before_fit_is_refused(method):
    with pytest.raises(rtree.NotFittedError):
        method(make("gini"), *chain(3))
