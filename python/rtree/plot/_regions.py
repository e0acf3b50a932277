"""The rectangles into which a tree divides two features, under the points."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._estimators.single_tree import SingleTree
from .._evaluate.held_out import read_held_out
from .._export import palette
from .._export.conditions import EVERYTHING, Condition, column_name, walk
from .._export.description import Description
from .._export.formatting import is_quantity, number_text, value_text
from .._export.methods import describe_model
from .._export.shading import Shading, shading_of
from .._export.text_width import shortened
from .._input.encoder import Encoder
from .._input.messages import listing
from .._input.schema import Array, Column
from .._input.tables import column_of
from .._input.values import NUMERIC
from ._canvas import LITERAL, axes_or_new, separate_thousands

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.collections import PolyCollection

_MOST_TICKS = 30
_WIDEST_TITLE = 36  # in font sizes
_DAY = 86_400e6  # matplotlib counts dates in days
_MARKERS = "os^DvPX*"
_FEW_POINTS = 400  # that can all be large and opaque
_MOST_VECTOR_POINTS = 5000  # more would make an SVG or PDF slow to open
_LEGEND_MARKER = 7  # in points
_DARKEST_REGION = 0.38  # as a part of its colour's strength, so that points of that colour stand out
_JITTER = 0.3
_MOST_JITTERED_VALUES = 20


class _Scale(NamedTuple):
    """How one column lies along an axis."""

    feature: int
    column: Column
    places: Mapping[int, int]  # each level code's position on the axis
    unit: float
    points: Array
    low: float
    high: float

    def spans(self, condition: Condition) -> list[tuple[float, float]]:
        if self.column.kind != "category":
            low = self.low if condition.low is None else max(condition.low.at / self.unit, self.low)
            high = self.high if condition.high is None else min(condition.high.at / self.unit, self.high)
            return [(low, high)] if low < high else []
        spans: list[tuple[float, float]] = []
        for place in sorted(self.places[code] for code in condition.levels.members(self.column)):
            start = spans.pop()[0] if spans and spans[-1][1] == place - 0.5 else place - 0.5
            spans.append((start, place + 0.5))
        return spans


def regions(model: SingleTree, X: object, y: object, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows over the regions of a tree that has two columns, or splits on just two.

    A row is left out if either column has a missing value, an infinite value or an unseen level.

    Parameters
    ----------
    model : fitted single tree
        The tree to show.
    X, y
        The rows to draw, as in `fit`.
    ax : matplotlib Axes or None
        Where to draw.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[at, at % 3] for at in range(20)], ["low"] * 10 + ["high"] * 10
    >>> model = rtree.DecisionTreeClassifier().fit(X, y)
    >>> rtree.plot.regions(model, X, y).figure.savefig("regions.png")
    """
    tree = describe_model(model)
    features = _two_features(tree)
    fitted = model._fitted
    _, (targets, _, _), new_labels = read_held_out(fitted, fitted.encoder.encode(X), y, None)
    # The model's own encoder skips a column that it does not use.
    encoder = Encoder(tree.schema, features, handle_unknown="ignore", refuse_missing=False, owner="the model")
    table, _ = encoder.encode(X)
    if not isinstance(table, list | np.ndarray):
        raise TypeError("regions cannot draw a sparse matrix. Pass X.toarray().")
    columns = [column_of(table, feature) for feature in features]
    across, up = (
        _scale(tree, f, np.array(values, float)) for f, values in zip(features, columns, strict=True)
    )

    ax = axes_or_new(ax, (7.5, 5.2))
    rectangles, nodes = _rectangles(tree, across, up)
    ax.add_collection(rectangles, autolim=False)
    is_placed = np.isfinite(across.points) & np.isfinite(up.points)
    points, targets = np.column_stack([across.points, up.points])[is_placed], targets[is_placed]
    if tree.labels is None:
        _colour_values(ax, rectangles, tree.values[nodes, 0], points, targets)
    else:
        entries = _draw_classes(ax, tree, points, targets, len(new_labels[0]) > 0)
        _legend(ax, entries + _colour_classes(ax, tree, rectangles, nodes))
    ax.set(xlim=(across.low, across.high), ylim=(up.low, up.high))
    for axis, scale in ((ax.xaxis, across), (ax.yaxis, up)):
        axis.set_label_text(shortened(column_name(tree, scale.feature), _WIDEST_TITLE), **LITERAL)
        _mark(axis, scale)
        if is_quantity(tree.schema.name(scale.feature), scale.column):
            separate_thousands(axis)
    if left_out := int((~is_placed).sum()):
        ax.set_title(f"Not drawn: {left_out:,} of {len(is_placed):,} rows", loc="right", fontsize="small")
    return ax


