"""Awkward tables, through `fit` and `predict`."""

import datetime as dt
import json
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_array_equal
from support import assert_mentions, both_estimators, make
from tables import both_splits, every_policy, mixed_frame, nodes, root

pytestmark = pytest.mark.filterwarnings("error")

NAN = math.nan
COLOURS = ["r", "g", "b", "r"]


def polars_frame(values, dtype=lambda pl: None):
    pl = pytest.importorskip("polars")
    return pl.DataFrame({"colour": pl.Series(values, dtype=dtype(pl))})


def arrow_table(values, dictionary=False):
    pa = pytest.importorskip("pyarrow")
    return pa.table({"colour": pa.array(values).dictionary_encode() if dictionary else values})


def pandas_frame(values, dtype=None):
    return pd.DataFrame({"colour": pd.Series(values, dtype=dtype)})


TEXT_FORMS = {
    "dicts": lambda values: [{"colour": value} for value in values],
    "pandas text": pandas_frame,
    "pandas object": lambda values: pandas_frame(values, object),
    "pandas string": lambda values: pandas_frame(values, "string"),
    "pandas Categorical": lambda values: pandas_frame(values, pd.CategoricalDtype(list("zrgb"))),
    "pandas ordered": lambda values: pandas_frame(values, pd.CategoricalDtype(list("rgb"), ordered=True)),
    "polars text": polars_frame,
    "polars Categorical": lambda values: polars_frame(values, lambda pl: pl.Categorical),
    "polars Enum": lambda values: polars_frame(values, lambda pl: pl.Enum(list("grzb"))),
    "Arrow text": arrow_table,
    "Arrow dictionary": lambda values: arrow_table(values, dictionary=True),
}
every_form = pytest.mark.parametrize("form", TEXT_FORMS.values(), ids=TEXT_FORMS)


@both_estimators
@every_form
def test_one_split_isolates_the_middle_level(criterion, form):
    model = make(criterion).fit(form(COLOURS), [0, 1, 0, 0])
    assert model.get_n_leaves() == 2
    assert root(model)["rule"] == {"feature": "colour", "kind": "subset", "levels": [["b", "r"], ["g"]]}
    assert list(model.categories_[0]) == ["b", "g", "r"]


@every_form
def test_levels_and_missing_values_are_matched_by_value_in_any_other_form(form):
    model = make("gini").fit(form([*COLOURS, None]), ["red", "green", "blue", "red", "none"])
    for name, other in TEXT_FORMS.items():
        assert list(model.predict(other(["g", None, "r", "b"]))) == ["green", "none", "red", "blue"], name


@pytest.mark.parametrize("dtype", [object, str])
def test_a_text_array(dtype):
    X = np.array(COLOURS, dtype).reshape(-1, 1)
    model = make("gini").fit(X, [0, 1, 2, 0])
    assert_array_equal(model.predict(X[::-1]), [0, 2, 1, 0])
    assert root(model)["rule"]["feature"] == "x0"
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("missing_value", [None, NAN, pd.NA, pd.NaT], ids=repr)
@pytest.mark.parametrize("known", ["a", 1.5, True, dt.date(2020, 1, 1)], ids=repr)
def test_every_kind_of_missing_value_is_read(missing_value, known):
    model = make("gini").fit(pandas_frame([known, known, missing_value], object), [0, 0, 1])
    assert root(model)["missing"] == {"kind": "branch", "branch": 1}
    assert_array_equal(model.predict([{"colour": value} for value in (None, known, NAN)]), [1, 0, 1])


def test_a_masked_entry_is_missing():
    X = np.ma.masked_array([[1], [2], [1], [2]], [[0], [0], [1], [1]])
    model = make("gini").fit(X, [0, 0, 1, 1])
    assert_array_equal(model.predict(X), [0, 0, 1, 1])
    assert root(model)["rule"]["threshold"] == "inf"


@pytest.mark.parametrize("form", [lambda values: pandas_frame(values, object), polars_frame, arrow_table])
def test_numbers_after_many_missing_values(form):
    X, y = form([None] * 200 + [1.0, 2.0, NAN]), [0] * 200 + [1, 2, 0]
    model = make("gini").fit(X, y)
    assert_array_equal(model.is_categorical_, [False])
    assert_array_equal(model.predict(X), y)


def test_integer_levels_may_arrive_as_floats_but_not_as_text():
    model = make("gini", categorical_features=["colour"]).fit(pandas_frame([10, 20, 30, 10]), [0, 1, 0, 0])
    assert root(model)["rule"]["levels"] == [[10, 30], [20]]
    assert_array_equal(model.predict(pandas_frame([20.0, NAN, 30.0])), [1, 0, 0])
    with pytest.raises(ValueError) as caught:
        model.predict(pandas_frame(["20"]))
    assert_mentions(caught.value, "colour", "text", "20")


