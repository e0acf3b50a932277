"""Rows at predict: columns by name, levels by value, and one answer however a value arrives."""

import datetime as dt
import math
import sqlite3
import warnings
from collections import defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from rtree._input.encoder import Encoder
from rtree._input.features import learn_features
from rtree._warnings import UnknownLevelWarning

pytestmark = pytest.mark.filterwarnings("error")

NAN = math.nan
DATE = dt.date(1970, 1, 2)
MIDNIGHT = dt.datetime(1970, 1, 2)
ZONED = MIDNIGHT.replace(tzinfo=dt.UTC)
TRAIN = [{"income": 1.5, "owns": "yes", "zone": 10}, {"income": 2.5, "owns": "no", "zone": 20}]
ROW = {"income": 7, "owns": "yes", "zone": 20}


def encoder(X=TRAIN, listed=(1, 2), *, used=None, handle_unknown="warn", refuse_missing=False):
    schema, _ = learn_features(X, listed)
    used = range(schema.n_features) if used is None else used
    return Encoder(schema, used, handle_unknown=handle_unknown, refuse_missing=refuse_missing, owner="Tree")


def rows(fitted, X):
    table, n_rows = fitted.encode(X)
    result = np.column_stack(table) if isinstance(table, list) else table
    assert len(result) == n_rows
    return result


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_native_floats_pass_through(dtype):
    X = np.ones((6, 2), dtype)[::2]
    table, n_rows = encoder([[1, True]], None).encode(X)
    assert table is X and n_rows == 3


@pytest.mark.parametrize("dtype", ["i8", ">f8", "?", object])
def test_other_arrays_are_converted(dtype):
    result = rows(encoder(np.eye(2), None), np.eye(2).astype(dtype))
    assert result.dtype.isnative and result.dtype.kind == "f"
    assert_array_equal(result, np.eye(2))


def test_a_float_array_is_not_taken_for_codes():
    assert_array_equal(rows(encoder([[10], [20]], [0]), np.array([[20.0], [NAN], [10]])), [[1], [NAN], [0]])


@pytest.mark.parametrize("X", [[], np.empty((0, 3)), pd.DataFrame(columns=list(ROW))])
def test_no_rows(X):
    assert rows(encoder(), X).shape == (0, 3)


@pytest.mark.parametrize(
    "row",
    [
        [7, "yes", 20],
        (7.0, "yes", 20.0),
        np.array([7, "yes", 20], object),
        {"zone": 20, "extra": [], None: 1, "owns": "yes", "income": 7},
        MappingProxyType(ROW),
        namedtuple("Row", ["zone", "owns", "income"])(20, "yes", 7),
        pd.Series(ROW)[::-1],
        pd.Series([7, "yes", 20]),
        pd.DataFrame([ROW]).to_records()[0],
    ],
)
def test_a_row_in_any_form(row):
    assert encoder().encode_row(row) == [7, 1, 1]
    assert_array_equal(rows(encoder(), [row, row]), [[7, 1, 1]] * 2)


def test_a_frame_is_matched_by_name():
    frame = pd.DataFrame({"zone": [10], "extra": [[]], "owns": ["yes"], "income": [3]})
    assert_array_equal(rows(encoder(), frame), [[3, 1, 0]])


def test_database_rows_are_matched_by_name():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        row = database.execute("SELECT 10 AS zone, 'yes' AS owns, 20 AS income").fetchone()
    assert encoder().encode_row(row) == [20, 1, 0]


def test_a_partly_named_frame_goes_by_position_unless_its_names_disagree():
    assert_array_equal(rows(encoder(), pd.DataFrame({"income": [7], 1: ["yes"], "zone": [20]})), [[7, 1, 1]])
    with pytest.raises(ValueError, match=r"'zone' at position 0, but Tree has it at 2.*not all"):
        encoder().encode(pd.DataFrame({"zone": [20], 1: ["yes"], "income": [10]}))


def test_an_error_shows_the_word_that_made_numbers_text():
    with pytest.raises(ValueError, match=r"'\?' in row 3"):
        encoder([[1.5]], None).encode([["1"], [None], ["2.5"], ["?"]])


