"""The number or date that is printed for a threshold, and the branch that it takes itself."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._input.values import NUMERIC
from .description import Cut
from .formatting import number_text

# The part of the margin that rounding may use: it is only a float32, and its edge is a training value.
_SAFE = 0.99
_CLOSE = 1e-3
_FEWEST_DIGITS, _SHORT_DIGITS, _CLEAN_DIGITS, _ALL_DIGITS = 7, 12, 15, 17
_LEAST_FLOAT32 = 2.0**-149
_DAY = 86_400_000_000  # in microseconds


class Printed(NamedTuple):
    number: float
    is_inclusive: bool  # whether the number itself goes with those below it
    text: str

    def is_above(self, value: float) -> bool:
        """Whether a reader would take the value to be on the high side."""
        return value > self.number if self.is_inclusive else value >= self.number


def printed(cut: Cut, kind: str) -> Printed:
    """A short form of the threshold that separates the training values exactly as it does."""
    number = cut.at
    # A date's cut has no margin only if it is at a midnight, or an explanation needs the time of day.
    if math.isfinite(number) and kind == "date" and cut.margin:
        number = number // _DAY * _DAY  # no date lies between the two
    elif math.isfinite(number):
        near = _near_numbers(cut.at) if kind in NUMERIC else _near_moments(cut.at)
        # Seven digits say little where the values lie close together, unless the rest is float32 rounding.
        reach = cut.margin * (_CLOSE if kind in NUMERIC and not _is_coarse(cut.at) else _SAFE)
        number = next((each for each in near if abs(each - cut.at) <= reach), cut.at)
    return Printed(number, number <= cut.at, number_text(number, "number" if kind in NUMERIC else kind))


def _is_coarse(at: float) -> bool:
    """Whether it has no more bits than a cut between nearby float32 values. An import may cut just below."""
    return any((math.frexp(each)[0] * 2**26).is_integer() for each in (at, math.nextafter(at, math.inf)))


def _near_numbers(at: float) -> Iterator[float]:
    def to_digits(digits: int) -> float:
        return float(f"{at:.{digits}g}")

    if abs(at) < _LEAST_FLOAT32:  # where the import of a scikit-learn tree moves a cut at 0
        yield 0.0
    if to_digits(_SHORT_DIGITS) == to_digits(_CLEAN_DIGITS):  # a short decimal, but for binary rounding
        yield to_digits(_SHORT_DIGITS)
    # Digits before the point are never rounded, so that every integer is on the side that the text says.
    whole_digits = len(f"{abs(at):.0f}") if abs(at) < 10.0**_ALL_DIGITS else 0
    yield from map(to_digits, range(max(_FEWEST_DIGITS, whole_digits), _ALL_DIGITS))


def _near_moments(at: float) -> Iterator[float]:
    """In whole microseconds, and then in whole nanoseconds, summed as they are when a column is read."""
    whole = at // 1
    yield whole
    yield whole + round(1000 * (at - whole)) / 1000
