"""Labels, numeric targets and weights."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .columns import (
    Coded,
    Form,
    Typed,
    as_floats,
    first_row,
    missing_rows,
    read_array,
    read_objects,
    show_culprit,
    show_row,
)
from .levels import distinct_numbers, plain_values, sort_levels
from .messages import KIND_WORDS, did_you_mean, listing, show
from .schema import Array
from .series import is_series, read_series
from .sources import is_frame, is_row, open_table
from .values import NUMERIC, as_number, family, is_a, kind_of


def read_labels(y: object, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them as uint32."""
    form = _read_target(y, n_rows)
    if form.kind == "number" and not (isinstance(form, Typed) and form.values.dtype.kind in "iu"):
        _refuse_continuous(form)
    if isinstance(form, Typed) and form.kind not in ("zoned_datetime", "time"):
        return distinct_numbers(form.values)
    values, positions = plain_values(form, "y")
    levels, level_codes = sort_levels(values)
    codes = np.array(level_codes, np.uint32).take(positions)
    if form.kind in NUMERIC:
        classes = np.array(levels)
        # numpy rounds integers that no one integer type holds.
        return (classes if classes.tolist() == levels else np.array(levels, object)), codes
    classes = np.array(levels, object)
    if isinstance(form, Coded):
        # Predictions must equal the labels given, so an enum member or an interval stays one.
        for code, value in zip(level_codes, form.values, strict=True):
            classes[code] = value.item() if isinstance(value, np.character) else value
    if isinstance(y, np.ndarray) and y.dtype.kind in "SUT":
        return classes.astype(y.dtype), codes
    if isinstance(y, list | tuple) and set(map(type, classes)) == {str}:
        return classes.astype(str), codes
    return classes, codes


def read_numbers(y: object, n_rows: int) -> Array:
    """A regression target as contiguous finite float64."""
    return _finite_floats(_read_target(y, n_rows), "y")


