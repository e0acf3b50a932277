"""Seeded models of awkward tables, with rows that probe thresholds, missing values and unseen levels."""

import functools
import math
import warnings
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import rtree

NAMES = [
    *("debt, [EUR]", "R&D <5%", "año", "a\"b'c", "two\nlines", "</script>", "back`tick\\N", "select", "true"),
    *("p0", "row", "&amp; $x$ %s ?", "_{{data}}", "<!--<script>"),
]
LEVELS = [
    *("a", "A", "a ", "it's", 'say "hi"', "x, y", "back\\slash", "año", "日本", "<b>&", "new\nline", "NaN"),
    *("NULL", "missing", "1", "01", "%s"),
]
EXTREMES = [
    -math.inf,
    -1.7e308,
    -1e-300,
    -0.0,
    0.0,
    5e-324,
    1e-323,
    1e-17,
    1.0,
    1 + 2**-52,
    1e22,
    1.7e308,
    math.inf,
]
EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)

# For each kind of column, its value from a whole number and a random generator.
MAKERS = {
    "float64": lambda n, rng: n / 7 + rng.random(),
    "float32": lambda n, rng: float(np.float32(n / 10)),
    "extreme": lambda n, rng: EXTREMES[n * len(EXTREMES) // 100],
    "integer": lambda n, rng: 1_700_000_000 + n // 3,
    "boolean": lambda n, rng: n > 45,
    "text": lambda n, rng: LEVELS[n * len(LEVELS) // 100],
    "few levels": lambda n, rng: LEVELS[n // 30],
    "integer levels": lambda n, rng: n // 12 - 3,
    "huge levels": lambda n, rng: 2**60 + n // 20,
    "float levels": lambda n, rng: [-math.inf, -0.0, 0.1, 1.0, 1.5, 1e-300][n // 17],
    "boolean levels": lambda n, rng: n > 55,
    "date levels": lambda n, rng: date(2024, 2, 26) + timedelta(n // 15),
    "date": lambda n, rng: date(1969, 12, 1) + timedelta(n),
    "datetime": lambda n, rng: datetime(2024, 1, 1) + (n * 19_999 - 10**6) * MICROSECOND,
    "zoned": lambda n, rng: datetime(2024, 3, 30, tzinfo=UTC) + timedelta(minutes=37 * n),
    "time": lambda n, rng: time(n // 5, n % 60, 0, n),
    "duration": lambda n, rng: timedelta(hours=7 * (n - 30), microseconds=n),
}
BEYOND_SQLITE = ["zoned", "time", "duration"]
UNSEEN = {"text": "other", "few levels": "B", "integer levels": 99, "huge levels": 2**60 + 9}
UNSEEN |= {"float levels": 1.25, "date levels": date(2000, 1, 1)}
LABELS = [["no", "it's"], [3, -1, 20], [False, True], ["a\\b", "<i>", "é", "x\ny"], [1.0, 2.0, 7.0]]

SETTINGS = {
    f"{task} {missing} {split}": (estimator, {"missing": missing, "categorical_split": split})
    for task, estimator in (
        ("classes", rtree.DecisionTreeClassifier),
        ("values", rtree.DecisionTreeRegressor),
    )
    for missing in ("separate", "surrogate", "fractional")
    for split in ("subset", "multiway")
} | {"ID3": (rtree.ID3Classifier, {}), "C4.5": (rtree.C45Classifier, {})}


class Case(NamedTuple):
    model: object
    kinds: dict
    columns: dict  # the rows to predict, as a list of values by name

    @property
    def rows(self):
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]

    def predict(self):
        return self.model.predict(self.rows)


@functools.cache
def random_case(setting, seed, all_dates=False):
    """Over consecutive seeds, every kind of column has its turn."""
    rng = np.random.default_rng([seed, list(SETTINGS).index(setting)])
    allowed = [kind for kind in MAKERS if all_dates or kind not in BEYOND_SQLITE]
    chosen = BEYOND_SQLITE * all_dates + [allowed[(5 * seed + step) % len(allowed)] for step in range(5)]
    kinds = dict(zip(rng.permutation(NAMES).tolist(), chosen, strict=False))
    n_rows = 120
    cause, signal, columns = rng.normal(size=n_rows), rng.normal(size=n_rows), {}
    for name, kind in kinds.items():
        ranks = (cause * rng.choice([-1, 1]) + rng.normal(size=n_rows)).argsort().argsort() * 100 // n_rows
        signal += np.sin(ranks / rng.uniform(5, 30))
        missing_rows = rng.random(n_rows) < rng.choice([0, 0.1, 0.3])
        signal += missing_rows * rng.choice([0, 2])
        columns[name] = [
            None if is_missing else MAKERS[kind](int(n), rng)
            for n, is_missing in zip(ranks, missing_rows, strict=True)
        ]

    estimator, parameters = SETTINGS[setting]
    model = estimator(handle_unknown="ignore", **parameters)
    if setting != "ID3":
        model.set_params(
            categorical_features=[name for name in kinds if kinds[name].endswith(("levels", "text"))]
        )
    if "fractional" in setting:
        model.set_params(max_depth=5)
    labels = LABELS[rng.integers(len(LABELS))]
    y = [labels[rank * len(labels) // n_rows] for rank in signal.argsort().argsort()]
    weights = rng.uniform(0.5, 3, n_rows) if seed % 2 else None
    with warnings.catch_warnings(action="ignore", category=rtree.DataWarning):
        model.fit(pd.DataFrame(columns, dtype=object), signal if "values" in setting else y, weights)
    return Case(model, kinds, probes(model, kinds, columns, rng))


def probes(model, kinds, training, rng):
    """The training rows, copies at and beside each threshold, and mixed rows with more values missing."""
    rows = Case(model, kinds, training).rows
    reaches = model.decision_path(rows).tocsc()
    for node in model.to_dict()["nodes"]:
        if not node["children"] or not (visitors := reaches[:, node["id"]].indices).size:
            continue
        primary = node["rule"]
        for rule in (primary, *node["missing"].get("surrogates", [])[:1]):
            if "threshold" in rule:
                name, row = rule["feature"], rows[rng.choice(visitors)] | {primary["feature"]: None}
                rows += [row | {name: value} for value in beside(float(rule["threshold"]), kinds[name])]
    for _ in range(150):
        row = {name: values[rng.integers(len(values))] for name, values in training.items()}
        for name, kind in kinds.items():
            if (luck := rng.random()) < 0.25:
                row[name] = math.nan if luck < 0.1 and kind.startswith(("float", "extreme")) else None
            elif luck < 0.35:
                row[name] = UNSEEN.get(kind, row[name])
        rows.append(row)
    return {name: [row[name] for row in rows] for name in kinds}


def beside(threshold, kind):
    """The values of this kind that lie closest to a threshold, on both sides."""
    if kind in ("float64", "extreme", "float32"):
        at = (np.float32 if kind == "float32" else np.float64)(threshold)
        with np.errstate(over="ignore"):
            return [float(at), *(float(np.nextafter(at, type(at)(end))) for end in (-math.inf, math.inf))]
    if math.isinf(threshold) or kind == "boolean":
        return []
    wholes = [math.floor(threshold), math.floor(threshold) + 1]
    if kind == "integer":
        return wholes
    moments = [EPOCH + whole * MICROSECOND for whole in wholes]
    return {
        "date": [moments[0].date(), moments[0].date() + timedelta(1)],
        "datetime": moments,
        "zoned": [moment.replace(tzinfo=UTC) for moment in moments],
        "time": [moment.time() for moment in moments],
        "duration": [moment - EPOCH for moment in moments],
    }[kind]


@functools.cache
def chain_case(depth, missing="separate", n_classes=2):
    """Each split peels off one value. For numbers, `n_classes` is 0."""
    steps = np.arange(depth + 1).repeat(2 if missing == "surrogate" else 1)  # a surrogate needs two voters
    X = pd.DataFrame({"x": steps / 3, "echo": -steps / 7} if missing == "surrogate" else {"x": steps / 3})
    estimator = rtree.DecisionTreeClassifier if n_classes else rtree.DecisionTreeRegressor
    model = estimator(missing=missing).fit(X, steps % (n_classes or 2))
    assert model.get_depth() == depth
    spots = np.unique(np.linspace(0, 2 * depth, 81).round()) / 2
    columns = {"x": [*(spots / 3).tolist(), *[None] * (len(spots) + 1)]}
    if missing == "surrogate":
        columns["echo"] = [*(-spots / 7).tolist() * 2, None]
    return Case(model, dict.fromkeys(columns, "float64"), columns)


def assert_predictions(actual, case):
    """Exactly, but for the order in which fractions are summed."""
    expected = case.predict().tolist()
    if getattr(case.model, "missing", "") == "fractional" and not hasattr(case.model, "classes_"):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-14)
    else:
        assert list(actual) == expected


def credit(n_rows=600, seed=0):
    """A small table with text and missing values, for the displays."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 75, n_rows)
    income = (age * 1.2 + rng.gamma(4, 12, n_rows)).round()
    home = np.where(age + rng.normal(0, 12, n_rows) > 45, "owner", rng.choice(["rent", "parents"], n_rows))
    job = rng.choice(["fixed", "freelance", "part-time", "none"], n_rows)
    risk = (job == "none") * 1.5 + (home == "rent") - (income - 100) / 30 + rng.normal(0, 0.7, n_rows)
    X = pd.DataFrame({"Age": age, "Income": income, "Home": home, "Job": job})
    return X.mask(rng.random(X.shape) < 0.08), np.where(risk > 1, "bad", "good"), risk
