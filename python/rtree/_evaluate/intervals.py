"""Weighted rows as evidence: how many they count for, and 95% intervals."""

from typing import Any

import numpy as np

from .._input.schema import Array

Z = 1.959963984540054  # the normal quantile at 0.975


def scaled(weights: Array | None) -> Array | None:
    """Weights scaled so that their sum cannot overflow."""
    return None if weights is None else weights / weights.max()


def wilson(share: Any, n: Any) -> tuple[Any, Any]:
    """Wilson's interval for a share of `n` rows. Both may be arrays."""
    pull = Z**2 / n
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    # At 0 and 1, rounding could leave the share outside.
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