def read_weights(sample_weight: object, n_rows: int) -> Array | None:
    """Contiguous float64, which may be the caller's own array and so must not be written to."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, np.ndarray) and sample_weight.ndim == 0:
        sample_weight = sample_weight.item()
    if isinstance(sample_weight, float) or kind_of(sample_weight) in NUMERIC:
        sample_weight = np.full(n_rows, as_number(sample_weight))
    form = _read_vector(sample_weight, n_rows, "sample_weight")
    weights = _finite_floats(form, "sample_weight")
    if weights.min(initial=0) < 0:
        raise ValueError(f"sample_weight must not be negative, got {show_row(form, first_row(weights < 0))}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row. At least one weight must be above zero.")
    return weights


def weigh_classes(class_weight: object, classes: Array, codes: Array, weights: Array | None) -> Array | None:
    """The row weights after `class_weight`. Where they would overflow, all are scaled down alike."""
    if class_weight is None:
        return weights
    if weights is None:
        weights = np.ones(len(codes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return _balance(codes, weights)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict from label to weight, got {show(class_weight)}."
        )
    factors = _class_factors(class_weight, classes).take(codes)
    with np.errstate(over="ignore"):
        weighted: Array = weights * factors
    if math.isinf(weighted.max()):
        weighted = weights / weights.max() * factors
    if not weighted.any():
        raise ValueError(f"class_weight={show(class_weight)} leaves every row with a weight of zero.")
    return weighted


def _balance(codes: Array, weights: Array) -> Array:
    """Every class that has weight gets an equal share of the total."""
    with np.errstate(over="ignore"):
        if weights.sum() > np.finfo(np.float64).max / 2:
            weights = weights * 2.0**-64
    totals = np.bincount(codes, weights)
    # A total's power of two goes to the rows, since a very light class's whole factor could overflow.
    mantissas, exponents = np.frexp(np.where(totals > 0, totals, 1))
    factors = totals.sum() / (np.count_nonzero(totals) * mantissas)
    balanced: Array = np.ldexp(weights, -exponents.take(codes)) * factors.take(codes)
    return balanced


def _class_factors(class_weight: Mapping[Any, Any], classes: Array) -> Array:
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= as_number(weight) < math.inf):
            raise ValueError(
                f"class_weight must hold finite numbers of at least 0, got {show(weight)} for {show(label)}."
            )
    labels = list(classes) if classes.dtype.kind in "Mm" else classes.tolist()
    weight_of = {_label_key(label): weight for label, weight in class_weight.items()}
    keys = list(map(_label_key, labels))
    unweighted = [label for label, key in zip(labels, keys, strict=True) if key not in weight_of]
    # A spare key alone is no slip: a fold may lack a rare class.
    if unweighted and len(labels) - len(unweighted) < len(weight_of):
        spare = [label for label in class_weight if _label_key(label) not in keys]
        raise ValueError(
            f"class_weight names {listing(spare)}, which y lacks, and has no weight for "
            f"{listing(unweighted)}.{did_you_mean(spare[0], unweighted)}"
        )
    return np.array([weight_of.get(key, 1) for key in keys], np.float64)


def _label_key(label: object) -> object:
    """numpy's dates and durations do not hash as Python's equal ones do."""
    kind = kind_of(label)
    return (family(kind), as_number(label)) if kind in ("date", "datetime", "duration") else label


def _read_target(y: object, n_rows: int) -> Form:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return _read_vector(y, n_rows, "y")


def _read_vector(vector: Any, n_rows: int, name: str) -> Form:
    """One known value a row."""
    form = _open_vector(vector, name)
    length = len(form.codes if isinstance(form, Coded) else form.values)
    if length != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has {length} values."
        )
    may_have_gaps = isinstance(form, Coded) or form.masked is not None or form.values.dtype.kind not in "biu"
    if may_have_gaps and (missing := missing_rows(form)).any():
        raise ValueError(
            f"{name} has a missing value (NaN, None or null) in row {first_row(missing)}. "
            "Drop such rows, or fill them in."
        )
    return form


def _open_vector(vector: Any, name: str) -> Form:
    if isinstance(vector, np.ndarray):
        if vector.ndim == 1 and vector.dtype.names is None:
            return read_array(vector, name)
        if vector.ndim not in (1, 2):
            raise ValueError(f"{name} should be a 1d array, but has the shape {vector.shape}.")
    elif is_series(vector):
        return read_series(vector, name)
    elif isinstance(vector, Sequence) and not isinstance(vector, str | bytes):
        if not (vector and is_row(vector[0]) and all(map(is_row, vector))):
            return read_objects(vector, name)
    elif is_a(vector, "scipy.sparse", "spmatrix", "sparray"):
        raise TypeError(f"{name} is a sparse matrix, which is not supported. Pass {name}.toarray().")
    elif not is_frame(vector):
        if not hasattr(vector, "__array__"):
            raise ValueError(f"{name} should be a 1d array with a value for each row, got {show(vector)}.")
        return _open_vector(np.asarray(vector), name)
    source = open_table(vector)
    if source.n_columns != 1:
        several = " Several targets (multi-output) are not supported." if name == "y" else ""
        raise ValueError(f"{name} should be a 1d array, but has {source.n_columns} columns.{several}")
    return source.read(0, name)


def _finite_floats(form: Form, name: str) -> Array:
    if form.kind not in NUMERIC:
        raise ValueError(
            f"{name} must hold numbers, but holds {KIND_WORDS[form.kind]} ({show_culprit(form)})."
        )
    floats = np.ascontiguousarray(as_floats(form), np.float64)
    if (infinite := np.isinf(floats)).any():
        raise ValueError(f"{name} must be finite, got {show_row(form, first_row(infinite))}.")
    return floats


def _refuse_continuous(form: Form) -> None:
    floats = _finite_floats(form, "y")
    if (fractional := floats != np.rint(floats)).any():
        raise ValueError(
            f"Unknown label type: continuous. y has {show_row(form, first_row(fractional))}, but a "
            "classifier needs discrete classes. Use a regressor, or convert the labels to text."
        )
