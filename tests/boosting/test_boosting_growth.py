"""Bins, categories, subsampling, constraints, weights and odd tables."""

import numpy as np
import pandas as pd
import pytest
import rtree
import scipy.sparse
from boosting_cases import (
    CLASSES,
    LOSSES,
    answers,
    booster,
    both_tasks,
    every_loss,
    frame,
    numbers,
    weights_for,
)
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, column

ONE_FULL_TREE = {"max_iter": 1, "learning_rate": 1, "max_leaf_nodes": None, "min_samples_leaf": 1}


def one_tree(**params):
    return booster("squared_error", **ONE_FULL_TREE | params)


@pytest.mark.parametrize(("max_bins", "n_bins"), [(2, 2), (10, 10), (250, 250), (500, 500), (None, 1000)])
def test_bins_hold_equal_numbers_of_rows(max_bins, n_bins):
    x = np.exp(np.linspace(0, 20, 1000))
    predicted = one_tree(max_bins=max_bins).fit(column(x), np.arange(1000)).predict(column(x))
    assert_allclose(predicted, np.arange(1000).reshape(n_bins, -1).mean(1).repeat(1000 // n_bins), atol=1e-4)


def test_bins_hold_equal_weights():
    x, weights = np.arange(100), np.repeat([3, 1], [25, 75])
    predicted = one_tree(max_bins=2).fit(column(x), x, weights).predict(column(x))
    assert np.flatnonzero(np.diff(predicted)).tolist() == [24]


def test_missing_values_and_infinities_are_binned_apart():
    x = column([-np.inf] * 50 + list(range(100)) + [np.inf] * 50 + [np.nan] * 50)
    y = np.repeat([1.0, 2, 3, 4, 5], 50)
    assert_allclose(one_tree(max_bins=4).fit(x, y).predict(x), y, atol=1e-6)


def test_close_values_in_a_frame_stay_apart():
    X = pd.DataFrame({"close": 1 + 1e-12 * (np.arange(40) % 2), "text": "a"})
    y = np.arange(40) % 2
    assert_allclose(one_tree(max_iter=3, learning_rate=0.5).fit(X, y).predict(X), (y - 0.5) * 0.875 + 0.5)


@both_tasks
def test_an_unseen_level_goes_as_a_missing_value(loss):
    X, y = frame(loss)
    model = booster(loss).fit(X, y)
    with pytest.warns(rtree.UnknownLevelWarning, match="town"):
        assert_array_equal(answers(model, X.assign(town="z")), answers(model, X.assign(town=None)))
    with pytest.raises(ValueError, match="town"):
        model.set_params(handle_unknown="error").predict(X.assign(town="z"))


def test_subsample_is_the_share_of_rows_and_each_round_draws_anew():
    x, y = column(np.arange(2000)), np.random.default_rng(0).normal(size=2000)
    model = one_tree(max_iter=2, max_bins=None, subsample=0.3, random_state=0).fit(x, y)
    first, second = (np.isclose(stage, y, rtol=0, atol=1e-6) for stage in model.staged_predict(x))
    assert first.mean() == pytest.approx(0.3, abs=0.04)
    assert second[~first].mean() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    "params", [{"subsample": 0.5}, {"max_features": 0.5}, {"early_stopping": True}], ids=str
)
def test_random_state_fixes_the_draws(params):
    X, y = numbers("binary")
    models = [booster("binary", random_state=seed, **params).fit(X, y) for seed in (1, 1, 2, None, None)]
    assert models[0].to_bytes() == models[1].to_bytes()
    assert len({answers(model, X).tobytes() for model in models}) == 4


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "multiclass"])
@pytest.mark.parametrize(
    "params", [{}, {"subsample": 0.6, "l2_regularization": 3, "max_bins": None}], ids=str
)
def test_predictions_are_monotonic(loss, params):
    X, y = numbers(loss, missing_share=0.1)

    def least_rise(constraints, feature, direction):
        model = booster(loss, max_iter=20, max_leaf_nodes=20, min_samples_leaf=3, random_state=0, **params)
        model.set_params(monotonic_cst=constraints).fit(X, y)
        grid = X[:60].repeat(80, axis=0)
        grid[:, feature] = np.tile(np.linspace(-2.1, 2.1, 80), 60)
        rises = direction * np.diff(answers(model, grid).reshape(60, 80, -1)[..., -1])
        assert rises.max() > 0
        return rises.min()

    for feature, direction in [(0, 1), (1, -1)]:
        assert least_rise({"x0": 1, "x1": -1}, feature, direction) >= 0
        assert least_rise(None, feature, direction) < 0


