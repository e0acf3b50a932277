"""The one place where Python chooses a class from probabilities. `predict` chooses in the core.

The SQL, Python and ONNX exports write this rule in their own languages, using `TIED`.
"""

from .._input.schema import Array

# A share of at least `TIED` times the largest is tied with it, as in the core.
TIED = 1 - 1e-12


def choose_classes(shares: Array, *, tied: float = TIED) -> Array:
    """The position along axis 1 of the first share that is at least `tied` times the largest."""
    codes: Array = (shares >= shares.max(axis=1, keepdims=True) * tied).argmax(axis=1)
    return codes
