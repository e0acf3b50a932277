"""pandas, polars and Arrow give what the same Python values give."""

import datetime as dt
import math
import subprocess
import sys
from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from rtree._input.encoder import Encoder
from rtree._input.features import learn_features
from rtree._input.schema import Column
from rtree._input.tables import column_of
from rtree._input.targets import read_labels, read_numbers
from rtree._warnings import DataWarning

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

pytestmark = pytest.mark.filterwarnings("error")

NAN = math.nan
MOMENT = dt.datetime(2024, 3, 1, 10, 30, 15)
ZONED = MOMENT.replace(tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)

# Values, and the pandas, polars and Arrow types that can hold them.
CASES = {
    "text": (
        ["r", "é", None, "", "r", "a\0b", "a\0c"],
        [object, "string[python]", "string[pyarrow]"],
        [pl.String, pl.Categorical, pl.Object],
        [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ),
    "complete text": (["a\0b", "a\0c", "a"], [object, "string[python]"], [pl.String], [pa.string()]),
    "undecodable": (["a\udc80", "a\udc81"], [object], [], []),
    "category": (["r", None, "g"], ["category", pd.SparseDtype(object)], [], []),
    "bytes": ([b"r", None, b"g"], [object], [pl.Binary], [pa.binary()]),
    "integer": (
        [3, None, 0, 100],
        [object, "Int8", "UInt64"],
        [pl.Int8, pl.UInt64, pl.Int128],
        [pa.int8(), pa.uint64()],
    ),
    "complete": ([3, 0, 100], ["int16", "Int64", "Sparse[int]"], [pl.Int64], [pa.int32()]),
    "float": (
        [0.5, None, NAN, -math.inf],
        [object, "float32", "Float64", "Sparse[float]"],
        [pl.Float32, pl.Float64],
        [pa.float32(), pa.float64()],
    ),
    "boolean": ([True, None, False], [object, "boolean"], [pl.Boolean], [pa.bool_()]),
    "decimal": (
        [Decimal("1.10"), None, Decimal("-123456789012345.67"), *(Decimal(n) / 100 for n in range(99))],
        [object],
        [pl.Decimal(20, 2)],
        [pa.decimal128(20, 2)],
    ),
    "date": ([MOMENT.date(), None], [object], [pl.Date], [pa.date32(), pa.date64()]),
    "datetime": (
        [MOMENT, None, MOMENT - HOUR],
        [object, "M8[s]", "M8[ns]", "period[s]"],
        [pl.Datetime("ms"), pl.Datetime("ns")],
        [pa.timestamp("s"), pa.timestamp("ns")],
    ),
    "zoned": (
        [ZONED, None, ZONED - HOUR],
        [object, "datetime64[ns, Asia/Tokyo]"],
        [pl.Datetime("us", "Asia/Tokyo")],
        [pa.timestamp("ms", "Asia/Tokyo")],
    ),
    "time": ([MOMENT.time(), None], [object], [pl.Time], [pa.time32("s"), pa.time64("ns")]),
    "duration": ([HOUR, None, -HOUR], [object, "m8[ns]"], [pl.Duration("ms")], [pa.duration("s")]),
    "null": ([None, None], [object, "float64"], [pl.Null, pl.String], [pa.null(), pa.string()]),
}


def frames(case):
    values, pandas_types, polars_types, arrow_types = CASES[case]
    for dtype in pandas_types:
        yield pd.DataFrame({"c": pd.Series(values, dtype=dtype)})
    for dtype in polars_types:
        yield pl.DataFrame({"c": pl.Series(values, dtype=dtype)})
    for dtype in arrow_types:
        yield pa.record_batch({"c": pa.array(values, dtype)})
        parts = [values[:1], [], values[1:]]
        chunked = pa.chunked_array([pa.array(part, dtype) for part in parts])
        yield pa.table({"c": chunked})
        yield pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(chunked)})


def encode(schema, X):
    """The first column, which must be the same whether a small table is read by row or by column."""
    encoder = Encoder(schema, [0], handle_unknown="error", refuse_missing=False, owner="Tree")
    with mock.patch("rtree._input.plain_rows.PlainRows.of_frame", return_value=None):
        by_column = column_of(encoder.encode(X)[0], 0)
    assert_array_equal(column_of(encoder.encode(X)[0], 0), by_column)
    return by_column


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("listed", ["from_dtype", ["c"]])
def test_every_type_reads_as_its_values_do(case, listed):
    schema, (expected,) = learn_features([{"c": value} for value in CASES[case][0]], listed)
    for frame in frames(case):
        learned, (floats,) = learn_features(frame, listed)
        assert repr(learned) == repr(schema), frame
        assert floats.dtype in (np.float32, np.float64) and floats.flags.aligned
        assert_array_equal(floats, expected)
        assert_array_equal(encode(schema, frame), expected)
        assert_array_equal(encode(schema, frame[1:]), expected[1:])
        assert len(encode(schema, frame[:0])) == 0


