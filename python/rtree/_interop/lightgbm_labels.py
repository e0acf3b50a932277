"""Which column each of LightGBM's label lists belongs to.

A model has a list for each pandas categorical in the order of the columns, but not their names. Usually those
are its categorical columns. But an ordered categorical has a list and is split as a number, and a column of
integers that was declared categorical has none.
"""

import math
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._input.messages import listing
from .foreign import Refusal


class Evidence(NamedTuple):
    """What the file says of a column's training values."""

    codes: Collection[int] | None  # None unless it is categorical
    fewest_labels: float  # that a list for it must have, or infinity if its values are not codes

    @classmethod
    def read(cls, info: str, is_declared: bool) -> "Evidence":
        if info == "none":  # a constant
            return cls(set() if is_declared else None, 0)
        if not info.startswith("["):
            codes = {code for code in map(int, info.split(":")) if code >= 0}
            return cls(codes, max(codes, default=-1) + 1)
        low, high = map(float, info[1:-1].split(":"))
        return cls(None, high + 1 if low >= 0 and low.is_integer() and high.is_integer() else math.inf)


def match_label_lists(
    lists: list[list[Any]], columns: Sequence[Evidence], used: Collection[int], names: Sequence[str]
) -> dict[int, list[Any]]:
    """The lists by column. One whose place is uncertain is refused, unless no split needs it."""
    if not lists:
        return {}
    # By default LightGBM takes exactly the unordered categoricals as categorical, so each has a list.
    by_default, anyhow = [each.codes is None for each in columns], [True] * len(columns)
    options = _options(lists, columns, by_default)
    if options is None:
        options = _options(lists, columns, anyhow)
    elif all(isinstance(label, str) for labels in lists for label in labels[:1]):
        # Text in a numeric column is an error at predict, so it is safe to rule out a column that has only
        # some of a list's codes, such as a flag, in favour of one that runs through them all.
        options = _options(lists, columns, by_default, are_exact=True) or options
    elif len(lists) == by_default.count(False):
        # Numbers in the wrong column would pass unnoticed, so the default must have no such rival.
        options = _options(lists, columns, anyhow, are_exact=True) or options
    if options is None:
        raise Refusal("its lists of labels (pandas_categorical) do not suit its columns")

    matched, uncertain = {}, []
    for index, (candidates, may_lack) in enumerate(options):
        first = lists[candidates[0]] if candidates else None
        is_agreed = all(lists[number] == first for number in candidates[1:])
        if first is not None and is_agreed and not may_lack:
            matched[index] = first
        elif first is not None and index in used and not (is_agreed and first == list(range(len(first)))):
            uncertain.append(names[index])
    if uncertain:
        raise Refusal(
            "its lists of labels (pandas_categorical) name no columns, and cannot be matched with certainty "
            f"to {listing(uncertain)}. Fit it with unordered categoricals, all left categorical, or on codes"
        )
    return matched


def _options(
    lists: list[list[Any]], columns: Sequence[Evidence], may_lack: Sequence[bool], are_exact: bool = False
) -> list[tuple[list[int], bool]] | None:
    """For each column: the lists that it has in some full matching, and whether in one it has none.

    Bit i of a state is set if the columns before it can have taken exactly i lists.
    """
    sizes = np.array(list(map(len, lists)))

    @cache
    def fitting(fewest: float, is_exact: bool) -> int:
        flags = sizes == fewest if is_exact else sizes >= fewest
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")

    fits = [
        fitting(it.fewest_labels, are_exact and it.codes is None and it.fewest_labels > 0) for it in columns
    ]
    states = [1]
    for fit, lacks in zip(fits, may_lack, strict=True):
        states.append((states[-1] & fit) << 1 | states[-1] * lacks)
    viable, options = states.pop() & 1 << len(lists), []
    if not viable:
        return None
    for state, fit, lacks in zip(states[::-1], fits[::-1], may_lack[::-1], strict=True):
        taking, passing = state & fit & viable >> 1, state * lacks & viable
        viable = taking | passing
        # The first and the last stand for them all, unless they are equal and others lie between.
        numbers = [(taking & -taking).bit_length() - 1, taking.bit_length() - 1] if taking else []
        if numbers and lists[numbers[0]] == lists[numbers[1]]:
            numbers = [number for number in range(numbers[0], numbers[1] + 1) if taking >> number & 1]
        options.append((numbers, bool(passing)))
    return options[::-1]
