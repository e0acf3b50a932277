"""The training table laid out by row, for each round's scores."""

import numpy as np

from ..._input.schema import Array, SparseTable, Table
from ..._input.tables import count_rows, recompressed

_BLOCK_VALUES = 2**16  # stacked at a time, so that the strided writes stay in the cache


def for_predicting(table: Table) -> Table:
    if isinstance(table, SparseTable):
        return table if table.is_by_row else recompressed(table)
    return _stacked(table, count_rows(table)) if isinstance(table, list) else np.ascontiguousarray(table)


def _stacked(columns: list[Array | None], n_rows: int) -> Array:
    present = {index: column for index, column in enumerate(columns) if column is not None}
    matrix = np.zeros(
        (n_rows, len(columns)), np.float32 if all(map(_fits_float32, present.values())) else float
    )
    step = max(_BLOCK_VALUES // len(columns), 1024)
    for start in range(0, n_rows, step):
        for index, column in present.items():
            matrix[start : start + step, index] = column[start : start + step]
    return matrix


def _fits_float32(column: Array) -> bool:
    with np.errstate(over="ignore", under="ignore"):
        return column.itemsize == 4 or bool(((column.astype(np.float32) == column) | np.isnan(column)).all())
