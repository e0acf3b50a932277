"""The Predictor as an object in a service: copied, shared, forked and called without end."""

import copy
import gc
import os
import pickle
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rtree
from one_row import LAYOUTS, fit, outcome, training_rows
from support import run_python, table

CLASSIFIER = ("DecisionTreeClassifier", "subset", "fractional")
REGRESSOR = ("DecisionTreeRegressor", "multiway", "surrogate")
ROWS = training_rows("everything", True)[0]

both_kinds = pytest.mark.parametrize("kind", [CLASSIFIER, REGRESSOR], ids=lambda kind: kind[0])


def test_it_names_its_classes_and_columns():
    named, unnamed = fit(CLASSIFIER).predictor(), fit(REGRESSOR, "numbers", is_named=False).predictor()
    assert (named.classes, named.feature_names) == (("high", "low", "middle"), tuple(LAYOUTS["everything"]))
    assert (unnamed.classes, unnamed.feature_names) == (None, ("x0", "x1", "x2", "x3"))


def test_it_needs_a_fitted_model():
    model = rtree.DecisionTreeClassifier()
    for call in (model.predictor, model.to_bytes):
        with pytest.raises(rtree.NotFittedError):
            call()
    with pytest.raises(TypeError, match=r"Predictor\.load"):
        rtree.Predictor("model.rtree")


@both_kinds
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_or_a_copy_predicts_alike(kind, protocol):
    predictor = fit(kind, handle_unknown="error").predictor()
    rows = [*ROWS, ROWS[0] | {"colour": "violet"}]
    expected = [outcome(lambda row=row: predictor.predict_one(row)) for row in rows]
    for twin in (
        pickle.loads(pickle.dumps(predictor, protocol)),
        copy.copy(predictor),
        copy.deepcopy(predictor),
    ):
        assert (twin.classes, twin.feature_names) == (predictor.classes, predictor.feature_names)
        assert [outcome(lambda row=row, twin=twin: twin.predict_one(row)) for row in rows] == expected


@pytest.mark.parametrize("name", ["classes", "feature_names", "predict_one", "_fitted", "novel"])
def test_no_attribute_can_be_set_or_deleted(name):
    predictor = fit(CLASSIFIER, "numbers").predictor()
    with pytest.raises(AttributeError):
        setattr(predictor, name, None)
    with pytest.raises(AttributeError):
        delattr(predictor, name)


def test_nothing_done_to_the_model_or_a_result_reaches_it():
    model = fit(CLASSIFIER, handle_unknown="ignore")
    predictor, rows = model.predictor(), [*ROWS, ROWS[0] | {"colour": "violet"}]
    expected = predictor.predict(rows).tolist()
    predictor.predict(rows)[:] = "x"
    model.classes_[:] = "x"
    model.set_params(handle_unknown="error").predict(ROWS)
    model.fit(ROWS[:2], [0, 1])
    assert list(map(predictor.predict_one, rows)) == predictor.predict(rows).tolist() == expected


