"""Any accepted container as a `Source`: a shape, perhaps names, and columns that are read on demand."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .columns import Form, read_array, read_objects
from .messages import listing, show
from .schema import Array
from .series import is_series, read_series
from .sparse import column_reader
from .values import is_a

_RESHAPE = (
    "Reshape your data: X.reshape(-1, 1) or [[value] for value in X] if it is one column, "
    "X.reshape(1, -1) or [X] if it is one row."
)


class Source(NamedTuple):
    n_rows: int
    n_columns: int
    read: Callable[[int, str], Form]  # takes a position, and the words that name the column in messages
    names: tuple[str, ...] | None = None
    matrix: Array | None = None  # the whole table, if it is one array of numbers or booleans
    is_keyed: bool = False  # dicts have no column order to fall back on
    first_row_without: Mapping[str, int] = {}  # the keys that only some rows have
    other_keys: Sequence[object] = ()  # the keys that are not text, and so name no column
    labels: Sequence[object] = ()  # a frame's column labels, even if they do not count as names
    sparse: Any = None  # the whole table, if it is a scipy matrix

    def require(self, name: str) -> None:
        """Raise if some rows lack this key."""
        if name in self.first_row_without:
            raise ValueError(
                f"Row {self.first_row_without[name]} of X has no key {name!r}. Every row needs every "
                "column; give None for a missing value."
            )


def open_table(X: Any) -> Source:
    if isinstance(X, np.ndarray):
        return _open_array(X)
    if isinstance(X, list | tuple):
        return _open_rows(X)
    if is_a(X, "scipy.sparse", "spmatrix", "sparray"):
        return _open_sparse(X)
    if is_frame(X) and (source := _open_frame(X)) is not None:
        return source
    if isinstance(X, Mapping):
        raise TypeError("X is a dict. Pass [X] if it is one row, or make a data frame if it holds columns.")
    if is_series(X):
        raise ValueError(f"X must have 2 dimensions, but is a 1-D {type(X).__name__}. {_RESHAPE}")
    if isinstance(X, Sequence) and not isinstance(X, str | bytes | memoryview):
        return _open_rows(list(X))
    array = np.asarray(X)
    if array.ndim == 0:
        raise TypeError(f"X must be an array, a data frame or a list of rows, got {show(X)}.")
    return _open_array(array)


def is_frame(value: object) -> bool:
    # Asking the class, since a lazy frame would do work to answer.
    return hasattr(type(value), "columns")


def _text_names(names: Sequence[Any]) -> tuple[str, ...] | None:
    if not all(isinstance(name, str) for name in names):
        return None
    plain = tuple(map(str.__str__, names))
    if len(set(plain)) < len(plain):
        repeated = [name for name, times in Counter(plain).items() if times > 1]
        raise ValueError(f"X has duplicate column names: {listing(repeated)}. Rename or drop the repeats.")
    return plain


def _open_array(array: Array) -> Source:
    is_masked = type(array) is not np.ndarray and is_a(array, "numpy.ma", "MaskedArray")
    if not is_masked:
        array = np.asarray(array)
    fields = array.dtype.names
    if fields is not None and array.ndim == 1:
        return Source(
            len(array), len(fields), lambda at, where: _read_field(array[fields[at]], where), fields
        )
    _require_real_matrix(array)
    if is_masked:  # this sheds np.matrix, whose columns stay 2-D
        array = np.ma.array(np.asarray(array), mask=np.ma.getmask(array))
    matrix = array if array.dtype.kind in "biuf" and not is_masked else None
    return Source(len(array), array.shape[1], lambda at, where: read_array(array[:, at], where), None, matrix)


def _open_sparse(X: Any) -> Source:
    _require_real_matrix(X)
    return Source(X.shape[0], X.shape[1], column_reader(X), sparse=X)


def _require_real_matrix(X: Any) -> None:
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported. X has the type {X.dtype}.")
    if X.ndim != 2:
        remedy = _RESHAPE if X.ndim < 2 else "Reshape your data to one row a sample."
        raise ValueError(f"X must have 2 dimensions, but has the shape {X.shape}. {remedy}")


def _read_field(field: Array, where: str) -> Form:
    if field.ndim != 1:
        raise TypeError(f"{where} has an array of shape {field.shape[1:]} in each row. Make it flat columns.")
    return read_array(field, where)


def _open_frame(X: Any) -> Source | None:
    import narwhals.stable.v2 as nw

    X = nw.to_native(X, pass_through=True)
    if is_a(X, "pyarrow", "RecordBatch"):
        X = nw.dependencies.get_pyarrow().Table.from_batches([X])
    # narwhals refuses repeated names in words of its own, even those that do not count as names.
    if is_a(X, "pyarrow", "Table"):
        _text_names(X.column_names)
    elif is_a(X, "pandas", "DataFrame") and not X.columns.is_unique and not _text_names(list(X.columns)):
        X = X.set_axis(range(X.shape[1]), axis="columns")
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy frame ({type(X).__name__}). Collect it into memory first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    labels = frame.columns

    def read(position: int, where: str) -> Form:
        return read_series(frame.get_column(labels[position]).to_native(), where)

    return Source(len(frame), len(labels), read, _text_names(labels), labels=labels)


def _open_rows(rows: Sequence[Any]) -> Source:
    types = set(map(type, rows))
    if types == {np.ndarray} and len({(row.dtype, row.shape) for row in rows}) == 1:
        return _open_array(np.array(rows))
    if types and all(issubclass(each, Mapping) for each in types):
        return _open_records(rows)._replace(is_keyed=True)
    if not types <= {list, tuple}:
        rows = [_plain_row(row, index) for index, row in enumerate(rows)]
        is_named = [isinstance(row, Mapping) for row in rows]
        if all(is_named):
            return _open_records(rows)
        if any(is_named):
            raise TypeError(
                f"Row {is_named.index(True)} of X has column names but row {is_named.index(False)} has "
                "none. Give every row the same form."
            )
    width = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        odd = next(index for index, row in enumerate(rows) if len(row) != width)
        raise ValueError(
            f"Row {odd} of X has {len(rows[odd])} values, but row 0 has {width}. Give None for a missing one."
        )
    return Source(len(rows), width, lambda at, where: read_objects(list(map(itemgetter(at), rows)), where))


def is_row(row: Any) -> bool:
    if isinstance(row, np.ndarray):
        return row.ndim == 1
    if isinstance(row, np.void):
        return row.dtype.names is not None
    return (isinstance(row, Sequence | Mapping) and not isinstance(row, str | bytes)) or is_series(row)


def _plain_row(row: Any, index: int) -> Any:
    """A mapping if the row has names, and otherwise something to index by position."""
    if not is_row(row):
        raise ValueError(f"X must have 2 dimensions, but its row {index} is {show(row)}. {_RESHAPE}")
    if isinstance(row, np.void):
        return {name: row[name] for name in row.dtype.names or ()}
    if is_a(row, "pandas", "Series"):
        names = _text_names(list(row.index))
        return list(row.array) if names is None else dict(zip(names, row.array, strict=True))
    if is_a(row, "pyarrow", "Array", "ChunkedArray"):
        return row.to_pylist()
    if is_a(row, "sqlite3", "Row"):
        return dict(zip(_text_names(row.keys()) or (), row, strict=True))
    return dict(zip(row._fields, row, strict=True)) if hasattr(row, "_fields") else row


def _open_records(rows: Sequence[Mapping[Any, Any]]) -> Source:
    all_keys = dict.fromkeys(chain.from_iterable(rows))
    keys = [key for key in all_keys if isinstance(key, str)]
    first_row_without: dict[str, int] = {}
    if min(map(len, rows)) < len(all_keys):
        for key in keys:
            lacking = next((index for index, row in enumerate(rows) if key not in row), None)
            if lacking is not None:
                first_row_without[key] = lacking

    def read(position: int, where: str) -> Form:
        return read_objects(list(map(itemgetter(keys[position]), rows)), where)

    return Source(
        len(rows),
        len(keys),
        read,
        _text_names(keys),
        first_row_without=first_row_without,
        other_keys=[key for key in all_keys if not isinstance(key, str)],
    )
