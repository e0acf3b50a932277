"""Labels, levels and parameters come back from a model file as they were, or are refused by name."""

import enum
import math
import pickle
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import rtree
from one_row import KINDS, fit, training_rows
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit
from support import assert_mentions, table

X = [[0], [1]]
PLAIN = {
    "text": ["", 'a"ñ\n\U0001f333\ud800'],
    "integers": [-1, 7],
    "large integers": [2**53 + 1, 2**70],
    "floats": [1.0, 1e300],
    "booleans": [False, True],
    "dates": [date(1, 1, 1), date(2020, 2, 29)],
    "datetimes": [datetime(2020, 1, 1), datetime(2020, 1, 1, 0, 0, 0, 1)],
    "zoned": [datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 1, 2, tzinfo=timezone(timedelta(hours=2)))],
    "times": [time(1), time(1, 2, 3, 4)],
    "durations": [timedelta(-1, 1, 1), timedelta(3)],
}
NANOSECONDS = np.array([1_600_000_000 * 10**9, 1_700_000_000 * 10**9], "M8[ns]")
LABELS = {
    **PLAIN,
    **{code: np.array([0, 1]).astype(code) for code in ["?", "i1", "u8", "f2", "f4", "M8[D]", "m8[s]", "O"]},
    "largest uint64": np.array([0, 2**64 - 1], np.uint64),
    "text objects": np.array(["a", "b"], object),
    "text series": pd.Series(["a", "b"], dtype="category"),
    "nanoseconds": NANOSECONDS,
    "nanosecond scalars": list(NANOSECONDS),
    "numpy integers as objects": np.array([np.int8(1), np.int8(2)], object),
}
UNSAVED_LABELS = {
    "bytes": [b"a", b"b"],
    "Plain": list(enum.Enum("Plain", "A B")),
    "Word": list(enum.StrEnum("Word", "A B")),
    "Bits": list(enum.Flag("Bits", "A B")),
    "UUID": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "Interval": [pd.Interval(0, 1), pd.Interval(1, 2)],
    "Period": [pd.Period("2020-01"), pd.Period("2020-02")],
    "Timestamp": [pd.Timestamp(1, tz="UTC"), pd.Timestamp(10**9, tz="UTC")],
}


@pytest.fixture
def reload(tmp_path):
    def reload(model):
        model.save(tmp_path / "model")
        return rtree.load(tmp_path / "model")

    return reload


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "-".join(filter(None, kind)))
def test_the_whole_estimator_comes_back(kind, reload):
    model, (rows, _) = fit(kind), training_rows("everything", kind[2] != "error")
    loaded = reload(model)
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert loaded.to_dict() == model.to_dict()
    assert loaded.predict(rows).tolist() == model.predict(rows).tolist()
    assert loaded.to_bytes() == model.to_bytes() == pickle.loads(pickle.dumps(model)).to_bytes()


@pytest.mark.parametrize("name", LABELS)
def test_labels_keep_their_type(name, reload):
    model = rtree.DecisionTreeClassifier().fit(X, LABELS[name])
    loaded = reload(model)
    assert loaded.classes_.dtype == model.classes_.dtype
    assert typed(loaded.predict(X)) == typed(model.predict(X))
    assert typed(map(loaded.predictor().predict_one, X)) == typed(model.predictor().classes)
    assert loaded.score(X, LABELS[name]) == 1


@pytest.mark.parametrize("name", PLAIN)
def test_one_row_gives_the_plain_label(name):
    predictor = rtree.Predictor.from_bytes(rtree.DecisionTreeClassifier().fit(X, PLAIN[name]).to_bytes())
    assert typed(map(predictor.predict_one, X)) == typed(PLAIN[name])


@pytest.mark.parametrize("kind", [pd.Timestamp, pd.Timedelta])
def test_pandas_labels_keep_their_value_to_the_nanosecond(kind, reload):
    labels = [kind(1), kind(10**9)]
    loaded = reload(rtree.DecisionTreeClassifier().fit(X, labels))
    assert list(map(kind, loaded.predict(X))) == labels


def test_a_label_in_the_hour_that_the_clocks_repeat_is_saved(reload):
    zone = pd.Timestamp(0, tz="Europe/Paris").tzinfo
    labels = [datetime(2020, 10, 25, hour, 30, tzinfo=UTC).astimezone(zone) for hour in (1, 5)]
    loaded = reload(rtree.DecisionTreeClassifier().fit(X, labels))
    assert [label.timestamp() for label in loaded.predict(X)] == [label.timestamp() for label in labels]


