"""A `Predictor` of a large ensemble keeps no trees, and must answer and pickle as if it did."""

import pickle

import numpy as np
import pytest
import rtree
from numpy.testing import assert_array_equal
from shaping_cases import loans

FOREST = {"n_estimators": 40, "random_state": 0, "handle_unknown": "ignore"}
BOOSTING = {"max_iter": 60, "max_leaf_nodes": 700, "min_samples_leaf": 1, "handle_unknown": "ignore"}


@pytest.mark.parametrize(
    ("model", "has_trees"),
    [
        (rtree.RandomForestClassifier(**FOREST, cost_matrix={"lost": {"paid": 4}}, oob_score=True), False),
        (rtree.RandomForestRegressor(**FOREST), False),
        (rtree.HistGradientBoostingRegressor(**BOOSTING), False),
        (rtree.RandomForestRegressor(**FOREST, missing="surrogate"), True),
    ],
    ids=lambda each: type(each).__name__,
)
def test_it_answers_as_its_estimator_before_and_after_pickling(model, has_trees):
    X, labels, numbers, _ = loans(6000)
    model.fit(X, labels if hasattr(model, "predict_proba") else numbers)
    X = loans(500, seed=1, missing_share=0.3)[0]
    X.loc[::5, "job"] = "unseen"
    predictor = rtree.Predictor.from_bytes(model.to_bytes())
    copy = pickle.loads(pickle.dumps(predictor))
    for own, restored in zip(model._fitted.trees, copy._fitted.model.trees(), strict=True):
        assert restored.impurities().any() == has_trees
        assert_array_equal(restored.thresholds(), own.thresholds())
        assert has_trees or np.array_equal(
            restored.rows(), own.rows() if "Boosting" in repr(model) else own.weights()
        )
    for each in (predictor, copy):
        assert repr(each) == repr(model.predictor())
        for method in {"predict", "predict_proba", "apply"} & set(dir(model)):
            expected = getattr(model, method)(X)
            assert_array_equal(getattr(each, method)(X), expected)
            assert_array_equal(list(map(getattr(each, f"{method}_one"), X.to_dict("records"))), expected)


def test_so_does_a_forest_of_too_few_trees_to_repay_quantizing_in_time():
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    model = rtree.RandomForestRegressor(2, random_state=0).fit(X, X.sum(axis=1))
    predictor = rtree.Predictor.from_bytes(model.to_bytes())
    assert not predictor._fitted.trees[0].impurities().any()
    assert_array_equal(predictor.predict(X[:999] + 0.1), model.predict(X[:999] + 0.1))
