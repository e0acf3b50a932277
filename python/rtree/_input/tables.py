"""Rows and columns of an encoded table, whichever form it has."""

import numpy as np

from .schema import Array, SparseTable, Table


def count_rows(table: Table) -> int:
    if isinstance(table, list):
        return len(next(column for column in table if column is not None))
    return int(table.shape[0])


def column_of(table: Table, index: int) -> Array:
    """One dense column, which the table must have."""
    if not isinstance(table, SparseTable):
        found = table[index] if isinstance(table, list) else table[:, index]
        assert found is not None
        return found
    if (override := dict(table.overrides).get(index)) is not None:
        return override
    column = np.zeros(table.shape[0])
    if table.is_by_row:
        stored = np.flatnonzero(table.indices == index)
        column[np.searchsorted(table.starts, stored, "right") - 1] = table.values[stored]
    else:
        line = slice(table.starts[index], table.starts[index + 1])
        column[table.indices[line]] = table.values[line]
    return column


def rows_where(table: Table, kept: Array) -> Table:
    """The rows that a mask keeps."""
    if isinstance(table, list):
        return [None if column is None else column[kept] for column in table]
    if not isinstance(table, SparseTable):
        rows: Array = table[kept]
        return rows
    if table.is_by_row:
        lengths = np.diff(table.starts)
        stays = np.repeat(kept, lengths)
        starts, indices = _running_totals(lengths[kept]), table.indices[stays]
    else:
        stays = kept[table.indices]
        starts = _running_totals(stays)[table.starts]
        indices = _running_totals(kept)[table.indices[stays]].astype(np.uint32)
    shape = int(np.count_nonzero(kept)), table.shape[1]
    overrides = [(index, column[kept]) for index, column in table.overrides]
    return SparseTable(shape, table.is_by_row, starts, indices, table.values[stays], overrides)


def by_column(table: Table) -> Table:
    """In the form that training takes."""
    return recompressed(table) if isinstance(table, SparseTable) and table.is_by_row else table


def recompressed(table: SparseTable) -> SparseTable:
    """Convert CSC to CSR, or the reverse."""
    order = np.argsort(table.indices, kind="stable")
    lines = np.repeat(np.arange(len(table.starts) - 1, dtype=np.uint32), np.diff(table.starts))
    lengths = np.bincount(table.indices, minlength=table.shape[table.is_by_row])
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    return table._replace(
        is_by_row=not table.is_by_row, starts=starts, indices=lines[order], values=table.values[order]
    )


def _running_totals(amounts: Array) -> Array:
    """The total before each entry, and then the whole."""
    totals = np.zeros(len(amounts) + 1, np.int64)
    np.cumsum(amounts, out=totals[1:])
    return totals
