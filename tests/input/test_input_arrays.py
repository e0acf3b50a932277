"""Arrays, nested lists and dicts, at fit."""

import datetime as dt
import enum
import math
import uuid
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from rtree._input.features import learn_features
from rtree._input.schema import Column, Schema
from rtree._warnings import DataWarning

pytestmark = pytest.mark.filterwarnings("error")

NAN = math.nan
DAY = 86_400e6


def read(X, categorical_features="from_dtype", **options):
    """The schema, and the table as rows of float64 once its form has been checked."""
    schema, table = learn_features(X, categorical_features, **options)
    for array in table if isinstance(table, list) else [table]:
        assert type(array) is np.ndarray
        assert array.dtype in (np.float32, np.float64) and array.dtype.isnative and array.flags.aligned
    return schema, (np.column_stack(table) if isinstance(table, list) else table).astype(float)


def read_column(values, categorical_features="from_dtype", **options):
    X = values.reshape(-1, 1) if isinstance(values, np.ndarray) else [[value] for value in values]
    schema, rows = read(X, categorical_features, **options)
    return schema.column(0), rows[:, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda X: X[::-2, ::2], np.ndarray.view])
def test_native_floats_are_not_copied(dtype, view):
    X = view(np.arange(24, dtype=dtype).reshape(6, 4))
    schema, table = learn_features(X, "from_dtype")
    assert table is X
    assert schema == Schema(X.shape[1], None, {})
    assert schema.name(1) == "x1"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("?", "f4"),
        ("i1", "f4"),
        ("u2", "f4"),
        ("f2", "f4"),
        (">f4", "f4"),
        ("i4", "f8"),
        (">u8", "f8"),
        ("g", "f8"),
    ],
)
def test_other_numbers_take_the_narrowest_exact_float(given, expected):
    _, table = learn_features(np.eye(2).astype(given), None)
    assert table.dtype == expected
    assert_array_equal(table, np.eye(2))


def test_unaligned_floats_are_copied():
    records = np.zeros((2, 2), dtype=[("padding", "u1"), ("value", "f8")])
    records["value"] = [[1, 2], [3, 4]]
    assert_array_equal(read(records["value"])[1], [[1, 2], [3, 4]])


def test_matrices_and_masks():
    X, mask = np.array([[1, 2], [3, 4]]).view(np.matrix), [[0, 1], [0, 0]]
    assert_array_equal(read(X)[1], [[1, 2], [3, 4]])
    for masked in (np.ma.array(X, mask=mask), np.ma.array(X.A, mask=mask), list(np.ma.array(X.A, mask=mask))):
        assert_array_equal(read(masked)[1], [[1, NAN], [3, 4]])
    column, codes = read_column(np.ma.array(["b", "hidden", "a"], mask=[0, 1, 0]))
    assert column.levels == ("a", "b")
    assert_array_equal(codes, [1, NAN, 0])


Row = namedtuple("Row", ["size", "colour"])
RECORDS = np.array([(1.5, "r"), (NAN, "g")], dtype=[("size", "f8"), ("colour", "U1")])


@pytest.mark.parametrize(
    "X",
    [
        RECORDS,
        RECORDS.view(np.recarray),
        list(RECORDS),
        [Row(1.5, "r"), Row(None, "g")],
        [{"size": 1.5, "colour": "r"}, {"colour": "g", "size": None}],
    ],
)
def test_rows_with_names(X):
    schema, rows = read(X)
    assert schema == Schema(2, ("size", "colour"), {1: Column("category", ("g", "r"))})
    assert_array_equal(rows, [[1.5, 1], [NAN, 0]])


@pytest.mark.parametrize("wrap", [list, tuple, lambda rows: np.array(rows, object)])
def test_each_column_of_nested_lists_keeps_its_type(wrap):
    schema, rows = read(wrap([[10, "b", True], (9, "a", NAN), [None, "B", False]]))
    assert schema.special == {1: Column("category", ("B", "a", "b")), 2: Column("boolean")}
    assert_array_equal(rows, [[10, 2, 1], [9, 1, NAN], [NAN, 0, 0]])


class Colour(enum.Enum):
    r = 1
    g = 2


@pytest.mark.parametrize(
    "values",
    [
        np.array(["r", "g", "r"]),
        np.array([b"r", b"g", b"r"]),
        [np.str_("r"), "g", b"r"],
        [Colour.r, Colour.g, Colour.r],
        [enum.Enum("Text", {"RED": "r"}, type=str).RED, "g", "r"],
    ],
)
def test_text_in_any_form_gives_plain_levels(values):
    column, codes = read_column(values)
    assert [(type(level), level) for level in column.levels] == [(str, "g"), (str, "r")]
    assert_array_equal(codes, [1, 0, 1])


