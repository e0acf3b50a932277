"""Training rows and the arithmetic on them."""

from fractions import Fraction
from typing import NamedTuple

TIE_TOLERANCE = Fraction(1, 10**12)


class Row(NamedTuple):
    x: list
    y: object
    weight: int
    count: float = 1  # less once the row has been divided among branches

    def part(self, share):
        if share == 1:
            return self
        # Exact weights would double in length at every level.
        return self._replace(weight=round(self.weight * share), count=self.count * float(share))


def exact(number):
    """The number without rounding; an int where possible, since those add far faster."""
    fraction = Fraction(number)
    return fraction.numerator if fraction.denominator == 1 else fraction


def is_missing(value):
    return value != value


def having(rows, feature):
    return [row for row in rows if not is_missing(row.x[feature])]


def values_of(rows, feature):
    return sorted({row.x[feature] for row in having(rows, feature)})


def weight_of(rows):
    return sum(row.weight for row in rows)


def count_of(rows):
    return sum(row.count for row in rows)


def first_best(items, score, tolerance=0):
    scores = [score(item) for item in items]
    enough = max(scores) - tolerance
    return next(item for item, value in zip(items, scores, strict=True) if value >= enough)


def first_largest(numbers, tolerance=0):
    return first_best(range(len(numbers)), numbers.__getitem__, tolerance)
