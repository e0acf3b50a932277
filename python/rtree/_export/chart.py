"""What a flowchart says: a card for each node, and a legend. SVG, HTML, DOT and matplotlib all draw it."""

from collections.abc import Sequence
from typing import NamedTuple

from .._checks import count_or_none
from . import palette
from .conditions import UNSEEN_NOTE, Visit, column_name, edge_phrase, visits_below
from .description import Description
from .formatting import amount, counted, is_quantity, separated, value_text
from .missing_routes import UNUSED_ROUTES_NOTE, edge_route, split_notes, unused_route
from .node_figures import NO_ROWS, ClassLine, class_table, rows_text, weight_text
from .node_text import by_class, constraint_text, hidden_text, prediction_text
from .shading import shading_of

# What a picture shows when no depth is given.
_MOST_ENDS = 32
_MOST_DEPTH = 6
_MOST_BRANCHES = 24
_MOST_COUNTS = 20  # classes in a tooltip


class Style(NamedTuple):
    impurity: bool = False
    proportion: bool = True  # percentages, and not counts
    filled: bool = True
    captions: str = "all"  # the cards whose figures are named: "all", "root" or "none"
    decimals: int | None = None
    colours: Sequence[str] | None = None


class Card(NamedTuple):
    node: int | None  # None for one that stands for branches left out
    parent: int | None  # a position among the cards
    depth: int
    title: str  # the column that is tested, or the prediction
    edge: str = ""  # what a known value must be to get here
    route: str = ""  # how missing values get here
    condition: str = ""  # `edge` and `route` together, unshortened
    figures: Sequence[str] = ()
    classes: Sequence[ClassLine] = ()
    notes: Sequence[str] = ()
    bar: Sequence[tuple[str, float]] = ()  # colours, each with its part of the length
    fill: str = palette.PAPER
    outline: str = palette.LINE
    is_leaf: bool = False
    is_cut: bool = False
    n_levels: int = 0  # how many levels `edge` lists
    counts: str = ""  # the rows of each class
    unused_route: str = ""  # where a missing value would go, at a split that never had one

    @property
    def tooltip(self) -> list[str]:
        """In full what the card had to shorten, and what it leaves out."""
        return list(filter(None, [self.condition, self.title, self.counts, self.unused_route]))

    @property
    def note_colour(self) -> str:
        return palette.legible(palette.FAINT if self.is_cut else palette.MISSING, self.fill)

    @property
    def faint_colour(self) -> str:
        return palette.legible(palette.FAINT, self.fill)


class Chart(NamedTuple):
    cards: list[Card]  # in preorder
    legend: list[tuple[str, str]]  # colours and their meanings
    scale_title: str
    scale: list[tuple[str, str]]  # fills, each with the rate or value that it stands for
    notes: list[str]


def make_chart(tree: Description, max_depth: object, style: Style | None = None) -> Chart:
    """Without a `max_depth`, as much of the tree as stays legible."""
    depth = count_or_none("max_depth", max_depth, 0)
    last = legible_depth(tree) if depth is None else depth
    shown = _shown(tree, last, is_narrowed=depth is None)
    nodes = [visit.node for visit, _ in shown if isinstance(visit, Visit)]
    writer = _Writer(tree, style or Style(), nodes)
    cards = [
        writer.card(each, parent, is_cut=each.depth == last) if isinstance(each, Visit) else each
        for each, parent in shown
    ]
    notes = _notes(tree, nodes, last) + [UNUSED_ROUTES_NOTE] * any(card.unused_route for card in cards)
    return Chart(cards, writer.legend(), *writer.scale(), notes)


def _shown(tree: Description, last: int, is_narrowed: bool) -> list[tuple[Visit | Card, int | None]]:
    """In preorder, each node or card for branches left out, with the position of its parent."""
    shown: list[tuple[Visit | Card, int | None]] = []
    waiting: list[tuple[Visit | Card, int | None]] = [(Visit(0, 0, None, None, {}, {}), None)]
    while waiting:
        position = len(shown)
        shown.append(waiting.pop())
        visit, _ = shown[position]
        if isinstance(visit, Visit) and visit.depth < last:
            below = [each for each in visits_below(tree, visit) if each.node != visit.node]
            if is_narrowed and len(below) > _MOST_BRANCHES:
                below.sort(key=lambda each: -tree.weights[each.node])
                below, rest = sorted(below[: _MOST_BRANCHES - 1]), below[_MOST_BRANCHES - 1 :]
                waiting.append((_left_out(tree, rest, position), position))
            waiting += [(each, position) for each in reversed(below)]
    return shown


def legible_depth(tree: Description) -> int:
    nodes, n_ends = [0], 1
    for depth in range(_MOST_DEPTH):
        families = [children for node in nodes if (children := tree.children(node))]
        n_ends += sum(min(len(children), _MOST_BRANCHES) - 1 for children in families)
        if n_ends > _MOST_ENDS:
            return depth
        nodes = [child for children in families for child in children]
    return _MOST_DEPTH


def _left_out(tree: Description, visits: list[Visit], parent: int) -> Card:
    rows = rows_text(tree, sum(tree.rows[visit.node] for visit in visits))
    title = f"{len(visits):,} more branches"
    return Card(None, parent, visits[0].depth, title, "smaller levels", figures=[rows], is_cut=True)


