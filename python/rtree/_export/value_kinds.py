"""The kind of value that exported code has to read from a column."""

from .._input.schema import Column
from .._input.values import LARGEST_EXACT_INTEGER, kind_of


def value_kind(column: Column) -> str:
    """A key of `KIND_WORDS`, or "integer" for levels that a float could not tell apart."""
    if column.kind != "category":
        return column.kind
    ends = column.levels[:1] + column.levels[-1:]
    if any(type(level) is int and abs(level) >= LARGEST_EXACT_INTEGER for level in ends):
        return "integer"
    return (kind_of(ends[0]) if ends else None) or "text"
