"""One row through the Predictor gives the answers, errors and warnings of a batch of one."""

import math
import random
from collections import Counter, OrderedDict, namedtuple
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum, StrEnum
from itertools import product

import numpy as np
import pandas as pd
import pytest
import rtree
from one_row import KINDS, LAYOUTS, VALUES, fit, outcome, training_rows
from support import assert_mentions, table

Colour = StrEnum("Colour", {"RED": "red"})
Grade = IntEnum("Grade", {"TEN": 10})

MISSING_VALUES = [None, None, math.nan, math.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
ODD_VALUES = [
    *(7, 10.0, 10.5, -0.0, True, math.inf, -math.inf, 2**53 + 1, float(2**53), 2**63, -(10**400)),
    *(np.float64(0.15), np.float32(0.1), np.int8(20), np.True_, Decimal("10"), Grade.TEN, 1j),
    *("RED", "violet", "10", "nan", "\ud800", b"red", np.str_("blue"), Colour.RED),
    *(date(2021, 1, 1), datetime(2020, 4, 1), datetime(2020, 1, 2, 12, tzinfo=UTC), time(9), timedelta(1)),
    *(np.datetime64("2020-01-03"), pd.Timestamp("2020-01-02"), np.timedelta64(90, "s"), [1], {}, ()),
]
NEAR_MISSES = {
    "size": [0.15, "1.0"],
    "grade": [25, 20.0, "20"],
    "colour": ["Green", "red "],
    "serial": [5, True, float(2**53)],
    "season": [date(2020, 2, 1), datetime(2020, 4, 1)],
}


def draw_values(rng, names):
    missing_share, oddities = rng.choice([(0, 0), (0, 0), (0.3, 0), (0.05, 0.1), (0, 0.3)])

    def draw(name):
        if rng.random() < missing_share:
            return rng.choice(MISSING_VALUES)
        if rng.random() < oddities:
            return rng.choice(NEAR_MISSES.get(name, ODD_VALUES) if rng.random() < 0.6 else ODD_VALUES)
        return rng.choice(VALUES[name])

    return [draw(name) for name in names]


def as_array(rng, values):
    if not all(value is None or type(value) in (bool, int, float) for value in values):
        return np.fromiter(values, object, len(values))
    floats = np.array([math.nan if value is None else max(value, -1e30) for value in values], float)
    array = floats.astype(rng.choice(["f8", "f8", "f4", ">f8", ">f4"]))
    if np.isfinite(floats).all() and np.abs(floats).max(initial=0) < 2**31 and rng.random() < 0.2:
        array = floats.astype(rng.choice(["i4", "i8", ">i8", "?", "U8"]))
    layout = rng.choice(["plain", "strided", "reversed", "unaligned", "packed", "masked"])
    if layout == "strided":
        return np.repeat(array, 3)[::3]
    if layout == "reversed":
        return array[::-1].copy()[::-1]
    if layout == "unaligned":
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)
    if layout == "packed":  # the first item is aligned, and the stride is not
        packed = np.zeros(len(array), [("value", array.dtype), ("padding", "u1")])
        packed["value"] = array
        return packed["value"]
    if layout == "masked":
        return np.ma.array(array, mask=[rng.random() < 0.3 for _ in array])
    return array


def as_mapping(rng, keys, values):
    items = list(zip(keys, values, strict=True))
    rng.shuffle(items)
    slip = rng.random()
    if slip < 0.05:
        items.pop()
    elif slip < 0.1:
        items[0] = (items[0][0].upper(), items[0][1])
    elif slip < 0.25:
        items.append((rng.choice(["extra", 0]), object()))
    return rng.choice([dict, dict, dict, OrderedDict])(items)


def draw_row(rng, names, keys):
    values = draw_values(rng, names)
    form = rng.choice(["list", "tuple", "array", "array", "dict", "dict", "named"])
    if form == "dict":
        return as_mapping(rng, keys, values)
    if form == "named":
        named = namedtuple("Row", keys)(*values)
        return named if rng.random() < 0.5 else pd.Series(named._asdict(), dtype=object)
    if rng.random() < 0.05:
        values = rng.choice([values[:-1], [*values, 0.0]])
    return {"list": list, "tuple": tuple}[form](values) if form != "array" else as_array(rng, values)


