"""A table of loans, and the fit of a model to its partitions."""

import numpy as np
import pandas as pd
import rtree
from clusters import divided, evenly
from sklearn.base import clone

Tree, NumberTree = rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor
Booster, NumberBooster = rtree.HistGradientBoostingClassifier, rtree.HistGradientBoostingRegressor
GRADES = ["low", "fair", "good", "unused"]


def loans(n_rows=3000, seed=0, decimals=1):
    """Sorted by town, so that most partitions lack most towns. The number is a count."""
    rng = np.random.default_rng(seed)
    town, grade, income = (
        np.sort(rng.integers(0, 30, n_rows)),
        rng.integers(0, 3, n_rows),
        rng.normal(size=n_rows),
    )
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, income.round(decimals)),
            "debt": rng.exponential(size=n_rows).round(decimals).astype(np.float32),
            "town": pd.Series([f"town {chr(65 + each)}{each}" for each in town], dtype="string").mask(
                town < 4
            ),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "owner": rng.random(n_rows) < 0.3,
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
        }
    )
    signal = income - X["debt"] * X["owner"] + np.sin(town) + grade / 2 + rng.normal(size=n_rows)
    labels = pd.Series(np.select([signal > 2.8, signal > 0.3], ["rare", "yes"], "no"))
    return X, labels, pd.Series(rng.poisson(np.exp(signal / 2)).astype(float))


def target_for(model, labels, counts):
    return labels if hasattr(model, "predict_proba") else counts


def spread(model, client, X, y, weights=None, n_partitions=7, **options):
    ends = [0, *evenly(len(y), n_partitions)] if n_partitions > 1 else []  # the first is empty
    rows, y, weights = (divided(each, ends) for each in (X, y, weights))
    return rtree.dask.fit(clone(model), rows, y, client, sample_weight=weights, **options)
