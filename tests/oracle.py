"""CART by brute force: slow, and short enough to check by eye.

Every candidate split deals out the node's rows afresh and scores them from nothing. All arithmetic is
exact except entropy's logarithms. A split is any object whose `route` gives a row's (branch, share)
pairs, and a node has a list of children, so only the candidates and `tree_arrays` assume binary cuts.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

NOISE = Fraction(1, 10**12)


class Row(NamedTuple):
    x: list
    y: object
    weight: int


def exact(number):
    """The number without rounding; an int where possible, since those add far faster."""
    fraction = Fraction(number)
    return fraction.numerator if fraction.denominator == 1 else fraction


def weight_of(rows):
    return sum(row.weight for row in rows)


def first_best(items, score, noise):
    scores = [score(item) for item in items]
    enough = max(scores) - noise
    return next(item for item, value in zip(items, scores, strict=True) if value >= enough)


# A criterion's `cost` is weight times impurity, and its `noise` is the width of a tie in impurity.


class ClassCriterion:
    def __init__(self, classes):
        self.classes = classes

    def counts(self, rows):
        counts = dict.fromkeys(self.classes, 0)
        for row in rows:
            counts[row.y] += row.weight
        return counts.values()

    def value(self, rows):
        return [Fraction(count, weight_of(rows)) for count in self.counts(rows)]

    def noise(self, rows):
        return NOISE


class Gini(ClassCriterion):
    def cost(self, rows):
        counts = self.counts(rows)
        return sum(counts) - Fraction(sum(count**2 for count in counts), sum(counts))


class Entropy(ClassCriterion):
    def cost(self, rows):
        counts = self.counts(rows)
        total = sum(counts)
        return Fraction(math.fsum(count * math.log2(total / count) for count in counts if count))


class SquaredError:
    def cost(self, rows):
        total = sum(weight * y for _, y, weight in rows)
        return sum(weight * y * y for _, y, weight in rows) - Fraction(total**2, weight_of(rows))

    def value(self, rows):
        return [Fraction(sum(row.weight * row.y for row in rows), weight_of(rows))]

    def noise(self, rows):
        return NOISE * self.cost(rows) / weight_of(rows)


CLASS_CRITERIA = {"gini": Gini, "entropy": Entropy, "log_loss": Entropy}
NUMBER_CRITERIA = {"squared_error": SquaredError, "mse": SquaredError, "friedman_mse": SquaredError}


@dataclass
class Cut:
    feature: int
    threshold: float
    missing_branch: int
    n_branches = 2

    def route(self, x):
        value = x[self.feature]
        if math.isnan(value):
            return ((self.missing_branch, 1),)
        return ((0, 1),) if value <= self.threshold else ((1, 1),)


def midpoint(lo, hi):
    if math.isinf(lo) or math.isinf(hi):
        return lo
    middle = float((Fraction(lo) + Fraction(hi)) / 2)
    return middle if lo <= middle < hi else lo


def cuts(rows, feature):
    """Every cut of one column, in the order that settles ties."""
    known = [row for row in rows if not math.isnan(row.x[feature])]
    has_gaps = len(known) < len(rows)
    total = weight_of(rows)
    for lo, hi in pairwise(sorted({row.x[feature] for row in known})):
        threshold = midpoint(lo, hi)
        if has_gaps:
            yield Cut(feature, threshold, 1)
            yield Cut(feature, threshold, 0)
        else:
            first = sum(row.weight for row in rows if row.x[feature] <= threshold)
            yield Cut(feature, threshold, 0 if first >= total - first else 1)
    if has_gaps and known:
        yield Cut(feature, math.inf, 1)


def deal(split, rows):
    branches = [[] for _ in range(split.n_branches)]
    for row in rows:
        for branch, share in split.route(row.x):
            branches[branch].append(row if share == 1 else row._replace(weight=row.weight * share))
    return branches


class Candidate(NamedTuple):
    split: object
    fall: Fraction  # in weight times impurity


@dataclass(eq=False)
class Node:
    rows: list
    depth: int
    cost: Fraction
    split: object = None
    children: list = field(default_factory=list)

    def preorder(self):
        return [self, *(node for child in self.children for node in child.preorder())]

    def leaves(self):
        return [node for node in self.preorder() if not node.children]

    def reach(self, x):
        """The (leaf, share) pairs at which a row ends."""
        if not self.children:
            return [(self, 1)]
        return [
            (leaf, share * rest)
            for branch, share in self.split.route(x)
            for leaf, rest in self.children[branch].reach(x)
        ]


def apply_class_weight(y, weights, class_weight):
    if class_weight == "balanced":
        totals = {}
        for label, weight in zip(y, weights, strict=True):
            if weight:
                totals[label] = totals.get(label, 0) + weight
        class_weight = {label: Fraction(sum(weights), len(totals) * totals[label]) for label in totals}
    return [weight * exact(class_weight.get(label, 1)) for label, weight in zip(y, weights, strict=True)]


@dataclass(kw_only=True)
class Cart:
    """Takes the estimators' parameters. Data comes as plain lists."""

    criterion: str
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: dict | str | None = None
    ccp_alpha: float = 0.0

    def fit(self, X, y, sample_weight=None):
        weights = [1] * len(y) if sample_weight is None else [exact(weight) for weight in sample_weight]
        if self.criterion in CLASS_CRITERIA:
            self.classes = sorted(set(y))
            self.measure = CLASS_CRITERIA[self.criterion](self.classes)
            weights = apply_class_weight(y, weights, self.class_weight or {})
        else:
            self.measure = NUMBER_CRITERIA[self.criterion]()
            y = [exact(target) for target in y]

        # Weights are held as whole multiples of one unit, for speed.
        self.unit = Fraction(1, math.lcm(*(weight.denominator for weight in weights)))
        rows = [Row(*row, int(weight / self.unit)) for *row, weight in zip(X, y, weights, strict=True)]
        rows = [row for row in rows if row.weight]
        self.n_features = len(X[0])
        self.root = Node(rows, 0, self.measure.cost(rows))
        self.root_weight = weight_of(rows)
        self.noise = self.measure.noise(rows)
        self.grow()
        if self.ccp_alpha > 0:
            self.prune()
        return self

    def candidates(self, node):
        least_weight = Fraction(self.min_weight_fraction_leaf) * self.root_weight
        for feature in range(self.n_features):
            for split in cuts(node.rows, feature):
                branches = deal(split, node.rows)
                if any(len(rows) < self.min_samples_leaf for rows in branches):
                    continue
                if least_weight and any(weight_of(rows) < least_weight for rows in branches):
                    continue
                yield Candidate(split, node.cost - sum(self.measure.cost(rows) for rows in branches))

    def best_candidate(self, node):
        """None for a node that must stay a leaf."""
        if node.depth == self.max_depth or len(node.rows) < self.min_samples_split:
            return None
        if len({row.y for row in node.rows}) == 1:
            return None
        candidates = list(self.candidates(node))
        if not candidates:
            return None
        noise = self.measure.noise(node.rows) * weight_of(node.rows)
        best = first_best(candidates, lambda candidate: candidate.fall, noise)
        enough = Fraction(self.min_impurity_decrease) - self.noise
        return best if best.fall / self.root_weight >= enough else None

    def grow(self):
        """Always best first, since the order matters only under `max_leaf_nodes`."""
        waiting = {}  # in order of creation, so that the earlier node wins a tie
        fresh = [self.root]
        n_leaves = 1
        while n_leaves != self.max_leaf_nodes:
            waiting.update({node: best for node in fresh if (best := self.best_candidate(node))})
            if not waiting:
                break
            node = first_best(waiting, lambda node: waiting[node].fall, self.noise * self.root_weight)
            node.split = waiting.pop(node).split
            branches = deal(node.split, node.rows)
            node.children = fresh = [Node(rows, node.depth + 1, self.measure.cost(rows)) for rows in branches]
            n_leaves += len(fresh) - 1

    def link_alpha(self, node):
        leaves = node.leaves()
        return (node.cost - sum(leaf.cost for leaf in leaves)) / self.root_weight / (len(leaves) - 1)

    def prune(self):
        while self.root.children:
            weakest = min((node for node in self.root.preorder() if node.children), key=self.link_alpha)
            if self.link_alpha(weakest) > Fraction(self.ccp_alpha) + self.noise:
                break
            weakest.split, weakest.children = None, []

    def predict_value(self, x):
        """Class shares, or a list of the one mean."""
        parts = [[share * v for v in self.measure.value(leaf.rows)] for leaf, share in self.root.reach(x)]
        return [sum(column) for column in zip(*parts, strict=True)]

    def apply(self, x):
        leaf, _ = max(self.root.reach(x), key=lambda pair: pair[1])
        return self.root.preorder().index(leaf)

    def tree_arrays(self):
        """A tree of cuts as scikit-learn lays one out."""
        nodes = self.root.preorder()
        ids = {node: position for position, node in enumerate(nodes)}
        return {
            "children_left": [ids[node.children[0]] if node.children else -1 for node in nodes],
            "children_right": [ids[node.children[1]] if node.children else -1 for node in nodes],
            "feature": [node.split.feature if node.split else -2 for node in nodes],
            "threshold": [node.split.threshold if node.split else -2.0 for node in nodes],
            "missing_go_to_left": [bool(node.split) and node.split.missing_branch == 0 for node in nodes],
            "n_node_samples": [len(node.rows) for node in nodes],
            "weighted_n_node_samples": [float(weight_of(node.rows) * self.unit) for node in nodes],
            "impurity": [float(node.cost / weight_of(node.rows)) for node in nodes],
            "value": [[[float(v) for v in self.measure.value(node.rows)]] for node in nodes],
        }