def test_a_rounded_float_matches_no_integer_level():
    fitted = encoder([[7], [2**60], [2**60 + 1]], [0])
    assert fitted.encode_value(0, 7.0) == 0
    assert fitted.encode_value(0, 2**60 + 1) == 2
    with pytest.raises(ValueError, match=r"'x0' holds floats.*'Int64'"):
        fitted.encode(np.array([[2**60 + 1], [NAN]]))


def test_a_model_without_names():
    fitted = encoder(np.eye(2), None)
    assert fitted.encode_row({"x1": 2, "x0": 1}) == fitted.encode_row(np.array([1, 2])) == [1, 2]
    assert_array_equal(rows(fitted, pd.DataFrame({"b": [1], "a": [2]})), [[1, 2]])
    assert_array_equal(rows(fitted, pd.DataFrame({"x1": [1], "x2": [2]})), [[1, 2]])
    assert_array_equal(rows(fitted, pd.DataFrame({"x0": [1], "x1": [2]})), [[1, 2]])
    with pytest.raises(ValueError, match=r"'x1' at position 0.*fit had no names"):
        fitted.encode(pd.DataFrame({"x1": [2], "x0": [1]}))
    with pytest.raises(ValueError, match="X has 3 features"):
        fitted.encode(pd.DataFrame({"x0": [0], "x1": [1], "x2": [2]}))
    with pytest.raises(ValueError, match=r"'x0', 'x1'.*without names"):
        fitted.encode_row({"a": 1, "b": 2})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"income": 1, "owns": "no"}, "lacks the column 'zone'"),
        (defaultdict(int, income=1, owns="no"), "lacks the column 'zone'"),
        ({"Income ": 1, "owns": "no", "zone": 10}, "'income'.*It has 'Income '"),
        ({"incme": 1, "owns": "no", "zone": 10}, "'income'.*It has 'incme'"),
        ({"income;owns;zone": "1;no;10"}, "Its other columns are 'income;owns;zone'"),
        ([1, "no"], "X has 2 features, but Tree is expecting 3 features as input"),
        (np.ones(4), "X has 4 features"),
    ],
)
def test_even_unused_columns_must_be_present(row, message):
    fitted = encoder(used=[1])
    with pytest.raises(ValueError, match=message):
        fitted.encode_row(row)
    with pytest.raises(ValueError, match=message):
        fitted.encode([row])


def test_a_key_absent_from_one_row():
    with pytest.raises(ValueError, match="Row 1 of X has no key 'zone'"):
        encoder(used=[0]).encode([ROW, {"income": 1, "owns": "no", "other": 0}])
    assert len(rows(encoder(), [ROW, {**ROW, "other": 0}])) == 2


@pytest.mark.parametrize("row", [3, "abc", None, np.ones((1, 3))])
def test_what_is_no_row(row):
    with pytest.raises(TypeError, match="A row must be"):
        encoder().encode_row(row)


def test_only_used_columns_are_checked():
    fitted, row = encoder(used=[1]), [{}, "no", "junk"]
    assert fitted.checked == (1,)
    assert fitted.encode((row,)) == ([None, [0], None], 1)
    assert_array_equal(fitted.encode([row])[0], [[NAN, 0, NAN]])
    assert_array_equal(fitted.encode_row(row), [NAN, 0, NAN])
    assert math.isnan(fitted.encode_value(0, {}))


def test_the_error_policies_check_every_column():
    with pytest.raises(ValueError, match=r"'zone' has a level not seen in fit: 30 .*handle_unknown"):
        encoder(used=[], handle_unknown="error").encode([[1, "no", 30]])
    with pytest.raises(ValueError, match=r"'owns' has a missing value .* row 1"):
        encoder(used=[], refuse_missing=True).encode([[1, "no", 10], [1, None, 10]])
    with pytest.raises(ValueError, match=r"'x1' has a missing value .* row 0"):
        encoder(np.eye(2), None, used=[0], refuse_missing=True).encode(np.array([[1, NAN]]))


