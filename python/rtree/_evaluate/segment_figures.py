"""The arithmetic of a segment report: each node's figures on new rows, and on the training rows."""

import math
from typing import NamedTuple

import numpy as np

from .._core import Tree
from .._input.schema import Array, Table
from .._model.fitted import Fitted
from .intervals import Z, scaled, wilson

_LEAST_SHARE = 1e-4  # in the population stability index
_ROUNDING = 1e-9  # the part of a node's rows that its children's may miss by rounding alone


class Observed(NamedTuple):
    """An entry for each node, and the rate over all rows."""

    rows: Array
    share: Array
    rate: Array
    low: Array
    high: Array
    overall: float


def observe(
    fitted: Fitted, rows: tuple[Table, int], outcomes: Array | None, weights: Array | None, n_jobs: int | None
) -> Observed:
    """`outcomes` has a regressor's targets, or whether each row has the label."""
    tree, n_nodes = fitted.tree, fitted.tree.node_count
    if tree.spreads_rows:
        row_of, nodes, parts = tree.endings_of(rows)
    else:
        row_of, nodes, parts = np.arange(rows[1]), fitted.model.nodes_of(rows, n_jobs), np.ones(rows[1])
    amounts = parts
    if (shares := scaled(weights)) is not None:
        is_counted = shares[row_of] > 0
        row_of, nodes, parts = row_of[is_counted], nodes[is_counted], parts[is_counted]
        amounts = parts * shares[row_of]

    def by_node(values: Array) -> Array:
        return np.bincount(nodes, values, n_nodes)

    counts, totals = by_node(parts), by_node(amounts)
    sizes = counts if tree.spreads_rows else counts.astype(np.intp), totals / totals.sum()
    if outcomes is None:
        unknown = np.full(n_nodes, np.nan)
        return Observed(*sizes, unknown, unknown, unknown, math.nan)
    # In units of a power of two, so that sums of squares cannot overflow.
    _, power = math.frexp(np.abs(outcomes).max())
    values = np.ldexp(outcomes[row_of].astype(np.float64), -power)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        within = amounts / totals[nodes]
        mean, n_effective = by_node(amounts * values) / totals, 1 / by_node(np.square(within))
        rate = np.ldexp(mean, power)
        if fitted.target_classes:
            low, high = wilson(rate, n_effective)
        else:
            variance = by_node(within * np.square(values - mean[nodes]))
            reach = np.where(n_effective > 1, Z * np.sqrt(variance / (n_effective - 1)), np.nan)
            low, high = np.ldexp(mean - reach, power), np.ldexp(mean + reach, power)
    return Observed(*sizes, rate, low, high, float(np.ldexp(np.average(values, weights=amounts), power)))


def training_figures(tree: Tree, code: int | None, factors: Array) -> tuple[Array, Array]:
    """For the training rows that end at each node: their share of the weight, and their rate or mean.

    `code` is the class of the rate, and `factors` has the class weights, which are divided out.
    """
    values = tree.own_values().reshape(tree.node_count, -1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if code is None:
            weights = tree.weights() / tree.weights()[0]
            share, sums = _ending_at(tree, np.column_stack([weights, weights * values[:, 0]])).T
            return share, np.where(
                tree.features() < 0, np.where(share > 0, values[:, 0], np.nan), sums / share
            )
        weights = np.maximum(_ending_at(tree, values), 0) / values[0].max() / factors
        totals = weights.sum(axis=1)
        return totals / totals.sum(), weights[:, code] / totals


def _ending_at(tree: Tree, amounts: Array) -> Array:
    """Each node's amounts less its children's, which leaves those of the rows that stop at a split."""
    rows, parents = tree.rows(), tree.parents()[1:]
    stopped = rows - np.bincount(parents, rows[1:], len(rows))
    passed = np.column_stack([np.bincount(parents, column[1:], len(rows)) for column in amounts.T])
    return np.where((stopped > _ROUNDING * rows)[:, None], amounts - passed, 0)


def stability_index(share: Array, train_share: Array) -> float:
    now, before = np.maximum(share, _LEAST_SHARE), np.maximum(train_share, _LEAST_SHARE)
    return float(np.sum((now - before) * np.log(now / before)))
