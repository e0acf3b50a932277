"""Everything that `fit` learned. Estimators and predictors both hold one, and never change it."""

import json
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _checks, _core
from .._input.costs import Costs
from .._input.encoder import Encoder
from .._input.labels import find_value
from .._input.records import RecordOptions
from .._input.schema import NUMBER, Array, Column, Schema

if TYPE_CHECKING:
    from .tree_view import TreeView

MISSING_POLICIES = ("separate", "surrogate", "fractional", "error")
UNKNOWN_POLICIES = ("warn", "ignore", "error")
PRUNING_METRICS = ("error", "brier")
CV_COLUMNS = {"alpha": float, "n_leaves": int, "cv_error": float, "cv_se": float}
# How each estimator combines its trees. Those whose names end in "Classifier" have classes.
KINDS = {
    "DecisionTreeClassifier": "tree",
    "DecisionTreeRegressor": "tree",
    "ID3Classifier": "tree",
    "C45Classifier": "tree",
    "OptimalTreeClassifier": "tree",
    "OptimalTreeRegressor": "tree",
    "RandomForestClassifier": "forest",
    "RandomForestRegressor": "forest",
    "HistGradientBoostingClassifier": "boosting",
    "HistGradientBoostingRegressor": "boosting",
}


class FitRecord(NamedTuple):
    """The settings and results of a fit, which a later `set_params` must not change."""

    estimator: str
    missing: str
    handle_unknown: str
    max_features: int
    ccp_alpha: float = 0.0
    cv_table: dict[str, Array] | None = None
    seed: int | None = None
    n_folds: int | None = None
    boosting: tuple[list[float], str] | None = None  # the baseline and the link; otherwise trees are averaged
    details: dict[str, Array] | None = None  # an ensemble's other results, as int64 or float64 arrays
    criterion: str | None = None
    cv_metric: str = "error"
    costs: Costs | None = None
    # What `class_weight` multiplied each class's weights by: empty without it, and None if not recorded.
    class_factors: list[float] | None = None
    is_refitted: bool = False  # whether the statistics are of other rows than chose the thresholds
    source: str | None = None  # the library that a booster was imported from
    metadata: str = "{}"  # the user's, as JSON
    # An optimal tree's objective, its lower bound, and whether the search finished.
    proof: tuple[float, float, bool] | None = None


