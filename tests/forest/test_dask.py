"""Forests grown on a cluster of local processes, and lazy scoring."""

import os
import sys
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rtree
import scipy.sparse
from forests import both_forests, frame
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support import table

from distributed import Client, LocalCluster, WorkerPlugin

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor


@contextmanager
def local_client(n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": 0}
    # Even with no dashboard the scheduler serves HTTP, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


@both_forests
@pytest.mark.parametrize("missing", ["separate", "surrogate"])
def test_the_forest_is_the_local_one_byte_for_byte(client, kind, missing):
    X, y = frame()
    forest = kind(27, oob_score=True, missing=missing, random_state=0)
    assert rtree.dask.fit(forest, X, y, client) is forest
    assert forest.to_bytes() == clone(forest).fit(X, y).to_bytes()


def test_sparse_rows_several_targets_class_weights_and_warm_starts(client, capsys):
    X, y = table(200)
    X, y = scipy.sparse.csr_array(X.round()), np.column_stack([y, y > 0])
    forest = Classifier(1, class_weight="balanced", warm_start=True, random_state=0)
    rtree.dask.fit(forest, X, y, client).set_params(n_estimators=12, verbose=1)
    rtree.dask.fit(forest, X, y, client)
    assert "11/11" in capsys.readouterr().err
    assert forest.to_bytes() == clone(forest).fit(X, y).to_bytes()


def test_dask_collections_are_gathered_with_the_current_client(client):
    X, y = table(200)
    with client.as_current():
        forest = rtree.dask.fit(Regressor(3, random_state=0), da.from_array(X, 50), da.from_array(y, 70))
    assert forest.to_bytes() == clone(forest).fit(X, y).to_bytes()


def test_a_worker_killed_part_way_changes_nothing(tmp_path):
    marker = tmp_path / "killed"

    class Die(WorkerPlugin):
        """Ends the worker that made the table as it starts on its second batch of trees."""

        def setup(self, worker):
            self.started = []

        def transition(self, key, start, finish, **_):
            if finish == "executing":
                self.started.append(str(key))
                if len(self.started) == 3 and "rtree-table" in self.started[0] and not marker.exists():
                    marker.touch()
                    os._exit(1)

    X, y = frame(2000)
    forest = Classifier(24, random_state=0)
    # With one worker, the only copy of the table dies too.
    with local_client(1) as alone:
        alone.register_plugin(Die())
        rtree.dask.fit(forest, X, y, alone)
    assert marker.exists()
    assert forest.to_bytes() == clone(forest).fit(X, y).to_bytes()


def test_a_failure_on_a_worker_is_raised_and_leaves_the_earlier_fit(client, monkeypatch):
    def fail(packed, seeds):
        raise MemoryError("no room")

    X, y = table(50)
    forest = Regressor(3).fit(X, y)
    before = forest.to_bytes()
    monkeypatch.setattr(rtree.dask, "_grow", fail)
    with pytest.raises(MemoryError, match="no room"):
        rtree.dask.fit(forest, X, -y, client)
    assert forest.to_bytes() == before


def test_fit_says_what_it_needs(monkeypatch):
    X, y = table(50)
    with pytest.raises(TypeError, match="random forest"):
        rtree.dask.fit(rtree.DecisionTreeRegressor(), X, y)
    with pytest.raises(TypeError, match="Client"):
        rtree.dask.fit(Regressor(), X, y, "a name")
    with pytest.raises(ValueError, match="no Dask client"):
        rtree.dask.fit(Regressor(), X, y)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"rtree-learn\[dask\]"):
        rtree.dask.fit(Regressor(), X, y)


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


def test_workers_never_import_scikit_learn():
    X, y = table(200)
    with local_client(1) as client:
        forest = rtree.dask.fit(Classifier(3, random_state=0), X, y, client)
        assert_array_equal(
            client.compute(rtree.dask.predict(forest, da.from_array(X, 50)), sync=True), forest.predict(X)
        )
        (loaded,) = client.run(lambda: list(sys.modules)).values()
    assert "rtree.dask" in loaded and "sklearn" not in loaded
