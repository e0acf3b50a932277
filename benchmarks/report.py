"""Markdown tables, and the numbers in them."""

import sys
from collections.abc import Iterable, Sequence

Row = dict[str, str]


def table(rows: Sequence[Row], *, labels: int) -> str:
    """Keys are the headings. The first `labels` columns align left and the rest, the figures, right."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    rule = ["---"] * labels + ["--:"] * (len(headings) - labels)
    body = [[row.get(heading, "") for heading in headings] for row in rows]
    return "\n".join(_line(cells) for cells in [headings, rule, *body])


def figure(value: float) -> str:
    """Three significant digits or a whole number, never an exponent."""
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 - exponent)}f}"


def ratio(value: float) -> str:
    return f"{figure(value)}x"


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
