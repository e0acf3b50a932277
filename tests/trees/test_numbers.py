"""Awkward numbers, each with its right answer."""

import math
import pickle
import sys

import numpy as np
import oracle
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, assert_same_tree, both_estimators, chain, column, every_criterion, make

pytestmark = pytest.mark.filterwarnings("error")

NAN, INF, MAX, TINY = math.nan, math.inf, sys.float_info.max, 5e-324


def fit_perfectly(criterion, X, y, **params):
    """The tree, once it and its pickled copy have predicted the training rows correctly."""
    model = make(criterion, **params).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert_same_tree(copy, model)
    assert_allclose(model.predict(X), y, rtol=1e-14)
    assert_array_equal(copy.predict(X), model.predict(X))
    return model.tree_


@every_criterion
@pytest.mark.parametrize("scale", [1e-8, 1e-30, 1e-300, 1e-320, 1e300])
def test_features_of_any_size(criterion, scale):
    tree = fit_perfectly(criterion, column([1, 2, 3, 4]) * scale, [0, 0, 1, 1])
    assert tree.n_leaves == 2
    assert tree.threshold[0] == oracle.midpoint(2 * scale, 3 * scale)


@both_estimators
@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32, np.uint32])
def test_timestamps_are_not_rounded_to_float32(criterion, dtype):
    X = column([0, 10, 20, 30], dtype) + 1_700_000_000
    assert fit_perfectly(criterion, X, [0, 0, 1, 1]).threshold[0] == 1_700_000_015


@both_estimators
@pytest.mark.parametrize("lo", [1.0, 1 + 2**-52, -1.0, -1 - 2**-52, 0.1, 0.0, -TINY, TINY, 3 * TINY, -MAX])
def test_adjacent_floats_are_cut_at_the_lower(criterion, lo):
    assert fit_perfectly(criterion, column([lo, math.nextafter(lo, INF)]), [0, 1]).threshold[0] == lo


@both_estimators
@pytest.mark.parametrize("lo", [1.0, 1 + 2**-23, -1.0, 0.0, 3e38])
def test_adjacent_float32s_are_cut_between_in_float64(criterion, lo):
    lo = np.float32(lo)
    hi = np.nextafter(lo, np.float32(INF))
    tree = fit_perfectly(criterion, column([lo, hi] * 20, np.float32), [0, 1] * 20)
    assert tree.threshold[0] == (float(lo) + float(hi)) / 2


@both_estimators
@pytest.mark.parametrize(
    ("lo", "hi", "cut"),
    [
        (2.0**1023, 1.5 * 2.0**1023, 1.25 * 2.0**1023),
        (-1.5 * 2.0**1023, -(2.0**1023), -1.25 * 2.0**1023),
        (-MAX, MAX, 0.0),
        (math.nextafter(MAX, 0), MAX, math.nextafter(MAX, 0)),
        (TINY, 5 * TINY, 3 * TINY),
        (MAX, INF, MAX),
        (1.0, INF, 1.0),
        (-INF, 1.0, -INF),
        (-INF, -MAX, -INF),
        (-INF, INF, -INF),
    ],
)
def test_cuts_at_the_ends_of_the_range(criterion, lo, hi, cut):
    assert fit_perfectly(criterion, column([lo, hi]), [0, 1]).threshold[0] == cut


@both_estimators
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_infinities_are_ordinary_values(criterion, dtype):
    assert fit_perfectly(criterion, column([-INF, 1, 2, INF], dtype), [0, 0, 1, 1]).threshold[0] == 1.5


@both_estimators
@pytest.mark.parametrize("values", [(0.1, 0.2), (-0.3, 0.1), (1e-300, 7e-300), (1 / 3, 1e17)])
@pytest.mark.parametrize("n_rows", [1, 100])
def test_the_threshold_itself_goes_first(criterion, values, n_rows):
    model = make(criterion).fit(column(values), [0, 1])
    cut = model.tree_.threshold[0]
    assert_array_equal(model.predict(column([cut, math.nextafter(cut, INF)] * n_rows)), [0, 1] * n_rows)


@both_estimators
@pytest.mark.parametrize("values", [(0.1, 0.2), (0.1, 0.3), (-0.7, 0.1), (1e39, 1e41), (-1e41, -1e39)])
def test_float32_rows_are_compared_in_float64(criterion, values):
    model = make(criterion).fit(column(values), [0, 1])
    cut = model.tree_.threshold[0]
    near = np.float32(np.clip(cut, -3e38, 3e38))
    rows = column([-INF, np.nextafter(near, -INF), near, np.nextafter(near, INF), INF] * 10, np.float32)
    assert_array_equal(model.predict(rows), rows[:, 0].astype(float) > cut)


@both_estimators
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("repeats", [1, 500])
def test_the_two_zeros_are_one_value(criterion, dtype, repeats):
    model = make(criterion).fit(column([-0.0, 0.0] * repeats, dtype), [0, 1] * repeats)
    assert model.get_n_leaves() == 1


