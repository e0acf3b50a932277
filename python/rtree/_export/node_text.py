"""What a node predicts and which training rows it holds, in words."""

import math

from .description import Description
from .formatting import amount, counted, percent, rounded, value_text

_MOST_CLASSES = 6


def prediction_text(tree: Description, node: int) -> str:
    prediction = tree.prediction(node)
    return value_number(tree, prediction) if tree.labels is None else value_text(prediction)


def value_number(tree: Description, value: float) -> str:
    """With enough digits to tell nodes apart even where the target has a large offset."""
    low, high = tree.value_range
    spread = high - low
    offset = math.log10(abs(value) / spread) if 0 < spread < abs(value) else 0
    return rounded(value, min(4 + int(offset), 17))


def size_text(tree: Description, node: int) -> str:
    weight = f", weight {amount(tree.weights[node])}" if tree.is_weighted else ""
    return counted(tree.rows[node], "row") + weight


def constraint_text(tree: Description, node: int) -> str:
    """A note that a monotonic constraint moved the prediction away from the rows' own. Otherwise empty."""
    if not tree.constrained[node]:
        return ""
    if tree.labels is None:
        return "value constrained"
    return f"constrained to {percent(tree.values[node, tree.predicted[node]])} {prediction_text(tree, node)}"


def outcome_text(tree: Description, node: int) -> str:
    figures = filter(None, [_counts_text(tree, node), constraint_text(tree, node)])
    return f"{prediction_text(tree, node)}  [{'; '.join(figures)}]"


def _counts_text(tree: Description, node: int) -> str:
    """The rows, by class, and their weights where those differ."""
    if tree.labels is None or not tree.rows[node]:
        return size_text(tree, node)
    rows, weights = tree.tree.class_counts(node)
    text = f"{counted(tree.rows[node], 'row')}: {by_class(tree, rows)}"
    return f"{text}; weights: {by_class(tree, weights)}" if tree.is_weighted else text


def by_class(tree: Description, counts: list[float], most: int = _MOST_CLASSES) -> str:
    """The classes that occur, or only the largest of them."""
    assert tree.labels is not None
    present = [code for code, count in enumerate(counts) if count]
    shown = sorted(sorted(present, key=lambda code: -counts[code])[:most])
    parts = [f"{value_text(tree.labels[code])} ({amount(counts[code])})" for code in shown]
    hidden = len(present) - len(shown)
    return ", ".join(parts) + (f" and {hidden:,} more" if hidden else "")


def hidden_text(tree: Description, node: int) -> str:
    return f"{counted(tree.n_descendants(node), 'node')} not shown"
