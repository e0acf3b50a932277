"""X at fit: what its columns are, and their values for the core."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from . import data_warnings
from .categorical_features import listed_columns
from .column_labels import is_default, label_texts
from .columns import Factorized, Form, as_floats, missing_rows, show_bad_value
from .floats import column_title, matrix_floats, require_known, sparse_floats
from .levels import learn_levels
from .messages import listing
from .ordinal_features import ordinal_codes, ordinal_columns
from .schema import NUMBER, Array, Column, Schema, SparseTable, Table
from .sources import Source, open_table
from .sparse import columns_where
from .values import LARGEST_EXACT_INTEGER

_MOST_ROWS = 2**31 - 1


# Given a text column's index, and then the arguments of `warn_of_suspicious_text`.
OnText: TypeAlias = Callable[[int, Column, Array, str, bool], None]


def check_shape(n_rows: int, n_columns: int) -> None:
    if not (n_rows and n_columns):
        raise ValueError(
            f"X has 0 {'feature' if n_rows else 'sample'}(s) "
            f"(shape={(n_rows, n_columns)}) while a minimum of 1 is required."
        )
    if n_rows > _MOST_ROWS:  # the core would say so too, but only once y had been read
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {_MOST_ROWS:,}.")


def learn_features(
    X: object,
    categorical_features: object,
    *,
    ordinal_features: object = None,
    all_categorical: bool = False,
    refuse_missing: bool = False,
    n_jobs: int | None = 1,
    on_text: OnText = lambda _, *found: data_warnings.warn_of_suspicious_text(*found),
) -> tuple[Schema, Table]:
    """What the training columns are, and their values for the core."""
    source = open_table(X)
    if other_keys := source.labels[source.n_columns :]:
        raise TypeError(f"The keys of a row must be column names, as text, got {listing(other_keys)}.")
    check_shape(source.n_rows, source.n_columns)
    for name in source.first_row_without:
        source.require(name)
    has_labels = source.names is None and bool(source.labels) and not is_default(source.labels)
    schema = Schema(source.n_columns, source.names, {}, label_texts(source.labels) if has_labels else None)
    if all_categorical and source.sparse is not None:
        raise TypeError(
            "X is a sparse matrix, but ID3 takes every column as categorical, and categorical columns are "
            "held dense. Pass X.toarray(), or use C45Classifier."
        )
    listed = set(range(source.n_columns)) if all_categorical else listed_columns(categorical_features, schema)
    ordinal = ordinal_columns(ordinal_features, schema, source)
    schema = schema._replace(ordinal=tuple(ordinal))
    if source.sparse is not None:
        return schema, _learn_sparse(source, schema, {*(listed or ()), *ordinal}, ordinal, refuse_missing)
    if source.matrix is not None and not (listed or ordinal):
        return schema, _learn_matrix(source.matrix, source, schema, refuse_missing)

    table: list[Array | None] = [None] * source.n_columns
    described: list[Any] = [None] * source.n_columns
    if source.buffers is not None:
        described, table = _core.learn_columns(source.buffers(range(source.n_columns)), n_jobs)
    for index, floats in enumerate(table):
        where, is_listed = column_title(schema, index), None if listed is None else index in listed
        kind, levels, order = described[index] or ("", (), None)
        if index in ordinal:
            form, column = source.read(index, where), ordinal[index]
            if refuse_missing:
                require_known(missing_rows(form), where)
            table[index] = ordinal_codes(column, form, where)
        # The core goes by types alone, so a column that is listed against its type is read again.
        elif floats is None or is_listed not in (None, bool(levels)):
            column, floats = _learn_column(
                source.read(index, where), index, where, is_listed, refuse_missing, on_text
            )
            if all_categorical:
                data_warnings.warn_of_continuous_levels(column, floats, where)
            table[index] = floats
        else:
            if refuse_missing:
                require_known(np.isnan(floats), where)
            column = NUMBER if kind == "number" else Column("category" if levels else kind, levels, order)
            if levels:
                on_text(index, column, floats, where, bool(is_listed) or kind == "category")
        if column.kind != "number":
            schema.special[index] = column
    return schema, table


def _learn_column(
    form: Form, index: int, where: str, is_listed: bool | None, refuse_missing: bool, on_text: OnText
) -> tuple[Column, Array]:
    """`is_listed` is None if the column's type decides whether it is categorical."""
    if refuse_missing:
        require_known(missing_rows(form), where)
    is_meant = (isinstance(form, Factorized) and form.declared) if is_listed is None else is_listed
    if is_meant or (is_listed is None and form.kind == "text"):
        column, floats = learn_levels(form, where)
        if form.kind == "text":
            on_text(index, column, floats, where, is_meant)
    elif form.kind == "text":
        raise ValueError(
            f"{where} holds text ({show_bad_value(form)}) but is not in categorical_features. List it "
            "there, convert it to numbers, or use categorical_features='from_dtype'."
        )
    else:
        data_warnings.warn_of_large_integers(form, where)
        column, floats = Column(form.kind), as_floats(form)
    data_warnings.warn_of_merged_times(form, floats, where, as_levels=column.kind == "category")
    return column, floats


def _learn_matrix(matrix: Array, source: Source, schema: Schema, refuse_missing: bool) -> Array:
    if matrix.dtype.kind == "b":
        schema.special.update(dict.fromkeys(range(schema.n_features), Column("boolean")))
    elif data_warnings.has_large_integers(matrix):
        for index in range(schema.n_features):
            where = column_title(schema, index)
            data_warnings.warn_of_large_integers(source.read(index, where), where)
    return matrix_floats(matrix, schema, refuse_missing)


def _learn_sparse(
    source: Source, schema: Schema, listed: set[int], ordinal: dict[int, Column], refuse_missing: bool
) -> SparseTable:
    table, dtype = sparse_floats(source, schema, refuse_missing, by_row=False), source.sparse.dtype
    if dtype.kind == "b":
        schema.special.update(dict.fromkeys(range(schema.n_features), Column("boolean")))
    elif dtype.kind in "iu" and dtype.itemsize == 8:
        for index in columns_where(table, np.abs(table.values) >= LARGEST_EXACT_INTEGER):
            if index not in listed:
                where = column_title(schema, index)
                data_warnings.warn_of_large_integers(source.read(index, where), where)
    for index in sorted(listed):
        where = column_title(schema, index)
        form = source.read(index, where)
        if index in ordinal:
            schema.special[index], codes = ordinal[index], ordinal_codes(ordinal[index], form, where)
        else:
            schema.special[index], codes = learn_levels(form, where)
        table.overrides.append((index, codes))
    return table
