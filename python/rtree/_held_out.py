"""Labels and weights for rows that a fitted model is scored on."""

from typing import Any, NamedTuple

import numpy as np

from ._fitted import Fitted
from ._input.messages import KIND_WORDS, listing
from ._input.schema import Array, Table
from ._input.targets import read_labels, read_numbers, read_weights, split_targets
from ._input.values import as_number, family, kind_of, plain_number, plain_text
from ._training import Targets, side_by_side


class HeldOut(NamedTuple):
    rows: tuple[Table, int]
    targets: Targets  # a label that fit never saw has a code past the fitted classes
    new_labels: Array | None  # those labels of the first target, in the order of their codes


def read_held_out(fitted: Fitted, X: object, y: object, sample_weight: object) -> HeldOut:
    rows = _, n_rows = fitted.encoder.encode(X)
    if not n_rows:
        raise ValueError("X has no rows to score.")
    columns = split_targets(y) or [(y, "y")]
    if len(columns) != fitted.n_outputs:
        raise ValueError(f"y has {len(columns)} column(s), but had {fitted.n_outputs} in fit.")
    if not fitted.target_classes:
        numbers = side_by_side([read_numbers(column, n_rows, name) for column, name in columns])
        return HeldOut(rows, Targets(numbers, 0, read_weights(sample_weight, n_rows)), None)
    matched = [
        _match_labels(classes, *read_labels(column, n_rows, name), name)
        for classes, (column, name) in zip(fitted.target_classes, columns, strict=True)
    ]
    codes, counts, new_labels = zip(*matched, strict=True)
    targets = Targets(side_by_side(codes), max(counts), read_weights(sample_weight, n_rows))
    return HeldOut(rows, targets, new_labels[0])


def _match_labels(classes: Array, labels: Array, codes: Array, name: str) -> tuple[Array, int, Array]:
    """The rows' codes among the fitted classes and then the new labels; how many there are; the new ones."""
    kind, fitted_kind = (kind_of(each[0]) or "text" for each in (labels, classes))
    if family(kind) != family(fitted_kind):
        raise ValueError(
            f"{name} holds {KIND_WORDS[kind]} ({listing(labels.tolist())}), but held "
            f"{KIND_WORDS[fitted_kind]} in fit ({listing(classes.tolist())}). Convert one to match the other."
        )
    known = {_key(label, kind): code for code, label in enumerate(classes)}
    positions = np.array([known.setdefault(_key(label, kind), len(known)) for label in labels], np.uint32)
    return positions.take(codes), len(known), labels[positions >= len(classes)]


def _key(label: Any, kind: str) -> object:
    """Equal for labels that differ only in their container's type or unit."""
    if kind == "text":
        return plain_text(label)
    return plain_number(label) if family(kind) == "number" else as_number(label)
