"""Lazy predictions, probabilities and SHAP values, one partition at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._input.schema import Array
from .._input.sources import open_table
from .._input.values import is_a, kind_of
from .._model.fitted import Fitted
from .._model.predictor import Predictor
from .cluster import need, shared, type_name
from .partitions import whole_rows

# From a model, some rows and one more argument.
Method: TypeAlias = Callable[[Fitted, Any, Any], Any]


class Scoring(NamedTuple):
    """One result, as an array for a block and as a pandas object for a partition of a frame."""

    of_block: Method
    of_partition: Method


def as_predictor(model: Any) -> Predictor:
    if isinstance(model, Predictor):
        return model
    if not callable(getattr(type(model), "predictor", None)):
        raise TypeError(f"model must be an estimator or a Predictor from rtree, got {type_name(model)}.")
    predictor: Predictor = model.predictor()
    return predictor


def score(predictor: Predictor, X: Any, name: str, scoring: Scoring, argument: object = None) -> Any:
    """`name` is the caller's for `X`."""
    if is_a(X, "dask.dataframe", "DataFrame"):
        return _score_frame(predictor, X, scoring.of_partition, argument)
    if is_a(X, "dask.array", "Array"):
        return _score_array(predictor, whole_rows(X), scoring.of_block, argument)
    raise TypeError(
        f"{name} must be a Dask DataFrame or Array, got {type_name(X)}. For data in memory, call the model."
    )


def _call(rows: Any, predictor: Predictor, method: Method, argument: object) -> Any:
    return method(predictor._fitted, rows, argument)


def _score_array(predictor: Predictor, array: Any, method: Method, argument: object) -> Any:
    width = predictor._fitted.schema.n_features if np.isnan(array.shape[1]) else array.shape[1]
    empty = _call(np.empty((0, width)), predictor, method, argument)  # refuses the wrong width now
    axes = {1: {"drop_axis": 1}, 2: {}, 3: {"new_axis": 2}}[empty.ndim]
    chunks = (array.chunks[0], *((length,) for length in empty.shape[1:]))
    model = shared(predictor, "model")
    return array.map_blocks(_call, model, method, argument, chunks=chunks, meta=empty, **axes)


def _score_frame(predictor: Predictor, frame: Any, method: Method, argument: object) -> Any:
    fitted = predictor._fitted
    names = fitted.schema.names
    if names is not None and frame.columns.is_unique and set(names) <= set(frame.columns):
        frame = frame[list(names)]  # so that Dask need not read the others
    empty = _call(frame._meta, predictor, method, argument)  # refuses absent columns now
    _refuse_converted(fitted, frame)
    return frame.map_partitions(_call, shared(predictor, "model"), method, argument, meta=empty)


def _refuse_converted(fitted: Fitted, frame: Any) -> None:
    """Dask turns columns of objects into text, even dates, and booleans with missing values."""
    text = need("pandas").StringDtype
    positions = fitted.encoder.locate(open_table(frame._meta))
    for index in fitted.encoder.checked:
        column, position = fitted.schema.column(index), positions[index]
        was_text = column.kind == "category" and all(kind_of(level) == "text" for level in column.levels[:1])
        if not was_text and isinstance(frame.dtypes.iloc[position], text):
            raise ValueError(
                f"Column {frame.columns[position]!r} holds text, but did not in fit. Dask turns columns of "
                "objects into text: give it a type of its own, or make the frame under "
                "dask.config.set({'dataframe.convert-string': False})."
            )


def _predictions(fitted: Fitted, rows: Any, _: None) -> Array:
    return fitted.predict(rows, 1)


def _prediction_series(fitted: Fitted, partition: Any, _: None) -> Any:
    pd = need("pandas")
    columns = fitted.predict(partition, 1).reshape(len(partition), fitted.n_outputs).T
    # The types come from the classes, since pandas would infer others for an empty partition.
    dtypes = [pd.Series(classes).dtype for classes in fitted.target_classes] or [float] * fitted.n_outputs
    series = [pd.Series(each, partition.index, dtype) for each, dtype in zip(columns, dtypes, strict=True)]
    return series[0].rename("prediction") if len(series) == 1 else pd.concat(series, axis=1)


def _probabilities(fitted: Fitted, rows: Any, target: int) -> Any:
    shares = fitted.predict_proba(rows, 1)
    return shares[target] if fitted.n_outputs > 1 else shares


def _probability_frame(fitted: Fitted, partition: Any, target: int) -> Any:
    shares = _probabilities(fitted, partition, target)
    return need("pandas").DataFrame(shares, partition.index, fitted.target_classes[target])


def _shap_values(fitted: Fitted, rows: Any, code: int | None) -> Array:
    values = fitted.shap_values(rows, 1)
    if code is None:
        return values
    # Between two classes, boosting has only the second's log odds.
    return values[..., code] if values.ndim == 3 else -values if code == 0 else values


def _shap_frame(fitted: Fitted, partition: Any, code: int | None) -> Any:
    values = _shap_values(fitted, partition, code)
    if values.ndim == 3:
        remedy = "Choose a class with label=, or pass" if fitted.target_classes else "Pass"
        raise ValueError(
            f"This model's SHAP values have a last axis of {values.shape[2]} outputs, which a frame cannot "
            f"hold. {remedy} a Dask array."
        )
    names = partition.columns[list(fitted.encoder.locate(open_table(partition)))]
    return need("pandas").DataFrame(values, partition.index, names)


PREDICTIONS = Scoring(_predictions, _prediction_series)
PROBABILITIES = Scoring(_probabilities, _probability_frame)
SHAP_VALUES = Scoring(_shap_values, _shap_frame)
