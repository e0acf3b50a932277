"""What a fitted model remembers of its columns."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class SparseTable(NamedTuple):
    """Stored values among zeros, compressed by column for `fit` and by row for `predict`."""

    shape: tuple[int, int]
    is_by_row: bool
    starts: Array  # int64
    indices: Array  # uint32, strictly ascending within each row or column
    values: Array  # float64
    overrides: list[tuple[int, Array]]  # in order, each categorical column with its dense codes


# What the core takes, if not sparse: one 2-D array, or a 1-D array a column with None for one not needed.
# Each is aligned, native float32 or float64, of any strides. NaN is missing, and a categorical column
# holds its codes.
Table: TypeAlias = Array | list[Array | None] | SparseTable

UNSEEN = -1.0  # the code of a level that fit never saw


class Column(NamedTuple):
    """How one column's values become numbers.

    `kind` is "number", "boolean", "date", "datetime", "zoned_datetime", "time", "duration" or "category".
    A category has sorted `levels`, whose positions are their codes. If it was ordered, `order` holds the
    codes in that order.
    """

    kind: str
    levels: tuple[Any, ...] = ()
    order: tuple[int, ...] | None = None


NUMBER = Column("number")


class Schema(NamedTuple):
    """The fitted columns. `special` leaves out plain numbers, so that a wide array costs nothing."""

    n_features: int
    names: tuple[str, ...] | None
    special: dict[int, Column]
    labels: tuple[str, ...] | None = None  # as text, if there were labels but they were not all text
    ordinal: tuple[int, ...] = ()  # the categories that are only ever cut in their order
    has_underscores: bool = False  # whether the names have "_" for any spaces, as LightGBM's do

    def column(self, index: int) -> Column:
        return self.special.get(index, NUMBER)

    def all_names(self) -> list[str]:
        """`names`, or x0, x1 and so on if there are none."""
        return list(map(self.name, range(self.n_features)))

    def positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.all_names())}

    def all_columns(self) -> list[Column]:
        return list(map(self.column, range(self.n_features)))

    def name(self, index: int) -> str:
        return f"x{index}" if self.names is None else self.names[index]
