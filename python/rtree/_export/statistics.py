"""The figures of every node, read from the core once for a model so that `explain` need not scan the tree."""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from .._core import Tree
from .._input.costs import Costs
from .._input.schema import Array
from .._model.fitted import Fitted


class Statistics:
    """An entry for each node. Most are memory views, which give Python numbers without building a list."""

    def __init__(self, tree: Tree, costs: Costs | None = None) -> None:
        self.tree = tree
        self.costs = costs
        self.rows: Sequence[float] = tree.rows().data
        self.weights: Sequence[float] = tree.weights().data
        self.predicted: Sequence[int] = tree.labels(costs).data  # class codes
        self.constrained: Sequence[int] = tree.constrained().data
        self.values: Array = tree.predictions().reshape(tree.node_count, -1)

    @cached_property
    def is_weighted(self) -> bool:
        return differ(self.rows, self.weights)

    @cached_property
    def missing_seen(self) -> Array:
        """True at a split where some training row had a missing value, or where that is unknown."""
        return self.tree.missing_seen()

    @cached_property
    def value_range(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())


_KEPT: WeakKeyDictionary[Fitted, Statistics] = WeakKeyDictionary()


def statistics_of(fitted: Fitted) -> Statistics:
    if fitted not in _KEPT:
        _KEPT[fitted] = Statistics(fitted.tree, fitted.record.costs)
    return _KEPT[fitted]


def differ(rows: Sequence[float], weights: Sequence[float]) -> bool:
    """Whether the weights differ from the row counts by more than rounding."""
    return not np.allclose(weights, rows, rtol=1e-6, atol=0)
