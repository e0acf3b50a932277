"""Labels, numeric targets and weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .columns import (
    Factorized,
    Form,
    Typed,
    as_floats,
    first_row,
    missing_rows,
    read_array,
    read_objects,
    show_bad_value,
    show_row,
)
from .data_warnings import warn_of_merged_times, warn_of_similar_classes
from .levels import distinct_numbers, plain_values, sort_levels
from .messages import KIND_WORDS, show
from .schema import Array
from .series import is_series, read_series
from .sources import is_frame, is_row, open_table, refuse_lazy
from .values import NUMERIC, as_number, is_a, kind_of


class Targets(NamedTuple):
    labels: Array  # uint32 class codes or float64, C-ordered, with a column a target if there are several
    n_classes: int  # the most that a target has, or 0 for numbers
    weights: Array | None


def stack_targets(columns: Sequence[Array]) -> Array:
    """A vector for one target, or a C-ordered matrix with a column for each of several."""
    return columns[0] if len(columns) == 1 else np.ascontiguousarray(np.column_stack(columns))


def split_targets(y: Any) -> list[tuple[object, str]] | None:
    """Each column of a 2-D `y`, with its name for messages. None for any other `y`."""
    if isinstance(y, np.ndarray):
        if y.ndim == 1 and y.dtype.names is None:
            return None
    elif hasattr(y, "__array__") and not (is_series(y) or is_frame(y)):
        y = np.asarray(y)
    if not _is_table(y):
        return None
    source = open_table(y, "y")
    if not source.n_columns:
        raise ValueError("y has no columns, but at least one target is required.")
    labels = source.names or range(source.n_columns)
    names = [f"Column {label!r} of y" for label in labels] if len(labels) > 1 else ["y"]
    # Text arrays and lists are split directly, so that `classes_` keeps a numpy text dtype.
    if isinstance(y, np.ndarray) and y.dtype.kind in "SUT" and not is_a(y, "numpy.ma", "MaskedArray"):
        return list(zip(np.asarray(y).T, names, strict=True))
    if isinstance(y, list | tuple) and set(map(type, y)) <= {list, tuple}:
        return list(zip(zip(*y, strict=True), names, strict=True))
    return [(source.read(at, name), name) for at, name in enumerate(names)]


def named_targets(y: object) -> list[tuple[object, str]]:
    return split_targets(y) or [(y, "y")]


def _is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == (2 if value.dtype.names is None else 1)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return bool(value) and is_row(value[0]) and all(map(is_row, value))
    return is_frame(value) and not is_series(value)


def read_labels(y: object, n_rows: int, name: str = "y", *, warns: bool = False) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them as uint32. `warns` is for `fit`."""
    form = _read_target(y, n_rows, name)
    if form.kind == "number" and not (isinstance(form, Typed) and form.values.dtype.kind in "iu"):
        _refuse_continuous(form, name)
    if isinstance(form, Typed) and form.kind not in ("zoned_datetime", "time"):
        return distinct_numbers(form.values)
    values, positions = plain_values(form, name)
    levels, level_codes = sort_levels(values)
    codes = np.array(level_codes, np.uint32).take(positions)
    if warns:
        warn_of_similar_classes(form, levels, name)
        warn_of_merged_times(form, codes, name, as_levels=True)
    if form.kind in NUMERIC:
        classes = np.array(levels)
        # numpy rounds integers that no one integer type holds.
        return (classes if classes.tolist() == levels else np.array(levels, object)), codes
    classes = np.array(levels, object)
    if isinstance(form, Factorized):
        # Predictions must equal the labels given, so an enum member or an interval stays one.
        for code, value in zip(level_codes, form.values, strict=True):
            classes[code] = value.item() if isinstance(value, np.character) else value
    if isinstance(y, np.ndarray) and y.dtype.kind in "SUT":
        return classes.astype(y.dtype), codes
    if isinstance(y, list | tuple) and set(map(type, classes)) == {str}:
        return classes.astype(str), codes
    return classes, codes


def read_numbers(y: object, n_rows: int, name: str = "y") -> Array:
    """A regression target as contiguous finite float64."""
    return _finite_floats(_read_target(y, n_rows, name), name)


def read_weights(sample_weight: object, n_rows: int, *, may_be_zero: bool = False) -> Array | None:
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
    if not may_be_zero:
        require_some_weight(weights.any())
    return weights


def require_some_weight(has_some: object) -> None:
    if not has_some:
        raise ValueError("sample_weight is zero in every row. At least one weight must be above zero.")


def check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has {length} values."
        )


def _read_target(y: object, n_rows: int, name: str) -> Form:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return _read_vector(y, n_rows, name)


def _read_vector(vector: Any, n_rows: int, name: str) -> Form:
    """Read a vector that must have one value for each row, none of them missing."""
    form = _open_vector(vector, name)
    check_length(name, len(form.codes if isinstance(form, Factorized) else form.values), n_rows)
    may_be_missing = (
        isinstance(form, Factorized) or form.masked is not None or form.values.dtype.kind not in "biu"
    )
    if may_be_missing and (missing := missing_rows(form)).any():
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
    elif isinstance(vector, Typed | Factorized):
        return vector
    elif is_series(vector):
        return read_series(vector, name)
    elif isinstance(vector, Sequence) and not isinstance(vector, str | bytes):
        if not _is_table(vector):
            return read_objects(vector, name)
    elif is_a(vector, "scipy.sparse", "spmatrix", "sparray"):
        raise TypeError(f"{name} is a sparse matrix, which is not supported. Pass {name}.toarray().")
    elif not is_frame(vector):
        refuse_lazy(vector, name)
        if not hasattr(vector, "__array__"):
            raise ValueError(f"{name} should be a 1d array with a value for each row, got {show(vector)}.")
        return _open_vector(np.asarray(vector), name)
    source = open_table(vector, name)
    if source.n_columns != 1:
        raise ValueError(f"{name} should be a 1d array, but has {source.n_columns} columns.")
    return source.read(0, name)


def _finite_floats(form: Form, name: str) -> Array:
    if form.kind not in NUMERIC:
        raise ValueError(
            f"{name} must hold numbers, but holds {KIND_WORDS[form.kind]} ({show_bad_value(form)})."
        )
    floats = np.ascontiguousarray(as_floats(form), np.float64)
    if (infinite := np.isinf(floats)).any():
        raise ValueError(f"{name} must be finite, got {show_row(form, first_row(infinite))}.")
    return floats


def _refuse_continuous(form: Form, name: str) -> None:
    floats = _finite_floats(form, name)
    if (fractional := floats != np.rint(floats)).any():
        raise ValueError(
            f"Unknown label type: continuous. {name} has {show_row(form, first_row(fractional))}, but "
            "a classifier needs discrete classes. Use a regressor, or convert the labels to text."
        )
