"""A split is a rule and a way for the rows that lack its column.

Every `route` gives a row's (branch, share) pairs. A row that gets none stops at the node.
"""

from dataclasses import dataclass
from fractions import Fraction

from .rows import is_missing, weight_of
from .rules import sides


@dataclass
class ToBranch:
    branch: int

    def route(self, x):
        return [(self.branch, 1)]

    def describe(self):
        return {"kind": "branch", "branch": self.branch}


class Stop:
    def route(self, x):
        return []

    def describe(self):
        return {"kind": "stop"}


class Spread:
    def __init__(self, rule, rows):
        weights = [weight_of(side) for side in sides(rule, rows)]
        self.shares = [Fraction(weight, sum(weights)) for weight in weights]

    def route(self, x):
        return list(enumerate(self.shares))

    def describe(self):
        return {"kind": "spread", "shares": [float(share) for share in self.shares]}


@dataclass
class Split:
    rule: object
    missing: object

    def route(self, x):
        branch = self.rule.branch(x)
        if branch is not None:
            return [(branch, 1)]
        if self.rule.kind == "multiway" and not is_missing(x[self.rule.feature]):
            return []
        return self.missing.route(x)

    def partition(self, rows):
        branches = [[] for _ in range(self.rule.n_branches)]
        for row in rows:
            for branch, share in self.route(row.x):
                branches[branch].append(row.part(share))
        return branches
