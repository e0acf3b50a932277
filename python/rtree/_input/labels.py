"""Comparing labels with those of a fit, whatever container each came in."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .intervals import respell_intervals
from .messages import KIND_WORDS, did_you_mean, listing, show
from .schema import Array
from .values import attoseconds, family, kind_of, plain_number, plain_text


def match_labels(classes: Array, labels: Array, codes: Array, name: str) -> tuple[Array, int, Array]:
    """Each row's code, the number of codes, and the unseen labels, whose codes follow those of `classes`."""
    kind, fitted_kind = (kind_of(each[0]) or "text" for each in (labels, classes))
    if family(kind) != family(fitted_kind):
        raise ValueError(
            f"{name} holds {KIND_WORDS[kind]} ({listing(labels.tolist())}), but held "
            f"{KIND_WORDS[fitted_kind]} in fit ({listing(classes.tolist())}). Convert one to match the other."
        )
    known = {label_key(label, kind): code for code, label in enumerate(classes)}
    positions = np.array([known.setdefault(key, len(known)) for key in _keys(labels, kind, known)], np.uint32)
    return positions.take(codes), len(known), labels[positions >= len(classes)]


def _keys(labels: Array, kind: str, known: Collection[object]) -> list[object]:
    return respell_intervals(list(labels), [label_key(label, kind) for label in labels], known)


def find_value(values: Sequence[Any], wanted: object, owner: str, noun: str) -> int:
    """The position of a label or a level that a parameter names."""
    keys = list(map(_typed_key, values))
    if (key := _typed_key(wanted)) not in keys:
        raise ValueError(
            f"{owner} names {show(wanted)}, which is not one of the {noun} ({listing(values)})."
            f"{did_you_mean(wanted, values)}"
        )
    return keys.index(key)


def _typed_key(value: object) -> tuple[str, object]:
    kind = family(kind_of(value) or "unreadable")
    return kind, None if kind == "unreadable" else label_key(value, kind)


def label_key(label: Any, kind: str) -> object:
    """Equal for labels that differ only in their container's type or unit."""
    if kind == "text":
        return plain_text(label)
    return plain_number(label) if family(kind) == "number" else attoseconds(label)
