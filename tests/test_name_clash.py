"""Sharing a folder with the spatial index that is also imported as rtree."""

import pickle
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest
import rtree
import rtree_learn
from support import make, run_python

PACKAGE = Path(rtree.__file__).parent

# A stand-in with the other package's file names, and the imports between them.
SPATIAL_INDEX = {
    "__init__.py": "from .index import Index, Rtree\n",
    "index.py": "from . import core\n\nclass Index:\n    library = core.library\n\nRtree = Index\n",
    "core.py": "from . import finder\nfrom .exceptions import RTreeError\n\nlibrary = finder.load()\n",
    "exceptions.py": "class RTreeError(Exception):\n    pass\n",
    "finder.py": "def load():\n    return 'spatial'\n",
    "include/spatial.h": "",
}


def install_ours(site):
    for name in ("rtree", "rtree_learn"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE.with_name(name), site / name, dirs_exist_ok=True, ignore=ignore)


def install_theirs(site):
    for name, source in SPATIAL_INDEX.items():
        file = site / "rtree" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source)


def remove_theirs(site):
    for name in SPATIAL_INDEX:
        (site / "rtree" / name).unlink()


def test_only_init_collides():
    ours = {path.name.partition(".")[0] for path in PACKAGE.iterdir()}
    assert ours & {name.replace("/", ".").partition(".")[0] for name in SPATIAL_INDEX} == {"__init__"}


@pytest.mark.parametrize("name", ["index", "Index", "Rtree"])
def test_nothing_is_forwarded_when_the_other_package_is_absent(name):
    assert not hasattr(rtree, name)


@pytest.mark.parametrize("order", [(install_ours, install_theirs), (install_theirs, install_ours)])
def test_both_packages_work_in_either_order(tmp_path, order):
    for install in order:
        install(tmp_path)
    file = tmp_path / "model.pickle"
    file.write_bytes(pickle.dumps(make("gini").fit([[0], [1]], ["low", "high"])))
    source = """
        import pathlib, pickle, sys
        import rtree

        file = pathlib.Path(sys.argv[1])
        assert pathlib.Path(rtree.__file__).parent == file.parent / "rtree"
        assert rtree.index.Index is rtree.Index is rtree.Rtree
        from rtree import Index, index
        print(Index.library, index.Rtree.library)

        print(*pickle.loads(file.read_bytes()).predict([[0], [1]]))

        from rtree.estimators import DecisionTreeClassifier, DecisionTreeRegressor
        model = pickle.loads(pickle.dumps(DecisionTreeRegressor().fit([[0], [1]], [2, 3])))
        print(*model.predict([[0], [1]]))
        try:
            DecisionTreeClassifier().predict([[0]])
        except ValueError as error:
            print(type(error).__name__)
    """
    lines = run_python(source, file, path=[tmp_path]).splitlines()
    assert lines == ["spatial spatial", "low high", "2.0 3.0", "NotFittedError"]


def test_ours_installed_last_keeps_its_top_level_names(tmp_path):
    install_theirs(tmp_path)
    install_ours(tmp_path)
    source = """
        import rtree

        print(rtree.DecisionTreeClassifier.__module__, rtree.Index.library)
    """
    assert run_python(source, path=[tmp_path]) == "rtree.estimators spatial"


def test_the_alias_has_the_same_objects():
    assert rtree_learn.__all__ == rtree.__all__
    for name in [*rtree.__all__, "__version__"]:
        assert getattr(rtree_learn, name) is getattr(rtree, name) and name in dir(rtree_learn)
    for name in ("dask", "estimators", "plot", "serving"):
        assert (
            import_module(f"rtree_learn.{name}") is getattr(rtree_learn, name) is sys.modules[f"rtree.{name}"]
        )
    assert (Path(rtree_learn.__file__).parent / "py.typed").exists()
    with pytest.raises(AttributeError, match="'rtree_learn' has no attribute 'Index'"):
        rtree_learn.Index  # noqa: B018


@pytest.mark.parametrize("removal", [[], [remove_theirs]])
@pytest.mark.parametrize("order", [(install_ours, install_theirs), (install_theirs, install_ours)])
def test_the_alias_works_whatever_the_other_package_did(tmp_path, order, removal):
    for step in (*order, *removal):
        step(tmp_path)
    source = """
        import pathlib, pickle, sys

        # A folder without __init__.py would give way to the installed package, so that is hidden at first.
        path = sys.path
        sys.path = [sys.argv[1], *(it for it in path if not pathlib.Path(it, "rtree").exists())]
        import rtree
        sys.path += path
        from rtree_learn import *
        import rtree_learn.dask, rtree_learn.plot
        from rtree_learn.serving import Predictor

        assert pathlib.Path(rtree_learn.plot.__file__).is_relative_to(sys.argv[1])
        model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit([[0], [1]], ["low", "high"])))
        print(Predictor.from_bytes(model.to_bytes()).predict_one([1]), rtree_learn.__version__)
    """
    assert run_python(source, tmp_path) == f"high {rtree.__version__}"


def test_serving_through_the_alias_imports_no_scikit_learn():
    source = "import sys, rtree_learn; rtree_learn.Predictor; print('sklearn' in sys.modules)"
    assert run_python(source) == "False"
