"""Steps that neither overshoot nor vanish: rare classes, large counts, ties and uneven weights."""

import numpy as np
import pytest
import rtree
from boosting_cases import CLASSES, LOSSES, answers, booster, every_loss, numbers
from numpy.testing import assert_allclose
from sklearn import metrics
from support import column

Classifier, Regressor = rtree.HistGradientBoostingClassifier, rtree.HistGradientBoostingRegressor
FLAG = column([0, 1])
ONE_STEP = {"max_iter": 1, "learning_rate": 1}
UNGUARDED = {"max_delta_step": 0, "min_child_weight": 0}


def test_a_flag_that_marks_a_rare_class_gets_its_share():
    X, y = FLAG.repeat([4960, 40], 0), np.repeat([0, 1, 0, 1], [4957, 3, 20, 20])
    assert_allclose(Classifier().fit(X, y).predict_proba(FLAG)[:, 1], [3 / 4960, 0.5], rtol=0.1)


def test_a_hundred_small_classes_are_learned():
    rng, y = np.random.default_rng(0), np.arange(100).repeat(12)
    X = 10 * rng.normal(size=(100, 5))[y] + rng.normal(size=(1200, 5))
    assert Classifier(min_samples_leaf=5, max_iter=20).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("n_rows", [8980, 90_000])
def test_a_few_huge_targets_get_their_mean(loss, n_rows):
    small = np.resize([0.05, 0.15] if loss == "gamma" else np.arange(10) == 0, n_rows)
    X, y = FLAG.repeat([n_rows, 20], 0), np.append(small, np.full(20, 1000))
    # Gamma's Newton steps upwards are never above 1.
    model = Regressor(loss=loss, max_iter=150 if loss == "gamma" else 100, early_stopping=False)
    assert_allclose(model.fit(X, y).predict(FLAG), [0.1, 1000], rtol=0.05)


@pytest.mark.parametrize("quantile", [None, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("sign", [1, -1])
def test_rows_that_are_predicted_exactly_do_not_hide_the_others(quantile, sign):
    X = FLAG.repeat([120, 80], 0)
    model = Regressor(loss="quantile" if quantile else "absolute_error", quantile=quantile)
    assert_allclose(model.fit(X, sign * 10 * X[:, 0]).predict(FLAG), [0, sign * 10], atol=0.01)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_groups_on_one_side_of_their_prediction_are_parted(quantile):
    X = column(range(5)).repeat(100, 0)
    model = Regressor(loss="quantile", quantile=quantile).fit(X, 10 * X[:, 0])
    assert_allclose(model.predict(X), 10 * X[:, 0], atol=0.01)


@pytest.mark.parametrize("heavy", [100, 1000])
@pytest.mark.parametrize("by_class", [True, False])
def test_light_rows_are_learned_beside_many_heavy_ones(heavy, by_class):
    X, y = FLAG.repeat([5000, 50], 0), np.append(np.arange(5000) % 10 == 0, np.ones(50))
    weights = np.where(y if by_class else X[:, 0], 1, heavy)
    assert Classifier().fit(X, y, weights).predict_proba(FLAG)[1, 1] > 0.95


def test_weights_too_light_for_any_split_get_a_warning():
    X, y = FLAG.repeat([4960, 40], 0), np.repeat([0, 1, 0, 1], [4957, 3, 20, 20])
    with pytest.warns(rtree.DataWarning, match="sample_weight"):
        Classifier().fit(X, y, np.full(5000, 1 / 5000))


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_the_only_positive_row_is_never_held_out(loss):
    X, y = column(np.arange(200) % 2), np.append(5, np.zeros(199))
    for seed in range(10):
        model = Regressor(loss=loss, early_stopping=True, validation_fraction=0.5, random_state=seed)
        assert model.fit(X, y).predict(FLAG)[0] > 0.02


def test_one_heavy_row_does_not_hide_the_rest():
    x = np.resize([-1.0, 1.0], 400)
    model = Regressor(**ONE_STEP).fit(column(x), x, np.append(1e12, np.ones(399)))
    assert_allclose(model.predict([[-1], [1]]), [-1, 1], rtol=1e-6)


def test_one_huge_target_does_not_hide_the_rest():
    x = np.arange(400) % 4
    model = Regressor(min_samples_leaf=1, learning_rate=1, max_iter=3).fit(
        column([*x, 9]), np.append(x, 1e12)
    )
    assert_allclose(model.predict(column(range(4))), range(4), atol=1e-3)


def first_steps(y, sample_weight=None, **params):
    """The two leaves of one round of Poisson boosting, each with a hessian of 40 times the mean of y."""
    model = Regressor(loss="poisson", **ONE_STEP | params)
    return np.log(model.fit(FLAG.repeat(40, 0), np.repeat(y, 40), sample_weight).predict(FLAG) / np.mean(y))


def test_max_delta_step_bounds_a_step_before_the_learning_rate():
    assert_allclose(first_steps([1, 3], max_delta_step=0), [-0.5, 0.5])
    assert_allclose(first_steps([1, 3], max_delta_step=0.2), [-0.2, 0.2])
    assert_allclose(first_steps([1, 3], max_delta_step=0.2, learning_rate=0.5), [-0.1, 0.1])


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss not in CLASSES])
def test_max_delta_step_holds_for_every_regression(loss):
    X, y = FLAG.repeat(40, 0), np.repeat([1.0, 100.0], 40)
    scores = booster(loss, max_delta_step=0.01, **ONE_STEP).fit(X, y).predict(FLAG)
    difference = np.diff(np.log(scores) if loss in ("poisson", "gamma", "tweedie") else scores)[0]
    assert 0.0099 < difference < 0.0201


