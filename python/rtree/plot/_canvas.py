"""What every picture shares: its Axes, its colours, and how it writes a user's words."""

from typing import TYPE_CHECKING, Any

from .._checks import optional_import

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# From Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE = "#0072B2"
VERMILION = "#D55E00"

# Text properties under which a label such as "$5 to $10" is not typeset.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    """`ax`, or those of a new pyplot figure of this size in inches."""
    if ax is None:
        advice = "rtree.plot needs matplotlib. Install the `plot` extra: pip install 'rtree-learn[plot]'"
        figure = optional_import("matplotlib.pyplot", advice).figure(figsize=size, layout="constrained")
        ax = figure.add_subplot()
    return ax


def separate_thousands(axis: "Axis") -> None:
    """Write large ticks in full with separators, and not as multiples of a power of ten."""
    if 1e4 <= max(map(abs, axis.get_view_interval())) < 1e12:
        axis.set_major_formatter(lambda tick, _: f"{round(tick, 6) + 0.0:,.15g}")
        if axis is axis.axes.xaxis:  # where they are side by side
            axis.axes.locator_params("x", nbins=5)
