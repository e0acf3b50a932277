"""The rows that a fitted tree is edited with, in the codes of its own columns and classes."""

from collections.abc import Iterable

import numpy as np

from .._evaluate.held_out import read_held_out
from .._input.class_weights import class_factors, weigh_targets
from .._input.encoder import Encoder
from .._input.messages import listing
from .._input.schema import UNSEEN, SparseTable, Table
from .._input.tables import by_column, column_of
from .._model.fitted import Fitted
from .training_data import TrainingData


def read_new_rows(
    fitted: Fitted,
    X: object,
    y: object,
    sample_weight: object,
    *,
    columns: Iterable[int],
    class_weight: object,
    balances_weights: bool,
    n_jobs: int | None,
) -> TrainingData:
    """Only `columns` need be read. An unseen level keeps the code that it has in `predict`."""
    schema, record, classes = fitted.schema, fitted.record, fitted.target_classes
    encoder = Encoder(
        schema,
        list(columns),
        handle_unknown=record.handle_unknown,
        refuse_missing=record.missing == "error",
        owner=record.estimator,
    )
    table, n_rows = rows = encoder.encode(X, n_jobs)
    _, targets, new_labels = read_held_out(fitted, rows, y, sample_weight)
    for known, gained in zip(classes, new_labels, strict=True):
        if len(gained):
            raise ValueError(
                f"y has the new classes {listing(gained.tolist())}, and had {listing(known.tolist())} in "
                "fit. Drop those rows, or fit anew."
            )
    if isinstance(table, list):
        blank = np.broadcast_to(np.float32(0), n_rows)
        table = [blank if column is None else column for column in table]
    weights = weigh_targets(
        class_weight, classes, targets.labels, targets.weights, by_weight=balances_weights
    )
    factors = class_factors(targets, weights)
    targets = targets._replace(weights=weights)
    return TrainingData(schema, by_column(table), list(classes), targets, record.costs, factors)


def with_unseen_as_missing(data: TrainingData, is_multiway: bool) -> TrainingData:
    """For a search, since a new split cannot name a level that the model lacks."""
    replaced = {}
    for index in data.categorical:
        codes = column_of(data.table, index)
        if (is_unseen := codes == UNSEEN).any():
            if is_multiway:
                raise ValueError(
                    f"Column {data.schema.name(index)!r} has a level not seen in fit (first in row "
                    f"{is_unseen.argmax()}), for which a multiway split has no branch. Drop those rows, or "
                    "fit anew."
                )
            replaced[index] = np.where(is_unseen, np.nan, codes)
    table: Table = data.table
    if isinstance(table, SparseTable):
        table = table._replace(overrides=[(at, replaced.get(at, codes)) for at, codes in table.overrides])
    elif replaced:
        table = [replaced.get(index, column_of(table, index)) for index in range(data.schema.n_features)]
    return data._replace(table=table)
