"""A criterion's `cost` is weight times impurity, and impurities within its `tolerance` are tied."""

import math
from fractions import Fraction

from .rows import TIE_TOLERANCE, weight_of


def entropy(weights):
    total = sum(weights)
    return math.fsum(weight / total * math.log2(total / weight) for weight in weights if weight)


class Criterion:
    def allows(self, rows):
        """Whether a branch of these rows can have a prediction."""
        return True


class ClassCriterion(Criterion):
    def __init__(self, classes):
        self.classes = classes

    def counts(self, rows):
        counts = dict.fromkeys(self.classes, 0)
        for row in rows:
            counts[row.y] += row.weight
        return list(counts.values())

    def value(self, rows):
        return [Fraction(count, weight_of(rows)) for count in self.counts(rows)]

    def tolerance(self, rows):
        return TIE_TOLERANCE


class Gini(ClassCriterion):
    def cost(self, rows):
        counts = self.counts(rows)
        return sum(counts) - Fraction(sum(count**2 for count in counts), sum(counts))


class Entropy(ClassCriterion):
    def cost(self, rows):
        counts = self.counts(rows)
        return sum(counts) * Fraction(entropy(counts))


class NumberCriterion(Criterion):
    def value(self, rows):
        return [Fraction(sum(row.weight * row.y for row in rows), weight_of(rows))]

    def tolerance(self, rows):
        return TIE_TOLERANCE * self.cost(rows) / weight_of(rows)


class SquaredError(NumberCriterion):
    def cost(self, rows):
        total = sum(weight * y for _, y, weight, _ in rows)
        return sum(weight * y * y for _, y, weight, _ in rows) - Fraction(total**2, weight_of(rows))


class AbsoluteError(NumberCriterion):
    def cost(self, rows):
        (median,) = self.value(rows)
        return sum(row.weight * abs(row.y - median) for row in rows)

    def value(self, rows):
        """The middle of the targets that have at most half of the weight on either side."""
        total, below, medians = weight_of(rows), 0, []
        for row in sorted(rows, key=lambda row: row.y):
            if 2 * max(below, total - below - row.weight) <= total * (1 + TIE_TOLERANCE):
                medians.append(row.y)
            below += row.weight
        return [Fraction(medians[0] + medians[-1], 2)]


class Poisson(NumberCriterion):
    """Half the deviance."""

    def cost(self, rows):
        (mean,) = self.value(rows)
        return sum(weight * y * Fraction(math.log1p(y / mean - 1)) for _, y, weight, _ in rows if y)

    def allows(self, rows):
        return any(row.y for row in rows)


class MultiOutput:
    """The mean of a criterion for each target. A row's `y` is a tuple."""

    def __init__(self, criteria):
        self.criteria = criteria

    def each(self, method, rows):
        return [
            getattr(criterion, method)([row._replace(y=row.y[target]) for row in rows])
            for target, criterion in enumerate(self.criteria)
        ]

    def cost(self, rows):
        return Fraction(sum(self.each("cost", rows)), len(self.criteria))

    def tolerance(self, rows):
        return Fraction(sum(self.each("tolerance", rows)), len(self.criteria))

    def value(self, rows):
        return [number for value in self.each("value", rows) for number in value]

    def allows(self, rows):
        return all(self.each("allows", rows))


CLASS_CRITERIA = {"gini": Gini, "entropy": Entropy, "log_loss": Entropy, "gain_ratio": Entropy}
NUMBER_CRITERIA = dict.fromkeys(["squared_error", "mse", "friedman_mse"], SquaredError)
NUMBER_CRITERIA |= {"absolute_error": AbsoluteError, "poisson": Poisson}
