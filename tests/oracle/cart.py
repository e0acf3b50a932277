"""The tree of `DecisionTreeClassifier` and `DecisionTreeRegressor`."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .candidates import by_level, multiway_splits, numeric_splits, prefix_splits, subset_splits
from .criteria import MultiOutput, entropy
from .rows import TIE_TOLERANCE, count_of, first_best, having, weight_of
from .splits import Split, Spread
from .surrogates import Surrogates
from .tree import Tree

EXHAUSTIVE_LEVELS = 12
ROW_TOLERANCE = 1e-6


class Candidate(NamedTuple):
    split: Split
    decrease: Fraction  # in weight times impurity, among the rows scored
    allowed: bool
    sides: list

    @property
    def weights(self):
        return list(map(weight_of, self.sides))

    @property
    def parts_missing(self):
        return getattr(self.split.rule, "threshold", None) == math.inf


def best_of(candidates, tolerance):
    return first_best(candidates, lambda candidate: candidate.decrease, tolerance) if candidates else None


@dataclass(kw_only=True)
class Cart(Tree):
    """Takes the estimators' parameters, with `categorical_features` as indices."""

    criterion: str
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: dict | str | None = None
    ccp_alpha: float = 0.0
    monotonic_cst: tuple = ()
    categorical_features: tuple = ()
    categorical_split: str = "subset"
    missing: str = "separate"
    max_surrogates: int = 5

    def grow(self):
        """Always best first, since the order matters only under `max_leaf_nodes`."""
        self.root_weight = weight_of(self.root.rows)
        self.tolerance = self.measure.tolerance(self.root.rows)
        self.least_weight = Fraction(self.min_weight_fraction_leaf) * self.root_weight
        waiting = {}  # in order of creation, so that the earlier node wins a tie
        fresh = [self.root]
        n_leaves = 1
        while n_leaves != self.max_leaf_nodes:
            waiting.update({node: best for node in fresh if (best := self.best_candidate(node))})
            if not waiting:
                break
            node = first_best(waiting, lambda node: waiting[node].decrease, self.tolerance * self.root_weight)
            chosen = waiting.pop(node)
            split = chosen.split
            extra = split.rule.n_branches - 1
            if self.max_leaf_nodes is None or n_leaves + extra <= self.max_leaf_nodes:
                self.divide(node, self.under_policy(split, node.rows))
                self.pass_bounds(node, chosen)
                n_leaves += extra
            fresh = node.children
        if self.ccp_alpha > 0:
            self.prune()

    def direction(self, feature):
        return self.monotonic_cst[feature] if self.monotonic_cst else 0

    def low_and_high(self, candidate):
        """The two branches' predictions, in the order that the constraint wants them."""
        values = [self.measure.value(side)[-1] for side in candidate.sides]
        return values[:: self.direction(candidate.split.rule.feature)]

    def keeps_order(self, candidate, node):
        if not self.direction(candidate.split.rule.feature) or candidate.parts_missing:
            return True
        # Rounded, so that equal means of divided rows stay equal.
        steps = [node.bounds[0], *self.low_and_high(candidate), node.bounds[1]]
        steps = [round(step, 30) for step in steps]
        return steps == sorted(steps)

    def pass_bounds(self, node, candidate):
        feature = candidate.split.rule.feature
        for child in node.children:
            child.limits = node.limits
        if candidate.parts_missing:  # which have no place in this feature's order
            node.children[1].limits = tuple(limit for limit in node.limits if limit[0] != feature)
        elif direction := self.direction(feature):
            middle = sum(self.low_and_high(candidate)) / 2
            lower, upper = node.children[::direction]
            lower.limits += ((feature, -math.inf, middle),)
            upper.limits += ((feature, middle, math.inf),)

    def under_policy(self, split, rows):
        rule = split.rule
        if self.missing == "surrogate":
            barred = list(filter(self.direction, self.features))
            return Split(rule, Surrogates(rule, rows, self.categorical_features, self.max_surrogates, barred))
        if self.missing == "fractional":
            return Split(rule, Spread(rule, rows))
        return split

    def best_candidate(self, node):
        """None for a node that must stay a leaf."""
        if node.depth == self.max_depth or count_of(node.rows) < self.min_samples_split - ROW_TOLERANCE:
            return None
        if len({row.y for row in node.rows}) == 1:
            return None
        tolerance = self.measure.tolerance(node.rows) * weight_of(node.rows)
        bests = []
        for feature in self.features:
            rivals = [] if self.criterion == "gain_ratio" else bests
            best_so_far = max((rival.decrease for rival in rivals), default=-math.inf)
            if best := self.best_in(feature, node, tolerance, best_so_far):
                bests.append(best)
        if not bests:
            return None
        if self.criterion == "gain_ratio":
            average = sum(best.decrease for best in bests) / len(bests)
            bests = [best for best in bests if best.decrease >= average - tolerance]
            best = first_best(bests, lambda best: best.decrease / Fraction(entropy(best.weights)), tolerance)
        else:
            best = best_of(bests, tolerance)
        return best if self.gains_enough(best, node) else None

    def gains_enough(self, best, node):
        return best.decrease / self.root_weight >= Fraction(self.min_impurity_decrease) - self.tolerance

    def best_in(self, feature, node, tolerance, best_so_far=-math.inf):
        """`best_so_far` is the largest impurity decrease among the earlier features."""
        rows = node.rows
        if self.missing in ("surrogate", "fractional"):
            rows = having(rows, feature)
        if feature not in self.categorical_features:
            candidates = self.scored(numeric_splits(rows, feature), rows)
        elif self.categorical_split == "multiway":
            candidates = self.scored(multiway_splits(rows, feature), rows)
        else:
            candidates = self.subsets(feature, rows, tolerance, best_so_far)
        return best_of(
            [each for each in candidates if each.allowed and self.keeps_order(each, node)], tolerance
        )

    def subsets(self, feature, rows, tolerance, best_so_far):
        few_levels = len(by_level(rows, feature)) <= EXHAUSTIVE_LEVELS
        if not isinstance(self.measure, MultiOutput) and len(self.classes or ()) <= 2:
            prefixes = self.scored(prefix_splits(rows, feature, self.mean), rows)
            # A forbidden prefix that only ties with an allowed one is no reason to search further.
            enough = max((prefix.decrease for prefix in prefixes), default=0) - tolerance
            if (
                not few_levels
                or max([best_so_far, *(each.decrease for each in prefixes if each.allowed)]) >= enough
            ):
                return prefixes
        assert few_levels, "the heuristic for many levels and classes has no one right answer"
        return self.scored(subset_splits(rows, feature), rows)

    def mean(self, rows):
        """Rounded, so that equal means of divided rows stay equal."""
        return round(self.measure.value(rows)[-1], 30)

    def scored(self, splits, rows):
        partitions = [(split, split.partition(rows)) for split in splits]
        return [
            Candidate(split, self.decrease(sides), sum(map(self.fills, sides)) >= 2, sides)
            for split, sides in partitions
            if all(map(self.measure.allows, sides))
        ]

    def fills(self, rows):
        """Whether the rows are enough for a leaf."""
        if count_of(rows) < self.min_samples_leaf - ROW_TOLERANCE:
            return False
        return not self.least_weight or weight_of(rows) >= self.least_weight * (1 - TIE_TOLERANCE)

    def effective_alpha(self, node):
        leaves = node.leaves()
        return (node.cost - sum(leaf.cost for leaf in leaves)) / self.root_weight / (len(leaves) - 1)

    def prune(self):
        while self.root.children:
            weakest = min((node for node in self.root.preorder() if node.children), key=self.effective_alpha)
            if self.effective_alpha(weakest) > Fraction(self.ccp_alpha) + self.tolerance:
                break
            weakest.make_leaf()
