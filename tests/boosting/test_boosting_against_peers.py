"""Boosting against scikit-learn's, and against a second-order booster written out in full."""

import numpy as np
import pytest
import rtree
from boosting_cases import answers, booster, both_tasks, every_link, every_sklearn_loss, numbers, weights_for
from numpy.testing import assert_allclose
from sklearn import config_context, ensemble
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

NAMES = ["HistGradientBoostingClassifier", "HistGradientBoostingRegressor"]


def assert_agree(loss, X, y, weights=None, **params):
    """On the training rows, as the two place a cut differently between values that a node lacks."""
    ours, theirs = (booster(loss, each).set_params(**params).fit(X, y, weights) for each in (rtree, ensemble))
    assert_allclose(answers(ours, X), answers(theirs, X), atol=1e-5, rtol=1e-5)
    return ours, theirs


@every_sklearn_loss
@pytest.mark.parametrize("missing_share", [0, 0.15])
@pytest.mark.parametrize("l2", [0, 5.0])
def test_weighted_predictions_are_sklearns(loss, missing_share, l2):
    X, y = numbers(loss, missing_share=missing_share, n_values=40)
    if loss in ("absolute_error", "quantile"):  # where it has a row that is predicted exactly pull upwards
        models = (
            booster(loss, each, l2_regularization=l2).fit(X, y, weights_for(y)) for each in (rtree, ensemble)
        )
        ours, theirs = (mean_pinball_loss(y, each.predict(X), alpha=each.quantile or 0.5) for each in models)
        assert ours == pytest.approx(theirs, rel=0.02)
    else:
        assert_agree(loss, X, y, weights_for(y), l2_regularization=l2)


@every_sklearn_loss
def test_unweighted_predictions_are_sklearns(loss):
    # Few leaves and rounds, since gradients of two values soon tie in gain.
    params = {"max_iter": 4, "max_leaf_nodes": 4}
    if loss == "quantile":  # without weights it interpolates, which agrees with counting only at the median
        params["quantile"] = 0.5
    assert_agree(loss, *numbers(loss, 2000, n_values=40), **params)


@both_tasks
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 3, "max_leaf_nodes": None},
        {"min_samples_leaf": 90, "max_leaf_nodes": None},
        {"learning_rate": 0.7, "max_leaf_nodes": 15},
        {"interaction_cst": "no_interactions"},
        {"interaction_cst": "pairwise", "max_leaf_nodes": 12},
        {"interaction_cst": [[0, 1], [1, 2]], "max_leaf_nodes": 12},
        {"interaction_cst": [{0}], "max_leaf_nodes": 12},
    ],
    ids=str,
)
def test_growth_options_mean_what_sklearns_do(loss, params):
    X, y = numbers(loss, n_values=40)
    assert_agree(loss, X, y, weights_for(y), **params)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 1: 2.0}])
def test_class_weights_and_raw_scores_are_sklearns(class_weight):
    X, y = numbers("multiclass", n_values=40)
    ours, theirs = assert_agree("binary", X, y == 2, weights_for(y), class_weight=class_weight)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@every_sklearn_loss
def test_losses_by_round_are_sklearns(loss):
    X, y = numbers(loss, n_values=40)
    weights = weights_for(y)
    validation = {"X_val": X[:200], "y_val": y[200:400], "sample_weight_val": weights[400:]}
    params = {"max_iter": 12, "early_stopping": True, "n_iter_no_change": 3}
    ours, theirs = (
        booster(loss, each, **params).fit(X, y, weights, **validation) for each in (rtree, ensemble)
    )
    assert (ours.n_iter_, ours.n_trees_per_iteration_) == (theirs.n_iter_, theirs.n_trees_per_iteration_)
    assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-5)
    assert_allclose(ours.validation_score_, theirs.validation_score_, atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "scoring"),
    [
        ("binary", "roc_auc"),
        ("binary", None),
        ("multiclass", "neg_log_loss"),
        ("multiclass", "f1_macro"),
        ("poisson", "neg_mean_absolute_error"),
        ("squared_error", None),
    ],
)
def test_scorers_by_round_are_sklearns(loss, scoring):
    X, y = numbers(loss, n_values=40)
    params = {"early_stopping": True, "validation_fraction": None, "scoring": scoring}
    ours, theirs = assert_agree(loss, X, y, weights_for(y), **params)
    assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-5)


