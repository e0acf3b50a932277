"""What an estimator of one tree adds: its structure, editing it after the fit, and auditing its leaves."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks, _core
from .._evaluate.held_out import read_held_out, require_rows
from .._evaluate.segment_figures import observe, training_figures
from .._evaluate.segments import SegmentReport
from .._export.methods import Exports, describe_model
from .._input.class_weights import likely_class_factors
from .._input.schema import Array
from .._input.targets import read_weights
from .._model.fitted import PRUNING_METRICS, Fitted
from .._model.tree_view import TreeView
from .._warnings import DataWarning, warn
from .base import Classifier, Estimator
from .new_rows import read_new_rows
from .settings import Settings
from .sklearn_base import UNUSED
from .training_data import TrainingData, check_counts


class SingleTree(Exports, Estimator):
    # Tells scikit-learn's metadata routing to ignore `check_input`.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    # What class_weight="balanced" evens out: the classes' weights, or else their rows.
    _BALANCES_WEIGHTS: ClassVar[bool] = False

    @abstractmethod
    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        """Checks the parameters and reads the data."""

    @abstractmethod
    def _settings(self, data: TrainingData) -> Settings:
        """Checks the parameters of growth, and converts them for the core."""

    @abstractmethod
    def fit(self, X: object, y: object, sample_weight: object = None, check_input: bool = True) -> Self:
        """Learn to predict `y` from `X`."""

    def predict(self, X: object, check_input: bool = True) -> Array:
        """The label or the number for each row."""
        return self._fitted.predict(X, _checks.job_count(self.n_jobs))

    @property
    def tree_(self) -> TreeView:
        """The nodes as read-only arrays, as in scikit-learn."""
        return self._fitted.view

    @property
    def max_features_(self) -> int:
        """The number of columns that each node drew."""
        return self._fitted.record.max_features

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._fitted.tree.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._fitted.tree.n_leaves

    def apply(self, X: object, check_input: bool = True) -> Array:
        """The node at which each row ends. For a fractional row, the one with its largest share."""
        return self._fitted.apply(X, _checks.job_count(self.n_jobs))

    def decision_path(self, X: object, check_input: bool = True) -> Any:
        """A scipy CSR matrix of rows x nodes, with 1 where the row enters the node."""
        return self._fitted.decision_paths(X)[0]

    def prune(self, X_val: object, y_val: object, alpha: float = 0.0, sample_weight: object = None) -> Self:
        """A copy without the subtrees that save at most `alpha` of validation error for each extra leaf."""
        return self._pruned(X_val, y_val, alpha, sample_weight, uses_brier=False)

    def _pruned(self, X: object, y: object, alpha: float, sample_weight: object, uses_brier: bool) -> Self:
        fitted = self._fitted
        fitted.require_one_target("prune")
        alpha = _checks.amount("alpha", alpha)
        rows, targets, _ = read_held_out(fitted, fitted.encoder.encode(X), y, sample_weight)
        tree, is_blind = fitted.tree.pruned_against(rows, targets, alpha, uses_brier, fitted.record.costs)
        if is_blind and tree.n_leaves == 1:
            warn_of_one_leaf("metric")
        return self._with_tree(tree)

    def simplify(self) -> Self:
        """A copy in which each subtree that only ever predicts one label, or one number, is a leaf."""
        return self._with_tree(self._fitted.tree.simplified(self._fitted.record.costs))

    def collapse(self, nodes: int | Iterable[int]) -> Self:
        """A copy in which this node, or each of these, is a leaf."""
        ids = list(nodes) if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
        checked = [self._node_id("nodes", node, "node ids") for node in ids]
        return self._with_tree(self._fitted.tree.collapsed(checked))

    def round_thresholds(self) -> Self:
        """A copy with each threshold at the shortest number or date that moves no training row."""
        fitted = self._fitted
        kinds = [column.kind for column in fitted.schema.all_columns()]
        return self._with_tree(fitted.tree if fitted.record.is_refitted else fitted.tree.rounded(kinds))

    def refit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """A copy with the same splits, and every node's statistics from these rows."""
        fitted = self._fitted
        data, settings = self._prepare_edit(X, y, sample_weight, fitted.model.used_features())
        return self._edited(_core.refit(fitted.tree, data.inputs, settings), data, settings, is_refitted=True)

    def segments(
        self, X: object, y: object = None, *, label: object = None, sample_weight: object = None
    ) -> SegmentReport:
        """How each leaf does on these rows, beside its training figures.

        A classifier's rate is the share of `label`, by default the last class. Without `y` there are only
        the leaves' sizes, and their drift from training.
        """
        fitted, n_jobs = self._fitted, _checks.job_count(self.n_jobs)
        fitted.require_one_target("segments")
        tree, code = describe_model(self), fitted.class_code(label)
        if code is None and tree.labels is not None:
            code = len(tree.labels) - 1
        rows, outcomes = fitted.encoder.encode(X, n_jobs), None
        if y is None:
            require_rows(rows)
            weights = read_weights(sample_weight, rows[1])
        else:
            _, (outcomes, _, weights), _ = read_held_out(fitted, rows, y, sample_weight)
            outcomes = outcomes if code is None else outcomes == code
        share, rate = training_figures(fitted.tree, code, self._class_factors())
        if (fitted.record.criterion or getattr(self, "criterion", None)) == "absolute_error":
            rate = np.full_like(rate, np.nan)  # such a tree keeps medians, and no means
        observed = observe(fitted, rows, outcomes, weights, n_jobs)
        return SegmentReport(tree, fitted.classes, code, observed, (share, rate), (rows[1], weights))

    def _class_factors(self) -> Array:
        """What the fit multiplied each class's weights by. An import or an old file has no record of it."""
        fitted, class_weight = self._fitted, getattr(self, "class_weight", None)
        if fitted.record.class_factors is not None or fitted.classes is None:
            return np.array(fitted.record.class_factors or [1.0])
        rows, weights = fitted.tree.rows(), fitted.tree.own_values()
        return likely_class_factors(class_weight, fitted.classes, rows, weights.reshape(len(rows), -1))

    def _node_id(self, name: str, node: object, noun: str = "a node id") -> int:
        n_nodes = self._fitted.tree.node_count
        if not (_checks.is_integer(node) and 0 <= node < n_nodes):
            raise _checks.invalid(name, node, f"{noun}, from 0 to {n_nodes - 1}")
        return int(node)

    def _prepare_edit(
        self, X: object, y: object, sample_weight: object, columns: Iterable[int]
    ) -> tuple[TrainingData, Settings]:
        fitted = self._fitted
        data = read_new_rows(
            fitted,
            X,
            y,
            sample_weight,
            columns=columns,
            class_weight=getattr(self, "class_weight", None),
            balances_weights=self._BALANCES_WEIGHTS,
            n_jobs=_checks.job_count(self.n_jobs),
        )
        # With the fit's seed, so that an edit is repeatable and leaves any RandomState as it was.
        twin = self._copy_with(random_state=(fitted.record.seed or 0) % 2**32)
        settings = twin._settings(data)._replace(missing=fitted.record.missing)
        if settings.criterion == "poisson":
            check_counts(data, "criterion='poisson'")
        return data.without_weightless_rows() if settings.criterion == "c45" else data, settings

    def _edited(self, tree: _core.Tree, data: TrainingData, settings: Settings, is_refitted: bool) -> Self:
        record = self._fitted.record._replace(
            criterion=settings.criterion, class_factors=data.class_factors, is_refitted=is_refitted
        )
        return self._copy_with(_state=Fitted([tree], data.schema, data.target_classes, record))

    def _with_tree(self, tree: _core.Tree) -> Self:
        return self._copy_with(_state=self._fitted.with_tree(tree))


class TreeClassifier(Classifier, SingleTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict_proba(self, X: object, check_input: bool = True) -> Any:
        """Each row's class probabilities, in the order of `classes_`. A list, with several targets."""
        return self._fitted.predict_proba(X, _checks.job_count(self.n_jobs))

    def prune(
        self,
        X_val: object,
        y_val: object,
        alpha: float = 0.0,
        sample_weight: object = None,
        *,
        metric: str = "error",
    ) -> Self:
        """A copy without the subtrees that save at most `alpha` of the metric for each extra leaf.

        `metric` is "error", which counts cost if there is a `cost_matrix`, or "brier".
        """
        uses_brier = _checks.choice("metric", metric, PRUNING_METRICS) == "brier"
        return self._pruned(X_val, y_val, alpha, sample_weight, uses_brier)


def warn_of_one_leaf(parameter: str) -> None:
    warn(
        "Pruning left one leaf, because every node predicts the same label, as is usual when a class is "
        f"rare. To keep the splits that tell its rates apart, set {parameter}='brier'.",
        DataWarning,
    )
