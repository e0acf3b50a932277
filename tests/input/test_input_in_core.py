"""What the core reads by itself: columns of text and numbers, and rows of plain values."""

from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
from numpy.testing import assert_array_equal
from rtree._input.encoder import Encoder, encoder_of_all_columns
from rtree._input.features import learn_features
from rtree._input.series import read_series
from rtree._input.tables import column_of

TEXT_COLUMNS = {
    "shared objects": lambda texts: pd.Series(texts, dtype=object),
    "separate objects": lambda texts: pd.Series([it and "".join([*it]) for it in texts], dtype=object),
    "strided objects": lambda texts: pd.Series(
        np.repeat(np.array(texts, object), 2)[::2], dtype=object, copy=False
    ),
    "pandas": lambda texts: pd.Series(texts, dtype="string[python]"),
    "pandas on Arrow": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "chunks": lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.string()),
    "slice": lambda texts: pa.array(["before", None, *texts], pa.large_string())[2:],
    "views": lambda texts: pa.array(texts, pa.string_view()),
    "polars": pl.Series,
    "polars slice": lambda texts: pl.concat([pl.Series(["before", *texts[:9]]), pl.Series(texts[9:])])[1:],
    "polars categorical": lambda texts: pl.Series(texts, dtype=pl.Categorical),
}


@pytest.mark.parametrize("form", TEXT_COLUMNS)
def test_every_row_of_text_reads_back_as_itself(form):
    choices = [None, "", "a", "a\0", "a\0b", "añil", *(f"{'long ' * (n % 9)}{n}" for n in range(3000))]
    texts = [choices[at] for at in (np.random.default_rng(0).random(20_000) ** 4 * len(choices)).astype(int)]
    read = read_series(TEXT_COLUMNS[form](texts), "Column")
    assert sorted(read.values) == sorted(set(texts) - {None})
    assert [None if code < 0 else read.values[code] for code in read.codes] == texts


@pytest.mark.parametrize("form", TEXT_COLUMNS)
def test_texts_that_differ_in_one_byte_are_kept_apart(form):
    texts = ["x" * at + "y" + "x" * (length - at - 1) for length in range(1, 60) for at in range(length)] * 3
    read = read_series(TEXT_COLUMNS[form](texts), "Column")
    assert [read.values[code] for code in read.codes] == texts


@pytest.mark.parametrize(
    "frame",
    [
        lambda values: pd.DataFrame({"c": values}),
        lambda values: pd.DataFrame({"c": values}, dtype="Int64"),
        lambda values: pl.DataFrame({"c": values}),
        lambda values: pa.table({"c": pa.chunked_array([values[:5], values[5:]])}),
    ],
)
@pytest.mark.parametrize(
    ("last", "dtype"),
    [
        (2**24 - 1, np.float32),
        (-(2**24), np.float32),
        (2**24 + 1, np.float64),
        (-(2**24) - 1, np.float64),
        (2**32, np.float64),
        (2**53 - 1, np.float64),
    ],
)
def test_integers_take_the_narrowest_float_that_holds_them(frame, last, dtype):
    values = [*range(3000), last]
    _, (floats,) = learn_features(frame(values), "from_dtype")
    assert floats.dtype == dtype
    assert floats.tolist() == values


def test_floats_are_not_copied():
    values = np.array([0.1, np.nan, 0.3])
    for X in (
        pd.DataFrame({"c": values}, copy=False),
        pl.DataFrame({"c": values}),
        pa.table({"c": pa.array(values, from_pandas=True)}),
    ):
        _, (floats,) = learn_features(X, "from_dtype")
        assert np.shares_memory(floats, values)


def mixed_frame(n_rows):
    rng = np.random.default_rng(0)
    columns = {
        "size": rng.normal(size=n_rows),
        "town": rng.choice(["Ayr", "Berwick-upon-Tweed", "Crewe"], n_rows),
        "zone": rng.choice([10, 20, 10**9], n_rows),
        "is_new": rng.choice(np.array([True, False], object), n_rows),
    }
    X = pd.DataFrame(columns).mask(rng.random((n_rows, 4)) < 0.1)
    return X.assign(kind=pd.Categorical(rng.choice(list("cab"), n_rows)), count=rng.integers(9, size=n_rows))


