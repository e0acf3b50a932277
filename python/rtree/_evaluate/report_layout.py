"""Labels, amounts and tables for people to read, as text and as HTML."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple, TypeAlias
from unicodedata import combining, east_asian_width

import numpy as np

from .._input.schema import Array
from .._input.values import plain_text

_SEPARATOR = "  "


class Grid(NamedTuple):
    """A table whose first `n_names` columns hold names, and the rest figures."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    n_names: int = 1


Block: TypeAlias = str | Grid


class Report(ABC):
    def __init__(self, n_rows: int, weights: Array | None) -> None:
        self._n_rows = n_rows if weights is None else int(np.count_nonzero(weights))
        self._is_weighted = weights is not None

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def _rows_in_words(self) -> str:
        return f"{self._n_rows:,} {'weighted ' * self._is_weighted}row{'s' * (self._n_rows != 1)}"

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def label_names(labels: Iterable[object], longest: int = 32) -> list[str]:
    """One short line for each label. Names that would read alike get their positions."""
    names = [_shortened(_visible(plain_text(label)), longest) for label in labels]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} [{position}]" for position, name in enumerate(names)]


def _visible(text: str) -> str:
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def _shortened(text: str, longest: int) -> str:
    """Cut in the middle, since long labels often differ only at one end."""
    kept = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:kept]}...{text[-kept:]}"


def amount(value: float) -> str:
    """A count in full, and any other number to four digits."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def as_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(block if isinstance(block, str) else _grid_text(block) for block in blocks)


def text_width(grid: Grid) -> int:
    return sum(_column_widths(grid)) + len(_SEPARATOR) * (len(grid.headings) - 1)


def _width(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def _column_widths(grid: Grid) -> list[int]:
    return [max(map(_width, column)) for column in zip(grid.headings, *grid.rows, strict=True)]


def _grid_text(grid: Grid) -> str:
    widths = _column_widths(grid)

    def padded(column: int, cell: str) -> str:
        room = " " * (widths[column] - _width(cell))
        return cell + room if column < grid.n_names else room + cell

    lines = (_SEPARATOR.join(padded(*cell) for cell in enumerate(row)) for row in [grid.headings, *grid.rows])
    return "\n".join([grid.title, *map(str.rstrip, lines)])


def as_html(blocks: Sequence[Block]) -> str:
    parts = (_lines_html(block) if isinstance(block, str) else _grid_html(block) for block in blocks)
    # These classes stop a notebook from typesetting a label such as "$5 to $10".
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _lines_html(text: str) -> str:
    return f"<p>{'<br>'.join(map(escape, text.splitlines()))}</p>"


def _grid_html(grid: Grid) -> str:
    def cell(column: int, text: str, is_heading: bool) -> str:
        is_name = column < grid.n_names
        tag = "th" if is_name or is_heading else "td"
        return f'<{tag} style="text-align:{"left" if is_name else "right"}">{escape(text)}</{tag}>'

    def line(row: list[str], is_heading: bool = False) -> str:
        return f"<tr>{''.join(cell(column, text, is_heading) for column, text in enumerate(row))}</tr>"

    return (
        f"<p>{escape(grid.title)}</p><table><thead>{line(grid.headings, True)}</thead>"
        f"<tbody>{''.join(map(line, grid.rows))}</tbody></table>"
    )
