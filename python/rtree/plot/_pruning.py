"""Cross-validated error and tree size along the pruning path."""

import math
import sys
from typing import TYPE_CHECKING

import numpy as np

from .._estimators.cart import Cart
from .._input.schema import Array
from .._model.fitted import CV_COLUMNS
from ._canvas import BLUE, VERMILION, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_LINEAR = 30  # the ratio of the largest value to the smallest
_MOST_DECADES = 15


def pruning(model: Cart, *, ax: "Axes | None" = None) -> "Axes":
    """Draw `cv_table_` and mark `ccp_alpha_`. The Axes given back hold the error, and a twin the leaves.

    Parameters
    ----------
    model : fitted CART tree
        Its `ccp_alpha` must have been "cv" or "1se".
    ax : matplotlib Axes or None
        Where to draw.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[at, at % 3] for at in range(20)], ["low"] * 10 + ["high"] * 10
    >>> model = rtree.DecisionTreeClassifier(ccp_alpha="cv").fit(X, y)
    >>> rtree.plot.pruning(model).figure.savefig("pruning.png")
    """
    alphas, n_leaves, errors, margins = _read_table(model)
    chosen = np.flatnonzero(alphas == model.ccp_alpha_)[-1]
    best = np.flatnonzero(errors == errors.min())[-1]
    ax = axes_or_new(ax, (7.5, 4.8))

    # Each tree holds from its alpha until the next, and the root alone from then on.
    edges = np.append(alphas, _scale_alphas(ax, alphas))

    def steps(values: Array) -> tuple[Array, Array]:
        return np.repeat(edges, 2)[1:-1], np.repeat(values, 2)

    (curve,) = ax.plot(*steps(errors), color=BLUE, label="Error, with its standard error")
    band = (*steps(np.maximum(errors - margins, 0)), steps(errors + margins)[1])
    ax.fill_between(*band, color=BLUE, alpha=0.2, linewidth=0)
    limit = ax.axhline(
        errors[best] + margins[best], color="grey", linestyle=":", label="Least error + 1 standard error"
    )
    leaves = f"{n_leaves[chosen]:,} {'leaf' if n_leaves[chosen] == 1 else 'leaves'}"
    ax.axvline(alphas[chosen], color="black", linewidth=0.8)
    label = f"Chosen: alpha {alphas[chosen]:.3g}, {leaves}"
    (mark,) = ax.plot(alphas[chosen], errors[chosen], "o", color="black", clip_on=False, label=label)
    if errors.max() > _WIDEST_LINEAR * errors.min() > 0:
        ax.set_yscale("log", nonpositive="clip")
    elif not errors.any():
        ax.set_ylim(0, 1)
    ax.set_ylabel(f"Cross-validated {_name_of_loss(model)}", color=BLUE)
    ax.set_xlabel("ccp_alpha")

    size = _draw_leaves(ax, *steps(n_leaves)).lines[0]
    ax.legend(
        handles=[curve, limit, size, mark],
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        frameon=False,
        fontsize="small",
    )
    if title := ax.get_title():
        ax.set_title(title, pad=40)  # above the legend
    return ax


def _name_of_loss(model: Cart) -> str:
    fitted = model._fitted
    if not fitted.target_classes:
        return "loss"
    if fitted.record.cv_metric == "brier":
        return "Brier score"
    return "misclassification rate" if fitted.record.costs is None else "cost"


def _read_table(model: Cart) -> list[Array]:
    if not isinstance(model, Cart):
        raise TypeError(
            "model must be a DecisionTreeClassifier or DecisionTreeRegressor of rtree, "
            f"got a {type(model).__name__}."
        )
    table = model._fitted.record.cv_table
    if table is None:
        raise ValueError("This model has no cv_table_ to draw. Fit it with ccp_alpha='cv' or '1se'.")
    columns = [table[name] for name in CV_COLUMNS]
    if not np.isfinite(columns).all() or not np.diff(table["alpha"]).all():
        raise ValueError("This model's squared errors are too large or small to draw. Rescale the target.")
    return columns


def _scale_alphas(ax: "Axes", alphas: Array) -> float:
    """A logarithmic axis that still has a place for 0. Gives its end."""
    # Splits that gain nothing have the least positive alpha, which is no guide to the scale.
    real = alphas[alphas > sys.float_info.min]
    end = 2 * float(real[-1]) if real.size else 1.0
    if real.size:
        first = max(math.floor(math.log10(real[0])), math.floor(math.log10(end)) - _MOST_DECADES)
        last = math.floor(math.log10(end))
        stride = 1 + (last - first) // 8
        ax.set_xscale("symlog", linthresh=10.0**first, linscale=0.5 * stride)
        ax.set_xticks([0, *10.0 ** np.arange(first, last + 1, stride)])
    ax.set_xlim(0, end)
    return end


def _draw_leaves(ax: "Axes", alphas: Array, n_leaves: Array) -> "Axes":
    from matplotlib.ticker import MaxNLocator

    twin = ax.twinx()
    twin.plot(alphas, n_leaves, color=VERMILION, linestyle="--", linewidth=1.2, label="Leaves")
    twin.set_ylabel("Leaves", color=VERMILION)
    twin.grid(False)
    if n_leaves[0] > _WIDEST_LINEAR:
        twin.set_yscale("log")
    else:
        twin.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    twin.yaxis.set_major_formatter("{x:,.0f}")
    if ax.figure.gca() is twin:  # so that pyplot's calls still reach the Axes that are given back
        ax.figure.sca(ax)
    return twin
