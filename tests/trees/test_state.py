"""A fitted model through copying, refitting and failure."""

import contextlib
import copy
import math
import pickle

import numpy as np
import pytest
import rtree
from numpy.testing import assert_array_equal
from support import ARRAYS, assert_same_tree, both_estimators, make, table


def assert_same_model(actual, expected, X):
    assert_same_tree(actual, expected)
    assert_array_equal(actual.predict(X), expected.predict(X))
    for name in ("n_features_in_", "max_features_", "feature_importances_", "used_features_"):
        assert_array_equal(getattr(actual, name), getattr(expected, name), err_msg=name)
    for name in ("classes_", "n_classes_"):
        assert_array_equal(getattr(actual, name, None), getattr(expected, name, None), err_msg=name)


@both_estimators
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_holds_the_whole_model(criterion, protocol):
    X, y = table(missing_share=0.1)
    model = make(criterion, ccp_alpha=0.003).fit(X, y, sample_weight=np.linspace(0.1, 2, len(y)))
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert restored.get_params() == model.get_params()
    assert_same_model(restored, model, X)


@both_estimators
def test_an_unfitted_model_pickles(criterion):
    restored = pickle.loads(pickle.dumps(make(criterion, max_depth=3)))
    assert restored.max_depth == 3
    with pytest.raises(rtree.NotFittedError):
        restored.predict([[0]])


@both_estimators
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_outlives_a_refit_of_the_original(criterion, duplicate):
    X, y = table()
    model = make(criterion).fit(X, y)
    kept = duplicate(model)
    model.fit(X[:, :2], y + 5)
    assert_same_model(kept, make(criterion).fit(X, y), X)


@both_estimators
def test_a_refit_forgets_the_earlier_fit(criterion):
    X, y = table(n_columns=3, n_targets=2, seed=1)
    model, fresh = make(criterion).fit(*table()), make(criterion).fit(X, y)
    assert model.tree_.node_count != fresh.tree_.node_count
    assert len(model.feature_importances_) == 6
    assert_same_model(model.fit(X, y), fresh, X)


FAILURES = {
    "parameter": ({"max_depth": -1}, {}),
    "class weight": ({"class_weight": {7: -1, 8: 1}}, {}),
    "missing value": ({"missing": "error"}, {"X": [[0], [math.nan]]}),
    "target": ({}, {"y": [7, math.nan]}),
    "length": ({}, {"y": [7, 8, 9]}),
    "negative weight": ({}, {"sample_weight": [1, -1]}),
    "no weight": ({}, {"sample_weight": [0, 0]}),
}


@pytest.mark.parametrize(
    ("criterion", "failure"),
    [("gini", name) for name in FAILURES]
    + [("squared_error", name) for name in FAILURES if name != "class weight"],
)
def test_a_failed_fit_changes_nothing(criterion, failure):
    params, arguments = FAILURES[failure]
    X, y = table(missing_share=0.1)
    fitted, unfitted = make(criterion).fit(X, y), make(criterion)
    for model in (fitted, unfitted):
        with pytest.raises(ValueError):
            model.set_params(**params).fit(**{"X": [[0], [1]], "y": [7, 8], **arguments})
    assert_same_model(fitted, make(criterion).fit(X, y), X)
    with pytest.raises(rtree.NotFittedError):
        unfitted.predict(X)


@both_estimators
def test_writing_to_a_result_cannot_change_the_model(criterion):
    X, y = table()
    model = make(criterion).fit(X, y)
    for array in [model.predict(X), *(getattr(model.tree_, name) for name in ARRAYS)]:
        with contextlib.suppress(ValueError):  # read-only is as good as a copy
            array[...] = 0
    assert_same_model(model, make(criterion).fit(X, y), X)


def test_the_view_of_the_tree_cannot_be_assigned_to():
    view = make("gini").fit(*table(30)).tree_
    with pytest.raises(AttributeError, match="read-only"):
        view.threshold = view.threshold + 1


def test_the_pruning_path_leaves_a_random_state_for_the_fit():
    X, y = table(60)
    asked, fresh = (make("gini", max_features=1, random_state=np.random.RandomState(0)) for _ in range(2))
    asked.cost_complexity_pruning_path(X, y)
    assert_same_tree(asked.fit(X, y), fresh.fit(X, y))
