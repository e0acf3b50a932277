"""A model and a table for each loss."""

import numpy as np
import pandas as pd
import pytest
import rtree

CLASSES = {"binary": 2, "multiclass": 3}
SKLEARN_LOSSES = [*CLASSES, "squared_error", "absolute_error", "poisson", "gamma", "quantile"]
LOSSES = [*SKLEARN_LOSSES, "tweedie"]

every_loss = pytest.mark.parametrize("loss", LOSSES)
every_sklearn_loss = pytest.mark.parametrize("loss", SKLEARN_LOSSES)
every_link = pytest.mark.parametrize("loss", [*CLASSES, "squared_error", "poisson"])
both_tasks = pytest.mark.parametrize("loss", ["binary", "squared_error"])


def booster(loss, library=rtree, **params):
    params = {"max_iter": 8, "max_leaf_nodes": 6, **params}
    if loss in CLASSES:
        return library.HistGradientBoostingClassifier(**params)
    quantile = 0.8 if loss == "quantile" else None
    return library.HistGradientBoostingRegressor(loss=loss, quantile=quantile, **params)


def target(loss, signal, rng):
    noisy = signal + rng.normal(size=len(signal))
    if loss in CLASSES:
        return noisy.argsort().argsort() * CLASSES[loss] // len(noisy)
    if loss in ("gamma", "tweedie"):
        n_claims = 2 if loss == "gamma" else rng.poisson(np.exp(signal / 4))
        return rng.gamma(n_claims, np.exp(signal / 4))
    return rng.poisson(np.exp(signal / 2)).astype(float) if loss == "poisson" else noisy


def numbers(loss, n_rows=600, *, missing_share=0.0, n_values=None, seed=0):
    """Four columns, with `n_values` distinct values each if that is given."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 4))
    if n_values:
        X = np.floor(X * n_values / 4) * 4 / n_values
    y = target(loss, X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] / 2, rng)
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y


def frame(loss, n_rows=600, seed=0):
    """Numbers, text and a flag, with missing values. Classes are text."""
    rng = np.random.default_rng(seed)
    size, town, is_new = rng.normal(size=n_rows), rng.integers(6, size=n_rows), rng.random(n_rows) < 0.4
    y = target(loss, size + 2 * (town % 2) + is_new, rng)
    X = pd.DataFrame({"size": size, "town": np.array(list("abcdef"))[town], "is_new": is_new})
    X.loc[rng.random(n_rows) < 0.1, "size"] = np.nan
    X.loc[rng.random(n_rows) < 0.1, "town"] = None
    return X, np.array(["no", "yes", "maybe"])[y] if loss in CLASSES else y


def weights_for(y):
    return np.random.default_rng(1).uniform(0.5, 2, len(y))


def answers(model, X):
    """Probabilities or numbers."""
    return getattr(model, "predict_proba", model.predict)(X)
