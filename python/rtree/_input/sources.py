"""Any accepted container as a `Source`: a shape, perhaps names, and columns that are read on demand."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .column_labels import find_each, is_default, label_texts
from .columns import Form, read_array, read_objects
from .messages import listing, show
from .schema import Array
from .series import declared_order, is_series, pandas_buffer, pandas_columns, polars_buffer, read_series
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
    first_row_without: Mapping[object, int] = {}  # the keys that only some rows have
    # The column labels, even if they do not count as names. The keys of dicts that are not text come last,
    # past `n_columns`.
    labels: Sequence[object] = ()
    sparse: Any = None  # the whole table, if it is a scipy matrix
    buffers: Callable[[Iterable[int]], Iterable[object]] | None = None  # for the core, by position
    records: list[Any] | None = None  # the rows as dicts, if they had names in another form
    order_of: Callable[[int], list[Any] | None] = lambda _: None  # the levels of an ordered type, by position

    def require(self, name: object) -> None:
        """Raise if some rows lack this key."""
        if name in self.first_row_without:
            raise ValueError(
                f"Row {self.first_row_without[name]} of X has no key {name!r}. Every row needs every "
                "column; give None for a missing value."
            )


def open_table(X: Any, name: str = "X") -> Source:
    """`name` is the argument that holds the table, for messages."""
    if isinstance(X, np.ndarray):
        return _open_array(X, name)
    if isinstance(X, list | tuple):
        return _open_rows(X, name)
    if is_a(X, "scipy.sparse", "spmatrix", "sparray"):
        return _open_sparse(X)
    refuse_lazy(X, name)
    if is_frame(X) and (source := _open_frame(X, name)) is not None:
        return source
    if isinstance(X, Mapping):
        raise TypeError("X is a dict. Pass [X] if it is one row, or make a data frame if it holds columns.")
    if is_series(X):
        raise ValueError(f"X must have 2 dimensions, but is a 1-D {type(X).__name__}. {_RESHAPE}")
    if isinstance(X, Sequence) and not isinstance(X, str | bytes | memoryview):
        return _open_rows(list(X), name)
    array = np.asarray(X)
    if array.ndim == 0:
        raise TypeError(f"X must be an array, a data frame or a list of rows, got {show(X)}.")
    return _open_array(array, name)


def is_frame(value: object) -> bool:
    # Checked on the class, since reading `columns` of a lazy frame can start a computation.
    return hasattr(type(value), "columns")


def refuse_lazy(value: object, name: str) -> None:
    """Raise for a Dask collection. A Dask array is allowed, since `np.asarray` computes it."""
    if hasattr(type(value), "__dask_graph__") and not is_a(value, "dask.array", "Array"):
        raise TypeError(
            f"{name} is a lazy Dask {type(value).__name__}. Collect it into memory first, with compute(), "
            "or use the functions of rtree.dask."
        )


def _text_names(names: Sequence[Any], table: str) -> tuple[str, ...] | None:
    if not all(issubclass(each, str) for each in set(map(type, names))):
        return None
    plain = tuple(map(str.__str__, names))
    if len(set(plain)) < len(plain):
        repeated = [name for name, times in Counter(plain).items() if times > 1]
        raise ValueError(
            f"{table} has duplicate column names: {listing(repeated)}. Rename or drop the repeats."
        )
    return plain


def _open_array(array: Array, name: str) -> Source:
    is_masked = type(array) is not np.ndarray and is_a(array, "numpy.ma", "MaskedArray")
    if not is_masked:
        array = np.asarray(array)
    fields = array.dtype.names
    if fields is not None and array.ndim == 1:
        return Source(
            len(array), len(fields), lambda at, where: _read_field(array[fields[at]], where), fields
        )
    _require_real_matrix(array, name)
    if is_masked:  # unwraps a masked np.matrix, whose columns would stay 2-D
        array = np.ma.array(np.asarray(array), mask=np.ma.getmask(array))
    matrix = array if array.dtype.kind in "biuf" and not is_masked else None
    return Source(
        len(array),
        array.shape[1],
        lambda at, where: read_array(array[:, at], where),
        matrix=matrix,
        buffers=None if is_masked else lambda positions: (array[:, at] for at in positions),
    )


def _open_sparse(X: Any) -> Source:
    from .sparse import column_reader  # late, so that a Predictor starts sooner

    _require_real_matrix(X, "X")
    return Source(X.shape[0], X.shape[1], column_reader(X), sparse=X)


def _require_real_matrix(X: Any, name: str) -> None:
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported. {name} has the type {X.dtype}.")
    if X.ndim != 2:
        remedy = _RESHAPE if X.ndim < 2 else "Reshape your data to one row a sample."
        raise ValueError(f"{name} must have 2 dimensions, but has the shape {X.shape}. {remedy}")


def _read_field(field: Array, where: str) -> Form:
    if field.ndim != 1:
        raise TypeError(f"{where} has an array of shape {field.shape[1:]} in each row. Make it flat columns.")
    return read_array(field, where)


def _open_frame(X: Any, name: str) -> Source | None:
    column: Callable[[int], Any]
    if is_a(X, "pandas", "DataFrame"):
        labels, column, buffer = X.columns.tolist(), pandas_columns(X), pandas_buffer
    elif is_a(X, "polars", "DataFrame"):
        labels, column, buffer = X.columns, X.to_series, polars_buffer
    elif is_a(X, "pyarrow", "Table", "RecordBatch"):
        X = X if is_a(X, "pyarrow", "Table") else sys.modules["pyarrow"].Table.from_batches([X])
        labels, column, buffer = X.schema.names, X.column, lambda series: series
    else:
        import narwhals.stable.v2 as nw

        if (native := nw.to_native(X, pass_through=True)) is not X:
            return _open_frame(native, name)
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(f"{name} is a lazy frame ({type(X).__name__}). Collect it into memory first.")
        if not isinstance(frame, nw.DataFrame):
            return None
        X, labels, buffer = frame, frame.columns, lambda series: None
        column = lambda at: frame.get_column(labels[at]).to_native()  # noqa: E731
    return Source(
        len(X),
        len(labels),
        lambda at, where: read_series(column(at), where),
        _text_names(labels, name),
        labels=labels,
        buffers=lambda positions: map(buffer, map(column, positions)),
        order_of=lambda at: declared_order(column(at)),
    )


def _open_rows(rows: Sequence[Any], name: str) -> Source:
    types = set(map(type, rows))
    labels: Sequence[object] = ()
    if types == {np.ndarray} and len({(row.dtype, row.shape) for row in rows}) == 1:
        return _open_array(np.array(rows), name)
    if types and all(issubclass(each, Mapping) for each in types):
        return _open_records(rows, name)._replace(is_keyed=True)
    if not types <= {list, tuple}:
        given, rows = rows, [_plain_row(row, index, name) for index, row in enumerate(rows)]
        is_named = [isinstance(row, Mapping) for row in rows]
        if all(is_named):
            return _open_records(rows, name)._replace(records=rows)
        if any(is_named):
            raise TypeError(
                f"Row {is_named.index(True)} of {name} has column names but row {is_named.index(False)} has "
                "none. Give every row the same form."
            )
        if all(is_a(row, "pandas", "Series") for row in given):
            rows, labels = _align(rows, [row.index for row in given])
    width = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        odd = next(index for index, row in enumerate(rows) if len(row) != width)
        raise ValueError(
            f"Row {odd} of {name} has {len(rows[odd])} values, but row 0 has {width}. "
            "Give None for a missing one."
        )

    def read(position: int, where: str) -> Form:
        return read_objects(list(map(itemgetter(position), rows)), where)

    return Source(len(rows), width, read, labels=labels)


def _align(rows: Sequence[Any], indexes: list[Any]) -> tuple[Sequence[Any], Sequence[object]]:
    """The rows in the order of the first one's labels, and those labels.

    Rows with different labels, such as windows of one series, have none in common and go by position.
    """
    labels, aligned = list(indexes[0]), list(rows)
    texts = label_texts(labels)
    for at, index in enumerate(indexes):
        if not index.equals(indexes[0]):
            found = find_each(texts, label_texts(list(index)))
            if found is None or len(index) != len(labels) or is_default(labels) or is_default(list(index)):
                return rows, ()
            aligned[at] = [rows[at][position] for position in found]
    return aligned, labels


def is_row(row: Any) -> bool:
    if isinstance(row, np.ndarray):
        return row.ndim == 1
    if isinstance(row, np.void):
        return row.dtype.names is not None
    return (isinstance(row, Sequence | Mapping) and not isinstance(row, str | bytes)) or is_series(row)


def _plain_row(row: Any, index: int, table: str) -> Any:
    """A mapping if the row has names, and otherwise something to index by position."""
    if not is_row(row):
        raise ValueError(f"{table} must have 2 dimensions, but its row {index} is {show(row)}. {_RESHAPE}")
    if isinstance(row, np.void):
        return {name: row[name] for name in row.dtype.names or ()}
    if is_a(row, "pandas", "Series"):
        names = _text_names(row.index.tolist(), table)
        values = (
            row.to_numpy() if isinstance(row.dtype, np.dtype) and row.dtype.kind not in "Mm" else row.array
        )
        return list(values) if names is None else dict(zip(names, values, strict=True))
    if is_a(row, "pyarrow", "Array", "ChunkedArray"):
        return row.to_pylist()
    if is_a(row, "sqlite3", "Row"):
        return dict(zip(_text_names(row.keys(), table) or (), row, strict=True))
    return dict(zip(row._fields, row, strict=True)) if hasattr(row, "_fields") else row


def _open_records(rows: Sequence[Mapping[Any, Any]], name: str) -> Source:
    all_keys = dict.fromkeys(chain.from_iterable(rows))
    names = [key for key in all_keys if isinstance(key, str)]
    keys = names + [key for key in all_keys if not isinstance(key, str)]
    first_row_without: dict[object, int] = {}
    if min(map(len, rows)) < len(keys):
        for key in keys:
            lacking = next((index for index, row in enumerate(rows) if key not in row), None)
            if lacking is not None:
                first_row_without[key] = lacking

    def read(position: int, where: str) -> Form:
        return read_objects(list(map(itemgetter(keys[position]), rows)), where)

    return Source(
        len(rows),
        len(names),
        read,
        _text_names(names, name),
        first_row_without=first_row_without,
        labels=keys,
    )
