"""A criterion's `cost` is weight times impurity, and its `noise` is the width of a tie in impurity."""

import math
from fractions import Fraction

from .rows import NOISE, weight_of


def entropy(weights):
    total = sum(weights)
    return math.fsum(weight / total * math.log2(total / weight) for weight in weights if weight)


class ClassCriterion:
    def __init__(self, classes):
        self.classes = classes

    def counts(self, rows):
        counts = dict.fromkeys(self.classes, 0)
        for row in rows:
            counts[row.y] += row.weight
        return list(counts.values())

    def value(self, rows):
        return [Fraction(count, weight_of(rows)) for count in self.counts(rows)]

    def noise(self, rows):
        return NOISE


class Gini(ClassCriterion):
    def cost(self, rows):
        counts = self.counts(rows)
        return sum(counts) - Fraction(sum(count**2 for count in counts), sum(counts))


class Entropy(ClassCriterion):
    def cost(self, rows):
        counts = self.counts(rows)
        return sum(counts) * Fraction(entropy(counts))


class SquaredError:
    def cost(self, rows):
        total = sum(weight * y for _, y, weight, _ in rows)
        return sum(weight * y * y for _, y, weight, _ in rows) - Fraction(total**2, weight_of(rows))

    def value(self, rows):
        return [Fraction(sum(row.weight * row.y for row in rows), weight_of(rows))]

    def noise(self, rows):
        return NOISE * self.cost(rows) / weight_of(rows)


CLASS_CRITERIA = {"gini": Gini, "entropy": Entropy, "log_loss": Entropy, "gain_ratio": Entropy}
NUMBER_CRITERIA = {"squared_error": SquaredError, "mse": SquaredError, "friedman_mse": SquaredError}
