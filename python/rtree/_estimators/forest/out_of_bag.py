"""Each training row predicted by the trees that did not draw it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _core
from ..._evaluate.reports import accuracy_score, regression_reports
from ..._input.messages import listing, show
from ..._input.schema import Array, Table
from ..._input.targets import Targets
from ..._model.class_choice import choose_classes
from ..._model.fitted import Fitted
from ..._model.forest_samples import Sample, out_of_bag_shape
from ..._warnings import DataWarning, warn

Metric = Callable[[Array, Array], Any]


def predict_out_of_bag(
    fitted: Fitted, samples: list[Sample], table: Table, n_jobs: int | None
) -> tuple[Array, Array]:
    """The predictions, and which rows have one. As in scikit-learn, a row that every tree drew gets zeros."""
    n_rows = samples[0].sampling.n_rows
    shape = out_of_bag_shape(fitted, n_rows)
    totals, counts = np.zeros(shape).reshape(n_rows, -1), np.zeros((n_rows, 1))
    scale = 0.5 ** len(samples).bit_length()  # exact, and keeps a sum of huge targets finite
    for tree, sample in zip(fitted.trees, samples, strict=True):
        is_out = np.ones((n_rows, 1), bool)
        is_out[sample.rows()] = False
        # All rows are predicted, since copying out the out-of-bag ones costs more on a wide table.
        values = _core.Model([tree], None, None).values_of((table, n_rows), n_jobs)
        totals += values.reshape(n_rows, -1) * (is_out * scale)
        counts += is_out
    totals /= np.maximum(counts, 1) * scale
    if len(shape) == 3:  # the core puts targets before classes
        totals = np.ascontiguousarray(totals.reshape(n_rows, fitted.n_outputs, -1).transpose(0, 2, 1))
    return totals.reshape(shape), counts.ravel() > 0


def score_out_of_bag(
    fitted: Fitted, targets: Targets, values: Array, is_predicted: Array, metric: Metric | None
) -> Array:
    """The score of the rows that have a prediction and some weight, or NaN if there are none."""
    has_weight = np.ones_like(is_predicted) if targets.weights is None else targets.weights > 0
    is_scored = is_predicted & has_weight
    if not is_scored.all():
        _warn_of_unscored(fitted, targets.labels, has_weight, is_scored)
    if not is_scored.any():
        return np.array(np.nan)
    return _score(fitted, targets.labels[is_scored], values[is_scored], metric)


def _warn_of_unscored(fitted: Fitted, labels: Array, has_weight: Array, is_scored: Array) -> None:
    weightless: list[str] = []
    always_drawn: list[str] = []
    for target, classes in enumerate(fitted.target_classes):
        codes = labels.reshape(len(labels), -1)[:, target]
        present, weighted, scored = (
            np.isin(np.arange(len(classes)), each) for each in (codes, codes[has_weight], codes[is_scored])
        )
        whose = f" of target {target}" if fitted.n_outputs > 1 else ""
        for found, flags in ((weightless, present & ~weighted), (always_drawn, weighted & ~scored)):
            if flags.any():
                found.append(
                    f"{'class' if flags.sum() == 1 else 'classes'} {listing(classes[flags].tolist())}{whose}"
                )
    if weightless:
        warn(
            f"oob_score_ leaves out the {' and the '.join(weightless)}, whose rows have no weight.",
            DataWarning,
        )
    if n_drawn := np.count_nonzero(has_weight & ~is_scored):
        remedy = "Use more trees." if is_scored.any() else "With no row left to score, it is NaN."
        if always_drawn:
            remedy = (
                f"That includes every row of the {' and the '.join(always_drawn)}. A rare class with a large "
                "weight is in nearly every sample: lower max_samples, or score held-out rows."
            )
        warn(
            f"Some inputs do not have OOB scores: every tree drew {n_drawn} of the {len(labels)} rows, and "
            f"oob_score_ leaves them out. {remedy}",
            DataWarning,
        )


def _score(fitted: Fitted, labels: Array, values: Array, metric: Metric | None) -> Array:
    """Unweighted, and a metric sees classes as their positions in `classes_`: both as in scikit-learn."""
    if fitted.target_classes:
        labels, values = labels.astype(np.intp), choose_classes(values, fitted.record.costs)
    if metric is not None:
        score = metric(labels, values)
        if np.asarray(score).dtype.kind not in "biuf":
            raise TypeError(f"The function in oob_score must return a number, got {show(score)}.")
        return np.array(score, np.float64)
    if fitted.target_classes:
        return np.array(accuracy_score(labels, values, None))
    return np.array(np.mean([report.r2 for report in regression_reports(labels, values, None)]))
