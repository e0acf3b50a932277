"""Names, levels, numbers and dates as people read them."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from fractions import Fraction

from .._input.schema import Column
from .._input.values import NUMERIC, plain_temporal, plain_text

# From five digits, so that a year stays as it is.
_LONG_WHOLE_PART = re.compile(r"(?<![\d.])\d{5,}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDENTIFIER_WORDS = frozenset(
    ["id", "key", "code", "zip", "zipcode", "postcode", "fips", "sku", "phone", "date", "yyyymm", "yyyymmdd"]
)


def printable(text: str) -> str:
    """With escapes for control characters, which would break a line or are illegal in XML."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def value_text(value: object) -> str:
    """A label or a level."""
    if isinstance(value, datetime):
        is_day = value.tzinfo is None and value.time() == time()
        return str(value.date()) if is_day else str(value).replace("+00:00", " UTC")
    if isinstance(value, float):
        return exact(value)
    if isinstance(value, int | date | time | timedelta):
        return str(value)
    text = plain_text(value)
    is_plain = text and text == text.strip() and text.isprintable() and text != "missing"
    return text if is_plain else repr(text)


def level_list(column: Column, codes: Iterable[int]) -> list[str]:
    """In the column's own order, and quoted where a level could be taken for punctuation."""
    wanted = set(codes)
    ordered = sorted(wanted) if column.order is None else [code for code in column.order if code in wanted]
    texts = (value_text(column.levels[code]) for code in ordered)
    return [repr(text) if text[0] not in "'\"" and set(text) & set(",{}") else text for text in texts]


def exact(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def rounded(number: float, digits: int = 4) -> str:
    """To this many significant digits, but with every digit before the point."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:.0f}"
    return f"{number + 0.0:.{digits}g}"


def separated(numbers: str) -> str:
    """With thousands separators. The text must hold no name, level or label."""
    return _LONG_WHOLE_PART.sub(lambda digits: f"{int(digits[0]):,}", numbers)


def is_quantity(name: str, column: Column) -> bool:
    """Whether a column's numbers take separators. Only its name can tell that they are ids or codes."""
    return column.kind == "number" and _IDENTIFIER_WORDS.isdisjoint(map(str.lower, _WORD.findall(name)))


def amount(count: float) -> str:
    """A number of rows or a weight, either of which may be fractional."""
    return f"{count:,.0f}" if 100 <= count < 1e15 else f"{count:.3g}"


def int_if_whole(rows: float) -> float:
    return int(rows) if rows.is_integer() else rows


def counted(count: float, one: str, many: str = "") -> str:
    text = amount(count)
    return f"{text} {one if text == '1' else many or one + 's'}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is neither."""
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{100 * share:.3g}%"


def share_text(part: float, whole: float, places: int = 1) -> str:
    """A percentage to fixed places, with one more below 1%. Never 0% or 100% for a share that is neither."""
    if not whole:
        return "n/a"
    share = 100 * (part / whole)
    if not part or math.isclose(part, whole, rel_tol=1e-12):
        return f"{share:.0f}%"
    places += share < 1
    least = 10.0**-places
    if share < least:
        return f"<{least:.{places}f}%"
    if share > 100 - least:
        return f">{100 - least:.{places}f}%"
    # Exact ties go to the even digit, so that 34.85% and 65.15% still add up to 100%.
    return f"{float(round(100 * Fraction(part) / Fraction(whole), places)):.{places}f}%"


def number_text(number: float, kind: str) -> str:
    """A value of a column that is not categorical."""
    if kind == "boolean" and number in (0, 1):
        return "true" if number else "false"
    if kind in NUMERIC or not math.isfinite(number):
        return exact(number)
    if kind == "duration" and number < 0:  # Python would write minus an hour as "-1 day, 23:00:00"
        return "-" + number_text(-number, kind).replace("+", "-")
    try:
        moment = plain_temporal(number, "datetime" if kind == "date" else kind)
    except OverflowError:
        return f"{exact(float(number))} µs"
    return value_text(moment) + (f" + {1000 * (number % 1):.4g} ns" if number % 1 else "")
