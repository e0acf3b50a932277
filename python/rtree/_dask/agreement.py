"""The columns and classes of the whole table, from the surveys of its partitions in any order."""

from typing import Any

import numpy as np

from .._input.columns import read_objects
from .._input.data_warnings import warn_of_suspicious_text
from .._input.floats import column_title
from .._input.labels import match_labels
from .._input.levels import learn_levels, level_key, level_lookup
from .._input.messages import KIND_WORDS, listing
from .._input.schema import NUMBER, Array, Column, Schema
from .._input.targets import read_labels
from .._input.values import family, kind_of
from .._warnings import Held, warn
from .survey import ColumnSurvey, Survey, few_distinct


class Agreement:
    def __init__(self, max_bins: int) -> None:
        self._max_bins = max_bins
        self._first: tuple[int, Schema] | None = None
        self._kinds: dict[str, tuple[str, int]] = {}  # by column or target, with a partition that has it
        self._warnings: dict[str, Held] = {}
        self.columns: list[ColumnSurvey] = []
        self.classes: list[Array] = []
        self.partitions: dict[int, Survey] = {}  # those with rows, less what has been merged

    def add(self, number: int, survey: Survey | None) -> None:
        if survey is None:
            return
        if self._first is None:
            self._first, self.columns, self.classes = (number, survey.schema), survey.columns, survey.classes
        self._check_names(number, survey.schema)
        for index, found in enumerate(survey.columns):
            if not found.is_blank:
                column = found.column
                kind = kind_of(column.levels[0]) if column.kind == "category" else column.kind
                self._check_kind(column_title(survey.schema, index), kind or "text", number)
        for target, classes in enumerate(survey.classes):
            where = "y" if len(survey.classes) == 1 else f"Column {target} of y"
            self._check_kind(where, kind_of(classes[0]) or "text", number)
        if self.partitions:
            self.columns = list(map(self._merged, range(len(self.columns)), self.columns, survey.columns))
            self.classes = list(map(_merged_classes, self.classes, survey.classes))
        # Partitions give different examples of the same fault.
        self._warnings |= {
            message.partition("such as")[0]: (message, kind) for message, kind in survey.warnings
        }
        self.partitions[number] = survey._replace(schema=self._first[1], columns=[], warnings=[])

    def _check_names(self, number: int, schema: Schema) -> None:
        assert self._first is not None
        other, first = self._first
        if first._replace(special={}) != schema._replace(special={}):
            raise ValueError(
                f"Partitions {other} and {number} differ in their columns or in which are ordered: "
                f"{listing(first.all_names())}, and {listing(schema.all_names())}. Give every partition the "
                "same columns, in the same order."
            )

    def _check_kind(self, where: str, kind: str, number: int) -> None:
        first = self._kinds.setdefault(where, (kind, number))
        if family(kind) != family(first[0]):
            raise ValueError(
                f"{where} mixes {KIND_WORDS[first[0]]} (in partition {first[1]}) with {KIND_WORDS[kind]} (in "
                f"partition {number}). Convert the values to one type, with None for a missing one."
            )

    def _merged(self, index: int, first: ColumnSurvey, second: ColumnSurvey) -> ColumnSurvey:
        assert self._first is not None
        schema, kinds = self._first[1], {first.column.kind, second.column.kind}
        if index in schema.ordinal and first.column != second.column:
            raise ValueError(
                f"{column_title(schema, index)} has different orders of levels in different partitions. Give "
                f"its order, as in ordinal_features={{{schema.name(index)!r}: [lowest, ..., highest]}}."
            )
        # A column without values has no kind of its own.
        if first.is_blank or second.is_blank:
            return max(first, second, key=lambda each: (not each.is_blank, each.column.kind == "category"))
        if len(kinds) > 1 and "category" in kinds:
            raise ValueError(
                f"{column_title(schema, index)} is categorical in only some partitions. Give it one type."
            )
        first.level_rows.update(second.level_rows)
        distinct = None
        if first.distinct is not None and second.distinct is not None:
            distinct = few_distinct(np.concatenate([first.distinct, second.distinct]), self._max_bins)
        return first._replace(
            column=first.column if len(kinds) == 1 else Column(family(first.column.kind)),
            n_known=first.n_known + second.n_known,
            distinct=distinct,
            order=first.order if first.order == second.order else None,
            is_meant=first.is_meant and second.is_meant,
        )

    def schema(self) -> Schema:
        """It also gives the warnings that a fit on one machine would."""
        assert self._first is not None
        schema, special = self._first[1], {}
        for _, held in sorted(self._warnings.items()):
            warn(*held)
        for index, found in enumerate(self.columns):
            column = found.column
            if column.kind == "category" and index not in schema.ordinal:
                column = _all_levels(found, column_title(schema, index))
            if column != NUMBER:
                special[index] = column
        return schema._replace(special=special)

    def class_rows(self, number: int, target: int) -> Array:
        """`Survey.class_rows` of one partition, among the classes of all."""
        survey = self.partitions[number]
        if not self.classes:
            return survey.class_rows[target]
        n_rows, own = np.zeros(len(self.classes[target]), np.int64), survey.classes[target]
        codes, _, _ = match_labels(self.classes[target], own, np.arange(len(own)), "y")
        n_rows[codes] = survey.class_rows[target]
        return n_rows


def _all_levels(found: ColumnSurvey, where: str) -> Column:
    column, codes = learn_levels(read_objects(list(found.level_rows), where), where)
    if found.is_meant is not None:
        repeats = np.array(list(found.level_rows.values()))
        warn_of_suspicious_text(column, codes, where, found.is_meant, repeats)
    if found.order is None or not column.levels:
        return column
    declared, places = learn_levels(read_objects(found.order, where), where)
    lookup = level_lookup(column.levels)
    keys: list[Any] = [level_key(declared.levels[int(code)]) for code in places]
    return column._replace(order=tuple(dict.fromkeys(lookup[key] for key in keys if key in lookup)))


def _merged_classes(first: Array, second: Array) -> Array:
    both = np.concatenate([first, second])
    return read_labels(both, len(both))[0]
