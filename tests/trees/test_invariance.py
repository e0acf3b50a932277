"""Changes to the data that must not change the tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SHAPE, STATISTICS, assert_same_tree, column, every_criterion, make, table

SPLITS = (*SHAPE, "threshold")
LIMITS = [{}, {"max_leaf_nodes": 40}, {"min_weight_fraction_leaf": 0.02}, {"ccp_alpha": 0.005}]


def uneven_weights(n_rows):
    return np.random.default_rng(1).integers(1, 5, n_rows).astype(float)


@every_criterion
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 0.1, 1e300])
def test_rescaled_features(criterion, scale):
    X, y = table(missing_share=0.05)
    scaled, plain = make(criterion).fit(X * scale, y), make(criterion).fit(X, y)
    assert_same_tree(scaled, plain, (*SHAPE, *STATISTICS))
    inner = plain.tree_.feature >= 0
    assert_allclose(scaled.tree_.threshold[inner] / scale, plain.tree_.threshold[inner], atol=1e-14)


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 0.1, -1, 1e9, 1e200])
@pytest.mark.parametrize("params", LIMITS[:2], ids=str)
def test_rescaled_targets(scale, params):
    X, y = table(n_targets=10, missing_share=0.05)
    scaled, plain = (make("squared_error", **params).fit(X, target) for target in (y * scale, y))
    assert_same_tree(scaled, plain, SPLITS)
    assert_allclose(scaled.predict(X) / scale, plain.predict(X), atol=1e-12)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("shift", [-7.5, 1e9, -1e12, 1e15])
@pytest.mark.parametrize("params", LIMITS, ids=str)
def test_shifted_targets(shift, params):
    X, y = table(n_targets=10, missing_share=0.05)
    shifted, plain = (make("squared_error", **params).fit(X, target) for target in (y + shift, y))
    assert_same_tree(shifted, plain, SPLITS)
    assert_allclose(shifted.tree_.impurity, plain.tree_.impurity, rtol=1e-9)


@every_criterion
@pytest.mark.parametrize("scale", [3, 0.1, 1e-300, 1e300])
@pytest.mark.parametrize("params", LIMITS, ids=str)
@pytest.mark.parametrize("even", [True, False], ids=["even", "uneven"])
def test_rescaled_weights(criterion, scale, params, even):
    X, y = table(missing_share=0.05)
    weights = np.ones(len(y)) if even else uneven_weights(len(y))
    scaled = make(criterion, **params).fit(X, y, sample_weight=weights * scale)
    plain = make(criterion, **params).fit(X, y, sample_weight=None if even else weights)
    assert_same_tree(scaled, plain, SPLITS)
    assert_allclose(scaled.tree_.weighted_n_node_samples / scale, plain.tree_.weighted_n_node_samples)
    assert_allclose(scaled.tree_.impurity, plain.tree_.impurity, atol=1e-12)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-12)
    assert_allclose(scaled.predict(X), plain.predict(X), atol=1e-12)


@every_criterion
def test_whole_weights_are_repeated_rows(criterion):
    X, y = table(missing_share=0.05)
    counts = uneven_weights(len(y)).astype(int)
    weighted = make(criterion).fit(X, y, sample_weight=counts)
    repeated = make(criterion).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_tree(weighted, repeated, ["feature", "threshold", "missing_go_to_left"])
    assert_array_equal(weighted.tree_.weighted_n_node_samples, repeated.tree_.n_node_samples)


@every_criterion
@pytest.mark.parametrize(
    "params",
    [*LIMITS, {"min_samples_leaf": 4}, {"min_samples_split": 9}, {"min_samples_leaf": 0.03}],
    ids=str,
)
def test_rows_of_no_weight_are_absent(criterion, params):
    X, y = table(missing_share=0.05)
    weights = uneven_weights(len(y)) - 1
    kept = weights > 0
    weighted = make(criterion, **params).fit(X, y, sample_weight=weights)
    dropped = make(criterion, **params).fit(X[kept], y[kept], sample_weight=weights[kept])
    assert_same_tree(weighted, dropped, (*SPLITS, "weighted_n_node_samples"))
    assert_allclose(weighted.tree_.value, dropped.tree_.value, atol=1e-12)


def test_an_outlier_of_no_weight_costs_no_precision():
    model = make("squared_error").fit(column(range(5)), [1e300, 1, 1, 3, 3], sample_weight=[0, 1, 1, 1, 1])
    assert_allclose(model.tree_.value.ravel(), [2, 1, 3])
    assert_allclose(model.tree_.impurity, [1, 0, 0])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_of_no_weight_keeps_its_label(class_weight):
    model = make("gini", class_weight=class_weight).fit(column([0, 1, 4]), list("abc"), [1, 0, 1])
    assert list(model.classes_) == list("abc")
    assert_array_equal(model.predict_proba(column([2, 2.1])), [[1, 0, 0], [0, 0, 1]])


@every_criterion
@pytest.mark.parametrize("n_rows", [300, 20_000])
@pytest.mark.parametrize("spread", [0, 1, 4], ids=lambda spread: f"weights within 1e{spread}")
def test_a_mirrored_column_never_beats_its_original(criterion, n_rows, spread):
    """The mirror's sums run the other way, so they round differently."""
    X, y = table(n_rows, 4, missing_share=0.05)
    rng = np.random.default_rng(1)
    if criterion == "squared_error":
        y = y + rng.normal(1000, 1, n_rows)
    weights = 0.1 * 10 ** rng.uniform(-spread, spread, n_rows)
    model = make(criterion).fit(np.hstack([X, -X]), y, sample_weight=weights)
    assert list(model.used_features_) == [0, 1, 2, 3]


@every_criterion
def test_shuffled_rows(criterion):
    X, y = table(2000, missing_share=0.05)
    rng = np.random.default_rng(1)
    weights, order = rng.uniform(0.1, 1, len(y)), rng.permutation(len(y))
    shuffled = make(criterion).fit(X[order], y[order], sample_weight=weights[order])
    assert_same_tree(shuffled, make(criterion).fit(X, y, sample_weight=weights), SPLITS)
