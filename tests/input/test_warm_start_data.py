"""A warm start on next month's data, which has other levels and may lack classes."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rtree
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

ENSEMBLES = {
    "boosting": (rtree.HistGradientBoostingClassifier, "max_iter", {"learning_rate": 0.5}),
    "forest": (rtree.RandomForestClassifier, "n_estimators", {}),
    "surrogates": (rtree.RandomForestClassifier, "n_estimators", {"missing": "surrogate"}),
    "multiway": (rtree.RandomForestClassifier, "n_estimators", {"categorical_split": "multiway"}),
}
N_FIRST, N_BOTH = 3, 20

every_ensemble = pytest.mark.parametrize("kind", ENSEMBLES)
both_ensembles = pytest.mark.parametrize("kind", ["boosting", "forest"])


def started(kind, X, y, **params):
    """A fitted model whose next fit adds trees."""
    cls, size, own = ENSEMBLES[kind]
    params = {
        "warm_start": True,
        "random_state": 0,
        "handle_unknown": "ignore",
        size: N_FIRST,
        **own,
        **params,
    }
    return cls(**params).fit(X, y).set_params(**{size: N_BOTH})


def by_first_trees(model, X):
    if hasattr(model, "estimators_"):
        return np.mean([tree.predict_proba(X) for tree in model.estimators_[:N_FIRST]], axis=0)
    return list(model.staged_predict_proba(X))[N_FIRST - 1]


def month(towns, seed=0):
    """The class is the town's letter, modulo 3."""
    rng = np.random.default_rng(seed)
    town = rng.choice(list(towns), 600)
    y = np.array(["x", "y", "z"])[[ord(each) % 3 for each in town]]
    X = pd.DataFrame({"size": rng.normal(size=600) + (y == "x"), "town": town, "area": np.char.upper(town)})
    return X.mask(rng.random(X.shape) < 0.05), y


@every_ensemble
@pytest.mark.parametrize("through", [pd.DataFrame, pl.from_pandas, lambda X: X.iloc[:, ::-1]])
def test_new_levels_are_unseen_to_the_earlier_trees_and_learned_by_the_new(kind, through):
    model, (X, y) = started(kind, *month("bdf")), month("abcdefg", 1)
    before = model.predict_proba(X)
    model.set_params(handle_unknown="error").fit(through(X), y)
    assert_allclose(by_first_trees(model, X), before)
    assert model.score(X, y) > 0.98
    loaded = rtree.Predictor.from_bytes(model.to_bytes())
    assert_allclose([loaded.predict_proba_one(row) for row in X.to_dict("records")], model.predict_proba(X))


@every_ensemble
@pytest.mark.parametrize("towns", ["ab", "ch", "b"])
def test_rows_may_lack_levels_and_classes(kind, towns):
    X, y = month("abcdef")
    model, later = started(kind, X, y, class_weight={"x": 2, "y": 1.5}), month(towns, 1)
    before = model.predict_proba(X)
    model.set_params(handle_unknown="error").fit(*later)
    assert model.classes_.tolist() == ["x", "y", "z"]
    assert_allclose(by_first_trees(model, X), before)
    assert model.score(*later) > 0.98


@both_ensembles
@pytest.mark.parametrize("class_weight", ["balanced", None])
def test_a_column_may_be_all_missing(kind, class_weight):
    X, y = month("abc")
    model = started(kind, X.assign(day=date(2026, 1, 1)), y, class_weight=class_weight)
    later, labels = month("ab", 1)
    model.fit(later.assign(town=np.nan, day=None), labels)
    assert model.score(later.assign(day=date(2026, 2, 1)), labels) > 0.98


@both_ensembles
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_new_codes_in_an_array(kind, form):
    first, later = (np.resize(codes, (300, 1)) for codes in ([0.0, 2, 4], [-1.0, 0, 1, 2, 5]))
    model = started(kind, form(first), first[:, 0] % 3, categorical_features=[0])
    before = model.predict_proba(form(later))
    model.fit(form(later), later[:, 0] % 3)
    assert_allclose(by_first_trees(model, form(later)), before)
    assert_array_equal(model.predict(form(later)), later[:, 0] % 3)


@both_ensembles
@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([date(2026, 1, 1), date(2026, 1, 3)], [datetime(2026, 1, 1), datetime(2026, 1, 2, 12)]),
        ([False, True], [0, -2]),
        ([1, 3], [1.0, 2.5]),
        ([pd.Interval(0, 1), pd.Interval(2, 3)], [pd.Interval(0.0, 1.0), pd.Interval(1.0, 2.0)]),
    ],
)
def test_equal_levels_of_another_type_stay_one_level(kind, first, later):
    first, later = (pd.DataFrame({"level": pd.Categorical(each * 60)}) for each in (first, later))
    model = started(kind, first, [0, 1] * 60)
    before = model.predict_proba(first)
    model.set_params(handle_unknown="error").fit(later, [0, 1] * 60)
    assert len(model._fitted.schema.column(0).levels) == 3
    loaded = rtree.Predictor.from_bytes(model.to_bytes())
    assert_allclose(by_first_trees(model, first), before)
    assert_array_equal(loaded.predict(later), [0, 1] * 60)


@both_ensembles
@pytest.mark.parametrize("form", [pd.DataFrame, pd.DataFrame.to_numpy, lambda X: X.to_dict("records")])
def test_levels_that_are_numbers_need_not_be_declared_again(kind, form):
    model = started(kind, pd.DataFrame({"code": pd.Categorical([1, 3] * 60)}), [0, 1] * 60)
    later = pd.DataFrame({"code": [1, 2, 3] * 60})
    assert model.fit(form(later), [0, 0, 1] * 60).score(later, [0, 0, 1] * 60) == 1
    assert list(model.categories_[0]) == [1, 2, 3]


@both_ensembles
def test_columns_are_matched_by_labels_that_are_not_text(kind):
    X, y = month("abc")
    X.columns = [2020, "town", 2021]
    straight, turned = (started(kind, X, y).fit(each, y) for each in (X, X.iloc[:, ::-1]))
    assert turned.to_bytes() == straight.to_bytes()


def test_a_forest_prints_a_cut_within_a_day_once_dates_have_times():
    days = pd.DataFrame({"day": [date(2026, 1, 1), date(2026, 1, 2)] * 20})
    times = pd.DataFrame({"day": [datetime(2026, 1, 1, 6), datetime(2026, 1, 1, 8)] * 20})
    model = started("forest", days, [0, 1] * 20).fit(times, [0, 1] * 20)
    assert "07:00" in model.estimators_[-1].to_text()
