"""Dask frames and arrays as partitions of rows, each with its labels and weights."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.values import is_a
from .cluster import need, new_name, type_name


class Partitions(NamedTuple):
    each: list[tuple[Any, Any, Any]]  # X, y and the weights, delayed
    empty: Any  # X with no rows
    n_targets: int | None  # None if y has one dimension
    has_declared_classes: bool  # whether y has a categorical type

    def tasks(
        self, step: Callable[..., Any], numbers: Sequence[int], *columns: Sequence[object]
    ) -> list[Any]:
        """Calls of `step` with each of these partitions, and its own argument from each of `columns`."""
        name, call = new_name(step.__name__.replace("_", "-")), need("dask").delayed(_naming_partition)
        return [
            call(step, number, *self.each[number], *arguments, dask_key_name=(name, number))
            for number, *arguments in zip(numbers, *columns, strict=True)
        ]


def _naming_partition(step: Callable[..., Any], number: int, *arguments: object) -> Any:
    try:
        return step(*arguments)
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In partition {number}: {error}") from None


def whole_rows(array: Any) -> Any:
    """A Dask array of two dimensions, with all of each row in one block."""
    if array.ndim != 2:
        raise ValueError(f"The Dask array must have rows and columns, but has the shape {array.shape}.")
    return array.rechunk({1: -1}) if array.numblocks[1] > 1 else array


def read_partitions(X: Any, y: Any, sample_weight: Any) -> Partitions:
    if _is_array(X):
        X = whole_rows(X)
        if np.isnan(X.shape[1]):
            raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes() first.")
        empty = np.empty((0, X.shape[1]), X.dtype)
    elif is_a(X, "dask.dataframe", "DataFrame"):
        empty = X._meta
    else:
        raise TypeError(
            f"X must be a Dask DataFrame or Array, got {type_name(X)}. For data in memory, call the "
            "estimator's own fit."
        )
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    rows, y = _delayed(X), _like(X, y, "y")
    is_constant = sample_weight is None or np.isscalar(sample_weight)
    weights = (
        [sample_weight] * len(rows) if is_constant else _delayed(_like(X, sample_weight, "sample_weight"))
    )
    n_targets = None if y.ndim == 1 else y.shape[1]
    is_declared = y.ndim == 1 and is_a(y.dtype, "pandas", "CategoricalDtype")
    parts = {"y": _delayed(y), "sample_weight": weights}
    for name, own in parts.items():
        if len(own) != len(rows):
            raise ValueError(
                f"X has {len(rows)} partitions, but {name} has {len(own)}. Take both from one Dask frame, or "
                "divide them alike."
            )
    return Partitions(list(zip(rows, *parts.values(), strict=True)), empty, n_targets, is_declared)


def _is_array(value: object) -> bool:
    return is_a(value, "dask.array", "Array")


def _delayed(collection: Any) -> list[Any]:
    blocks = collection.to_delayed()
    return list(blocks.ravel() if _is_array(collection) else blocks)


def _like(X: Any, values: Any, name: str) -> Any:
    """A Dask collection, divided as X is if the sizes of its partitions are known."""
    if is_a(values, "dask.dataframe", "DataFrame", "Series"):
        return values
    is_known = _is_array(X) and not np.isnan(X.shape[0])
    if not _is_array(values):
        if not is_known:
            raise TypeError(
                f"{name} must be a Dask collection with the partitions of X, such as a column of the same "
                f"frame, got {type_name(values)}."
            )
        values = need("dask.array").from_array(np.asarray(values), -1)
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} should be a 1d array, but has the shape {values.shape}.")
    values = whole_rows(values) if values.ndim == 2 else values
    if not is_known or np.isnan(values.shape[0]):
        return values
    if len(values) != len(X):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {len(X)} rows, but {name} has "
            f"{len(values)} values."
        )
    return values.rechunk({0: X.chunks[0]})
