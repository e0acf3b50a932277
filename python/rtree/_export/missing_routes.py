"""What a flowchart says about missing values: on the picture if training had any, and else in a tooltip."""

import math

from .conditions import EVERYTHING, Phrase, Visit, column_name
from .description import Description, Split
from .formatting import percent

UNUSED_ROUTES_NOTE = "Where no training row had a missing value, the route for one is not drawn."


def edge_route(tree: Description, visit: Visit, words: Phrase) -> str:
    """How missing values take the branch that leads to a node."""
    assert visit.branch is not None and visit.parent is not None
    if not words.missing or (words.known and not _is_drawn(tree, visit.parent)):
        return ""
    if visit.branch.tests[1:]:
        return "or no surrogate applies" if visit.branch.otherwise else ""
    return f"{percent(visit.branch.otherwise)} of missing" if tree.policy == "fractional" else words.missing


def split_notes(tree: Description, node: int, split: Split, prediction: str) -> list[str]:
    """The routes that no edge shows: surrogates, and rows that stop at a multiway split."""
    has_missing = tree.policy != "error" and _is_drawn(tree, node)
    notes = []
    if split.surrogates and has_missing:
        notes.append(f"if missing, by {_surrogate_names(tree, split)}")
    if split.division.kind == "multiway":
        rows = "other level or missing" if split.missing == "stop" and has_missing else "other level"
        notes.append(f"{rows}: {prediction}")
    return notes


def unused_route(tree: Description, visit: Visit, split: Split) -> str:
    """The route that is not drawn at a split. Empty if it is, or if no missing value can get this far."""
    can_arrive = tree.policy != "error" and visit.path.get(split.division.feature, EVERYTHING).missing
    if _is_drawn(tree, visit.node) or not can_arrive:
        return ""
    if split.missing == "spread":
        parts = zip(split.shares, split.children, strict=True)
        route = "go " + ", ".join(f"{percent(share)} to #{child}" for share, child in parts)
    elif split.fallback is None:
        route = "stop here"
    else:
        first = f"by {_surrogate_names(tree, split)}, or else " if split.surrogates else ""
        route = f"go {first}to #{split.children[split.fallback]}"
    return f"No training row had a missing value here. One would {route}."


def _is_drawn(tree: Description, node: int) -> bool:
    """Whether a training row took the split's missing route, or it has a branch for missing values alone."""
    split = tree.split(node)
    assert split is not None
    cut, levels = split.division.cut, split.division.levels
    has_own_branch = not all(levels) if cut is None else cut.at == math.inf
    return has_own_branch or bool(tree.statistics.missing_seen[node])


def _surrogate_names(tree: Description, split: Split) -> str:
    return ", ".join(column_name(tree, by.feature) for by, _ in split.surrogates)