class _NoExpectedValue(ValueError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` and tools that list attributes get past it."""


class Fitted:
    options = RecordOptions()

    def __init__(
        self, trees: Sequence[_core.Tree], schema: Schema, target_classes: Sequence[Array], record: FitRecord
    ) -> None:
        """`target_classes` has the sorted classes of each target, and is empty for numbers."""
        self.schema = schema
        self.target_classes = tuple(target_classes)
        self.record = record
        self.model = _core.Model(trees, record.boosting, record.costs)
        self.n_outputs = trees[0].n_outputs

    @cached_property
    def trees(self) -> tuple[_core.Tree, ...]:
        return tuple(self.model.trees())

    def release_trees(self) -> None:
        """Keep only what a `Predictor` needs. It is for a model just loaded, and not yet shared."""
        vars(self).pop("trees", None)
        self.model = self.model.for_serving()
        self.record = self.record._replace(details=None)
        _core.trim_heap()

    def with_options(self, options: RecordOptions) -> "Fitted":
        if options == self.options:
            return self
        other = copy(self)
        other.options = options
        vars(other).pop("encoder", None)
        return other

    def user_metadata(self) -> dict[str, Any]:
        return dict(json.loads(self.record.metadata))

    @property
    def tree(self) -> _core.Tree:
        """The only tree of a single-tree model."""
        (tree,) = self.trees
        return tree

    @property
    def kind(self) -> str:
        return KINDS[self.record.estimator]

    @property
    def nodes_shape(self) -> tuple[int, ...]:
        """The shape of one row's nodes in `apply`."""
        if self.record.boosting is not None and self.target_classes:
            n_scores = len(self.record.boosting[0])
            return self.model.n_trees // n_scores, n_scores
        return () if self.kind == "tree" else (self.model.n_trees,)

    @property
    def classes(self) -> Array | None:
        """For a model of one target: its classes, or None for numbers."""
        return self.target_classes[0] if self.target_classes else None

    @cached_property
    def encoder(self) -> Encoder:
        record = self.record
        encoder = Encoder(
            self.schema,
            self.model.used_features(),
            handle_unknown=record.handle_unknown,
            refuse_missing=record.missing == "error",
            owner=record.estimator,
            options=self.options,
        )
        shared: Encoder = vars(self).setdefault("encoder", encoder)  # racing threads all get one encoder
        return shared

    @cached_property
    def view(self) -> "TreeView":
        from .tree_view import TreeView  # late, so that a Predictor starts sooner

        n_classes = list(map(len, self.target_classes))
        return TreeView(self.tree, self.schema.n_features, n_classes, self.record.missing)

    @cached_property
    def _are_labels_codes(self) -> bool:
        classes = self.target_classes[0]
        return classes.dtype == np.intp and np.array_equal(classes, np.arange(len(classes)))

    def with_tree(self, tree: _core.Tree) -> "Fitted":
        return Fitted([tree], self.schema, self.target_classes, self.record)

    def require_one_target(self, action: str) -> None:
        if self.n_outputs > 1:
            raise ValueError(
                f"{action} does not support several targets (multi-output), and this model has "
                f"{self.n_outputs}. Fit a model for each target."
            )

    def predict(self, X: object, n_jobs: int | None) -> Array:
        rows = self.encoder.encode(X, n_jobs)
        if not self.target_classes:
            numbers = self.model.values_of(rows, n_jobs)
            return numbers if self.n_outputs == 1 else numbers.reshape(-1, self.n_outputs)
        codes = self.model.classes_of(rows, n_jobs)
        if self.n_outputs == 1:
            return codes if self._are_labels_codes else self.target_classes[0].take(codes)
        columns = [each.take(codes[at :: self.n_outputs]) for at, each in enumerate(self.target_classes)]
        if len({column.dtype.kind for column in columns}) > 1:  # numpy would turn numbers into text
            columns = [column.astype(object) for column in columns]
        return np.column_stack(columns)

    def predict_proba(self, X: object, n_jobs: int | None) -> Any:
        """An array, or with several targets a list of them."""
        if not self.target_classes:
            raise TypeError("A regressor has no probabilities. Use predict.")
        shares = self.model.values_of(self.encoder.encode(X, n_jobs), n_jobs)
        if self.n_outputs == 1:
            return shares.reshape(-1, len(self.target_classes[0]))
        shares = shares.reshape(-1, self.n_outputs, max(map(len, self.target_classes)))
        return [shares[:, at, : len(each)].copy() for at, each in enumerate(self.target_classes)]

    def decision_function(self, X: object, n_jobs: int | None) -> Array:
        if self.record.boosting is None or not self.target_classes:
            raise TypeError(
                f"A {self.record.estimator} has no decision_function. Only a boosted classifier has."
            )
        scores = self.model.scores_of(self.encoder.encode(X, n_jobs), n_jobs)
        n_classes = len(self.target_classes[0])
        return scores.reshape(-1, n_classes) if n_classes > 2 else scores[::n_classes].copy()

    def apply(self, X: object, n_jobs: int | None) -> Array:
        return self.model.nodes_of(self.encoder.encode(X, n_jobs), n_jobs).reshape(-1, *self.nodes_shape)

    def shap_values(self, X: object, n_jobs: int | None) -> Array:
        return self.model.shap_of(self.encoder.encode(X, n_jobs), n_jobs)

    def expected_value(self, n_jobs: int | None) -> Any:
        try:
            values = self.model.expected_values(n_jobs)
        except ValueError as refusal:
            raise _NoExpectedValue(*refusal.args) from None
        return values[0] if len(values) == 1 else np.array(values)

    def class_code(self, label: object) -> int | None:
        """The position of the class that a `label` argument names, or None if it names none."""
        if label is None:
            return None
        if (labels := self.labels()) is None:
            raise _checks.invalid("label", label, "None for a regressor")
        return find_value(labels, label, "label", "classes")

    def decision_paths(self, X: object) -> list[Any]:
        """For each tree, a scipy CSR matrix of rows x nodes with 1 where the row enters the node."""
        from scipy.sparse import csr_matrix

        rows, paths = self.encoder.encode(X), []
        for tree in self.trees:
            nodes, ends = tree.paths_of(rows)
            paths.append(csr_matrix((np.ones_like(nodes), nodes, ends), shape=(rows[1], tree.node_count)))
        return paths

    def labels(self) -> list[Any] | None:
        """The classes as plain Python values, where those can hold them."""
        classes = self.classes
        if classes is None:
            return None
        if classes.dtype.kind in "Mm" and isinstance(classes[0].item(), int):  # finer than Python's datetime
            in_microseconds = classes.astype(f"{classes.dtype.kind}8[us]")
            return list(in_microseconds.tolist() if (in_microseconds == classes).all() else classes)
        labels: list[Any] = classes.tolist()
        return labels

    def metadata(self) -> dict[str, Any]:
        """Everything but the trees, as built-in and numpy types, so that pickles name no private class."""
        return {
            **self.record._asdict(),
            "names": self.schema.names,
            "labels": self.schema.labels,
            "ordinal": self.schema.ordinal,
            "has_underscores": self.schema.has_underscores,
            "columns": [None if column == NUMBER else tuple(column) for column in self.schema.all_columns()],
            "classes": list(self.target_classes) if len(self.target_classes) > 1 else self.classes,
        }

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any], trees: Sequence[_core.Tree]) -> "Fitted":
        classes, special = metadata["classes"], {}
        for index, column in enumerate(metadata["columns"]):
            if column is not None:
                kind, levels, order = column
                special[index] = Column(kind, tuple(levels), None if order is None else tuple(order))
        names, labels = (
            None if each is None else tuple(each) for each in (metadata["names"], metadata.get("labels"))
        )
        ordinal, has_underscores = tuple(metadata.get("ordinal", ())), metadata.get("has_underscores", False)
        schema = Schema(len(metadata["columns"]), names, special, labels, ordinal, has_underscores)
        record = FitRecord(**{name: metadata[name] for name in FitRecord._fields if name in metadata})
        return cls(trees, schema, [classes] if isinstance(classes, np.ndarray) else classes or [], record)

    def write(self, description: str) -> bytes:
        return _core.write_model(description, self.record.costs is not None, self.model.trees())

    def to_pickled(self) -> dict[str, Any]:
        return {**self.metadata(), "trees": self.write("")}

    @classmethod
    def from_pickled(cls, state: dict[str, Any]) -> "Fitted":
        return cls.from_metadata(state, _core.read_model(state["trees"])[1])
