"""Each training row predicted by the trees that did not draw it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._fitted import Fitted
from .._input.messages import show
from .._input.schema import Array, Table
from .._reports import RegressionReport
from .._warnings import DataWarning, warn
from .samples import Sample, out_of_bag_shape

Metric = Callable[[Array, Array], Any]


def predict_out_of_bag(fitted: Fitted, samples: list[Sample], table: Table, n_jobs: int | None) -> Array:
    """As in scikit-learn, a row that every tree drew gets zeros."""
    n_rows = samples[0].sampling.n_rows
    shape = out_of_bag_shape(fitted, n_rows)
    totals, counts = np.zeros(shape).reshape(n_rows, -1), np.zeros((n_rows, 1))
    scale = 0.5 ** len(samples).bit_length()  # exact, and keeps a sum of huge targets finite
    for tree, sample in zip(fitted.trees, samples, strict=True):
        is_out = np.ones((n_rows, 1), bool)
        is_out[sample.rows()] = False
        # Every row is walked, since copying out the others costs more on a wide table.
        values = _core.Model([tree], None).values_of((table, n_rows), n_jobs)
        totals += values.reshape(n_rows, -1) * (is_out * scale)
        counts += is_out
    if n_unscored := n_rows - np.count_nonzero(counts):
        warn(
            f"Some inputs do not have OOB scores: every tree drew {n_unscored} of the {n_rows} rows. They "
            "count as predicted 0, or as the first class, which spoils oob_score_. Use more trees.",
            DataWarning,
        )
    totals /= np.maximum(counts, 1) * scale
    if len(shape) == 3:  # the core puts targets before classes
        return np.ascontiguousarray(totals.reshape(n_rows, fitted.n_outputs, -1).transpose(0, 2, 1))
    return totals.reshape(shape)


def score_out_of_bag(fitted: Fitted, labels: Array, values: Array, metric: Metric | None) -> Array:
    """Unweighted, and a metric sees classes as their positions in `classes_`: both as in scikit-learn."""
    if fitted.target_classes:
        labels, values = labels.astype(np.intp), values.argmax(axis=1)
    if metric is not None:
        score = metric(labels.copy(), values.copy())
        if np.asarray(score).dtype.kind not in "biuf":
            raise TypeError(f"The function in oob_score must return a number, got {show(score)}.")
        return np.array(score, np.float64)
    actual, claimed = (each.reshape(len(labels), -1) for each in (labels, values))
    if fitted.target_classes:
        return np.array((actual == claimed).all(axis=1).mean())
    return np.array(
        np.mean([RegressionReport(a, b, None).r2 for a, b in zip(actual.T, claimed.T, strict=True)])
    )
