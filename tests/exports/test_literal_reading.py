"""A person who follows the printed text or rules to the letter ends where `predict` does."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import rtree
from reader import follow, parse, parse_text

N_ROWS = 16
SETTINGS = [{}, {"missing": "surrogate"}, {"splitter": "random"}, {"categorical_split": "multiway"}]


def numbers(rng):
    """Of any scale, and at times far from 0 for their spread."""
    return (rng.normal(size=N_ROWS) + rng.choice([0, 0, 1e3, 1e7, 1e13])) * 10.0 ** rng.integers(-12, 13)


def moments(rng, start):
    unit = int(rng.choice([1, 1000, 60 * 10**6, 86_400 * 10**6]))
    return [start + timedelta(microseconds=unit * count) for count in rng.integers(-99, 99, N_ROWS).tolist()]


MAKERS = {
    "float64": lambda rng: numbers(rng).tolist(),
    "float32": lambda rng: numbers(rng).astype(np.float32).tolist(),
    "decimal": lambda rng: (rng.integers(-999, 999, N_ROWS) / 10 ** rng.integers(1, 5)).tolist(),
    "decimal32": lambda rng: (rng.integers(99, size=N_ROWS) / 10).astype(np.float32).tolist(),
    "integer": lambda rng: rng.integers(10 ** rng.integers(1, 16), size=N_ROWS).tolist(),
    "flag": lambda rng: (rng.random(N_ROWS) < 0.5).tolist(),
    "date": lambda rng: [date(1970, 1, 1) + timedelta(n) for n in rng.integers(-40, 40, N_ROWS).tolist()],
    "datetime": lambda rng: moments(rng, datetime(2024, 3, 1)),
    "zoned": lambda rng: moments(rng, datetime(1970, 1, 1, tzinfo=UTC)),
    "level": lambda rng: rng.choice(list("abcdef"), N_ROWS).tolist(),
}


def random_rows(rng):
    rows = [{} for _ in range(N_ROWS)]
    for position, kind in enumerate(rng.choice(list(MAKERS), 3)):
        missing_rows = rng.random(N_ROWS) < rng.choice([0, 0.2])
        for row, value, is_missing in zip(rows, MAKERS[kind](rng), missing_rows, strict=True):
            row[f"c{position}_{kind}"] = None if is_missing else value
    return rows


def probes(nodes, rules, rows):
    """For each printed condition, rows that reach it: with its printed values, each level, or missing."""
    visitors = {node.id: row for row in rows for node in follow(nodes[0], row)[0]}
    for rule in rules:
        for condition in map(parse, rule.conditions):
            yield from (visitors[rule.leaf] | {condition.name: bound} for _, bound in condition.bounds)
    for node in filter(lambda node: node.branches, nodes):
        condition, row = node.branches[0][0], visitors[node.id]
        name, without = condition.name, row | {condition.name: None}
        levels = {each[name] for each in rows} if name.endswith("level") else {None}
        yield from (row | {name: value} for value in [*levels, *(bound for _, bound in condition.bounds)])
        yield from (without | {each.name: bound} for each in node.surrogates for _, bound in each.bounds)


@pytest.mark.parametrize("batch", range(10))
def test_on_training_rows_and_on_the_printed_values(batch):
    for seed in range(100 * batch, 100 * (batch + 1)):
        rng = np.random.default_rng(seed)
        rows = random_rows(rng)
        model = rtree.DecisionTreeClassifier(random_state=seed, **SETTINGS[seed % len(SETTINGS)])
        model.fit(rows, rng.choice(["p", "q", "r"], N_ROWS))
        nodes, rules = parse_text(model.to_text()), model.to_rules()
        rows += list(probes(nodes, rules, rows))
        for row, end, label in zip(rows, model.apply(rows), model.predict(rows), strict=True):
            path, used_footnote = follow(nodes[0], row)
            assert (path[-1].id, path[-1].label) == (end, label), (seed, row)
            met = [
                (rule.leaf, rule.prediction)
                for rule in rules
                if all(each.answer(row[each.name]) for each in map(parse, rule.conditions))
            ]
            # Rules leave out the rows that go by surrogates, and those that stop at a multiway split.
            may_lack_rule = used_footnote or path[-1].branches
            assert met == [(end, label)] or (may_lack_rule and not met), (seed, row)
