"""The package's modules import each other in one direction only, counting imports inside functions."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest
import rtree

PACKAGE = Path(rtree.__file__).parent


def import_graph(root):
    """For each module under `root`, those of them that it imports."""
    files = {
        ".".join(file.relative_to(root.parent).with_suffix("").parts): file for file in root.rglob("*.py")
    }
    known = {name.removesuffix(".__init__") for name in files} | {f"{root.name}._core"}
    graph = {}
    for name, file in files.items():
        imported = graph[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names} & known
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                targets = (f"{base}.{alias.name}" for alias in node.names)
                imported |= {target if target in known else base for target in targets} & known
    return graph


def test_modules_form_no_cycle():
    graph = import_graph(PACKAGE)
    assert "rtree._estimators.registry" in graph["rtree._estimators.loading"]  # inside a function
    TopologicalSorter(graph).prepare()


def test_folders_and_top_level_modules_form_no_cycle():
    def top(module):
        return ".".join(module.split(".")[:2])

    sorter = TopologicalSorter()
    for module, imported in import_graph(PACKAGE).items():
        sorter.add(top(module), *(set(map(top, imported)) - {top(module)}))
    sorter.prepare()


@pytest.mark.parametrize("line", ["from . import a", "from .a import x", "import pkg.a", "from pkg import a"])
def test_a_cycle_through_a_function_is_found(tmp_path, line):
    root = tmp_path / "pkg"
    root.mkdir()
    (root / "a.py").write_text("from .b import f")
    (root / "b.py").write_text(f"def f():\n    {line}")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(root)).prepare()