@every_loss
def test_weights_count_rows(loss):
    X, y = numbers(loss, 300)
    counts = np.random.default_rng(2).integers(0, 4, len(y))
    model = booster(loss, min_samples_leaf=1, l2_regularization=4, max_bins=16, max_iter=4)
    weighted = answers(model.fit(X, y, counts), X)
    assert_allclose(weighted, answers(model.fit(X.repeat(counts, 0), y.repeat(counts)), X), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "params", "arguments"),
    [
        ("sample_weight", {}, {"sample_weight": 1e17}),
        ("sample_weight", {"class_weight": {0: 10, 1: 10}}, {"sample_weight": 1e308}),
        ("class_weight", {"class_weight": {0: 1e17, 1: 1}}, {}),
        ("sample_weight_val", {}, {"X_val": [[0] * 4], "y_val": [0], "sample_weight_val": 1e19}),
    ],
)
def test_too_much_weight_is_refused(name, params, arguments):
    with pytest.raises(ValueError) as caught:
        booster("binary", **params).fit(*numbers("binary"), **arguments)
    assert_mentions(caught.value, name, "1e+18")


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_scale_of_the_target_does_not_matter(scale):
    X, y = numbers("squared_error")
    plain, scaled = (booster("squared_error").fit(X, y * each) for each in (1, scale))
    assert_allclose(scaled.predict(X) / scale, plain.predict(X), atol=1e-6)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("n_rows", [1, 50])
def test_one_class(n_rows):
    X, _ = numbers("binary", n_rows)
    model = booster("binary").fit(X, ["only"] * n_rows)
    assert model.predict(X).tolist() == ["only"] * n_rows
    assert_array_equal(model.predict_proba(X), np.ones((n_rows, 1)))
    assert_array_equal(next(model.staged_predict_proba(X)), np.ones((n_rows, 1)))
    assert_array_equal(model.feature_importances_, np.zeros(4))
    assert rtree.Predictor.from_bytes(model.to_bytes()).predict_proba_one(X[0]) == (1.0,)


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss not in CLASSES])
def test_one_row(loss):
    assert_allclose(booster(loss, subsample=0.1).fit([[1, "a"]], [3]).predict([[2, "a"]]), [3])


def test_a_class_without_weight_is_never_predicted():
    X, y = numbers("multiclass")
    model = booster("multiclass").fit(X, y, y != 1)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(X)[:, 1].max() < 1e-9


@every_loss
def test_threads_change_nothing(loss):
    X, y = frame(loss, 30_000)
    params = {"max_iter": 3, "max_leaf_nodes": 31, "subsample": 0.8, "max_features": 0.6, "random_state": 0}
    files = {
        booster(loss, n_jobs=n_jobs, **params).fit(X, y, weights_for(y)).to_bytes() for n_jobs in (1, 2, 3)
    }
    assert len(files) == 1


