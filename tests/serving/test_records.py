"""Records as JSON brings them: absent keys, dates as text, the schema and metadata."""

import json
import pickle
import sys
from collections import OrderedDict
from datetime import UTC, date, datetime, time, timedelta

import jsonschema
import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_array_equal

RNG = np.random.default_rng(0)
ROWS = [
    {
        "size": float(size),
        "home": ["own", "rent", None][home],
        "flag": bool(flag % 2),
        "day": date(2024, 1, 1) + timedelta(int(day)),
        "moment": datetime(2024, 1, 1) + timedelta(seconds=int(moment) / 4),
        "zoned": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=int(zoned)),
        "clock": time(int(clock) % 24, 30),
        "unused": 1,
    }
    for size, home, flag, day, moment, zoned, clock in RNG.integers([99, 3, 2, 99, 99, 99, 99], size=(300, 7))
]
Y = RNG.normal(size=len(ROWS))
JSON = json.loads(json.dumps(ROWS, default=lambda value: value.isoformat()))
MODEL = rtree.DecisionTreeRegressor().fit(ROWS, Y)


def python_calls(function, *arguments):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return calls


def test_dates_as_text_give_what_dates_give():
    predictor = pickle.loads(pickle.dumps(MODEL.predictor(parse_dates=True)))
    assert_array_equal(list(map(predictor.predict_one, JSON)), Y)
    for form in (list, pd.DataFrame, lambda rows: list(map(OrderedDict, rows)), lambda _: ROWS):
        assert_array_equal(predictor.predict(form(JSON)), Y)
    elsewhere = (ROWS[0]["zoned"] + timedelta(hours=2)).strftime("%Y-%m-%dT%H:%M+02:00")
    assert predictor.predict_one(JSON[0] | {"zoned": elsewhere}) == Y[0]
    with pytest.raises(ValueError, match="'day' holds text"):
        MODEL.predict(JSON)


def test_dates_that_are_levels_are_parsed_too():
    model = rtree.DecisionTreeRegressor(categorical_features=["home", "day"], handle_unknown="error").fit(
        ROWS, Y
    )
    assert_array_equal(list(map(model.predictor(parse_dates=True).predict_one, JSON[:20])), Y[:20])


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("day", "01/02/2024", "'day'.*'01/02/2024' in row 0.*ISO 8601"),
        ("day", "", "'day'.*ISO 8601"),
        ("clock", "2024-01-01", "'clock'.*ISO 8601"),
        ("clock", "10:00+01:00", "'clock'.*time zone"),
        ("zoned", "2024-01-01T10:00", "'zoned'.*Give the values their time zone"),
        ("moment", "2024-01-01T10:00Z", "'moment'.*drop the zone"),
        ("size", "2024-01-01", "'size' holds text"),
    ],
)
def test_text_that_is_no_such_date_is_named(key, text, message):
    predictor = MODEL.predictor(parse_dates=True)
    for call in (predictor.predict_one, lambda row: predictor.predict(pd.DataFrame([row]))):
        with pytest.raises((TypeError, ValueError), match=message):
            call(JSON[0] | {key: text})


def test_an_absent_key_is_a_missing_value_in_a_record_but_not_in_a_frame(tmp_path):
    MODEL.save(tmp_path / "model.rtree")
    predictor = rtree.Predictor.load(tmp_path / "model.rtree", absent="missing")
    partial = [{key: value for key, value in row.items() if RNG.random() < 0.6} for row in ROWS] + [{}]
    expected = MODEL.predict([dict.fromkeys(ROWS[0]) | row for row in partial])
    assert_array_equal(list(map(predictor.predict_one, partial)), expected)
    assert_array_equal(predictor.predict(partial), expected)
    assert predictor.predict([{}]) == expected[-1]
    with pytest.raises(ValueError, match="'size'"):
        MODEL.predictor().predict_one({})
    plain = (
        rtree.DecisionTreeRegressor()
        .fit([{"a": 1, "b": 1}, {"a": 2, "b": 1}], [1, 2])
        .predictor(absent="missing")
    )
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        plain.predict(pd.DataFrame({"b": [1]}))


@pytest.mark.parametrize("labels", [[2020, 2021], ["2020", "2021"]])
def test_a_key_that_is_not_text_is_not_absent(labels):
    model = rtree.DecisionTreeRegressor().fit(
        pd.DataFrame([[1, 0], [1, 0], [2, 0]], columns=labels), [1, 1, 2]
    )
    assert [model.predictor(absent="missing").predict_one(row) for row in ({2020: 2}, {"2020": 2}, {})] == [
        2,
        2,
        1,
    ]


