"""The splits of one column, in the order that settles ties. Missing counts as a value of its own."""

import math

from .rows import first_largest, having, is_missing, values_of, weight_of
from .rules import Cut, Groups, cuts, sides
from .splits import Split, Stop, ToBranch

MISSING = None  # the level that sorts last


def heaviest(rule, rows):
    return ToBranch(first_largest([weight_of(side) for side in sides(rule, rows)]))


def numeric_splits(rows, feature):
    known = having(rows, feature)
    if len(known) == len(rows):
        return [Split(cut, heaviest(cut, rows)) for cut in cuts(rows, feature)]
    splits = [Split(cut, ToBranch(branch)) for cut in cuts(rows, feature) for branch in (1, 0)]
    return [*splits, Split(Cut(feature, math.inf), ToBranch(1))] if known else []


def by_level(rows, feature):
    """Each level's rows, in the levels' order."""
    groups = {level: [] for level in [*values_of(rows, feature), MISSING]}
    for row in rows:
        groups[MISSING if is_missing(row.x[feature]) else row.x[feature]].append(row)
    return {level: group for level, group in groups.items() if group}


def grouped(rows, feature, kind, groups):
    rule = Groups(feature, kind, [[level for level in group if level is not MISSING] for group in groups])
    for branch, group in enumerate(groups):
        if MISSING in group:
            return Split(rule, ToBranch(branch))
    return Split(rule, Stop() if kind == "multiway" else heaviest(rule, rows))


def multiway_splits(rows, feature):
    levels = by_level(rows, feature)
    return [grouped(rows, feature, "multiway", [[level] for level in levels])] if len(levels) > 1 else []


def subset(rows, feature, levels, chosen):
    first = [level for level in levels if (level in chosen) == (levels[0] in chosen)]
    return grouped(rows, feature, "subset", [first, [level for level in levels if level not in first]])


def prefix_splits(rows, feature, mean):
    groups = by_level(rows, feature)
    order = sorted(groups, key=lambda level: mean(groups[level]))
    return [subset(rows, feature, list(groups), order[:size]) for size in range(1, len(order))]


def subset_splits(rows, feature):
    levels = list(by_level(rows, feature))
    return [
        subset(rows, feature, levels, [level for bit, level in enumerate(levels) if mask >> bit & 1])
        for mask in range(1, 2 ** len(levels) // 2)
    ]
