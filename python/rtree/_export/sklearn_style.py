"""scikit-learn's `export_text` and `plot_tree`, over this package's text and layout."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .. import _checks
from .chart import Style, make_chart
from .description import Description
from .layout import Drawing, Text, lay_out
from .methods import describe_model
from .node_text import prediction_text
from .palette import LINE
from .text import indented

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_POINTS = 72  # in an inch
_BODY_SIZE = 11  # of the layout's ordinary text, which `fontsize` sets


def export_text(
    decision_tree: object,
    *,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | None = None,
    max_depth: int | None = 10,
    spacing: int | None = 3,
    decimals: int | None = 2,
    show_weights: bool = False,
) -> str:
    """The tree as indented text, with the arguments of `sklearn.tree.export_text`.

    Parameters
    ----------
    decision_tree : fitted single tree
        The tree to show.
    feature_names, class_names : iterable or None
        Names in place of the fitted ones.
    max_depth : int or None
        Deeper nodes are left out.
    spacing : int
        The width of each indent.
    decimals : int
        Rounds values and weights. It does not round thresholds.
    show_weights : bool
        Whether a leaf lists the weight of each class.

    Examples
    --------
    >>> import rtree
    >>> model = rtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> rtree.export_text(model, feature_names=["size"]).splitlines()[:2]
    ['|--- size <= 5 or missing', '|   |--- class: low']
    """
    tree = _renamed(describe_model(decision_tree), feature_names, class_names)
    depth = _checks.count_or_none("max_depth", max_depth, 0)
    spacing = 3 if spacing is None else _checks.count("spacing", spacing, 1)
    places = 2 if decimals is None else _checks.count("decimals", decimals, 0)
    show_weights = _checks.flag("show_weights", show_weights)

    def outcome(node: int) -> str:
        mark = " (constrained)" * tree.constrained[node]
        if tree.labels is None:
            return f"[{tree.prediction(node):.{places}f}]{mark}"
        if not show_weights:
            return prediction_text(tree, node) + mark
        weights = ", ".join(f"{weight:.{places}f}" for weight in tree.tree.class_counts(node)[1])
        return f"{prediction_text(tree, node)}{mark}  weights: [{weights}]"

    # scikit-learn prints the branches of the nodes at max_depth too.
    return indented(tree, outcome, None if depth is None else depth + 1, spacing)


def plot_tree(
    decision_tree: object,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: "Axes | None" = None,
    fontsize: float | None = None,
    fill_colors: Iterable[Any] | None = None,
) -> "list[Annotation]":
    """Draw the flowchart with matplotlib, with the arguments of `sklearn.tree.plot_tree`.

    Gives the title of each node that is drawn, in preorder.

    Parameters
    ----------
    decision_tree : fitted single tree
        The tree to show.
    feature_names, class_names : iterable or None
        Names in place of the fitted ones.
    max_depth : int or None
        Deeper nodes are left out.
    label : "all", "root" or "none"
        Which nodes name their figures.
    filled, rounded : bool
        Whether nodes are coloured by their prediction, and have round corners.
    impurity, node_ids, proportion : bool
        Whether to show the impurity, the node's id, and shares in place of counts.
    precision : int or None
        The digits of the figures.
    ax : matplotlib Axes or None
        Where to draw.
    fontsize : float or None
        None fits the text to the Axes.
    fill_colors : iterable or None
        A colour for each class.

    Examples
    --------
    >>> import rtree
    >>> model = rtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> len(rtree.plot_tree(model, filled=True))
    3
    """
    names = None if isinstance(class_names, bool) else class_names
    tree = _renamed(describe_model(decision_tree), feature_names, names)
    style = Style(
        _checks.flag("impurity", impurity),
        _checks.flag("proportion", proportion),
        _checks.flag("filled", filled),
        _checks.choice("label", label, ("all", "root", "none")),
        3 if precision is None else _checks.count("precision", precision, 0),
        _colours(tree, fill_colors) if filled else None,
    )
    chart = make_chart(tree, tree.tree.depth if max_depth is None else max_depth, style)
    drawing = lay_out(chart, _checks.flag("node_ids", node_ids))
    size = None if fontsize is None else _checks.amount("fontsize", fontsize)
    corner = 7 * _checks.flag("rounded", rounded)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    return _draw(ax, drawing, corner, size)


def _renamed(
    tree: Description, feature_names: Iterable[object] | None, class_names: Iterable[object] | None
) -> Description:
    schema, labels = tree.schema, tree.labels
    if feature_names is not None:
        schema = schema._replace(
            names=tuple(map(str, _one_each("feature_names", feature_names, schema.n_features)))
        )
    if class_names is not None and labels is not None:
        labels = list(map(str, _one_each("class_names", class_names, len(labels))))
    return Description(tree.statistics, schema, labels, tree.policy)


def _one_each(name: str, given: object, count: int) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise _checks.invalid(name, given, f"a list of {count} items")
    items = list(given)
    if len(items) != count:
        raise ValueError(f"{name} must contain {count} elements, got {len(items)}.")
    return items


def _colours(tree: Description, fill_colors: Iterable[Any] | None) -> list[str] | None:
    if fill_colors is None or tree.labels is None:
        return None
    from matplotlib.colors import to_hex

    return [to_hex(colour) for colour in _one_each("fill_colors", fill_colors, len(tree.labels))]


def _draw(ax: "Axes", drawing: Drawing, corner: float, fontsize: float | None) -> "list[Annotation]":
    from matplotlib.collections import LineCollection, PatchCollection
    from matplotlib.patches import FancyBboxPatch, Rectangle

    ax.clear()
    ax.set_axis_off()
    ax.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    fitting = min(ax.bbox.width / drawing.width, ax.bbox.height / drawing.height) * _POINTS / ax.figure.dpi
    # A little under, since a figure's layout may still shrink the Axes.
    scale = 0.95 * fitting if fontsize is None else fontsize / _BODY_SIZE
    stroke = min(1.0, fitting)

    def write(text: Text) -> "Annotation":
        return ax.annotate(
            text.text,
            (text.x, text.y),
            fontsize=text.size * scale,
            color=text.colour,
            fontweight="bold" if text.bold else "normal",
            horizontalalignment="right" if text.is_right_aligned else "left",
            parse_math=False,
            usetex=False,
        )

    shape = f"round,pad=0,rounding_size={corner}" if corner else "square,pad=0"
    for node in drawing.nodes:
        x, y, width, height, fill = node.frame
        dashes = "--" if node.card.is_cut else "-"
        ax.add_patch(FancyBboxPatch((x, y), width, height, shape, fc=fill, ec=LINE, lw=stroke, ls=dashes))
    boxes = [*drawing.swatches, *(box for node in drawing.nodes for box in node.bar)]
    patches = [Rectangle((box.x, box.y), box.width, box.height) for box in boxes]
    ax.add_collection(PatchCollection(patches, facecolors=[box.fill for box in boxes], linewidths=0), False)
    edges = [node.edge for node in drawing.nodes if node.edge]
    ax.add_collection(LineCollection(edges, colors=LINE, linewidths=stroke), False)
    for text in [
        *drawing.captions,
        *(text for node in drawing.nodes for text in node.texts[1:] + node.labels),
    ]:
        write(text)
    return [write(node.texts[0]) for node in drawing.nodes]
