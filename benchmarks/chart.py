"""Draws docs/benchmark.svg from the everyday figures in docs/performance.md: `python -m benchmarks.chart`."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
TITLE = "On frames with text and missing values: rtree's speed over its peer's"
PEERS = {
    "Fit a tree": "scikit-learn",
    "Fit a forest": "scikit-learn",
    "Fit boosting": "LightGBM or XGBoost",
    "Predict by a tree": "scikit-learn",
    "Predict by a forest": "scikit-learn",
}

WIDTH, LEFT, RIGHT = 720, 330, 64
TOP, STEP, BAR = 52, 30, 20


def read_speedups(page: str) -> dict[str, str]:
    """For each piece of work, the peer's time over rtree's, as the table prints it."""
    lines = (re.search(rf"^\| {work} \| (\S+) \|", page, re.MULTILINE) for work in PEERS)
    return {
        f"{work}, against {PEERS[work]}": line[1] for work, line in zip(PEERS, lines, strict=True) if line
    }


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
        f'<text x="{parity}" y="{bottom + 17}" font-size="12" text-anchor="middle">The peer, 1x</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    chart = draw(read_speedups((DOCS / "performance.md").read_text(encoding="utf-8")))
    (DOCS / "benchmark.svg").write_text(chart, encoding="utf-8")
