"""Tests of one column. A rule's `branch` is None for a value that it has no answer for."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from .rows import is_missing, values_of


def midpoint(lo, hi):
    if math.isinf(lo) or math.isinf(hi):
        return lo
    middle = float((Fraction(lo) + Fraction(hi)) / 2)
    return middle if lo <= middle < hi else lo


@dataclass
class Cut:
    feature: int
    threshold: float
    kind = "threshold"
    n_branches = 2

    def branch(self, x):
        value = x[self.feature]
        if is_missing(value):
            return None
        return 0 if value <= self.threshold else 1

    def describe(self):
        threshold = str(self.threshold) if math.isinf(self.threshold) else self.threshold
        return {"feature": f"x{self.feature}", "kind": self.kind, "threshold": threshold}


@dataclass
class Groups:
    feature: int
    kind: str
    levels: list  # a list for each branch

    @property
    def n_branches(self):
        return len(self.levels)

    def branch(self, x):
        return next((branch for branch, group in enumerate(self.levels) if x[self.feature] in group), None)

    def describe(self):
        return {"feature": f"x{self.feature}", "kind": self.kind, "levels": self.levels}


def cuts(rows, feature):
    """Every cut between neighbouring values, lowest first."""
    return [Cut(feature, midpoint(lo, hi)) for lo, hi in pairwise(values_of(rows, feature))]


def multiway(rows, feature):
    return Groups(feature, "multiway", [[level] for level in values_of(rows, feature)])


def sides(rule, rows):
    """Each branch's rows, without those that the rule has no answer for."""
    branches = [[] for _ in range(rule.n_branches)]
    for row in rows:
        if (branch := rule.branch(row.x)) is not None:
            branches[branch].append(row)
    return branches
