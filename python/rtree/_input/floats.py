"""Whole matrices as the core's floats, and the check for missing="error". Both fit and predict use them."""

import math

import numpy as np

from .columns import first_row, native_floats
from .schema import Array, Schema, SparseTable
from .sources import Source
from .tables import column_of


def column_title(schema: Schema, index: int) -> str:
    return f"Column {schema.name(index)!r}"


def matrix_floats(matrix: Array, schema: Schema, refuse_missing: bool) -> Array:
    floats = native_floats(matrix)
    # The minimum is NaN if any value is, and needs no array of flags.
    if refuse_missing and floats.size and math.isnan(floats.min()):
        index = first_row(np.isnan(floats.min(axis=0)))
        require_known(np.isnan(floats[:, index]), column_title(schema, index))
    return floats


def sparse_floats(source: Source, schema: Schema, refuse_missing: bool, *, by_row: bool) -> SparseTable:
    from .sparse import columns_where, compress  # late, so that a Predictor starts sooner

    table = compress(source.sparse, by_row=by_row)
    if refuse_missing:
        for index in columns_where(table, np.isnan(table.values)):
            require_known(np.isnan(column_of(table, index)), column_title(schema, index))
    return table


def require_known(missing: Array, where: str) -> None:
    if missing.any():
        raise ValueError(
            f"{where} has a missing value (NaN, None or null) in row {first_row(missing)}, and "
            "missing='error'. Fill it in, or choose missing='separate', 'surrogate' or 'fractional'."
        )
