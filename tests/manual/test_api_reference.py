"""The docstrings are complete, their examples run, and the reference has every public name."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
import rtree
from support import run_python

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (rtree, rtree.dask, rtree.plot)
    for name in module.__all__
}
USED = {name: each for name, each in PUBLIC.items() if not name.endswith(("Error", "Warning"))}


def section(text, title):
    """The names that a section of a docstring describes."""
    body = text.partition(f"{title}\n{'-' * len(title)}\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^(\w[\w, ]*?)(?: : .+)?\n {4}\S", body, re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("name", USED)
def test_the_example_runs(name, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(USED[name]), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert attempted > 1 and not failed


@pytest.mark.parametrize("name", USED)
def test_every_parameter_and_attribute_is_described(name):
    thing, text = USED[name], inspect.getdoc(USED[name])
    assert section(text, "Parameters") == set(inspect.signature(thing).parameters) - {"fitted"}
    if hasattr(thing, "fit"):
        assert section(text, "Attributes") == {
            each for each in dir(thing) if re.fullmatch(r"[a-z]\w+_", each)
        }
    members = [each for each in dir(thing) if not each.startswith("_")]
    assert [each for each in members if not inspect.getdoc(getattr(thing, each))] == []


def test_the_estimators_load_without_docstrings(monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    assert run_python("import rtree; print(rtree.RandomForestRegressor.__doc__)") == "None"


def test_the_reference_has_every_public_name(tmp_path):
    source = Path(__file__).parents[2] / "docs" / "reference"
    done = subprocess.run(
        [sys.executable, "-m", "sphinx", "-qW", source, tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    anchors = set(re.findall(r'id="([\w.]+)"', (tmp_path / "index.html").read_text(encoding="utf-8")))
    members = {
        f"{name}.{member}"
        for name, thing in USED.items()
        for member in dir(thing)
        if not re.search(r"^_|_$|_request$|metadata_routing", member)
    }
    assert {*PUBLIC, *members} - anchors == set()