def _two_features(tree: Description) -> list[int]:
    tested = sorted({split.division.feature for split in tree.splits()})
    if len(tested) > 2 or tree.schema.n_features < 2:
        names = listing([tree.schema.name(feature) for feature in tested or [0]])
        raise ValueError(f"regions draws two columns, but this tree has {names}. Fit one on two columns.")
    spare = [feature for feature in (0, 1) if feature not in tested]
    return sorted([*tested, *spare][:2])


def _scale(tree: Description, feature: int, values: Array) -> _Scale:
    column = tree.schema.column(feature)
    if column.kind == "category":
        places = {code: place for place, code in enumerate(column.order or range(len(column.levels)))}
        points = np.array([places.get(code, math.nan) for code in values.tolist()], float)
        return _Scale(
            feature, column, places, 1.0, _jittered(points, feature), -0.5, max(len(places), 1) - 0.5
        )
    unit = _DAY if column.kind in ("date", "datetime", "zoned_datetime") else 1.0
    points = _jittered(values, feature) if _is_piled_up(tree, feature, values) else values / unit
    finite = points[np.isfinite(points)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    room = 0.05 * high - 0.05 * low or max(0.5, abs(low) * 1e-6)
    return _Scale(feature, column, {}, unit, points, low - room, high + room)


def _jittered(points: Array, seed: int) -> Array:
    return points + np.random.default_rng(seed).uniform(-_JITTER, _JITTER, len(points))


def _is_piled_up(tree: Description, feature: int, values: Array) -> bool:
    """Whether many rows share a few whole numbers, and jitter would take none across a threshold."""
    if len(values) <= _FEW_POINTS or tree.schema.column(feature).kind not in NUMERIC:
        return False
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) > _MOST_JITTERED_VALUES or (distinct % 1).any():
        return False
    cuts = (split.division.cut for split in tree.splits() if split.division.feature == feature)
    return all((abs(distinct - cut.at) > _JITTER).all() for cut in cuts if cut is not None)


def _rectangles(tree: Description, across: _Scale, up: _Scale) -> "tuple[PolyCollection, list[int]]":
    """The rectangles of the regions, and the node that each belongs to."""
    from matplotlib.collections import PolyCollection

    corners, nodes = [], []
    for visit in walk(tree):
        if tree.split(visit.node) is None or (visit.branch and visit.branch.stops):
            heights = up.spans(visit.path.get(up.feature, EVERYTHING))
            for left, right in across.spans(visit.path.get(across.feature, EVERYTHING)):
                corners += [[(left, low), (right, low), (right, high), (left, high)] for low, high in heights]
                nodes += [visit.node] * len(heights)
    return PolyCollection(corners, edgecolors=palette.FAINT, linewidths=0.6), nodes


def _scatter(ax: "Axes", points: Array, colour: Array | str, n_in_all: int, **style: Any) -> Any:
    """The more points there are, the smaller they are, so that the regions show between them."""
    size = max(3.0, 24 * math.sqrt(_FEW_POINTS / max(len(points), n_in_all / 4, _FEW_POINTS)))
    is_many = n_in_all > _MOST_VECTOR_POINTS
    return ax.scatter(points[:, 0], points[:, 1], size, colour, rasterized=is_many, **style)


def _colour_values(ax: "Axes", rectangles: "PolyCollection", values: Array, points: Array, y: Array) -> None:
    # Among many rows, a few extreme targets would take most of the colours.
    usual = np.quantile(y, [0.01, 0.99], method="nearest") if len(y) > _FEW_POINTS else y
    both = np.concatenate([values, usual])
    low, high = (both.min(), both.max()) if both.size else (0.0, 1.0)
    rectangles.set(array=values, cmap="viridis", clim=(low, high), alpha=_DARKEST_REGION)
    dots = _scatter(ax, points, y, len(y), cmap="viridis", vmin=low, vmax=high, linewidths=0)
    beyond = ("neither", "min", "max", "both")[int((y < low).any()) + 2 * int((y > high).any())]
    bar = ax.figure.colorbar(dots, ax=ax, label="Value (pale for regions)", extend=beyond, aspect=14).ax
    bar.axvspan(0, 0.5, facecolor=palette.PAPER, alpha=1 - _DARKEST_REGION, linewidth=0, zorder=2)
    separate_thousands(bar.yaxis)


