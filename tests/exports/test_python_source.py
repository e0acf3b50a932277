"""`to_python`, run."""

import enum
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import rtree
from awkward import SETTINGS, assert_predictions, chain_case, random_case
from engines import compile_python


def check(case):
    assert_predictions(list(map(compile_python(case.model), case.rows)), case)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("setting", SETTINGS)
def test_random_tables(setting, seed):
    check(random_case(setting, seed, all_dates=seed == 3))


@pytest.mark.parametrize("missing", ["separate", "surrogate", "fractional"])
@pytest.mark.parametrize("depth", [40, 5000])
def test_deep_trees(missing, depth):
    check(chain_case(depth, missing))


def test_it_needs_only_the_standard_library():
    case = random_case("classes surrogate subset", 3, all_dates=True)
    script = f"{case.model.to_python()}\nprint(ascii(predict({dict.fromkeys(case.columns)!r})))"
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-"], input=script.encode(), capture_output=True, check=True
    )
    assert done.stdout.decode().strip() == ascii(
        case.model.predict([dict.fromkeys(case.columns)]).tolist()[0]
    )


Colour = enum.Enum("Colour", ["red", "green"])
TINY = pd.Timedelta(100, "ns")


@pytest.mark.parametrize(
    ("training", "values"),
    [
        ([0.1, 0.1 + 2e-10], [np.float32(0.1), Decimal("0.1"), True, pd.NA, np.ma.masked]),
        (["green", "red"], [Colour.red, Colour.green, b"red", np.str_("red"), np.nan]),
        (
            [datetime(2020, 1, 1), datetime(2020, 1, 3)],
            [date(2020, 1, 3), np.datetime64("2020-01-02"), pd.NaT],
        ),
        ([TINY, 3 * TINY], [2 * TINY, 3 * TINY, np.timedelta64(201, "ns"), np.timedelta64("NaT", "s")]),
    ],
)
def test_it_reads_the_types_that_predict_does(training, values):
    model = rtree.DecisionTreeClassifier().fit(pd.DataFrame({"x": training}), [0, 1])
    predict = compile_python(model)
    assert [predict({"x": value}) for value in values] == [
        model.predict([{"x": value}])[0] for value in values
    ]


@pytest.mark.parametrize(("training", "value"), [([1, 2], "2"), (["a", "b"], 2), ([date.min, date.max], 5)])
def test_a_value_of_another_type_is_an_error(training, value):
    model = rtree.DecisionTreeClassifier().fit([{"x": each} for each in training], [0, 1])
    with pytest.raises(ValueError, match="Column 'x' held another type"):
        compile_python(model)({"x": value})


@pytest.mark.parametrize(
    "labels",
    [
        [date(2020, 1, 1), date(2021, 1, 1)],
        [datetime(2020, 1, 1, 5, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC)],
        [time(1), time(2)],
        [timedelta(-1, 5), timedelta(0, 0, 7)],
    ],
)
def test_labels_keep_their_type(labels):
    predict = compile_python(rtree.DecisionTreeClassifier().fit([[0], [1]], labels))
    assert [predict({"x0": 0}), predict({"x0": 1})] == labels


def test_a_single_leaf():
    assert compile_python(rtree.DecisionTreeRegressor().fit([[0], [0]], [1, 2]))({}) == 1.5
