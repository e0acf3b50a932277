"""X, y and the weights of a fit, checked and encoded for the core."""

from typing import NamedTuple

from .._input.class_weights import class_factors, weigh_targets
from .._input.costs import Costs, read_costs
from .._input.features import learn_features
from .._input.label_ranges import refuse_negative
from .._input.schema import Array, Schema, Table
from .._input.tables import count_rows, rows_where
from .._input.targets import Targets, read_labels, read_numbers, read_weights, split_targets, stack_targets
from .._model.fitted import Fitted
from .._warnings import warn
from . import warm_start
from .sklearn_base import DataConversionWarning

CLASS_CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy", "gain_ratio": "gain_ratio"}
NUMBER_CRITERIA = dict.fromkeys(["squared_error", "mse", "friedman_mse"], "squared_error") | {
    name: name for name in ("absolute_error", "poisson")
}


class TrainingData(NamedTuple):
    schema: Schema
    table: Table
    target_classes: list[Array]  # empty for numbers
    targets: Targets
    costs: Costs | None = None
    class_factors: list[float] | None = None

    @property
    def categorical(self) -> list[int]:
        """The columns that are split into subsets of their levels."""
        special, ordinal = self.schema.special.items(), self.schema.ordinal
        return [index for index, column in special if column.kind == "category" and index not in ordinal]

    @property
    def orders(self) -> list[tuple[int, tuple[int, ...]]]:
        return [(index, self.schema.column(index).order or ()) for index in self.schema.ordinal]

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
    cost_matrix: object = None,
    categorical_features: object = "from_dtype",
    ordinal_features: object = None,
    all_categorical: bool = False,
    refuse_missing: bool = False,
    one_target: str | None = None,
    balances_weights: bool = False,
    earlier: Fitted | None = None,
    n_jobs: int | None = 1,
) -> TrainingData:
    """`one_target` is the name of a caller that takes only one, and so refuses several.

    `class_weight="balanced"` counts rows, as scikit-learn's trees and boosting do. With `balances_weights`
    it counts their weights, as its forests do. The data has the columns and classes of any `earlier` fit.
    """
    schema, table = learn_features(
        X,
        categorical_features,
        ordinal_features=ordinal_features,
        all_categorical=all_categorical,
        refuse_missing=refuse_missing,
        n_jobs=n_jobs,
    )
    n_rows, columns = count_rows(table), split_targets(y)
    if columns is None:
        columns = [(y, "y")]
    elif one_target is not None:
        require_one_target(one_target, len(columns))
    if earlier is not None:
        warm_start.check_targets(earlier, len(columns))
        schema, table = warm_start.merge_columns(earlier, X, schema, table)
    if not has_classes:
        numbers = stack_targets([read_numbers(column, n_rows, name) for column, name in columns])
        return TrainingData(schema, table, [], Targets(numbers, 0, read_weights(sample_weight, n_rows)))
    labels = [read_labels(column, n_rows, name, warns=True) for column, name in columns]
    if earlier is not None:
        labels = [
            (classes, warm_start.earlier_codes(classes, *own, name))
            for classes, own, (_, name) in zip(earlier.target_classes, labels, columns, strict=True)
        ]
    classes, each_codes = zip(*labels, strict=True)
    targets = Targets(stack_targets(each_codes), max(map(len, classes)), read_weights(sample_weight, n_rows))
    weights = weigh_targets(
        class_weight, classes, targets.labels, targets.weights, by_weight=balances_weights
    )
    costs, factors = read_costs(cost_matrix, classes), class_factors(targets, weights)
    return TrainingData(schema, table, list(classes), targets._replace(weights=weights), costs, factors)


def require_one_target(caller: str, n_columns: int) -> None:
    if n_columns > 1:
        raise ValueError(
            f"{caller} does not support several targets (multi-output): y should be a 1d array, but has "
            f"{n_columns} columns. Take one target at a time."
        )
    warn(
        "A column-vector y was passed when a 1d array was expected. Give y the shape (n_samples,), for "
        "example with ravel().",
        DataConversionWarning,
    )


def check_counts(data: TrainingData, setting: str) -> None:
    """Poisson needs targets that could be counts, and a mean above zero."""
    labels, _, weights = data.targets
    refuse_negative(labels, setting)
    if not (labels if weights is None else labels[weights > 0]).any(axis=0).all():
        raise ValueError(f"Sum of y is not positive, which {setting} needs for the mean of every target.")
