"""`to_rules`: an if-then for each leaf."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .conditions import Phrase, edge_phrase, phrase, walk
from .description import Description
from .formatting import counted, int_if_whole, percent
from .node_text import constraint_text, prediction_text, size_text


@dataclass(frozen=True, repr=False)
class Rule:
    """The path to one leaf, with one condition for each column on it.

    `support` counts the leaf's training rows. `confidence` is the predicted class's share of their weight,
    and None for a regressor.
    """

    leaf: int
    conditions: tuple[str, ...]
    prediction: Any
    support: float
    confidence: float | None
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


def to_rules(tree: Description) -> list[Rule]:
    rules = []
    for visit in walk(tree):
        leaf = visit.node
        if tree.split(leaf) is not None:
            continue
        phrases = [phrase(tree, feature, condition) for feature, condition in visit.path.items()]
        confidence, figures = _confidence(tree, leaf)
        route = "if missing, by surrogates" * any(each.by_surrogates for each in visit.path.values())
        remarks = "; ".join(filter(None, [figures, constraint_text(tree, leaf), route]))
        text = f"if {_premise(phrases) or 'true'} then {prediction_text(tree, leaf)}  [{remarks}]"
        conditions = tuple(each.whole for each in phrases)
        support = int_if_whole(tree.rows[leaf])
        rules.append(Rule(leaf, conditions, tree.prediction(leaf), support, confidence, text))
    return rules


def paths_in_words(tree: Description, nodes: Sequence[int]) -> list[str]:
    """For each of these nodes, the conditions of the rows that end there."""
    words, entered, parents = dict.fromkeys(nodes, ""), set(), tree.tree.parents().data
    for node in nodes:
        while node >= 0 and node not in entered:
            entered.add(node)
            node = parents[node]
    for visit in (visit for visit in walk(tree, among=entered) if visit.node in words):
        stops = visit.branch is not None and visit.branch.stops
        phrases = [phrase(tree, *each) for each in (visit.above if stops else visit.path).items()]
        words[visit.node] = _premise(phrases + ([edge_phrase(tree, visit)] if stops else [])) or "all rows"
    return list(words.values())


def _premise(phrases: list[Phrase]) -> str:
    return " and ".join(
        f"({each.whole})" if each.missing == "or missing" and len(phrases) > 1 else each.whole
        for each in phrases
    )


def _confidence(tree: Description, leaf: int) -> tuple[float | None, str]:
    """The predicted class's share of the weight, and the leaf's figures in words."""
    if tree.labels is None:
        return None, size_text(tree, leaf)
    plain, weighted = (shares[tree.predicted[leaf]] for shares in tree.class_shares(leaf))
    share = f"{percent(plain)} of them, {percent(weighted)} by weight" if tree.is_weighted else percent(plain)
    return weighted, f"{counted(tree.rows[leaf], 'row')}, {share}"
