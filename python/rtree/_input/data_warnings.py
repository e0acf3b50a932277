"""Warnings about training columns and classes that can be read, but perhaps not as the user meant."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from .._warnings import DataWarning, warn
from .columns import Factorized, Form, Typed
from .messages import listing, normalized
from .schema import Array, Column
from .values import (
    LARGEST_EXACT_INTEGER,
    NUMERIC,
    attoseconds,
    may_merge,
    microseconds,
    plain_number,
    ticks_of,
)

# Left uncompiled, since most fits never use them.
_NUMBER = r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?"
_FORMATTED_NUMBER = r"\s*+[-+\u2212($€£¥]{0,2}\s?[.,]?\d[\d.,'\u2019\s]*+([eE][-+]?\d+)?[-%)$€£¥]?\s*"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|(\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ](\d\d)?\d\d)([T ].*)?"
)
_MISSING_WORDS = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"})

_MOSTLY = 0.75
_NEARLY_ALL = 0.9
_FEWEST_ROWS_OF_AN_ID = 20  # in fewer rows, an ordinary category may well never repeat
_LONGEST_CODE = 2  # short codes such as "Aa" and "aa" differ in case on purpose


def has_large_integers(values: Array) -> bool:
    if values.dtype.kind not in "iu" or values.itemsize < 8 or not values.size:
        return False
    return max(int(values.max()), -int(values.min())) > LARGEST_EXACT_INTEGER


def warn_of_large_integers(form: Form, where: str) -> None:
    """Warn of integers that float64 rounds."""
    if isinstance(form, Typed):
        known = form.values if form.masked is None else form.values[~form.masked]
        integers = [int(known.min()), int(known.max())] if has_large_integers(known) else []
    elif form.kind == "number":
        integers = [number for number in map(plain_number, form.values) if isinstance(number, int)]
    else:
        return
    largest = max(integers, key=abs, default=0)
    if abs(largest) > LARGEST_EXACT_INTEGER:
        warn(
            f"{where} has integers beyond 2^53, such as {largest}, so neighbouring values may merge as "
            "floats. Subtract an offset, or drop the column if it is an id.",
            DataWarning,
        )


def warn_of_merged_times(form: Form, encoded: Array, where: str, *, as_levels: bool) -> None:
    """Warn of distinct dates, times or durations that became one. `encoded` has each row's number or code."""
    if form.kind == "text" or form.kind in NUMERIC:
        return
    pair = _merged_objects(form, encoded) if isinstance(form, Factorized) else _merged_ticks(form, as_levels)
    if pair is not None:
        reason = "levels and classes are whole" if as_levels else "they are read as float64"
        remedy = "Convert them to integers" if as_levels else "Subtract an offset, such as the earliest value"
        warn(
            f"{where} has distinct values that merge, such as {pair[0]} and {pair[1]}, since {reason} "
            f"microseconds. {remedy}, or round them if the difference does not matter.",
            DataWarning,
        )


def _merged_ticks(form: Typed, as_levels: bool) -> tuple[Any, Any] | None:
    ticks, unit = ticks_of(may_merge(form.values if form.masked is None else form.values[~form.masked]))
    ticks = np.sort(ticks)
    values = ticks.view(f"{form.values.dtype.kind}8[{unit}]")
    numbers = np.floor(microseconds(values)) if as_levels else microseconds(values)
    merged = np.flatnonzero((numbers[1:] == numbers[:-1]) & (ticks[1:] != ticks[:-1]))
    return (values[merged[0]], values[merged[0] + 1]) if len(merged) else None


def _merged_objects(form: Factorized, encoded: Array) -> tuple[Any, Any] | None:
    numbers = np.empty(len(form.values) + 1)
    numbers[form.codes] = encoded  # missing rows land on the spare last entry
    order = np.argsort(numbers[:-1])
    ties = np.flatnonzero(numbers[order[1:]] == numbers[order[:-1]])
    for before, after in zip(order[ties].tolist(), order[ties + 1].tolist(), strict=True):
        first, second = form.values[before], form.values[after]
        # Values of two types, such as a date and its midnight, can be unequal and yet the same.
        if (type(first) is not type(second) or first != second) and attoseconds(first) != attoseconds(second):
            return first, second
    return None


