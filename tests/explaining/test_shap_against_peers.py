"""An imported model's SHAP values against those of its own library, and of the shap package."""

import lightgbm
import numpy as np
import pytest
import rtree
import xgboost
from engines import need_module
from foreign_cases import frame, target
from numpy.testing import assert_allclose
from sklearn import ensemble, tree

X, SIGNAL = frame()
NUMBERS = X.select_dtypes("number").drop(columns="tiny")


def assert_contributions(ours, theirs, tolerance):
    """`theirs` is rows x outputs x columns, with the expected value as one more column."""
    theirs = np.reshape(theirs, (len(X), -1, X.shape[1] + 1)).swapaxes(1, 2)
    assert_allclose(ours.shap_values(X).reshape(theirs[:, :-1].shape), theirs[:, :-1], 0, tolerance)
    assert_allclose(ours.expected_value_, theirs[0, -1], 0, tolerance)


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        ("number", {"boosting": "dart", "drop_rate": 0.5}),
        ("positive", {"objective": "tweedie"}),
        ("binary", {"objective": "binary", "bagging_freq": 1, "bagging_fraction": 0.5}),
        ("classes", {"objective": "multiclass", "num_class": 3}),
    ],
    ids=str,
)
def test_lightgbm(task, parameters):
    data = lightgbm.Dataset(X, target(SIGNAL, task), weight=np.arange(len(X)) % 3 + 1)
    booster = lightgbm.train(
        {"verbose": -1, "min_data_per_group": 5, "num_threads": 1} | parameters, data, 12
    )
    assert_contributions(rtree.from_lightgbm(booster), booster.predict(X, pred_contrib=True), 1e-12)


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        ("number", {"num_parallel_tree": 3, "subsample": 0.7}),
        ("positive", {"objective": "count:poisson"}),
        ("binary", {"objective": "binary:logistic"}),
        ("classes", {"objective": "multi:softprob", "num_class": 3}),
    ],
    ids=str,
)
def test_xgboost(task, parameters):
    data = xgboost.DMatrix(X, target(SIGNAL, task), enable_categorical=True, nthread=1)
    booster = xgboost.train({"nthread": 1} | parameters, data, 12)
    assert_contributions(rtree.from_xgboost(booster), booster.predict(data, pred_contribs=True), 2e-5)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (tree.DecisionTreeRegressor(), "number"),
        (tree.DecisionTreeClassifier(max_depth=6), "binary"),
        (ensemble.RandomForestClassifier(5, class_weight="balanced"), "classes"),
        (ensemble.ExtraTreesRegressor(5), "number"),
        (ensemble.GradientBoostingClassifier(n_estimators=10), "binary"),
        (ensemble.HistGradientBoostingRegressor(max_iter=10), "number"),
        (ensemble.HistGradientBoostingClassifier(max_iter=10), "classes"),
    ],
    ids=str,
)
def test_the_shap_package(model, task):
    rows = NUMBERS.fillna(0).to_numpy(np.float32)
    explainer = need_module("shap").TreeExplainer(
        model.set_params(random_state=0).fit(rows, target(SIGNAL, task))
    )
    ours, theirs = rtree.from_sklearn(model), explainer.shap_values(rows)
    assert ours.shap_values(rows).shape == theirs.shape
    assert_allclose(ours.shap_values(rows), theirs, 0, 1e-9)
    assert_allclose(ours.expected_value_, explainer.expected_value, 0, 1e-9)
