"""Follows printed conditions to the letter, knowing nothing of the model."""

import functools
import operator
import re
from datetime import date
from typing import NamedTuple

import pandas as pd


def moment(text):
    whole, _, nanoseconds = text.partition(" + ")
    return pd.Timestamp(whole) + pd.Timedelta(nanoseconds or 0)


SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
CONDITION = re.compile(r"(?:(.+) (<=?) )?(c\d_[a-z0-9]+) (.+?)( or missing)?")
PARSERS = {
    "date": date.fromisoformat,
    "datetime": moment,
    "zoned": moment,
}


class Condition(NamedTuple):
    name: str
    bounds: list  # pairs of a comparison and the value that is printed beside it
    words: str
    or_missing: bool

    def answer(self, value):
        """None if the condition says nothing of this value."""
        if value is None:
            return True if self.or_missing or self.words == "is missing" else None
        if self.bounds:
            return all(compare(value, bound) for compare, bound in self.bounds)
        if self.words.startswith("is "):
            return {"is true": value, "is false": not value, "is not missing": True}.get(self.words, False)
        named, _, against = self.words.partition(" against ")
        is_listed = value in re.findall(r"\b[a-z]\b", named)
        if against and not is_listed and value not in re.findall(r"\b[a-z]\b", against):
            return None
        return is_listed != named.startswith("not in")


@functools.lru_cache(4096)
def parse(text):
    """A column is named like c0_date, after its kind."""
    low, low_sign, name, words, or_missing = CONDITION.fullmatch(text).groups()
    typed = PARSERS.get(name[3:], float)
    sign, _, bound = words.partition(" ")
    bounds = [(SIGNS[sign], typed(bound))] if sign in SIGNS else []
    bounds += [(SIGNS[low_sign.replace("<", ">")], typed(low))] if low else []
    return Condition(name, bounds, words, bool(or_missing))


class Node:
    def __init__(self, id):
        self.id, self.label, self.branches, self.surrogates, self.otherwise = id, None, [], [], None


def parse_text(text):
    """The nodes of `to_text`, in preorder."""
    nodes = [Node(0)]
    path = nodes[:]
    for indent, words in re.findall(r"^((?:\|   )*)\|--- (.+?)(?:  \[.*)?$", text, re.MULTILINE):
        del path[len(indent) // 4 + 1 :]
        if words.startswith("class: "):
            path[-1].label = words.removeprefix("class: ")
        elif "any other level" in words:
            path.append(path[-1])
        else:
            nodes.append(Node(len(nodes)))
            path[-1].branches.append((parse(words), nodes[-1]))
            path.append(nodes[-1])
    for id, note in re.findall(r"^\[#(\d+)\] .+?\? (.+)$", text.replace("\n     ", " "), re.MULTILINE):
        *tests, otherwise = note.split("; ")
        nodes[int(id)].surrogates = [parse(test.rpartition(" (")[0]) for test in tests]
        nodes[int(id)].otherwise = otherwise == "else yes"
    return nodes


def follow(node, row):
    """The nodes that a row passes, and whether a footnote decided at any."""
    path, used_footnote = [node], False
    while node.branches:
        taken = [child for condition, child in node.branches if condition.answer(row[condition.name])]
        if not taken and node.surrogates:
            answers = (each.answer(row[each.name]) for each in node.surrogates)
            is_first = next((answer for answer in answers if answer is not None), node.otherwise)
            taken, used_footnote = [node.branches[not is_first][1]], True
        if not taken:
            break
        (node,) = taken
        path.append(node)
    return path, used_footnote