@pytest.mark.parametrize("form", [lambda X: X, lambda X: X.astype(object), pl.from_pandas, pa.table])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_common_columns_are_learned_in_the_core_as_python_learns_them(form, n_jobs):
    X = mixed_frame(150_000)
    with mock.patch("rtree._input.features._learn_column", side_effect=AssertionError):
        schema, table = learn_features(form(X), "from_dtype", n_jobs=n_jobs)
    expected_schema, expected = learn_features(X[:2000].to_dict("records"), "from_dtype")
    assert schema == expected_schema
    assert_array_equal(np.array(table)[:, :2000], expected)


@pytest.mark.parametrize(
    "form",
    [lambda X: X, lambda X: X.astype(object), lambda X: X.to_numpy(), pl.from_pandas, pa.table],
)
def test_common_columns_are_encoded_in_the_core_as_in_the_fit(form):
    X = mixed_frame(2000)
    schema, expected = learn_features(X, ["town", "zone", "kind"])
    with mock.patch.object(Encoder, "_encode_column", side_effect=AssertionError):
        table, _ = encoder_of_all_columns(schema, "error", "Tree").encode(form(X))
    assert_array_equal(table, expected)


@pytest.mark.parametrize("n_rows", [1, 2000])
@pytest.mark.parametrize("form", [lambda X: X, pl.from_pandas, lambda X: X.to_dict("records")])
def test_an_unseen_level_warns_once_and_is_then_read_in_the_core(form, n_rows):
    X = mixed_frame(2000)
    encoder = encoder_of_all_columns(learn_features(X, "from_dtype")[0], "warn", "Tree")
    rows = form(X[:n_rows].assign(town="Derby"))
    with pytest.warns(rtree.UnknownLevelWarning, match="'Derby'"):
        first, _ = encoder.encode(rows)
    with mock.patch.object(Encoder, "_encode_column", side_effect=AssertionError):
        second, _ = encoder.encode(rows)
    assert_array_equal(column_of(first, 1), [-1] * n_rows)
    assert_array_equal(column_of(second, 1), [-1] * n_rows)


def test_polars_names_may_hold_anything():
    X = pl.DataFrame({"a\0b": ["x", "y"] * 200, "^.*$": [1, 2] * 200})
    model = rtree.DecisionTreeClassifier(handle_unknown="error").fit(X, [0, 1] * 200)
    assert list(model.feature_names_in_) == X.columns
    assert_array_equal(model.predict(X), [0, 1] * 200)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=3000), "town": rng.choice(list("abc"), 3000)})
    X = X.assign(count=rng.integers(9, size=3000)).mask(rng.random((3000, 3)) < 0.1)
    return rtree.DecisionTreeRegressor().fit(X, rng.random(3000)), X


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: X.iloc[:, ::-1].assign(other=pd.Timestamp("2026-01-01")),
        lambda X: X.astype(object),
        lambda X: X.astype({"town": "category", "count": "Int64"}),
        pl.from_pandas,
        lambda X: pl.from_pandas(X).select("count", "town", "size", other=1),
        pa.table,
        lambda X: [row for _, row in X.iterrows()],
        lambda X: list(X.itertuples(index=False)),
        lambda X: X.to_dict("records"),
        lambda X: X.iloc[:, ::-1].to_dict("records"),
        lambda X: X.to_numpy().tolist(),
        lambda X: list(map(tuple, X.to_numpy())),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 40])
def test_a_few_rows_predict_as_they_do_in_a_large_frame(fitted, form, n_rows):
    model, X = fitted
    assert_array_equal(model.predict(form(X[:n_rows])), model.predict(X)[:n_rows])


def test_a_few_rows_are_refused_as_many_are(fitted):
    model, X = fitted
    with pytest.raises(ValueError, match="duplicate column names"):
        model.predict(X.iloc[:1, [0, 1, 2, 0]])
    with pytest.raises(TypeError, match="same form"):
        model.predict([{"size": 1, "town": "a", "count": 2}, [1, "a", 2]])
    with pytest.raises(ValueError, match=r"'size' holds text"):
        model.predict(X[:1].assign(size="large"))
    with pytest.warns(rtree.UnknownLevelWarning, match="row 1"):
        model.predict([[1, "a", 2], [1, "z", 2]])
