"""Column labels that are not all text, such as years or the tuples of a MultiIndex."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .values import is_a, kind_of, plain_number, plain_text


def is_default(labels: Sequence[object]) -> bool:
    """Whether the labels are 0, 1, 2 and so on, which pandas gives to columns that have none."""
    types = set(map(type, labels))
    are_integers = all(each is int or issubclass(each, np.integer) for each in types)  # bool is excluded
    return are_integers and list(labels) == list(range(len(labels)))


def is_shuffled_default(texts: Sequence[str]) -> bool:
    default = list(map(str, range(len(texts))))
    return list(texts) != default and set(texts) == set(default)


def label_texts(labels: Sequence[object]) -> tuple[str, ...]:
    """Each label as text, which a model file can hold. Equal labels match, and so do 2020 and "2020"."""
    names = {label for label in labels if isinstance(label, str)}
    return tuple(
        f"{text} (not text)" if text in names and not isinstance(label, str) else text
        for label, text in zip(labels, map(_text, labels), strict=True)
    )


def _text(label: Any) -> str:
    if type(label) in (str, int):
        return str(label)
    if isinstance(label, tuple):
        return str(tuple(map(_text, label)))
    if is_a(label, "pandas", "Interval"):
        return f"{_text(label.left)} to {_text(label.right)}, closed {label.closed}"
    kind = kind_of(label)
    if kind is None:
        return "nan"
    if kind == "number":
        number = plain_number(label)
        return str(int(number) if number % 1 == 0 else number)
    if isinstance(label, datetime):
        return str(label if kind == "datetime" else label.astimezone(UTC)).removesuffix(" 00:00:00")
    return plain_text(label)


def find_each(wanted: Sequence[str], texts: Sequence[str]) -> list[int] | None:
    """The position of each wanted text, unless one is absent or repeated."""
    counts = Counter(texts)
    if len(set(wanted)) < len(wanted) or any(counts[text] != 1 for text in wanted):
        return None
    positions = {text: position for position, text in enumerate(texts)}
    return [positions[text] for text in wanted]


def is_reordered(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether the labels that both have come in different orders."""
    shared = set(first) & set(second)
    return [text for text in first if text in shared] != [text for text in second if text in shared]
