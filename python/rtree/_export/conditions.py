"""The values of one column that take a branch or a whole path, and how that reads."""

import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from .._input.schema import Column
from .description import Branch, Cut, Description, Split, Test, branches_of, read_split
from .formatting import level_list, percent, printable
from .thresholds import printed

if TYPE_CHECKING:
    from .._core import _Split

UNSEEN_NOTE = "A level never seen in fit counts as missing, as does one that no branch of a split covers."


class Levels(NamedTuple):
    """A set of level codes. It can be a complement, since a column may have very many."""

    codes: frozenset[int] = frozenset()
    is_complement: bool = True

    def __and__(self, other: "Levels") -> "Levels":
        if self.is_complement and other.is_complement:
            return Levels(self.codes | other.codes)
        listed, rest = (other, self) if self.is_complement else (self, other)
        return Levels(listed.codes - rest.codes if rest.is_complement else listed.codes & rest.codes, False)

    def __invert__(self) -> "Levels":
        return Levels(self.codes, not self.is_complement)

    def size(self, column: Column) -> int:
        return len(column.levels) - len(self.codes) if self.is_complement else len(self.codes)

    def members(self, column: Column) -> frozenset[int]:
        return frozenset(range(len(column.levels))) - self.codes if self.is_complement else self.codes


class Condition(NamedTuple):
    """The defaults admit every value."""

    low: Cut | None = None  # a number is above this
    high: Cut | None = None  # and at most this
    levels: Levels = Levels()
    possible: Levels = Levels()  # `levels`, plus those that are routed like a missing value
    missing: float = 1.0  # the part of a row that enters without a value
    by_surrogates: bool = False  # whether surrogates decide if a row without a value enters
    is_multiway: bool = False

    def __and__(self, later: "Condition") -> "Condition":
        return Condition(
            max(filter(None, (self.low, later.low)), default=None),
            min(filter(None, (self.high, later.high)), default=None),
            self.levels & later.levels,
            self.possible & later.possible,
            self.missing * later.missing,
            self.by_surrogates or later.by_surrogates,
            later.is_multiway,
        )


EVERYTHING = Condition()


class Phrase(NamedTuple):
    """A condition in words: the column, what a known value must be, and the route of a missing one."""

    name: str
    known: str  # empty if only missing values pass
    missing: str
    whole: str
    n_levels: int = 0  # how many levels `known` lists


class Visit(NamedTuple):
    node: int
    depth: int
    parent: int | None
    branch: Branch | None  # the branch that leads to the node
    above: Mapping[int, Condition]  # by feature, the conditions that the parent's rows meet
    path: Mapping[int, Condition]  # the same for this node's rows


def condition_of(tree: Description, split: Split | None, branch: Branch) -> Condition:
    test, *surrogates = branch.tests
    missing = 0.0 if tree.policy == "error" else 1.0 if surrogates else float(branch.otherwise)
    route = Condition(missing=missing, by_surrogates=bool(surrogates))
    if test.cut is not None:
        return route._replace(high=test.cut) if test.below else route._replace(low=test.cut)
    listed, unrefused = Levels(frozenset(test.passing), False), Levels(frozenset(test.failing))
    return route._replace(
        levels=unrefused if test.rest else listed,
        possible=listed if test.rest is False else unrefused,
        is_multiway=split is not None and split.division.kind == "multiway",
    )


def walk(
    tree: Description, max_depth: int | None = None, among: Container[int] | None = None
) -> Iterator[Visit]:
    """The nodes in preorder. The rows that stop at a node come as a visit to it after its children."""
    waiting = [Visit(0, 0, None, None, {}, {})]
    while waiting:
        visit = waiting.pop()
        yield visit
        if visit.depth != max_depth and not (visit.branch and visit.branch.stops):
            below = reversed(visits_below(tree, visit))
            waiting += (each for each in below if among is None or each.node in among)


def visits_below(tree: Description, visit: Visit) -> list[Visit]:
    below = []
    for branch in tree.branches(visit.node):
        feature = branch.tests[0].feature
        merged = visit.path.get(feature, EVERYTHING) & condition_of(tree, tree.split(visit.node), branch)
        path = {**visit.path, feature: merged}
        below.append(Visit(branch.node, visit.depth + 1, visit.node, branch, visit.path, path))
    return below


def edge_phrase(tree: Description, visit: Visit) -> Phrase:
    """The last condition on the way to a node. It leaves out values that cannot get this far."""
    assert visit.parent is not None and visit.branch is not None
    feature = visit.branch.tests[0].feature
    before = visit.above.get(feature, EVERYTHING)
    own = condition_of(tree, tree.split(visit.parent), visit.branch)
    if not before.missing:
        own = own._replace(missing=0.0, by_surrogates=False)
    if visit.branch.stops:
        name, missing = column_name(tree, feature), "or missing" if own.missing else ""
        return Phrase(name, "is any other level", missing, f"{name} is any other level {missing}".rstrip())
    return phrase(tree, feature, own, before.possible)


