"""A distributed fit gives the same model whatever happens to its partitions and its workers."""

import _thread
import itertools
import os
import signal
import sys
import threading
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import rtree
from clusters import divided, held_keys, local_client
from loan_fits import Booster, NumberTree, loans, spread, target_for
from rtree._dask.shards import Exchange

from distributed import WorkerPlugin

INVARIANT = [
    NumberTree(max_leaf_nodes=25),
    Booster(max_iter=3, max_leaf_nodes=8, subsample=0.7, class_weight="balanced", random_state=0),
]


@pytest.fixture(scope="module")
def large():
    """With enough rows for sampling and for early stopping, and weights whose sums would round."""
    X, labels, counts = loans(230_000, decimals=9)
    return X, labels, counts / 7, pd.Series(np.random.default_rng(0).uniform(0, 2, len(X)))


@pytest.fixture(scope="module")
def expected(client, large):
    X, *targets, weights = large
    with warnings.catch_warnings(action="ignore"):  # of a large graph
        return [
            spread(each, client, X, target_for(each, *targets), weights, 1).to_bytes() for each in INVARIANT
        ]


@pytest.mark.filterwarnings("ignore:Sending large graph")
@pytest.mark.parametrize("n_partitions", [7, 64])
def test_the_partitions_change_nothing(client, large, expected, n_partitions, monkeypatch):
    X, *targets, weights = large
    if n_partitions == 64:  # so many shards that their replies are merged on the workers
        monkeypatch.setattr("rtree._dask.sharding._MOST_SHARD_BYTES", 500_000)
    for model, content in zip(INVARIANT, expected, strict=True):
        assert (
            spread(model, client, X, target_for(model, *targets), weights, n_partitions).to_bytes() == content
        )
    assert held_keys(client) == []


class Die(WorkerPlugin):
    """Ends a worker, once, as it starts to count for the nth time."""

    def __init__(self, marker, nth):
        self.marker, self.n_left = marker, nth

    def transition(self, key, start, finish, **_):
        if finish == "executing" and "rtree-count" in str(key):
            self.n_left -= 1
            if self.n_left == 0 and not self.marker.exists():
                self.marker.touch()
                os._exit(1)


@pytest.mark.filterwarnings("ignore:Sending large graph")
@pytest.mark.parametrize("n_workers", [1, 2])
def test_a_killed_worker_changes_nothing(large, expected, n_workers, tmp_path):
    X, *targets, weights = large
    cloudpickle = pytest.importorskip("cloudpickle")
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with local_client(n_workers) as own:
        for model, content, nth in zip(INVARIANT, expected, (5, 11), strict=True):
            own.wait_for_workers(n_workers)
            own.register_plugin(Die(tmp_path / str(nth), nth), name="die")
            assert spread(model, own, X, target_for(model, *targets), weights).to_bytes() == content
            assert (tmp_path / str(nth)).exists()


def test_shards_that_are_spilled_to_disk_change_nothing(monkeypatch):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    def spilling(self, request):
        n_spilled.append(sum(own.run(spill).values()))
        return exchange(self, request)

    X, labels, _ = loans()
    model, exchange, n_spilled = Booster(max_iter=3, subsample=0.5, random_state=0), Exchange.__call__, []
    with local_client(1, memory_limit="8GB") as own:
        before = spread(model, own, X, labels).to_bytes()
        monkeypatch.setattr(Exchange, "__call__", spilling)
        assert spread(model, own, X, labels).to_bytes() == before
        (loaded,) = own.run(lambda: list(sys.modules)).values()
    assert min(n_spilled) > 0
    assert "rtree._dask.shards" in loaded and "sklearn" not in loaded


def test_ctrl_c_frees_the_workers_and_leaves_the_earlier_fit(client, monkeypatch, request):
    # Background jobs inherit "ignore".
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )

    def counting(self, request):
        if next(calls) == 20:
            threading.Timer(0.005, _thread.interrupt_main).start()
        return exchange(self, request)

    X, labels, _ = loans()
    model, exchange, calls = Booster(max_iter=2).fit(X, labels), Exchange.__call__, itertools.count()
    before = model.set_params(max_iter=200).to_bytes()
    monkeypatch.setattr(Exchange, "__call__", counting)
    with pytest.raises(KeyboardInterrupt) as caught:
        rtree.dask.fit(model, divided(X, [900]), divided(labels, [900]), client)
    assert held_keys(client) == [] and caught.traceback
    assert model.to_bytes() == before
