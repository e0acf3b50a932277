"""The first pass over the partitions: each is checked, and says what its columns and labels hold."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from .._input.features import learn_features
from .._input.label_ranges import check_range, refuse_negative
from .._input.schema import Array, Column, Schema
from .._input.sources import open_table
from .._input.tables import column_of
from .._input.targets import (
    check_length,
    named_targets,
    read_labels,
    read_numbers,
    read_weights,
    stack_targets,
)
from .._warnings import Held, holding_warnings

# A column that has too many distinct values nearly always shows it in this many times as many rows.
_PROBED_PER_BIN = 4


class Reading(NamedTuple):
    """The parameters that say how to read the rows."""

    categorical_features: object
    ordinal_features: object
    refuse_missing: bool
    has_classes: bool
    loss: str | None  # boosting's
    is_poisson: bool  # a tree's criterion
    max_bins: int


class ColumnSurvey(NamedTuple):
    """Rows of zero weight count only for `column` and `level_rows`."""

    column: Column
    is_blank: bool
    n_known: int
    distinct: Array | None  # of a numeric column, unless there are more than `max_bins`
    level_rows: Counter[Any]
    order: list[Any] | None  # as its type declares it
    is_meant: bool | None  # for text: whether it was listed or typed as categorical


class Survey(NamedTuple):
    schema: Schema
    columns: list[ColumnSurvey]
    n_rows: int
    n_weighted: int  # the rows whose weight is not zero
    classes: list[Array]
    # For each target, the weighted rows of each class. For numbers, those up to 0, and those above.
    class_rows: list[Array]
    largest_weight: float
    total_weight: float
    warnings: list[Held]


def survey_partition(X: Any, y: Any, sample_weight: Any, reading: Reading) -> Survey | None:
    """None if it has no rows."""
    source = open_table(X)
    if not source.n_rows:
        check_length("y", len(y), 0)
        return None
    texts: dict[int, bool] = {}  # text is judged on the client, by the levels of the whole table

    def note_text(index: int, column: Column, codes: Array, where: str, is_meant: bool) -> None:
        texts[index] = is_meant

    with holding_warnings() as warnings:
        schema, table = learn_features(
            X,
            reading.categorical_features,
            ordinal_features=reading.ordinal_features,
            refuse_missing=reading.refuse_missing,
            on_text=note_text,
        )
    n_rows, classes, codes = source.n_rows, [], []
    if reading.has_classes:
        for column, name in named_targets(y):
            own_classes, own_codes = read_labels(column, n_rows, name)
            classes.append(own_classes)
            codes.append(own_codes)
    else:
        numbers = [read_numbers(column, n_rows, name) for column, name in named_targets(y)]
        check_range(numbers[0], reading.loss, "y")
        if reading.is_poisson:
            refuse_negative(stack_targets(numbers), "criterion='poisson'")
        codes = [each > 0 for each in numbers]
    weights = read_weights(sample_weight, n_rows, may_be_zero=True)
    counted: Any = slice(None) if weights is None or weights.all() else weights > 0
    columns = []
    for index, column in enumerate(schema.all_columns()):
        found = _survey_column(column, column_of(table, index), counted, reading.max_bins)
        columns.append(found._replace(order=source.order_of(index), is_meant=texts.get(index)))
    sizes = list(map(len, classes)) or [2] * len(codes)
    class_rows = [np.bincount(own[counted], minlength=size) for own, size in zip(codes, sizes, strict=True)]
    with np.errstate(over="ignore"):
        largest, total = (1.0, n_rows) if weights is None else (weights.max(), weights.sum())
    n_weighted = int(class_rows[0].sum())
    return Survey(schema, columns, n_rows, n_weighted, classes, class_rows, largest, total, warnings)


def _survey_column(column: Column, values: Array, counted: Any, max_bins: int) -> ColumnSurvey:
    values = np.ascontiguousarray(values)
    is_known = ~np.isnan(values)
    n_known, distinct, level_rows = int(np.count_nonzero(is_known[counted])), None, Counter[Any]()
    if column.kind == "category":
        n_rows = np.bincount(values[is_known].astype(np.intp), minlength=len(column.levels))
        level_rows.update(dict(zip(column.levels, n_rows.tolist(), strict=True)))
    else:
        values = values[counted]
        distinct = few_distinct(values[: _PROBED_PER_BIN * max_bins], max_bins)
        distinct = None if distinct is None else few_distinct(values, max_bins)
    return ColumnSurvey(column, not is_known.any(), n_known, distinct, level_rows, None, None)


def few_distinct(values: Array, max_bins: int) -> Array | None:
    distinct = np.unique(values).astype(np.float64) + 0.0  # turns -0.0 into 0.0
    distinct = distinct[~np.isnan(distinct)]
    return distinct if len(distinct) <= max_bins else None
