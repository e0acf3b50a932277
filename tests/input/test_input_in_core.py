"""What the core reads by itself: columns of text, and rows of plain values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
from numpy.testing import assert_array_equal
from rtree._input.series import read_series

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
