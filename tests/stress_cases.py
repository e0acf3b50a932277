"""A random estimator and an awkward table for each seed."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import rtree
from scipy import sparse

ESTIMATORS = [name for name in rtree.__all__ if name.endswith(("Classifier", "Regressor"))]
LARGEST = np.finfo(float).max
EXTREMES = [-np.inf, -LARGEST, -1e39, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1e-300, 1.0, 1e39, LARGEST, np.inf]
WRONG = [-1, 0, 1.5, np.nan, np.inf, 10**30, "wrong", None, True, [], {}]
# A huge value of these asks for that much work.
AMOUNTS_OF_WORK = {"n_estimators", "max_iter", "max_samples", "cv", "time_limit"}

CHOICES = {
    "bootstrap": [False],
    "categorical_split": ["multiway"],
    "ccp_alpha": [1e-300, 0.001, 0.05, 1e300],
    "class_weight": ["balanced"],
    "confidence": [None, 1e-9, 0.05, 0.5],
    "cost_matrix": [1, 1, 0.1, 1e-320, 1e307],  # the unit of a matrix, which is drawn with the classes
    "cv": [2, 3, 20],
    "cv_metric": ["brier"],
    "early_stopping": [True, False],
    "handle_unknown": ["ignore", "error"],
    "interaction_cst": ["pairwise", "no_interactions", [[0]], [["x0"], [0]]],
    "l2_regularization": [1e-300, 1.0, 1e300],
    "learning_rate": [1e-300, 0.5, 1.0, 30.0],
    "max_bins": [None, 2, 3, 16, 70_000],
    "max_delta_step": [0, 1e-300, 0.5, 1e300],
    "max_depth": [1, 2, 5, 2**40],
    "max_features": [0.01, 0.5, 1.0],
    "max_iter": [1, 3, 8],
    "max_leaf_nodes": [None, 2, 3, 12, 2**40],
    "max_samples": [1, 7, 0.01, 0.6],
    "max_surrogates": [0, 1, 100],
    "min_child_weight": [0, 1e-300, 1, 1e300],
    "min_gain": [1e-6, 0.1, 10.0],
    "min_impurity_decrease": [1e-300, 0.001, 0.1],
    "min_samples_leaf": [1, 1, 2, 5, 40],
    "min_samples_split": [3, 10, 0.1, 1.0],
    "min_weight_fraction_leaf": [1e-300, 0.02, 0.2, 0.5],
    "missing": ["surrogate", "fractional"] * 4 + ["error"],
    "n_estimators": [1, 3, 9],
    "n_iter_no_change": [1, 3],
    "n_jobs": [1, 2, 3, -1],
    "oob_score": [True],
    "quantile": [1e-9, 0.1, 0.5, 0.999],
    "random_state": [0, 1, 7, 2**32 - 1],
    "scoring": [None],
    "splitter": ["random"],
    "subsample": [0.01, 0.5],
    "subtree_raising": [False],
    "time_limit": [1e-9, 0.01, 0.1],
    "tol": [0.0, 0.1],
    "tweedie_variance_power": [1.000001, 1.3, 1.999999],
    "validation_fraction": [None, 1, 0.3],
    "verbose": [0],
    "warm_start": [True],
}
ALWAYS_SET = {"n_estimators", "max_iter", "quantile", "random_state", "time_limit"}


@dataclass
class Case:
    model: Any
    X: Any
    y: Any
    weights: Any
    queries: Any
    """Some training rows and some new ones, in the form of X."""
    rows: list[Any]
    """The same rows, one at a time."""


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_case(seed):
    rng = np.random.default_rng(seed)
    name = pick(rng, ESTIMATORS)
    n_rows = 4000 if rng.random() < 0.03 else pick(rng, [1, 2, 3, 5, 12, 40, 40, 150, 150, 600])
    n_columns = 40 if n_rows < 200 and rng.random() < 0.05 else pick(rng, [1, 2, 3, 5, 8])
    form = pick(rng, ["float64", "float32", "sparse", "lists", "dicts", "pandas", "polars", "arrow"])
    is_numeric = form in ("float64", "float32", "sparse")
    cause = rng.random(n_rows + 8)
    columns = [draw_column(rng, cause, is_numeric) for _ in range(n_columns)]
    X, _ = lay_out(rng, form, [values[:n_rows] for values in columns])
    queries, rows = lay_out(rng, form, [values[-20:] for values in columns])

    takes_several = name.startswith(("DecisionTree", "RandomForest"))
    n_targets = pick(rng, [2, 3]) if rng.random() < (0.2 if takes_several else 0.01) else 1
    model = getattr(rtree, name)()
    parameters = draw_parameters(rng, model, columns)
    is_count = parameters.get("criterion", parameters.get("loss")) in ("poisson", "gamma", "tweedie")
    targets = [draw_target(rng, cause[:n_rows], name, is_count) for _ in range(n_targets)]
    y = targets[0] if n_targets == 1 else np.column_stack(targets)
    if "class_weight" in parameters and n_targets == 1 and rng.random() < 0.4:
        parameters["class_weight"] = {label: pick(rng, [0, 1e-9, 1, 3]) for label in np.unique(y).tolist()}
    if parameters.get("cost_matrix") is not None:
        n_classes = len(np.unique(y))
        costs = rng.integers(0, 4, (n_classes, n_classes)) * parameters["cost_matrix"]
        parameters["cost_matrix"] = costs if n_targets == 1 or rng.random() < 0.1 else None
    if rng.random() < 0.05:
        spoilt = pick(rng, sorted(model.get_params().keys() - AMOUNTS_OF_WORK))
        parameters[spoilt] = pick(rng, WRONG)
    weights = draw_weights(rng, n_rows)
    if isinstance(parameters.get("max_samples"), float) and weights is not None and weights.max() > 1e3:
        parameters["max_samples"] = 7  # a share of such a total asks for millions of draws
    return Case(model.set_params(**parameters), X, y, weights, queries, rows)


def draw_column(rng, cause, is_numeric):
    """Python values, with None for missing. A shared cause gives splits and surrogates work to do."""
    n = len(cause)
    share = np.where(rng.random(n) < pick(rng, [0, 0.7, 1]), cause, rng.random(n)) ** pick(rng, [1, 1, 12])
    codes = (share * pick(rng, [1, 2, 3, 7, 13, 40, 300])).astype(int)
    kinds = ["scaled", "scaled", "codes", "codes", "extremes", "adjacent", "mostly zero"]
    match pick(rng, kinds if is_numeric else [*kinds, "text", "text", "text", "text", "flags", "dates"]):
        case "scaled":
            values = ((share - 0.3) * pick(rng, [1, 1, 1e-310, 1e-8, 1e30, LARGEST])).tolist()
        case "codes":
            values = (codes + pick(rng, [0, -3, 1_700_000_000])).tolist()
        case "extremes":
            values = [EXTREMES[int(each * len(EXTREMES))] for each in share]
        case "adjacent":
            values = (1 + codes * np.finfo(float).eps).tolist()
        case "mostly zero":
            values = np.where(rng.random(n) < 0.85, 0, share - 0.5).tolist()
        case "text":
            values = [f"{'añ' * (code % 3)}<{code}>" for code in codes]
        case "flags":
            values = (share > 0.4).tolist()
        case _:
            values = [date(1969, 12, 1) + timedelta(int(code)) for code in codes]
    missing_rows = rng.random(n) < pick(rng, [0, 0, 0, 0, 0.02, 0.3, 0.3, 0.9, 1])
    return [None if is_missing else value for value, is_missing in zip(values, missing_rows, strict=True)]


def lay_out(rng, form, columns):
    """The table in this form, and its rows as `predict_one` takes them."""
    if form in ("float64", "float32", "sparse"):
        with np.errstate(over="ignore"):
            array = np.array(columns, "float64" if form == "sparse" else form).T.copy(pick(rng, "CF"))
        if form == "sparse":
            return pick(rng, [sparse.csr_array, sparse.csc_array, sparse.coo_matrix])(array), array.tolist()
        return array, list(array)
    lists = [list(row) for row in zip(*columns, strict=True)]
    if form == "lists":
        return lists, lists
    named = {f"x{index}": values for index, values in enumerate(columns)}
    dicts = [dict(zip(named, row, strict=True)) for row in lists]
    if form == "dicts":
        return dicts, dicts
    return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}[form](named), dicts


def draw_target(rng, cause, estimator, is_count):
    share = np.where(rng.random(len(cause)) < 0.7, cause, rng.random(len(cause))) ** pick(rng, [1, 1, 20])
    if estimator.endswith("Classifier"):
        return (share * pick(rng, [1, 2, 2, 2, 3, 5, 40])).astype(int) * pick(rng, [1, -7])
    if rng.random() < 0.4:
        share = np.ceil(share * 4) / 4
    shift = pick(rng, [0, 0, 1e9] if is_count else [0, 0, -0.5, 1e9])
    return (share + shift) * pick(rng, [1, 1, 1, 1e-310, 1e-150, 1e150, 1e299 if shift > 1 else LARGEST])


def draw_weights(rng, n_rows):
    weights = pick(
        rng,
        [
            *[None] * 4,
            rng.integers(0, 4, n_rows),
            rng.uniform(0.1, 2, n_rows),
            rng.uniform(0.1, 2, n_rows) * pick(rng, [1e-310, 1e-9, 1e9, 1e300]),
            10 ** (rng.uniform(-1, 1, n_rows) * pick(rng, [8, 30, 300])),
        ],
    )
    if weights is not None and not weights.any():
        weights[0] = 1
    return weights


def draw_orders(rng, columns, are_levels):
    orders = {}
    for index in np.flatnonzero(are_levels).tolist():
        levels = sorted(set(columns[index]) - {None})
        if levels and rng.random() < 0.7:
            orders[index] = [levels[at] for at in rng.permutation(len(levels))]
    return orders


def draw_forced_split(rng, columns, are_levels):
    feature = int(rng.integers(len(columns)))
    value = columns[feature][0]
    rule = {"levels": [value]} if are_levels[feature] else {"threshold": value}
    split = {"feature": feature, **pick(rng, [{}, rule])}
    if rng.random() < 0.3:
        split["children"] = [None, draw_forced_split(rng, columns, are_levels)]
    return split


def draw_parameters(rng, model, columns):
    name, has_classes = type(model).__name__, hasattr(model, "predict_proba")
    texts = [any(isinstance(value, str) for value in values) for values in columns]
    levels = [is_text or bool(rng.random() < 0.3) for is_text in texts]
    choices = CHOICES | {
        "categorical_features": [levels, np.flatnonzero(levels).tolist()],
        "monotonic_cst": [None] * 2 + [[0 if is_level else pick(rng, [-1, 0, 1]) for is_level in levels]],
        "ordinal_features": ["from_dtype", *[draw_orders(rng, columns, levels)] * 3],
        "forced_splits": [draw_forced_split(rng, columns, levels)],
        "criterion": ["entropy", "gain_ratio"] if has_classes else ["absolute_error", "poisson"],
        "loss": ["log_loss"]
        if has_classes
        else ["absolute_error", "poisson", "quantile", "gamma", "tweedie"],
    }
    if name.startswith(("DecisionTree", "RandomForest")):
        choices["max_features"] = [1, 2, 0.5, "sqrt", "log2", None]
    if name.startswith("DecisionTree"):
        choices["ccp_alpha"] = [*choices["ccp_alpha"], "cv", "cv", "1se"]
    if name.startswith("Optimal"):
        choices |= {"max_depth": [1, 2, 4, 20], "criterion": ["gini" if has_classes else "squared_error"]}
    if name == "RandomForestClassifier":
        choices["class_weight"] = ["balanced", "balanced_subsample"]
    # Every parameter is looked up, so that a new one fails here until it has choices.
    drawn = {each: pick(rng, choices[each]) for each in model.get_params()}
    often = {"criterion", "loss", "missing", "categorical_features", "categorical_split", "min_samples_leaf"}
    chance = pick(rng, [0.1, 0.25, 0.5])
    parameters = {
        each: value
        for each, value in drawn.items()
        if each in ALWAYS_SET or rng.random() < (0.55 if each in often else chance)
    }
    if not parameters.get("bootstrap", True):
        parameters |= {"oob_score": False, "max_samples": None}
    if len(columns[0]) > 200 and parameters.get("missing") == "fractional":
        parameters["max_depth"] = 8  # fractions multiply with depth
    return parameters
