"""Warm starts, progress and Ctrl-C."""

import os
import pickle
import sys

import numpy as np
import pytest
import rtree
from forests import both_forests, counts_of, frame, uneven_weights
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support import assert_mentions, run_python, table
from tables import assert_same_nodes, nodes

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor


@both_forests
@pytest.mark.parametrize("through", ["memory", "pickle", "file"])
def test_warm_start_gives_the_bytes_of_one_larger_fit(kind, through, tmp_path):
    X, y = frame(100)
    weights = uneven_weights(len(y))
    params = {"warm_start": True, "max_samples": 40, "random_state": 3}
    forest = kind(3, **params).fit(X, y, weights)
    if through == "pickle":
        forest = pickle.loads(pickle.dumps(forest))
    elif through == "file":
        forest.save(tmp_path / "forest.rtree")
        forest = rtree.load(tmp_path / "forest.rtree")
    for n_trees in (20, 21):
        forest.set_params(n_estimators=n_trees, oob_score=True).fit(X, y, weights)
    assert forest.to_bytes() == kind(21, oob_score=True, **params).fit(X, y, weights).to_bytes()


@pytest.mark.parametrize("is_global", [True, False], ids=["None", "RandomState"])
def test_warm_start_keeps_to_the_seed_that_was_drawn(is_global):
    X, y = table(100)

    def fit(*sizes):
        np.random.seed(5)
        forest = Classifier(warm_start=True, random_state=None if is_global else np.random.RandomState(5))
        return [forest.set_params(n_estimators=size).fit(X, y).to_bytes() for size in sizes][-1]

    assert fit(2, 5) == fit(5)


def test_warm_start_on_other_rows_keeps_each_trees_own_sample(tmp_path):
    X, y = frame(300)
    parts = [(X[:200], y[:200], uneven_weights(200)), (X[200:], y[200:], uneven_weights(100))]
    forest = Regressor(2, warm_start=True, random_state=0).fit(*parts[0])
    first_counts = counts_of(forest, 200)
    forest.set_params(n_estimators=4).fit(*parts[1]).save(tmp_path / "forest.rtree")
    forest = rtree.load(tmp_path / "forest.rtree")
    counts = counts_of(forest, 200)
    assert_array_equal(counts[:2], first_counts)
    for index, tree in enumerate(forest):
        rows, target, _ = parts[index // 2]
        assert_same_nodes(nodes(tree), nodes(clone(tree).fit(rows, target, counts[index, : len(target)])))


CHANGES = {
    "fewer columns": (lambda X, y: (X.iloc[:, :3], y), "features"),
    "a renamed column": (lambda X, y: (X.rename(columns={"x1": "other"}), y), "x1"),
    "levels to numbers": (lambda X, y: (X.assign(x2=1.5), y), "x2"),
    "numbers to dates": (lambda X, y: (X.assign(x0=np.datetime64("2020-01-01")), y), "x0"),
    "shifted classes": (lambda X, y: (X, y + 1), "classes"),
    "more targets": (lambda X, y: (X, np.column_stack([y, y])), "y"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_warm_start_refuses_data_that_means_something_else(change):
    X, y = frame()
    alter, fact = CHANGES[change]
    forest = Classifier(2, warm_start=True).fit(X, y).set_params(n_estimators=4)
    before = forest.to_bytes()
    with pytest.raises(ValueError) as caught:
        forest.fit(*alter(X, y))
    assert_mentions(caught.value, "warm_start", fact)
    assert forest.to_bytes() == before


def test_warm_start_compares_dates_as_classes_by_value():
    X, y = table(50)
    forest = Classifier(2, warm_start=True).fit(X, y.astype("M8[s]").astype("M8[ns]"))
    assert len(forest.set_params(n_estimators=3).fit(X, y.astype("M8[s]"))) == 3
    with pytest.raises(ValueError, match="classes"):
        forest.set_params(n_estimators=4).fit(X, y * 10**9)


@pytest.mark.parametrize("params", [{"n_estimators": 1}, {"missing": "surrogate"}], ids=str)
def test_warm_start_refuses_settings_that_undo_the_old_trees(params):
    X, y = table(50)
    forest = Regressor(2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError) as caught:
        forest.set_params(**params).fit(X, y)
    assert_mentions(caught.value, "warm_start", *params)


@pytest.mark.parametrize("rows", [slice(40), slice(None, None, -1)], ids=["fewer", "reordered"])
def test_trees_of_other_rows_have_no_out_of_bag_score(rows):
    X, y = table(50)
    forest = Regressor(2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="same rows"):
        forest.set_params(n_estimators=30, oob_score=True).fit(X[rows], y[rows])


def test_warm_start_without_more_trees_warns_and_can_add_the_score():
    X, y = table(50)
    forest = Regressor(30, warm_start=True, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.set_params(oob_score=True).fit(X, y)
    assert forest.to_bytes() == clone(forest).fit(X, y).to_bytes()


def test_verbose_counts_the_trees(capsys):
    Regressor(7).fit(*table(50))
    assert capsys.readouterr() == ("", "")
    Regressor(7, verbose=1).fit(*table(50))
    assert "7/7" in capsys.readouterr().err


def test_verbose_without_tqdm_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r"rtree-learn\[progress\]"):
        Regressor(2, verbose=True).fit(*table(50))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "params", [{"n_jobs": 1}, {"n_jobs": 2, "warm_start": True, "verbose": 1}], ids=["cold", "warm"]
)
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_one_whole(params):
    # A chain costs time in the square of its rows, so not one of these trees would end.
    source = f"""
        import os, signal, sys, threading
        sys.modules["sklearn"] = None  # only to start sooner
        import rtree
        from support import chain

        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
        forest = rtree.RandomForestClassifier(2, bootstrap=False, **{params}).fit(*chain(10))
        before = forest.set_params(n_estimators=20).to_bytes()
        X, y = chain(1_000_000)
        threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            forest.fit(X, y)
        except KeyboardInterrupt:
            print(forest.to_bytes() == before, len(forest.fit(*chain(10))))
    """
    assert run_python(source) == "True 20"
