"""X at predict: turned into the numbers that the model was fitted on."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from .._warnings import UnknownLevelWarning, warn
from .column_matching import locate
from .columns import Factorized, Form, as_floats, first_row, missing_rows, read_objects, show_bad_value
from .floats import column_title, matrix_floats, require_known, sparse_floats
from .levels import level_key, level_lookup, plain_values, row_codes
from .messages import KIND_WORDS, did_you_mean, listing, show
from .plain_rows import PlainRows
from .records import RecordOptions, is_parsed, parse_dates, with_every_key
from .schema import UNSEEN, Array, Column, Schema, SparseTable, Table
from .sources import Source, is_frame, is_row, open_table
from .tables import column_of
from .values import LARGEST_EXACT_INTEGER, NUMERIC, family, kind_of

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_STRICT = RecordOptions()
# A larger array is encoded column by column, which copies only the categorical ones.
_MOST_COPIED_ROWS = 4096


class Encoder:
    """Turns rows to predict into the numbers that the model was fitted on. Threads may share one."""

    def __init__(
        self,
        schema: Schema,
        used: Sequence[int],
        *,
        handle_unknown: str,
        refuse_missing: bool,
        owner: str,
        options: RecordOptions = _STRICT,
    ) -> None:
        checks_all = refuse_missing or handle_unknown == "error"
        self.checked: tuple[int, ...] = tuple(
            range(schema.n_features) if checks_all else sorted(map(int, used))
        )
        self._is_checked = frozenset(self.checked)
        self._schema = schema
        self._handle_unknown = handle_unknown
        self._refuse_missing = refuse_missing
        self._owner = owner
        self._options = options
        # The checked columns that need converting: categories, dates, times and durations.
        self._converted = sorted(
            index
            for index, column in schema.special.items()
            if column.kind not in NUMERIC and index in self._is_checked
        )
        self._takes_matrix = not self._converted
        # A float array whose rows have this shape goes straight to the core.
        self._direct_shape = (schema.n_features,) if self._takes_matrix and not refuse_missing else None
        self._lookups: dict[int, dict[Any, int]] = {}
        self._warned: dict[int, object] = {}
        # The columns in which an unseen level has nothing to report.
        self._accepts_unseen = self._is_checked if handle_unknown == "ignore" else self._warned

    @cached_property
    def plain_rows(self) -> PlainRows:
        return PlainRows(self._schema, self.checked, self._refuse_missing, self._options)

    def encode(self, X: object, n_jobs: int | None = 1) -> tuple[Table, int]:
        """The table and its number of rows. As a list, it has None for each unchecked column."""
        if type(X) is np.ndarray and (X.dtype is _FLOAT64 or X.dtype is _FLOAT32) and X.flags.aligned:
            if X.shape[1:] == self._direct_shape:
                return X, len(X)
            if X.ndim == 2 and len(X) <= _MOST_COPIED_ROWS:
                matrix = self.plain_rows.reader.read_matrix(X, self._accepts_unseen)
                if matrix is not None:
                    return matrix, len(X)
        rows = X if type(X) is list else self.plain_rows.of_frame(X) if is_frame(X) else None
        if rows and (matrix := self.plain_rows.reader.read_rows(rows, self._accepts_unseen)) is not None:
            return matrix, len(matrix)
        schema, source = self._schema, open_table(X)
        if schema.names is not None and source.records is not None:
            return self.encode(source.records)
        if self._options.absent == "missing" and _are_records(X):
            source = open_table(with_every_key(cast(Sequence[Any], X), schema))
        if not (source.n_rows or source.n_columns):
            return np.empty((0, schema.n_features)), 0
        positions = self.locate(source)
        if source.matrix is not None and self._takes_matrix:
            return matrix_floats(source.matrix, schema, self._refuse_missing), source.n_rows
        if source.sparse is not None:
            return self._encode_sparse(source), source.n_rows
        table: list[Array | None] = [None] * schema.n_features
        if source.buffers is not None:
            buffers = source.buffers(map(positions.__getitem__, self.checked))
            table = self.plain_rows.reader.read_columns(buffers, self._accepts_unseen, n_jobs)
        for index in self.checked:
            if (floats := table[index]) is None:
                where = column_title(schema, index)
                table[index] = self._encode_column(index, source.read(positions[index], where), where)
            elif self._refuse_missing:
                require_known(np.isnan(floats), column_title(schema, index))
        return table, source.n_rows

    def encode_value(self, column: int, value: object) -> float:
        """One value, as `encode` treats it in a table of one row."""
        if column not in self._is_checked:
            return math.nan
        where = column_title(self._schema, column)
        return float(self._encode_column(column, read_objects([value], where), where)[0])

    def encode_row(self, row: Any) -> list[float]:
        """One row, with NaN for each unchecked column."""
        if not is_row(row):
            raise TypeError(f"A row must be a list, a tuple, a 1-D array or a dict, got {show(row)}.")
        if len(row) != self._schema.n_features and _holds_rows(row):
            raise ValueError(
                f"Expected one row, but got a {type(row).__name__} that holds {len(row)} row(s): "
                f"{show(row)}. Pass the row itself, or use predict for several."
            )
        return self.encode_first_row([row])

    def encode_first_row(self, X: object) -> list[float]:
        """As `encode_row`, for the first row of a table."""
        table, _ = self.encode(X)
        floats = [math.nan] * self._schema.n_features
        for index in self.checked:
            floats[index] = float(column_of(table, index)[0])
        return floats

    def _encode_sparse(self, source: Source) -> SparseTable:
        table = sparse_floats(source, self._schema, self._refuse_missing, by_row=True)
        for index in self._converted:
            where = column_title(self._schema, index)
            table.overrides.append((index, self._encode_column(index, source.read(index, where), where)))
        return table

    def locate(self, source: Source) -> Sequence[int]:
        """The position in `source` of each fitted column."""
        return locate(self._schema, source, self._owner)

    def _encode_column(self, index: int, form: Form, where: str) -> Array:
        if self._refuse_missing:
            require_known(missing_rows(form), where)
        column = self._schema.column(index)
        fitted_kind = column.kind
        if column.kind == "category":
            fitted_kind = (kind_of(column.levels[0]) if column.levels else None) or form.kind
        is_text = isinstance(form, Factorized) and form.kind == "text"
        if is_text and self._options.parse_dates and is_parsed(fitted_kind):
            form = parse_dates(cast(Factorized, form), fitted_kind, where)
        if family(form.kind) != family(fitted_kind):
            missing = missing_rows(form)
            if not missing.all():
                raise ValueError(_describe_mismatch(form, column, fitted_kind, where))
            return np.full(len(missing), np.nan, np.float32)
        if column.kind == "category":
            return self._encode_levels(index, column, form, where)
        return as_floats(form)

    def _encode_levels(self, index: int, column: Column, form: Form, where: str) -> Array:
        lookup = self._lookups.get(index)
        if lookup is None:
            lookup = self._lookups[index] = level_lookup(column.levels)
        values, positions = plain_values(form, where)
        _refuse_rounded(values, column.levels, where)
        level_codes = [lookup.get(level_key(value), UNSEEN) for value in values]
        # An unseen pandas Interval may be a known one that prints differently.
        if form.kind == "text" and UNSEEN in level_codes and values != (given := list(form.values)):
            from .intervals import respell_intervals  # late, so that a Predictor starts sooner

            level_codes = [lookup.get(text, UNSEEN) for text in respell_intervals(given, values, lookup)]
        codes = row_codes(level_codes, positions, len(column.levels))
        if UNSEEN in level_codes and self._handle_unknown != "ignore" and index not in self._warned:
            row = first_row(codes == UNSEEN)
            others = [value for value, code in zip(values, level_codes, strict=True) if code == UNSEEN]
            unseen = list(dict.fromkeys([values[positions[row]], *others]))
            self._report_unseen(index, unseen, row, where)
        return codes

    def _report_unseen(self, index: int, unseen: list[Any], row: int, where: str) -> None:
        levels = self._schema.column(index).levels
        hint = next(filter(None, (did_you_mean(value, levels) for value in unseen[:5])), "")
        message = (
            f"{where} has {'a level' if len(unseen) == 1 else 'levels'} not seen in fit: {listing(unseen)} "
            f"(first in row {row}).{hint}"
        )
        if self._handle_unknown == "error":
            raise ValueError(f"{message} Correct the data, or set handle_unknown to 'warn' or 'ignore'.")
        claim = object()
        if self._warned.setdefault(index, claim) is claim:  # atomic, so only one thread warns
            try:
                warn(
                    f"{message} Set handle_unknown='ignore' if new levels are expected.", UnknownLevelWarning
                )
            except UnknownLevelWarning:  # a filter made it an error, so the next call must raise too
                del self._warned[index]
                raise


def encoder_of_all_columns(schema: Schema, handle_unknown: str, owner: str) -> Encoder:
    """An encoder for use during a fit, when a tree yet to be grown may test any column."""
    columns = range(schema.n_features)
    return Encoder(schema, columns, handle_unknown=handle_unknown, refuse_missing=False, owner=owner)


def _are_records(X: object) -> bool:
    return isinstance(X, Sequence) and len(X) > 0 and all(isinstance(row, Mapping) for row in X)


def _holds_rows(row: Any) -> bool:
    return not isinstance(row, Mapping) and len(row) > 0 and all(map(is_row, row))


def _refuse_rounded(values: list[Any], levels: tuple[Any, ...], where: str) -> None:
    """Raise if levels beyond 2^53 are given as floats, which may have been rounded to another level."""
    ends = levels[:1] + levels[-1:]
    if any(type(level) is int and abs(level) > LARGEST_EXACT_INTEGER for level in ends):
        for value in values:
            if type(value) is float and abs(value) >= LARGEST_EXACT_INTEGER:
                raise ValueError(
                    f"{where} holds floats such as {value}, too coarse to tell its integer levels apart. "
                    "Read it as integers that allow missing values, such as pandas' 'Int64'."
                )


def _describe_mismatch(form: Form, column: Column, fitted_kind: str, where: str) -> str:
    fitted = KIND_WORDS[fitted_kind]
    examples = f" (the levels {listing(column.levels)})" if column.levels else ""
    if fitted_kind == "zoned_datetime" and family(form.kind) == "datetime":
        remedy = "Give the values their time zone."
    elif form.kind == "zoned_datetime" and family(fitted_kind) == "datetime":
        remedy = "Convert the values to the local time used in fit, and drop the zone."
    else:
        remedy = f"Convert the column to {fitted}, with None for a missing value."
    return (
        f"{where} holds {KIND_WORDS[form.kind]} ({show_bad_value(form)}), but held {fitted} in "
        f"fit{examples}. {remedy}"
    )
