"""Labels and weights for rows that a fitted model is scored on."""

from typing import Any, NamedTuple

import numpy as np

from ._fitted import Fitted
from ._input.messages import KIND_WORDS, listing
from ._input.schema import Array, Table
from ._input.targets import read_labels, read_numbers, read_weights
from ._input.values import as_number, family, kind_of, plain_number, plain_text
from ._training import Targets


class HeldOut(NamedTuple):
    rows: tuple[Table, int]
    targets: Targets  # a label that fit never saw has a code past the fitted classes
    new_labels: Array | None  # those labels, in the order of their codes


def read_held_out(fitted: Fitted, X: object, y: object, sample_weight: object) -> HeldOut:
    rows = _, n_rows = fitted.encoder.encode(X)
    if not n_rows:
        raise ValueError("X has no rows to score.")
    if fitted.classes is None:
        return HeldOut(rows, Targets(read_numbers(y, n_rows), 0, read_weights(sample_weight, n_rows)), None)
    labels, codes = read_labels(y, n_rows)
    kind, fitted_kind = (kind_of(each[0]) or "text" for each in (labels, fitted.classes))
    if family(kind) != family(fitted_kind):
        raise ValueError(
            f"y holds {KIND_WORDS[kind]} ({listing(labels.tolist())}), but held {KIND_WORDS[fitted_kind]} "
            f"in fit ({listing(fitted.classes.tolist())}). Convert one to match the other."
        )
    known = {_key(label, kind): code for code, label in enumerate(fitted.classes)}
    positions = np.array([known.setdefault(_key(label, kind), len(known)) for label in labels], np.uint32)
    targets = Targets(positions.take(codes), len(known), read_weights(sample_weight, n_rows))
    return HeldOut(rows, targets, labels[positions >= len(fitted.classes)])


def _key(label: Any, kind: str) -> object:
    """Equal for labels that differ only in their container's type or unit."""
    if kind == "text":
        return plain_text(label)
    return plain_number(label) if family(kind) == "number" else as_number(label)