@both_estimators
@pytest.mark.parametrize(
    ("dtype", "big"),
    [(np.int64, 2**53 + 1), (np.int64, -(2**53) - 1), (np.int64, -(2**63) + 1), (np.uint64, 2**64 - 1)],
)
def test_integers_beyond_float64_draw_a_warning(criterion, dtype, big):
    X = np.array([[0, 0], [0, big]], dtype=dtype)
    with pytest.warns(rtree.DataWarning) as caught:
        model = make(criterion).fit(X, [0, 1])
    assert_mentions(caught[0].message, "x1", big)
    assert_array_equal(model.predict(X.astype(float)), [0, 1])


@pytest.mark.parametrize("X", [[[0], [2**53 + 1]], [[0], [2**70 + 1]], [[0.5, 0], [0.5, 2**53 + 1]]])
def test_large_integers_in_lists_draw_the_warning_too(X):
    with pytest.warns(rtree.DataWarning):
        make("gini").fit(X, [0, 1])


@pytest.mark.parametrize("values", [[2**53 - 1, 2**53], [-(2**53), -(2**53) + 1]])
def test_integers_that_float64_holds_draw_no_warning(values):
    assert fit_perfectly("gini", column(values, np.int64), [0, 1]).threshold[0] == values[0]


@pytest.mark.parametrize("scale", [1e-9, 1e-30, 1e-150, 1e150])
def test_targets_of_any_size(scale):
    tree = fit_perfectly("squared_error", column(range(4)), np.array([1, 1, 3, 3]) * scale)
    assert tree.n_leaves == 2
    assert_allclose(tree.impurity, [scale**2, 0, 0], rtol=1e-12)


@pytest.mark.parametrize("offset", [1e9, -1e9, 1e12, 1e15])
def test_targets_far_from_zero(offset):
    tree = fit_perfectly("squared_error", column(range(8)), offset + np.repeat([0, 1], 4))
    assert_array_equal(tree.value.ravel(), offset + np.array([0.5, 0, 1]))
    assert_allclose(tree.impurity, [0.25, 0, 0], rtol=1e-12)


@pytest.mark.parametrize("far", [1e9, 1e15])
def test_small_differences_survive_beside_a_distant_group(far):
    """Centring once, at the root, is not enough for this."""
    y = np.repeat([0, 1e-3, far, far + 1], 4)
    tree = fit_perfectly("squared_error", column(range(16)), y)
    assert_array_equal(tree.threshold[tree.feature == 0], [7.5, 3.5, 11.5])
    assert_allclose(tree.impurity[[1, 4]], [0.25e-6, 0.25], rtol=1e-9)


@pytest.mark.parametrize("target", [123.4, 0.1, 0.0, -1e-300, 1e300])
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 100)], ids=["plain", "weighted"])
def test_a_constant_target_is_one_leaf(target, weights):
    tree = make("squared_error").fit(column(range(100)), [target] * 100, sample_weight=weights).tree_
    assert tree.node_count == 1
    assert tree.impurity[0] == 0
    assert_allclose(tree.value.item(), target, rtol=1e-15)


@every_criterion
@pytest.mark.parametrize("seed", [None, 0, 1, 2, 3])
def test_the_first_of_two_tied_columns_wins(criterion, seed):
    X = np.array([[5, 1, 10], [5, 2, 10], [5, 3, 20], [5, 4, 20]])
    for order in ([0, 1, 2], [0, 2, 1]):
        assert fit_perfectly(criterion, X[:, order], [0, 0, 1, 1], random_state=seed).feature[0] == 1


