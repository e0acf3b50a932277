"""What an estimator of one tree adds: its structure, and pruning it after the fit."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from . import _checks, _core
from ._base import Estimator
from ._export.methods import Exports
from ._held_out import read_held_out
from ._input.schema import Array
from ._tree_view import TreeView


class SingleTree(Exports, Estimator):
    @property
    def tree_(self) -> TreeView:
        """The nodes as read-only arrays, as in scikit-learn."""
        return self._fitted.view

    @property
    def max_features_(self) -> int:
        return self._fitted.record.max_features

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._fitted.tree.depth

    def get_n_leaves(self) -> int:
        return self._fitted.tree.n_leaves

    def apply(self, X: object, check_input: bool = True) -> Array:
        """The node at which each row ends. For a row that is spread, the one with its largest share."""
        fitted = self._fitted
        return fitted.tree.nodes_of(fitted.encoder.encode(X), _checks.job_count(self.n_jobs))

    def decision_path(self, X: object, check_input: bool = True) -> Any:
        """A scipy CSR matrix of rows x nodes, with 1 where the row enters the node."""
        fitted = self._fitted
        from scipy.sparse import csr_matrix

        nodes, ends = fitted.tree.paths_of(fitted.encoder.encode(X))
        return csr_matrix((np.ones_like(nodes), nodes, ends), shape=(len(ends) - 1, fitted.tree.node_count))

    def prune(self, X_val: object, y_val: object, alpha: float = 0.0, sample_weight: object = None) -> Self:
        """A copy without the subtrees that save at most `alpha` of validation error for each extra leaf."""
        fitted = self._fitted
        alpha = _checks.amount("alpha", alpha)
        rows, targets, _ = read_held_out(fitted, X_val, y_val, sample_weight)
        return self._with_tree(fitted.tree.pruned_against(rows, targets, alpha))

    def simplify(self) -> Self:
        """A copy in which each subtree that only ever predicts one label, or one number, is a leaf."""
        return self._with_tree(self._fitted.tree.simplified())

    def collapse(self, nodes: int | Iterable[int]) -> Self:
        """A copy in which this node, or each of these, is a leaf."""
        tree = self._fitted.tree
        ids = list(nodes) if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
        for node in ids:
            if not (_checks.is_integer(node) and 0 <= node < tree.node_count):
                raise _checks.refusal("nodes", node, f"node ids, from 0 to {tree.node_count - 1}")
        return self._with_tree(tree.collapsed(ids))

    def _with_tree(self, tree: _core.Tree) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _state=self._fitted.with_tree(tree))
        return copy
