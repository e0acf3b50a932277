"""A table for other libraries to fit, rows at and beside a model's thresholds, and the comparison."""

import numpy as np
import pandas as pd
import rtree
from numpy.testing import assert_allclose

N_ROWS = 600
TASKS = {"number": None, "positive": None, "share": None, "binary": 2, "classes": 3}


def frame(seed=0, n_rows=N_ROWS, kinds=("text", "codes")):
    """Numbers with zeros and missing values, and a categorical column of each of these kinds."""
    rng = np.random.default_rng(seed)
    levels = {
        "text": ["zeta", "it's", "Beta", "a b", "alpha", "m,n", "Q"],
        "codes": [30, -5, 7, 1000, 12],
        "accents": ["é", "añil", "z", "日本", "k"],
        "ordered": ["low", "mid", "high", "top"],
    }
    X = pd.DataFrame({"size now": rng.normal(size=n_rows), "whole": rng.normal(size=n_rows).round(1)})
    signal = X["size now"] + 2.0 * (X.whole > 0) + (X.whole < 0)
    for kind in kinds:
        codes = rng.integers(-1, len(levels[kind]), n_rows)
        X[kind] = pd.Categorical.from_codes(codes, levels[kind], ordered=kind == "ordered")
        signal += rng.normal(size=9)[codes] + 0.5 * codes
    X["tiny"] = rng.normal(size=n_rows) * 1e-30
    X.loc[::9, "size now"] = np.nan
    return X, (signal + 1e30 * X.tiny + rng.normal(size=n_rows)).to_numpy()


def target(signal, task):
    share = (signal.argsort().argsort() + 0.5) / len(signal)
    if TASKS[task]:
        return (share * TASKS[task]).astype(int)
    return {"number": signal, "positive": np.exp(2 * share), "share": share}[task]


def probes(ours, X):
    """The rows, and copies with a missing value, an extreme one, or one at or beside each threshold."""
    rng, is_frame = np.random.default_rng(0), isinstance(X, pd.DataFrame)
    X = X if is_frame else pd.DataFrame(X)
    parts = [X, X.mask(rng.random(X.shape) < 0.3)]
    for index in np.flatnonzero(~ours.is_categorical_):
        cuts = np.concatenate([tree.thresholds()[tree.features() == index] for tree in ours._fitted.trees])
        cuts = np.unique(np.r_[cuts[np.abs(cuts) < 1e30], 0.0, 1e-35, -1e-35, 1e-40, 1e30, -1e30])
        narrow = cuts.astype(np.float32)
        beside = [
            np.nextafter(each, each.dtype.type(end)) for each in (cuts, narrow) for end in (-1e35, 1e35)
        ]
        values = np.tile(np.concatenate([cuts, narrow, *beside]), 3)
        rows = X.iloc[rng.integers(len(X), size=len(values))].copy()
        rows[X.columns[index]] = values
        parts.append(rows)
    X = pd.concat(parts, ignore_index=True)
    return X if is_frame else X.to_numpy()


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same_leaves(ours, theirs):
    """Leaves are numbered differently, so each tree must part the rows into the same groups."""
    ours, theirs = (np.reshape(each, (len(each), -1)).T for each in (ours, theirs))
    for own, other in zip(ours, theirs, strict=True):
        assert len(set(zip(own, other, strict=True))) == len(set(own)) == len(set(other))


def assert_predicts(ours, X, expected, tolerance):
    """So does its saved `Predictor`, row by row. For two classes `expected` may be the second's share."""
    actual = outputs(ours, X)
    assert_allclose(
        actual[:, 1] if actual.ndim > np.ndim(expected) else actual, expected, tolerance, tolerance
    )
    predictor = rtree.Predictor.from_bytes(ours.to_bytes())
    rows = X[::17].to_dict("records") if isinstance(X, pd.DataFrame) else X[::17]
    one = predictor.predict_one if predictor.classes is None else predictor.predict_proba_one
    assert_allclose(list(map(one, rows)), actual[::17], rtol=1e-12)
