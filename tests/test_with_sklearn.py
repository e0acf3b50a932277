"""The estimators as members of scikit-learn's ecosystem."""

import numpy as np
import pytest
import rtree
import sklearn.exceptions
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_class_weight_classifiers,
    check_classifiers_train,
    parametrize_with_checks,
)
from support import assert_same_tree, both_estimators, make, table
from tables import mixed_frame, outputs

SINGLE_TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor", "ID3Classifier", "C45Classifier"]
OPTIMAL_TREES = ["OptimalTreeClassifier", "OptimalTreeRegressor"]


# Its checks give ID3 continuous columns.
@pytest.mark.filterwarnings("ignore::rtree.DataWarning", "ignore::rtree.UnknownLevelWarning")
@parametrize_with_checks([getattr(rtree, name)() for name in SINGLE_TREES + OPTIMAL_TREES])
def test_check_estimator(estimator, check):
    check(estimator)


class ScoredOptimalTree(rtree.OptimalTreeClassifier):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = False
        return tags


@pytest.mark.parametrize("check", [check_class_weight_classifiers, check_classifiers_train])
def test_an_optimal_tree_with_a_cost_for_leaves_meets_the_checks_of_scores(check):
    check("OptimalTreeClassifier", ScoredOptimalTree(ccp_alpha=1e-6))


def test_kinds_are_recognised():
    classifier, regressor = rtree.DecisionTreeClassifier(), rtree.DecisionTreeRegressor()
    assert isinstance(classifier, BaseEstimator) and is_classifier(classifier)
    assert isinstance(regressor, BaseEstimator) and is_regressor(regressor)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_shared_parameters_have_its_defaults(name):
    ours, theirs = getattr(rtree, name)().get_params(), getattr(sklearn.tree, name)().get_params()
    shared = ours.keys() & theirs.keys()
    assert shared >= theirs.keys() - {"categorical_features"}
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
def test_pipeline_passes_weights_and_missing_values_through(criterion):
    X, y = table(missing_share=0.1)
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


@both_estimators
def test_grid_search_routes_weights_through_a_pipeline(criterion):
    X, y = table()
    weights = np.arange(len(y)) % 3 + 1.0
    train, test = np.arange(200), np.arange(200, 300)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make(criterion).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        grid = {f"{pipeline.steps[-1][0]}__max_depth": [3]}
        search = GridSearchCV(pipeline, grid, cv=[(train, test)], error_score="raise")
        search.fit(X, y, sample_weight=weights)
    alone = make(criterion, max_depth=3).fit(X[train], y[train], weights[train])
    assert search.best_score_ == pytest.approx(alone.score(X[test], y[test], weights[test]))


WRAPPERS = {
    "Bagging classes": ("gini", lambda tree: ensemble.BaggingClassifier(tree, 4, random_state=0)),
    "Bagging numbers": ("squared_error", lambda tree: ensemble.BaggingRegressor(tree, 4, random_state=0)),
    "AdaBoost classes": ("gini", lambda tree: ensemble.AdaBoostClassifier(tree, n_estimators=4)),
    "AdaBoost numbers": (
        "squared_error",
        lambda tree: ensemble.AdaBoostRegressor(tree, n_estimators=4, random_state=0),
    ),
    "calibration": ("gini", lambda tree: CalibratedClassifierCV(tree, cv=3)),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_gives_what_it_gives_around_its_own_tree(name):
    criterion, wrap = WRAPPERS[name]
    X, y = table(600)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours, theirs = (
        wrap(make(criterion, library, max_depth=2, min_samples_leaf=30)).fit(X, y, sample_weight=weights)
        for library in (rtree, sklearn.tree)
    )
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-6)


@both_estimators
def test_inspection_gives_what_it_gives_for_its_own_tree(criterion):
    X, y = table(600)
    X = X.astype(np.float32)
    ours, theirs = (make(criterion, library, max_depth=3).fit(X, y) for library in (rtree, sklearn.tree))
    expected = partial_dependence(theirs, X, [0], method="brute", grid_resolution=9)
    assert_allclose(partial_dependence(ours, X, [0], grid_resolution=9).average, expected.average)
    found = [permutation_importance(model, X, y, n_repeats=2, random_state=0) for model in (ours, theirs)]
    assert_allclose(found[0].importances, found[1].importances, atol=1e-12)


@both_estimators
def test_its_graphviz_export_draws_our_tree_as_its_own(criterion):
    X, y = table(600)
    X = X.astype(np.float32)
    ours, theirs = (make(criterion, library, max_depth=2).fit(X, y) for library in (rtree, sklearn.tree))
    assert sklearn.tree.export_graphviz(ours, filled=True) == sklearn.tree.export_graphviz(
        theirs, filled=True
    )


def test_inspection_takes_text_and_missing_values():
    X, y = mixed_frame()
    X["x2"] = X["x2"].fillna("none")
    model = rtree.DecisionTreeRegressor(max_depth=5).fit(X, y)
    found = partial_dependence(model, X, ["x2"], categorical_features=["x2"])
    expected = [model.predict(X.assign(x2=level)).mean() for level in found.grid_values[0]]
    assert_allclose(found.average[0], expected)
    assert permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean.min() > 0


@pytest.mark.parametrize(
    "model",
    [
        *(getattr(rtree, name)() for name in rtree.__all__ if name.endswith(("Classifier", "Regressor"))),
        rtree.DecisionTreeClassifier(missing="error"),
    ],
    ids=repr,
)
def test_scikit_learn_before_1_6_gets_the_same_tags(model):
    old = {}
    for base in reversed(type(model).__mro__):  # as those versions gather them
        if hasattr(base, "_more_tags"):
            old |= base._more_tags(model)
    new = model.__sklearn_tags__()
    assert old["allow_nan"] == new.input_tags.allow_nan
    assert ("string" in old["X_types"], "sparse" in old["X_types"]) == (True, new.input_tags.sparse)
    assert old["multioutput"] == new.target_tags.multi_output
    assert old["multilabel"] == (is_classifier(model) and new.classifier_tags.multi_label)
