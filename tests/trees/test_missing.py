"""NaN under the "separate" and "error" policies, in cases small enough to work out on paper."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import assert_mentions, assert_same_tree, both_estimators, column, every_criterion, make, table

NAN, INF = math.nan, math.inf


@every_criterion
@pytest.mark.parametrize(
    ("x", "y", "threshold", "goes_first"),
    [
        pytest.param([1, 2, 3, NAN, NAN], [0, 0, 0, 1, 1], INF, False, id="known against missing"),
        pytest.param([1, 1, NAN], [0, 0, 1], INF, False, id="one known value"),
        pytest.param([1, INF, NAN], [0, 0, 1], INF, False, id="infinity is known"),
        pytest.param([1, 2, 3, NAN], [0, 1, 1, 0], 1.5, True, id="with the low values"),
        pytest.param([1, 2, 3, NAN], [0, 0, 1, 1], 2.5, False, id="with the high values"),
        pytest.param([1, 2, NAN, NAN], [0, 1, 0, 1], 1.5, False, id="a tie goes second"),
        pytest.param([1, 2, 3, NAN], [0, 1, 0, 0], 1.5, True, id="the lower cut before the second branch"),
        pytest.param([1, 2, 3], [0, 0, 1], 2.5, True, id="unseen, first is heavier"),
        pytest.param([1, 2, 3], [0, 1, 1], 1.5, False, id="unseen, second is heavier"),
        pytest.param([1, 2], [0, 1], 1.5, True, id="unseen, equally heavy"),
    ],
)
def test_where_missing_rows_go(criterion, x, y, threshold, goes_first):
    model = make(criterion, max_depth=1).fit(column(x), y)
    assert (model.tree_.threshold[0], model.tree_.missing_go_to_left[0]) == (threshold, goes_first)
    assert_array_equal(model.apply(column([NAN, -INF])), [1 if goes_first else 2, 1])


@both_estimators
def test_heaviest_means_by_weight_and_not_by_rows(criterion):
    model = make(criterion).fit(column([1, 2, 3]), [0, 0, 1], sample_weight=[1, 1, 2.5])
    assert model.predict([[NAN]]) == [1]


@both_estimators
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_nan_of_either_sign_is_one_kind_of_missing_value(criterion, dtype):
    X = column([1, 2, NAN, -NAN], dtype)
    model = make(criterion).fit(X, [0, 0, 1, 2])
    assert_array_equal(model.apply(X), [1, 1, 2, 2])


@both_estimators
def test_none_in_a_list_is_missing(criterion):
    X = [[1], [2], [3], [None], [None]]
    model = make(criterion).fit(X, [0, 0, 0, 1, 1])
    assert_array_equal(model.predict(X), [0, 0, 0, 1, 1])
    assert model.predict([[NAN]]) == [1]


@both_estimators
def test_error_policy_names_the_column_in_fit(criterion):
    X, y = table()
    X[37, 4] = NAN
    with pytest.raises(ValueError) as caught:
        make(criterion, missing="error").fit(X, y)
    assert_mentions(caught.value, "x4", "missing")


@both_estimators
@pytest.mark.parametrize("method", ["predict", "apply", "decision_path"])
@pytest.mark.parametrize(("row", "name"), [([NAN, 5], "x0"), ([0, NAN], "x1")], ids=["used", "unused"])
def test_error_policy_checks_every_column_at_predict(criterion, method, row, name):
    model = make(criterion, missing="error").fit([[0, 5], [1, 5]], [0, 1])
    with pytest.raises(ValueError) as caught:
        getattr(model, method)([[0, 5], row])
    assert_mentions(caught.value, name)


@both_estimators
def test_error_policy_accepts_complete_data_and_infinities(criterion):
    X, y = table()
    X[:2, 0] = INF, -INF
    model = make(criterion, missing="error").fit(X, y)
    assert_same_tree(model, make(criterion).fit(X, y), ["feature", "threshold", "value"])
    assert_array_equal(model.predict(X), y)