@pytest.mark.parametrize("name", UNSAVED_LABELS)
def test_other_labels_are_refused_by_name(name):
    model = rtree.DecisionTreeClassifier().fit(X, UNSAVED_LABELS[name])
    assert list(map(model.predictor().predict_one, X)) == UNSAVED_LABELS[name]
    with pytest.raises(TypeError) as caught:
        model.to_bytes()
    assert_mentions(caught.value, "labels", name, "pickle")


@pytest.mark.parametrize(
    "levels", [*PLAIN.values(), [-math.inf, 0.1], [Decimal(1), Decimal("2.5")]], ids=ascii
)
def test_levels_keep_their_type(levels, reload):
    rows = [[level] for level in levels]
    model = rtree.DecisionTreeClassifier(categorical_features=[0], handle_unknown="error").fit(rows, [0, 1])
    loaded = reload(model)
    assert typed(loaded.categories_[0]) == typed(model.categories_[0])
    assert list(map(loaded.predictor().predict_one, rows)) == loaded.predict(rows).tolist() == [0, 1]


def test_an_ordered_column_and_an_empty_one_come_back(reload):
    sizes = pd.Categorical(["S", "M", "L", "XL"], ["S", "M", "L", "XL"], ordered=True)
    frame = pd.DataFrame({"a\n</script>": sizes, "empty": pd.Categorical([None] * 4)})
    model = rtree.DecisionTreeClassifier().fit(frame, [0, 0, 1, 1])
    assert reload(model).to_dict() == model.to_dict()


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("max_depth", np.int8(3), 3),
        ("min_samples_split", 1.0, 1.0),
        ("max_features", np.float32(0.5), 0.5),
        ("ccp_alpha", math.inf, math.inf),
        ("class_weight", {0: 2, np.int64(1): 0.5}, {0: 2, 1: 0.5}),
        ("categorical_features", ("b",), ["b"]),
        ("categorical_features", pd.Index(["b"]), ["b"]),
        ("categorical_features", np.array([False, True]), [False, True]),
        ("cv", KFold(3), 3),
        ("cv", PredefinedSplit([0, 1, 0, 1]), 2),
        ("cv", [([0], [1])] * 4, 4),
        ("n_jobs", 3, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_parameter_comes_back_as_plain_data(name, given, expected, reload):
    rows = [{"a": n, "b": n % 2} for n in range(4)]
    loaded = reload(rtree.DecisionTreeClassifier(**{name: given}).fit(rows, [0, 0, 1, 1]))
    assert repr(getattr(loaded, name)) == repr(expected)


def test_class_weights_still_find_their_dates(reload):
    model = rtree.DecisionTreeClassifier(class_weight={NANOSECONDS[0]: 3}).fit(X, NANOSECONDS)
    assert reload(model).fit(X, NANOSECONDS).tree_.weighted_n_node_samples[0] == 4


def test_a_generator_comes_back_as_the_seed_that_was_drawn(reload):
    model = rtree.DecisionTreeClassifier(max_features=1, random_state=np.random.RandomState(5)).fit(*table())
    loaded = reload(model)
    assert type(loaded.random_state) is int
    assert loaded.fit(*table()).to_dict() == model.to_dict()


def test_cross_validation_comes_back_with_the_folds_that_were_run(reload):
    model = rtree.DecisionTreeRegressor(ccp_alpha="1se", cv=LeaveOneOut()).fit(*table(30))
    loaded = reload(model)
    assert (loaded.cv, loaded.ccp_alpha, loaded.ccp_alpha_) == (30, "1se", model.ccp_alpha_)
    assert list(loaded.cv_table_) == list(model.cv_table_)
    for name, column in model.cv_table_.items():
        assert typed(loaded.cv_table_[name]) == typed(column)


def test_another_parameter_is_refused_by_name():
    model = rtree.DecisionTreeClassifier(min_impurity_decrease=Fraction(1, 100)).fit(X, [0, 1])
    with pytest.raises(TypeError) as caught:
        model.to_bytes()
    assert_mentions(caught.value, "min_impurity_decrease", "Fraction")


def test_a_subclass_comes_back_as_the_class_it_extends(reload):
    class Stump(rtree.DecisionTreeClassifier):
        def __init__(self):
            super().__init__(max_depth=1)

    loaded = reload(Stump().fit(*table()))
    assert (type(loaded), loaded.max_depth, loaded.get_depth()) == (rtree.DecisionTreeClassifier, 1, 1)