def test_a_uuid_is_text():
    assert read_column([uuid.UUID(int=1)])[0].levels == ("00000000-0000-0000-0000-000000000001",)


PARIS = dt.timezone(dt.timedelta(hours=1))


@pytest.mark.parametrize(
    ("value", "kind", "number"),
    [
        (Decimal("1.1"), "number", 1.1),
        (np.True_, "boolean", 1),
        (dt.date(1970, 1, 3), "date", 2 * DAY),
        (np.datetime64("1970-02"), "date", 31 * DAY),
        (dt.datetime(1969, 12, 31, 23, 59, 59, 999_999), "datetime", -1),
        (np.datetime64(1500, "ns"), "datetime", 1.5),
        (np.datetime64(3, "10s"), "datetime", 30e6),
        (dt.datetime(1970, 1, 1, 1, 0, 2, tzinfo=PARIS), "zoned_datetime", 2e6),
        (dt.time(0, 1, 0, 7), "time", 60_000_007),
        (dt.timedelta(days=-1), "duration", -DAY),
        (np.timedelta64(2, "ms"), "duration", 2000),
    ],
)
@pytest.mark.parametrize(
    "missing_value", [None, NAN, np.datetime64("NaT", "s"), Decimal("NaN"), np.ma.masked]
)
def test_values_after_many_missing_values(value, kind, number, missing_value):
    column, floats = read_column([missing_value] * 200 + [value])
    assert column == Column(kind)
    assert_array_equal(floats, [NAN] * 200 + [number])


@pytest.mark.parametrize("dtype", ["M8[s]", "M8[ms]", ">M8[us]", "M8[ns]", "m8[s]", "m8[ns]"])
def test_an_instant_is_one_float_in_every_unit(dtype):
    seconds = np.random.default_rng(0).integers(-4e9, 4e9, 500)
    values = np.append(seconds, np.iinfo(np.int64).min).view(f"{np.dtype(dtype).kind}8[s]").astype(dtype)
    assert_array_equal(read_column(values)[1], [*(seconds * 10**6), NAN])


def test_the_repeated_hour_of_a_clock_change_is_two_instants():
    class Autumn(dt.tzinfo):
        def utcoffset(self, moment):
            return dt.timedelta(hours=2 - moment.fold)

    first = dt.datetime(2024, 10, 27, 2, 30, tzinfo=Autumn())
    assert np.diff(read_column([first, first.replace(fold=1)])[1]) == [3600e6]


@pytest.mark.parametrize(
    ("values", "levels", "codes"),
    [
        ([10, None, 9, 10], (9, 10), [1, NAN, 0, 1]),
        ([2**60 + 1, None, 2**60], (2**60, 2**60 + 1), [1, NAN, 0]),
        (np.array([0.5, -0.0, NAN, 0.0]), (0.0, 0.5), [1, 0, NAN, 0]),
        (np.array([True, False]), (False, True), [1, 0]),
        (np.array(["2024-03-01", "NaT"], "M8[D]"), (dt.date(2024, 3, 1),), [0, NAN]),
        (np.array(["2024-03-01T10"], "M8[ns]"), (dt.datetime(2024, 3, 1, 10),), [0]),
        ([dt.time(9), dt.time(8)], (dt.time(8), dt.time(9)), [1, 0]),
        ([None, None], (), [NAN, NAN]),
    ],
)
def test_any_column_can_be_listed_as_categorical(values, levels, codes):
    column, floats = read_column(values, [0])
    assert repr(column) == repr(Column("category", levels))
    assert_array_equal(floats, codes)


