"""Dask frames and arrays as partitions of rows, each with its labels and weights."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.targets import check_length
from .._input.values import is_a
from .cluster import need, new_name, type_name


class Partitions(NamedTuple):
    each: list[tuple[Any, Any]]  # two dicts, which between them have X, y and sample_weight
    is_weighted: bool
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


def _naming_partition(
    step: Callable[..., Any], number: int, frames: dict[str, Any], others: dict[str, Any], *arguments: object
) -> Any:
    given = frames | others
    try:
        return step(given["X"], given["y"], given["sample_weight"], *arguments)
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
    y = _like(X, y, "y")
    is_constant = sample_weight is None or np.isscalar(sample_weight)
    lazy = {"X": X, "y": y} | (
        {} if is_constant else {"sample_weight": _like(X, sample_weight, "sample_weight")}
    )
    for name, own in lazy.items():
        if own.npartitions != X.npartitions:
            raise ValueError(
                f"X has {X.npartitions} partitions, but {name} has {own.npartitions}. Take both from one "
                "Dask frame, or divide them alike."
            )
    blocks = {name: own.to_delayed().ravel() for name, own in lazy.items() if _is_array(own)}
    frames = {name: own for name, own in lazy.items() if name not in blocks}
    constants = {"sample_weight": sample_weight} if is_constant else {}
    each = [
        (joined, constants | {name: own[number] for name, own in blocks.items()})
        for number, joined in enumerate(_together(frames) if frames else [{}] * X.npartitions)
    ]
    is_declared = y.ndim == 1 and is_a(y.dtype, "pandas", "CategoricalDtype")
    return Partitions(
        each, sample_weight is not None, empty, None if y.ndim == 1 else y.shape[1], is_declared
    )


def _is_array(value: object) -> bool:
    return is_a(value, "dask.array", "Array")


def _together(frames: dict[str, Any]) -> list[Any]:
    """For each partition, a delayed dict of the frames' rows.

    They make one graph. Computed apart, X and y from one merge could have their rows in different orders.
    """
    options = {"meta": need("pandas").DataFrame(), "enforce_metadata": False, "align_dataframes": False}
    joined = need("dask.dataframe").map_partitions(_named, *frames.values(), names=list(frames), **options)
    # This reads only the columns that are needed. Optimizing would also merge small partitions of Parquet.
    return list(joined.simplify().to_delayed(optimize_graph=False))


def _named(*parts: object, names: list[str]) -> dict[str, object]:
    return dict(zip(names, parts, strict=True))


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
    check_length(name, len(values), len(X))
    return values.rechunk({0: X.chunks[0]})
