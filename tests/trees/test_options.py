"""What holds under every option: invariance, cross-validated pruning, saving, and clear refusals."""

import pickle

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from option_cases import OPTIONS, build, every_option, flat_outputs, with_option
from scipy.special import xlogy
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from tables import every_policy, mixed_frame


def sample(option, n_rows=150, **params):
    X, y = mixed_frame(n_rows, levels=(3, 14), n_targets=6)
    model, y = with_option(option, y, handle_unknown="ignore", **params)
    return model, X, y, np.random.default_rng(0).choice([0.25, 1, 1, 2, 3], n_rows)


def assert_same_splits(actual, expected):
    assert_array_equal(actual.tree_.feature, expected.tree_.feature)
    assert_allclose(actual.tree_.n_node_samples, expected.tree_.n_node_samples)


@every_option
@every_policy
def test_saving_and_pickling_keep_the_model(option, missing, tmp_path):
    model, X, y, weights = sample(option, missing=missing, max_depth=6)
    model.fit(X, y, weights).save(tmp_path / "model")
    for copy in (rtree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_array_equal(flat_outputs(copy, X), flat_outputs(model, X))
        assert_array_equal(copy.tree_.impurity, model.tree_.impurity)
    assert_array_equal(rtree.Predictor.load(tmp_path / "model").predict(X), model.predict(X))


@every_option
@pytest.mark.parametrize("scale", [1e-150, 0.1, 1e150])
def test_rescaling_gives_the_same_splits(option, scale):
    model, X, y, weights = sample(option)
    plain = clone(model).fit(X, y, weights)
    assert_same_splits(model.fit(X, y, weights * scale), plain)
    assert_same_splits(model.fit(X.assign(x0=X.x0 * scale), y, weights), plain)
    if not is_classifier(model):
        assert_same_splits(model.fit(X, y * scale, weights), plain)
        assert_allclose(model.predict(X) / scale, plain.predict(X), atol=1e-12)


@pytest.mark.parametrize(
    "option", ["absolute_error", "monotonic numbers", "several numbers", "several medians"]
)
def test_shifting_the_target_gives_the_same_splits(option):
    model, X, y, weights = sample(option)
    assert_same_splits(clone(model).fit(X, y + 1e9, weights), model.fit(X, y, weights))


@every_option
def test_rows_of_no_weight_are_as_if_absent(option):
    model, X, y, weights = sample(option)
    if is_classifier(model):
        model.set_params(class_weight="balanced")
    kept = np.arange(len(y)) % 4 > 0
    without = clone(model).fit(X[kept], y[kept], weights[kept])
    assert_same_splits(model.fit(X, y, weights * kept), without)
    assert_allclose(flat_outputs(model, X), flat_outputs(without, X))


@every_option
def test_threads_change_nothing(option):
    model, X, y, weights = sample(option, 20_000, max_depth=4, min_samples_leaf=600)
    one, many = (model.set_params(n_jobs=n_jobs).fit(X, y, weights).to_bytes() for n_jobs in (1, 3))
    assert one == many


def losses(model, X, y):
    found = model.predict(X)
    if is_classifier(model):
        each = found != y
    elif model.criterion == "poisson":
        each = xlogy(y, y / found) - y + found
    else:
        each = np.abs(found - y) ** (1 if model.criterion == "absolute_error" else 2)
    return each.reshape(len(y), -1).mean(axis=1)


@pytest.mark.parametrize("option", OPTIONS)
def test_cross_validation_scores_by_the_criterions_own_loss(option):
    model, X, y, weights = sample(option, 90, max_depth=3, categorical_features=[2, 3])
    X, folds = X.to_numpy(), list(KFold(3).split(y))
    table = clone(model).set_params(ccp_alpha="cv", cv=folds).fit(X, y, weights).cv_table_
    assert len(table["alpha"]) > 2
    expected = []
    for alpha in [*np.sqrt(table["alpha"][:-1]) * np.sqrt(table["alpha"][1:]), 1e300]:
        model.set_params(ccp_alpha=alpha)
        each = [losses(model.fit(X[fit], y[fit], weights[fit]), X[out], y[out]) for fit, out in folds]
        expected.append(np.average(np.concatenate(each), weights=weights))
    assert_allclose(table["cv_error"], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, -2, 3], None, "negative.*poisson.*-2.0 in row 1"),
        ([0, 0, 0], None, "not positive.*poisson"),
        ([0, 0, 5], [1, 1, 0], "not positive.*poisson"),
        ([[1, 0], [2, 0], [3, 0]], None, "every target"),
    ],
)
def test_poisson_refuses_what_cannot_be_counts(y, weights, message):
    with pytest.raises(ValueError, match=message):
        build("poisson").fit([[0], [1], [2]], y, weights)


def test_poisson_never_predicts_zero():
    X = np.arange(8)[:, None]
    assert_allclose(build("poisson").fit(X, [0, 0, 0, 2, 6, 6, 6, 6]).predict(X), [0.5] * 4 + [6, 6, 6, 6])


@pytest.mark.parametrize(("weights", "median"), [(None, 2.5), ([1, 1, 1, 3], 6.5), ([1, 1, 1, 4], 10)])
def test_a_leaf_gives_the_weighted_median(weights, median):
    assert build("absolute_error").fit([[0]] * 4, [1, 2, 3, 10], weights).predict([[0]]) == [median]