def phrase(
    tree: Description, feature: int, condition: Condition, among: Levels = EVERYTHING.levels
) -> Phrase:
    name, column = column_name(tree, feature), tree.schema.column(feature)
    if feature in tree.schema.ordinal and (run := _run_text(column, condition.levels.members(column))):
        (lead, known), n_levels = run, 0
    elif column.kind == "category":
        lead, (known, n_levels) = "", _levels_text(column, condition, among)
    else:
        (lead, known), n_levels = _range_text(column, condition), 0
    if not known:
        return Phrase(name, "", "is missing", f"{name} is missing")
    if condition.by_surrogates:  # surrogates are listed separately, to keep the condition short
        return Phrase(name, known, "by surrogates", f"{lead}{name} {known}", n_levels)
    if 0 < condition.missing < 1:
        missing = f"(if missing, {percent(condition.missing)} of the row)"
    else:
        missing = "or missing" if condition.missing else ""
    return Phrase(name, known, missing, f"{lead}{name} {known} {missing}".rstrip(), n_levels)


def split_text(tree: Description, facts: "_Split") -> str:
    """A split that is not in the tree: the condition of its first branch, or the levels of a multiway one."""
    feature, kind, _, codes = facts[0]
    if kind == "multiway":
        levels = _braces(tree.schema.column(feature), [code for (code,) in codes])
        return f"{column_name(tree, feature)}: a branch for each of {levels}"
    split = read_split(facts, [(0, 0.0)] * 2)
    return phrase(tree, feature, condition_of(tree, split, branches_of(split, 0)[0])).whole


def column_name(tree: Description, feature: int) -> str:
    return printable(tree.schema.name(feature))


def test_text(tree: Description, test: Test) -> str:
    """What a surrogate asks. Both sides of a categorical one are named, as other levels get no answer."""
    name, column = column_name(tree, test.feature), tree.schema.column(test.feature)
    if test.feature in tree.schema.ordinal and (run := _run_text(column, set(test.passing))):
        return f"{run[0]}{name} {run[1]}"
    if test.cut is None:
        others = f" against {_braces(column, test.failing)}" if test.failing else ""
        return f"{name} in {_braces(column, test.passing)}{others}"
    if test.below == test.above:
        return f"{name}: {'yes' if test.below else 'no'} for any value"
    condition = Condition(high=test.cut) if test.below else Condition(low=test.cut)
    return f"{name} {_range_text(column, condition)[1]}"


def _range_text(column: Column, condition: Condition) -> tuple[str, str]:
    """What comes before the column's name, and what comes after."""
    low, high = condition.low, condition.high
    if high is not None and high.at == math.inf:
        high = None
    if low is not None and low.at == math.inf:
        return "", ""
    if low is None:
        if high is None:
            return "", "is not missing"
        return "", "is false" if _splits_flags(column, high) else _upper_bound(column, high)
    start = printed(low, column.kind)
    or_equal = "" if start.is_inclusive else "="
    if high is None:
        return "", "is true" if _splits_flags(column, low) else f">{or_equal} {start.text}"
    return f"{start.text} <{or_equal} ", _upper_bound(column, high)


def _run_text(column: Column, codes: Collection[int]) -> tuple[str, str] | None:
    """The same for an ordinal column's levels. None unless they are consecutive, and neither all nor none."""
    order = column.order or ()
    places = [place for place, code in enumerate(order) if code in codes]
    if len(places) in (0, len(order)) or places[-1] - places[0] >= len(places):
        return None
    (before,), (last,) = (level_list(column, [order[place]]) for place in (places[0] - 1, places[-1]))
    if places[-1] == len(order) - 1:
        return "", f"> {before}"
    return f"{before} < " if places[0] else "", f"<= {last}"


def _upper_bound(column: Column, cut: Cut) -> str:
    end = printed(cut, column.kind)
    return f"{'<=' if end.is_inclusive else '<'} {end.text}"


def _splits_flags(column: Column, cut: Cut) -> bool:
    return column.kind == "boolean" and 0 <= cut.at < 1


def _levels_text(column: Column, condition: Condition, among: Levels) -> tuple[str, int]:
    """The text "in {...}" or "not in {...}", whichever lists fewer levels, and how many it lists."""
    inside, outside = among & condition.levels, among & ~condition.levels
    n_inside, n_outside = inside.size(column), outside.size(column)
    if not n_inside:
        return "", 0
    if condition.is_multiway:
        return f"= {', '.join(level_list(column, inside.members(column)))}", 0
    if not n_outside:
        return "is not missing", 0
    if n_inside <= n_outside:
        return f"in {_braces(column, inside.members(column))}", n_inside
    return f"not in {_braces(column, outside.members(column))}", n_outside


def _braces(column: Column, codes: Iterable[int]) -> str:
    return "{" + ", ".join(level_list(column, codes)) + "}"
