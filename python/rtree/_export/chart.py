"""What a flowchart says: a card for each node, and a legend. SVG, HTML, DOT and matplotlib all draw it."""

from collections.abc import Sequence
from typing import NamedTuple

from .._checks import count_or_none
from . import palette
from .conditions import UNSEEN_NOTE, Visit, column_name, edge_phrase, visits_below
from .description import Description, Split
from .formatting import amount, counted, percent, value_text
from .node_text import by_class, constraint_text, hidden_text, prediction_text, value_number

# What a picture shows when no depth is given.
_MOST_ENDS = 32
_MOST_DEPTH = 6
_MOST_BRANCHES = 24
_MOST_COUNTS = 5


class Style(NamedTuple):
    impurity: bool = False
    proportion: bool = False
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
    notes: Sequence[str] = ()
    bar: Sequence[tuple[str, float]] = ()  # colours, each with its part of the length
    fill: str = palette.PAPER
    is_leaf: bool = False
    is_cut: bool = False
    n_levels: int = 0  # how many levels `edge` lists


class Chart(NamedTuple):
    cards: list[Card]  # in preorder
    legend: list[tuple[str, str]]  # colours and their meanings
    notes: list[str]


def make_chart(tree: Description, max_depth: object, style: Style | None = None) -> Chart:
    """Without a `max_depth`, as much of the tree as stays legible."""
    depth = count_or_none("max_depth", max_depth, 0)
    writer = _Writer(tree, style or Style())
    cards: list[Card] = []
    last = legible_depth(tree) if depth is None else depth
    waiting: list[tuple[Visit | Card, int | None]] = [(Visit(0, 0, None, None, {}, {}), None)]
    while waiting:
        visit, parent = waiting.pop()
        if isinstance(visit, Card):
            cards.append(visit)
            continue
        position = len(cards)
        cards.append(writer.card(visit, parent, is_cut=visit.depth == last))
        if visit.depth < last:
            below = [each for each in visits_below(tree, visit) if each.node != visit.node]
            if depth is None and len(below) > _MOST_BRANCHES:
                below.sort(key=lambda each: -tree.weights[each.node])
                below, rest = sorted(below[: _MOST_BRANCHES - 1]), below[_MOST_BRANCHES - 1 :]
                waiting.append((_left_out(tree, rest, position), position))
            waiting += [(each, position) for each in reversed(below)]
    return Chart(cards, writer.legend(), _notes(tree, cards, last))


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
    rows = counted(sum(tree.rows[visit.node] for visit in visits), "row")
    title = f"{len(visits):,} more branches"
    return Card(None, parent, visits[0].depth, title, "smaller levels", figures=[rows], is_cut=True)


def _notes(tree: Description, cards: list[Card], depth: int) -> list[str]:
    shown = [card.node for card in cards if card.node is not None]
    notes = []
    if hidden := tree.tree.node_count - len(shown):
        cut = f"Cut at depth {depth} of {tree.tree.depth}: " if depth < tree.tree.depth else ""
        notes.append(f"{cut}{hidden:,} of {tree.tree.node_count:,} nodes are hidden. Set max_depth for more.")
    if any(split.division.kind == "subset" for split in filter(None, map(tree.split, shown))):
        notes.append(UNSEEN_NOTE)
    if tree.labels is not None and tree.is_weighted:
        notes.append("Bars and predictions go by weight, not by rows.")
    return notes


