"""The one description of a tree's nodes and conditions, from which every format is written."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from .._input.schema import Array, Schema
from .._model.class_choice import scoring
from .._model.fitted import Fitted
from .statistics import Statistics, differ, statistics_of

if TYPE_CHECKING:
    from .._core import _Rule, _Split


class Cut(NamedTuple):
    """A threshold. Any number less than `margin` from it separates the training rows too."""

    at: float
    margin: float


class SplitRule(NamedTuple):
    """How one column's known values are divided among the branches of a split."""

    feature: int
    kind: str  # "threshold", "subset" or "multiway"
    cut: Cut | None
    sides: Sequence[int]  # the branches of the values up to the cut, and above it
    levels: Sequence[Sequence[int]]  # the codes of each branch


class Split(NamedTuple):
    division: SplitRule
    children: list[int]
    shares: list[float]
    missing: str  # "branch", "stop", "spread" or "surrogates"
    fallback: int | None  # the branch for a missing value that no surrogate routes
    surrogates: list[tuple[SplitRule, float]]  # best first, each with its agreement
    majority: float | None  # the agreement of the fallback, which a model file may lack


class Test(NamedTuple):
    """What one branch asks of one column. A missing value gets no answer."""

    feature: int
    cut: Cut | None = None
    below: bool = False  # the answer for a number up to the cut
    above: bool = False
    passing: Sequence[int] = ()
    failing: Sequence[int] = ()
    rest: bool | None = None  # the answer for every other level, seen in fit or not

    def answer(self, value: float) -> bool | None:
        if value != value:
            return None
        if self.cut is not None:
            return self.above if value > self.cut.at else self.below
        return True if value in self.passing else False if value in self.failing else self.rest


class Branch(NamedTuple):
    """One way out of a node. The first test with an answer decides whether a row takes it."""

    node: int
    tests: tuple[Test, ...]  # the split's own, then its surrogates
    otherwise: float  # the part of a row that takes it when no test answers
    stops: bool = False  # the row ends here, and `node` is the node that splits


class Description:
    """A tree with its columns and classes. Splits are read on demand, so a cut picture stays cheap."""

    def __init__(
        self, statistics: Statistics, schema: Schema, labels: Sequence[Any] | None, policy: str
    ) -> None:
        self.statistics = statistics
        self.tree = statistics.tree
        self.schema = schema
        self.labels = labels
        self.policy = policy
        self.rows, self.weights = statistics.rows, statistics.weights
        self.values, self.predicted = statistics.values, statistics.predicted
        self.constrained = statistics.constrained
        self._splits: dict[int, Split | None] = {}

    @cached_property
    def impurities(self) -> Sequence[float]:
        return self.tree.impurities().data

    @cached_property
    def gains(self) -> Sequence[float]:
        return self.tree.gains().data

    def prediction(self, node: int) -> Any:
        return float(self.values[node, 0]) if self.labels is None else self.labels[self.predicted[node]]

    def class_shares(self, node: int) -> tuple[list[float], list[float]]:
        """Each class's share of the training rows, and of their weight, whatever the node predicts."""
        rows, weights = self.tree.class_counts(node)
        own = _shares(weights) if self.constrained[node] else self.values[node].tolist()
        return _shares(rows), own

    def split(self, node: int) -> Split | None:
        if node not in self._splits:
            facts = self.tree.split(node)
            self._splits[node] = None if facts is None else read_split(*facts)
        return self._splits[node]

    def children(self, node: int) -> list[int]:
        split = self.split(node)
        return [] if split is None else split.children

    def splits(self) -> list[Split]:
        return list(filter(None, map(self.split, range(self.tree.node_count))))

    def branches(self, node: int) -> list[Branch]:
        """A branch for each child, and after those of a multiway split one for the rows that stop."""
        split = self.split(node)
        return [] if split is None else branches_of(split, node)

    @cached_property
    def used_features(self) -> list[int]:
        """The columns that a split or a surrogate tests."""
        splits = self.splits()
        surrogates = {by.feature for split in splits for by, _ in split.surrogates}
        return sorted(surrogates | {split.division.feature for split in splits})

    @cached_property
    def spreads(self) -> bool:
        """Whether a row can enter several branches."""
        return self.tree.spreads_rows

    @cached_property
    def scores(self) -> tuple[Array, float]:
        """What a spread row sums over its nodes, and the factor for a tie with the largest sum."""
        matrix, tied = scoring(self.statistics.costs)
        return self.values if matrix is None else self.values @ matrix, tied

    @cached_property
    def is_weighted(self) -> bool:
        return self.statistics.is_weighted or (self.labels is not None and differ(*self.tree.class_counts(0)))

    @property
    def value_range(self) -> tuple[float, float]:
        return self.statistics.value_range

    def n_descendants(self, node: int) -> int:
        last = node  # in preorder, a subtree is the run of ids that ends at its last leaf
        while children := self.children(last):
            last = children[-1]
        return last - node

    @cached_property
    def nesting(self) -> list[int]:
        """How deep each subtree's code nests when written in the order of `coding_order`."""
        nesting = [0] * self.tree.node_count
        for node in reversed(range(len(nesting))):
            if inner := sorted(nesting[child] for child in self.children(node)):
                nesting[node] = max(inner[-1], inner[-2] + 1 if len(inner) > 1 else 1)
        return nesting

    def coding_order(self, node: int) -> list[Branch]:
        """The branches with the most deeply nested one last.

        Code can go on with the last branch in the same block, so that it nests no deeper than the
        logarithm of the number of leaves, however deep the tree is.
        """
        branches = self.branches(node)
        depths = [0 if branch.stops else self.nesting[branch.node] for branch in branches]
        if branches:
            branches.append(branches.pop(max(zip(depths, range(len(depths)), strict=True))[1]))
        return branches


