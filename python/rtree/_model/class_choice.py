"""Choosing a class from probabilities, by the core's rule, which exports restate in their own languages."""

import numpy as np

from .. import _core
from .._input.schema import Array

# A share of at least `TIED` times the largest is tied with it, as in the core.
TIED = 1 - 1e-12


def choose_classes(shares: Array) -> Array:
    """The classes lie along axis 1."""
    by_row = np.moveaxis(shares, 1, -1)
    return _core.choose_labels(by_row.ravel(), by_row.shape[-1]).reshape(by_row.shape[:-1])
