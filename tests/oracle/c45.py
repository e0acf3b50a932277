"""C4.5: growing, collapsing, pessimistic pruning and subtree raising."""

import math
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import NamedTuple

from .criteria import entropy
from .rows import first_best, having, values_of, weight_of
from .rules import Cut, cuts, multiway, sides
from .splits import Split, Spread
from .tree import Tree

TOLERANCE = 1e-6


class Candidate(NamedTuple):
    rule: object
    gain: float


def at_least(number, limit):
    return number >= limit - TOLERANCE


def pessimistic_errors(n, errors, confidence):
    if n == 0:
        return 0
    if errors == 0:
        return n * (1 - confidence ** (1 / n))
    if errors < 1:
        none, one = (pessimistic_errors(n, whole, confidence) for whole in (0, 1))
        return none + errors * (one - none)
    if errors + 0.5 >= n:
        return max(n, errors)
    f, z = (errors + 0.5) / n, NormalDist().inv_cdf(1 - confidence)
    return n * (f + z * z / (2 * n) + z * math.sqrt(f * (1 - f) / n + z * z / (4 * n * n))) / (1 + z * z / n)


@dataclass(kw_only=True)
class C45(Tree):
    """Takes `C45Classifier`'s parameters, with `categorical_features` as indices."""

    min_samples_leaf: int = 2
    confidence: float | None = 0.25
    subtree_raising: bool = True
    max_depth: int | None = None
    categorical_features: tuple = ()
    criterion = "entropy"
    missing = "fractional"
    class_weight = None

    def grow(self):
        rows = self.root.rows
        self.values = [values_of(rows, feature) for feature in self.features]
        many_valued = [
            f for f in self.categorical_features if at_least(len(self.values[f]), 0.3 * self.weight(rows))
        ]
        self.averaged = [feature for feature in self.features if feature not in many_valued] or self.features
        self.extend(self.root)
        self.collapse(self.root)
        if self.confidence is not None:
            self.prune(self.root)

    def extend(self, node):
        if node.depth == self.max_depth or self.errors(node.rows) < TOLERANCE:
            return
        if at_least(self.weight(node.rows), 2 * self.min_samples_leaf) and (rule := self.choose(node.rows)):
            self.divide(node, Split(rule, Spread(rule, node.rows)))
            for child in node.children:
                self.extend(child)

    def choose(self, rows):
        found = [
            self.by_levels(feature, rows)
            if feature in self.categorical_features
            else self.by_cut(feature, rows)
            for feature in self.features
        ]
        valid = [candidate for candidate in found if candidate]
        gains = [gain for rule, gain in valid if rule.feature in self.averaged]
        if not gains:
            return None
        good = [candidate for candidate in valid if candidate.gain >= fmean(gains) - 0.001]
        best = first_best(good, lambda candidate: self.ratio(*candidate, rows), TOLERANCE)
        return best.rule if self.ratio(*best, rows) > TOLERANCE else None

    def gain(self, rule, rows):
        return float(self.decrease(sides(rule, rows)) / weight_of(rows))

    def ratio(self, rule, gain, rows):
        weights = [weight_of(side) for side in sides(rule, rows)]
        return gain / entropy([*weights, weight_of(rows) - sum(weights)]) if gain > TOLERANCE else 0

    def two_sides_hold(self, least, rule, rows):
        return sum(at_least(self.weight(side), least) for side in sides(rule, rows)) >= 2

    def by_levels(self, feature, rows):
        rule = multiway(rows, feature)
        valid = self.two_sides_hold(self.min_samples_leaf, rule, rows)
        return Candidate(rule, self.gain(rule, rows)) if valid else None

    def by_cut(self, feature, rows):
        least = 0.1 * self.weight(having(rows, feature)) / len(self.classes)
        least = self.min_samples_leaf if at_least(self.min_samples_leaf, least) else min(least, 25)
        admissible = [cut for cut in cuts(rows, feature) if self.two_sides_hold(least, cut, rows)]
        if not admissible:
            return None
        cut = first_best(admissible, lambda cut: self.gain(cut, rows), TOLERANCE)
        gain = self.gain(cut, rows) - math.log2(len(admissible)) / self.weight(rows)
        threshold = max(value for value in self.values[feature] if value <= cut.threshold)
        return Candidate(Cut(feature, threshold), gain) if gain > TOLERANCE else None

    def errors(self, rows):
        return float((weight_of(rows) - max(self.measure.counts(rows))) * self.unit)

    def collapse(self, node):
        if sum(self.errors(leaf.rows) for leaf in node.leaves()) >= self.errors(node.rows) - 0.001:
            node.make_leaf()
        for child in node.children:
            self.collapse(child)

    def estimate(self, leaves):
        return sum(
            pessimistic_errors(self.weight(leaf.rows), self.errors(leaf.rows), self.confidence)
            for leaf in leaves
        )

    def refilled(self, old, rows, depth):
        """A copy of the subtree that holds these rows, with a new leaf for each level that had no branch."""
        node = self.node(rows, depth)
        if old.split:
            rule = old.split.rule
            if rule.kind == "multiway":
                rule = multiway(rows, rule.feature)
            self.divide(node, Split(rule, Spread(rule, rows)))
            for branch, side in enumerate(sides(rule, rows)):
                if (before := old.split.rule.branch(side[0].x)) is not None:
                    child = node.children[branch]
                    node.children[branch] = self.refilled(old.children[before], child.rows, child.depth)
        return node

    def prune(self, node):
        if not node.children:
            return
        for child in node.children:
            self.prune(child)
        heaviest = first_best(node.children[::-1], lambda child: self.weight(child.rows), TOLERANCE)
        raised = self.refilled(heaviest, node.rows, node.depth)
        as_tree = self.estimate(node.leaves())
        as_branch = self.estimate(raised.leaves()) if self.subtree_raising else math.inf
        if at_least(min(as_tree, as_branch) + 0.1, self.estimate([node])):
            node.make_leaf()
        elif at_least(as_tree + 0.1, as_branch):
            node.split, node.children = raised.split, raised.children
            self.prune(node)
