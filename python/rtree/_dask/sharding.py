"""The client's side of the later passes: choosing the bins, and making the shards."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._estimators.progress import progress_bar
from .._input.schema import Array
from .binning import Bins, Ranges, bin_partition, merged_ranges, sample_partition
from .cluster import Futures, as_they_finish, list_threads, new_name
from .shards import Exchange, Layout, describe_shard, join_partitions
from .table import Table

# Quantiles come from this many values of a column, as in scikit-learn and LightGBM, or from fewer in a table
# so wide that the client would otherwise hold more than the next.
_SAMPLED_ROWS = 200_000
_MOST_SAMPLED_VALUES = 2**23
_LEAST_SAMPLED_PER_BIN = 16
# Each task costs the scheduler about a millisecond, which favours few shards. But a task has its whole shard
# in memory, so that must be a small part of its thread's room.
_MOST_SHARD_BYTES = 2**28
_SHARDS_IN_MEMORY = 8
# Dask spills at once when the sizes of a worker's results pass this share of its limit. It also spills when
# the process passes the next, but looks too seldom to keep up with shards that are read back from disk.
_TARGET, _SPILL = 0.6, 0.7
_LEAST_ROOM = 0.075


class Sharded(NamedTuple):
    exchange: Exchange
    columns: list[tuple[Bins, Array]]  # each with the extents of its bins
    ranges: Ranges


def choose_bins(
    table: Table, max_bins: int, cuts: Sequence[tuple[int, float]], wants_weights: bool
) -> tuple[list[Bins], Array]:
    """Each column's bins, with an edge at each of `cuts`, and if wanted a sample of the weights."""
    schema, columns = table.data.schema, table.columns
    fine = [at for at, each in enumerate(columns) if each.distinct is None and each.column.kind != "category"]
    size = min(_SAMPLED_ROWS, _MOST_SAMPLED_VALUES // max(len(fine), 1))
    size = max(size, _LEAST_SAMPLED_PER_BIN * max_bins)
    shares: dict[int | None, float] = {index: size / columns[index].n_known for index in fine}
    if wants_weights:
        shares[None] = size / table.n_weighted
    parts: dict[int, dict[int | None, Any]] = {}
    if shares:
        table.run(table.tasks(sample_partition, shares), parts.__setitem__)

    def sample(index: int | None) -> tuple[Array, Array | None]:
        values, weights = zip(*(parts[place].pop(index) for place in sorted(parts)), strict=True)
        return np.concatenate(values, dtype=np.float64), None if weights[0] is None else np.concatenate(
            weights
        )

    bins, categorical = [], set(table.data.categorical)
    for index, found in enumerate(columns):
        if found.column.kind == "category":
            edges = np.arange(len(schema.column(index).levels) - 1.0)
        elif found.distinct is not None:
            edges = found.distinct[:-1]
        else:
            edges = np.array(_core.quantile_edges(*sample(index), max_bins))
            edges = np.union1d(edges, [at for feature, at in cuts if feature == index])
        bins.append(Bins(edges, found.n_known < table.n_weighted, index in categorical))
    weights = sample(None)[1] if wants_weights else None
    return bins, np.empty(0) if weights is None else weights


def make_shards(table: Table, bins: list[Bins], n_scores: int, shards: Futures) -> Sharded:
    """`n_scores` is as in `Layout`. The shards' futures go in `shards`, for the caller to release."""
    most_bytes, size_factor = _memory_limits(table.client)
    layout, threads = Layout(bins, n_scores, size_factor), list_threads(table.client)
    client, name, n_threads = table.client, new_name("shard"), len(threads)
    n_bytes = sum(table.n_rows) * layout.bytes_per_row(table.data.targets.labels[0].size, table.is_weighted)
    runs = _runs(table.n_rows, n_threads * math.ceil(n_bytes / most_bytes / n_threads))
    with Futures(client.compute(table.tasks(bin_partition, bins))) as binned:
        for number, run in enumerate(runs):
            # Left to itself, Dask may put them all on one worker.
            worker = threads[number * n_threads // len(runs)]
            options = {"workers": worker, "allow_other_workers": worker is not None, "priority": 1}
            shards.append(client.submit(join_partitions, layout, *binned[run], key=(name, number), **options))
    n_trained = [0] * len(runs)
    ranges: list[Ranges] = []
    with (
        progress_bar(table.verbose, len(runs), "shard") as report,
        Futures(client.map(describe_shard, shards, key=new_name("describe"))) as described,
    ):
        for number, own in as_they_finish(client, described, report):
            n_trained[number], ranges = own.n_trained, [merged_ranges([*ranges, own])]
    columns = [(own, extents.ravel()) for own, extents in zip(bins, ranges[0].extents, strict=True)]
    return Sharded(Exchange(client, shards, n_trained), columns, ranges[0])


def _memory_limits(client: Any) -> tuple[float, float]:
    """The most bytes of a shard, and `Layout.size_factor`."""
    most_bytes, size_factor = float(_MOST_SHARD_BYTES), 1.0
    for worker in client.scheduler_info()["workers"].values():
        if limit := worker["memory_limit"]:
            unmanaged = worker["metrics"]["memory"] - worker["metrics"]["managed_bytes"]
            room = max(_SPILL * limit - max(unmanaged, 0), _LEAST_ROOM * limit)
            most_bytes = min(most_bytes, room / worker["nthreads"] / _SHARDS_IN_MEMORY)
            size_factor = max(size_factor, _TARGET * limit / room)
    return most_bytes, size_factor


def _runs(n_rows: Sequence[int], count: int) -> list[slice]:
    """At most `count` runs of partitions, with about as many rows in each."""
    middles = np.cumsum(n_rows) - np.divide(n_rows, 2)
    ends = np.searchsorted(middles, np.linspace(0, sum(n_rows), count + 1))
    return [slice(start, end) for start, end in pairwise(ends.tolist()) if start < end]
