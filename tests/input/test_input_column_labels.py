"""Column labels that are not all text."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error")

VALUES, Y = np.array([[0, 1], [1, 0]] * 30), [0, 1] * 30
LABELS = {
    "mixed": ["a", 2020],
    "years": [2020, 2021],
    "from one": [1, 2],
    "floats": [0.5, np.nan],
    "booleans": [True, False],
    "tuples": pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]),
    "dates": pd.date_range("2020", periods=2, tz="Asia/Tokyo"),
    "intervals": pd.interval_range(0, 2),
    "alike as text": [2020, "2020"],
}


def frame(labels):
    return pd.DataFrame(VALUES, columns=labels)


def fit(labels):
    return rtree.DecisionTreeClassifier().fit(frame(labels), Y)


@pytest.mark.parametrize(
    "name", [name for name in rtree.__all__ if name.endswith(("Classifier", "Regressor"))]
)
def test_every_estimator_matches_by_label(name):
    X = frame(["a", 2020])
    model = getattr(rtree, name)().fit(X, Y)
    assert_array_equal(model.predict(X[[2020, "a"]]).round(), Y)
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_every_form_is_matched_by_label_even_after_saving(labels, tmp_path):
    model, swapped = fit(labels), frame(labels).iloc[:, ::-1]
    model.save(tmp_path / "model")
    series, records = [row for _, row in swapped.iterrows()], swapped.to_dict("records")
    in_two_orders = [row.iloc[::-1] if at % 3 else row for at, row in enumerate(series)]
    for each in (model, rtree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for X in (swapped, series, records, in_two_orders):
            assert_array_equal(each.predict(X), Y)
        predictor = pickle.loads(pickle.dumps(each.predictor()))
        assert list(map(predictor.predict_one, series[:2] + records[:2])) == [0, 1, 0, 1]


def test_series_rows_give_the_fit_their_labels():
    rows = [pd.Series({2020: 0, 2021: 1}), pd.Series({2021: 0, 2020: 1})]
    model = rtree.DecisionTreeClassifier().fit(rows, [0, 1])
    assert_array_equal(model.predict(frame([2020, 2021])[[2021, 2020]]), Y)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([2020, 2021], [2020.0, 2021.0]),
        ([2020, 2021], ["2020", "2021"]),
        (["2020", "2021"], [2020, 2021]),
        ([date(2020, 1, 1), date(2020, 1, 2)], pd.date_range("2020", periods=2)),
        (LABELS["dates"], LABELS["dates"].tz_convert("UTC")),
        (pd.interval_range(0, 2), pd.interval_range(0.0, 2.0)),
    ],
)
def test_a_label_matches_in_another_type(fitted, given):
    assert_array_equal(fit(fitted).predict(frame(given).iloc[:, ::-1]), Y)


@pytest.mark.parametrize("labels", [["a", "b"], ["a", 2020]])
def test_extra_columns_are_ignored(labels):
    X = frame(labels)
    X.insert(0, 1999, 5)
    assert_array_equal(fit(labels).predict(X), Y)


def test_validation_rows_are_matched_by_label():
    X = frame(["a", 2020])
    scores = [
        rtree.HistGradientBoostingClassifier(max_iter=3, early_stopping=True)
        .fit(X, Y, X_val=X_val, y_val=Y)
        .validation_score_
        for X_val in (X, X[[2020, "a"]])
    ]
    assert_array_equal(*scores)
    assert scores[1][-1] > scores[1][0]


def test_a_warm_start_of_boosting_matches_by_label():
    X = frame(["a", 2020])
    straight, resumed = (rtree.HistGradientBoostingRegressor(max_iter=n, warm_start=True) for n in (4, 2))
    resumed.fit(X, Y).set_params(max_iter=4).fit(X[[2020, "a"]], Y)
    assert_array_equal(resumed.predict(X), straight.fit(X, Y).predict(X))


def test_what_has_no_labels_goes_by_position():
    model, X = fit(["a", 2020]), frame(["a", 2020])
    records = [{"x1": second, "x0": first} for first, second in VALUES]
    for other in (VALUES, VALUES.tolist(), frame(None), frame(["x0", "x1"]), records):
        assert_array_equal(model.predict(other), Y)
    assert_array_equal(model.predict(list(X.itertuples(index=False))), Y)
    assert_array_equal(fit(None).predict(X), Y)
    assert fit(None).to_bytes() == rtree.DecisionTreeClassifier().fit(VALUES, Y).to_bytes()


def test_windows_of_a_series_go_by_position():
    series = pd.Series([0, 1] * 5)
    windows = [series.iloc[at : at + 2] for at in range(1, 9)]
    model = rtree.DecisionTreeClassifier().fit(windows, [1, 0] * 4)
    assert [model.predictor().predict_one(window) for window in windows] == [1, 0] * 4


@pytest.mark.parametrize(
    ("fitted", "given"),
    [([2019, 2020], [2020, 2021]), (["a", 2020], ["a", 2021]), ([1, 0], [0, 1]), ([0, 1], [1, 0])],
)
def test_other_labels_go_by_position_with_a_warning(fitted, given):
    with pytest.warns(rtree.DataWarning, match=f"labels {given[0]!r}, {given[1]}, .* by position"):
        assert_array_equal(fit(fitted).predict(frame(given)), Y)


@pytest.mark.parametrize(
    ("fitted", "given"), [(["a", 1, 2], [1, "b", "a"]), ([1, 2, 3], [2, 1, 4]), ([1, 1, 2], [2, 1, 1])]
)
def test_misplaced_labels_that_cannot_be_matched_are_refused(fitted, given):
    model = rtree.DecisionTreeClassifier().fit(pd.DataFrame(np.eye(3), columns=fitted), [0, 1, 2])
    assert_array_equal(model.predict(pd.DataFrame(np.eye(3), columns=fitted)), [0, 1, 2])
    with pytest.raises(ValueError, match=f"'{given[0]}' at position 0"):
        model.predict(pd.DataFrame(np.eye(3), columns=given))


def test_an_absent_key_is_named():
    model = fit(["a", 2020])
    with pytest.raises(ValueError, match="lacks the column '2020'"):
        model.predict([{"a": 1}])
    with pytest.raises(ValueError, match="Row 1 of X has no key 2020"):
        model.predict([{"a": 1, 2020: 0}, {"a": 1}])
