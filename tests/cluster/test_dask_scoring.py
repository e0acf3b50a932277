"""Lazy predictions, probabilities and SHAP values."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rtree
from forests import both_forests, frame
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support import table

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor


@pytest.mark.parametrize(
    "model", [Classifier(5), Regressor(5), rtree.DecisionTreeClassifier()], ids=lambda it: type(it).__name__
)
def test_a_frame_is_scored_by_name_and_keeps_its_index(client, model):
    X, y = frame()
    X.index = X.index * 3
    model = clone(model).fit(X, y if isinstance(model, Regressor) else np.array(["a", "b", "c"])[y])
    parts = dd.from_pandas(X.assign(extra=np.arange(len(y))).iloc[:, ::-1], npartitions=4)
    lazy = rtree.dask.predict(model, parts[parts.extra >= 60])  # which empties the first partition
    found = lazy.compute(scheduler=client)
    assert (lazy.npartitions, lazy.dtype) == (4, found.dtype)
    assert_array_equal(found.index, X.index[60:])
    assert_array_equal(found, model.predict(X[60:]))


@both_forests
@pytest.mark.parametrize("n_targets", [1, 2])
def test_an_array_or_an_unnamed_frame_is_scored_by_position(client, kind, n_targets):
    X, y = table(100, missing_share=0.1)
    model = kind(3).fit(X, y if n_targets == 1 else np.column_stack([y, y > 0]))
    expected = model.predict(X)
    lazy = rtree.dask.predict(model.predictor(), da.from_array(X, chunks=(30, 4)))
    assert (lazy.shape, lazy.dtype, lazy.numblocks[0]) == (expected.shape, expected.dtype, 4)
    assert_array_equal(lazy.compute(scheduler=client), expected)
    parts = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    for rows in (parts, parts.to_dask_array()):
        assert_array_equal(rtree.dask.predict(model, rows).compute(scheduler=client), expected)


def test_only_the_partitions_asked_for_are_read():
    X, y = frame(100)
    model, read = Regressor(3).fit(X, y), []

    def load(start):
        read.append(start)
        return X[start : start + 25]

    lazy = rtree.dask.predict(model, dd.from_map(load, range(0, 100, 25), meta=X[:0]))
    assert read == []
    assert_array_equal(lazy.partitions[2].compute(scheduler="sync"), model.predict(X[50:75]))
    assert read == [50]


def test_objects_that_dask_turned_into_text_are_refused_with_the_remedy():
    X = pd.DataFrame({"flag": [True, False, None, True] * 5})
    model = rtree.DecisionTreeRegressor().fit(X, [1, 2, 3, 1] * 5)
    with pytest.raises(ValueError, match=r"'flag'.*convert-string"):
        rtree.dask.predict(model, dd.from_pandas(X, npartitions=2))
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = rtree.dask.predict(model, dd.from_pandas(X, npartitions=2))
        assert lazy.compute(scheduler="sync").tolist() == [1, 2, 3, 1] * 5


def test_predict_refuses_the_wrong_input_before_computing():
    X, y = frame(50)
    model, parts = Regressor(2).fit(X, y), dd.from_pandas(X, npartitions=2)
    with pytest.raises(ValueError, match="'x1'"):
        rtree.dask.predict(model, parts.drop(columns="x1"))
    with pytest.raises(ValueError, match="3 features"):
        rtree.dask.predict(model, da.zeros((5, 3)))
    with pytest.raises(ValueError, match="shape"):
        rtree.dask.predict(model, da.zeros(4))
    with pytest.raises(TypeError, match="Dask DataFrame"):
        rtree.dask.predict(model, X)
    with pytest.raises(TypeError, match="Predictor"):
        rtree.dask.predict("model.rtree", parts)
    with pytest.raises(rtree.NotFittedError):
        rtree.dask.predict(Regressor(), parts)


@pytest.mark.parametrize("argument", ["y", "sample_weight"])
@pytest.mark.parametrize(
    "lazy",
    [
        lambda table: dd.from_pandas(table, 2)["y"],
        lambda table: dd.from_pandas(table, 2),
        lambda table: dask.delayed(table["y"]),
        lambda table: pl.LazyFrame(table.to_dict("list")),
    ],
    ids=["series", "frame", "delayed", "polars"],
)
def test_a_lazy_argument_is_named(argument, lazy):
    X, y = [[0], [1], [2], [3]], [1, 1, 2, 2]
    arguments = {"y": y, argument: lazy(pd.DataFrame({"y": y}))}
    for call in (Classifier(2).fit, Regressor(2).fit, Classifier(2).fit(X, y).score):
        with pytest.raises(TypeError, match=f"^{argument} is a lazy .* Collect it"):
            call(X, **arguments)


def test_columns_are_matched_by_labels_that_are_not_text():
    X = pd.DataFrame({"kind": ["a", "b", "a", "b"], 2020: [0, 0, 1, 1]})
    model = rtree.DecisionTreeRegressor().fit(X, [0, 1, 2, 3])
    assert rtree.dask.predict(model, dd.from_pandas(X[[2020, "kind"]], 2)).compute().tolist() == [0, 1, 2, 3]


Booster = rtree.HistGradientBoostingClassifier


@pytest.mark.parametrize("model", [Classifier(3), Booster(max_iter=3)], ids=["forest", "boosting"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_and_shap_values_of_a_frame(client, model, n_classes):
    X, y = frame()
    model = clone(model).fit(X, np.array(["a", "b", "c"])[y % n_classes])
    parts = dd.from_pandas(X.assign(extra=np.arange(len(y))).iloc[:, ::-1], npartitions=4)
    parts, rows = parts[parts.extra >= 60], X[60:]
    shares = pd.DataFrame(model.predict_proba(rows), rows.index, model.classes_)
    lazy = rtree.dask.predict_proba(model, parts)
    assert list(lazy.columns) == list(model.classes_)
    pd.testing.assert_frame_equal(lazy.compute(scheduler=client), shares, check_column_type=False)
    for label in model.classes_:
        found = rtree.dask.shap_values(model.predictor(), parts, label=label).compute(scheduler=client)
        assert list(found.columns) == list(X.columns) and found.index.equals(rows.index)
        told = model.explain(rows[:1], label=label).contributions
        assert found.iloc[0].to_dict() == pytest.approx({name: told.get(name, 0) for name in X.columns})
    if model.shap_values(rows).ndim == 3:
        with pytest.raises(ValueError, match="label="):
            rtree.dask.shap_values(model, parts)
    else:
        assert_array_equal(
            rtree.dask.shap_values(model, parts).compute(scheduler=client), model.shap_values(rows)
        )
    with pytest.raises(ValueError, match="'d'"):
        rtree.dask.shap_values(model, parts, label="d")


@both_forests
def test_probabilities_and_shap_values_of_an_array(client, kind):
    X, y = table(100, missing_share=0.1)
    model, rows = kind(3).fit(X, y), da.from_array(X, chunks=(30, 4))
    for name in ("shap_values", "predict_proba") if kind is Classifier else ("shap_values",):
        lazy, expected = getattr(rtree.dask, name)(model, rows), getattr(model, name)(X)
        assert (lazy.shape, lazy.dtype, lazy.numblocks[0]) == (expected.shape, expected.dtype, 4)
        assert_array_equal(lazy.compute(scheduler=client), expected)
    if kind is Regressor:
        with pytest.raises(TypeError, match="no probabilities"):
            rtree.dask.predict_proba(model, rows)


def test_several_targets_give_a_list_of_probabilities_and_need_an_array_for_shap_values():
    X, y = table(100)
    y, rows = np.column_stack([y, y > 0]), da.from_array(X, chunks=30)
    model = Classifier(3).fit(X, y)
    for lazy, expected in zip(rtree.dask.predict_proba(model, rows), model.predict_proba(X), strict=True):
        assert_array_equal(lazy.compute(scheduler="sync"), expected)
    model = Regressor(3).fit(X, y)
    assert_array_equal(rtree.dask.shap_values(model, rows).compute(scheduler="sync"), model.shap_values(X))
    with pytest.raises(ValueError, match="Pass a Dask array"):
        rtree.dask.shap_values(model, dd.from_pandas(pd.DataFrame(X), 2))