@both_kinds
def test_eight_threads_share_one_and_warn_once(kind):
    model = fit(kind)
    predictor, start = rtree.Predictor.from_bytes(model.to_bytes()), threading.Barrier(8, timeout=60)
    rows = [ROWS[0] | {"colour": "violet"}, *ROWS[:100]]

    def job(_):
        start.wait()
        return list(map(predictor.predict_one, rows)), predictor.predict(rows).tolist()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(8) as pool:
            warnings.simplefilter("always")
            results = list(pool.map(job, range(8)))
    finally:
        sys.setswitchinterval(interval)
    expected = model.set_params(handle_unknown="ignore").predict(rows).tolist()
    assert results == [(expected, expected)] * 8
    assert [each.category for each in caught] == [rtree.UnknownLevelWarning]


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_loaded_one_works_on_both_sides_of_a_fork(tmp_path):
    X, y = table(2000)
    rtree.DecisionTreeClassifier().fit(X, y).save(tmp_path / "model")
    np.savez(tmp_path / "data.npz", X=X, y=y)
    source = """
        import os, signal, sys
        import numpy as np, rtree

        predictor, data = rtree.Predictor.load(sys.argv[1]), dict(np.load(sys.argv[2]))
        X, y = np.tile(data["X"], (200, 1)), np.tile(data["y"], 200)  # enough to start the threads
        assert (predictor.predict(X) == y).all()
        child = os.fork()
        signal.alarm(60)  # so that a hung child does not outlive the test
        assert (predictor.predict(X) == y).all()
        assert list(map(predictor.predict_one, data["X"])) == data["y"].tolist()
        if child:
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(source, tmp_path / "model", tmp_path / "data.npz") == "0"


def test_serving_imports_no_heavy_package(tmp_path):
    fit(CLASSIFIER).save(tmp_path / "model")
    (tmp_path / "rows").write_bytes(pickle.dumps(ROWS[:20]))
    source = """
        import pathlib, pickle, sys
        import numpy as np, rtree

        rows = pickle.loads(pathlib.Path(sys.argv[2]).read_bytes())
        predictor = pickle.loads(pickle.dumps(rtree.Predictor.load(sys.argv[1])))
        predictor.predict(rows), predictor.predict_proba(rows)
        for row in [*rows, rows[0] | {"colour": "violet"}, np.full(len(rows[0]), np.nan)]:
            predictor.predict_one(row), predictor.predict_proba_one(row)
        try:
            predictor.predict_one({})
        except ValueError:
            print(sorted({"sklearn", "scipy", "pandas", "narwhals", "rtree.estimators"} & sys.modules.keys()))
    """
    assert run_python(source, tmp_path / "model", tmp_path / "rows") == "[]"


@both_kinds
def test_calls_leak_no_reference_and_no_memory(kind):
    predictor = fit(kind, handle_unknown="ignore").predictor()
    whole = next(row for row in ROWS if None not in row.values())
    # Made at run time, since the counts of constants may never move.
    whole = whole | {"size": float("0.75"), "count": int("1000"), "colour": "".join(["r", "ed"])}
    rows = [whole, whole | {"colour": "violet"}, whole | {"size": "text"}, dict.fromkeys(whole), {}]
    rows += [list(whole.values()), tuple(whole.values()), np.full(len(whole), np.nan), np.zeros(1)]
    watched = [predictor, *rows, *(whole[name] for name in ("size", "count", "colour", "day"))]
    watched += [*predictor.feature_names, *(predictor.predict_one(whole) for _ in predictor.classes or ())]

    def state_after(n_rounds):
        for row in rows * n_rounds:
            for call in (predictor.predict_one, predictor.predict_proba_one):
                try:
                    call(row)
                except (TypeError, ValueError):
                    continue
        gc.collect()
        # The interpreter's cache of attribute names takes many thousands of calls to fill.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        return np.array(list(map(sys.getrefcount, watched))), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        counts, memory = state_after(20)
        later_counts, later_memory = state_after(200)
    finally:
        tracemalloc.stop()
    # One reference or one float kept for any one row would be 200 references, or 4,800 bytes.
    assert np.abs(later_counts - counts).max() < 20
    assert later_memory - memory < 4000


def test_a_dropped_one_lets_go_of_its_labels():
    label = "".join(["la", "bel"])
    model = rtree.DecisionTreeClassifier().fit([[0], [1]], np.array([label, "other"], object))
    assert model.predictor().predict_one([0]) is label
    before = sys.getrefcount(label)
    for _ in range(20):
        model.predictor()
    assert sys.getrefcount(label) == before


@pytest.mark.parametrize("length", range(1, 20))
def test_a_key_one_letter_from_a_column_s_name_is_not_taken_for_it(length):
    name = "a" * length
    predictor = rtree.DecisionTreeRegressor().fit([{name: 0}, {name: 1}], [0.0, 1.0]).predictor()
    for at in range(length):
        assert predictor.predict_one({f"{name[:at]}b{name[at + 1 :]}": 0, name: 1}) == 1.0
