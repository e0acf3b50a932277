"""`explain`: the tests that one row met."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._core import Model
from .._input.floats import column_title
from .._input.levels import plain_values
from .._input.schema import UNSEEN
from .._input.sources import Source, is_frame, open_table
from .._model.fitted import Fitted
from .conditions import column_name, condition_of, phrase, test_text
from .description import Branch, Description, Test
from .formatting import number_text, percent, value_text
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
    """A row's `steps`, its share in each of the `leaves` (or inner nodes) where it ends, and `prediction`."""

    steps: tuple[Step, ...]
    leaves: dict[int, float]
    prediction: Any
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


class Row(NamedTuple):
    numbers: list[float]  # as the core sees them
    given: dict[int, Any]  # by feature, for the columns that the tree uses


def explain(tree: Description, fitted: Fitted, given: object) -> Explanation:
    row = _read_row(tree, fitted, given)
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
    prediction = _predict(tree, fitted.model, row)
    shown = value_number(tree, prediction) if tree.labels is None else value_text(prediction)
    return Explanation(tuple(steps), leaves, prediction, "\n".join([*lines, f"prediction: {shown}"]))


def _read_row(tree: Description, fitted: Fitted, row: object) -> Row:
    numbers, source = _encode(fitted, row)
    positions = fitted.encoder.locate(source)
    given = {}
    for feature in fitted.model.used_features():
        where = column_title(tree.schema, feature)
        values, (code,) = plain_values(source.read(positions[feature], where), where)
        given[feature] = None if code < 0 else values[code]
    return Row(numbers, given)


def _encode(fitted: Fitted, row: object) -> tuple[list[float], Source]:
    encoder = fitted.encoder
    if not (is_frame(row) or getattr(row, "ndim", None) == 2):
        return encoder.encode_row(row), open_table([row])
    source = open_table(row)
    if source.n_rows != 1:
        raise ValueError(f"explain takes one row, but this table has {source.n_rows:,}.")
    return encoder.encode_first_row(row), source


def _predict(tree: Description, model: Model, row: Row) -> Any:
    rows = np.array([row.numbers]), 1
    if tree.labels is None:
        return float(model.values_of(rows, 1)[0])
    return tree.labels[model.classes_of(rows, 1)[0]]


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
    number, fact = row.numbers[feature], _fact(tree, feature, row)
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
        return (
            f"{fact}; {_fact(tree, decider.feature, row)}, and the surrogate {asked} leads to {taken.whole}"
        )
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


def _fact(tree: Description, feature: int, row: Row) -> str:
    name, column, number = column_name(tree, feature), tree.schema.column(feature), row.numbers[feature]
    if math.isnan(number):
        return f"{name} is missing"
    if column.kind != "category":
        return f"{name} is {number_text(number, column.kind)}"
    if number == UNSEEN:
        return f"{name} is {value_text(row.given[feature])} (never seen in fit)"
    return f"{name} is {value_text(column.levels[int(number)])}"