class _Writer:
    def __init__(self, tree: Description, style: Style) -> None:
        self._tree = tree
        self._style = style
        self._colours = [] if tree.labels is None else style.colours or palette.class_colours(tree)

    def card(self, visit: Visit, parent: int | None, is_cut: bool) -> Card:
        tree, node = self._tree, visit.node
        split = tree.split(node)
        bar = self._bar(node)
        card = Card(node, parent, visit.depth, "", figures=self._figures(node), bar=bar)
        if visit.branch is not None:
            words = edge_phrase(tree, visit)
            route = words.missing
            if route and visit.branch.tests[1:]:
                route = "or no surrogate applies" if visit.branch.otherwise else ""
            elif route and tree.policy == "fractional":
                route = f"{percent(visit.branch.otherwise)} of missing"
            card = card._replace(
                edge=words.known, route=route, condition=words.whole, n_levels=words.n_levels
            )
        if split is None:
            return card._replace(title=self._prediction(node), fill=self._fill(node), is_leaf=True)
        notes = [hidden_text(tree, node)] if is_cut else self._routes(node, split)
        title = column_name(tree, split.division.feature) + "?"
        return card._replace(title=title, notes=notes, is_cut=is_cut)

    def legend(self) -> list[tuple[str, str]]:
        tree = self._tree
        if tree.labels is None:
            low, high = (value_number(tree, end) for end in tree.value_range)
            return [(palette.VALUE, f"value, from {low} (empty bar) to {high} (full bar)")]
        named = zip(self._colours, map(value_text, tree.labels), strict=True)
        legend = [(colour, name) for colour, name in named if colour != palette.OTHER]
        others = len(tree.labels) - len(legend)
        return (
            [*legend, (palette.OTHER, counted(others, "other class", "other classes"))] if others else legend
        )

    def _routes(self, node: int, split: Split) -> list[str]:
        """Notes on the routes that no edge shows: surrogates, and rows that stop at a multiway split."""
        notes = []
        if split.surrogates:
            names = (column_name(self._tree, by.feature) for by, _ in split.surrogates)
            notes.append(f"if missing, by {', '.join(names)}")
        if split.division.kind == "multiway":
            rows = "other level or missing" if split.missing == "stop" else "other level"
            notes.append(f"{rows}: {self._prediction(node)}")
        return notes

    def _prediction(self, node: int) -> str:
        tree, decimals = self._tree, self._style.decimals
        if tree.labels is None and decimals is not None:
            return str(round(tree.prediction(node), decimals))
        return prediction_text(tree, node)

    def _figures(self, node: int) -> list[str]:
        tree, style = self._tree, self._style
        rows = tree.rows[node]
        figures = [("rows", percent(rows / tree.rows[0]) if style.proportion else amount(rows))]
        if tree.labels is None:
            figures += [("weight", amount(tree.weights[node]))] * tree.is_weighted
            figures += [("value", self._prediction(node))] * (tree.split(node) is not None)
        elif style.proportion:
            plain, weighted = (
                self._by_class([round(share, style.decimals) for share in shares])
                for shares in tree.class_shares(node)
            )
            figures += [("shares", plain), *[("by weight", weighted)] * tree.is_weighted]
        else:
            counts, weights = tree.tree.class_counts(node)
            figures = [(counted(rows, "row"), self._by_class(counts))]
            figures += [("weights", self._by_class(weights))] * tree.is_weighted
        if style.impurity:
            figures.append(("impurity", str(round(tree.impurities[node], style.decimals))))
        is_named = style.captions == "all" or (style.captions == "root" and node == 0)
        lines = [f"{name}: {figure}" if is_named else figure for name, figure in figures]
        return lines + [constraint_text(tree, node)] * tree.constrained[node]

    def _by_class(self, counts: list[float]) -> str:
        """The counts in the legend's order, or with their classes' names if there are many."""
        if len(counts) > _MOST_COUNTS:
            return by_class(self._tree, counts, 3)
        return " / ".join(map(amount, counts))

    def _bar(self, node: int) -> list[tuple[str, float]]:
        if self._tree.labels is None:
            return [(palette.VALUE, self._position(node))]
        parts: dict[str, float] = {}
        for colour, share in zip(self._colours, self._tree.values[node].tolist(), strict=True):
            if share:
                parts[colour] = parts.get(colour, 0.0) + share
        return list(parts.items())

    def _fill(self, node: int) -> str:
        if not self._style.filled:
            return palette.PAPER
        if self._tree.labels is None:
            return palette.tint(palette.VALUE, 0.05 + 0.25 * self._position(node))
        return palette.tint(self._colours[self._tree.majorities[node]], 0.18)

    def _position(self, node: int) -> float:
        """From 0 at the tree's least value to 1 at its greatest. Values are halved to avoid overflow."""
        low, high = (end / 2 for end in self._tree.value_range)
        return (float(self._tree.values[node, 0]) / 2 - low) / (high - low) if high > low else 1.0
