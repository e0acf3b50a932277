"""Shards: runs of binned partitions, each of which one task answers for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._input.schema import Array
from .binning import Binned, Bins, Ranges, merged_ranges
from .cluster import Futures, new_name

# More replies than this are merged on the workers, this many at a time.
_FAN_IN = 8
_MOST_KEPT_BYTES, _MOST_KEPT_REPLIES = 2**23, 64


class Layout(NamedTuple):
    bins: list[Bins]
    n_scores: int  # boosting's for each row, or 0
    size_factor: float  # above 1 if workers have less room than Dask assumes, so that it spills sooner

    def bytes_per_row(self, n_targets: int, is_weighted: bool) -> int:
        """With what the core keeps between requests."""
        ranks = sum(np.min_scalar_type(len(own.edges) + own.has_missing).itemsize for own in self.bins)
        # Each tree has two lists of rows. Boosting adds scores, samples, and the ranks again by row.
        return ranks + 8 * (n_targets + is_weighted) + (24 * self.n_scores + ranks if self.n_scores else 8)


class Shard:
    """Its scores are only a cache, so Dask may copy it, spill it to disk, or lose it and make it again."""

    def __init__(self, rows: Binned, layout: Layout, scores: tuple[Array, int]) -> None:
        columns, labels, weights, ranges = rows
        self.ranges, self._layout = ranges, layout
        n_rows = len(columns[0])
        self._n_bytes = n_rows * layout.bytes_per_row(ranges.labels.size // 2, weights is not None)
        contents = (
            list(map(_aligned, columns)),
            _aligned(labels.astype(np.float64, copy=False) if layout.n_scores else labels),
            None if weights is None else _aligned(weights),
            (_aligned(scores[0]), scores[1]),
        )
        self.core = _core.Shard(contents, layout.bins, ranges.n_trained, layout.n_scores > 0)

    def __sizeof__(self) -> int:
        """Dask goes by this in deciding what to spill."""
        return int(self._n_bytes * self._layout.size_factor)

    def __reduce__(self) -> tuple[Any, ...]:
        columns, labels, weights, scores = self.core.contents()
        return Shard, (Binned(columns, labels, weights, self.ranges), self._layout, scores)


def _aligned(array: Array) -> Array:
    """Arrays that Dask unpacks itself may not be."""
    return np.require(array, requirements=["A", "C"])


def join_partitions(layout: Layout, *parts: Binned) -> Shard:
    def joined(arrays: Sequence[Any]) -> Array:
        halves = [np.split(own, [part.ranges.n_trained]) for own, part in zip(arrays, parts, strict=True)]
        return np.concatenate([each[half] for half in (0, 1) for each in halves])

    columns, labels, weights, ranges = zip(*parts, strict=True)
    rows = Binned(
        list(map(joined, zip(*columns, strict=True))),
        joined(labels),
        None if weights[0] is None else joined(weights),
        merged_ranges(ranges),
    )
    return Shard(rows, layout, (np.empty(0), 0))


def describe_shard(shard: Shard) -> Ranges:
    return shard.ranges


def _answer(shard: Shard, n_before: int, request: bytes) -> bytes | None:
    return shard.core.answer(request, n_before)


def _merge(replies: list[Any]) -> bytes | None:
    return None if None in replies else _core.merge_replies(replies)


class Exchange:
    """One round trip for each call, as the core's `Exchange` describes it."""

    def __init__(self, client: Any, futures: Futures, n_trained: Sequence[int]) -> None:
        """`futures` has the shards. Recent replies are kept there too, for its owner to release."""
        self._client, self._futures = client, futures
        self._n_before = np.cumsum([0, *n_trained[:-1]]).tolist()
        self._n_kept_bytes = 0

    def __call__(self, request: bytes) -> list[bytes] | None:
        client, futures, n_shards = self._client, self._futures, len(self._n_before)
        shards, keys = futures[:n_shards], _keys("count", n_shards)
        tasks = client.map(_answer, shards, self._n_before, request=request, key=keys)
        while len(tasks) > _FAN_IN:
            with Futures(tasks):
                groups = [tasks[start : start + _FAN_IN] for start in range(0, len(tasks), _FAN_IN)]
                tasks = client.map(_merge, groups, key=_keys("merge", len(groups)))
        # The client sends its messages 10 ms apart, so each release can hold up the next request.
        if self._n_kept_bytes > _MOST_KEPT_BYTES or len(futures) > n_shards + _MOST_KEPT_REPLIES:
            with Futures(futures[n_shards:]):
                futures[n_shards:], self._n_kept_bytes = [], 0
        futures += tasks
        replies: list[Any] = client.gather(tasks)
        if None in replies:
            return None
        self._n_kept_bytes += sum(map(len, replies))
        return replies


def _keys(step: str, count: int) -> list[tuple[str, int]]:
    name = new_name(step)
    return [(name, number) for number in range(count)]