@pytest.mark.parametrize("value", ["YES", "yes ", "yess"])
def test_an_unseen_level_warns_once_with_its_near_match(value):
    fitted = encoder()
    with pytest.warns(UnknownLevelWarning, match=f"'owns'.*'{value}'.*row 1.*Did you mean 'yes'"):
        assert_array_equal(rows(fitted, [[1, "no", 10], [1, value, 10]])[:, 1], [0, -1])
    assert fitted.encode_value(1, "maybe") == -1
    with pytest.warns(UnknownLevelWarning, match="'zone'"):
        assert fitted.encode_value(2, 10.5) == -1
    assert encoder(handle_unknown="ignore").encode_value(1, value) == -1


def test_a_near_match_that_would_print_alike_is_escaped():
    with pytest.warns(UnknownLevelWarning, match=r"'caf\\xe9' for 'cafe\\u0301'.*Unicode form"):
        assert encoder([["caf\xe9"]], [0]).encode_value(0, "cafe\u0301") == -1


def test_a_warning_made_an_error_is_raised_every_time():
    fitted = encoder()
    for _ in range(2):
        with pytest.raises(UnknownLevelWarning):
            fitted.encode_value(1, "maybe")


def test_threads_share_one_warning():
    fitted = encoder()
    with pytest.warns(UnknownLevelWarning) as caught, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda n: fitted.encode_value(1, f"new{n}"), range(64))) == {-1}
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("fitted", "listed", "given", "message"),
    [
        (10, [0], "10", r"holds text \('10' in row 0\), but held numbers in fit \(the levels 10\)"),
        (1.5, None, "1.5", "holds text .* held numbers"),
        ("a", [0], 1, "holds numbers .* held text"),
        (True, None, "true", "holds text .* held booleans"),
        (DATE, None, "1970-01-02", "holds text .* held dates"),
        (DATE, None, 5.0, "holds numbers .* held dates"),
        (1.5, None, DATE, "holds dates .* held numbers"),
        (ZONED, None, MIDNIGHT, "Give the values their time zone"),
        (MIDNIGHT, None, ZONED, "drop the zone"),
        (dt.time(1), None, dt.timedelta(1), "holds durations .* held times"),
    ],
)
def test_another_kind_is_an_error_and_never_an_unseen_level(fitted, listed, given, message):
    with pytest.raises(ValueError, match=f"'x0'.*{message}"):
        encoder([[fitted]], listed, handle_unknown="ignore").encode([[given]])


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (10, 10.0),
        (10.0, Decimal(10)),
        (True, 1),
        (DATE, MIDNIGHT),
        (MIDNIGHT, np.datetime64("1970-01-02")),
        (ZONED, pd.Timestamp(ZONED).tz_convert("Asia/Tokyo")),
        (dt.timedelta(1), np.timedelta64(24, "h")),
    ],
)
def test_one_value_in_two_types(fitted, given):
    assert encoder([[fitted]], [0]).encode_value(0, given) == 0
    assert encoder([[fitted]], None).encode_value(0, given) == learn_features([[fitted]], None)[1][0]


@pytest.mark.parametrize("fitted", ["a", 1.5, ZONED])
@pytest.mark.parametrize("dtype", [float, object, "string", "M8[ns]", "category", "boolean"])
def test_a_column_of_missing_values_may_have_any_type(fitted, dtype):
    frame = pd.DataFrame({"c": pd.Series([None, None], dtype=dtype)})
    assert_array_equal(rows(encoder([{"c": fitted}], "from_dtype"), frame), [[NAN], [NAN]])


def outcome(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = repr(float(np.ravel(call(*arguments))[0]))
        except (ValueError, TypeError) as error:
            result = repr(error)
    return result, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("fitted", ["a", 1, True, DATE, ZONED])
@pytest.mark.parametrize("listed", ["from_dtype", [0]])
@pytest.mark.parametrize("options", [{}, {"handle_unknown": "error", "refuse_missing": True}])
def test_a_value_a_row_and_a_table_agree(fitted, listed, options):
    for value in ["a", "A", 1, 2.5, 10**400, False, None, NAN, pd.NA, DATE, ZONED, np.float32(1), 1j, [1]]:
        by_table, by_row, by_value = (encoder([[fitted]], listed, **options) for _ in range(3))
        expected = outcome(rows, by_table, [[value]])
        assert outcome(by_row.encode_row, [value]) == expected
        assert outcome(by_value.encode_value, 0, value) == expected
