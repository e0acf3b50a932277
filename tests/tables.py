"""Tables with text and missing values, and comparisons of trees through `to_dict`."""

import math

import numpy as np
import pandas as pd
import pytest
import rtree

POLICIES = ["separate", "surrogate", "fractional"]

every_policy = pytest.mark.parametrize("missing", POLICIES)
both_splits = pytest.mark.parametrize("split", ["subset", "multiway"])


def estimator(criterion, **params):
    kind = rtree.DecisionTreeRegressor if criterion == "squared_error" else rtree.DecisionTreeClassifier
    return kind(criterion=criterion, **params)


def mixed_frame(n_rows=300, *, numbers=(1000, 6), levels=(3, 7), n_targets=3, missing_share=0.1, seed=0):
    """Numeric and text columns with these counts of values. One hidden cause makes surrogates useful."""
    rng = np.random.default_rng(seed)
    cause = rng.normal(size=n_rows)
    signal = rng.normal(size=n_rows)
    columns = {}
    for position, size in enumerate([*numbers, *levels]):
        codes = (cause + rng.normal(size=n_rows)).argsort().argsort() * size // n_rows
        signal += codes / size * 3
        if position < len(numbers):
            column = pd.Series(codes / 4 * rng.choice([-1, 1]))
        else:
            column = pd.Series([f"v{code:03}" for code in rng.permutation(size)[codes]], dtype=object)
        columns[f"x{position}"] = column.mask(rng.random(n_rows) < missing_share)
    return pd.DataFrame(columns), signal.argsort().argsort() * n_targets // n_rows


def nodes(model):
    return model.to_dict()["nodes"]


def root(model):
    return nodes(model)[0]


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def differences(actual, expected, path):
    if isinstance(expected, dict) and isinstance(actual, dict) and actual.keys() == expected.keys():
        for key in expected:
            yield from differences(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            yield from differences(*pair, f"{path}[{position}]")
    elif {type(actual), type(expected)} <= {int, float} and not path.endswith("threshold"):
        if not math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-11):
            yield path, actual, expected
    elif actual != expected:
        yield path, actual, expected


def assert_same_nodes(actual, expected, ignoring=()):
    """Thresholds match exactly, and other floats to rounding. The first node that differs is shown."""
    # Where the rules differ so do the children's ids, but at an earlier node.
    for left_out in ({"children", *ignoring}, set(ignoring)):
        for pair in zip(actual, expected, strict=False):
            ours, theirs = ({key: node[key] for key in node if key not in left_out} for node in pair)
            found = list(differences(ours, theirs, f"nodes[{pair[1]['id']}]"))
            assert not found, "\n".join(map(str, found))
    assert len(actual) == len(expected)
