"""A confusion matrix as a heat map."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .._evaluate.report_layout import amount, label_names
from .._evaluate.reports import ClassificationReport
from .._input.schema import Array
from ._canvas import LITERAL, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 50
_MOST_CELLS = 200  # along a side, so that each is a few pixels wide
_MOST_WRITTEN = 40
_FONT = 10.0
_SMALLEST_FONT = 5.0
_CHARACTER = 0.64  # a digit's width, in font sizes
_POINTS = 72  # in an inch


def confusion(report: ClassificationReport, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the matrix of a classifier's `evaluate`, each cell shaded by its share of the true class.

    Parameters
    ----------
    report : ClassificationReport
        What `evaluate` gave.
    ax : matplotlib Axes or None
        Where to draw.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[at, at % 3] for at in range(20)], ["low"] * 10 + ["high"] * 10
    >>> model = rtree.DecisionTreeClassifier().fit(X, y)
    >>> rtree.plot.confusion(model.evaluate(X, y)).figure.savefig("confusion.png")
    """
    if not isinstance(report, ClassificationReport):
        raise TypeError(
            f"report must be what a classifier's evaluate(X, y) gives, got a {type(report).__name__}."
        )
    names = label_names(report.labels)
    n_labels = len(names)
    ticks = range(0, n_labels, math.ceil(n_labels / _MOST_TICKS))
    shown = [names[tick] for tick in ticks]
    name_length = max(map(len, shown)) * _CHARACTER

    side = min(max(0.45 * n_labels, 3.0), 8.0)
    margin = name_length * min(_FONT, 0.8 * side * _POINTS / len(ticks)) / _POINTS
    is_new = ax is None
    ax = axes_or_new(ax, (side + margin + 1.5, side + 0.75 * margin + 1.0))
    side = side if is_new else min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi

    shades, block = _shades(report)
    end = len(shades) * block - 0.5
    image = ax.imshow(shades, "Blues", vmin=0, vmax=1, interpolation="nearest", extent=(-0.5, end, end, -0.5))
    ax.set(xlim=(-0.5, n_labels - 0.5), ylim=(n_labels - 0.5, -0.5), xlabel="Predicted", ylabel="True")
    ax.grid(False)
    if is_new:  # the figure's size already makes cells about square, and a fixed aspect would clip labels
        ax.set_aspect("auto")
    meaning = "Share of the true class" + (f" (largest in each {block} by {block})" if block > 1 else "")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=meaning)
    low, high = report.accuracy_interval
    ax.set_title(f"Accuracy {report.accuracy:.3f} ({low:.3f} to {high:.3f})")

    pitch = side * _POINTS / len(ticks)
    font = min(_FONT, 0.8 * pitch)
    ax.set_xticks(ticks, shown, fontsize=font, **LITERAL)
    ax.set_yticks(ticks, shown, fontsize=font, **LITERAL)
    if name_length * font > 0.95 * pitch:
        for label in ax.get_xticklabels():
            label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    if n_labels <= _MOST_WRITTEN:
        _write_amounts(ax, report.confusion_matrix, shades, pitch)
    return ax


def _shades(report: ClassificationReport) -> tuple[Array, int]:
    """The image, and how many labels share a side of one cell. Plain resampling would drop mistakes."""
    block = math.ceil(len(report.labels) / _MOST_CELLS)
    shades = np.zeros((math.ceil(len(report.labels) / block),) * 2)
    np.maximum.at(shades, (report._true // block, report._predicted // block), report._shares_of_true)
    return shades, block


def _write_amounts(ax: "Axes", matrix: Array, shades: Array, pitch: float) -> None:
    """Write the counts in the cells if they fit. A large matrix omits zeros, so that mistakes stand out."""
    cells = np.argwhere((matrix > 0) | (len(matrix) <= 5))
    texts = [amount(matrix[row, column]) for row, column in cells]
    font = min(_FONT, 0.6 * pitch, 0.9 * pitch / (_CHARACTER * max(map(len, texts))))
    if font >= _SMALLEST_FONT:
        for (row, column), text in zip(cells, texts, strict=True):
            colour = "white" if shades[row, column] > 0.65 else "black"
            ax.text(column, row, text, color=colour, fontsize=font, ha="center", va="center", in_layout=False)
