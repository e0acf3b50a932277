"""The figures on a node's card: its share of the rows, and a table of its class rates."""

from collections.abc import Sequence
from typing import NamedTuple

from .description import Description
from .formatting import amount, counted, share_text, value_text

NO_ROWS = "no rows reach it"
_MOST_CLASSES = 4  # lines in a table


class ClassLine(NamedTuple):
    colour: str  # empty unless the line is for one class
    name: str
    cells: Sequence[str]  # by rows, and then by weight if that differs
    is_heading: bool = False


def rows_text(tree: Description, rows: float, places: int = 1) -> str:
    return f"{share_text(rows, tree.rows[0], places)} of rows ({amount(rows)})" if rows else NO_ROWS


def weight_text(tree: Description, weight: float, places: int = 1) -> str:
    return f"{share_text(weight, tree.weights[0], places)} of weight ({amount(weight)})"


def class_table(
    tree: Description, node: int, colours: Sequence[str], places: int | None, most: int = _MOST_CLASSES
) -> list[ClassLine]:
    """Rates to this many decimal places, or counts for None. The smallest of many classes share a line."""
    assert tree.labels is not None
    if not tree.rows[node]:
        return []
    columns = tree.tree.class_counts(node)[: 1 + tree.is_weighted]

    def cells(codes: Sequence[int]) -> list[str]:
        sums = ((sum(column[code] for code in codes), sum(column)) for column in columns)
        return [amount(part) if places is None else share_text(part, whole, places) for part, whole in sums]

    named, others = _named_classes(columns, tree.predicted[node], most)
    lines = [ClassLine("", "", ["rows", "weight"], is_heading=True)] * tree.is_weighted
    lines += [ClassLine(colours[code], value_text(tree.labels[code]), cells([code])) for code in named]
    if others:
        lines.append(ClassLine("", counted(len(others), "other"), cells(others)))
    return lines


def _named_classes(columns: Sequence[Sequence[float]], label: int, most: int) -> tuple[list[int], list[int]]:
    """The classes that get a line each, and the others that occur. The node's label always gets one."""
    rows, weights = columns[0], columns[-1]
    if len(rows) <= most:
        return list(range(len(rows))), []
    present = [code for code, count in enumerate(rows) if count or code == label]
    present.sort(key=lambda code: (code != label, -weights[code]))
    end = most if len(present) <= most else most - 1
    return sorted(present[:end], key=lambda code: -weights[code]), present[end:]
