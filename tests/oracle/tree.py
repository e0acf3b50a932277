"""What every kind of tree shares: reading the data, predicting, and the layouts that the library gives."""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction

from .criteria import CLASS_CRITERIA, NUMBER_CRITERIA, MultiOutput
from .rows import TIE_TOLERANCE, Row, count_of, exact, first_best, first_largest, weight_of


@dataclass(eq=False)
class Node:
    rows: list
    depth: int
    cost: Fraction
    split: object = None
    children: list = field(default_factory=list)
    # Each monotonic cut above sets a least and a most on the mean, or on the second class's share.
    limits: tuple = ()  # of (feature, least, most)

    @property
    def bounds(self):
        _, leasts, mosts = zip((None, -math.inf, math.inf), *self.limits, strict=True)
        return max(leasts), min(mosts)

    def preorder(self):
        return [self, *(node for child in self.children for node in child.preorder())]

    def leaves(self):
        return [node for node in self.preorder() if not node.children]

    def make_leaf(self):
        self.split, self.children = None, []

    def reach(self, x):
        """The (node, share) pairs at which a row ends."""
        route = self.split.route(x) if self.split else []
        if not route:
            return [(self, 1)]
        return [
            (end, share * rest) for branch, share in route for end, rest in self.children[branch].reach(x)
        ]


def apply_class_weight(y, weights, class_weight):
    if class_weight == "balanced":
        counts = Counter(label for label, weight in zip(y, weights, strict=True) if weight)
        class_weight = {label: Fraction(counts.total(), len(counts) * counts[label]) for label in counts}
    return [weight * exact(class_weight.get(label, 1)) for label, weight in zip(y, weights, strict=True)]


class Tree:
    """A subclass has `criterion`, `missing`, `class_weight` and `grow`."""

    def fit(self, X, y, sample_weight=None):
        weights = [1] * len(y) if sample_weight is None else [exact(weight) for weight in sample_weight]
        if isinstance(y[0], tuple):
            y, weights = self.read_several(y, weights)
        elif self.criterion in CLASS_CRITERIA:
            self.classes = sorted(set(y))
            self.measure = CLASS_CRITERIA[self.criterion](self.classes)
            weights = apply_class_weight(y, weights, self.class_weight or {})
        else:
            self.classes = None
            self.measure = NUMBER_CRITERIA[self.criterion]()
            y = [exact(target) for target in y]

        # Weights are held as whole multiples of one unit, for speed.
        self.unit = Fraction(1, math.lcm(*(weight.denominator for weight in weights)))
        if self.missing == "fractional":
            self.unit /= 2**200  # so that the rounding of a divided row is far below any tie
        rows = [Row(*row, int(weight / self.unit)) for *row, weight in zip(X, y, weights, strict=True)]
        self.features = range(len(X[0]))
        self.root = self.node([row for row in rows if row.weight], 0)
        self.grow()
        return self

    def read_several(self, y, weights):
        self.classes, columns = None, list(zip(*y, strict=True))
        if self.criterion not in CLASS_CRITERIA:
            self.measure = MultiOutput([NUMBER_CRITERIA[self.criterion]() for _ in columns])
            return [tuple(map(exact, targets)) for targets in y], weights
        self.measure = MultiOutput(
            [CLASS_CRITERIA[self.criterion](sorted(set(column))) for column in columns]
        )
        for target, column in enumerate(columns):
            each = self.class_weight[target] if isinstance(self.class_weight, list) else self.class_weight
            weights = apply_class_weight(column, weights, each or {})
        return y, weights

    def value(self, node):
        """The node's own, held within its bounds."""
        value, (least, most) = self.measure.value(node.rows), node.bounds
        if least <= value[-1] <= most:
            return value
        held = min(max(value[-1], least), most)
        return [1 - held, held] if self.classes else [held]

    def node(self, rows, depth):
        return Node(rows, depth, self.measure.cost(rows))

    def divide(self, node, split):
        node.split = split
        node.children = [self.node(rows, node.depth + 1) for rows in split.partition(node.rows)]

    def weight(self, rows):
        """In the caller's units."""
        return float(weight_of(rows) * self.unit)

    def decrease(self, branches):
        """In weight times impurity, among the rows of these branches."""
        whole = [row for rows in branches for row in rows]
        return self.measure.cost(whole) - sum(map(self.measure.cost, branches))

    def predict_value(self, x):
        """Class shares, or a list of the one mean."""
        parts = [[float(share * v) for v in self.value(end)] for end, share in self.root.reach(x)]
        return [math.fsum(column) for column in zip(*parts, strict=True)]

    def prediction(self, value):
        return self.classes[first_largest(value, TIE_TOLERANCE)] if self.classes else value[0]

    def apply(self, x):
        end, _ = first_best(self.root.reach(x), lambda pair: pair[1], TIE_TOLERANCE)
        return self.root.preorder().index(end)

    def tree_arrays(self):
        """A tree of cuts as scikit-learn lays one out."""
        nodes = self.root.preorder()
        ids = {node: position for position, node in enumerate(nodes)}
        return {
            "children_left": [ids[node.children[0]] if node.children else -1 for node in nodes],
            "children_right": [ids[node.children[1]] if node.children else -1 for node in nodes],
            "feature": [node.split.rule.feature if node.split else -2 for node in nodes],
            "threshold": [node.split.rule.threshold if node.split else -2.0 for node in nodes],
            "missing_go_to_left": [bool(node.split) and node.split.missing.branch == 0 for node in nodes],
            "n_node_samples": [len(node.rows) for node in nodes],
            "weighted_n_node_samples": [self.weight(node.rows) for node in nodes],
            "impurity": [float(node.cost / weight_of(node.rows)) for node in nodes],
            "value": [[[float(v) for v in self.measure.value(node.rows)]] for node in nodes],
        }

    def node_dicts(self):
        """The nodes as `to_dict` lays them out."""
        ids = {node: position for position, node in enumerate(self.root.preorder())}
        return [self.node_dict(node, ids) for node in ids]

    def node_dict(self, node, ids):
        rows, value = node.rows, [float(v) for v in self.measure.value(node.rows)]
        facts = {"id": ids[node]}
        if node.split:
            facts["rule"] = node.split.rule.describe()
            facts["missing"] = node.split.missing.describe()
            facts["gain"] = float((node.cost - sum(child.cost for child in node.children)) / weight_of(rows))
        facts["rows"] = count_of(rows)
        facts["weight"] = self.weight(rows)
        facts["impurity"] = float(node.cost / weight_of(rows))
        facts["value"] = value if self.classes else value[0]
        facts["prediction"] = self.prediction(value)
        if self.classes:
            by_class = [[row for row in rows if row.y == label] for label in self.classes]
            facts["class_rows"] = [count_of(members) for members in by_class]
            facts["class_weights"] = [self.weight(members) for members in by_class]
        facts["children"] = [ids[child] for child in node.children]
        return facts