def _draw_classes(
    ax: "Axes", tree: Description, points: Array, codes: Array, has_new_labels: bool
) -> "list[tuple[Artist, str]]":
    """Gives the legend's entries, whose markers are large and opaque however small the points are."""
    from matplotlib.lines import Line2D

    assert tree.labels is not None
    colours = palette.class_colours(tree)
    named = [code for code, colour in enumerate(colours) if colour != palette.OTHER]
    groups = [
        (codes == code, colours[code], marker, shortened(value_text(tree.labels[code])))
        for code, marker in zip(named, _MARKERS, strict=False)
    ]
    if has_new_labels or len(named) < len(colours):
        groups.append((~np.isin(codes, named), palette.OTHER, "h", "other classes"))
    entries: list[tuple[Artist, str]] = []
    for rows, colour, marker, name in groups:
        count = int(rows.sum())
        edge = palette.darkened(colour)  # which sets a point off from a region of its own colour
        alpha = 1.0 if count <= 2 * _FEW_POINTS else 0.55
        on_top = 2 - count / max(len(codes), 1) / 2  # or a common class would bury a rare one
        style = {"edgecolors": edge, "linewidths": 0.3, "alpha": alpha, "zorder": on_top}
        _scatter(ax, points[rows], colour, len(codes), marker=marker, **style)
        key = Line2D([], [], color=colour, marker=marker, ms=_LEGEND_MARKER, mec=edge, mew=0.5, ls="")
        entries.append((key, name))
    return entries


def _colour_classes(
    ax: "Axes", tree: Description, rectangles: "PolyCollection", nodes: list[int]
) -> "list[tuple[Artist, str]]":
    """Fill the regions by rate if there are two classes, and else by label. Gives the legend's entries."""
    from matplotlib.patches import Patch

    shading = shading_of(tree, nodes)
    if shading is None:
        colours = palette.class_colours(tree)
        rectangles.set_facecolor([palette.tint(colours[tree.predicted[node]], 0.25) for node in nodes])
        return []
    shading = shading._replace(darkest=_DARKEST_REGION)
    rectangles.set_facecolor([shading.fill(float(tree.values[node, shading.column])) for node in nodes])
    scale = [(Patch(fc=fill, ec=palette.FAINT, lw=0.6), text) for fill, text in shading.legend()]
    return [
        *_hatch(ax, tree, shading, rectangles, nodes),
        (Patch(visible=False), f"{shading.subject}:"),
        *scale,
    ]


def _hatch(
    ax: "Axes", tree: Description, shading: Shading, rectangles: "PolyCollection", nodes: list[int]
) -> "list[tuple[Artist, str]]":
    """Mark the regions that predict the shaded class, which their rate alone does not tell."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    assert tree.labels is not None
    paths = zip(rectangles.get_paths(), nodes, strict=True)
    chosen = [path for path, node in paths if tree.predicted[node] == shading.column]
    if not chosen:
        return []
    lines = PathPatch(Path.make_compound_path(*chosen), fill=False, hatch="//", ec=palette.OTHER, lw=0)
    return [(ax.add_artist(lines), f"predicts {shortened(value_text(tree.labels[shading.column]))}")]


def _legend(ax: "Axes", entries: "list[tuple[Artist, str]]") -> None:
    handles = [handle for handle, _ in entries]
    # Names are set afterwards, since a legend skips one that starts with an underscore.
    legend = ax.legend(handles, ["-"] * len(entries), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **LITERAL)


def _mark(axis: "Axis", scale: _Scale) -> None:
    from matplotlib import dates

    kind = scale.column.kind
    if kind == "category":
        shown = list(scale.places)[:: math.ceil(len(scale.places) / _MOST_TICKS) or 1]
        names = [shortened(value_text(scale.column.levels[code])) for code in shown]
        is_crowded = axis is axis.axes.xaxis and len(names) * max(map(len, names), default=0) > 60
        axis.set_ticks([scale.places[code] for code in shown], names, rotation=90 * is_crowded, **LITERAL)
    elif kind == "boolean":
        axis.set_ticks([0, 1], ["false", "true"])
    elif scale.unit == _DAY:
        locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif kind != "number":
        axis.set_major_formatter(lambda tick, _: number_text(round(tick), kind))
