"""How each SQL engine is made to read a column or a constant exactly as `predict` does."""

import math
import string
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from .._input.values import LARGEST_EXACT_INTEGER, as_number, plain_text

_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Dialect(ABC):
    """The defaults are those that PostgreSQL and DuckDB share."""

    title: str
    true, false = "TRUE", "FALSE"
    greatest = "GREATEST"
    fence = ""  # keeps a planner from copying a subquery's columns into each of their uses
    temporal_kinds: Sequence[str] = ("date", "datetime", "zoned_datetime", "time", "duration")

    def identity(self, name: str) -> object:
        """Equal for names that the engine takes for one."""
        return name.translate(_LOWER_ASCII)

    def can_name(self, name: str) -> bool:
        return bool(name) and "\0" not in name

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def as_number(self, column: str) -> str:
        """In float64, whatever the column's type. NaN would sort above every number."""
        return f"NULLIF(CAST({column} AS float8), 'NaN')"

    def as_flag(self, column: str) -> str:
        return self.as_number(column)

    @abstractmethod
    def as_microseconds(self, column: str) -> str:
        """A date, a time or a duration, as `fit` counts it."""

    def as_text(self, column: str) -> str:
        """Cast, since an enum cannot be compared with a label it lacks. Collated, so that case counts."""
        return f'CAST({column} AS text) COLLATE "C"'

    def is_in(self, value: str, constants: Sequence[str]) -> str:
        return f"{value} = {constants[0]}" if len(constants) == 1 else f"{value} IN ({', '.join(constants)})"

    @abstractmethod
    def number(self, number: float) -> str:
        """A constant that the engine reads as exactly this float."""

    def can_hold(self, text: str) -> bool:
        return True

    def text(self, text: str) -> str:
        return self._joined(text, "chr(0)")

    def label(self, label: object) -> str:
        if isinstance(label, bool):
            return self.true if label else self.false
        if isinstance(label, int):
            return str(label)
        if isinstance(label, float):
            return self.number(label)
        return (
            self.moment(label) if isinstance(label, date | time | timedelta) else self.text(plain_text(label))
        )

    def moment(self, moment: date | time | timedelta) -> str:
        if isinstance(moment, timedelta):
            return f"INTERVAL '{int(as_number(moment))} microseconds'"
        if isinstance(moment, datetime):
            return f"{'TIMESTAMP' if moment.tzinfo is None else 'TIMESTAMPTZ'} '{moment}'"
        return f"{'DATE' if isinstance(moment, date) else 'TIME'} '{moment}'"

    def _joined(self, text: str, nul: str) -> str:
        """A string literal. A NUL would end the statement, so it is written as the expression `nul`."""
        parts = ["'" + part.replace("'", "''") + "'" for part in text.split("\0")]
        return parts[0] if len(parts) == 1 else "(" + f" || {nul} || ".join(parts) + ")"


class SQLite(Dialect):
    title = "SQLite"
    true, false = "1", "0"  # a column named "true" would take the keyword's place
    greatest = "MAX"
    temporal_kinds = ("date", "datetime")

    def can_name(self, name: str) -> bool:
        return "\0" not in name

    def name(self, name: str) -> str:
        """In double quotes, the name of an absent column would silently be a string."""
        return "`" + name.replace("`", "``") + "`"

    def as_number(self, column: str) -> str:
        return f"CAST({column} AS REAL)"

    def as_microseconds(self, column: str) -> str:
        """From ISO text. Its date functions keep only milliseconds, so the fraction is read apart."""
        return f"(strftime('%s', substr({column}, 1, 19)) * 1e6 + round(substr({column}, 20) * 1e6))"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def number(self, number: float) -> str:
        """SQLite misreads some decimal literals, but its arithmetic on exact ones is correctly rounded."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        decimal = Decimal(repr(number))
        digits, scale = decimal.as_integer_ratio()
        places = max(0, -int(decimal.as_tuple().exponent))
        digits = digits * 10**places // scale
        if abs(digits) < LARGEST_EXACT_INTEGER and places <= 15:
            is_exact = decimal == Decimal.from_float(number)
            return f"{decimal:f}" if is_exact else f"({digits} / 1e{places})"
        fraction, exponent = math.frexp(number)
        strides, rest = divmod(abs(exponent - 53), 62)
        operator = " * " if exponent > 53 else " / "
        powers = [str(2**power) for power in [62] * strides + [rest]]
        return "(" + operator.join([f"{int(fraction * 2**53)}.0", *powers]) + ")"

    def text(self, text: str) -> str:
        return self._joined(text, "char(0)")

    def moment(self, moment: date | time | timedelta) -> str:
        return self.text(str(moment))


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    fence = " OFFSET 0"

    def identity(self, name: str) -> object:
        return name.encode(errors="replace")[:63].decode(errors="ignore")

    def as_flag(self, column: str) -> str:
        return f"CAST({column} AS integer)"

    def as_microseconds(self, column: str) -> str:
        return f"CAST(EXTRACT(EPOCH FROM {column}) * 1000000 AS float8)"

    def number(self, number: float) -> str:
        return f"'{number}'::float8" if math.isinf(number) else f"{number!r}::float8"

    def can_hold(self, text: str) -> bool:
        return "\0" not in text

    def text(self, text: str) -> str:
        """An E string means the same under either setting of standard_conforming_strings."""
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)


class DuckDB(Dialect):
    title = "DuckDB"

    def as_microseconds(self, column: str) -> str:
        return f"CAST(epoch_us({column}) AS float8)"

    def is_in(self, value: str, constants: Sequence[str]) -> str:
        """Uses `list_contains` for a long list, since DuckDB plans each long IN as a join."""
        if len(constants) < 5:
            return super().is_in(value, constants)
        return f"list_contains([{', '.join(constants)}], {value})"

    def number(self, number: float) -> str:
        """Always has an exponent, since DuckDB reads a literal without one as a DECIMAL."""
        if math.isinf(number):
            return f"'{number}'::float8"
        return repr(number) if "e" in repr(number) else f"{number!r}e0"


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "postgresql": PostgreSQL(), "duckdb": DuckDB()}
