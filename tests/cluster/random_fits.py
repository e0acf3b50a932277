"""The stress run's cases, fitted on a cluster."""

import copy

import numpy as np
import pandas as pd
import rtree
from clusters import divided
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from stress_cases import pick


def suits(case):
    is_spread = type(case.model).__name__.startswith(("DecisionTree", "HistGradientBoosting"))
    return is_spread and (isinstance(case.X, np.ndarray | pd.DataFrame) or sparse.issparse(case.X))


def outcome(fit, model, *data, **options):
    try:
        return fit(clone(model), *data, **options)
    except (ValueError, TypeError) as error:
        return error


def fit_on_cluster(case, seed, client):
    """The model, unless it was refused. It must not depend on the partitions, nor a tree on the cluster."""
    rng, model, n_rows = np.random.default_rng(seed), copy.copy(case.model), len(case.y)
    is_tree = hasattr(model, "ccp_alpha")
    if rng.random() < 0.9:  # or most cases would be refused
        model.set_params(**supported(rng, model.get_params()))
    X, max_bins = case.X.tocsr() if sparse.issparse(case.X) else case.X, pick(rng, [2, 9, 5000, 5000, 5000])

    def fit(ends):
        rows, y, weights = (divided(each, ends) for each in (X, case.y, case.weights))
        return outcome(rtree.dask.fit, model, rows, y, client, sample_weight=weights, max_bins=max_bins)

    whole, found = fit([]), fit(np.sort(rng.integers(0, n_rows + 1, pick(rng, [1, 2, 5]))).tolist())
    assert isinstance(found, Exception) == isinstance(whole, Exception), (found, whole)
    if isinstance(found, Exception) and str(found).startswith("rtree.dask.fit"):
        return None
    local = outcome(type(model).fit, model, X, case.y, case.weights)
    is_exact = is_tree and max_bins >= n_rows
    # Other bins, or other rows held out, may decide whether a forced split is possible or boosting diverges.
    if is_exact or not any(word in f"{found}{local}" for word in ("cannot be made", "Boosting", "hessian")):
        assert isinstance(found, Exception) == isinstance(local, Exception), (found, local)
    if isinstance(found, Exception):
        return None
    assert found.to_bytes() == whole.to_bytes()
    if is_exact and is_moderate(case.weights) and is_moderate(getattr(model, "class_weight", None)):
        assert_array_equal(found.apply(X), local.apply(X))
        size = np.abs(local.tree_.value).max()
        assert_allclose(found.tree_.value, local.tree_.value, 1e-9, 1e-12 * size + 1e-320)
    return found


def supported(rng, parameters):
    if "ccp_alpha" not in parameters:
        loss = "squared_error" if parameters["loss"] in ("absolute_error", "quantile") else parameters["loss"]
        return {"loss": loss, "scoring": "loss", "max_bins": parameters["max_bins"] or 255}
    return {
        "criterion": "squared_error"
        if parameters["criterion"] == "absolute_error"
        else parameters["criterion"],
        "missing": "error" if parameters["missing"] == "error" else "separate",
        "ccp_alpha": 0.0 if isinstance(parameters["ccp_alpha"], str) else parameters["ccp_alpha"],
        "max_depth": parameters["max_depth"] or pick(rng, [3, 8, 30]),
    }


def is_moderate(weights):
    """With weights that are far apart, rounding may decide between splits."""
    if weights is None or isinstance(weights, str) or not len(weights):
        return True
    weights = np.array(list(weights.values()) if isinstance(weights, dict) else weights)
    return weights.max() / 1e4 <= weights[weights > 0].min()
