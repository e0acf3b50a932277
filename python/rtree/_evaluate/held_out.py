"""Labels and weights for rows that a fitted model is scored on."""

from typing import NamedTuple

from .._input.labels import match_labels
from .._input.schema import Array, Table
from .._input.targets import Targets, named_targets, read_labels, read_numbers, read_weights, stack_targets
from .._model.fitted import Fitted


class HeldOut(NamedTuple):
    rows: tuple[Table, int]
    targets: Targets  # a label that fit never saw has a code past the fitted classes
    new_labels: list[Array]  # for each target those labels, in the order of their codes


def require_rows(rows: tuple[Table, int]) -> int:
    if not rows[1]:
        raise ValueError("X has no rows to score.")
    return rows[1]


def read_held_out(fitted: Fitted, rows: tuple[Table, int], y: object, sample_weight: object) -> HeldOut:
    """`rows` is the encoded X."""
    n_rows = require_rows(rows)
    columns = named_targets(y)
    if len(columns) != fitted.n_outputs:
        raise ValueError(f"y has {len(columns)} column(s), but had {fitted.n_outputs} in fit.")
    if not fitted.target_classes:
        numbers = stack_targets([read_numbers(column, n_rows, name) for column, name in columns])
        return HeldOut(rows, Targets(numbers, 0, read_weights(sample_weight, n_rows)), [])
    matched = [
        match_labels(classes, *read_labels(column, n_rows, name), name)
        for classes, (column, name) in zip(fitted.target_classes, columns, strict=True)
    ]
    codes, counts, new_labels = zip(*matched, strict=True)
    targets = Targets(stack_targets(codes), max(counts), read_weights(sample_weight, n_rows))
    return HeldOut(rows, targets, list(new_labels))
