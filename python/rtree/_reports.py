"""What `evaluate` gives."""

import numpy as np

from ._input.schema import Array


def _shares(weights: Array | None) -> Array | None:
    """Weights scaled so that their sum cannot overflow."""
    return None if weights is None else weights / weights.max()


def accuracy_score(codes: Array, predicted: Array, weights: Array | None) -> float:
    return float(np.average(codes == predicted, weights=_shares(weights)))


class ClassificationReport:
    def __init__(
        self, classes: Array, new_labels: Array, codes: Array, predicted: Array, weights: Array | None
    ) -> None:
        self.accuracy = accuracy_score(codes, predicted, weights)


class RegressionReport:
    def __init__(self, numbers: Array, predicted: Array, weights: Array | None) -> None:
        weights = _shares(weights)
        error = np.average((numbers - predicted) ** 2, weights=weights)
        spread = np.average((numbers - np.average(numbers, weights=weights)) ** 2, weights=weights)
        self.r2 = float(1 - error / spread if spread else error == 0)
