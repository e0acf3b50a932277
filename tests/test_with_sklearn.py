"""The estimators as members of scikit-learn's ecosystem."""

import numpy as np
import pytest
import rtree
import sklearn.exceptions
import sklearn.tree
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_same_tree, both_estimators, make, table


@parametrize_with_checks([rtree.DecisionTreeClassifier(), rtree.DecisionTreeRegressor()])
def test_check_estimator(estimator, check):
    check(estimator)


def test_kinds_are_recognised():
    classifier, regressor = rtree.DecisionTreeClassifier(), rtree.DecisionTreeRegressor()
    assert isinstance(classifier, BaseEstimator) and is_classifier(classifier)
    assert isinstance(regressor, BaseEstimator) and is_regressor(regressor)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_shared_parameters_have_its_defaults(name):
    ours, theirs = getattr(rtree, name)().get_params(), getattr(sklearn.tree, name)().get_params()
    shared = ours.keys() & theirs.keys()
    assert shared >= theirs.keys() - {"splitter", "monotonic_cst", "categorical_features"}
    for key in shared - {"categorical_features"}:
        assert ours[key] == theirs[key], key


@both_estimators
def test_clone_copies_the_parameters_and_not_the_fit(criterion):
    X, y = table()
    model = make(criterion, max_depth=4, max_features=2, random_state=3, n_jobs=2).fit(X, y)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    assert not hasattr(copy, "tree_")
    assert_same_tree(copy.fit(X, y), model)


@both_estimators
def test_pipeline_passes_weights_and_gaps_through(criterion):
    X, y = table(gaps=0.1)
    weights = np.arange(len(y)) % 3 + 1
    pipeline = make_pipeline(StandardScaler(), make(criterion, max_depth=4))
    pipeline.fit(X, y, **{f"{pipeline.steps[-1][0]}__sample_weight": weights})
    alone = make(criterion, max_depth=4).fit(X, y, sample_weight=weights)
    assert_array_equal(pipeline.predict(X), alone.predict(X))


@both_estimators
def test_grid_search_finds_that_iris_needs_more_than_a_stump(criterion):
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    search = GridSearchCV(make(criterion), {"max_depth": [1, 3]}, error_score="raise").fit(X[order], y[order])
    assert search.best_estimator_.get_depth() == 3
    assert search.best_score_ > 0.85


@both_estimators
@pytest.mark.parametrize("method", ["predict", "apply", "decision_path", "get_depth", "get_n_leaves"])
def test_use_before_fit_is_caught_under_either_name(criterion, method):
    args = [] if method.startswith("get_") else [[[1.0]]]
    with pytest.raises(rtree.NotFittedError) as caught:
        getattr(make(criterion), method)(*args)
    assert isinstance(caught.value, sklearn.exceptions.NotFittedError)
