"""A large allocation that is refused is a `MemoryError`, after which the same call works with more memory."""

import sys

import pytest
from support import run_python

if sys.platform != "linux":
    pytest.skip("needs Linux's cap on address space", allow_module_level=True)

CALLS = {
    "fit": "rtree.DecisionTreeRegressor().fit(X, y).get_n_leaves()",
    "forest": "len(rtree.RandomForestRegressor(2, max_depth=2).fit(X, y))",
    "boosting": "rtree.HistGradientBoostingRegressor(max_iter=1, early_stopping=False).fit(X, y).n_iter_",
    "saving": "len(model.to_bytes())",
    "loading": "rtree.Predictor.from_bytes(file).predict_one([0, 0]) + 1",
    "decision_path": "model.decision_path(X).nnz",
    "node values": "model.tree_.value.size",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_refusal_is_a_memory_error(name, monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")  # so that freed memory leaves the address space
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    source = f"""
        import pathlib, resource, sys
        sys.modules["sklearn"] = None  # only to start sooner
        import numpy as np, rtree, scipy.sparse

        X, y = np.random.default_rng(0).random((600_000, 2)), np.random.default_rng(1).random(600_000)
        model = rtree.DecisionTreeRegressor().fit(X, y)
        file = model.to_bytes()

        limits = resource.getrlimit(resource.RLIMIT_AS)
        used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (8 << 20), limits[1]))
        try:
            {CALLS[name]}
        except MemoryError:
            print("refused")
        resource.setrlimit(resource.RLIMIT_AS, limits)
        print(({CALLS[name]}) > 0)
    """
    assert run_python(source).split() == ["refused", "True"]