def test_numbers_that_arrive_as_text_are_refused():
    model = make("gini", handle_unknown="ignore").fit(pandas_frame([1.5, 2.5]), [0, 1])
    with pytest.raises(ValueError) as caught:
        model.predict(pandas_frame(["2.5"]))
    assert_mentions(caught.value, "colour", "text")


def test_dates_are_numbers_in_any_unit():
    days = np.array(["1970-01-01", "1970-01-03"], "M8[s]")
    model = make("gini").fit(pandas_frame(days), [0, 1])
    assert root(model)["rule"]["threshold"] == 86_400e6
    later = np.array(["1970-01-02T00:00:00", "1970-01-02T00:00:01"], "M8[ns]")
    assert_array_equal(model.predict(pandas_frame(later)), [0, 1])


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        ([Decimal("0.5"), Decimal("1.5")], 1.0),
        ([dt.timedelta(seconds=1), dt.timedelta(seconds=3)], 2e6),
        ([dt.time(0, 0, 1), dt.time(0, 0, 3)], 2e6),
        ([False, True], 0.5),
    ],
)
def test_other_ordered_values_are_numbers(values, threshold):
    model = make("gini").fit(pandas_frame(values), [0, 1])
    assert root(model)["rule"] == {"feature": "colour", "kind": "threshold", "threshold": threshold}


def test_each_column_of_nested_lists_keeps_its_type():
    model = make("gini").fit([[9, "a"], [10, "a"], [9, "b"], [10, "b"]], [0, 1, 2, 2])
    assert_array_equal(model.is_categorical_, [False, True])
    assert_array_equal(model.predict([[9.4, "a"], [100, "a"], [0, "b"]]), [0, 1, 2])


def test_numbers_mixed_with_text_are_refused():
    with pytest.raises((ValueError, TypeError)) as caught:
        make("gini").fit(pandas_frame([1, "two", 3], object), [0, 1, 0])
    assert_mentions(caught.value, "colour", "two")


def test_text_that_is_nearly_all_numbers_fits_with_a_warning():
    X, y = pandas_frame([*"123456", "?", "1,5"]), [0, 1] * 4
    with pytest.warns(rtree.DataWarning) as caught:
        model = make("gini").fit(X, y)
    assert_mentions(caught[0].message, "colour", "?", "1,5")
    assert_array_equal(model.predict(X), y)


SHOP = pd.DataFrame(
    {"size": [1, 1, 1, 1], "owns": ["yes", "no", "yes", "yes"], "zone": [3, 3, 3, 3], "town": ["a"] * 4}
)
BUYS = [1, 0, 1, 1]


@both_estimators
def test_what_a_model_knows_of_its_columns(criterion):
    model = make(criterion).fit(SHOP, BUYS)
    assert model.n_features_in_ == 4
    assert (list(model.feature_names_in_), model.feature_names_in_.dtype) == (list(SHOP), object)
    assert (list(model.is_categorical_), model.is_categorical_.dtype) == ([False, True, False, True], bool)
    levels = [None if entry is None else entry.tolist() for entry in model.categories_]
    assert levels == [None, ["no", "yes"], None, ["a"]]
    assert_array_equal(model.used_features_, [1])
    assert_array_equal(model.feature_importances_, [0, 1, 0, 0])

    model.fit(np.eye(2), [0, 1])
    assert not hasattr(model, "feature_names_in_")
    assert (list(model.is_categorical_), model.categories_) == ([False, False], [None, None])


@pytest.mark.parametrize("listed", [["town", "owns", "zone"], [1, 2, 3], [False, True, True, True]], ids=str)
def test_ways_to_list_the_categorical_columns(listed):
    model = make("gini", categorical_features=listed).fit(SHOP, BUYS)
    assert_array_equal(model.is_categorical_, [False, True, True, True])
    assert list(model.categories_[2]) == [3]


@pytest.mark.parametrize("listed", [["town"], None])
def test_an_unlisted_text_column_is_named(listed):
    with pytest.raises(ValueError) as caught:
        make("gini", categorical_features=listed).fit(SHOP, BUYS)
    assert_mentions(caught.value, "owns")


def test_a_surrogate_counts_as_a_used_column():
    X, y = [[0, 7, "a"], [1, 7, "a"], [2, 7, "b"], [3, 7, "b"]], [0, 0, 1, 1]
    assert_array_equal(make("gini", missing="surrogate").fit(X, y).used_features_, [0, 2])
    assert_array_equal(make("gini", missing="surrogate", max_surrogates=0).fit(X, y).used_features_, [0])


