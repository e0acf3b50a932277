"""Draws docs/benchmark.svg from the Fit table of docs/performance.md: `python -m benchmarks.chart`."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
TITLE = "Fitting one tree: rtree's speed over scikit-learn's"

WIDTH, LEFT, RIGHT = 720, 190, 64
TOP, STEP, BAR = 52, 30, 20


def read_speedups(page: str) -> dict[str, str]:
    """For each case, scikit-learn's time over rtree's, as the table prints it."""
    found = re.search(r"^#+ Fit\n(?:(?![#|]).*\n)*((?:\|.*\n?)+)", page, re.MULTILINE)
    if not found:
        raise ValueError("The page has no table under a heading 'Fit'.")
    headings, _, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in found[1].splitlines())
    rows = [dict(zip(headings, cells, strict=True)) for cells in lines]
    speedups = {row["Case"]: row["Time / rtree's"] for row in rows if row["Library"] == "scikit-learn"}
    if not speedups:
        raise ValueError("The Fit table has no row for scikit-learn.")
    return speedups


def draw(speedups: dict[str, str]) -> str:
    values = [float(text.removesuffix("x").replace(",", "")) for text in speedups.values()]
    scale = (WIDTH - LEFT - RIGHT) / max(*values, 1)
    bottom = TOP + STEP * len(values)
    height, parity = bottom + 30, f"{LEFT + scale:.1f}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="Helvetica, Arial, sans-serif" '
        'font-size="14" fill="#1f2328">',
        f"<title>{TITLE}</title>",
        # Its own background keeps it legible on a dark page.
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="16" y="30" font-size="17" font-weight="bold">{TITLE}</text>',
    ]
    for index, ((case, text), value) in enumerate(zip(speedups.items(), values, strict=True)):
        top, length = TOP + STEP * index, value * scale
        parts += [
            f'<text x="{LEFT - 10}" y="{top + 15}" text-anchor="end">{escape(case)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length:.1f}" height="{BAR}" fill="#5b9bd5"/>',
            f'<text x="{LEFT + length + 6:.1f}" y="{top + 15}">{text}</text>',
        ]
    parts += [
        f'<path d="M{parity} {TOP - 5}V{bottom + 2}" stroke="#1f2328"/>',
        f'<text x="{parity}" y="{bottom + 17}" font-size="12" text-anchor="middle">scikit-learn, 1x</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    chart = draw(read_speedups((DOCS / "performance.md").read_text(encoding="utf-8")))
    (DOCS / "benchmark.svg").write_text(chart, encoding="utf-8")
