"""The options beyond plain CART, each with a target that suits it."""

import numpy as np
import pytest
import rtree

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio")

# The parameters of each, and its number of targets. A constraint is on the first column.
OPTIONS = {
    "absolute_error": ({"criterion": "absolute_error"}, 1),
    "poisson": ({"criterion": "poisson"}, 1),
    "random classes": ({"criterion": "gini", "splitter": "random", "random_state": 0}, 1),
    "random medians": ({"criterion": "absolute_error", "splitter": "random", "random_state": 0}, 1),
    "monotonic classes": ({"criterion": "entropy", "monotonic_cst": {"x0": 1}}, 1),
    "monotonic numbers": ({"criterion": "squared_error", "monotonic_cst": {"x0": -1}}, 1),
    "several classes": ({"criterion": "gini"}, 3),
    "several numbers": ({"criterion": "squared_error"}, 2),
    "several medians": ({"criterion": "absolute_error"}, 2),
    "several counts": ({"criterion": "poisson"}, 2),
}

every_option = pytest.mark.parametrize("option", OPTIONS)


def build(criterion, library=rtree, **params):
    kind = library.DecisionTreeClassifier if criterion in CLASS_CRITERIA else library.DecisionTreeRegressor
    return kind(criterion=criterion, **params)


def with_option(option, y, **params):
    """The estimator, and its target made from whole numbers."""
    own, n_targets = OPTIONS[option]
    if option == "monotonic classes":
        y = (y > np.median(y)).astype(int)
    return build(**own, **params), several(y, n_targets)


def several(y, n_targets):
    """Further targets that follow the first in part, and have fewer values."""
    y, rng = np.asarray(y), np.random.default_rng(0)
    others = [(y + rng.integers(2, size=len(y))) // 2 % (target + 1) for target in range(1, n_targets)]
    return np.column_stack([y, *others]) if others else y


def flat_outputs(model, X):
    """A row of all targets' class shares, or of their numbers."""
    found = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
    return np.hstack(found) if isinstance(found, list) else found.reshape(len(found), -1)