def describe(fitted: Fitted) -> Description:
    """For a single tree with one target."""
    return Description(statistics_of(fitted), fitted.schema, fitted.labels(), fitted.record.missing)


def read_split(facts: "_Split", ends: Sequence[tuple[int, float]]) -> Split:
    """`ends` has each child with its share of the weight."""
    rule, missing, fallback, ranked, majority = facts
    width = len(ends)
    surrogates = [(_division(by, "subset", to, width), agreement) for by, to, agreement in ranked]
    children, shares = [child for child, _ in ends], [share for _, share in ends]
    division = _division(rule, rule[1], range(width), width)
    return Split(division, children, shares, missing, fallback, surrogates, majority)


def branches_of(split: Split, node: int) -> list[Branch]:
    own = split.division
    # Without surrogates or fractional rows, a level that the node never saw takes the fallback branch.
    is_settled = split.missing == "branch"
    branches = []
    for position, (child, share) in enumerate(zip(split.children, split.shares, strict=True)):
        is_fallback = position == split.fallback
        rest = False if own.kind == "multiway" else is_fallback if is_settled else None
        tests = [_test(own, position, rest), *(_test(by, position, None) for by, _ in split.surrogates)]
        branches.append(Branch(child, tuple(tests), share if split.missing == "spread" else is_fallback))
    if own.kind == "multiway":
        unplaced = Test(own.feature, failing=[code for codes in own.levels for code in codes], rest=True)
        branches.append(Branch(node, (unplaced,), split.missing == "stop", stops=True))
    return branches


def _shares(amounts: list[float]) -> list[float]:
    total = sum(amounts)
    return [amount / total if total else 0.0 for amount in amounts]


def _division(rule: "_Rule", level_kind: str, branches: Sequence[int], n_branches: int) -> SplitRule:
    feature, kind, threshold, codes = rule
    if threshold is not None:
        return SplitRule(feature, kind, Cut(*threshold), list(branches), [])
    levels: list[list[int]] = [[] for _ in range(n_branches)]
    for branch, own in zip(branches, codes, strict=False):  # a branch for missing rows has no codes
        levels[branch] += own
    return SplitRule(feature, level_kind, None, [], levels)


def _test(division: SplitRule, position: int, rest: bool | None) -> Test:
    if division.cut is not None:
        below, above = (side == position for side in division.sides)
        return Test(division.feature, division.cut, below, above)
    # Levels that get the same answer as the rest need no list.
    passing = () if rest else division.levels[position]
    others = () if rest is False else enumerate(division.levels)
    failing = [code for branch, codes in others if branch != position for code in codes]
    return Test(division.feature, passing=passing, failing=failing, rest=rest)
