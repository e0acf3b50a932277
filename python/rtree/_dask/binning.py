"""The later passes over the partitions: a sample of the values, and then each value's bin."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._input.encoder import encoder_of_all_columns
from .._input.labels import match_labels
from .._input.schema import UNSEEN, Array, Schema, Table
from .._input.tables import column_of
from .._input.targets import named_targets, read_labels, read_numbers, read_weights, stack_targets

_CHANGED = (
    "Its rows are not those that it had when it was first read. Make the Dask collection repeatable, or "
    "persist it."
)


class Coding(NamedTuple):
    """What has been agreed, and lets any partition be encoded alone."""

    schema: Schema
    classes: list[Array]
    class_factors: list[Array]  # for each target, or empty
    is_stratified: bool  # whether rows are held out by class, or for numbers by being above 0
    seed: int


class Place(NamedTuple):
    """Where a partition lies in the table."""

    first_row: int
    n_rows: int
    strata: list[tuple[int, int, int]]  # as `_core.held_out` takes them, or empty if no row is held out


class Bins(NamedTuple):
    edges: Array  # a value's bin is the number of these below it
    has_missing: bool
    is_categorical: bool


class Ranges(NamedTuple):
    """What the client needs to know of some binned rows."""

    n_trained: int
    extents: list[Array]  # for each column, the least and the largest value of each bin
    labels: Array  # for each target, the least and the largest that is trained on
    weights: Array  # the least and the largest that is trained on
    total_weight: float


class Binned(NamedTuple):
    """The rows that are trained on, and then those that are held out."""

    columns: list[Array]
    labels: Array
    weights: Array | None
    ranges: Ranges


class _Rows(NamedTuple):
    table: Table
    labels: Array
    weights: Array | None
    is_trained: Array
    is_held: Array


def _read(X: Any, y: Any, sample_weight: Any, coding: Coding, place: Place) -> _Rows:
    table, n_rows = encoder_of_all_columns(coding.schema, "ignore", "fit").encode(X)
    if n_rows != place.n_rows:
        raise ValueError(_CHANGED)
    weights, labels = read_weights(sample_weight, n_rows, may_be_zero=True), []
    for target, (column, name) in enumerate(named_targets(y)):
        if not coding.classes:
            labels.append(read_numbers(column, n_rows, name))
            continue
        codes, _, unseen = match_labels(coding.classes[target], *read_labels(column, n_rows, name), name)
        if len(unseen):
            raise ValueError(_CHANGED)
        labels.append(codes)
        if coding.class_factors:
            weights = coding.class_factors[target].take(codes) * (1 if weights is None else weights)
    is_weighted = np.ones(n_rows, bool) if weights is None else weights > 0
    is_held = np.zeros(n_rows, bool)
    if place.strata:
        strata = labels[0] if coding.classes else (labels[0] > 0) & coding.is_stratified
        is_held[is_weighted] = _core.held_out(
            strata[is_weighted].astype(np.uint32), place.strata, coding.seed
        )
    return _Rows(table, stack_targets(labels), weights, is_weighted & ~is_held, is_held)


def sample_partition(
    X: Any, y: Any, sample_weight: Any, coding: Coding, place: Place, shares: dict[int | None, float]
) -> dict[int | None, tuple[Array, Array | None]]:
    """About this share of the training values of each column, with their weights. None is any rows."""
    rows = _read(X, y, sample_weight, coding, place)
    # By the row's number in the whole table, so that the sample does not depend on the partitions.
    draws = np.random.PCG64(0).advance(place.first_row).random_raw(place.n_rows) / 2.0**64
    drawn, samples = np.flatnonzero((draws < max(shares.values())) & rows.is_trained), {}
    for index, share in shares.items():
        chosen = drawn[draws[drawn] < share]
        values = draws[chosen] if index is None else column_of(rows.table, index)[chosen]
        is_known = ~np.isnan(values)
        samples[index] = values[is_known], None if rows.weights is None else rows.weights[chosen[is_known]]
    return samples


def bin_partition(
    X: Any, y: Any, sample_weight: Any, coding: Coding, place: Place, bins: list[Bins]
) -> Binned:
    rows = _read(X, y, sample_weight, coding, place)
    n_trained = int(np.count_nonzero(rows.is_trained))
    kept: Any = slice(None)
    if n_trained < place.n_rows:
        kept = np.concatenate([np.flatnonzero(rows.is_trained), np.flatnonzero(rows.is_held)])
    columns, extents = [], []
    for index, own in enumerate(bins):
        values, column = column_of(rows.table, index)[kept], coding.schema.column(index)
        if column.kind == "category" and (values == UNSEEN).any():
            raise ValueError(_CHANGED)
        if index in coding.schema.ordinal:
            places = np.append(np.argsort(column.order or ()), np.nan)
            values = places.take(np.nan_to_num(values, nan=-1).astype(np.intp))
        if (found := _core.bin_column(values, own)) is None:
            raise ValueError(_CHANGED)
        columns.append(found[0])
        extents.append(found[1].reshape(-1, 2))
    # Copies, since a view would keep the whole partition in memory.
    labels, weights = rows.labels[kept].copy(), None if rows.weights is None else rows.weights[kept].copy()
    trained = np.ones(n_trained) if weights is None else weights[:n_trained]
    with np.errstate(over="ignore"):
        ranges = Ranges(n_trained, extents, _ends(labels[:n_trained]), _ends(trained), float(trained.sum()))
    return Binned(columns, labels, weights, ranges)


def _ends(values: Array) -> Array:
    values = values.astype(np.float64, copy=False)
    return np.stack([values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)], axis=-1)


def merged_ranges(parts: Sequence[Ranges]) -> Ranges:
    def widest(ends: Sequence[Array]) -> Array:
        return np.stack([np.min(ends, axis=0)[..., 0], np.max(ends, axis=0)[..., 1]], axis=-1)

    n_trained, extents, labels, weights, totals = zip(*parts, strict=True)
    columns = [widest(each) for each in zip(*extents, strict=True)]
    return Ranges(sum(n_trained), columns, widest(labels), widest(weights), sum(totals))
