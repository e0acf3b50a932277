"""Awkward inputs for the estimators other than CART trees, to which other files give the same."""

import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, column, run_python, table

FOREST = {"n_estimators": 3, "bootstrap": False, "max_features": None, "random_state": 0}
BOOSTING = {"max_iter": 3, "learning_rate": 1.0, "min_samples_leaf": 1}
# With these, each estimator can learn a small table exactly.
SETTINGS = {
    "RandomForestClassifier": FOREST,
    "RandomForestRegressor": FOREST,
    "HistGradientBoostingClassifier": BOOSTING,
    "HistGradientBoostingRegressor": BOOSTING,
    "C45Classifier": {"min_samples_leaf": 1, "confidence": None},
    "ID3Classifier": {},
    "OptimalTreeClassifier": {},
    "OptimalTreeRegressor": {},
}
every = pytest.mark.parametrize("name", SETTINGS)
with_cuts = pytest.mark.parametrize("name", [name for name in SETTINGS if name != "ID3Classifier"])
regressors = pytest.mark.parametrize("name", [name for name in SETTINGS if name.endswith("Regressor")])

LARGEST = np.finfo(float).max
HALVES = [0, 0, 1, 1]
# Repeated, since boosting never singles out a rare level.
COLOURS, IS_GREEN = ["r", "g", "b", "r"] * 30, [0, 1, 0, 0] * 30


def make(name, **params):
    return getattr(rtree, name)(**SETTINGS[name] | params)


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_fits(name, X, y):
    model = make(name).fit(X, y)
    for each in (model, rtree.Predictor.from_bytes(model.to_bytes())):
        assert_allclose(each.predict(X), y, atol=1e-6)
    return model


@every
@pytest.mark.parametrize(
    "x",
    [
        np.arange(1, 5) * 1e-8,
        1_700_000_000 + np.arange(0, 40, 10),
        1_700_000_000.0 + np.arange(0, 40, 10),
        [1.0, 1.0, np.nextafter(1, 2), np.nextafter(1, 2)],
        [LARGEST * 0.7, LARGEST * 0.8, LARGEST * 0.9, LARGEST],
        [-np.inf, 1, 2, np.inf],
        [-np.inf, -np.inf, np.inf, np.inf],
    ],
)
def test_features_of_any_size(name, x):
    assert_fits(name, column(x, None), HALVES)


@with_cuts
def test_the_threshold_itself_goes_first(name):
    model = make(name).fit(column([1, 2, 4, 5]), HALVES)
    cut = 2 if name == "C45Classifier" else 3
    assert_allclose(model.predict(column([cut, np.nextafter(cut, 9)])), [0, 1], atol=1e-6)


@every
def test_the_two_zeros_are_one_value(name):
    assert not len(make(name).fit(column([-0.0, -0.0, 0.0, 0.0]), HALVES).used_features_)


@with_cuts
def test_integers_beyond_float64_draw_a_warning(name):
    with pytest.warns(rtree.DataWarning, match=r"2\^53"):
        make(name).fit(column(2**60 + np.arange(4), np.int64), HALVES)


@regressors
@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-9), (1e9, 1), (0, 1e300), (123.4, 0)])
def test_targets_of_any_size(name, shift, scale):
    X, steps = column(range(8)), np.repeat([1.0, 3.0], 4) * scale
    model = make(name).fit(X, shift + steps)
    assert_allclose(model.predict(X) - shift, steps, rtol=1e-6, atol=0 if scale else 1e-12)
    assert len(np.unique(model.apply(X).reshape(8, -1)[:, 0])) == len(set(steps))


@every
def test_the_first_of_two_tied_columns_wins(name):
    x = np.array([1, 2, 3, 4])
    assert make(name).fit(np.column_stack([x, -x]), HALVES).used_features_.tolist() == [0]


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor", "ID3Classifier"])
@pytest.mark.parametrize("scale", [0.1, 1e300])
def test_the_scale_of_the_weights_does_not_matter(name, scale):
    X, y = table(100)
    X, weights = X.round(), np.random.default_rng(0).uniform(0.5, 2, 100)
    params = {"bootstrap": True} if "Forest" in name else {}
    plain, scaled = (make(name, **params).fit(X, y, weights * each) for each in (1, scale))
    assert_array_equal(scaled.apply(X), plain.apply(X))


