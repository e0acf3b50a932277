"""Choosing a class from probabilities, by the core's rule, which exports restate in their own languages."""

import numpy as np

from .. import _core
from .._input.costs import Costs
from .._input.schema import Array

# A share of at least `TIED` times the largest is tied with it, as in the core.
TIED = 1 - _core.TIE_TOLERANCE


def choose_classes(shares: Array, costs: Costs | None) -> Array:
    """The classes lie along axis 1."""
    by_row = np.moveaxis(shares, 1, -1)
    return _core.choose_labels(by_row.ravel(), by_row.shape[-1], costs).reshape(by_row.shape[:-1])


def scoring(costs: Costs | None) -> tuple[Array | None, float]:
    """Any matrix that turns probabilities into scores, and a factor.

    The label is the first class whose score is at least the largest times that factor.
    """
    if costs is None:
        return None, TIED
    matrix = np.array(costs)
    return 0.0 - matrix / (matrix.max() or 1), 1 + _core.TIE_TOLERANCE
