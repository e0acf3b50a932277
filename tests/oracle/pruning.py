"""Pruning a brute-force tree, by search or straight from the rules. Trees are changed in place."""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

from .rows import TIE_TOLERANCE, weight_of


class Stage(NamedTuple):
    alpha: Fraction
    impurity: Fraction
    leaves: list


def subtrees(node):
    """The leaves of every tree that pruning could leave, the whole one first."""
    below = product(*map(subtrees, node.children)) if node.children else []
    return [*([leaf for part in parts for leaf in part] for parts in below), [node]]


def path_by_search(tree):
    """The smallest subtree with the least impurity + alpha x leaves, at each alpha where it changes."""
    weight, tolerance = weight_of(tree.root.rows), tree.measure.tolerance(tree.root.rows)
    every = [Stage(0, sum(leaf.cost for leaf in leaves) / weight, leaves) for leaves in subtrees(tree.root)]
    stages = every[:1]
    while len((last := stages[-1]).leaves) > 1:
        overtaking = [
            each._replace(alpha=(each.impurity - last.impurity) / (len(last.leaves) - len(each.leaves)))
            for each in every
            if len(each.leaves) < len(last.leaves)
        ]
        first = min(each.alpha for each in overtaking)
        tied = [each for each in overtaking if each.alpha <= first + tolerance]
        stages.append(min(tied, key=lambda each: len(each.leaves)))
    return stages


def prune_against(tree, X, y, alpha=0.0, weights=None):
    weights = [1] * len(y) if weights is None else weights
    total = sum(map(Fraction, weights))

    def loss(node, target):
        value = tree.measure.value(node.rows)
        return tree.prediction(value) != target if tree.classes else (Fraction(target) - value[0]) ** 2

    def visit(node, rows):
        if not node.children:
            return
        for branch, child in enumerate(node.children):
            routed = [
                (x, t, w * share) for x, t, w in rows for b, share in node.split.route(x) if b == branch
            ]
            visit(child, routed)
        as_leaf = sum(w * loss(node, t) for _, t, w in rows)
        as_subtree = sum(w * share * loss(end, t) for x, t, w in rows for end, share in node.reach(x))
        if (as_leaf * (1 - TIE_TOLERANCE) - as_subtree) / total / (len(node.leaves()) - 1) <= alpha:
            node.make_leaf()

    visit(tree.root, list(zip(X, y, map(Fraction, weights), strict=True)))


def simplify(tree):
    """For classes."""
    for node in tree.root.preorder():
        if len({tree.prediction(tree.measure.value(leaf.rows)) for leaf in node.leaves()}) == 1:
            node.make_leaf()


def importances(tree):
    decreases = [0] * len(tree.features)
    for node in tree.root.preorder():
        if node.children:
            decrease = node.cost - sum(child.cost for child in node.children)
            if decrease > tree.measure.tolerance(node.rows) * weight_of(node.rows):
                decreases[node.split.rule.feature] += decrease
    return [float(decrease / sum(decreases)) if decrease else 0.0 for decrease in decreases]
