"""Trees as the binary nodes of ONNX's TreeEnsemble, over numbers and level codes with NaN for missing."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .description import Description, Split

_AT_MOST, _MEMBER = 0, 6
FIRST_CODE = 1  # onnx's ReferenceEvaluator ends a set at the member 0


class _Run(NamedTuple):
    """Some adjacent runs of codes at a multiway split, still to be told apart."""

    feature: int
    ends: list[tuple[int, int]]  # each run's last code, and the node that it leads to
    stop: int  # the split's own node, which as a destination is a leaf
    missing: int | None  # the position of the run that NaN follows


class _Leaf(NamedTuple):
    node: int


class Ensemble:
    """The attributes of one TreeEnsemble. `slots` gives each feature's position in its input."""

    def __init__(self, slots: Mapping[int, int]) -> None:
        self._slots = slots
        self._roots: list[int] = []
        self._tests: list[tuple[int, int, float, bool]] = []
        # Each test's true child and then its false one: a position, and whether it is among the leaves.
        self._children: list[tuple[int, bool]] = []
        self._members: list[float] = []
        self._leaves: list[tuple[int, float]] = []

    def add(self, tree: Description, target: int, weights: Sequence[float]) -> None:
        """A tree that adds to `target` the weight of the node at which a row ends."""
        self._roots.append(len(self._tests))
        waiting: list[tuple[int | _Run | _Leaf, int | None]] = [(0, None)]
        while waiting:
            item, child = waiting.pop()
            if isinstance(item, int) and tree.split(item) is None:
                item = _Leaf(item)
            if isinstance(item, _Leaf) and child is not None:
                self._children[child] = len(self._leaves), True
                self._leaves.append((target, weights[item.node]))
                continue
            if child is not None:
                self._children[child] = len(self._tests), False
            first = len(self._children)
            self._children += [(0, False)] * 2
            passed, failed = self._add_test(tree, item)
            waiting += [(failed, first + 1), (passed, first)]

    def attributes(self) -> dict[str, Any]:
        """Lists for ONNX's integer attributes, and arrays for its tensors."""
        slots, modes, thresholds, tracks = zip(*self._tests, strict=True)
        targets, weights = zip(*self._leaves, strict=True)
        attributes: dict[str, Any] = {
            "tree_roots": self._roots,
            "nodes_featureids": slots,
            "nodes_modes": np.array(modes, np.uint8),
            "nodes_splits": np.array(thresholds, np.float64),
            "nodes_missing_value_tracks_true": list(map(int, tracks)),
            "leaf_targetids": targets,
            "leaf_weights": np.array(weights, np.float64),
        }
        for side, children in (("true", self._children[::2]), ("false", self._children[1::2])):
            attributes[f"nodes_{side}nodeids"] = [position for position, _ in children]
            attributes[f"nodes_{side}leafs"] = [int(is_leaf) for _, is_leaf in children]
        if self._members:
            attributes["membership_values"] = np.array(self._members, np.float64)
        return attributes

    def _add_test(self, tree: Description, item: int | _Run | _Leaf) -> Sequence[int | _Run | _Leaf]:
        """Gives where the rows that pass go, and where the others do."""
        if isinstance(item, _Leaf):  # a tree of one leaf still needs a test
            self._tests.append((0, _AT_MOST, 0.0, False))
            return item, item
        if isinstance(item, int):
            split = tree.split(item)
            assert split is not None
            if split.division.kind != "multiway":
                return self._add_binary(split)
            item = _runs(split, item)
        middle = len(item.ends) // 2
        missing = item.missing
        is_first = missing is not None and missing < middle
        self._tests.append((self._slots[item.feature], _AT_MOST, item.ends[middle - 1][0], is_first))
        first = item._replace(ends=item.ends[:middle], missing=missing if is_first else None)
        second = item._replace(ends=item.ends[middle:], missing=None if missing is None else missing - middle)
        return _destination(first), _destination(second._replace(missing=None) if is_first else second)

    def _add_binary(self, split: Split) -> Sequence[int]:
        division, fallback = split.division, split.fallback
        assert fallback is not None
        slot = self._slots[division.feature]
        if division.cut is not None:
            self._tests.append((slot, _AT_MOST, division.cut.at, fallback == 0))
            return split.children
        # Every level that is not listed goes where missing values do. No row has the code -2.
        self._tests.append((slot, _MEMBER, 0.0, False))
        self._members += [*(_shifted(division.levels[1 - fallback]) or [-2]), math.nan]
        return split.children[1 - fallback], split.children[fallback]


def _shifted(codes: Sequence[int]) -> list[int]:
    return [code + FIRST_CODE for code in codes]


def _runs(split: Split, node: int) -> _Run:
    """A multiway split as ranges of level codes, which `_add_test` turns into a binary search."""
    ends = [(FIRST_CODE - 1, node)]
    for codes, child in zip(map(_shifted, split.division.levels), split.children, strict=True):
        if codes and codes[0] - 1 > ends[-1][0]:
            ends.append((codes[0] - 1, node))
        ends += [(code, child) for code in codes]
    # No level has a code this high, so only NaN can take a branch that comes after it.
    ends.append((2**32, node))
    missing = node if split.fallback is None else split.children[split.fallback]
    if missing not in (destination for _, destination in ends):
        ends.append((2**32 + 1, missing))
    return _Run(split.division.feature, ends, node, [destination for _, destination in ends].index(missing))


def _destination(run: _Run) -> int | _Run | _Leaf:
    if len(run.ends) > 1:
        return run
    node = run.ends[0][1]
    return _Leaf(node) if node == run.stop else node
