"""The scale on which a picture shades nodes: by value, or by the rate of the rarer of two classes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from . import palette
from .description import Description
from .formatting import separated, value_text
from .node_text import value_number
from .text_width import shortened

# The lightest shade is not white, which is for a node without rows. The darkest still takes black text.
_LIGHTEST, _DARKEST = 0.05, 0.6
_MOST_STEPS = 5


class Shading(NamedTuple):
    subject: str
    colour: str
    column: int  # of the tree's `values`
    ticks: Sequence[tuple[float, str]]  # values and their texts, from one end of the scale to the other
    darkest: float = _DARKEST

    def position(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last. Values are halved to avoid overflow."""
        low, high = self.ticks[0][0] / 2, self.ticks[-1][0] / 2
        return min(max((value / 2 - low) / (high - low), 0.0), 1.0) if high > low else 1.0

    def fill(self, value: float) -> str:
        return palette.tint(self.colour, _LIGHTEST + (self.darkest - _LIGHTEST) * self.position(value))

    def legend(self) -> list[tuple[str, str]]:
        return [(self.fill(value), text) for value, text in self.ticks]


def shading_of(tree: Description, nodes: Sequence[int]) -> Shading | None:
    """A scale that spans these nodes, so that low rates still differ. A classifier needs two classes."""
    if tree.labels is None:
        values = tree.values[list(nodes) or [0], 0]
        low, high = float(values.min()), float(values.max())
        ends = sorted({low, low / 2 + high / 2, high})
        return Shading("value", palette.VALUE, 0, [(end, separated(value_number(tree, end))) for end in ends])
    if len(tree.labels) != 2:
        return None
    # By rows, since class weights are often chosen to make the classes equal.
    first, second = tree.tree.class_counts(0)[0]
    rarer = 0 if first < second else 1
    subject = f"rate of {shortened(value_text(tree.labels[rarer]))}" + ", by weight" * tree.is_weighted
    ticks = _rate_ticks(float(tree.values[list(nodes), rarer].max(initial=0.0)))
    return Shading(subject, palette.class_colours(tree)[rarer], rarer, ticks)


def _rate_ticks(highest: float) -> list[tuple[float, str]]:
    """Round rates, from 0 to the first that is at least `highest`."""
    top = max(round(100 * highest, 9), 0.001) if highest else 100
    unit = 10.0 ** math.floor(math.log10(top / _MOST_STEPS))
    step = next(unit * factor for factor in (1, 2, 5, 10) if top <= unit * factor * _MOST_STEPS)
    return [(n * step / 100, f"{n * step:g}%") for n in range(math.ceil(round(top / step, 9)) + 1)]
