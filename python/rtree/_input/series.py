"""One column of pandas, polars or Arrow, read with that library's own vectorised operations.

Each reader imports its library, which costs nothing: the caller has already loaded it.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from .. import _core
from .columns import Form, Typed, read_array, read_categorical, read_factorized, read_objects
from .schema import Array
from .values import LARGEST_EXACT_INTEGER, is_a


def is_series(value: object) -> bool:
    return _is_pandas(value) or is_a(value, "polars", "Series") or _is_arrow(value)


def read_series(series: Any, where: str) -> Form:
    if _is_pandas(series):
        return _read_pandas(series, where)
    if is_a(series, "polars", "Series"):
        return _read_polars(series, where)
    if _is_arrow(series):
        return _read_arrow(series, where)
    return read_array(series.to_numpy(), where)


def _is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "Series", "Index") or is_a(value, "pandas.api.extensions", "ExtensionArray")


def _is_arrow(value: object) -> bool:
    return is_a(value, "pyarrow", "Array", "ChunkedArray")


def _read_pandas(series: Any, where: str) -> Form:
    pd = import_module("pandas")
    array, dtype = getattr(series, "array", series), series.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype) or getattr(dtype, "storage", None) == "python":
        return read_array(np.asarray(array), where, missing=pd.NA)
    if isinstance(dtype, pd.CategoricalDtype):
        return read_categorical(
            lambda at: dtype.categories.take(at).tolist(), array.codes, where, ordered=bool(dtype.ordered)
        )
    if isinstance(dtype, pd.ArrowDtype):
        return _read_arrow(array.__arrow_array__(), where)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Typed("zoned_datetime", np.asarray(array.tz_convert(None)))
    if isinstance(dtype, pd.PeriodDtype):
        return Typed("datetime", np.asarray(array.to_timestamp()))
    if dtype.kind in "biuf":
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Typed("boolean" if dtype.kind == "b" else "number", values, array.isna())
    if isinstance(dtype, pd.StringDtype):
        return _read_arrow_text(array.__arrow_array__(), where)
    codes, distinct = array.factorize()
    return read_factorized(np.asarray(distinct, object).tolist(), codes, where)


def _read_polars(series: Any, where: str) -> Form:
    pl = import_module("polars")
    series, dtype = series.alias(""), series.dtype  # polars takes a name such as "^a$" for a pattern
    if dtype == pl.Enum:
        return read_categorical(
            lambda at: dtype.categories.gather(at).to_list(), _polars_codes(series), where, ordered=True
        )
    if dtype in (pl.String, pl.Categorical):
        text = series if dtype == pl.String else series.cast(pl.String)
        found = _core.factorize_arrow(text.to_frame(), sorted=True)
        return read_factorized(*found, where)._replace(declared=dtype == pl.Categorical)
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


def _polars_codes(enum: Any) -> Array:
    codes: Array = enum.to_physical().cast(int).fill_null(-1).to_numpy()
    return codes


def _read_arrow(column: Any, where: str) -> Form:
    pa = import_module("pyarrow")
    types, dtype = pa.types, column.type
    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    if column.null_count == len(column):
        return Typed("number", np.full(len(column), np.nan, np.float32))
    if types.is_dictionary(dtype):
        return _read_arrow_dictionary(column, where)
    if dtype in (pa.string(), pa.large_string()) or str(dtype) == "string_view":
        return _read_arrow_text(column, where)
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


def _read_arrow_text(column: Any, where: str) -> Form:
    table = import_module("pyarrow").Table.from_arrays([column], [""])
    return read_factorized(*_core.factorize_arrow(table, sorted=False), where)


def _read_arrow_dictionary(column: Any, where: str) -> Form:
    """Arrow cannot unify dictionaries that hold nulls, so the chunks' entries are encoded afresh."""
    pa = import_module("pyarrow")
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
