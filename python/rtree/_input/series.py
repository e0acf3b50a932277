"""One column of pandas, polars or Arrow: as a buffer for the core, or read by its own library.

`src/python/buffers.rs` says what a buffer is. The libraries are taken from `sys.modules`, where the caller
has put them.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .columns import Factorized, Form, Typed, read_array, read_categorical, read_factorized, read_objects
from .schema import Array
from .values import LARGEST_EXACT_INTEGER, is_a

# Some of its other types polars exports in forms of its own, or cannot always make Python values of.
POLARS_PLAIN_TYPES = frozenset(
    {"String", "Categorical", "Enum", "Boolean", "Float32", "Float64", "Null"}
    | {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
)


def is_series(value: object) -> bool:
    return _is_pandas(value) or is_a(value, "polars", "Series") or _is_arrow(value)


def read_series(series: Any, where: str) -> Form:
    if isinstance(series, np.ndarray) or _is_pandas(series):
        return _read_pandas(series, where)
    if is_a(series, "polars", "Series"):
        return _read_polars(series, where)
    if _is_arrow(series):
        return _read_arrow(series, where)
    return read_array(series.to_numpy(), where)


def declared_order(series: Any) -> list[Any] | None:
    """The levels of an ordered categorical type in their order, whether or not they occur."""
    if is_a(series, "polars", "Series"):
        return series.dtype.categories.to_list() if type(series.dtype).__name__ == "Enum" else None
    if _is_pandas(series):
        if getattr(series.dtype, "ordered", False):
            return list(series.dtype.categories.tolist())
        series = pandas_buffer(series) if is_a(series.dtype, "pandas", "ArrowDtype") else None
    if not (_is_arrow(series) and getattr(series.type, "ordered", False)):
        return None
    entries = (
        entry for chunk in getattr(series, "chunks", [series]) for entry in chunk.dictionary.to_pylist()
    )
    return [entry for entry in dict.fromkeys(entries) if entry is not None]


def _is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "Series", "Index") or is_a(value, "pandas.api.extensions", "ExtensionArray")


def _is_arrow(value: object) -> bool:
    return is_a(value, "pyarrow", "Array", "ChunkedArray")


def pandas_columns(X: Any) -> Callable[[int], Any]:
    """A function from a position to that column's array or Series."""
    # Every public way to a column builds a Series, which takes longer than reading thousands of its rows.
    if type(X) is sys.modules["pandas"].DataFrame and hasattr(type(X), "_get_column_array"):
        return X._get_column_array  # type: ignore[no-any-return]
    return lambda at: X.iloc[:, at]


def pandas_buffer(series: Any) -> Any:
    if type(series) is np.ndarray:
        return series
    pd, array, dtype = sys.modules["pandas"], getattr(series, "array", series), series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return array.codes, pandas_buffer(dtype.categories), bool(dtype.ordered)
    if isinstance(dtype, np.dtype) or getattr(dtype, "storage", None) == "python":
        return np.asarray(array)
    if isinstance(dtype, (pd.StringDtype, pd.ArrowDtype)):
        return array.__arrow_array__()
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), array.isna()
    return None


def polars_buffer(series: Any) -> Any:
    dtype = type(series.dtype).__name__
    if "\0" in series.name:  # which the C interface cannot hold
        series = series.alias("")
    if dtype in ("Categorical", "Enum"):
        return series, None, dtype == "Enum"
    return series if dtype in POLARS_PLAIN_TYPES else None


def _read_pandas(series: Any, where: str) -> Form:
    pd, array, dtype = sys.modules["pandas"], getattr(series, "array", series), series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return read_categorical(
            lambda at: dtype.categories.take(at).tolist(), array.codes, where, ordered=bool(dtype.ordered)
        )
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Typed("zoned_datetime", np.asarray(array.tz_convert(None)))
    if isinstance(dtype, pd.PeriodDtype):
        return Typed("datetime", np.asarray(array.to_timestamp()))
    buffer = np.asarray(array) if isinstance(dtype, pd.SparseDtype) else pandas_buffer(series)
    if isinstance(buffer, tuple):
        return Typed("boolean" if dtype.kind == "b" else "number", *buffer)
    if buffer is not None:
        return read_array(buffer, where) if isinstance(buffer, np.ndarray) else _read_arrow(buffer, where)
    codes, distinct = array.factorize()
    return read_factorized(np.asarray(distinct, object).tolist(), codes, where)