def calls(model, predictor, row):
    """Pairs of calls that must have one outcome."""
    yield lambda: predictor.predict_one(row), lambda: model.predict([row]).tolist()[0]
    if predictor.classes is not None:
        yield lambda: predictor.predict_proba_one(row), lambda: tuple(model.predict_proba([row]).tolist()[0])


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "-".join(filter(None, kind)))
def test_one_row_agrees_with_a_batch_of_one(kind):
    rng, seen = random.Random(str(kind)), Counter()
    for layout, handle_unknown in product(LAYOUTS, ["warn", "ignore", "error"]):
        params = {"is_named": rng.random() < 0.7, "max_depth": rng.choice([2, None, None])}
        model = fit(kind, layout, handle_unknown=handle_unknown, **params)
        # From the file, so that it has its own memory of the warnings given.
        predictor = rtree.Predictor.from_bytes(model.to_bytes())
        for _ in range(100):
            row = draw_row(rng, LAYOUTS[layout], predictor.feature_names)
            pairs = list(calls(model, predictor, row))
            rng.shuffle(pairs)
            for alone, batch in pairs:
                expected = outcome(batch)
                assert outcome(alone) == expected, (layout, handle_unknown, params, row)
                seen.update([expected[0][0], *["warning"] * len(expected[1])])
    assert seen["answer"] > 300 and seen["error"] > 50 and seen["warning"], seen


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "-".join(filter(None, kind)))
def test_single_rows_agree_with_a_whole_batch(kind):
    model, (rows, _) = fit(kind), training_rows("everything", kind[2] != "error")
    predictor = model.predictor()
    assert list(map(predictor.predict_one, rows)) == model.predict(rows).tolist()
    assert predictor.predict(rows).tolist() == model.predict(rows).tolist()
    if predictor.classes is not None:
        expected = model.predict_proba(rows).tolist()
        assert [list(predictor.predict_proba_one(row)) for row in rows] == expected
        assert predictor.predict_proba(rows).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wide_row_with_many_classes_agrees_at_the_thresholds(dtype):
    X, y = table(400, 70, n_targets=40, missing_share=0.05)
    model = rtree.DecisionTreeClassifier().fit(X, y)
    tree, predictor = model.tree_, model.predictor()
    for feature, threshold in zip(tree.feature, tree.threshold, strict=True):
        X[np.random.default_rng(abs(feature)).integers(400, size=40), feature] = threshold
    X = X.astype(dtype)
    expected = list(map(tuple, model.predict_proba(X).tolist()))
    assert list(map(predictor.predict_proba_one, X)) == expected
    assert list(map(predictor.predict_proba_one, X.tolist())) == expected


@pytest.mark.parametrize("row", [None, 1.5, "ab", b"ab", {1, 2}, np.zeros((1, 2)), np.array(1.0)], ids=repr)
def test_what_is_not_a_row_is_refused(row):
    predictor = rtree.DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]).predictor()
    for call in (predictor.predict_one, predictor.predict_proba_one):
        with pytest.raises(TypeError, match="A row must be"):
            call(row)


def test_an_absent_key_is_named_even_if_the_tree_never_tests_it():
    model = rtree.DecisionTreeClassifier().fit([{"a": 0, "spare": 1}, {"a": 1, "spare": 1}], [0, 1])
    assert model.predictor().predict_one({"a": 1, "spare": object()}) == 1
    with pytest.raises(ValueError) as caught:
        model.predictor().predict_one({"a": 1})
    assert_mentions(caught.value, "spare")


def test_a_regressor_has_no_probabilities():
    predictor = rtree.DecisionTreeRegressor().fit([[0], [1]], [0.5, 1.5]).predictor()
    with pytest.raises(TypeError, match="predict_one"):
        predictor.predict_proba_one([0])
    with pytest.raises(TypeError, match="regressor"):
        predictor.predict_proba([[0]])


@pytest.mark.parametrize("row", [{"a": 1, "b": 2}, [1, 2], np.array([1, 2]), pd.Series({"a": 1, "b": 2})])
def test_a_list_that_holds_one_row_is_named(row):
    predictor = rtree.DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 1], "b": 2}), [0, 1]).predictor()
    for call in (predictor.predict_one, predictor.predict_proba_one):
        with pytest.raises(ValueError, match=r"(?s)a list that holds 1 row.*Pass the row itself"):
            call([row])


def test_a_list_that_holds_a_row_for_each_column_is_named():
    predictor = rtree.DecisionTreeClassifier().fit([{"a": 0}, {"a": 1}], [0, 1]).predictor()
    with pytest.raises(TypeError, match="whole row, remove the list around it"):
        predictor.predict_one([{"a": 1}])
