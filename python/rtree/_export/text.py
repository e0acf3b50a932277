"""`to_text`: the tree as indented lines."""

from collections.abc import Callable

from .conditions import UNSEEN_NOTE, edge_phrase, walk
from .description import Description
from .node_text import hidden_text, outcome_text
from .surrogates import footnotes

# Past this a line states its depth, or the indents of a long chain would come to megabytes.
_DEEPEST_INDENT = 50


def to_text(tree: Description) -> str:
    text = indented(tree, lambda node: outcome_text(tree, node))
    has_subsets = any(split.division.kind == "subset" for split in tree.splits())
    return f"{text}{UNSEEN_NOTE}\n" if has_subsets else text


def indented(
    tree: Description, outcome: Callable[[int], str], max_depth: int | None = None, spacing: int = 3
) -> str:
    """A line for each branch and for the `outcome` of each node at which rows end, then any surrogates."""

    def line(depth: int, text: str) -> str:
        note = f"(depth {depth}) " if depth > _DEEPEST_INDENT else ""
        return f"{('|' + ' ' * spacing) * min(depth, _DEEPEST_INDENT)}|{'-' * spacing} {note}{text}\n"

    noun = "value" if tree.labels is None else "class"
    lines = []
    noted: dict[int, None] = {}  # the splits with surrogates, in order
    edges: dict[int, str] = {}
    for visit in walk(tree, max_depth):
        if visit.parent is not None and visit.branch is not None:
            edge = edge_phrase(tree, visit).whole
            if visit.branch.tests[1:]:
                noted[visit.parent], edges[visit.node] = None, edge
                edge += f"  [#{visit.parent}]"
            lines.append(line(visit.depth - 1, edge))
        if tree.split(visit.node) is None or (visit.branch and visit.branch.stops):
            lines.append(line(visit.depth, f"{noun}: {outcome(visit.node)}"))
        elif visit.depth == max_depth:
            lines.append(line(visit.depth, f"... {hidden_text(tree, visit.node)}"))
    return "".join(lines) + footnotes(tree, list(noted), edges)
