"""Forests grown on a cluster of local processes."""

import os
import sys

import dask.array as da
import numpy as np
import pytest
import rtree
import scipy.sparse
from clusters import local_client
from forests import both_forests, frame
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support import table

from distributed import WorkerPlugin

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor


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
    monkeypatch.setattr("rtree._dask.forest._grow", fail)
    with pytest.raises(MemoryError, match="no room"):
        rtree.dask.fit(forest, X, -y, client)
    assert forest.to_bytes() == before


def test_fit_says_what_it_needs(monkeypatch):
    X, y = table(50)
    with pytest.raises(TypeError, match="random forest"):
        rtree.dask.fit(rtree.C45Classifier(), X, y)
    with pytest.raises(TypeError, match="Client"):
        rtree.dask.fit(Regressor(), X, y, "a name")
    with pytest.raises(ValueError, match="no Dask client"):
        rtree.dask.fit(Regressor(), X, y)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"rtree-learn\[dask\]"):
        rtree.dask.fit(Regressor(), X, y)


def test_weights_are_gathered_too(client):
    X, y = table(200)
    weights = np.arange(200) % 3
    forest = Classifier(3, random_state=0)
    rtree.dask.fit(forest=forest, X=X, y=y, client=client, sample_weight=da.from_array(weights, 70))
    assert forest.to_bytes() == clone(forest).fit(X, y, weights).to_bytes()


def test_workers_never_import_scikit_learn():
    X, y = table(200)
    with local_client(1) as client:
        forest = rtree.dask.fit(Classifier(3, random_state=0), X, y, client)
        assert_array_equal(
            client.compute(rtree.dask.predict(forest, da.from_array(X, 50)), sync=True), forest.predict(X)
        )
        (loaded,) = client.run(lambda: list(sys.modules)).values()
    assert "rtree._dask.forest" in loaded and "sklearn" not in loaded