@every_criterion
def test_xor_is_learned_through_a_split_of_no_gain(criterion):
    tree = fit_perfectly(criterion, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert_array_equal(tree.feature, [0, 1, -2, -2, 1, -2, -2])


@both_estimators
@pytest.mark.parametrize("bad", [-1.5, NAN, INF, -INF])
def test_a_bad_weight_is_reported_with_its_row(criterion, bad):
    weights = np.ones(50)
    weights[37] = bad
    with pytest.raises(ValueError) as caught:
        make(criterion).fit(*chain(50), sample_weight=weights)
    assert_mentions(caught.value, "sample_weight", 37, bad)


@both_estimators
def test_weights_that_are_all_zero_are_refused(criterion):
    with pytest.raises(ValueError, match="weight"):
        make(criterion).fit(*chain(4), sample_weight=np.zeros(4))


def test_weights_that_class_weight_makes_all_zero_are_refused():
    with pytest.raises(ValueError, match="weight"):
        make("gini", class_weight={0: 0, 1: 1}).fit(*chain(4), sample_weight=[1, 0, 1, 0])


@both_estimators
@pytest.mark.parametrize("bad", [NAN, None, INF, -INF])
@pytest.mark.parametrize("wrap", [list, np.array, lambda y: np.array(y, dtype=object)])
def test_a_bad_target_is_reported_with_its_row(criterion, bad, wrap):
    y = [0.0, 1.0] * 25
    y[37] = bad
    with pytest.raises(ValueError) as caught:
        make(criterion).fit(column(range(50)), wrap(y))
    assert_mentions(caught.value, "y", 37)


@pytest.mark.parametrize("bad", [NAN, None])
@pytest.mark.parametrize("wrap", [list, lambda y: np.array(y, dtype=object)])
def test_a_missing_value_among_text_labels_is_reported_with_its_row(bad, wrap):
    y = ["no", "yes"] * 25
    y[37] = bad
    with pytest.raises(ValueError) as caught:
        make("gini").fit(column(range(50)), wrap(y))
    assert_mentions(caught.value, "y", 37)


@every_criterion
@pytest.mark.parametrize(
    ("X", "y"),
    [
        pytest.param([[1.0, 2.0]], [7], id="one row"),
        pytest.param([[1, 2], [3, 4], [5, 6]], [7, 7, 7], id="one class"),
        pytest.param([[1, 2]] * 3, [7, 7, 10], id="constant"),
        pytest.param([[NAN, NAN]] * 3, [7, 7, 10], id="wholly missing"),
    ],
)
def test_nothing_to_split_gives_a_working_leaf(criterion, X, y):
    model = pickle.loads(pickle.dumps(make(criterion).fit(X, y)))
    rows = [[0, 0], [NAN, INF]]
    assert (model.get_depth(), model.get_n_leaves()) == (0, 1)
    assert_array_equal(model.apply(rows), [0, 0])
    assert_array_equal(model.decision_path(rows).toarray(), [[1], [1]])
    assert_array_equal(model.feature_importances_, [0, 0])
    assert_allclose(model.predict(rows), [np.mean(y) if criterion == "squared_error" else 7] * 2)


@every_criterion
def test_useless_columns_do_not_hide_a_useful_one(criterion):
    tree = fit_perfectly(criterion, [[NAN, 3, x] for x in range(4)], [0, 0, 1, 1])
    assert_array_equal(tree.feature, [2, -2, -2])


@both_estimators
@pytest.mark.parametrize(("X", "y"), [(np.empty((0, 3)), []), (np.empty((2, 0)), [0, 1]), ([], [])])
def test_fit_needs_rows_and_columns(criterion, X, y):
    with pytest.raises(ValueError):
        make(criterion).fit(X, y)


def test_no_rows_to_predict_give_empty_results():
    X, nothing = column(range(3)), np.empty((0, 1))
    classifier = make("gini").fit(X, ["a", "b", "c"])
    assert classifier.predict_proba(nothing).shape == (0, 3)
    assert classifier.predict(nothing).dtype == classifier.classes_.dtype
    for model in (classifier, make("squared_error").fit(X, [1, 2, 4])):
        assert model.predict(nothing).shape == model.apply(nothing).shape == (0,)
        assert model.decision_path(nothing).shape == (0, 5)


@every_criterion
def test_a_tree_of_depth_5000(criterion):
    X, y = chain(5001)
    tree = fit_perfectly(criterion, X, y)
    assert (tree.max_depth, tree.n_leaves) == (5000, 5001)


@both_estimators
def test_a_deep_tree_is_pruned_and_traced(criterion):
    X, y = chain(5001)
    model = make(criterion, ccp_alpha=1e-9).fit(X, y)
    assert model.decision_path(X[-1:]).sum() == 5001
    assert model.feature_importances_ == pytest.approx([1])
    assert make(criterion, ccp_alpha=0.1).fit(X, y).get_n_leaves() == 1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_2000_classes_in_6000_rows(criterion):
    rng = np.random.default_rng(0)
    y = rng.permutation(6000) % 2000
    X = np.column_stack([rng.normal(size=6000), rng.integers(10, size=6000), y + rng.random(6000)])
    model = make(criterion).fit(X, y)
    assert model.n_classes_ == 2000
    assert_array_equal(model.predict(X), y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X[:5]), np.eye(2000)[y[:5]])


@every_criterion
def test_subnormal_weights(criterion):
    X, y = column(range(4)), [1, 2, 1, 2]
    model = make(criterion, max_depth=5).fit(X, y, sample_weight=[1, 1e-308, 1e-308, 1e-308])
    assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() == 4


@pytest.mark.parametrize("light", [1e-9, 1e-13, 1e-15])
@pytest.mark.parametrize("is_upper_light", [False, True])
def test_a_light_side_of_a_large_node_is_cut_off(light, is_upper_light):
    is_upper = np.arange(4096) >= 2096
    weights = np.where(is_upper == is_upper_light, light, 1)
    model = rtree.DecisionTreeRegressor().fit(column(range(4096)), is_upper * 1.0, sample_weight=weights)
    assert model.get_n_leaves() == 2
    assert model.tree_.threshold[0] == 2095.5


def test_counts_that_differ_by_rounding_are_still_told_apart():
    y = np.where(np.arange(5000) < 2096, 0.3, 0.1 + 0.2)
    model = rtree.DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(column(range(5000)), y)
    assert model.get_n_leaves() == 2
