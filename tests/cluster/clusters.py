"""Clusters on the loopback address, tables in chosen partitions, and the comparison with a local fit."""

import time
from contextlib import contextmanager
from itertools import chain, pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from distributed import Client, LocalCluster


@contextmanager
def local_client(n_workers, processes=True, memory_limit=0):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "threads_per_worker": 1}
    # Even with no dashboard the scheduler serves HTTP, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=n_workers, processes=processes, memory_limit=memory_limit, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def held_keys(client):
    """What is left once the cluster has caught up."""
    for _ in range(100):
        keys = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        keys += chain(*client.run(lambda dask_worker: list(dask_worker.data)).values())
        if not keys:
            break
        time.sleep(0.1)
    return keys


def of_parts(parts):
    """A Dask frame or series with just these partitions, and their types left as they are."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0].iloc[:0], verify_meta=False)


def divided(values, ends):
    """A Dask collection whose partitions end at these rows, and at the last."""
    if values is None:
        return None
    bounds = [0, *ends, values.shape[0]]
    if isinstance(values, pd.DataFrame | pd.Series):
        return of_parts([values.iloc[start:end] for start, end in pairwise(bounds)])
    return da.from_array(values, (tuple(np.diff(bounds).tolist()), *values.shape[1:]), asarray=False)


def evenly(n_rows, n_partitions):
    return [n_rows * number // n_partitions for number in range(1, n_partitions)]


def splits_of(model):
    tree = model._fitted.tree
    return [split and split[0] for split in map(tree.split, range(tree.node_count))]


def assert_same_splits(found, local, X):
    """The splits are the same, and the figures are to rounding."""
    assert splits_of(found) == splits_of(local)
    assert_array_equal(found.tree_.n_node_samples, local.tree_.n_node_samples)
    for name in ("weighted_n_node_samples", "value", "impurity"):
        assert_allclose(getattr(found.tree_, name), getattr(local.tree_, name), 1e-9, 1e-13, err_msg=name)
    assert_array_equal(found.apply(X), local.apply(X))
