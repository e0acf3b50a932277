"""The columns and branches of a tree as SQL, and the refusal of what a dialect cannot express."""

from collections.abc import Sequence

from .._input.messages import KIND_WORDS, listing
from .._input.values import as_number
from .description import Branch, Cut, Description, Test
from .sql_dialects import Dialect
from .value_kinds import value_kind

_MOST_ARGUMENTS = 100  # SQLite allows a function 127


class Conditions:
    def __init__(self, tree: Description, dialect: Dialect) -> None:
        self._schema = tree.schema
        self._dialect = dialect
        used = tree.used_features
        self._refuse_collisions(used)
        self._kinds = {feature: value_kind(tree.schema.column(feature)) for feature in used}
        self._values = {feature: self._value(feature) for feature in used}

    def takes(self, branch: Branch) -> str:
        """True for the rows that take the branch, and false or NULL for the others."""
        answers = [self.answer(test) for test in branch.tests]
        return call("COALESCE", [*answers, self._dialect.true] if branch.otherwise else answers)

    def part(self, branch: Branch) -> str:
        """The part of the row that takes the branch."""
        otherwise = self._dialect.number(float(branch.otherwise))
        return f"COALESCE(CAST({self.answer(branch.tests[0])} AS integer), {otherwise})"

    def answer(self, test: Test) -> str:
        """The test as a condition, which is NULL where `Test.answer` gives None."""
        dialect, value = self._dialect, self._values[test.feature]
        if test.cut is not None:
            if test.below == test.above:
                return self._if_known(value, test.below)
            self._refuse_fine_cut(test.feature, test.cut)
            return f"{value} {'<=' if test.below else '>'} {dialect.number(test.cut.at)}"
        passing, failing = (self._is_in(test.feature, codes) for codes in (test.passing, test.failing))
        if test.rest is None:
            return f"CASE WHEN {passing} THEN {dialect.true} WHEN {failing} THEN {dialect.false} END"
        return f"NOT ({failing})" if test.rest else passing

    def _if_known(self, value: str, answer: bool) -> str:
        return (
            f"CASE WHEN {value} IS NOT NULL THEN {self._dialect.true if answer else self._dialect.false} END"
        )

    def _is_in(self, feature: int, codes: Sequence[int]) -> str:
        dialect, kind = self._dialect, self._kinds[feature]
        levels = map(self._schema.column(feature).levels.__getitem__, codes)
        if kind == "text":
            constants = [dialect.text(level) for level in levels if dialect.can_hold(level)]
        elif kind == "integer":
            constants = list(map(dialect.label, levels))
        else:
            constants = [dialect.number(as_number(level)) for level in levels]
        value = self._values[feature]
        return dialect.is_in(value, constants) if constants else self._if_known(value, False)

    def _value(self, feature: int) -> str:
        dialect, name, kind = self._dialect, self._schema.name(feature), self._kinds[feature]
        if not dialect.can_name(name):
            raise ValueError(f"{dialect.title} cannot have a column named {name!r}. Rename it and fit again.")
        column = dialect.name(name)
        if kind in dialect.temporal_kinds:
            return dialect.as_microseconds(column)
        readers = {"text": dialect.as_text, "number": dialect.as_number, "boolean": dialect.as_flag}
        if kind in readers:
            return readers[kind](column)
        if kind == "integer":
            return column
        raise ValueError(
            f"Column {name!r} holds {KIND_WORDS[kind]}, which {dialect.title} cannot compare exactly. "
            "Convert it to numbers and fit again, or use another dialect."
        )

    def _refuse_fine_cut(self, feature: int, cut: Cut) -> None:
        """Raise if a threshold separates times less than a microsecond apart, which SQL cannot do."""
        # A cut between whole microseconds has a margin of at least a half, or of 0 at a whole one.
        is_fine = cut.margin < 0.49 and (cut.margin > 0 or cut.at % 1 > 0)
        if is_fine and self._kinds[feature] in self._dialect.temporal_kinds:
            raise ValueError(
                f"Column {self._schema.name(feature)!r} is split within a microsecond, which "
                f"{self._dialect.title} cannot compare exactly. Round it to microseconds and fit again."
            )

    def _refuse_collisions(self, used: list[int]) -> None:
        """Raise if the engine would take a used column's name for another's, even an unused one's."""
        dialect, alike = self._dialect, dict[object, list[str]]()
        for name in self._schema.names or ():
            alike.setdefault(dialect.identity(name), []).append(name)
        for feature in used:
            if len(names := alike.get(dialect.identity(self._schema.name(feature)), [])) > 1:
                raise ValueError(
                    f"{dialect.title} cannot tell the columns {listing(names)} apart. "
                    "Rename one and fit again."
                )


def call(function: str, arguments: Sequence[str]) -> str:
    """Call an associative SQL function, nesting the calls if there are too many arguments for one."""
    while len(arguments) > 1:
        starts = range(0, len(arguments), _MOST_ARGUMENTS)
        groups = (arguments[start : start + _MOST_ARGUMENTS] for start in starts)
        arguments = [f"{function}({', '.join(group)})" if group[1:] else group[0] for group in groups]
    return arguments[0]
