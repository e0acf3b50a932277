"""Calls that need much memory, and a way to run one under rising caps. An abort ends the whole process."""

import pickle
import resource
import warnings
from pathlib import Path

import numpy as np
import rtree
from scipy import sparse

CASES = {}


def case(prepare):
    """`prepare` runs with no cap, and gives the call to make under one."""
    CASES[prepare.__name__] = prepare


def noise(n_rows, n_columns=2, n_classes=None):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows) if n_classes else rng.random(n_rows)
    return rng.random((n_rows, n_columns), dtype=np.float32), y


def fit(model, X, y):
    return lambda: model.fit(X, y).predict(X[:50])


def large_tree():
    return rtree.DecisionTreeRegressor().fit(*noise(400_000))


def large_tree_of_subsets():
    X, y = noise(150_000, 4)
    return rtree.DecisionTreeRegressor(categorical_features=[0, 1, 2, 3]).fit((250 * X).astype(int), y)


@case
def many_rows():
    return fit(rtree.DecisionTreeRegressor(), *noise(400_000))


@case
def many_classes():
    return fit(
        rtree.DecisionTreeClassifier(max_features=1, splitter="random", random_state=0), *noise(6000, 2, 1500)
    )


@case
def many_sparse_columns():
    X = sparse.eye_array(200, 1_000_000, format="csc")
    return fit(rtree.DecisionTreeRegressor(max_depth=1), X, noise(200)[1])


@case
def threads_to_start():
    return fit(rtree.DecisionTreeRegressor(max_depth=2, n_jobs=8), *noise(20_000))


@case
def best_first():
    return fit(rtree.DecisionTreeRegressor(max_leaf_nodes=10**6), *noise(100_000))


@case
def a_branch_for_every_level():
    X, y = noise(6000, 1, 1500)
    X[:, 0] = np.arange(len(X))
    return fit(rtree.DecisionTreeClassifier(categorical_features=[0], categorical_split="multiway"), X, y)


@case
def fractional_rows():
    X, y = noise(20_000, 4, 100)
    X[X < 0.2] = np.nan
    return fit(rtree.DecisionTreeClassifier(missing="fractional"), X, y)


@case
def cross_validation():
    return fit(rtree.DecisionTreeRegressor(ccp_alpha="cv", cv=3, random_state=0), *noise(150_000))


@case
def forest():
    return fit(rtree.RandomForestRegressor(100, random_state=0), *noise(15_000))


@case
def boosting():
    model = rtree.HistGradientBoostingRegressor(
        max_iter=40, max_leaf_nodes=None, min_samples_leaf=1, early_stopping=False
    )
    return fit(model, *noise(30_000))


@case
def first_prediction():
    model, X = large_tree(), noise(1000)[0]
    return lambda: [*model.predict(X), model.predictor().predict_one([0.5, 0.5])]


@case
def first_prediction_by_subsets():
    model, X = large_tree_of_subsets(), np.arange(80).reshape(20, 4)
    return lambda: model.predict(X)


@case
def decision_path():
    model, X = large_tree(), noise(100_000)[0]
    return lambda: model.decision_path(X).indices[::1000]


@case
def pruning_path():
    X, y = noise(300_000)
    return lambda: rtree.DecisionTreeRegressor().cost_complexity_pruning_path(X, y).ccp_alphas


@case
def node_values():
    tree = rtree.DecisionTreeClassifier(splitter="random", random_state=0).fit(*noise(3000, 2, 1000)).tree_
    return lambda: tree.value[-1]


@case
def saving():
    model = large_tree()
    return lambda: len(model.to_bytes())


@case
def loading():
    pickled = pickle.dumps(large_tree())
    return lambda: pickle.loads(pickled).get_n_leaves()


@case
def loading_subsets():
    pickled = pickle.dumps(large_tree_of_subsets())
    return lambda: pickle.loads(pickled).get_n_leaves()


def capped(call, spare_bytes):
    """What `call` gives with only this much more address space, or None if it runs out."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, limits[1]))
    try:
        return call()
    except MemoryError:
        return None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def sweep(name, step_bytes):
    """Prints how often the call ran out before it succeeded, and checks the answer that it then gave."""
    warnings.simplefilter("ignore")
    # Threads are started before the cap.
    fit(rtree.DecisionTreeRegressor(), *noise(50_000))()
    call, n_failures = CASES[name](), 0
    while (answer := capped(call, (n_failures + 1) * step_bytes)) is None:
        n_failures += 1
    np.testing.assert_array_equal(answer, CASES[name]()())
    print(n_failures)