def newton_tree(X, gradients, hessians, depth, l2, least_rows):
    """Each row's step in the best tree of this depth, found by trying every cut."""

    def score(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2)

    sides = [column <= value for column in X.T for value in column] if depth else []
    sides = [side for side in sides if least_rows <= side.sum() <= len(X) - least_rows]
    best = max(sides, key=lambda side: score(side) + score(~side), default=None)
    steps = np.full(len(X), -gradients.sum() / (hessians.sum() + l2))
    if best is not None and score(best) + score(~best) > score(slice(None)):
        for rows in (best, ~best):
            steps[rows] = newton_tree(X[rows], gradients[rows], hessians[rows], depth - 1, l2, least_rows)
    return steps


def newton_boost(loss, X, y, weights, n_rounds, rate, **tree):
    wanted = np.eye(y.max() + 1)[y] if loss == "multiclass" else y[:, None]
    link, inverse, curvature = {
        "squared_error": (lambda m: m, lambda s: s, np.ones_like),
        "poisson": (np.log, np.exp, lambda m: m),
        "binary": (lambda m: np.log(m / (1 - m)), lambda s: 1 / (1 + np.exp(-s)), lambda m: m * (1 - m)),
        "multiclass": (np.log, lambda s: np.exp(s) / np.exp(s).sum(1, keepdims=True), lambda m: m * (1 - m)),
    }[loss]
    scores = np.tile(link(np.average(wanted, 0, weights)), (len(y), 1))
    for _ in range(n_rounds):
        means = inverse(scores)
        gradients = zip((means - wanted).T * weights, curvature(means).T * weights, strict=True)
        scores += rate * np.column_stack([newton_tree(X, *each, **tree) for each in gradients])
    return inverse(scores)


@every_link
def test_exact_splits_are_those_of_a_plain_booster(loss):
    X, y = numbers(loss, 300)
    weights = weights_for(y)
    params = {
        "max_iter": 3,
        "learning_rate": 0.5,
        "max_depth": 2,
        "l2_regularization": 2,
        "min_samples_leaf": 7,
    }
    model = booster(loss, max_bins=None, **params).fit(X, y, weights)
    expected = newton_boost(loss, X, y, weights, 3, 0.5, depth=2, l2=2, least_rows=7)
    assert_allclose(answers(model, X).reshape(len(y), -1)[:, -expected.shape[1] :], expected, atol=1e-6)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_tweedie_takes_the_newton_steps_of_sklearns_deviance(power):
    X, y = numbers("tweedie", 300)
    weights, shift = weights_for(y), 1e-3
    scores = np.full(len(y), np.log(np.average(y, weights=weights)))
    deviances = np.vectorize(
        lambda label, score: mean_tweedie_deviance([label], [np.exp(score)], power=power)
    )
    for _ in range(2):
        below, here, above = (weights * deviances(y, scores + each) / 2 for each in (-shift, 0, shift))
        gradients = (above - below) / (2 * shift), (above - 2 * here + below) / shift**2
        scores += 0.3 * newton_tree(X, *gradients, depth=2, l2=2, least_rows=20)
    params = {"max_iter": 2, "learning_rate": 0.3, "max_depth": 2, "l2_regularization": 2, "max_bins": None}
    model = booster("tweedie", tweedie_variance_power=power, **params).fit(X, y, weights)
    assert_allclose(model.predict(X), np.exp(scores), rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults_are_sklearns(name):
    ours, theirs = getattr(rtree, name)().get_params(), getattr(ensemble, name)().get_params()
    added = {"subsample": 1.0, "max_delta_step": "auto", "min_child_weight": "auto"}
    if name.endswith("Regressor"):
        added["tweedie_variance_power"] = 1.5
    else:
        added["cost_matrix"] = None
    assert ours == theirs | added | {"handle_unknown": "warn", "ordinal_features": None, "n_jobs": None}


@parametrize_with_checks([getattr(rtree, name)() for name in NAMES])
def test_check_estimator(estimator, check):
    check(estimator)


@both_tasks
def test_a_pipeline_routes_validation_rows(loss):
    X, y = numbers(loss)
    with config_context(enable_metadata_routing=True):
        model = booster(loss).set_fit_request(X_val=True, y_val=True)
        make_pipeline(StandardScaler(), model).fit(X, y, X_val=X, y_val=y)
        assert len(model.validation_score_) == 9
        assert not hasattr(clone(model), "n_iter_")
