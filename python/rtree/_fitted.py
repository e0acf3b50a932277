"""Everything that `fit` learned. Estimators and predictors both hold one, and never change it."""

from functools import cached_property
from typing import Any, NamedTuple

from . import _core
from ._input.features import Encoder
from ._input.schema import NUMBER, Array, Column, Schema
from ._tree_view import TreeView


class FitRecord(NamedTuple):
    """How the tree was fitted, where later changes to the parameters must not count."""

    estimator: str
    missing: str
    handle_unknown: str
    max_features: int
    ccp_alpha: float = 0.0
    cv_table: dict[str, Array] | None = None
    seed: int | None = None
    n_folds: int | None = None


class Fitted:
    def __init__(self, tree: _core.Tree, schema: Schema, classes: Array | None, record: FitRecord) -> None:
        self.tree = tree
        self.schema = schema
        self.classes = classes
        self.record = record
        self._encoder: list[Encoder] = []

    @property
    def encoder(self) -> Encoder:
        if not self._encoder:  # a list, so that threads which race here still end up sharing one
            record = self.record
            self._encoder.append(
                Encoder(
                    self.schema,
                    self.tree.used_features(),
                    handle_unknown=record.handle_unknown,
                    refuse_missing=record.missing == "error",
                    owner=record.estimator,
                )
            )
        return self._encoder[0]

    @cached_property
    def view(self) -> TreeView:
        return TreeView(self.tree, self.schema.n_features, self.record.missing)

    def with_tree(self, tree: _core.Tree) -> "Fitted":
        return Fitted(tree, self.schema, self.classes, self.record)

    def predict(self, X: object, n_jobs: int | None) -> Array:
        rows = self.encoder.encode(X)
        if self.classes is None:
            return self.tree.values_of(rows, n_jobs)
        return self.classes.take(self.tree.classes_of(rows, n_jobs))

    def predict_proba(self, X: object, n_jobs: int | None) -> Array:
        if self.classes is None:
            raise TypeError("A regressor has no probabilities. Use predict.")
        return self.tree.values_of(self.encoder.encode(X), n_jobs).reshape(-1, len(self.classes))

    def labels(self) -> list[Any] | None:
        """The classes as plain Python values."""
        classes = self.classes
        if classes is None:
            return None
        if classes.dtype.kind in "Mm" and classes.dtype.str.endswith("[ns]"):  # which would become integers
            classes = classes.astype(f"{classes.dtype.kind}8[us]")
        labels: list[Any] = classes.tolist()
        return labels

    def facts(self) -> dict[str, Any]:
        """All but the tree, in no class of this package, so that saved models outlive its layout."""
        columns = (self.schema.column(index) for index in range(self.schema.n_features))
        return {
            **self.record._asdict(),
            "names": self.schema.names,
            "columns": [None if column == NUMBER else tuple(column) for column in columns],
            "classes": self.classes,
        }

    @classmethod
    def from_facts(cls, facts: dict[str, Any], tree: _core.Tree) -> "Fitted":
        names, special = facts["names"], {}
        for index, column in enumerate(facts["columns"]):
            if column is not None:
                kind, levels, order = column
                special[index] = Column(kind, tuple(levels), None if order is None else tuple(order))
        schema = Schema(len(facts["columns"]), None if names is None else tuple(names), special)
        record = FitRecord(**{name: facts[name] for name in FitRecord._fields if name in facts})
        return cls(tree, schema, facts["classes"], record)

    def to_pickled(self) -> dict[str, Any]:
        return {**self.facts(), "trees": _core.write_model("", [self.tree])}

    @classmethod
    def from_pickled(cls, state: dict[str, Any]) -> "Fitted":
        _, (tree,) = _core.read_model(state["trees"])
        return cls.from_facts(state, tree)
