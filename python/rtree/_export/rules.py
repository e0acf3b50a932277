"""`to_rules`: an if-then for each leaf."""

from dataclasses import dataclass, field
from typing import Any

from .conditions import phrase, walk
from .description import Description
from .summary import prediction_text
from .wording import counted, percent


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
        premise = " and ".join(
            f"({each.whole})" if each.missing == "or missing" and len(phrases) > 1 else each.whole
            for each in phrases
        )
        rows = tree.rows[leaf]
        confidence = None if tree.labels is None else float(tree.values[leaf, tree.majorities[leaf]])
        figures = counted(rows, "row") + ("" if confidence is None else f", {percent(confidence)}")
        text = f"if {premise or 'true'} then {prediction_text(tree, leaf)}  [{figures}]"
        conditions = tuple(each.whole for each in phrases)
        support = int(rows) if rows.is_integer() else rows
        rules.append(Rule(leaf, conditions, tree.prediction(leaf), support, confidence, text))
    return rules
