"""What an estimator of one tree adds: its structure, and pruning it after the fit."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks, _core
from .._evaluate.held_out import read_held_out
from .._export.methods import Exports
from .._input.schema import Array
from .._model.fitted import CV_COLUMNS, Fitted
from .._model.tree_view import TreeView
from .base import Classifier, Estimator
from .settings import Settings
from .sklearn_base import UNUSED
from .training_data import TrainingData


class SingleTree(Exports, Estimator):
    # Tells scikit-learn's metadata routing to ignore `check_input`.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    @abstractmethod
    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        """Checks the parameters and reads the data."""

    def fit(self, X: object, y: object, sample_weight: object = None, check_input: bool = True) -> Self:
        """Learn to predict `y` from `X`: an array, nested lists, a data frame or a list of dicts."""
        handle_unknown = self._unknown_policy()
        data, settings = self._prepare(X, y, sample_weight)
        tree, scores = _core.fit(data.inputs, settings)
        record = self._new_record(data.schema, settings, handle_unknown)
        if scores is not None:
            chosen, *columns = scores
            table = dict(zip(CV_COLUMNS, map(np.array, columns), strict=True))
            alpha = float(table["alpha"][chosen])
            record = record._replace(ccp_alpha=alpha, cv_table=table, n_folds=len(settings.folds))
        self._state = Fitted([tree], data.schema, data.target_classes, record)
        return self

    def predict(self, X: object, check_input: bool = True) -> Array:
        """The label or the number for each row."""
        return self._fitted.predict(X, _checks.job_count(self.n_jobs))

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
        """The node at which each row ends. For a fractional row, the one with its largest share."""
        return self._nodes_of(X)

    def decision_path(self, X: object, check_input: bool = True) -> Any:
        """A scipy CSR matrix of rows x nodes, with 1 where the row enters the node."""
        return self._fitted.decision_paths(X)[0]

    def prune(self, X_val: object, y_val: object, alpha: float = 0.0, sample_weight: object = None) -> Self:
        """A copy without the subtrees that save at most `alpha` of validation error for each extra leaf."""
        fitted = self._fitted
        fitted.require_one_target("prune")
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
                raise _checks.invalid("nodes", node, f"node ids, from 0 to {tree.node_count - 1}")
        return self._with_tree(tree.collapsed(ids))

    def _with_tree(self, tree: _core.Tree) -> Self:
        return self._copy_with(_state=self._fitted.with_tree(tree))


class TreeClassifier(Classifier, SingleTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict_proba(self, X: object, check_input: bool = True) -> Any:
        """Each row's class probabilities, in the order of `classes_`. A list, with several targets."""
        return self._fitted.predict_proba(X, _checks.job_count(self.n_jobs))