SIZES = ["small", "unused", "medium", "large"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical(["large", None, "small", "medium"], SIZES, ordered=True)}),
        pl.DataFrame({"c": pl.Series(["large", None, "small", "medium"], dtype=pl.Enum(SIZES))}),
        pa.table({"c": pa.DictionaryArray.from_arrays([3, None, 0, 2], SIZES, ordered=True)}),
        pa.table({"c": pa.DictionaryArray.from_arrays([3, 4, 0, 2], [*SIZES, None], ordered=True)}),
        pl.DataFrame({"c": pl.Series(["large", None, "small", "medium"], dtype=pl.Enum(SIZES))}).to_arrow(
            compat_level=pl.CompatLevel.newest()
        ),
    ],
)
def test_an_ordered_category_keeps_its_order_and_only_the_levels_present(frame):
    schema, (codes,) = learn_features(frame, "from_dtype")
    assert schema.column(0) == Column("category", ("large", "medium", "small"), (2, 1, 0))
    assert_array_equal(codes, [0, NAN, 2, 1])
    other = pd.Categorical(["small", "large"], ["never seen", "large", "small"])
    assert_array_equal(encode(schema, pd.DataFrame({"c": other})), [2, 0])


def test_a_categorical_of_integers_is_a_category_unless_left_off_the_list():
    frame = pd.DataFrame({"c": pd.Categorical([20, None, 10])})
    assert repr(learn_features(frame, "from_dtype")[0].column(0).levels) == "(10, 20)"
    assert_array_equal(learn_features(frame, None)[1][0], [20, NAN, 10])


def test_the_last_code_of_a_narrow_type():
    frame = pd.DataFrame({"c": pd.Categorical.from_codes([125, -1, 0], range(126))})
    assert_array_equal(learn_features(frame, "from_dtype")[1][0], [1, NAN, 0])


def test_intervals_are_text_in_their_own_order():
    schema, (codes,) = learn_features(pd.DataFrame({"c": pd.cut([12, 7], [5, 10, 20])}), "from_dtype")
    assert schema.column(0) == Column("category", ("(10, 20]", "(5, 10]"), (1, 0))
    assert_array_equal(codes, [0, 1])
    assert_array_equal(encode(schema, pd.DataFrame({"c": pd.arrays.IntervalArray.from_breaks([5, 10])})), [1])


@pytest.mark.parametrize("value", ["a", 1.5, True, MOMENT])
def test_pandas_missing_values_in_object_columns(value):
    frame = pd.DataFrame({"c": pd.Series([value, pd.NA, pd.NaT, None, NAN], dtype=object)})
    assert_array_equal(np.isnan(learn_features(frame, "from_dtype")[1][0]), [0, 1, 1, 1, 1])


def test_a_timestamp_keeps_its_nanoseconds():
    frame = pd.DataFrame({"c": [pd.Timestamp(1500)]})
    schema, (floats,) = learn_features(frame, None)
    assert floats == encode(schema, frame.to_dict("records")) == 1.5


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.array([2**53 + 1, None])}),
        pl.DataFrame({"c": [2**53 + 1, None]}),
        pa.table({"c": [2**53 + 1, None]}),
    ],
)
def test_large_integers_beside_a_missing_value_stay_exact(frame):
    with pytest.warns(DataWarning, match="9007199254740993"):
        learn_features(frame, None)
    assert learn_features(frame, [0])[0].column(0).levels == (2**53 + 1,)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda keys: pd.DataFrame({"c": keys}),
        lambda keys: pl.DataFrame({"c": pl.Series(keys, dtype=pl.Decimal(38, 0))}),
        lambda keys: pa.table({"c": pa.array(keys, pa.decimal128(38, 0))}),
    ],
)
def test_large_whole_decimals_are_integers(wrap):
    frame = wrap([Decimal(2**60), None, Decimal(2**60 + 1)])
    with pytest.warns(DataWarning, match=str(2**60 + 1)):
        learn_features(frame, None)
    schema, (codes,) = learn_features(frame, [0])
    assert schema.column(0).levels == (2**60, 2**60 + 1)
    assert_array_equal(codes, [0, NAN, 1])