def _notes(tree: Description, shown: list[int], depth: int) -> list[str]:
    notes = []
    if hidden := tree.tree.node_count - len(shown):
        cut = f"Cut at depth {depth} of {tree.tree.depth}: " if depth < tree.tree.depth else ""
        notes.append(f"{cut}{hidden:,} of {tree.tree.node_count:,} nodes are hidden. Set max_depth for more.")
    if any(split.division.kind == "subset" for split in filter(None, map(tree.split, shown))):
        notes.append(UNSEEN_NOTE)
    if tree.labels is None:
        return notes
    if tree.is_weighted:
        notes.append("Bars and predictions go by weight, not by rows.")
    leaves = (node for node in shown if tree.split(node) is None)
    if any(tree.values[node, tree.predicted[node]] < tree.values[node].max() - 1e-9 for node in leaves):
        notes.append("Some leaves predict a class other than their most likely one, because it costs less.")
    return notes


def with_separators(tree: Description, feature: int, test: str) -> str:
    """What is asked of a column, without its name, with separators if it is a quantity."""
    return separated(test) if is_quantity(tree.schema.name(feature), tree.schema.column(feature)) else test


class _Writer:
    def __init__(self, tree: Description, style: Style, nodes: list[int]) -> None:
        self._tree = tree
        self._style = style
        self._colours = [] if tree.labels is None else style.colours or palette.class_colours(tree)
        # Colours that the caller chose stand for classes, and not for a rate.
        self._shading = None if style.colours else shading_of(tree, nodes)
        self._places = 1 if style.decimals is None else max(style.decimals - 2, 0)  # of a percentage

    def card(self, visit: Visit, parent: int | None, is_cut: bool) -> Card:
        tree, node = self._tree, visit.node
        card = Card(node, parent, visit.depth, "", figures=self._figures(node))
        if tree.rows[node]:
            card = card._replace(bar=self._bar(node), fill=self._fill(node))
            if tree.labels is not None:
                counts = by_class(tree, tree.tree.class_counts(node)[0], _MOST_COUNTS)
                card = card._replace(classes=self._classes(node), counts=f"Rows: {counts}")
        if visit.branch is not None:
            words = edge_phrase(tree, visit)
            edge = with_separators(tree, visit.branch.tests[0].feature, words.known)
            route = edge_route(tree, visit, words)
            card = card._replace(edge=edge, route=route, condition=words.whole, n_levels=words.n_levels)
        split = tree.split(node)
        if split is None:
            outline = palette.LINE if tree.labels is None else self._colours[tree.predicted[node]]
            return card._replace(title=self._prediction(node), outline=outline, is_leaf=True)
        card = card._replace(title=column_name(tree, split.division.feature) + "?")
        if is_cut:
            return card._replace(notes=[hidden_text(tree, node)], is_cut=True)
        notes = split_notes(tree, node, split, self._prediction(node))
        return card._replace(notes=notes, unused_route=unused_route(tree, visit, split))

    def legend(self) -> list[tuple[str, str]]:
        tree = self._tree
        if tree.labels is None:
            return []
        named = zip(self._colours, map(value_text, tree.labels), strict=True)
        legend = [(colour, name) for colour, name in named if colour != palette.OTHER]
        others = len(tree.labels) - len(legend)
        return (
            [*legend, (palette.OTHER, counted(others, "other class", "other classes"))] if others else legend
        )

    def scale(self) -> tuple[str, list[tuple[str, str]]]:
        """What the fills mean."""
        shading, is_filled = self._shading, self._style.filled
        if shading is None:
            return "A leaf has the colour of the class that it predicts." * is_filled, []
        if not is_filled:
            (_, low), (_, high) = shading.ticks[0], shading.ticks[-1]
            return f"Value, from {low} (empty bar) to {high} (full bar)" * (self._tree.labels is None), []
        subject = "Shading and bars" if self._tree.labels is None else "Shading"
        return f"{subject}: {shading.subject}", shading.legend()

    def _prediction(self, node: int) -> str:
        tree, decimals = self._tree, self._style.decimals
        if tree.labels is not None:
            return prediction_text(tree, node)
        value = tree.prediction(node)
        return separated(prediction_text(tree, node) if decimals is None else str(round(value, decimals)))

    def _is_named(self, node: int) -> bool:
        return self._style.captions == "all" or (self._style.captions == "root" and node == 0)

    def _figures(self, node: int) -> list[str]:
        tree, style, is_named = self._tree, self._style, self._is_named(node)
        rows, weight = tree.rows[node], tree.weights[node]
        if not rows:
            return [NO_ROWS]
        if style.proportion:
            sizes = [rows_text(tree, rows, self._places), weight_text(tree, weight, self._places)]
        else:
            sizes = [counted(rows, "row"), f"{amount(weight)} by weight"]
        lines = [size if is_named else size.split()[0] for size in sizes[: 1 + tree.is_weighted]]
        if tree.labels is None and tree.split(node) is not None:
            lines.insert(0, "value: " * is_named + self._prediction(node))
        if style.impurity:
            lines.append(
                "impurity: " * is_named + separated(str(round(tree.impurities[node], style.decimals)))
            )
        return lines + [constraint_text(tree, node)] * tree.constrained[node]

    def _classes(self, node: int) -> list[ClassLine]:
        table = class_table(self._tree, node, self._colours, self._places if self._style.proportion else None)
        if self._is_named(node):
            return table
        return [line._replace(name="") for line in table if not line.is_heading]

    def _bar(self, node: int) -> list[tuple[str, float]]:
        values = self._tree.values[node].tolist()
        if self._tree.labels is None:
            assert self._shading is not None
            return [(palette.VALUE, self._shading.position(values[0]))]
        parts: dict[str, float] = {}
        for colour, share in zip(self._colours, values, strict=True):
            if share:
                parts[colour] = parts.get(colour, 0.0) + share
        return list(parts.items())

    def _fill(self, node: int) -> str:
        tree = self._tree
        if not self._style.filled:
            return palette.PAPER
        if self._shading is not None:
            return self._shading.fill(float(tree.values[node, self._shading.column]))
        return palette.PAPER if tree.split(node) else palette.tint(self._colours[tree.predicted[node]], 0.18)
