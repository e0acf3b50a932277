"""`explain`: the tests that one row met, and what each column contributed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .._input.schema import UNSEEN
from .._model.fitted import Fitted
from .conditions import condition_of, phrase, test_text
from .contributions import Contributions, contribution_lines, contributions_of
from .description import Branch, Description, Test, describe
from .explained_row import Row, fact_text, read_row
from .formatting import percent, rounded, value_text
from .node_text import outcome_text, value_number
from .thresholds import printed

_DEEPEST_INDENT = 20


@dataclass(frozen=True)
class Step:
    """A move from `node` to `child`, which is None if the row ends at this split.

    `value` is the row's own in the column `feature`. `surrogate` names any column used in its place,
    and `share` is the part of the row that made the move.
    """

    node: int
    child: int | None
    feature: str
    value: Any
    surrogate: str | None
    share: float
    text: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a row got its `prediction`.

    For a single tree, `steps` are the row's moves, and `leaves` has its share in each node where it ends.
    An ensemble's are empty.
    """

    steps: tuple[Step, ...]
    leaves: dict[int, float]
    prediction: Any
    _text: str = field(compare=False)

    @property
    def expected_value(self) -> float:
        """What the model gives on average, in the units of `contributions`."""
        return self._contributions().expected_value

    @property
    def contributions(self) -> dict[str, float]:
        """Each column's SHAP value, largest in size first."""
        return dict(self._contributions().by_name)

    def _contributions(self) -> Contributions:
        # Not a field, since `dataclasses.asdict` would copy the model that it refers to.
        if (found := vars(self).get("_shap")) is None:
            raise AttributeError("This explanation was pickled without contributions. Call explain again.")
        return Contributions(*(found() if callable(found) else found))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_shap": tuple(self._contributions())} if "_shap" in vars(self) else {})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Explanation):
            return NotImplemented
        return (self.steps, self.leaves, self.prediction) == (
            other.steps,
            other.leaves,
            other.prediction,
        ) and (bool(self.leaves) or self._contributions() == other._contributions())

    def __repr__(self) -> str:
        return self._text


def explain(fitted: Fitted, given: object, label: object) -> Explanation:
    fitted.require_one_target("Exporting, explaining or drawing a tree")
    code, labels, row = fitted.class_code(label), fitted.labels(), read_row(fitted, given)
    if labels is None:
        prediction = float(fitted.model.values_of(row.as_table(), 1)[0])
    else:
        predicted = int(fitted.model.classes_of(row.as_table(), 1)[0])
        prediction, code = labels[predicted], predicted if code is None else code
    find: Callable[[], Contributions] = cache(lambda: contributions_of(fitted, row, code))
    if fitted.kind == "tree":
        tree = describe(fitted)
        steps, leaves, lines = _path(tree, row)
        shown = value_number(tree, prediction) if labels is None else value_text(prediction)
    else:
        steps, leaves = [], {}
        lines = contribution_lines(fitted, row, find(), labels and labels[code or 0])
        shown = rounded(prediction) if labels is None else value_text(prediction)
    told = Explanation(tuple(steps), leaves, prediction, "\n".join([*lines, f"prediction: {shown}"]))
    vars(told)["_shap"] = find if fitted.kind == "tree" else tuple(find())
    return told


def _path(tree: Description, row: Row) -> tuple[list[Step], dict[int, float], list[str]]:
    steps: list[Step] = []
    leaves: dict[int, float] = {}
    lines = []
    # Each entry is a step, how often the row has been divided, and whether this step divides it.
    waiting: list[tuple[Step | None, int, bool]] = [(None, 0, False)]
    while waiting:
        step, forks, starts_fork = waiting.pop()
        node, share, indent = 0, 1.0, "  " * min(forks, _DEEPEST_INDENT)
        if step is not None:
            steps.append(step)
            lines.append(f"{indent[:-2] + '- ' if starts_fork else indent}node {step.node}: {step.text}")
            node, share = step.node if step.child is None else step.child, step.share
        below = [] if step and step.child is None else list(_steps_from(tree, node, share, row))
        waiting += [(each, forks + (len(below) > 1), len(below) > 1) for each in reversed(below)]
        if not below:
            leaves[node] = share
            place = "node" if tree.split(node) else "leaf"
            part = f", for {percent(share)} of the row" if forks else ""
            lines.append(f"{indent}{place} {node}{part}: {outcome_text(tree, node)}")
    return steps, leaves, lines


def _steps_from(tree: Description, node: int, share: float, row: Row) -> Iterator[Step]:
    for branch in tree.branches(node):
        answers = ((test, test.answer(row.numbers[test.feature])) for test in branch.tests)
        decider, part = next(((t, float(a)) for t, a in answers if a is not None), (None, branch.otherwise))
        if part:
            feature = branch.tests[0].feature
            surrogate = tree.schema.name(decider.feature) if decider and decider.feature != feature else None
            text = _step_text(tree, node, branch, decider, row)
            child = None if branch.stops else branch.node
            yield Step(
                node, child, tree.schema.name(feature), row.given[feature], surrogate, share * part, text
            )


def _step_text(tree: Description, node: int, branch: Branch, decider: Test | None, row: Row) -> str:
    feature = branch.tests[0].feature
    number, fact = row.numbers[feature], fact_text(tree.schema, feature, row)
    if branch.stops:
        return f"{fact}, which has no branch, so the row ends here"
    own = branch._replace(tests=(_with_enough_digits(tree, branch.tests[0], row),))
    taken = phrase(tree, feature, condition_of(tree, tree.split(node), own)._replace(missing=0.0))
    if not taken.known:
        return fact if math.isnan(number) else f"{fact}, which counts as missing here"
    is_unseen = number == UNSEEN and branch.tests[0].cut is None
    if decider is branch.tests[0] and not is_unseen:
        return f"{fact}, so {taken.whole}"
    if not math.isnan(number):
        fact += ", which counts as missing here"
    if decider is not None and decider.feature != feature:
        asked = test_text(tree, _with_enough_digits(tree, decider, row))
        other = fact_text(tree.schema, decider.feature, row)
        return f"{fact}; {other}, and the surrogate {asked} leads to {taken.whole}"
    if 0 < branch.otherwise < 1:
        return f"{fact}, so {percent(branch.otherwise)} goes with {taken.whole}"
    return f"{fact}{', no surrogate applies' if branch.tests[1:] else ''}, so it goes with {taken.whole}"


def _with_enough_digits(tree: Description, test: Test, row: Row) -> Test:
    """The test, with more digits if the row's value lies between the threshold and its printed form."""
    cut, number, kind = test.cut, row.numbers[test.feature], tree.schema.column(test.feature).kind
    if cut is None or printed(cut, kind).is_above(number) == (number > cut.at):
        return test
    margin = 0.0 if kind == "date" else min(cut.margin, abs(number - cut.at))
    return test._replace(cut=cut._replace(margin=margin))
