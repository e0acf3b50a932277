"""Data, comparisons and subprocesses that several test files share."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import rtree
from numpy.testing import assert_array_equal

SHAPE = ("children_left", "children_right", "feature", "n_node_samples", "missing_go_to_left")
STATISTICS = ("weighted_n_node_samples", "impurity", "value")
ARRAYS = (*SHAPE, "threshold", *STATISTICS)

every_criterion = pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
both_estimators = pytest.mark.parametrize("criterion", ["gini", "squared_error"])


def make(criterion, library=rtree, **params):
    """The estimator that the criterion belongs to."""
    if criterion in ("gini", "entropy", "log_loss"):
        return library.DecisionTreeClassifier(criterion=criterion, **params)
    return library.DecisionTreeRegressor(criterion=criterion, **params)


def column(values, dtype=float):
    return np.array(values, dtype=dtype).reshape(-1, 1)


def table(n_rows=300, n_columns=6, *, n_targets=3, missing_share=0.0, seed=0):
    """Many-valued and few-valued columns in turn, and a noisy whole target that suits either estimator."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1::2] = np.round(X[:, 1::2] * 2)
    signal = X @ rng.uniform(0.3, 1, n_columns) + X[:, 0] * X[:, -1] + rng.normal(size=n_rows)
    y = signal.argsort().argsort() * n_targets // n_rows
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y


def chain(n_rows):
    """Alternating labels: each split peels off one row, so the depth is n_rows - 1."""
    return column(np.arange(n_rows)), np.arange(n_rows) % 2


def assert_same_tree(actual, expected, arrays=ARRAYS):
    for name in arrays:
        assert_array_equal(getattr(actual.tree_, name), getattr(expected.tree_, name), err_msg=name)


def assert_mentions(caught, *facts):
    """Each fact appears whole, so that row 3 is not found in 37."""
    message = str(caught)
    for fact in facts:
        assert re.search(rf"(?<![\w.]){re.escape(str(fact))}(?!\w)", message, re.IGNORECASE), (fact, message)


def run_python(source, *args, path=()):
    """What the source prints in a fresh interpreter. The timeout is only against hangs."""
    helpers = [folder for folder in sys.path if Path(folder).is_relative_to(Path(__file__).parent)]
    folders = [*path, *helpers, *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), *map(str, args)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))},
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
