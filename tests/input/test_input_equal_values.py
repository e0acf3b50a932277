"""Equal values match, and distinct ones that merge or nearly match draw a warning."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error")

Tree = rtree.DecisionTreeClassifier
TWO_ROWS = [[0], [1]]


def test_bins_with_a_missing_value_match_as_records(tmp_path):
    X = pd.DataFrame({"age": pd.cut([5, 15, 25, np.nan], [0, 10, 20, 30])})
    forms, y = (X, X.to_dict("records"), X.astype(object), X.to_numpy()), [0, 1, 2, 3]
    for fitted in forms[:2]:
        Tree().fit(fitted, y).save(tmp_path / "model")
        predictor = rtree.Predictor.load(tmp_path / "model")
        for given in forms:
            assert_array_equal(predictor.predict(given), y)
        assert list(map(predictor.predict_one, forms[1])) == y


ZONED = pd.date_range("2020", periods=3, tz="UTC")
EQUAL_BREAKS = pytest.mark.parametrize(
    "breaks",
    [
        ([0, 1, 2], [-0.0, 1.0, 2.0]),
        ([0.0, 1e16, 1e17], [0, 10**16, 10**17]),
        (ZONED, ZONED.tz_convert("CET")),
    ],
)


@EQUAL_BREAKS
def test_equal_intervals_match_as_levels(breaks):
    fitted, given = (pd.DataFrame({"c": pd.IntervalIndex.from_breaks(each)}) for each in breaks)
    assert_array_equal(Tree().fit(fitted, [0, 1]).predict(given), [0, 1])


@EQUAL_BREAKS
def test_equal_intervals_match_as_classes(breaks):
    fitted, given = (pd.IntervalIndex.from_breaks(each) for each in breaks)
    assert Tree().fit(TWO_ROWS, fitted).score(TWO_ROWS, given) == 1
    forest = rtree.RandomForestClassifier(1, bootstrap=False, warm_start=True).fit(TWO_ROWS, fitted)
    assert forest.set_params(n_estimators=2).fit(TWO_ROWS, given).score(TWO_ROWS, fitted) == 1


@pytest.mark.parametrize("other", [pd.Interval(0.0, 1.0, "left"), pd.Interval(0.0, 1.5), "(0.0, 1.0]"])
def test_what_is_not_an_equal_interval_stays_unseen(other):
    model = Tree(handle_unknown="error").fit([[pd.Interval(0, 1)], [pd.Interval(1, 2)]], [0, 1])
    with pytest.raises(ValueError, match="not seen in fit"):
        model.predict([[other]])


@pytest.mark.parametrize("name", [name for name in rtree.__all__ if name.endswith("Classifier")])
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, pa.array])
def test_classes_that_nearly_match(name, form):
    X, y = [[0], [1], [2]], form(["good", "Good", " good "])
    with pytest.warns(rtree.DataWarning, match="^y has classes that differ only in case") as caught:
        model = getattr(rtree, name)().fit(X, y)
    assert (len(caught), len(model.classes_)) == (1, 3)
    assert model.score(X, y) > 0


@pytest.mark.parametrize("other", ["good\0", "go\u200bod", "\ufeffgood"])
def test_text_that_differs_by_an_invisible_character(other):
    with pytest.warns(rtree.DataWarning, match="^y has classes that differ only"):
        Tree().fit(TWO_ROWS, ["good", other])
    with pytest.warns(rtree.DataWarning, match="'x0' has levels that differ only"):
        Tree().fit([["good"], [other]], [0, 1])


def test_classes_that_nearly_match_in_one_of_several_targets():
    with pytest.warns(rtree.DataWarning, match="Column 'b' of y has classes"):
        Tree().fit(TWO_ROWS, pd.DataFrame({"a": ["yes", "no"], "b": ["yes", "yes "]}))


@pytest.mark.parametrize("y", [pd.Categorical(["good", "Good"]), ["Aa", "aa"]])
def test_declared_classes_and_short_codes_may_differ_in_case(y):
    assert Tree().fit(TWO_ROWS, y).score(TWO_ROWS, y) == 1


NEAR = np.datetime64("2020-01-01", "ns") + np.array([0, 10])
NEAR_TIMES = pa.array([10**12, 10**12 + 10], pa.time64("ns"))
MERGING = {
    "numpy": NEAR.reshape(-1, 1),
    "big-endian": NEAR.astype(">M8[ns]").reshape(-1, 1),
    "numpy scalars": [[each] for each in NEAR],
    "pandas": pd.DataFrame({"t": [*NEAR, None]}).iloc[:2],
    "zoned": pd.DataFrame({"t": pd.DatetimeIndex(NEAR, tz="CET")}),
    "periods": pd.DataFrame({"t": pd.DatetimeIndex(NEAR).to_period("ns")}),
    "records": pd.DataFrame({"t": NEAR}).to_dict("records"),
    "categorical": pd.DataFrame({"t": pd.Categorical(NEAR)}),
    "polars": pl.DataFrame({"t": NEAR}),
    "arrow": pa.table({"t": NEAR}),
    "arrow dictionary": pa.table({"t": pa.array(NEAR).dictionary_encode()}),
    "durations": pd.DataFrame({"t": NEAR - np.datetime64(0, "ns")}),
    "far dates": [[dt.datetime(9000, 1, 1, microsecond=each)] for each in (0, 1)],
    "far microseconds": np.array([[-(2**55)], [-(2**55) - 1]], "M8[us]"),
}
MERGING_AS_LEVELS = {
    "half a microsecond": pd.DataFrame({"t": NEAR[0] + np.array([0, 500])}),
    "short durations": pd.DataFrame({"t": NEAR - NEAR[0]}),
    "arrow times": pa.table({"t": NEAR_TIMES}),
    "polars times": pl.DataFrame({"t": NEAR_TIMES}),
}


@pytest.mark.parametrize("X", MERGING.values(), ids=MERGING)
@pytest.mark.parametrize("listed", ["from_dtype", [0]])
def test_timestamps_that_merge(X, listed):
    with pytest.warns(rtree.DataWarning, match="Column '(t|x0)' has distinct values that merge"):
        assert Tree(categorical_features=listed).fit(X, [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize("X", MERGING_AS_LEVELS.values(), ids=MERGING_AS_LEVELS)
def test_values_that_merge_only_as_levels(X):
    assert Tree().fit(X, [0, 1]).get_n_leaves() == 2
    with pytest.warns(rtree.DataWarning, match="distinct values that merge"):
        assert rtree.ID3Classifier().fit(X, [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize("y", [pd.DatetimeIndex(NEAR, tz="UTC"), list(pd.DatetimeIndex(NEAR)), NEAR_TIMES])
def test_classes_that_merge(y):
    with pytest.warns(rtree.DataWarning, match="^y has distinct values that merge"):
        assert Tree().fit(TWO_ROWS, y).n_classes_ == 1


def test_classes_that_numpy_keeps_apart_are_scored_and_weighted_apart():
    model = Tree().fit(TWO_ROWS, NEAR)
    assert (model.score(TWO_ROWS, NEAR), model.score(TWO_ROWS, NEAR[::-1])) == (1, 0)
    weighted = Tree(class_weight={NEAR[0]: 1, NEAR[1]: 3}).fit([[0], [0]], NEAR)
    assert_array_equal(weighted.predict_proba([[0]]), [[0.25, 0.75]])


@pytest.mark.parametrize(
    "values",
    [
        NEAR[0] + np.array([1, 1, 5001, "NaT"], "m8[ns]"),
        np.array(["2020", "9999", "9999", "NaT"], "M8[us]"),
        np.ma.array(NEAR[0] + np.array([0, 10, 5000, 5000]), mask=[0, 1, 0, 0]),
        np.array([dt.date(2020, 1, 1), dt.datetime(2020, 1, 1), NEAR[0], dt.date(2021, 1, 1)], object),
    ],
)
@pytest.mark.parametrize("listed", [None, [0]])
def test_values_that_stay_apart_draw_no_warning(values, listed):
    assert Tree(categorical_features=listed).fit(values.reshape(-1, 1), [0, 0, 1, 1]).get_n_leaves() > 1


def test_a_fault_in_a_table_of_targets_names_y():
    with pytest.raises(ValueError, match="Row 1 of y has 1 values"):
        Tree().fit(TWO_ROWS, [[0, 1], [0]])
    with pytest.raises(ValueError, match=r"^y has duplicate column names"):
        Tree().fit(TWO_ROWS, pd.DataFrame([[0, 1], [1, 0]], columns=["a", "a"]))