def test_min_child_weight_is_the_least_hessian_of_a_branch():
    assert_allclose(first_steps([1, 3], min_child_weight=79.9), [-0.5, 0.5])
    assert_allclose(first_steps([1, 3], min_child_weight=80.1), [0, 0], atol=1e-9)
    assert_allclose(first_steps([1, 3], 2.0, min_child_weight=159.9), [-0.5, 0.5])
    with pytest.warns(rtree.DataWarning, match="hessian of 0.001"):
        assert_allclose(first_steps([1, 3], 1e-5, min_child_weight=0), [0, 0], atol=1e-9)


@every_loss
@pytest.mark.parametrize("scale", [2.0**-4, 2.0**30])
def test_the_safeguards_do_not_depend_on_the_scale_of_the_weights(loss, scale):
    X, y = numbers(loss)
    plain, scaled = (booster(loss, learning_rate=1).fit(X, y, each) for each in (None, scale))
    assert_allclose(answers(scaled, X), answers(plain, X), atol=1e-6)


@every_loss
def test_the_safeguards_hardly_change_a_fit_that_behaves(loss):
    X, y = numbers(loss, 3000)
    guarded, plain = (booster(loss, max_iter=40, **each).fit(X, y) for each in ({}, UNGUARDED))
    assert_allclose(*(losses_by_round(each, X, y, np.ones(len(y))) for each in (guarded, plain)), rtol=0.01)


def awkward_fit(loss, seed):
    """A model and its data, with rare classes or heavy tails, and often skewed weights."""
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([30, 200, 1000])
    X = rng.normal(size=(n_rows, 3)).round(rng.choice([0, 2]))
    X[:, 2] = rng.random(n_rows) < rng.choice([0.02, 0.3])
    signal = X[:, 0] + 4 * X[:, 2] + rng.choice([0, 1]) * rng.normal(size=n_rows)
    if loss in CLASSES:
        n_classes = 2 if loss == "binary" else rng.choice([3, 10, 30, 100])
        ranks = (signal.argsort().argsort() + 1) / n_rows
        y = (ranks ** rng.choice([1, 8, 100]) * (n_classes - 0.5)).astype(int)
    else:
        y = np.exp(signal * rng.choice([0.3, 1, 3]))
        if loss != "gamma":
            y[1:] *= rng.random(n_rows - 1) < rng.choice([0.03, 0.5, 1])
    weights = 10 ** (rng.choice([0, 1, 3]) * rng.normal(size=n_rows).clip(-3, 3))
    params = {
        "learning_rate": rng.choice([0.1, 0.5, 1.0]),
        "min_samples_leaf": rng.choice([1, 5, 20]),
        "max_leaf_nodes": rng.choice([2, 31]),
    }
    if loss == "tweedie":
        params["tweedie_variance_power"] = rng.uniform(1.01, 1.99)
    return booster(loss, max_iter=15, **params), X, y, weights


def losses_by_round(model, X, y, weights):
    """The baseline's loss, then each round's, worked out apart from the core."""
    if model.loss == "log_loss":
        wanted = np.searchsorted(model.classes_, y)
        assert np.isfinite(model.decision_function(X)).all()
        baseline = np.tile(np.bincount(wanted, weights) / weights.sum(), (len(y), 1))
        stages = [baseline, *model.staged_predict_proba(X)]
        return [np.average(-np.log(each[np.arange(len(y)), wanted]), weights=weights) for each in stages]
    if model.loss in ("absolute_error", "quantile"):
        share = model.quantile or 0.5
        baseline = y[y.argsort()][np.searchsorted(weights[y.argsort()].cumsum(), share * weights.sum())]
        measure, arguments = metrics.mean_pinball_loss, {"alpha": share}
    else:
        powers = {"squared_error": 0, "poisson": 1, "gamma": 2, "tweedie": model.tweedie_variance_power}
        baseline = np.average(y, weights=weights)
        measure, arguments = metrics.mean_tweedie_deviance, {"power": powers[model.loss]}
    stages = [np.full(len(y), baseline), *model.staged_predict(X)]
    return [measure(y, each, sample_weight=weights, **arguments) for each in stages]


@every_loss
def test_no_round_is_worse_than_the_baseline(loss):
    for seed in range(60):
        model, X, y, weights = awkward_fit(loss, seed)
        baseline, *rounds = losses_by_round(model.fit(X, y, weights), X, y, weights)
        assert np.isfinite(rounds).all() and max(rounds) <= baseline * (1 + 1e-9) + 1e-15, seed
