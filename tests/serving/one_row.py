"""A table with every kind of column, and the outcome of a call in a form that can be compared."""

import warnings
from datetime import UTC, date, datetime, time, timedelta
from functools import cache

import numpy as np
import rtree

VALUES = {
    "size": [-2.5, -1.0, 0.0, 0.1, 0.2, 1.0, 3.0, 1e9],
    "count": [0, 1, 2, 3, 5, 8],
    "flag": [False, True],
    "grade": [10, 20, 30, 40],
    "constant": [1.0],
    "colour": ["red", "green", "blue", "año", ""],
    "serial": [1, 2**53, 2**53 + 1],
    "day": [date(2020, 1, day) for day in (1, 2, 3, 4)],
    "season": [date(2020, month, 1) for month in (1, 4, 7)],
    "moment": [datetime(2020, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 3)],
    "clock": [time(hour) for hour in (6, 12, 18)],
    "wait": [timedelta(seconds=seconds) for seconds in (1, 60, 3600)],
}
LEVELS = ["grade", "colour", "serial", "season"]
# The first can come as a numeric array, and the second as one with number levels.
LAYOUTS = {
    "numbers": ["size", "count", "flag", "constant"],
    "codes": ["size", "count", "grade", "constant"],
    "everything": list(VALUES),
}
KINDS = [
    *(
        (estimator, split, missing)
        for estimator in ("DecisionTreeClassifier", "DecisionTreeRegressor")
        for split in ("subset", "multiway")
        for missing in ("separate", "surrogate", "fractional", "error")
    ),
    ("ID3Classifier", None, None),
    ("C45Classifier", None, None),
]


@cache
def training_rows(layout, has_missing):
    """Dicts, and a number that depends on every column. One hidden cause makes surrogates useful."""
    rng = np.random.default_rng(0)
    rows, target = [], []
    for cause in rng.random(300):
        row, total = {}, rng.normal(scale=0.1)
        for name in LAYOUTS[layout]:
            share = (cause if rng.random() < 0.4 else rng.random()) * 0.999
            total += share
            is_missing = has_missing and rng.random() < 0.1
            row[name] = None if is_missing else VALUES[name][int(share * len(VALUES[name]))]
        rows.append(row)
        target.append(total)
    return rows, np.array(target)


def fit(kind, layout="everything", *, is_named=True, **params):
    estimator, split, missing = kind
    rows, target = training_rows(layout, missing != "error")
    if estimator != "DecisionTreeRegressor":
        target = np.array(["low", "middle", "high"])[target.argsort().argsort() * 3 // len(target)]
    if estimator != "ID3Classifier":
        params["categorical_features"] = [at for at, name in enumerate(LAYOUTS[layout]) if name in LEVELS]
    if split:
        params |= {"categorical_split": split, "missing": missing}
    X = rows if is_named else [list(row.values()) for row in rows]
    return getattr(rtree, estimator)(**params).fit(X, target)


def outcome(call):
    """The answer or the error, and the warnings with the file that each points to."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = call()
            result = ("answer", type(answer), answer)
        except (TypeError, ValueError) as error:
            result = ("error", type(error), str(error))
    return result, [(each.category, str(each.message), each.filename) for each in caught]
