"""The surrogates of a split in words, to be listed once and apart from its branches."""

from collections.abc import Mapping, Sequence

from .conditions import test_text
from .description import Description, Split

_WIDTH = 100
_HEADING = (
    "\nA missing value goes by the first of these surrogates that can answer. Each has its adjusted\n"
    "agreement, from 0 (no better than always taking the larger branch) to 1 (perfect).\n"
)


def adjusted_agreement(split: Split, agreement: float) -> float:
    """The part of the majority's mistakes that a surrogate avoids."""
    assert split.fallback is not None
    # A model file may lack `majority`. The branch's share replaces it, but may exceed the agreement.
    majority = split.shares[split.fallback] if split.majority is None else split.majority
    return (agreement - majority) / (1 - majority) if agreement > majority else 0.0


def surrogate_routes(tree: Description, node: int) -> list[list[tuple[str, int]]]:
    """For each surrogate, best first: its tests, each with the child that it leads to."""
    branches = [branch for branch in tree.branches(node) if not branch.stops]
    return [
        [
            (test_text(tree, test._replace(failing=())), branch.node)
            for test, branch in zip(tests, branches, strict=True)
            if test.below or test.above or test.passing
        ]
        for tests in zip(*(branch.tests[1:] for branch in branches), strict=True)
    ]


def footnotes(tree: Description, nodes: Sequence[int], edges: Mapping[int, str]) -> str:
    """A note for each of these splits. `edges` has the condition that leads to each of their children."""
    return _HEADING + "".join(_footnote(tree, node, edges) for node in nodes) if nodes else ""


def _footnote(tree: Description, node: int, edges: Mapping[int, str]) -> str:
    split = tree.split(node)
    assert split is not None and split.fallback is not None
    if split.division.kind == "multiway":
        lead, last = f"[#{node}]", edges[split.children[split.fallback]]
        tests = [
            ", ".join(f"{test} -> {edges[child]}" for test, child in each)
            for each in surrogate_routes(tree, node)
        ]
    else:
        first = tree.branches(node)[0]
        lead, last = f"[#{node}] {edges[first.node]}?", "yes" if first.otherwise else "no"
        tests = [test_text(tree, test) for test in first.tests[1:]]
    figures = (adjusted_agreement(split, agreement) for _, agreement in split.surrogates)
    items = [f"{test} ({figure:.2f});" for test, figure in zip(tests, figures, strict=True)]
    lines = [lead]
    for item in [*items, f"else {last}"]:  # `textwrap` would break a line within a name or a level
        if len(lines[-1]) + len(item) < _WIDTH:
            lines[-1] += f" {item}"
        else:
            lines.append(f"     {item}")
    return "".join(f"{line}\n" for line in lines)
