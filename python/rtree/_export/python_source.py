"""`to_python`: the source of a `predict(row)` that needs only the standard library."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from .._input.values import as_number, plain_text
from .description import Branch, Description, Test
from .value_kinds import value_kind

_READ = '''
def _read(row, name, convert):
    """The converted value, or None if it is missing."""
    value = row[name]
    try:
        if value is None or not value == value:
            return None
    except TypeError:  # pandas' NA is neither true nor false
        return None
    try:
        return convert(value)
    except (TypeError, AttributeError):
        raise ValueError(f"Column {name!r} held another type of value in fit, got {value!r}.") from None
'''

_CONVERTERS = {
    "_number": """
def _number(value):
    if isinstance(value, (str, bytes)):
        raise TypeError
    return float(value)
""",
    "_integer": """
def _integer(value):
    return int(value) if _number(value).is_integer() else float(value)
""",
    "_text": """
def _text(value):
    if isinstance(value, numbers.Number):
        raise TypeError
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.name if isinstance(value, enum.Enum) else str(value)
""",
    "_microseconds": """
def _microseconds(value):
    value = getattr(value, "start_time", value)
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if hasattr(value, "dtype") and value.dtype.kind in "Mm":
        whole = value.astype(value.dtype.kind + "8[us]")
        return float(whole.astype("i8")) + int((value - whole).astype("m8[ns]").astype("i8")) / 1000
    epoch = datetime.datetime(1970, 1, 1)
    if isinstance(value, datetime.datetime):
        value -= epoch if value.utcoffset() is None else epoch.replace(tzinfo=datetime.timezone.utc)
    elif isinstance(value, datetime.date):
        value -= epoch.date()
    elif isinstance(value, datetime.time):
        value = datetime.datetime.combine(epoch, value) - epoch
    return float(value // datetime.timedelta(microseconds=1))
""",
}
_CONVERTER_OF = {"number": "_number", "boolean": "_number", "integer": "_integer", "text": "_text"}

_ADD = """
def _add(totals, part, values):
    for position, value in values.items():
        totals[position] += part * value
"""

_INDENT = "    "


def to_python(tree: Description) -> str:
    writer = _Writer(tree)
    reads = [
        f"{writer.variables[feature]} = _read(row, {tree.schema.name(feature)!r}, {converter})"
        for feature, converter in writer.converters.items()
    ]
    lines = ['"""The prediction for a dict of values by column name. None and NaN are missing."""', *reads]
    body = "".join(f"{_INDENT}{line}\n" for line in [*lines, *writer.body()])
    needed = {*writer.converters.values(), *(["_number"] if "_integer" in writer.converters.values() else [])}
    helpers = [source for name, source in _CONVERTERS.items() if name in needed]
    helpers += [_READ] * bool(reads) + [_ADD] * tree.spreads
    has_dates = any(isinstance(label, date | time | timedelta) for label in tree.labels or ())
    modules = ["datetime"] * (has_dates or "_microseconds" in needed) + ["enum", "numbers"] * (
        "_text" in needed
    )
    imports = "".join(f"import {module}\n" for module in modules)
    return "\n".join([imports, f"\ndef predict(row):\n{body}", *helpers]).lstrip()


class _Writer:
    def __init__(self, tree: Description) -> None:
        self._tree = tree
        schema, used = tree.schema, tree.used_features
        self.converters = {f: _CONVERTER_OF.get(value_kind(schema.column(f)), "_microseconds") for f in used}
        # The index keeps variables distinct even if two names reduce to the same letters.
        words = {f: re.findall("[A-Za-z0-9]+", schema.name(f)) if schema.names else [] for f in used}
        self.variables = {feature: "_".join([f"x{feature}", *words[feature]])[:40] for feature in used}

    def body(self) -> list[str]:
        tree = self._tree
        if not tree.spreads:
            return self._blocks()
        start = [f"totals = [0.0] * {tree.values.shape[1]}", "part0 = 1.0", *self._blocks()]
        if tree.labels is None:
            return [*start, "return totals[0]"]
        return [
            *start,
            f"labels = [{', '.join(map(_constant, tree.labels))}]",
            f"enough = max(totals) * {tree.scores[1]!r}",
            "return next(label for label, total in zip(labels, totals) if total >= enough)",
        ]

    def _blocks(self) -> list[str]:
        """A block for each branch but the last, which goes on at the same indent."""
        tree, lines = self._tree, []
        # Each entry has the lines that enter a node, whether rows end there, and how deep its block is.
        waiting: list[tuple[list[str], int, bool, int]] = [([], 0, False, 0)]
        while waiting:
            entry, node, stops, nesting = waiting.pop()
            lines += entry
            indent = _INDENT * nesting
            if stops or tree.split(node) is None:
                lines.append(indent + self._ending(node, nesting))
                continue
            *others, last = tree.coding_order(node)
            entry = [f"{indent}part{nesting} *= {self._part(last)}"] if tree.spreads else []
            waiting.append((entry, last.node, last.stops, nesting))
            for branch in reversed(others):
                if tree.spreads:
                    opening = f"if part{nesting + 1} := part{nesting} * ({self._part(branch)}):"
                else:
                    opening = f"if {self._part(branch)}:"
                waiting.append(([indent + opening], branch.node, branch.stops, nesting + 1))
        return lines

    def _ending(self, node: int, nesting: int) -> str:
        tree = self._tree
        if not tree.spreads:
            return f"return {_constant(tree.prediction(node))}"
        values = {position: value for position, value in enumerate(tree.scores[0][node].tolist()) if value}
        return f"_add(totals, part{nesting}, {values})"

    def _part(self, branch: Branch) -> str:
        """An expression for the part of the row that takes the branch."""
        first = branch.tests[0]
        if (
            len(branch.tests) == 1
            and isinstance(branch.otherwise, bool)
            and (first.cut or first.rest is not None)
        ):
            guard = "is None or" if branch.otherwise else "is not None and"
            return f"{self.variables[first.feature]} {guard} {self._answer(first)}"
        choices = (f"{self._answer(test)} if {self._has_answer(test)} else " for test in branch.tests)
        return "".join(choices) + repr(branch.otherwise)

    def _answer(self, test: Test) -> str:
        variable = self.variables[test.feature]
        if test.cut is None:
            operator, codes = ("not in", test.failing) if test.rest else ("in", test.passing)
            return f"{variable} {operator} {self._set(test.feature, codes)}"
        if test.below == test.above:
            return repr(test.below)
        return f"{variable} {'<=' if test.below else '>'} {_constant(test.cut.at)}"

    def _has_answer(self, test: Test) -> str:
        variable = self.variables[test.feature]
        if test.cut is None and test.rest is None:
            return f"{variable} in {self._set(test.feature, [*test.passing, *test.failing])}"
        return f"{variable} is not None"

    def _set(self, feature: int, codes: Sequence[int]) -> str:
        levels = map(self._tree.schema.column(feature).levels.__getitem__, codes)
        keys = map(as_number, levels) if self.converters[feature] == "_microseconds" else levels
        return "{" + ", ".join(map(_constant, keys)) + "}" if codes else "()"


def _constant(value: object) -> str:
    if isinstance(value, float):
        return f"float('{value}')" if math.isinf(value) else repr(float(value))
    if type(value) in (int, bool):
        return repr(value)
    if isinstance(value, timedelta):
        return f"datetime.timedelta({value.days}, {value.seconds}, {value.microseconds})"
    for kind in (datetime, date, time):
        if isinstance(value, kind):
            return f"datetime.{kind.__name__}.fromisoformat({value.isoformat()!r})"
    return repr(plain_text(value))
