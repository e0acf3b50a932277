"""`to_svg`: the flowchart as a picture. It has no style sheet, which would leak into a notebook's page."""

import math
from html import escape

from . import palette
from .chart import make_chart
from .description import Description
from .layout import Box, Placed, Text, lay_out


def to_svg(tree: Description, max_depth: object) -> str:
    drawing = lay_out(make_chart(tree, max_depth))
    width, height = math.ceil(drawing.width), math.ceil(drawing.height)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
            'role="img" aria-label="Decision tree">',
            _rect(Box(0, 0, width, height, palette.PAPER)),
            *map(_rect, drawing.swatches),
            *map(_text, drawing.captions),
            *map(_node, drawing.nodes),
            "</svg>\n",
        ]
    )


def _node(node: Placed) -> str:
    card = node.card
    tooltip = escape("\n".join(card.tooltip), quote=False)
    parts = [f"<title>{tooltip}</title>"]
    if node.edge:
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in node.edge)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{palette.LINE}"/>')
    outline = f' rx="{9 if card.is_leaf else 2}" stroke="{card.outline}"'
    outline += ' stroke-width="2"' * card.is_leaf + ' stroke-dasharray="4 3"' * card.is_cut
    parts += [
        *map(_text, node.labels),
        _rect(node.frame, outline),
        *map(_rect, node.bar),
        *map(_text, node.texts),
    ]
    return f"<g>{''.join(parts)}</g>"


def _rect(box: Box, outline: str = "") -> str:
    place = f'x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height:.1f}"'
    return f'<rect {place} fill="{box.fill}"{outline}/>'


def _text(text: Text) -> str:
    extras = ' font-weight="bold"' * text.bold + ' text-anchor="end"' * text.is_right_aligned
    place = f'x="{text.x:.1f}" y="{text.y:.1f}" font-size="{text.size:g}" fill="{text.colour}"'
    return f"<text {place}{extras}>{escape(text.text, quote=False)}</text>"
