"""Where everything in a flowchart goes, in pixels from the top left.

The root is on the left, so that a wide split adds height and labels need no slant. Each depth has a column
and each subtree a band of its own, so nothing can overlap.
"""

from itertools import pairwise
from typing import NamedTuple

from . import palette
from .chart import Card, Chart
from .node_figures import ClassLine
from .text_width import text_width, wrap

_TITLE, _TEXT, _SMALL = 13.0, 11.0, 10.0
_LEADING = 1.3
_MARGIN, _PADDING, _SPACING, _BAR, _ELBOW = 14.0, 7.0, 9.0, 6.0, 14.0
_NARROWEST_CARD, _WIDEST_TEXT, _WIDEST_EDGE, _NARROWEST_PAGE = 84.0, 180.0, 160.0, 420.0
_WIDEST_CLASS, _SWATCH, _GUTTER = 160.0, 8.0, 8.0


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    text: str
    size: float = _TEXT
    colour: str = palette.INK
    bold: bool = False
    is_right_aligned: bool = False


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str


class Placed(NamedTuple):
    card: Card
    frame: Box
    bar: list[Box]  # and the swatches of the classes
    texts: list[Text]  # the title first
    edge: list[tuple[float, float]]
    labels: list[Text]


class Drawing(NamedTuple):
    width: float
    height: float
    nodes: list[Placed]
    swatches: list[Box]
    captions: list[Text]


class _Sized(NamedTuple):
    """A card's wrapped lines, not yet in their place."""

    title: list[Text]
    body: list[Text]
    classes: list[ClassLine]
    notes: list[Text]
    tag: str
    labels: list[Text]

    @property
    def width(self) -> float:
        tag = text_width(self.tag, _SMALL) + _PADDING
        names = max((text_width(line.name, _TEXT) for line in self.classes), default=0.0)
        table = _SWATCH + 4 + names + sum(self.cell_widths)
        widest = max(_NARROWEST_CARD, _width(self.title) + tag, _width(self.body + self.notes), table)
        return widest + 2 * _PADDING

    @property
    def cell_widths(self) -> list[float]:
        columns = zip(*(line.cells for line in self.classes), strict=True)
        return [_GUTTER + max(text_width(cell, _TEXT) for cell in column) for column in columns]

    @property
    def height(self) -> float:
        lines = _height(self.title + self.body + self.notes) + len(self.classes) * _TEXT * _LEADING
        return lines + _BAR + 5 + 2 * _PADDING - 4

    @property
    def reach(self) -> tuple[float, float]:
        """How far the card and its labels extend above the edge that enters it, and below."""
        return max(self.height / 2, _height(self.labels) + 2), self.height / 2


def edge_lines(card: Card) -> list[str]:
    """What a known value must be. A list of levels that is cut short says how long it is."""
    sign = {"<=": "≤", ">=": "≥"}.get(card.edge[:2])
    text = sign + card.edge[2:] if sign else card.edge
    lines = wrap(text, _WIDEST_EDGE, _TEXT, 5)
    return [*lines, f"({card.n_levels:,} levels)"] if card.n_levels and lines[-1].endswith(" …") else lines


def title_lines(card: Card) -> list[str]:
    return wrap(card.title, _WIDEST_TEXT, _TITLE, 3, bold=True)


def body_lines(text: str) -> list[str]:
    return wrap(text, _WIDEST_TEXT, _TEXT, 3)


def class_lines(card: Card) -> list[ClassLine]:
    """With each name on one line, so that no rate is pushed off the card."""
    return [line._replace(name="".join(wrap(line.name, _WIDEST_CLASS, _TEXT, 1))) for line in card.classes]


def lay_out(chart: Chart, node_ids: bool = True) -> Drawing:
    cards = chart.cards
    sized = [_size(card, node_ids) for card in cards]
    lefts, widths = _columns(cards, sized)
    width = max(lefts[-1] + widths[-1] + _MARGIN, _NARROWEST_PAGE)
    swatches, captions, top = _heading(chart, width)
    middles, bottom = _rows(cards, sized, top)
    nodes = []
    for card, size, middle in zip(cards, sized, middles, strict=True):
        frame = Box(lefts[card.depth], middle - size.height / 2, widths[card.depth], size.height, card.fill)
        edge, labels = [], []
        if card.parent is not None:
            start, start_y = lefts[card.depth - 1] + widths[card.depth - 1], middles[card.parent]
            edge = [(start, start_y), (start + _ELBOW, start_y), (start + _ELBOW, middle), (frame.x, middle)]
            labels = _stack(size.labels, start + _ELBOW + 5, middle - _height(size.labels) - 2)
        nodes.append(Placed(card, frame, *_contents(card, size, frame), edge, labels))
    return Drawing(width, bottom + _MARGIN, nodes, swatches, captions)


def _size(card: Card, node_ids: bool) -> _Sized:
    title = [Text(0, 0, line, _TITLE, bold=True) for line in title_lines(card)]
    body = [Text(0, 0, line) for figure in card.figures for line in body_lines(figure)]
    notes = [Text(0, 0, line, colour=card.note_colour) for note in card.notes for line in body_lines(note)]
    labels = [Text(0, 0, line) for line in edge_lines(card)]
    labels += [Text(0, 0, card.route, colour=palette.MISSING)] * bool(card.route)
    tag = f"#{card.node}" if node_ids and card.node is not None else ""
    return _Sized(title, body, class_lines(card), notes, tag, labels)