@pytest.mark.parametrize("listed", [["b"], [1], np.array([1]), {1}, (False, True), np.array([False, True])])
def test_ways_to_list_a_column(listed):
    assert read([{"a": 1, "b": 2}], listed)[0].special == {1: Column("category", (2,))}


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (["Colour"], "'Colour'.*Did you mean 'colour'"),
        ([2], "index 2.*0 to 1"),
        ([-1], "index -1"),
        ([1, 1], "repeats an index.*True and False"),
        (iter([1]), "must be"),
        ([True], "mask of 1 .* 2 columns"),
        ("colour", "must be 'from_dtype'.*got 'colour'"),
        ([0, "colour"], "must be"),
        ([1.0], "must be"),
        (1, "must be"),
        (None, "'colour' holds text \\('r' in row 0\\).*categorical_features"),
        (["size"], "'colour' holds text"),
    ],
)
def test_a_bad_categorical_features(listed, message):
    with pytest.raises(ValueError, match=message):
        learn_features(RECORDS, listed)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([[1], ["?"]], ValueError, r"'x0' mixes numbers \(1 in row 0\) with text \('\?' in row 1\)"),
        ([[dt.date(2024, 1, 1)], [dt.datetime.fromtimestamp(0, PARIS)]], ValueError, "mixes.*time zone"),
        ([["a"], [{}]], TypeError, "'x0'.*dict.*row 1"),
        ([[dt.time(1, tzinfo=PARIS)]], TypeError, "without a time zone"),
        (np.ones((1, 1), "m8[M]"), TypeError, "no fixed length"),
        ([[1j]], ValueError, "Complex data not supported"),
        (np.ones((1, 1), complex), ValueError, "Complex data not supported"),
        ([1, 2], ValueError, "Reshape your data"),
        (["ab", "cd"], ValueError, "Reshape your data"),
        (np.ones(2), ValueError, "Reshape your data"),
        (np.ones((2, 1, 1)), ValueError, r"\(2, 1, 1\)"),
        ([[1], [2, 3]], ValueError, "Row 1 of X has 2 values, but row 0 has 1"),
        ([{"a": 1}, {"a": 1, "b": 2}], ValueError, "Row 0 of X has no key 'b'"),
        ([{"a": 1, None: 2}], TypeError, "keys.*None"),
        ([{"a": 1}, [1]], TypeError, "same form"),
        ({"a": [1]}, TypeError, "dict"),
        (None, TypeError, "got None"),
        (scipy.sparse.csr_array(np.eye(2) * 1j), ValueError, "Complex data not supported"),
        (scipy.sparse.coo_array(np.ones(2)), ValueError, "2 dimensions"),
        ([], ValueError, "0 sample"),
        (np.empty((12, 0)), ValueError, r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is"),
    ],
)
def test_what_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        learn_features(X, "from_dtype")


@pytest.mark.parametrize(
    "X", [np.array([[1, 2], [np.inf, 3], [-np.inf, NAN]]), [[1, "a"], [1, "a"], [1, None]]]
)
def test_a_missing_value_can_be_refused(X):
    with pytest.raises(ValueError, match=r"'x1' has a missing value .* row 2.*'separate'"):
        learn_features(X, "from_dtype", refuse_missing=True)
    learn_features(X[:2], "from_dtype", refuse_missing=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([0, -(2**53) - 1]), "2\\^53, such as -9007199254740993"),
        (np.array([2**64 - 1], np.uint64), "18446744073709551615"),
        ([0.5, None, 2**53 + 1], "9007199254740993"),
        ([10**400], "2\\^53"),
        ([f"id{row}" for row in range(50)], "looks like an id"),
        (["1", "2.5", "?", "1,5", " 12"], r"looks like numbers, but for '\?', ' 12', '1,5'"),
        (["1", "2"] * 20 + ["three"], "but for 'three'"),
        (["$1,200.50", "$30"], "looks like numbers"),
        (np.array([1.5, 2]).astype(str), "such as '1.5', '2.0'"),
        (["2024-01-31", "01.02.2024"], "looks like dates"),
        (["31 Jan 2024", "1-FEB-24", "March 3, 2024"], "looks like dates"),
        (["1/31/24", "31-01-2024"], "looks like dates"),
        (["rent", "own", "Rent"], "'Rent' and 'rent'.*kept apart"),
        (["no", "no "], "'no' and 'no '"),
        (["caf\xe9", "cafe\u0301"], r"'cafe\\u0301' and 'caf\\xe9'"),
    ],
)
def test_suspicious_columns_draw_one_data_warning(values, message):
    with pytest.warns(DataWarning, match=f"'x0'.*{message}") as caught:
        read_column(values)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("values", "listed"),
    [
        (np.array([2**53, -(2**53)]), None),
        ([1e300, 1], None),
        (list("abcdef"), "from_dtype"),
        (["1", "two", "many"], "from_dtype"),
        (["?", ""], "from_dtype"),
        (["01234", "98765"], [0]),
        (["AA", "Aa", "aa"], "from_dtype"),
        (["Rent", "rent"], [0]),
        (["May", "March 3"], "from_dtype"),
    ],
)
def test_ordinary_columns_draw_none(values, listed, recwarn):
    assert len(set(read_column(values, listed)[1])) == len(values)
    assert not recwarn


def test_all_categorical_warns_only_of_measurements():
    assert read_column(np.arange(50.0), all_categorical=True)[0].levels == tuple(range(50))
    assert read_column(np.tile([0.5, 1.5], 25), all_categorical=True)[0].levels == (0.5, 1.5)
    with pytest.warns(DataWarning, match="'x0'.*C45Classifier"):
        read_column(np.arange(50) / 7, all_categorical=True)
