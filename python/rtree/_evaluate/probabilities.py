"""How good a classifier's probabilities are: ROC AUC, log loss and the Brier score."""

import math
from typing import NamedTuple

import numpy as np

from .._input.schema import Array, Table
from .._model.fitted import Fitted
from .intervals import scaled

_LEAST_PROBABILITY = np.finfo(np.float64).eps  # as in scikit-learn


class Forecasts(NamedTuple):
    """Class probabilities, once for each group of rows that share them."""

    shares: Array  # groups x classes
    groups: Array  # each row's


def forecasts_of(fitted: Fitted, rows: tuple[Table, int], n_jobs: int | None) -> Forecasts:
    n_classes = len(fitted.target_classes[0])
    if fitted.kind == "tree" and not fitted.tree.spreads_rows:
        return Forecasts(
            fitted.tree.predictions().reshape(-1, n_classes), fitted.model.nodes_of(rows, n_jobs)
        )
    return Forecasts(fitted.model.values_of(rows, n_jobs).reshape(-1, n_classes), np.arange(rows[1]))


def probability_scores(
    forecasts: Forecasts, codes: Array, weights: Array | None
) -> tuple[float, float, float]:
    """ROC AUC, log loss and the Brier score. A class that fit never saw has a probability of 0."""
    n_classes = forecasts.shares.shape[1]
    shares = np.pad(forecasts.shares, [(0, 0), (0, 1)])
    cells = forecasts.groups * (n_classes + 1) + np.minimum(codes, n_classes)
    mass = np.bincount(cells, scaled(weights), shares.size).reshape(shares.shape)
    totals = mass.sum(axis=1)

    held = np.flatnonzero(mass)
    amounts, claimed = mass.ravel()[held], shares.ravel()[held]
    log_loss = np.average(-np.log(claimed.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)), weights=amounts)
    others = np.square(shares).sum(axis=1)[held // (n_classes + 1)] - np.square(claimed)
    brier = np.average(others + np.square(1 - claimed), weights=amounts) / (2 if n_classes == 2 else 1)
    scored = [1] if n_classes == 2 else range(n_classes)
    areas = [_area_under_roc(shares[:, code], mass[:, code], totals - mass[:, code]) for code in scored]
    return float(np.mean(areas)), float(log_loss), float(brier)


def _area_under_roc(scores: Array, positives: Array, negatives: Array) -> float:
    """The chance that a positive row scores above a negative one, with a tie counting half."""
    if not (positives.any() and negatives.any()):
        return math.nan
    _, ranks = np.unique(scores, return_inverse=True)
    positives, negatives = (np.bincount(ranks, side) / side.sum() for side in (positives, negatives))
    return min(float(np.sum(positives * (np.cumsum(negatives) - negatives / 2))), 1.0)
