"""`to_html`: the flowchart as one offline page, with nodes that fold and a panel of details."""

import json
from importlib.resources import files
from typing import Any

from .chart import Card, legible_depth, make_chart, with_separators
from .conditions import column_name
from .description import Description
from .formatting import amount, percent, rounded, separated
from .layout import class_lines, edge_lines
from .node_text import by_class, constraint_text, prediction_text
from .surrogates import adjusted_agreement, surrogate_routes

_MOST_CLASSES = 50
_OPEN_DEPTH = 3


def to_html(tree: Description, max_depth: object) -> str:
    chart = make_chart(tree, tree.tree.depth if max_depth is None else max_depth)
    data = {
        "cards": [_card(tree, card) for card in chart.cards],
        "legend": chart.legend,
        "scaleTitle": chart.scale_title,
        "scale": chart.scale,
        "notes": chart.notes,
        "openDepth": min(legible_depth(tree), _OPEN_DEPTH),
    }
    # Without a "<", no name can end the script element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return page.replace("{{data}}", text)


def _card(tree: Description, card: Card) -> dict[str, Any]:
    assert card.node is not None
    bar = [(colour, round(part, 4)) for colour, part in card.bar]
    details = {"statistics": _statistics(tree, card.node), "surrogates": _surrogates(tree, card.node)}
    colours = {"note_colour": card.note_colour, "faint_colour": card.faint_colour}
    return {
        **card._asdict(),
        "edge": edge_lines(card),
        "classes": class_lines(card),
        "bar": bar,
        **colours,
        **details,
    }


def _statistics(tree: Description, node: int) -> list[tuple[str, str]]:
    prediction = prediction_text(tree, node)
    facts = [("Value", separated(prediction)) if tree.labels is None else ("Prediction", prediction)]
    facts += [("Monotonicity", constraint_text(tree, node))] * tree.constrained[node]
    facts += [("Rows", amount(tree.rows[node])), ("Weight", amount(tree.weights[node]))]
    if not tree.rows[node]:
        return facts
    if tree.labels is not None:
        rows, weights = tree.tree.class_counts(node)
        facts.append(("Rows by class", by_class(tree, rows, _MOST_CLASSES)))
        facts += [("Weight by class", by_class(tree, weights, _MOST_CLASSES))] * tree.is_weighted
    facts.append(("Impurity", separated(rounded(tree.impurities[node]))))
    return [*facts, ("Gain", separated(rounded(tree.gains[node])))] if tree.split(node) else facts


def _surrogates(tree: Description, node: int) -> list[tuple[str, list[str]]]:
    """For each one, best first: its agreement, and where it sends which values."""
    split = tree.split(node)
    if split is None or not split.surrogates:
        return []
    whole = "weight" if tree.is_weighted else "rows"
    return [
        (
            f"{percent(agreement)} of the {whole}; adjusted {adjusted_agreement(split, agreement):.2f}",
            [f"{_separated_test(tree, by.feature, test)} → #{child}" for test, child in each],
        )
        for (by, agreement), each in zip(split.surrogates, surrogate_routes(tree, node), strict=True)
    ]


def _separated_test(tree: Description, feature: int, test: str) -> str:
    name = column_name(tree, feature)
    return name + with_separators(tree, feature, test.removeprefix(name))
