"""The predictions of rpart and of Weka's J48 and Id3, from the folder that RTREE_REFERENCE names.

Each case there holds train.csv, test.csv and expected.json. The data keeps its owners' terms, so it is
not part of the project.
"""

import csv
import json
import math
import os
from pathlib import Path

import pytest
import rtree
from numpy.testing import assert_allclose

FOLDER = os.environ.get("RTREE_REFERENCE")
if not FOLDER:
    pytest.skip("set RTREE_REFERENCE to the folder of reference results", allow_module_level=True)

CASES = {
    path.parent.name: json.loads(path.read_text("utf-8"))
    for path in sorted(Path(FOLDER).glob("*/expected.json"))
}
assert CASES, f"RTREE_REFERENCE names {FOLDER}, which holds no case"

pytestmark = pytest.mark.filterwarnings("ignore::rtree.UnknownLevelWarning", "ignore::rtree.DataWarning")


def read(name, file):
    """Rows as dicts, and the targets. Only an empty cell is missing."""
    case = CASES[name]

    def parse(column, cell):
        if column in case["categorical"] or (column == case["target"] and case["classes"]):
            return cell or None
        return float(cell) if cell else math.nan

    with open(Path(FOLDER, name, file), newline="", encoding="utf-8") as lines:
        rows = [
            {column: parse(column, cell) for column, cell in row.items()} for row in csv.DictReader(lines)
        ]
    return rows, [row.pop(case["target"], None) for row in rows]


@pytest.mark.parametrize(
    ("name", "run"),
    [
        pytest.param(name, run, id=f"{name}-{position}")
        for name, case in CASES.items()
        for position, run in enumerate(case["runs"])
    ],
)
def test_predictions(name, run):
    model = getattr(rtree, run["estimator"])(**run["params"]).fit(*read(name, "train.csv"))
    rows, _ = read(name, "test.csv")
    if classes := CASES[name]["classes"]:
        assert list(model.classes_) == classes
    answers = model.predict_proba(rows) if classes else model.predict(rows)
    pairs = [pair for pair in zip(answers, run["expected"], strict=True) if pair[1] is not None]
    actual, expected = zip(*pairs, strict=True)
    assert_allclose(actual, expected, rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "root_gains" in case])
def test_root_gains(name):
    gains = rtree.information_gain(*read(name, "train.csv"))
    assert gains == pytest.approx(CASES[name]["root_gains"], rel=1e-9, abs=1e-12)
