"""What the core is given to fit: the encoded data, and checked settings."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _checks
from ._input.class_weights import weigh_targets
from ._input.features import learn
from ._input.schema import Array, Schema, Table
from ._input.tables import count_rows, rows_where
from ._input.targets import read_labels, read_numbers, read_weights, split_targets
from ._warnings import DataWarning, warn

Fold: TypeAlias = tuple[Array, Array]

CLASS_CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy", "gain_ratio": "gain_ratio"}
NUMBER_CRITERIA = dict.fromkeys(["squared_error", "mse", "friedman_mse"], "squared_error") | {
    name: name for name in ("absolute_error", "poisson")
}


class Settings(NamedTuple):
    """The grower's settings. The defaults grow a whole CART tree."""

    criterion: str
    missing: str = "separate"
    max_surrogates: int = 0
    is_multiway: bool = False
    draws_splits: bool = False
    monotonic: Sequence[int] = ()
    max_depth: int | None = None
    min_samples_split: tuple[float, bool] = (2, False)
    min_samples_leaf: tuple[float, bool] = (1, False)
    min_weight_fraction_leaf: float = 0.0
    max_features: int | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    min_gain: float = 0.0
    seed: int = 0
    ccp_alpha: float = 0.0
    folds: Sequence[Fold] = ()  # if there are any, they choose the alpha
    allows_one_error: bool = False
    pessimism: tuple[float, float, bool] | None = None  # the confidence, its z, and whether to raise subtrees
    n_jobs: int | None = None


class Targets(NamedTuple):
    labels: Array  # uint32 class codes or float64, C-ordered, with a column a target if there are several
    n_classes: int  # the most that a target has, or 0 for numbers
    weights: Array | None


class TrainingData(NamedTuple):
    schema: Schema
    table: Table
    target_classes: list[Array]  # empty for numbers
    targets: Targets

    @property
    def categorical(self) -> list[int]:
        return [index for index, column in self.schema.special.items() if column.kind == "category"]

    @property
    def inputs(self) -> tuple[Table, list[int], Targets]:
        return self.table, self.categorical, self.targets

    def without_weightless_rows(self) -> "TrainingData":
        labels, n_classes, weights = self.targets
        if weights is None or weights.all():
            return self
        kept = weights > 0
        targets = Targets(labels[kept], n_classes, weights[kept])
        return self._replace(table=rows_where(self.table, kept), targets=targets)


def read_training_data(
    X: object,
    y: object,
    sample_weight: object,
    *,
    has_classes: bool,
    class_weight: object = None,
    categorical_features: object = "from_dtype",
    all_categorical: bool = False,
    refuse_missing: bool = False,
    one_target: str | None = None,
    balances_weights: bool = False,
) -> TrainingData:
    """`one_target` is the name of a caller that takes only one, and so refuses several.

    `class_weight="balanced"` counts rows, as scikit-learn's trees and boosting do. With `balances_weights`
    it counts their weights, as its forests do.
    """
    schema, table = learn(
        X, categorical_features, all_categorical=all_categorical, refuse_missing=refuse_missing
    )
    n_rows, columns = count_rows(table), split_targets(y)
    if columns is None:
        columns = [(y, "y")]
    elif one_target is not None:
        _require_one_target(one_target, len(columns))
    if not has_classes:
        numbers = side_by_side([read_numbers(column, n_rows, name) for column, name in columns])
        return TrainingData(schema, table, [], Targets(numbers, 0, read_weights(sample_weight, n_rows)))
    classes, each_codes = zip(*[read_labels(column, n_rows, name) for column, name in columns], strict=True)
    codes, weights = side_by_side(each_codes), read_weights(sample_weight, n_rows)
    weights = weigh_targets(class_weight, classes, codes, weights, by_weight=balances_weights)
    return TrainingData(schema, table, list(classes), Targets(codes, max(map(len, classes)), weights))


def side_by_side(columns: Sequence[Array]) -> Array:
    """Each target's labels, laid out as in `Targets`."""
    return columns[0] if len(columns) == 1 else np.ascontiguousarray(np.column_stack(columns))


def _require_one_target(caller: str, n_columns: int) -> None:
    if n_columns > 1:
        raise ValueError(
            f"{caller} does not support several targets (multi-output): y should be a 1d array, but has "
            f"{n_columns} columns. Take one target at a time."
        )
    try:
        from sklearn.exceptions import DataConversionWarning as category
    except ImportError:
        category = DataWarning
    warn(
        "A column-vector y was passed when a 1d array was expected. Give y the shape (n_samples,), for "
        "example with ravel().",
        category,
    )


def make_folds(cv: Any, X: object, y: object, targets: Targets, seed: int) -> list[Fold]:
    """Training and held-out row numbers, as uint32."""
    if not isinstance(cv, str) and hasattr(cv, "split"):
        return _read_folds(cv.split(X, y), len(targets.labels))
    if not isinstance(cv, str) and isinstance(cv, Iterable):
        return _read_folds(cv, len(targets.labels))
    n_folds = _checks.count("cv", cv, 2, ", a splitter, or an iterable of (train, test) row numbers")
    present = np.arange(len(targets.labels)) if targets.weights is None else np.flatnonzero(targets.weights)
    rows = present.astype(np.uint32)
    if len(rows) == 1:  # the tree is one leaf, whatever the folds
        return [(rows, rows)]
    # RandomState, because numpy promises never to change its stream.
    order = np.random.RandomState(seed).permutation(len(rows))
    if targets.n_classes and targets.labels.ndim == 1:
        order = order[np.argsort(targets.labels[rows[order]], kind="stable")]
    # Dealt in turn, so that every class is spread as evenly as its rows allow.
    fold_of = np.empty(len(rows), np.intp)
    fold_of[order] = np.arange(len(rows)) % n_folds
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(min(n_folds, len(rows)))]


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
