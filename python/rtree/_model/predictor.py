"""`Predictor`: a fitted model that predicts with as little overhead as possible."""

import os
from typing import Any, NoReturn, Self

from .. import _core
from .._files import read_file
from .._input.schema import Array
from . import model_file
from .fitted import Fitted


class Predictor(_core.RowPredictor):
    """A fitted model for serving. It is immutable and picklable, and threads may share it.

    Get one from `model.predictor()`, `Predictor.load` or `Predictor.from_bytes`.
    """

    __module__ = "rtree.serving"
    __slots__ = ("_fitted",)
    _fitted: Fitted

    def __new__(cls, fitted: object, /) -> Self:
        if isinstance(fitted, dict) and "trees" in fitted:
            fitted = Fitted.from_pickled(fitted)
        if not isinstance(fitted, Fitted):
            raise TypeError("Get a Predictor from model.predictor(), Predictor.load or Predictor.from_bytes.")
        encoder, shape = fitted.encoder, fitted.nodes_shape
        self = super().__new__(cls, fitted.model, fitted.labels(), encoder.plain_rows.reader, encoder, shape)
        object.__setattr__(self, "_fitted", fitted)
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        return cls.from_bytes(read_file(path))

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """Read what `to_bytes` gave."""
        return cls(model_file.decode(data)[0])

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The labels in the order of the probabilities, or None for a regressor."""
        self._fitted.require_one_target("Predictor.classes")
        labels = self._fitted.labels()
        return None if labels is None else tuple(labels)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The keys of a row given as a dict, in the order of a row given as a list."""
        return tuple(self._fitted.schema.all_names())

    def predict(self, X: object) -> Array:
        """The label or the number for each row."""
        return self._fitted.predict(X, None)

    def predict_proba(self, X: object) -> Any:
        """Each row's probabilities, in the order of `classes`."""
        return self._fitted.predict_proba(X, None)

    def apply(self, X: object) -> Array:
        """The id of the node at which each row ends, in each tree, as the estimator's `apply` gives it."""
        return self._fitted.apply(X, None)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Predictor is immutable: {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Predictor is immutable: {name!r} cannot be deleted.")

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, Any]]]:
        return type(self), (self._fitted.to_pickled(),)

    def __repr__(self) -> str:
        fitted = self._fitted
        n_leaves = sum(tree.n_leaves for tree in fitted.trees)
        return f"<rtree.Predictor of a {fitted.record.estimator} with {n_leaves} leaves>"
