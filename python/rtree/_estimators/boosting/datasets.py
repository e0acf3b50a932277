"""The rows that boosting trains on, and those that it is validated on."""

import math
from typing import NamedTuple

import numpy as np

from ..._input.encoder import Encoder
from ..._input.label_ranges import LOSSES_OF_POSITIVE_MEANS
from ..._input.labels import match_labels
from ..._input.messages import listing
from ..._input.schema import Array, Table
from ..._input.tables import rows_where
from ..._input.targets import read_labels, read_numbers, read_weights
from ..cv_folds import shuffled
from ..training_data import TrainingData

_MOST_WEIGHT = 1e18


class Dataset(NamedTuple):
    table: Table
    labels: Array  # numbers or class codes, as float64
    weights: Array | None
    source: object  # the caller's table
    positions: Array | None  # these rows' positions in `source`, or None for all of its rows

    @property
    def rows(self) -> tuple[Table, int]:
        return self.table, len(self.labels)

    @property
    def outcomes(self) -> tuple[Array, Array | None]:
        return self.labels, self.weights

    def take(self, chosen: Array) -> "Dataset":
        """The rows that a boolean mask selects."""
        weights = self.weights
        return Dataset(
            rows_where(self.table, chosen),
            self.labels[chosen],
            None if weights is None else weights[chosen],
            self.source,
            np.flatnonzero(chosen) if self.positions is None else self.positions[chosen],
        )


def check_total(weights: Array | None, name: str) -> None:
    with np.errstate(over="ignore"):
        total = 0.0 if weights is None else float(weights.sum())
    if total > _MOST_WEIGHT:
        raise ValueError(
            f"In boosting, weights count rows, and their total must be at most {_MOST_WEIGHT:g}, but "
            f"{name} gives {total:g}. Scale it down."
        )


def training_set(data: TrainingData, X: object) -> Dataset:
    labels, _, weights = data.targets
    dataset = Dataset(data.table, labels.astype(np.float64, copy=False), weights, X, None)
    # Even a row without weight would move the edges of the bins.
    return dataset if weights is None or weights.all() else dataset.take(weights > 0)


def validation_set(data: TrainingData, encoder: Encoder, X: object, y: object, weights: object) -> Dataset:
    try:
        table, n_rows = encoder.encode(X)
        if not n_rows:
            raise ValueError("X has no rows.")
        labels = _codes(data.target_classes[0], y, n_rows) if data.target_classes else read_numbers(y, n_rows)
        dataset = Dataset(table, labels, read_weights(weights, n_rows), X, None)
    except ValueError as error:
        raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from None
    check_total(dataset.weights, "sample_weight_val")
    return dataset


def _codes(classes: Array, y: object, n_rows: int) -> Array:
    codes, _, new_labels = match_labels(classes, *read_labels(y, n_rows), "y")
    if len(new_labels):
        raise ValueError(f"y has labels that the training rows lack: {listing(new_labels.tolist())}.")
    return codes.astype(np.float64)


def hold_out(dataset: Dataset, amount: float, loss: str, seed: int) -> tuple[Dataset, Dataset]:
    """The rows to train on, and those held out: `amount` is their number if an int, or else their share."""
    is_held = _held_rows(dataset, amount, loss == "log_loss", seed)
    if (
        loss in LOSSES_OF_POSITIVE_MEANS and not dataset.labels[~is_held].any()
    ):  # a mean of 0 has no logarithm
        is_held = _held_rows(dataset._replace(labels=np.sign(dataset.labels)), amount, True, seed)
    return dataset.take(~is_held), dataset.take(is_held)


def _held_rows(dataset: Dataset, amount: float, has_classes: bool, seed: int) -> Array:
    n_rows = len(dataset.labels)
    order = shuffled(dataset.labels, has_classes, seed)
    # Each class's first row is never held out, so that even the rarest class is trained on.
    spare = order[1:][np.diff(dataset.labels[order]) == 0] if has_classes else order[1:]
    return evenly_spaced_mask(spare, count_held_rows(amount, n_rows, len(spare)), n_rows)


def count_held_rows(amount: float, n_rows: int, n_spare: int) -> int:
    n_held = amount if isinstance(amount, int) else math.ceil(amount * n_rows)
    if n_held > n_spare:
        raise ValueError(
            f"validation_fraction={amount} holds out {n_held} of {n_rows} sample(s), which leaves too few to "
            "train on. Lower it, or set early_stopping=False."
        )
    return n_held


def evenly_spaced_mask(order: Array, count: int, n_rows: int) -> Array:
    """Flags the rows at `count` evenly spaced places in `order`, so that each class gives its share."""
    flags = np.zeros(n_rows, bool)
    flags[order[(2 * np.arange(count, dtype=np.int64) + 1) * len(order) // (2 * count)]] = True
    return flags
