"""Each leaf's rate and its interval, beside its training rate."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .._evaluate.report_layout import amount
from .._evaluate.segments import SegmentReport
from .._export.formatting import percent
from ._canvas import BLUE, LITERAL, VERMILION, axes_or_new, separate_thousands

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 40


def segments(report: SegmentReport, ax: "Axes | None" = None) -> "Axes":
    """Draw what a tree's `segments` gave, in its order. Of more than 40 leaves, the largest are drawn.

    Parameters
    ----------
    report : SegmentReport
        What `segments` gave.
    ax : matplotlib Axes or None
        Where to draw.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[at, at % 3] for at in range(20)], ["low"] * 10 + ["high"] * 10
    >>> model = rtree.DecisionTreeClassifier().fit(X, y)
    >>> rtree.plot.segments(model.segments(X, y)).figure.savefig("segments.png")
    """
    if not isinstance(report, SegmentReport):
        raise TypeError(f"report must be the result of a tree's segments, got a {type(report).__name__}.")
    shown = np.sort(np.argsort(-report.share, kind="stable")[:_MOST_LINES])
    places = np.arange(len(shown))
    ax = axes_or_new(ax, (7.5, 1.6 + 0.28 * len(shown)))

    if not math.isnan(report._overall):
        rate = report.rate[shown]
        reach = np.abs([rate - report.low[shown], report.high[shown] - rate])
        ax.errorbar(rate, places, xerr=reach, fmt="o", color=BLUE, label="These rows, with a 95% interval")
        ax.axvline(report._overall, color="grey", linestyle=":", label="All these rows")
    if not np.isnan(report.train_rate).all():
        ax.plot(
            report.train_rate[shown],
            places,
            "D",
            color=VERMILION,
            mfc="none",
            zorder=3,
            label="Training rows",
        )

    names = [f"#{report.leaf[at]}: {percent(report.share[at])} ({amount(report.rows[at])})" for at in shown]
    ax.set_yticks(places, names)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    largest = f"\n(the {len(shown)} largest of {len(report.leaf):,})" * (len(shown) < len(report.leaf))
    ax.set_ylabel(f"Leaf: share (rows){largest}")
    ax.set_xlabel(report._subject[0].upper() + report._subject[1:], **LITERAL)
    if report._label is None:
        separate_thousands(ax.xaxis)
    else:
        ax.xaxis.set_major_formatter(lambda tick, _: f"{100 * tick:.4g}%")
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
    if title := ax.get_title():
        ax.set_title(title, pad=24)  # above the legend
    return ax
