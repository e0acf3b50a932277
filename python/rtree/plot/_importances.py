"""Feature importances as bars."""

from typing import TYPE_CHECKING

import numpy as np

from .._estimators.base import Estimator
from .._export.formatting import percent, printable
from .._export.text_width import shortened
from ._canvas import BLUE, LITERAL, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 25


def importances(model: Estimator, *, ax: "Axes | None" = None) -> "Axes":
    """Draw `feature_importances_`, largest first. Past 25 columns, the smallest share one bar.

    Parameters
    ----------
    model : fitted estimator
        A tree, a forest or a booster.
    ax : matplotlib Axes or None
        Where to draw.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[at, at % 3] for at in range(20)], ["low"] * 10 + ["high"] * 10
    >>> model = rtree.DecisionTreeClassifier().fit(X, y)
    >>> rtree.plot.importances(model).figure.savefig("importances.png")
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"model must be an estimator of rtree, got a {type(model).__name__}.")
    shares, schema = model.feature_importances_, model._fitted.schema
    order = np.argsort(-shares, kind="stable").tolist()
    shown = order if len(order) <= _MOST_BARS else order[: _MOST_BARS - 1]
    names = [shortened(printable(schema.name(index))) for index in shown]
    lengths = shares[shown].tolist()
    if rest := order[len(shown) :]:
        names.append(f"{len(rest):,} other columns")
        lengths.append(shares[rest].sum())

    ax = axes_or_new(ax, (7.0, 1.0 + 0.28 * len(names)))
    bars = ax.barh(range(len(names)), lengths, color=[BLUE] * len(shown) + ["grey"] * bool(rest))
    ax.bar_label(bars, list(map(percent, lengths)), padding=3, fontsize="small", **LITERAL)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set(xlim=(0, 1.15 * max(lengths) or 1), ylim=(len(names) - 0.4, -0.6), xlabel="Importance")
    return ax