def _read_polars(series: Any, where: str) -> Form:
    pl = sys.modules["polars"]
    series, dtype = series.alias(""), series.dtype  # polars takes a name such as "^a$" for a pattern
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        is_typed, is_ordered = dtype != pl.String, dtype == pl.Enum
        if series.null_count() == len(series):
            return Factorized("number", [], np.full(len(series), -1), is_typed, is_ordered)
        if found := _core.factorize(series, sorted=not is_ordered):
            return Factorized("text", *found, is_typed, is_ordered)
    if dtype == pl.Time:
        return Typed("time", series.to_physical().cast(pl.Duration("ns")).to_numpy())
    if dtype == pl.Datetime and dtype.time_zone is not None:
        return Typed("zoned_datetime", series.to_numpy())
    if dtype.is_decimal():
        # Through text, since the direct cast does not always give the nearest float.
        return _read_decimals(series.cast(pl.String).cast(pl.Float64).to_numpy(), series.to_list, where)
    if dtype.is_float() or dtype.is_temporal():
        return read_array(series.to_numpy(), where)
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        masked = series.is_null().to_numpy() if series.null_count() else None
        values = series.fill_null(strategy="zero").to_numpy()
        return Typed("boolean" if dtype == pl.Boolean else "number", values, masked)
    return read_objects(series.to_list(), where)


def _read_decimals(floats: Array, exact: Callable[[], list[Any]], where: str) -> Form:
    """As floats, unless some reach 2^53: databases keep 64-bit keys as decimals, which floats would merge."""
    is_large = (np.abs(floats) >= LARGEST_EXACT_INTEGER).any()
    return read_objects(exact(), where) if is_large else Typed("number", floats)


def _read_arrow(column: Any, where: str) -> Form:
    pa = sys.modules["pyarrow"]
    types, dtype = pa.types, column.type
    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    if column.null_count == len(column):
        return Typed("number", np.full(len(column), np.nan, np.float32))
    if types.is_dictionary(dtype):
        return _read_arrow_dictionary(column, where)
    is_text = dtype in (pa.string(), pa.large_string()) or str(dtype) == "string_view"
    if is_text and (found := _core.factorize(column, sorted=False)):
        return Factorized("text", *found)
    if types.is_time(dtype):
        return Typed("time", column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns")).to_numpy())
    if types.is_date(dtype):
        return Typed("date", column.to_numpy().astype("M8[D]"))
    if types.is_timestamp(dtype) and dtype.tz is not None:
        return Typed("zoned_datetime", column.to_numpy())
    if types.is_decimal(dtype):
        # Through text, as for polars.
        return _read_decimals(column.cast(pa.string()).cast(pa.float64()).to_numpy(), column.to_pylist, where)
    if types.is_floating(dtype) or types.is_timestamp(dtype) or types.is_duration(dtype):
        return read_array(column.to_numpy(), where)
    if types.is_boolean(dtype) or types.is_integer(dtype):
        kind, zero = ("boolean", False) if types.is_boolean(dtype) else ("number", 0)
        if column.null_count:
            return Typed(kind, column.fill_null(zero).to_numpy(), column.is_null().to_numpy())
        return Typed(kind, column.to_numpy())
    return read_objects(column.to_pylist(), where)


def _read_arrow_dictionary(column: Any, where: str) -> Form:
    """Arrow cannot unify dictionaries that hold nulls, so the chunks' entries are encoded afresh."""
    pa = sys.modules["pyarrow"]
    entries = pa.concat_arrays([chunk.dictionary for chunk in column.chunks])
    if str(entries.type) == "string_view":
        entries = entries.cast(pa.large_string())
    try:
        unified = entries.dictionary_encode()
    except pa.ArrowNotImplementedError:
        raise TypeError(f"{where} has levels of the type {entries.type}. Convert them to text.") from None
    sizes = [len(chunk.dictionary) for chunk in column.chunks]
    renumberings = np.split(_arrow_codes(unified), np.cumsum(sizes)[:-1])
    codes = [
        np.append(renumbered, -1).take(_arrow_codes(chunk))
        for renumbered, chunk in zip(renumberings, column.chunks, strict=True)
    ]
    return read_categorical(
        lambda at: unified.dictionary.take(at).to_pylist(),
        np.concatenate(codes),
        where,
        ordered=column.type.ordered,
    )


def _arrow_codes(encoded: Any) -> Array:
    indices = encoded.indices.cast("int64")
    codes: Array = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
    return codes
