"""`tree_`: the fitted tree as scikit-learn lays one out."""

from functools import cached_property
from typing import NoReturn

import numpy as np

from .. import _core
from .._input.schema import Array


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _unavailable(attribute: str, need: str) -> AttributeError:
    return AttributeError(f"tree_.{attribute} needs {need}. Use to_dict(), which describes every tree.")


class TreeView:
    """Read-only arrays with an entry for each node, in preorder."""

    _tree: _core.Tree
    _n_features: int
    _n_classes: list[int]
    _missing: str

    def __init__(self, tree: _core.Tree, n_features: int, n_classes: list[int], missing: str) -> None:
        vars(self).update(_tree=tree, _n_features=n_features, _n_classes=n_classes, _missing=missing)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        """Refused, since replacing a cached array would change the view but not the predictions."""
        raise AttributeError(f"tree_ is read-only: {name!r} cannot be set. To cut a tree, use collapse.")

    @property
    def node_count(self) -> int:
        return self._tree.node_count

    @property
    def max_depth(self) -> int:
        return self._tree.depth

    @property
    def n_leaves(self) -> int:
        return self._tree.n_leaves

    @property
    def n_features(self) -> int:
        return self._n_features

    @property
    def n_outputs(self) -> int:
        return self._tree.n_outputs

    @cached_property
    def n_classes(self) -> Array:
        """For each target, with 1 for numbers. scikit-learn's `export_graphviz` reads it."""
        return _frozen(np.array(self._n_classes or [1] * self.n_outputs, np.intp))

    @cached_property
    def feature(self) -> Array:
        """-2 at a leaf."""
        return _frozen(self._tree.features())

    @cached_property
    def impurity(self) -> Array:
        return _frozen(self._tree.impurities())

    @cached_property
    def value(self) -> Array:
        """Class shares or means, as nodes x outputs x classes."""
        return _frozen(self._tree.predictions().reshape(self.node_count, self.n_outputs, -1))

    @cached_property
    def n_node_samples(self) -> Array:
        """Floats under the fractional policy, since rows are divided."""
        rows = self._tree.rows()
        return _frozen(rows if self._missing == "fractional" else rows.astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> Array:
        return _frozen(self._tree.weights())

    @cached_property
    def children_left(self) -> Array:
        """-1 at a leaf."""
        return self._children("children_left", 0)

    @cached_property
    def children_right(self) -> Array:
        """-1 at a leaf."""
        return self._children("children_right", 1)

    @cached_property
    def threshold(self) -> Array:
        """-2 at a leaf."""
        thresholds = self._tree.thresholds()
        if np.isnan(thresholds).any():
            raise _unavailable("threshold", "a tree with numeric splits only")
        return _frozen(thresholds)

    @cached_property
    def missing_go_to_left(self) -> Array:
        branches = self._tree.missing_branches()
        if self._missing not in ("separate", "error"):
            raise _unavailable("missing_go_to_left", "missing='separate'")
        if (branches == -1).any() or not self._is_binary():
            raise _unavailable("missing_go_to_left", "a tree without multiway splits")
        return _frozen((branches == 0).astype(np.uint8))

    def _is_binary(self) -> bool:
        return self.node_count == 2 * self.n_leaves - 1

    def _children(self, attribute: str, branch: int) -> Array:
        if not self._is_binary():
            raise _unavailable(attribute, "a binary tree")
        return _frozen(self._tree.nth_children(branch))