def _columns(cards: list[Card], sized: list[_Sized]) -> tuple[list[float], list[float]]:
    """The left side and the width of the cards at each depth."""
    n_columns = max(card.depth for card in cards) + 1
    widths, label_widths = [0.0] * n_columns, [0.0] * n_columns
    for card, size in zip(cards, sized, strict=True):
        widths[card.depth] = max(widths[card.depth], size.width)
        label_widths[card.depth] = max(label_widths[card.depth], _width(size.labels))
    lefts = [_MARGIN]
    for width, labels in zip(widths, label_widths[1:], strict=False):
        lefts.append(lefts[-1] + width + _ELBOW + labels + 12)
    return lefts, widths


def _rows(cards: list[Card], sized: list[_Sized], top: float) -> tuple[list[float], float]:
    """The height at which each card's edge enters it, and the bottom of the last band."""
    children: list[list[int]] = [[] for _ in cards]
    for position, card in enumerate(cards):
        if card.parent is not None:
            children[card.parent].append(position)
    # From the leaves up: each band's extent around its card's middle, and each middle from its parent's.
    reaches = [size.reach for size in sized]
    offsets = [0.0] * len(cards)
    for position in reversed(range(len(cards))):
        if family := children[position]:
            for before, after in pairwise(family):
                offsets[after] = offsets[before] + reaches[before][1] + _SPACING + reaches[after][0]
            half = offsets[family[-1]] / 2
            for child in family:
                offsets[child] -= half
            above, below = reaches[position]
            reaches[position] = (
                max(above, half + reaches[family[0]][0]),
                max(below, half + reaches[family[-1]][1]),
            )
    middles: list[float] = []
    for card, offset in zip(cards, offsets, strict=True):
        middles.append(top + reaches[0][0] if card.parent is None else middles[card.parent] + offset)
    return middles, top + sum(reaches[0])


def _contents(card: Card, size: _Sized, frame: Box) -> tuple[list[Box], list[Text]]:
    left, length, top = frame.x + _PADDING, frame.width - 2 * _PADDING, frame.y + _PADDING - 2
    bar_top = top + _height(size.title) + 2
    table_top = bar_top + _BAR + 3 + _height(size.body)
    swatches, table = _table(card, size, left, left + length, table_top)
    texts = [
        *_stack(size.title, left, top),
        *_stack(size.body, left, bar_top + _BAR + 3),
        *table,
        *_stack(size.notes, left, table_top + len(size.classes) * _TEXT * _LEADING),
    ]
    if size.tag:
        texts.append(
            Text(left + length, texts[0].y, size.tag, _SMALL, card.faint_colour, is_right_aligned=True)
        )
    bar = [Box(left, bar_top, length, _BAR, palette.TRACK)] * bool(card.bar)
    for colour, part in card.bar:
        bar.append(Box(left, bar_top, length * part, _BAR, colour))
        left += length * part
    return bar + swatches, texts


def _table(card: Card, size: _Sized, left: float, right: float, top: float) -> tuple[list[Box], list[Text]]:
    swatches, texts, widths = [], [], size.cell_widths
    for position, line in enumerate(size.classes):
        y = top + _TEXT + position * _TEXT * _LEADING
        swatches += [Box(left, y - _SWATCH, _SWATCH, _SWATCH, line.colour)] * bool(line.colour)
        texts += [Text(left + _SWATCH + 4, y, line.name)] * bool(line.name)
        colour = card.faint_colour if line.is_heading else palette.INK
        for column, cell in enumerate(line.cells):
            texts.append(
                Text(right - sum(widths[column + 1 :]), y, cell, colour=colour, is_right_aligned=True)
            )
    return swatches, texts


def _heading(chart: Chart, width: float) -> tuple[list[Box], list[Text], float]:
    """The legend, the scale and the notes, and where the tree starts below them."""
    swatches, captions = [], []
    y, room = _MARGIN, width - 2 * _MARGIN
    scale = [("", chart.scale_title), *chart.scale] if chart.scale_title else []
    for entries, swatch_width in ((chart.legend, 11), (scale, 22)):
        x = _MARGIN
        for colour, meaning in entries:
            indent = swatch_width + 5 if colour else 0
            line = "".join(wrap(meaning, room - indent - 20, _TEXT, 1))
            needed = indent + text_width(line, _TEXT)
            if x + needed > width - _MARGIN:
                x, y = _MARGIN, y + 18
            swatches += [Box(x, y, swatch_width, 11, colour)] * bool(colour)
            captions.append(Text(x + indent, y + 10, line))
            x += needed + 12
        y += 18 * bool(entries)
    notes = [
        Text(0, 0, line, colour=palette.FAINT) for note in chart.notes for line in wrap(note, room, _TEXT, 4)
    ]
    return swatches, [*captions, *_stack(notes, _MARGIN, y - 1)], y + 8 + _height(notes)


def _stack(lines: list[Text], x: float, top: float) -> list[Text]:
    placed = []
    for line in lines:
        placed.append(line._replace(x=x, y=top + line.size))
        top += line.size * _LEADING
    return placed


def _width(lines: list[Text]) -> float:
    return max((text_width(line.text, line.size, line.bold) for line in lines), default=0.0)


def _height(lines: list[Text]) -> float:
    return sum(line.size for line in lines) * _LEADING
