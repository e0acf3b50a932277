"""Memory that runs out is a `MemoryError`, after which the same call works with more of it."""

import sys

import pytest
from support import run_python

if sys.platform != "linux":
    pytest.skip("needs Linux's cap on address space", allow_module_level=True)

from memory_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_every_cap_gives_the_answer_or_a_memory_error(name, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # the same room on any machine
    n_failures = run_python("import sys, memory_cases; memory_cases.sweep(sys.argv[1], 20 << 20)", name)
    assert int(n_failures) > 0


def test_a_fit_that_ran_out_fails_no_prediction_while_another_goes_on():
    source = """
        import os, threading, time
        import rtree
        from memory_cases import capped, fit, noise

        X, y = noise(400_000)
        model = rtree.DecisionTreeRegressor(max_depth=8).fit(X, y)
        threading.Thread(target=fit(rtree.RandomForestRegressor(500, n_jobs=1), X, y), daemon=True).start()
        time.sleep(0.5)
        # In a child, the other fit never ends.
        if not (child := os.fork()):
            print(capped(fit(rtree.RandomForestRegressor(500, n_jobs=1), X[:30_000], y[:30_000]), 100 << 20))
            print(len(model.predict(X)), flush=True)
            os._exit(0)
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(source).split() == ["None", "400000"]