def warn_of_suspicious_text(
    column: Column, codes: Array, where: str, is_meant: bool, repeats: Array | None = None
) -> None:
    """Warn of text that looks like dates, numbers or ids. `is_meant` if listed or typed as categorical.

    With `repeats`, each of `codes` is known, and stands for that many rows.
    """
    if not is_meant and re.search(r"\d", "".join(column.levels)):
        if _is_mostly(_DATE, column.levels, codes, repeats):
            warn(
                f"{where} is text that looks like dates ({listing(column.levels)}), and is treated as "
                "categorical. Convert it to dates, or give it a categorical type if that is meant.",
                DataWarning,
            )
            return
        if _is_mostly(_FORMATTED_NUMBER, column.levels, codes, repeats):
            odd = [level for level in column.levels if not re.fullmatch(_NUMBER, level)]
            odd.sort(key=lambda level: re.fullmatch(_FORMATTED_NUMBER, level) is not None)
            found = f"but for {listing(odd)}" if odd else f"such as {listing(column.levels)}"
            warn(
                f"{where} is text that looks like numbers, {found}, and is treated as categorical. Convert "
                "it to numbers with NaN for missing values, or give it a categorical type if that is meant.",
                DataWarning,
            )
            return
    if _is_nearly_distinct(column, codes, repeats):
        warn(
            f"{where} looks like an id: nearly every row has its own text ({listing(column.levels)}). "
            "A tree can memorise it and learn nothing. Drop the column.",
            DataWarning,
        )
    elif not is_meant:
        _warn_of_similar_spellings(column.levels, "levels", where)


def warn_of_similar_classes(form: Form, classes: Sequence[Any], where: str) -> None:
    if isinstance(form, Factorized) and form.kind == "text" and not form.declared:
        _warn_of_similar_spellings(classes, "classes", where)


def _warn_of_similar_spellings(levels: Sequence[str], noun: str, where: str) -> None:
    if spellings := _two_spellings(levels):
        warn(
            f"{where} has {noun} that differ only in case, spacing or Unicode form ({spellings}), and they "
            "are kept apart. Spell them alike, or give the column a categorical type if that is meant.",
            DataWarning,
        )


def warn_of_continuous_levels(column: Column, codes: Array, where: str) -> None:
    """Warn of a continuous column given to ID3, which has only categories."""
    if _is_nearly_distinct(column, codes):
        fractions = [level for level in column.levels if isinstance(level, float) and not level.is_integer()]
        if fractions:
            warn(
                f"{where} holds numbers that are nearly all distinct ({listing(fractions)}), and ID3 gives "
                "each a branch of its own. Use C45Classifier, which cuts numbers at thresholds.",
                DataWarning,
            )


def _is_nearly_distinct(column: Column, codes: Array, repeats: Array | None = None) -> bool:
    if len(column.levels) < _NEARLY_ALL * _FEWEST_ROWS_OF_AN_ID:
        return False
    n_known = len(codes) - int(np.count_nonzero(np.isnan(codes))) if repeats is None else int(repeats.sum())
    return n_known >= _FEWEST_ROWS_OF_AN_ID and len(column.levels) >= _NEARLY_ALL * n_known


def _two_spellings(levels: Sequence[str]) -> str | None:
    """The first two levels that differ only in case, spacing or Unicode form, quoted for a message."""
    seen: dict[str, str] = {}
    for level in levels:
        folded = normalized(level)
        first = seen.setdefault(folded if len(folded) > _LONGEST_CODE else level.strip(), level)
        if first != level:
            return f"{first!a} and {level!a}"  # escaped, or two Unicode forms would look the same
    return None


def _is_mostly(pattern: str, levels: tuple[str, ...], codes: Array, repeats: Array | None) -> bool:
    """Whether most levels match, or most rows do, ignoring the usual words for a missing value."""
    matches = list(map(bool, map(re.compile(pattern).fullmatch, levels)))
    if not any(matches):
        return False
    is_value = [level.strip().lower() not in _MISSING_WORDS for level in levels]
    if sum(matches) >= _MOSTLY * sum(is_value):
        return True
    n_rows: list[float] = np.bincount(codes[~np.isnan(codes)].astype(np.intp), repeats).tolist()
    return sum(compress(n_rows, matches)) >= _MOSTLY * sum(compress(n_rows, is_value))
