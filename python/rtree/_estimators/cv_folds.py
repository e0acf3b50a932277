"""The `cv` parameter, as rows to train on and rows to hold out."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _checks
from .._input.schema import Array
from .._input.targets import Targets
from .settings import Fold


def checked_cv(cv: object) -> object:
    """Check a number of folds. A splitter or iterable is not read here, since that may use it up."""
    if not isinstance(cv, int | str | bytes) and (hasattr(cv, "split") or isinstance(cv, Iterable)):
        return cv
    return _checks.count("cv", cv, 2, ", a splitter, or an iterable of (train, test) row numbers")


def make_folds(cv: Any, X: object, y: object, targets: Targets, seed: int) -> list[Fold]:
    """Training and held-out row numbers, as uint32. `cv` is what `checked_cv` gave."""
    if hasattr(cv, "split"):
        return _read_folds(cv.split(X, y), len(targets.labels))
    if isinstance(cv, Iterable):
        return _read_folds(cv, len(targets.labels))
    n_folds = int(cv)
    present = np.arange(len(targets.labels)) if targets.weights is None else np.flatnonzero(targets.weights)
    rows = present.astype(np.uint32)
    if len(rows) == 1:  # the tree is one leaf, whatever the folds
        return [(rows, rows)]
    order = shuffled(targets.labels[rows], bool(targets.n_classes) and targets.labels.ndim == 1, seed)
    # Rows go to the folds in turn, so that every class is spread as evenly as its rows allow.
    fold_of = np.empty(len(rows), np.intp)
    fold_of[order] = np.arange(len(rows)) % n_folds
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(min(n_folds, len(rows)))]


def shuffled(labels: Array, by_class: bool, seed: int) -> Array:
    """Row numbers in a random order, within each class if `by_class`."""
    # RandomState, because numpy promises never to change its stream.
    order = np.random.RandomState(seed).permutation(len(labels))
    return order[np.argsort(labels[order], kind="stable")] if by_class else order


def _read_folds(pairs: Iterable[Any], n_rows: int) -> list[Fold]:
    rows = np.arange(n_rows, dtype=np.uint32)
    folds = []
    for number, pair in enumerate(pairs):
        try:
            train, test = (rows[np.asarray(part)] if len(part) else rows[:0] for part in pair)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"Fold {number} of cv must be a pair of arrays of row numbers below {n_rows}: {error}."
            ) from None
        if not train.size:
            raise ValueError(f"Fold {number} of cv has no rows to train on.")
        folds.append((train.ravel(), test.ravel()))
    if not folds:
        raise ValueError("cv gave no folds. A generator is empty after its first use, so pass a list.")
    return folds
