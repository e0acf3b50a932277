"""Rules on other columns that stand in for a node's primary rule."""

from dataclasses import dataclass
from fractions import Fraction

from .rows import first_best, first_largest, having, weight_of
from .rules import Groups, cuts, multiway, sides


@dataclass
class Surrogate:
    rule: object
    branches: list  # the primary's branch for each of the rule's own
    agreement: Fraction

    def describe(self):
        branches = {"branches": self.branches} if self.rule.kind == "threshold" else {}
        return {**self.rule.describe(), **branches, "agreement": float(self.agreement)}


class Surrogates:
    def __init__(self, primary, rows, categorical, limit, barred=()):
        self.primary = primary
        self.known = having(rows, primary.feature)
        votes = self.votes(self.known)
        self.fallback = first_largest(votes)
        found = [
            self.by_levels(feature) if feature in categorical else self.by_cut(feature, rows)
            for feature in range(len(rows[0].x))
            if feature != primary.feature and feature not in barred
        ]
        useful = [each for each in found if each and each.agreement > Fraction(max(votes), sum(votes))]
        self.kept = sorted(useful, key=lambda each: -each.agreement)[:limit]

    def votes(self, voters):
        return [weight_of(side) for side in sides(self.primary, voters)]

    def poll(self, rule):
        """Each side of the rule follows its voters. One that sends both sides one way is never useful."""
        overall = self.votes(having(self.known, rule.feature))
        tallies = [self.votes(side) for side in sides(rule, self.known)]
        branches = [max(range(len(overall)), key=lambda b: (tally[b], overall[b])) for tally in tallies]
        return Surrogate(rule, branches, Fraction(sum(map(max, tallies)), weight_of(self.known)))

    def by_cut(self, feature, rows):
        polls = [self.poll(cut) for cut in cuts(rows, feature) if min(map(len, sides(cut, self.known))) >= 2]
        return first_best(polls, lambda poll: poll.agreement) if polls else None

    def by_levels(self, feature):
        poll = self.poll(multiway(self.known, feature))
        groups = [[] for _ in range(self.primary.n_branches)]
        for level, branch in zip(poll.rule.levels, poll.branches, strict=True):
            groups[branch] += level
        return Surrogate(Groups(feature, "subset", groups), list(range(len(groups))), poll.agreement)

    def route(self, x):
        for surrogate in self.kept:
            if (side := surrogate.rule.branch(x)) is not None:
                return [(surrogate.branches[side], 1)]
        return [(self.fallback, 1)]

    def describe(self):
        surrogates = [surrogate.describe() for surrogate in self.kept]
        return {"kind": "surrogates", "branch": self.fallback, "surrogates": surrogates}