@every_policy
def test_columns_are_matched_by_name(missing):
    X, y = mixed_frame()
    model = make("gini", missing=missing, max_depth=5).fit(X, y)
    shuffled = X[X.columns[::-1]].assign(extra="?")
    for rows in (shuffled, shuffled.to_dict("records"), X.to_numpy()):
        assert_array_equal(model.predict_proba(rows), model.predict_proba(X))


@pytest.mark.parametrize(
    ("X", "facts"),
    [
        (SHOP.drop(columns="zone"), ["zone"]),
        (SHOP.rename(columns={"owns": "Owns "}), ["'owns'", "'Owns '"]),
        (pd.concat([SHOP, SHOP["owns"]], axis=1), ["owns"]),
        ([{"size": 1, "owns": "no", "zone": 3}], ["town"]),
    ],
    ids=["absent", "renamed", "repeated", "absent key"],
)
def test_a_column_that_cannot_be_found_is_named(X, facts):
    model = make("gini").fit(SHOP, BUYS)
    with pytest.raises(ValueError) as caught:
        model.predict(X)
    assert all(fact in str(caught.value) for fact in facts), caught.value


@pytest.mark.parametrize("name", ["debt, [EUR]", "R&D <5%", "año", "a\"b'c", "two\nlines", "</script>"])
def test_awkward_names_and_levels(name):
    X = pd.DataFrame({name: [name, "~"]})
    model = make("gini").fit(X, [0, 1])
    assert_array_equal(model.predict(X[::-1]), [1, 0])
    rule = json.loads(json.dumps(root(model)))["rule"]
    assert (rule["feature"], rule["levels"]) == (name, [[name], ["~"]])
    assert rtree.information_gain(X, [0, 1]) == {name: pytest.approx(1)}


@pytest.mark.parametrize("level", ["YES", "yes "])
def test_an_unseen_level_warns_once_for_each_model(level):
    for _ in range(2):
        model = make("gini").fit(SHOP, BUYS)
        with pytest.warns(rtree.UnknownLevelWarning, match=f"'owns'.*'{level}'.*'yes'") as caught:
            assert_array_equal(model.predict(SHOP.assign(owns=level)), [1] * 4)
        assert [warning.filename for warning in caught] == [__file__]
        model.predict_proba(SHOP.assign(owns="maybe"))
        model.apply(SHOP.assign(owns="maybe"))


@pytest.mark.parametrize("kind", ["DecisionTreeRegressor", "ID3Classifier", "C45Classifier"])
@pytest.mark.parametrize("column", ["owns", "town"], ids=["used", "unused"])
def test_an_unseen_level_can_be_refused(kind, column):
    model = getattr(rtree, kind)(handle_unknown="error").fit(SHOP, BUYS)
    with pytest.raises(ValueError) as caught:
        model.predict(SHOP.assign(**{column: "maybe"}))
    assert_mentions(caught.value, column, "maybe")


def test_values_are_checked_only_in_used_columns():
    model = make("gini").fit(SHOP, BUYS)
    assert_array_equal(model.predict(SHOP.assign(town="new", size="junk")), BUYS)


@every_policy
@both_splits
def test_where_an_unseen_level_goes(missing, split):
    model = make("gini", missing=missing, categorical_split=split, handle_unknown="ignore").fit(SHOP, BUYS)
    is_mixed = split == "multiway" or missing == "fractional"
    row = SHOP[:1].assign(owns="maybe")
    assert_array_equal(model.predict_proba(row), [[0.25, 0.75] if is_mixed else [0, 1]])
    assert_array_equal(model.apply(row), [0 if split == "multiway" else 2])


@both_splits
def test_the_error_policy_refuses_a_missing_value_in_text_but_not_an_unseen_level(split):
    model = make("gini", missing="error", categorical_split=split, handle_unknown="ignore").fit(SHOP, BUYS)
    assert_array_equal(model.predict(SHOP.assign(owns="maybe")), [1] * 4)
    incomplete = SHOP.assign(town=["a", None, "a", "a"])
    for call in (model.predict, lambda X: model.fit(X, BUYS)):
        with pytest.raises(ValueError) as caught:
            call(incomplete)
        assert_mentions(caught.value, "town", "missing")


@every_policy
@both_splits
def test_a_wholly_missing_column_and_no_rows_to_predict(missing, split):
    X = SHOP.assign(town=pd.Categorical([None] * 4, ["a"]), size=NAN)
    model = make("gini", missing=missing, categorical_split=split).fit(X, BUYS)
    assert len(nodes(model)) == 3
    assert model.predict_proba(X[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("categorical_split", "onehot"),
        ("categorical_features", "auto"),
        ("handle_unknown", "drop"),
        ("max_surrogates", -1),
        ("max_surrogates", 2.5),
        ("criterion", "gain_ratio"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((ValueError, TypeError)) as caught:
        rtree.DecisionTreeRegressor(**{name: value}).fit(SHOP, BUYS)
    assert_mentions(caught.value, name, value)