@every
@pytest.mark.parametrize(
    ("y", "weights", "facts"),
    [
        (HALVES, [1, 1, -1, 1], ["sample_weight", "row 2"]),
        (HALVES, [1, 1, np.nan, 1], ["sample_weight", "row 2"]),
        (HALVES, [0, 0, 0, 0], ["sample_weight", "zero"]),
        *(([0, 0, bad, 1], None, ["y", "row 2"]) for bad in (np.nan, None, np.inf)),
    ],
)
def test_a_bad_weight_or_target_is_named_and_leaves_the_earlier_fit(name, y, weights, facts):
    X = column(range(4))
    model = make(name).fit(X, HALVES)
    before = model.to_bytes()
    with pytest.raises(ValueError) as caught:
        model.fit(X, y, weights)
    assert_mentions(caught.value, *facts)
    assert model.to_bytes() == before


@every
@pytest.mark.parametrize(
    ("x", "y"), [([1], [5]), ([1, 2, 3], [5, 5, 5]), ([7, 7, 7], [5, 5, 6]), ([np.nan] * 3, [5, 5, 6])]
)
def test_nothing_to_split_gives_a_working_model(name, x, y):
    model = make(name).fit(column(x), y)
    expected = np.mean(y) if name.endswith("Regressor") else 5
    assert rtree.Predictor.from_bytes(model.to_bytes()).predict_one([9]) == pytest.approx(expected)
    assert model.feature_importances_.tolist() == [0]


@every
def test_fit_needs_rows_and_columns_but_predict_needs_no_rows(name):
    for shape in ((0, 2), (4, 0)):
        with pytest.raises(ValueError, match=r"0 (sample|feature)"):
            make(name).fit(np.empty(shape), HALVES[: shape[0]])
    model = make(name).fit(column(range(4)), HALVES)
    assert [len(call(column([]))) for call in (model.predict, model.apply)] == [0, 0]


@every
def test_every_layout_of_an_array_gives_one_model(name):
    X, y = table(60)
    X = np.abs(X).round()
    frozen = X.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    layouts = [frozen, unaligned, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]]
    expected = answers(make(name).fit(X, y), X)
    for each in layouts + [X.astype(dtype) for dtype in (">f8", ">i4", "f2", "f4", "u1", "i8")]:
        assert_array_equal(answers(make(name).fit(each, y), each), expected)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_a_forest_of_depth_5000(name):
    X, y = column(range(5001)), np.arange(5001) % 2
    model = pickle.loads(pickle.dumps(make(name, n_estimators=1).fit(X, y)))
    assert model.estimators_[0].get_depth() == 5000
    assert_array_equal(rtree.Predictor.from_bytes(model.to_bytes()).predict(X), y)


@pytest.mark.parametrize("name", [name for name in SETTINGS if name.endswith("Classifier")])
def test_hundreds_of_classes(name):
    y = np.arange(900) // 3
    model = make(name, **({"max_iter": 1} if "Boosting" in name else {})).fit(column(y), y)
    assert model.predict_proba(column([0])).shape == (1, 300)
    if name == "OptimalTreeClassifier":  # each of its 8 leaves names one class
        assert model.score(column(y), y) == pytest.approx(8 / 300)
    else:
        assert model.score(column(y), y) > 0.5


@every
def test_levels_are_matched_by_value_in_every_form(name):
    forms = [
        pd.DataFrame({"colour": COLOURS}),
        pd.DataFrame({"colour": pd.Categorical(COLOURS, ["r", "unused", "g", "b"], ordered=True)}),
        pl.DataFrame({"colour": pl.Series(COLOURS, dtype=pl.Categorical)}),
        pl.DataFrame({"colour": pl.Series(COLOURS, dtype=pl.Enum(["g", "r", "b"]))}),
        pa.table({"colour": pa.array(COLOURS).dictionary_encode()}),
    ]
    for X, other in zip(forms, forms[::-1], strict=True):
        model = assert_fits(name, X, IS_GREEN)
        assert model.categories_[0].tolist() == ["b", "g", "r"]
        assert_array_equal(answers(model, other), answers(model, X))


@every
def test_a_column_of_ids_fits_with_a_warning(name):
    X = pd.DataFrame({"key": [f"k{row}" for row in range(20_000)]})
    with pytest.warns(rtree.DataWarning, match="'key' looks like an id"):
        model = make(name).fit(X, np.arange(20_000) % 3)
    assert len(model.categories_[0]) == 20_000


