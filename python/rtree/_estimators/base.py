"""What every estimator does: fit, predict, score, explain, and be saved."""

from abc import ABCMeta, abstractmethod
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .. import _checks
from .._evaluate.held_out import read_held_out
from .._evaluate.probabilities import forecasts_of
from .._evaluate.reports import ClassificationReport, RegressionReport, accuracy_score, regression_reports
from .._export.as_dict import to_dict
from .._export.explain import Explanation, explain
from .._export.onnx_model import to_onnx
from .._files import write_atomically
from .._input.schema import Array
from .._model import model_file
from .._model.fitted import UNKNOWN_POLICIES, FitRecord, Fitted
from .._model.predictor import Predictor
from .settings import Settings
from .sklearn_base import BaseEstimator, ClassifierMixin, NotFittedError, RegressorMixin, parameter_defaults
from .training_data import TrainingData
from .tree_parameters import TreeParameters

if TYPE_CHECKING:
    from onnx import ModelProto


class Estimator(BaseEstimator, metaclass=ABCMeta):
    _TAKES_SPARSE: ClassVar[bool] = True

    handle_unknown: str
    n_jobs: int | None

    # Replaced in one step, so that a fit that fails leaves the earlier one whole.
    _state: Fitted | None = None

    @abstractmethod
    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Learn to predict `y` from `X`."""

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of `__init__`, given as its `locals()`, unchanged as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _unknown_policy(self) -> str:
        return _checks.choice("handle_unknown", self.handle_unknown, UNKNOWN_POLICIES)

    def _new_record(self, data: TrainingData, settings: Settings, handle_unknown: str) -> FitRecord:
        """The fields that every kind of fit records."""
        return FitRecord(
            self._own_class().__name__,
            settings.missing,
            handle_unknown,
            settings.max_features or data.schema.n_features,
            settings.ccp_alpha,
            seed=settings.seed,
            criterion=settings.criterion,
            cv_metric="brier" if settings.uses_brier else "error",
            costs=data.costs,
            class_factors=data.class_factors,
        )

    @classmethod
    def _own_class(cls) -> type:
        """The public rtree estimator that this class is, or that a user derived it from."""
        return next(base for base in cls.__mro__ if base.__module__ == "rtree.estimators")

    def _copy_with(self, **attributes: object) -> Self:
        """A shallow copy. `copy.copy` would encode the trees and decode them again."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **attributes)
        return copy

    @property
    def _fitted(self) -> Fitted:
        fitted = self._state
        if fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if self.handle_unknown != fitted.record.handle_unknown:  # it can change without a refit
            record = fitted.record._replace(handle_unknown=self._unknown_policy())
            fitted = self._state = Fitted(fitted.trees, fitted.schema, fitted.target_classes, record)
        return fitted

    def predict(self, X: object) -> Array:
        """The label or the number for each row."""
        return self._fitted.predict(X, _checks.job_count(self.n_jobs))

    def shap_values(self, X: object) -> Array:
        """Each column's exact SHAP value for each row, with a last axis if the model has several outputs.

        With `expected_value_` they sum to `predict` or `predict_proba`, or in boosting to the raw score.
        """
        return self._fitted.shap_values(X, _checks.job_count(self.n_jobs))

    @property
    def expected_value_(self) -> Any:
        """What the SHAP values start from: a float, or an array along their last axis."""
        return self._fitted.expected_value(_checks.job_count(self.n_jobs))

    def explain(self, row: object, *, label: object = None) -> Explanation:
        """Why one row gets its prediction: a dict by column name, a list, a 1-D array or a table of one row.

        A classifier's contributions are for `label`, by default the predicted class.
        """
        return explain(self._fitted, row, label)

    def to_dict(self) -> dict[str, Any]:
        """The whole model as plain data that is valid JSON."""
        return to_dict(self._fitted)

    def predictor(self, *, absent: str = "error", parse_dates: bool = False) -> Predictor:
        """The model in the form for serving: immutable, and fast on single rows. See `Predictor`."""
        return Predictor(self._fitted, absent, parse_dates)

    def to_bytes(self, *, metadata: dict[str, Any] | None = None) -> bytes:
        """The content of the model file. `metadata`, a dict of JSON values, replaces `metadata_`."""
        fitted = self._fitted
        parameters = {name: getattr(self, name) for name in parameter_defaults(self._own_class())}
        return model_file.encode(fitted, parameters, metadata)

    def save(self, path: str | PathLike[str], *, metadata: dict[str, Any] | None = None) -> None:
        """Write the model file, for `rtree.load` or `Predictor.load`. Any earlier file survives a failure."""
        write_atomically(path, self.to_bytes(metadata=metadata))

    def to_onnx(self, *, missing_text: str = "") -> "ModelProto":
        """An ONNX model with an input for each used column. A missing value is NaN, or `missing_text`."""
        return to_onnx(self._fitted, missing_text)

    @property
    def metadata_(self) -> dict[str, Any]:
        """A copy of what was saved with the model that this was loaded from, or an empty dict."""
        return self._fitted.user_metadata()

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._fitted.schema.n_features

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return self._fitted.n_outputs

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns. It is absent if they had none."""
        names = self._fitted.schema.names
        if names is None:
            raise AttributeError("There is no feature_names_in_, because X had no column names in fit.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the total weighted impurity decrease."""
        return self._fitted.model.importances()

    @property
    def used_features_(self) -> Array:
        """The indices of the columns that a split or a surrogate tests."""
        return np.array(self._fitted.model.used_features(), np.intp)

    @property
    def is_categorical_(self) -> Array:
        """Whether each column is categorical."""
        return np.array([levels is not None for levels in self.categories_])

    @property
    def categories_(self) -> list[Array | None]:
        """For each column its sorted levels, or None if it is numeric."""
        columns = self._fitted.schema.all_columns()
        return [np.array(column.levels, object) if column.kind == "category" else None for column in columns]

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]  # only scikit-learn calls this
        tags.input_tags.allow_nan = getattr(self, "missing", None) != "error"
        tags.input_tags.string = True
        tags.input_tags.sparse = self._TAKES_SPARSE
        tags.target_tags.multi_output = isinstance(self, TreeParameters)
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same tags, as scikit-learn reads them before 1.6."""
        return {
            "allow_nan": getattr(self, "missing", None) != "error",
            "X_types": ["2darray", "string", *(["sparse"] if self._TAKES_SPARSE else [])],
            "multioutput": isinstance(self, TreeParameters),
            "multilabel": isinstance(self, TreeParameters) and isinstance(self, Classifier),
        }

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self._state is not None:
            state["_state"] = self._state.to_pickled()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Parameters added since the pickle was written take their defaults.
        vars(self).update(parameter_defaults(self._own_class()), **state)
        if "_state" in state:
            self._state = Fitted.from_pickled(state["_state"])


class Classifier(ClassifierMixin, Estimator):
    @property
    def classes_(self) -> Any:
        """The sorted labels. With several targets, a list of such arrays."""
        each = [classes.copy() for classes in self._fitted.target_classes]
        return each if len(each) > 1 else each[0]

    @property
    def n_classes_(self) -> Any:
        """The number of classes. With several targets, an array of those."""
        counts = list(map(len, self._fitted.target_classes))
        return np.array(counts) if len(counts) > 1 else counts[0]

    def predict_proba(self, X: object) -> Any:
        """Each row's class probabilities, in the order of `classes_`. A list, with several targets."""
        return self._fitted.predict_proba(X, _checks.job_count(self.n_jobs))

    def predict_log_proba(self, X: object) -> Any:
        """The natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """The accuracy. With several targets, a row counts only if all of them are right."""
        fitted, n_jobs = self._fitted, _checks.job_count(self.n_jobs)
        rows, (codes, _, weights), _ = read_held_out(
            fitted, fitted.encoder.encode(X, n_jobs), y, sample_weight
        )
        return accuracy_score(codes, fitted.model.classes_of(rows, n_jobs), weights)

    def evaluate(self, X: object, y: object, sample_weight: object = None) -> ClassificationReport:
        """How good the labels and the probabilities are on these rows."""
        fitted, n_jobs = self._fitted, _checks.job_count(self.n_jobs)
        fitted.require_one_target("evaluate")
        rows, targets, (new_labels,) = read_held_out(
            fitted, fitted.encoder.encode(X, n_jobs), y, sample_weight
        )
        forecasts = forecasts_of(fitted, rows, n_jobs)
        return ClassificationReport(self.classes_, new_labels, targets, forecasts, fitted.record.costs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(RegressorMixin, Estimator):
    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """R squared. With several targets, the mean of theirs."""
        reports = self._reports(X, y, sample_weight)
        return sum(report.r2 for report in reports) / len(reports)

    def evaluate(self, X: object, y: object, sample_weight: object = None) -> RegressionReport:
        """The root mean squared error, mean absolute error and R squared on these rows."""
        self._fitted.require_one_target("evaluate")
        return self._reports(X, y, sample_weight)[0]

    def _reports(self, X: object, y: object, sample_weight: object) -> list[RegressionReport]:
        """A report for each target."""
        fitted, n_jobs = self._fitted, _checks.job_count(self.n_jobs)
        rows, (numbers, _, weights), _ = read_held_out(
            fitted, fitted.encoder.encode(X, n_jobs), y, sample_weight
        )
        return regression_reports(numbers, fitted.model.values_of(rows, n_jobs), weights)
