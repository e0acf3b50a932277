"""`Predictor`: a fitted model that predicts with as little overhead as possible."""

import os
from typing import Any, NoReturn, Self

from .. import _checks, _core
from .._files import read_file
from .._input.records import RecordOptions
from .._input.schema import Array
from . import model_file
from .features import Feature, features_of, json_schema
from .fitted import Fitted


class Predictor(_core.RowPredictor):
    """A fitted model for serving. It is immutable and picklable, and threads may share it.

    Get one from `model.predictor()`, `Predictor.load` or `Predictor.from_bytes`, which take these options.

    Parameters
    ----------
    absent : "error" or "missing"
        What it means when a record lacks a key.
    parse_dates : bool
        Whether to read ISO 8601 text in a column of dates, datetimes or times.

    Examples
    --------
    >>> import rtree
    >>> X = [{"income": 20, "home": "rent"}, {"income": 90, "home": "own"}]
    >>> predictor = rtree.DecisionTreeClassifier().fit(X, ["bad", "good"]).predictor(absent="missing")
    >>> predictor.predict_one({"income": 80}), predictor.predict_proba_one([25, "rent"])
    ('good', (1.0, 0.0))
    """

    __module__ = "rtree.serving"
    __slots__ = ("_fitted",)
    _fitted: Fitted

    def __new__(cls, fitted: object, absent: str = "error", parse_dates: bool = False, /) -> Self:
        absent = _checks.choice("absent", absent, ("error", "missing"))
        options = RecordOptions(absent, _checks.flag("parse_dates", parse_dates))
        if isinstance(fitted, dict) and "trees" in fitted:
            fitted = Fitted.from_pickled(fitted)
            fitted.release_trees()
        if not isinstance(fitted, Fitted):
            raise TypeError("Get a Predictor from model.predictor(), Predictor.load or Predictor.from_bytes.")
        fitted = fitted.with_options(options)
        fitted.model.prepare()
        encoder, shape = fitted.encoder, fitted.nodes_shape
        self = super().__new__(cls, fitted.model, fitted.labels(), encoder.plain_rows.reader, encoder, shape)
        object.__setattr__(self, "_fitted", fitted)
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, absent: str = "error", parse_dates: bool = False) -> Self:
        """Read a file that `save` wrote."""
        fitted, _ = model_file.decode(read_file(path))
        fitted.release_trees()
        return cls(fitted, absent, parse_dates)

    @classmethod
    def from_bytes(
        cls, data: bytes | bytearray | memoryview, *, absent: str = "error", parse_dates: bool = False
    ) -> Self:
        """Read what `to_bytes` gave."""
        fitted, _ = model_file.decode(data)
        fitted.release_trees()
        return cls(fitted, absent, parse_dates)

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

    @property
    def features(self) -> tuple[Feature, ...]:
        """Each column's `name`, `kind` and `levels`, and whether it is `used`."""
        return features_of(self._fitted)

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of what `save` was given, or an empty dict."""
        return self._fitted.user_metadata()

    def json_schema(self) -> dict[str, Any]:
        """The JSON Schema (2020-12) of one record, under this predictor's options."""
        return json_schema(self._fitted, self._fitted.options, self._fitted.encoder.checked)

    def predict(self, X: object) -> Array:
        """The label or the number for each row."""
        return self._fitted.predict(X, None)

    def predict_proba(self, X: object) -> Any:
        """Each row's probabilities, in the order of `classes`."""
        return self._fitted.predict_proba(X, None)

    def decision_function(self, X: object) -> Array:
        """A boosted classifier's raw scores: the second class's log odds, or a column for each class."""
        return self._fitted.decision_function(X, None)

    def apply(self, X: object) -> Array:
        """The id of the node at which each row ends, in each tree, as the estimator's `apply` gives it."""
        return self._fitted.apply(X, None)

    def shap_values(self, X: object) -> Array:
        """Each column's contribution to each row's prediction, as the estimator's `shap_values` gives it."""
        return self._fitted.shap_values(X, None)

    @property
    def expected_value(self) -> Any:
        """What the SHAP values start from: a float, or an array along their last axis."""
        return self._fitted.expected_value(None)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Predictor is immutable: {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Predictor is immutable: {name!r} cannot be deleted.")

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # A release without the options can read the pickle unless they are set.
        options = self._fitted.options
        return type(self), (self._fitted.to_pickled(), *(() if options == RecordOptions() else options))

    def __repr__(self) -> str:
        fitted = self._fitted
        return f"<rtree.Predictor of a {fitted.record.estimator} with {fitted.model.n_leaves} leaves>"