def test_an_absent_key_is_refused_where_missing_values_are():
    predictor = rtree.DecisionTreeRegressor(missing="error").fit([{"a": 1}], [1]).predictor(absent="missing")
    with pytest.raises(ValueError, match=r"'a'.*missing"):
        predictor.predict_one({})
    assert predictor.json_schema()["required"] == ["a"]


def test_the_options_run_no_python_code():
    predictor = MODEL.predictor(absent="missing", parse_dates=True)
    for record in (JSON[0], {"clock": "10:00", "day": "2024-02-01"}):
        assert python_calls(predictor.predict_one, record) == []
    assert python_calls(predictor.predict_one, ROWS[0])


@pytest.mark.parametrize("options", [{"absent": "skip"}, {"parse_dates": "yes"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        rtree.Predictor.from_bytes(MODEL.to_bytes(), **options)


def test_features():
    features = pickle.loads(pickle.dumps(MODEL.predictor().features))
    assert features[:2] == (("size", "number", None, True), ("home", "category", ("own", "rent"), True))
    assert [each.kind for each in features[2:]] == [
        "boolean",
        "date",
        "datetime",
        "zoned_datetime",
        "time",
        "number",
    ]
    assert features[-1]._asdict() == {"name": "unused", "kind": "number", "levels": None, "used": False}


@pytest.mark.parametrize("absent", ["error", "missing"])
@pytest.mark.parametrize("parse_dates", [False, True])
@pytest.mark.parametrize("handle_unknown", ["ignore", "error"])
def test_a_record_is_valid_exactly_if_it_is_accepted(absent, parse_dates, handle_unknown):
    model = pickle.loads(pickle.dumps(MODEL)).set_params(handle_unknown=handle_unknown)
    predictor = model.predictor(absent=absent, parse_dates=parse_dates)
    schema = json.loads(json.dumps(predictor.json_schema(), allow_nan=False))
    validator = jsonschema.validators.validator_for(schema, default=None)
    validator.check_schema(schema)
    blank = dict.fromkeys(JSON[0])
    changes = [
        {},
        {"home": "boat"},
        {"home": 3},
        {"size": "3"},
        {"day": "May"},
        {"moment": "2024-01-01T10:00Z"},
        {"extra": []},
    ]
    changes += [{key: value} for key, value in JSON[0].items()]
    for record in [{}, {"size": 1}, *(blank | change for change in changes)]:
        try:
            is_accepted = predictor.predict_one(record) is not None
        except ValueError:
            is_accepted = False
        assert validator(schema, format_checker=validator.FORMAT_CHECKER).is_valid(record) == is_accepted, (
            record
        )


def test_metadata_is_saved_and_kept(tmp_path):
    path, metadata = (
        tmp_path / "model.rtree",
        {"by": "añil", "scores": [0.5, None, True], "dict": {"float": "inf"}},
    )
    MODEL.save(path, metadata=metadata)
    assert MODEL.metadata_ == MODEL.predictor().metadata == {}
    rtree.load(path).simplify().save(path)
    loaded, predictor = rtree.load(path), rtree.Predictor.load(path)
    predictor.metadata["by"] = "another"
    assert (
        loaded.metadata_ == predictor.metadata == pickle.loads(pickle.dumps(predictor)).metadata == metadata
    )
    assert rtree.Predictor.from_bytes(loaded.to_bytes(metadata={})).metadata == {}
    assert loaded.fit(ROWS, Y).metadata_ == {}


@pytest.mark.parametrize("metadata", [[1], {1: "a"}, {"a": np.nan}, {"a": date.min}, {"a": (1, 2)}])
def test_metadata_that_json_would_change_is_refused(metadata, tmp_path):
    with pytest.raises(ValueError, match="metadata must be a dict of JSON values"):
        MODEL.save(tmp_path / "model.rtree", metadata=metadata)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_decision_function(n_classes):
    model = rtree.HistGradientBoostingClassifier(max_iter=12).fit(ROWS, np.arange(len(ROWS)) % n_classes)
    *_, expected = model.staged_decision_function(ROWS)
    assert_array_equal(model.predictor(parse_dates=True).decision_function(JSON), expected, strict=True)
    with pytest.raises(TypeError, match="DecisionTreeRegressor has no decision_function"):
        MODEL.predictor().decision_function(ROWS)