@both_tasks
@pytest.mark.parametrize("max_bins", [None, 16])
def test_a_sparse_matrix_gives_the_model_of_its_dense_copy(loss, max_bins):
    X, y = numbers(loss)
    X[np.abs(X) < 1.2] = 0
    X[:, 3] = np.abs(X[:, 3]).round()
    params = {"categorical_features": [3], "early_stopping": True, "random_state": 0, "max_bins": max_bins}
    dense, sparse = (booster(loss, **params).fit(each, y) for each in (X, scipy.sparse.csr_array(X)))
    assert_allclose(answers(sparse, scipy.sparse.csc_array(X)), answers(dense, X))
    assert_allclose(sparse.validation_score_, dense.validation_score_)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", "huber"),
        ("loss", "log_loss"),
        ("loss", object()),
        ("interaction_cst", "triples"),
        ("interaction_cst", [0, 1]),
        ("interaction_cst", [[0, 4]]),
        ("interaction_cst", [["size"]]),
        ("tweedie_variance_power", 1),
        ("tweedie_variance_power", 2.0),
        ("max_delta_step", -1),
        ("max_delta_step", None),
        ("min_child_weight", "none"),
        ("min_child_weight", np.inf),
        ("quantile", None),
        ("quantile", 1.0),
        ("learning_rate", 0),
        ("learning_rate", np.inf),
        ("max_iter", 0),
        ("max_leaf_nodes", 1),
        ("max_depth", 0),
        ("min_samples_leaf", 0.5),
        ("l2_regularization", -1),
        ("max_features", 2),
        ("max_bins", 1),
        ("monotonic_cst", [1]),
        ("warm_start", "yes"),
        ("early_stopping", "always"),
        ("scoring", 3),
        ("scoring", "acuracy"),
        ("validation_fraction", 1.0),
        ("validation_fraction", 600),
        ("n_iter_no_change", 0),
        ("tol", np.nan),
        ("verbose", -1),
        ("random_state", "seed"),
        ("subsample", 0),
        ("subsample", 1.5),
        ("handle_unknown", "skip"),
        ("n_jobs", 0),
    ],
)
def test_a_bad_or_absent_option_is_refused_by_name(name, value):
    with pytest.raises(ValueError) as caught:
        booster("quantile", early_stopping=True).set_params(**{name: value}).fit(*numbers("quantile"))
    assert_mentions(caught.value, name)


def test_unsuitable_targets_are_refused():
    X, y = numbers("multiclass")
    with pytest.raises(ValueError, match="multiclass"):
        booster("multiclass", monotonic_cst=[1, 0, 0, 0]).fit(X, y)
    with pytest.raises(ValueError, match="several targets"):
        booster("squared_error").fit(X, np.column_stack([y, y]))
    with pytest.raises(ValueError, match="poisson"):
        booster("poisson").fit(X, y - 1)
    with pytest.raises(ValueError, match="y_val"):
        booster("poisson").fit(X, y, X_val=X, y_val=y - 1)


@pytest.mark.parametrize(
    ("loss", "y", "fault"),
    [
        ("gamma", [1, 0], "row 1"),
        ("gamma", [-1, 1], "row 0"),
        ("tweedie", [0, -1], "row 1"),
        ("tweedie", [0, 0], "y"),
    ],
)
def test_a_deviance_refuses_targets_outside_its_range(loss, y, fault):
    with pytest.raises(ValueError) as caught:
        booster(loss).fit([[0], [1]], y)
    assert_mentions(caught.value, loss, fault)


@every_loss
@pytest.mark.parametrize("params", [{}, {"max_features": 0.4, "subsample": 0.8, "random_state": 0}], ids=str)
def test_columns_that_may_not_interact_never_share_a_path(loss, params):
    X, y = frame(loss)

    def paths(groups):
        model = booster(loss, max_leaf_nodes=16, interaction_cst=groups, **params).fit(X, y)
        found = set()
        for tree in model._fitted.trees:
            features, waiting = tree.features(), [(0, frozenset())]
            while waiting:
                node, path = waiting.pop()
                found.add(path)
                _, children = tree.split(node) or (None, [])
                waiting += [(child, path | {X.columns[features[node]]}) for child, _ in children]
        return {path for path in found if len(path) > 1}

    assert frozenset(X.columns) in paths(None)
    assert paths([["size", "town"]]) == paths([[1, 0], [2]]) == {frozenset(["size", "town"])}
    assert paths("no_interactions") == set()
    assert set(map(len, paths("pairwise"))) == {2}


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson", "gamma"])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("y_of_missing", [1, 9])
def test_missing_values_have_no_place_in_a_monotonic_order(loss, direction, y_of_missing):
    x, y = column([0, direction, np.nan]), np.array([5, 6, y_of_missing])
    model = booster(loss, max_iter=200, monotonic_cst=[direction]).fit(x.repeat(100, 0), y.repeat(100))
    assert_allclose(model.predict(x), y, atol=0.01)
