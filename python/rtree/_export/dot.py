"""`to_dot`: the flowchart for Graphviz."""

from collections.abc import Iterable
from html import escape

from . import palette
from .chart import Card, Chart, make_chart
from .description import Description
from .layout import body_lines, class_lines, edge_lines, title_lines
from .text_width import shortened

_BAR_WIDTH = 100
_WIDEST_KEY = 60  # in font sizes; Graphviz refuses a text of more than 16,384 bytes
_LONGEST_TOOLTIP_LINE = 600  # in characters, for the same reason
_TABLE = '<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="{}">{}</TABLE>'


def to_dot(tree: Description, max_depth: object) -> str:
    chart = make_chart(tree, max_depth)
    font = f'fontname="Helvetica", fontsize=11, fontcolor="{palette.INK}"'
    lines = [
        f"graph [rankdir=LR, ordering=out, nodesep=0.15, labelloc=t, {font}, label=<{_heading(chart)}>]",
        f"node [shape=box, margin=0.06, {font}]",
        f'edge [color="{palette.LINE}", arrowsize=0.6, {font}]',
    ]
    names = [
        f"more{position}" if card.node is None else card.node for position, card in enumerate(chart.cards)
    ]
    for name, card in zip(names, chart.cards, strict=True):
        style = "filled" + ",rounded" * card.is_leaf + ",dashed" * card.is_cut
        look = (
            f'style="{style}", fillcolor="{card.fill}", color="{card.outline}", penwidth={1 + card.is_leaf}'
        )
        lines.append(f"{name} [{look}, tooltip={_tooltip(card.tooltip)}, label=<{_card(card)}>]")
        if card.parent is not None:
            label = "<BR/>".join(
                [*map(_literal, edge_lines(card)), *_coloured([card.route], palette.MISSING)]
            )
            tooltip = _tooltip([card.condition or card.edge])
            lines.append(f"{names[card.parent]} -> {name} [labeltooltip={tooltip}, label=<{label}>]")
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _card(card: Card) -> str:
    rows = [f"<B>{_literal(line)}</B>" for line in title_lines(card)]
    if card.bar:
        parts = [*card.bar, (palette.TRACK, 1 - sum(part for _, part in card.bar))]
        widths = ((colour, round(part * _BAR_WIDTH)) for colour, part in parts)
        cells = "".join(
            f'<TD BGCOLOR="{colour}" WIDTH="{width}" HEIGHT="6"></TD>' for colour, width in widths if width
        )
        rows.append(_TABLE.format(0, f"<TR>{cells}</TR>"))
    rows += [_literal(line) for figure in card.figures for line in body_lines(figure)]
    if card.classes:
        rows.append(_class_table(card))
    rows += _coloured((line for note in card.notes for line in body_lines(note)), card.note_colour)
    rows += _coloured([f"#{card.node}"] * (card.node is not None), card.faint_colour)
    return _column(rows)


def _class_table(card: Card) -> str:
    rows = []
    for line in class_lines(card):
        swatch = "".join(_coloured(["■"] * bool(line.colour), line.colour))
        cells = _coloured(line.cells, card.faint_colour if line.is_heading else palette.INK)
        figures = "".join(f'<TD WIDTH="44" ALIGN="RIGHT">{cell}</TD>' for cell in cells)
        rows.append(f'<TR><TD>{swatch}</TD><TD ALIGN="LEFT">{_literal(line.name)}</TD>{figures}</TR>')
    return _TABLE.format(1, "".join(rows))


def _heading(chart: Chart) -> str:
    keys = ((colour, _literal(shortened(text, _WIDEST_KEY))) for colour, text in chart.legend)
    legend = "   ".join(f'<FONT COLOR="{colour}">■</FONT> {text}' for colour, text in keys)
    steps = "".join(f'<TD BGCOLOR="{colour}">{_literal(text)}</TD>' for colour, text in chart.scale)
    scale = _TABLE.format(3, f"<TR><TD>{_literal(chart.scale_title)}</TD>{steps}</TR>")
    return _column([*[legend] * bool(legend), scale, *_coloured(chart.notes, palette.FAINT)])


def _tooltip(lines: Iterable[str]) -> str:
    """A quoted string. Graphviz expands a tooltip's entities, and its escapes twice."""
    cut = (line[:_LONGEST_TOOLTIP_LINE] + "…" * (len(line) > _LONGEST_TOOLTIP_LINE) for line in lines)
    return '"' + "\\n".join(escape(line).replace("\\", "\\" * 4) for line in cut) + '"'


def _column(rows: list[str]) -> str:
    return _TABLE.format(1, "".join(f"<TR><TD>{row}</TD></TR>" for row in rows))


def _coloured(lines: Iterable[str], colour: str) -> list[str]:
    return [f'<FONT COLOR="{colour}">{_literal(line)}</FONT>' for line in lines if line]


def _literal(text: str) -> str:
    """Graphviz expands escapes such as \\N even in HTML labels."""
    return escape(text, quote=False).replace("\\", "\\\\")
