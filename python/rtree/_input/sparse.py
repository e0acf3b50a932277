"""scipy's sparse matrices, of any format. The caller's matrix is never made dense or changed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .columns import Form, read_array
from .schema import Array, SparseTable


def compress(X: Any, *, by_row: bool) -> SparseTable:
    """The matrix for the core, sharing its arrays where their types allow."""
    X = _canonical(X, "csr" if by_row else "csc")
    n_stored = X.indptr[-1]
    indices = X.indices[:n_stored]
    return SparseTable(
        X.shape,
        by_row,
        np.require(X.indptr, np.int64, ["C", "A"]),
        np.require(indices.view(np.uint32) if indices.dtype == np.int32 else indices, np.uint32, ["C", "A"]),
        np.require(X.data[:n_stored], np.float64, ["C", "A"]),
        [],
    )


def _canonical(X: Any, form: str) -> Any:
    """With sorted indices, and repeated entries added up."""
    converted = X.asformat(form)
    if not converted.has_canonical_format:
        converted = converted.copy()  # scipy sorts in place
        converted.sum_duplicates()
    return converted


def column_reader(X: Any) -> Callable[[int, str], Form]:
    """Gives one dense column at a time, in the matrix's own type."""
    by_column: list[Any] = []

    def read(position: int, where: str) -> Form:
        if not by_column:
            by_column.append(_canonical(X, "csc"))
        matrix = by_column[0]
        stored = slice(*matrix.indptr[position : position + 2])
        column = np.zeros(matrix.shape[0], matrix.dtype)
        column[matrix.indices[stored]] = matrix.data[stored]
        return read_array(column, where)

    return read


def columns_where(table: SparseTable, flags: Array) -> list[int]:
    """The columns, in order, that hold the stored values which `flags` marks."""
    stored = np.flatnonzero(flags)
    columns = table.indices[stored] if table.is_by_row else np.searchsorted(table.starts, stored, "right") - 1
    found: list[int] = np.unique(columns).tolist()
    return found