@pytest.mark.parametrize("value", ["a", 0, False])
def test_a_polars_name_is_no_pattern(value):
    schema, (floats,) = learn_features(pl.DataFrame({"^a.*$": [value, None]}), "from_dtype")
    assert schema.names == ("^a.*$",)
    assert_array_equal(floats, [0, NAN])


def test_a_period_is_its_start():
    frame = pd.DataFrame({"c": pd.PeriodIndex(["1970-02", None], freq="M")})
    schema, (floats,) = learn_features(frame, None)
    assert_array_equal(floats, [31 * 86_400e6, NAN])
    assert_array_equal(encode(schema, frame.astype(object)), floats)


@pytest.mark.parametrize("columns", [[1, 0], ["a", 0], [0, 0], pd.MultiIndex.from_tuples(["ab", "ac"])])
def test_only_text_counts_as_names(columns):
    schema, table = learn_features(pd.DataFrame([[1.0, 2.0]], columns=columns), None)
    assert schema.names is None
    assert_array_equal(table, [[1], [2]])


def test_a_float_column_is_not_copied():
    frame = pd.DataFrame({"c": [1.0, 2.0]})
    assert np.shares_memory(learn_features(frame, None)[1][0], frame["c"].to_numpy())


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "duplicate column names: 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "duplicate column names: 'a'"),
        (pd.DataFrame({"c": ["?", 1]}), ValueError, "'c' mixes text"),
        (pd.DataFrame({"c": ["a", []]}), TypeError, "'c'.*list"),
        (pd.DataFrame({"c": [1j]}), ValueError, "Complex data not supported"),
        (pl.DataFrame({"c": [[1]]}), TypeError, "'c'.*list"),
        (pa.table({"c": [{"a": 1}]}), TypeError, "'c'.*dict"),
        (pa.table(pd.DataFrame({"c": pd.cut([1], [0, 2])})), TypeError, "'c'.*interval.*text"),
        (pl.LazyFrame({"c": [1]}), TypeError, "Collect"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (pd.DataFrame({"c": []}), ValueError, "0 sample"),
        (pd.DataFrame(index=[0]), ValueError, "0 feature"),
    ],
)
def test_what_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        learn_features(X, "from_dtype")


@pytest.mark.parametrize(
    "wrap",
    [
        pd.Series,
        pd.Index,
        pd.array,
        pd.Categorical,
        pd.DataFrame,
        pl.Series,
        lambda y: pl.DataFrame({"y": y}),
        pa.array,
        lambda y: pa.array(y).dictionary_encode(),
        lambda y: pa.table({"y": y}),
    ],
)
def test_targets_from_any_library(wrap):
    for labels in (["b", "a", "b"], [7, -1, 7], [True, False, True]):
        classes, codes = read_labels(wrap(labels), 3)
        assert repr(classes.tolist()) == repr(labels[1:])
        assert classes.dtype.kind == {str: "O", int: "i", bool: "b"}[type(labels[0])]
        assert_array_equal(codes, [1, 0, 1])
    assert_array_equal(read_numbers(wrap([0.5, 2.0]), 2), [0.5, 2])
    with pytest.raises(ValueError, match=r"y has a missing value .* row 1"):
        read_labels(wrap(["a", None]), 2)


@pytest.mark.parametrize(
    ("library", "absent"),
    [
        ("", ["narwhals", "pandas", "polars", "pyarrow", "scipy", "difflib", "decimal"]),
        ("pandas", ["polars", "pyarrow"]),
        ("polars", ["pandas", "pyarrow"]),
    ],
)
def test_no_other_library_is_needed(library, absent):
    source = f"""
import datetime, sys
sys.modules.update(dict.fromkeys({absent}))
from rtree._input.features import learn_features
from rtree._input.targets import read_labels
X = [dict(a="x", b=1, c=True, d=datetime.datetime(1970, 1, 1)), dict.fromkeys("abcd")]
if {library!r}:
    X = __import__({library!r}).DataFrame(X)
    assert read_labels(X["a"][:1], 1)[0] == ["x"]
print([column.tolist() for column in learn_features(X, "from_dtype")[1]])
"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=90)
    assert done.stdout.strip() == "[[0.0, nan], [1.0, nan], [1.0, nan], [0.0, nan]]", done.stderr
