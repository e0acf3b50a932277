"""The least objective of any small tree, by trying them all. A set of rows is the bits of an integer."""

from functools import cache
from itertools import combinations

import numpy as np


def numeric_cuts(values):
    """The first branch of each candidate. None is missing."""
    missing = _rows(values, [None])
    known = sorted(set(values) - {None})
    below = [_rows(values, known[:count]) for count in range(1, len(known) + 1)]
    return below + [rows | missing for rows in below]


def subset_cuts(values, most_levels=None):
    levels = list(set(values))
    sizes = range(1, (most_levels or len(levels) // 2) + 1)
    return [_rows(values, subset) for size in sizes for subset in combinations(levels, size)]


def _rows(values, wanted):
    return sum(1 << row for row, value in enumerate(values) if value in wanted)


def leaf_loss(criterion, y, weights, costs=None):
    """The sum over the rows, not the mean."""
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    classes = np.bincount(y, weights, minlength=0 if costs is None else len(costs))
    if criterion == "gini":
        return classes.sum() - classes @ classes / classes.sum()
    return classes.sum() - classes.max() if costs is None else (classes @ costs).min()


def least_objective(cuts, last_cuts, loss_of, weights, depth, alpha, min_rows):
    """`last_cuts` are the candidates of a path's last split. `loss_of` takes row numbers."""

    @cache
    def as_leaf(rows):
        return loss_of([row for row in range(len(weights)) if rows >> row & 1]) / weights.sum() + alpha

    @cache
    def best(rows, depth):
        firsts = {rows & cut for cut in (last_cuts if depth == 1 else cuts)} if depth else ()
        allowed = [it for it in firsts if min(it.bit_count(), (rows ^ it).bit_count()) >= min_rows]
        shallower = best(rows, depth - 1) if depth else as_leaf(rows)
        return min([shallower, *(best(it, depth - 1) + best(rows ^ it, depth - 1) for it in allowed)])

    return best(_rows(weights > 0, [True]), depth)
