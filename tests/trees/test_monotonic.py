"""Predictions under `monotonic_cst` never go the wrong way, whatever else a row holds or lacks."""

import numpy as np
import pandas as pd
import pytest
from option_cases import CLASS_CRITERIA, build, flat_outputs
from tables import every_policy, mixed_frame, nodes

DIRECTIONS = {"x0": 1, "x1": -1}


def sample(criterion):
    X, y = mixed_frame(400, numbers=(40, 12, 30), n_targets=2 if criterion in CLASS_CRITERIA else 20)
    trends = {name: X[name].corr(pd.Series(y)) for name in DIRECTIONS}
    return X.assign(**{name: X[name] * np.sign(trends[name]) * way for name, way in DIRECTIONS.items()}), y


def steps(model, X, name):
    """How the predictions of some rows change as one column rises through its values."""
    grid = np.unique(X[name].dropna())
    rows = X.iloc[np.arange(60).repeat(len(grid))].assign(**{name: np.tile(grid, 60)})
    return np.diff(flat_outputs(model, rows)[:, -1].reshape(60, -1)) * DIRECTIONS[name]


@pytest.mark.parametrize("criterion", ["gini", "gain_ratio", "squared_error", "absolute_error", "poisson"])
@every_policy
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"splitter": "random", "random_state": 0},
        {"categorical_split": "multiway", "max_leaf_nodes": 60},
        {"ccp_alpha": 0.002, "max_features": 3, "random_state": 0},
    ],
    ids=["plain", "random", "multiway", "pruned"],
)
def test_predictions_are_monotonic(criterion, missing, params):
    X, y = sample(criterion)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = build(criterion, missing=missing, monotonic_cst=DIRECTIONS, **params).fit(X, y, weights)
    changes = np.hstack([steps(model, X, name) for name in DIRECTIONS])
    assert changes.min() >= -1e-12
    assert changes.max() > 0


def test_shares_held_at_one_bound_are_equal_to_the_last_bit():
    X = np.array([[0, 3, 0, 2, 1, 3, 0, 1, 0, 3, 3], [1, 0, 0, 1, 1, 0, 3, 1, 3, 2, 0]]).T
    model = build("gini", monotonic_cst=[1, 0]).fit(X, [0, *[1] * 9, 0])
    shares = model.predict_proba(list(np.ndindex(4, 4)))[:, 1].reshape(4, 4)
    assert np.diff(shares, axis=0).min() >= 0


def test_without_constraints_the_same_data_goes_both_ways():
    X, y = sample("squared_error")
    model = build("squared_error").fit(X, y)
    assert all(steps(model, X, name).min() < 0 for name in DIRECTIONS)


def test_a_constrained_column_is_never_a_surrogate():
    def surrogates(directions):
        model = build("gini", missing="surrogate", monotonic_cst=directions).fit(*sample("gini"))
        inner = [node for node in nodes(model) if node["children"]]
        return {each["feature"] for node in inner for each in node["missing"]["surrogates"]}

    assert surrogates(None) >= {"x0", "x1"}
    assert surrogates(DIRECTIONS) == {"x2", "x3", "x4"}


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("y", [[5, 6, 1], [5, 6, 9], [1, 9, 2], [1, 9, 8]], ids=str)
def test_missing_values_have_no_place_in_the_order(criterion, direction, y):
    x = np.array([[0], [direction], [np.nan]])
    model = build(criterion, monotonic_cst=[direction]).fit(x.repeat(100, 0), np.repeat(y, 100))
    assert model.predict(x).tolist() == y


@pytest.mark.parametrize(
    ("directions", "y", "message"),
    [
        ([1, 0], [0, 1, 2], "multiclass"),
        ([1, 0], [[0, 1], [1, 0], [1, 1]], "multiple outputs"),
        ([0, 1], [0, 1, 1], "Categorical.*'kind'"),
        ([1], [0, 1, 1], "monotonic_cst has shape 1.*2 features"),
        ([2, 0], [0, 1, 1], "monotonic_cst must be"),
        ({"Size": 1}, [0, 1, 1], "Did you mean 'size'"),
    ],
)
def test_constraints_without_a_meaning_are_refused(directions, y, message):
    X = pd.DataFrame({"size": [1, 2, 3], "kind": list("aab")})
    with pytest.raises(ValueError, match=message):
        build("gini", monotonic_cst=directions).fit(X, y)
