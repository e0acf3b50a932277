"""Reports, paths, rules, explanations, errors and functions that earlier releases pickled still load."""

import json
import pickle
import pickletools
from pathlib import Path

import pytest
from models.results import make

KEPT = sorted(Path(make.__file__).parent.glob("*.pickle"))


def modules(data):
    return {text for _, text, _ in pickletools.genops(data) if str(text).startswith("rtree.")}


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_kept_result_holds_what_it_did(path):
    items = pickle.loads(path.read_bytes())
    assert list(map(make.facts, items)) == json.loads(path.with_suffix(".json").read_text())
    assert all(map(repr, items))  # a report lays itself out from its private attributes


def test_a_new_pickle_names_no_module_that_a_kept_one_does_not():
    """Each module that a pickle names has to stay for good."""
    kept = set().union(*(modules(path.read_bytes()) for path in KEPT))
    assert modules(pickle.dumps(make.results(), 4)) <= kept
