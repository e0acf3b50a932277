"""Threads, signals and fork. Whatever could hang runs in a subprocess."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import assert_same_tree, both_estimators, make, run_python, table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


@pytest.fixture(scope="module")
def large():
    """Large enough that the work leaves the calling thread."""
    return table(60_000, 12, missing_share=0.02)


@pytest.mark.parametrize(
    ("criterion", "params", "weighted"),
    [
        ("gini", {}, False),
        ("entropy", {"max_depth": 9}, True),
        ("squared_error", {"min_samples_leaf": 3}, True),
        ("gini", {"max_features": 3, "random_state": 0}, False),
        ("squared_error", {"max_leaf_nodes": 200, "max_features": 5, "random_state": 0}, False),
        ("gini", {"max_depth": 12, "ccp_alpha": 1e-4}, True),
    ],
    ids=str,
)
def test_n_jobs_never_changes_a_bit(large, criterion, params, weighted):
    X, y = large
    # Sums of these round, so any change in the order of addition shows.
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.1, 2, len(y)) if weighted else None
    if criterion == "squared_error":
        y = y + rng.normal(size=len(y))
    single = make(criterion, n_jobs=1, **params).fit(X, y, sample_weight=weights)
    for n_jobs in (3, 8, -1):
        model = make(criterion, n_jobs=n_jobs, **params).fit(X, y, sample_weight=weights)
        assert_same_tree(model, single)
        assert_array_equal(model.predict(X), single.predict(X))
        assert_array_equal(model.feature_importances_, single.feature_importances_)


def in_eight_threads(job):
    start = threading.Barrier(8, timeout=60)

    def run(index):
        start.wait()
        return job(index)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(run, range(8)))


@both_estimators
def test_eight_threads_predict_with_one_model(large, criterion):
    X, y = large
    model = make(criterion, max_depth=8, n_jobs=2).fit(X, y)
    # The threads go first, so that they race for anything built on first use.
    results = in_eight_threads(lambda index: [model.predict(X[index:]) for _ in range(3)])
    expected = model.predict(X)
    for index, result in enumerate(results):
        assert_array_equal(result, [expected[index:]] * 3)


def test_eight_threads_fit_on_one_table(large):
    models = in_eight_threads(lambda index: make("gini", max_depth=4, n_jobs=1 + index % 3).fit(*large))
    expected = make("gini", max_depth=4, n_jobs=1).fit(*large)
    for model in models:
        assert_same_tree(model, expected)


# A chain costs time in the square of its rows, so these calls far outlast the waits around them.
ENDLESS = {
    "fit": "model.fit, args=chain(1_000_000)",
    "predict": "model.predict, args=[np.full((20_000_000, 1), 1e9, dtype=np.float32)]",
}


@pytest.mark.parametrize("call", ENDLESS)
def test_python_runs_during_a_long_call(call):
    source = f"""
        import os, sys, threading, time
        sys.modules["sklearn"] = None  # only to start sooner
        import numpy as np
        from support import chain, make

        model = make("gini", n_jobs=1).fit(*chain(5001))
        worker = threading.Thread(target={ENDLESS[call]})
        worker.start()
        for _ in range(50):
            time.sleep(0.01)  # each return needs the GIL
        print(worker.is_alive(), flush=True)
        os._exit(0)
    """
    assert run_python(source) == "True"


@posix_only
@pytest.mark.parametrize("params", [{"n_jobs": 1}, {"n_jobs": 2}, {"max_leaf_nodes": 10**6}], ids=str)
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_one_whole(params):
    source = f"""
        import os, signal, sys, threading
        sys.modules["sklearn"] = None  # only to start sooner
        import numpy as np
        from support import assert_same_tree, chain, make, table

        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
        X, y = table()
        model, twin = (make("gini", **{params}).fit(X, y) for _ in range(2))
        x, labels = chain(1_000_000)
        endless = np.hstack([x, x])
        threading.Timer(0.6, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit(endless, labels)
        except KeyboardInterrupt:
            print("interrupted")
        assert (model.n_features_in_, list(model.classes_)) == (6, [0, 1, 2])
        assert_same_tree(model, twin)
        assert (model.predict(X) == y).all()
        X, y = table(60_000)
        assert (model.fit(X, y).predict(X) == y).all()
    """
    assert run_python(source) == "interrupted"


# Work that comes in few, long pieces: rows that enter every node, and one column's search of its levels.
SLOW_TO_NOTICE = {
    "spread rows": """
        model = make("squared_error", missing="fractional", n_jobs=1).fit(*table(400_000, 2, n_targets=10**5))
        call = lambda: model.predict(np.full((5000, 2), np.nan))
    """,
    "medians of levels": """
        x, y = np.random.default_rng(0).integers(80_000, size=(2, 800_000, 1))
        model = make("absolute_error", categorical_features=[0], categorical_split="multiway", n_jobs=1)
        call = lambda: model.fit(x, y.ravel())
    """,
}


@posix_only
@pytest.mark.parametrize("work", SLOW_TO_NOTICE)
def test_ctrl_c_is_heard_within_a_piece_of_work(work):
    """In processor time, which a busy machine does not stretch."""
    source = f"""
        import os, signal, sys, threading, time, warnings
        sys.modules["sklearn"] = None  # only to start sooner
        import numpy as np
        from support import make, table

        warnings.simplefilter("ignore")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        {SLOW_TO_NOTICE[work].strip()}
        sent = []

        def interrupt():
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        threading.Timer(1, interrupt).start()
        try:
            call()
        except KeyboardInterrupt:
            print(time.process_time() - sent[0])
    """
    assert float(run_python(source)) < 1


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts Linux's threads")
@pytest.mark.parametrize(("before", "after"), [("1", "2"), ("2", "1")])
def test_omp_num_threads_counts_as_it_stood_at_import(before, after, monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    monkeypatch.setenv("OMP_NUM_THREADS", before)
    source = f"""
        import os, sys
        sys.modules["sklearn"] = None  # only to start sooner
        from support import make, table

        X, y = table(60_000, 12)
        os.environ["OMP_NUM_THREADS"] = "{after}"
        make("gini", n_jobs=1).fit(X, y)
        n_threads = len(os.listdir("/proc/self/task"))
        make("gini").fit(X, y)
        print(len(os.listdir("/proc/self/task")) > n_threads)
    """
    assert run_python(source) == str(before == "2")


@posix_only
def test_fit_and_predict_work_on_both_sides_of_a_fork():
    source = """
        import os, signal, sys
        sys.modules["sklearn"] = None  # only to start sooner
        from support import assert_same_tree, make, table

        X, y = table(60_000, 12)
        model = make("gini", max_depth=6, n_jobs=2).fit(X, y)
        expected = model.predict(X)
        child = os.fork()
        signal.alarm(60)  # so that a hung child does not outlive the test
        assert (model.predict(X) == expected).all()
        assert_same_tree(make("gini", max_depth=6, n_jobs=2).fit(X, y), model)
        if child:
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(source) == "0"


@posix_only
def test_a_child_forked_during_the_first_prediction_can_predict():
    source = """
        import os, pickle, signal, sys, threading, time
        sys.modules["sklearn"] = None  # only to start sooner
        import numpy as np, rtree

        rng = np.random.default_rng(0)
        X = rng.random((200_000, 2))
        fitted = rtree.DecisionTreeRegressor().fit(X, rng.random(len(X)))
        expected, codes = fitted.predict(X[:500]), set()
        for delay in (0.001, 0.002, 0.004, 0.008):
            model = pickle.loads(pickle.dumps(fitted))
            thread = threading.Thread(target=model.predict, args=[X[:500]])
            thread.start()
            time.sleep(delay)
            if not (child := os.fork()):
                signal.alarm(15)
                os._exit(int((model.predict(X[:500]) != expected).any()))
            codes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            thread.join()
        print(codes)
    """
    assert run_python(source) == "{0}"
