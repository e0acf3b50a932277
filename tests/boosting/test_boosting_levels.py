"""Columns of many levels: their signal is learned, and their noise is not."""

import numpy as np
import pandas as pd
import pytest
import rtree
from boosting_cases import booster, numbers
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

ONE_FULL_TREE = {"max_iter": 1, "learning_rate": 1, "max_leaf_nodes": None, "min_samples_leaf": 1}


def names(codes):
    return [f"n{code}" for code in codes]


def test_one_split_parts_any_number_of_levels():
    codes = np.arange(7200) % 600
    y = np.random.default_rng(0).integers(2, size=600)[codes]
    X = pd.DataFrame({"level": names(codes)})
    model = booster("squared_error", **ONE_FULL_TREE | {"max_leaf_nodes": 2, "max_bins": 4})
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize(("n_rows", "is_learned"), [(9, False), (11, True)])
def test_rare_levels_are_not_told_apart(n_rows, is_learned):
    counts = [100, 30, n_rows, n_rows]
    X, y = np.repeat(list("abcd"), counts)[:, None], np.repeat([0, 1, 0, 1], counts)
    a, b, c, d = booster("squared_error", **ONE_FULL_TREE).fit(X, y).predict([["a"], ["b"], ["c"], ["d"]])
    assert a < b and (c < d if is_learned else c == d)


def test_levels_of_many_rows_and_a_low_mean_are_told_apart():
    counts, means = [1000, 1000, 100, 100], [100, 200, 1, 5]
    model = booster("poisson", max_iter=200).fit(
        np.repeat(list("abyz"), counts)[:, None], np.repeat(means, counts)
    )
    assert_allclose(model.predict([[level] for level in "abyz"]), means, rtol=0.01)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson", "gamma"])
@pytest.mark.parametrize("n_levels", [200, 1000])
def test_a_noise_column_does_not_spoil_a_regression(loss, n_levels):
    X, y = numbers(loss, 6000)
    X = pd.DataFrame(X, columns=list("abcd"))
    noisy = X.assign(noise=names(np.random.default_rng(1).integers(n_levels, size=len(y))))

    def held_out_error(X):
        model = rtree.HistGradientBoostingRegressor(loss=loss, handle_unknown="ignore")
        return model.fit(X[:4000], y[:4000]).evaluate(X[4000:], y[4000:]).rmse

    assert held_out_error(noisy) < 1.02 * held_out_error(X)


def weak_signal(n_levels, level_effect):
    """100,000 rows whose class depends a little on four numbers, and by this much on a level."""
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(100_000, 4)), rng.integers(n_levels, size=100_000)
    effect = level_effect * rng.normal(size=n_levels)[codes]
    log_odds = X[:, 0] / 2 + np.sin(2 * X[:, 1]) / 2 + X[:, 2] * X[:, 3] / 3 + effect - 1
    y = rng.logistic(size=len(X)) < log_odds
    return pd.DataFrame(X, columns=list("abcd")).assign(level=names(codes)), y, log_odds


def fit_and_auc(X, y):
    model = rtree.HistGradientBoostingClassifier(early_stopping=False, handle_unknown="ignore")
    model.fit(X[:70_000], y[:70_000])
    return model, roc_auc_score(y[70_000:], model.predict_proba(X[70_000:])[:, 1])


@pytest.mark.parametrize("n_levels", [50, 500, 4000])
def test_a_noise_column_costs_little_auc_or_room(n_levels):
    X, y, _ = weak_signal(n_levels, 0)
    (plain, plain_auc), (noisy, noisy_auc) = fit_and_auc(X[list("abcd")], y), fit_and_auc(X, y)
    assert noisy_auc > plain_auc - 0.01
    assert noisy.feature_importances_[-1] < 0.25
    assert len(noisy.to_bytes()) < 2 * len(plain.to_bytes())


@pytest.mark.parametrize("n_levels", [50, 500])
def test_levels_that_carry_signal_give_nearly_the_best_auc(n_levels):
    X, y, log_odds = weak_signal(n_levels, 0.7)
    assert fit_and_auc(X, y)[1] > roc_auc_score(y[70_000:], log_odds[70_000:]) - 0.015