@every
@pytest.mark.parametrize("known", [[1, 2, 3], ["a", "b", "c"], [True, False, True]])
def test_every_kind_of_missing_value_is_read(name, known):
    y, found = [0, 0, 1, 1, 1] * 30, []
    for missing_value in (None, np.nan, pd.NA, pd.NaT):
        X = pd.DataFrame({"x": pd.Series([*known, missing_value, missing_value] * 30, dtype=object)})
        found.append(answers(make(name).fit(X, y), X))
    X = pa.table({"x": [*known, None, None] * 30})
    assert_array_equal(found, [answers(make(name).fit(X, y), X)] * 4)


@pytest.mark.parametrize("name", [name for name in SETTINGS if name != "C45Classifier"])
def test_a_missing_value_can_be_learned(name):
    assert_fits(name, column([1, 2, 3, np.nan, np.nan]), [0, 0, 0, 1, 1])


@every
def test_integer_levels_may_arrive_as_floats_but_not_as_text(name):
    X = pd.DataFrame({"grade": pd.Categorical([10, 20, 30, 10] * 30)})
    model = make(name, handle_unknown="error").fit(X, IS_GREEN)
    assert_array_equal(answers(model, X.astype(float)), answers(model, X))
    with pytest.raises(ValueError, match="'grade' holds text"):
        model.predict([{"grade": "10"}])


@every
def test_dates_durations_and_decimals(name):
    days = pd.Series(pd.date_range("2020-01-01", periods=4, unit="s", tz="UTC"))
    model = assert_fits(name, days.to_frame("day"), HALVES)
    elsewhere = days.dt.as_unit("ns").dt.tz_convert("Asia/Tokyo").to_frame("day")
    assert_allclose(model.predict(elsewhere), HALVES, atol=1e-6)
    for convert in (timedelta, Decimal):
        assert_fits(name, [[convert(number)] for number in range(4)], HALVES)


@with_cuts
def test_text_and_numbers_are_kept_apart(name):
    model = make(name).fit([[number, "a"] for number in range(4)], HALVES)
    assert model.is_categorical_.tolist() == [False, True]
    with pytest.raises(ValueError, match="'x0' holds text"):
        model.predict([["1", "a"]])
    with pytest.raises(ValueError, match="'x0' mixes"):
        model.fit([[1], [2], ["three"], [4]], HALVES)
    with pytest.warns(rtree.DataWarning, match=r"looks like numbers.*'\?'"):
        model.fit([["1"], ["2"], ["?"], ["4"]], HALVES)


@every
def test_an_unseen_level_points_to_its_near_match_once(name):
    model = make(name).fit([{"answer": "yes"}, {"answer": "no"}] * 30, [1, 0] * 30)
    with pytest.warns(rtree.UnknownLevelWarning) as caught:
        model.predict([{"answer": "YES"}])
    assert_mentions(caught[0].message, "answer")
    assert "'yes'" in str(caught[0].message)
    with warnings.catch_warnings(action="error"):
        model.predict([{"answer": "YES"}])
    with pytest.raises(ValueError, match="'yes'"):
        model.set_params(handle_unknown="error").predict([{"answer": "yes "}])


@every
def test_columns_are_matched_by_name(name):
    values, y = table(60)
    names = ["debt, [EUR]", "R&D <5%", "año", "a\"b'c", "two\nlines", "</script>"]
    X = pd.DataFrame(values.round(), columns=names)
    model = make(name).fit(X, y)
    predictor = rtree.Predictor.from_bytes(model.to_bytes())
    assert_array_equal(predictor.predict(X[names[::-1]].assign(extra="a")), model.predict(X))
    with pytest.raises(ValueError) as caught:
        model.predict(X.rename(columns={"año": "Año"}))
    assert "'año'" in str(caught.value) and "'Año'" in str(caught.value)
    with pytest.raises(ValueError, match="año"):
        model.fit(X[["año", "año"]], y)


@every
def test_a_damaged_file_is_refused(name):
    data = make(name).fit(column(range(4)), HALVES).to_bytes()
    for at in range(0, len(data), 7):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(rtree.ModelFileError):
                rtree.Predictor.from_bytes(damaged)


@every
def test_eight_threads_share_one_model(name):
    X, y = table(2000)
    X = X.round()
    model = make(name).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: answers(model, X), range(16)))
    assert_array_equal(found, [answers(model, X)] * 16)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fit_works_after_a_fork():
    source = """
        import os, signal
        from support import table
        from test_every_estimator import SETTINGS, make

        X, y = table(5000)
        fit_all = lambda: [make(name, n_jobs=2).fit(X.round(), y).to_bytes() for name in SETTINGS]
        before = fit_all()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(fit_all() != before)
        print(os.waitpid(child, 0)[1], fit_all() == before)
    """
    assert run_python(source) == "0 True"
