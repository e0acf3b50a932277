"""`to_sql`: the prediction as one expression over the columns."""

from collections.abc import Callable, Sequence
from typing import Any

from .._checks import choice, flag, invalid
from .._input.labels import find_value
from .description import Description
from .sql_conditions import Conditions, call
from .sql_dialects import DIALECTS, Dialect

# SQLite's parser has a stack of 100 entries, of which the user's own query needs some.
_MOST_NESTED_CASES = 10
_MOST_NESTED_SUMS = 8
# Every operator counts toward the depth of 1,000 that SQLite and DuckDB allow an expression.
_MOST_TERMS = 16
_DEEPEST_WEIGHTED_SUM = 200


def to_sql(tree: Description, dialect_name: object, proba: object, leaf: object) -> str:
    dialect = DIALECTS[choice("dialect", dialect_name, DIALECTS)]
    conditions = Conditions(tree, dialect)
    if flag("leaf", leaf):
        if proba is not None:
            raise ValueError("to_sql gives one expression, so proba and leaf=True cannot be combined.")
        if tree.spreads:
            raise ValueError(
                "leaf=True does not support fractional rows, which end in several leaves. Fit with "
                "missing='separate' or 'surrogate', or use apply."
            )
        return _cases(tree, conditions, str)
    if proba is not None or tree.labels is None:
        values = tree.values[:, 0 if proba is None else _class_code(tree.labels, proba)].tolist()
        if tree.spreads:
            return _weighted_sum(tree, conditions, dialect, values)
        return _cases(tree, conditions, lambda node: dialect.number(values[node]))
    for label in tree.labels:
        if isinstance(label, str) and not dialect.can_hold(label):
            raise ValueError(f"{dialect.title} cannot hold the label {label!r}. Rename it and fit again.")
    labels = list(map(dialect.label, tree.labels))
    if tree.spreads:
        return _largest_share(tree, conditions, dialect, labels)
    return _cases(tree, conditions, lambda node: labels[tree.predicted[node]])


def _class_code(labels: Sequence[Any] | None, label: object) -> int:
    if labels is None:
        raise invalid("proba", label, "None for a regressor")
    return find_value(labels, label, "proba", "classes")


def _cases(tree: Description, conditions: Conditions, outcome: Callable[[int], str]) -> str:
    """The first WHEN that holds wins, so the last branch of a split needs no condition and no nesting."""
    if tree.split(0) is None:
        return outcome(0)
    lines = ["CASE"]
    # Each entry is a finished line, or a node with its indent and the conditions that its WHENs repeat.
    waiting: list[str | tuple[int, bool, str, list[str]]] = ["END", (0, False, "  ", [])]
    while waiting:
        entry = waiting.pop()
        if isinstance(entry, str):
            lines.append(entry)
            continue
        node, stops, indent, repeated = entry
        if stops or tree.split(node) is None:
            opening = f"WHEN {' AND '.join(repeated)} THEN" if repeated else "ELSE"
            lines.append(f"{indent}{opening} {outcome(node)}")
            continue
        *others, last = tree.coding_order(node)
        waiting.append((last.node, last.stops, indent, repeated))
        for branch in reversed(others):
            needed = [*repeated, conditions.takes(branch)]
            if not branch.stops and 0 < tree.nesting[branch.node] < _MOST_NESTED_CASES:
                opening = f"{indent}WHEN {' AND '.join(needed)} THEN CASE"
                waiting += [f"{indent}END", (branch.node, False, indent + "  ", []), opening]
            else:
                waiting.append((branch.node, branch.stops, indent, needed))
    return "\n".join(lines)


def _weighted_sum(tree: Description, conditions: Conditions, dialect: Dialect, values: list[float]) -> str:
    """The sum, over the nodes where a row can end, of the value times the part of the row that gets there.

    Near the leaves a branch's factor multiplies a bracket. Higher up, where brackets would nest too deep,
    every term repeats it.
    """
    if tree.tree.depth > _DEEPEST_WEIGHTED_SUM:
        raise ValueError(
            f"This tree has fractional rows and a depth of {tree.tree.depth}, but SQL engines limit the "
            f"nesting of an expression. Fit it with max_depth={_DEEPEST_WEIGHTED_SUM} or less."
        )
    # For each subtree whose parent is still to come: its terms, and how deep their brackets nest.
    sums: dict[int, tuple[list[str], int]] = {}
    for node in reversed(range(tree.tree.node_count)):
        own = [dialect.number(values[node])] if values[node] else []
        terms, deepest = ([] if tree.split(node) else own), 0
        for branch in tree.branches(node):
            inner, nesting = (own, 0) if branch.stops else sums.pop(branch.node)
            if len(inner) > 1 and (bracketed := nesting + _bracket_depth(len(inner))) <= _MOST_NESTED_SUMS:
                inner, nesting = [_bracket(inner)], bracketed
            factor = conditions.part(branch)
            if node == 0 and inner:  # DuckDB plans a large sum many times faster inside a CASE
                inner = [f"CASE WHEN {factor} > 0 THEN {_bracket(inner)} ELSE 0 END"]
            terms += [f"{term} * {factor}" for term in inner]
            deepest = max(deepest, nesting)
        sums[node] = terms, deepest
    return _bracket(sums[0][0] or [dialect.number(0.0)])


def _bracket(terms: list[str]) -> str:
    while len(terms) > 1:
        starts = range(0, len(terms), _MOST_TERMS)
        terms = ["(" + "\n+ ".join(terms[start : start + _MOST_TERMS]) + ")" for start in starts]
    return terms[0]


def _bracket_depth(n_terms: int) -> int:
    return next(depth for depth in range(n_terms) if _MOST_TERMS**depth >= n_terms)


def _largest_share(tree: Description, conditions: Conditions, dialect: Dialect, labels: list[str]) -> str:
    scores, tied = tree.scores

    def share(code: int) -> str:
        return _weighted_sum(tree, conditions, dialect, scores[:, code].tolist())

    if len(labels) == 2 and tree.statistics.costs is None:
        half = dialect.number(1 / (1 + tied))  # the first class wins a tie
        return f"CASE WHEN {share(1)} > {half} THEN {labels[1]} ELSE {labels[0]} END"
    # An alias would hide a column of the same name.
    stem = "p"
    while any(name.lower().startswith(stem) for name in tree.schema.names or ()):
        stem += "_"
    names = [f"{stem}{code}" for code in range(len(labels))]
    enough = f"{call(dialect.greatest, names)} * {dialect.number(tied)}"
    whens = [f"  WHEN {name} >= {enough} THEN {label}" for name, label in zip(names, labels, strict=True)]
    shares = ",\n".join(f"{share(code)} AS {name}" for code, name in enumerate(names))
    return "\n".join(["(SELECT CASE", *whens, "END FROM (SELECT", f"{shares}{dialect.fence}) AS {stem})"])
