"""Fitting and predicting frames as users bring them, with text and missing values."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from .. import report
from ..boosters import SETTINGS, boosters
from ..contenders import SKLEARN, Model
from ..frames import CHECKS, EVERYDAY, as_categories, as_codes
from ..machine import CORES
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..timing import interleave
from ..workloads import Array, Workload

WORKLOADS = (*EVERYDAY, *CHECKS)

TREES: dict[str, dict[str, int]] = {
    "max_depth=5": {"max_depth": 5},
    "min_samples_leaf=20": {"min_samples_leaf": 20},
    "min_samples_leaf=5": {"min_samples_leaf": 5},
    "fully grown": {},
}
FOREST_TREES, PREDICTING_DEPTH, N_RECORDS = 50, 8, 10
MEAN = "Speed-up, geometric mean"


class Result(NamedTuple):
    """One piece of work on one table."""

    work: str
    setting: str
    seconds: float
    polars_seconds: float | None
    peer: str
    peer_seconds: float | None
    quality: Row


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    results = [(data.name, result) for data in workloads for result in _measure(data, options)]
    yield "### Everyday tables"
    checks = {load.__name__ for load in CHECKS}
    checked = _summary([each for each in results if each[0] in checks])
    if summary := _summary([each for each in results if each[0] not in checks]):
        rows = [
            row | {"On the check tables": checked.get(work, {}).get(MEAN, "")}
            for work, row in summary.items()
        ]
        yield report.table(rows, labels=1)
    yield report.table([_row(name, result) for name, result in results], labels=3)
    yield (
        "A speed-up is the peer's time over rtree's. scikit-learn's time includes turning the frame into "
        f"float32 codes with `pandas.factorize`. Boosters get `category` columns, {SETTINGS}, and the peer "
        "is the faster of LightGBM and XGBoost. Times are for the whole table. Leaves and scores are "
        "rtree's and then the peer's, and the scores come from a second fit, on 80% of the rows."
    )


def _measure(data: Workload, options: Options) -> Iterator[Result]:
    progress(f"everyday: {data.name}")
    for setting, params in TREES.items():
        yield _fit("Fit a tree", setting, partial(_tree, data, params), data, options)
    yield _fit("Fit a forest", f"{FOREST_TREES} trees", partial(_forest, data), data, options)
    yield _boost(data, options)
    shallow = partial(_tree, data, {"max_depth": PREDICTING_DEPTH})
    yield _predict("Predict by a tree", f"depth {PREDICTING_DEPTH}", shallow, data, options)
    yield _predict("Predict by a forest", f"{FOREST_TREES} trees", partial(_forest, data), data, options)
    yield from _predict_few(shallow(True).fit(data.X, data.y), data.X, options.repeats)


def _tree(data: Workload, params: dict[str, int], is_ours: bool) -> Model:
    if is_ours:
        return _estimator("rtree", "DecisionTree", data, n_jobs=CORES, handle_unknown="ignore", **params)
    return _estimator("sklearn.tree", "DecisionTree", data, **params)


def _forest(data: Workload, is_ours: bool) -> Model:
    module, params = ("rtree", {"handle_unknown": "ignore"}) if is_ours else ("sklearn.ensemble", {})
    return _estimator(module, "RandomForest", data, n_estimators=FOREST_TREES, n_jobs=CORES, **params)


def _estimator(module: str, family: str, data: Workload, **params: Any) -> Model:
    name = family + ("Regressor" if data.task == "regression" else "Classifier")
    return getattr(import_module(module), name)(random_state=0, **params)


def _fit(work: str, setting: str, build: Callable[[bool], Model], data: Workload, options: Options) -> Result:
    calls = [partial(build(True).fit, frame, data.y) for frame in (data.X, pl.from_pandas(data.X))]
    scores = [_score(build(True), data.X, data.y)]
    if options.peers:
        calls.append(lambda: build(False).fit(as_codes(data.X), data.y))
        scores.append(_score(build(False), as_codes(data.X), data.y))
    ours, polars, *peers = interleave(calls, options.repeats)
    leaves = (getattr(each.result, "estimators_", [each.result]) for each in (ours, *peers))
    quality = {
        "Leaves": " / ".join(f"{sum(tree.get_n_leaves() for tree in trees):,}" for trees in leaves),
        "Held-out score": " / ".join(f"{score:.3f}" for score in scores),
    }
    peer_seconds = peers[0].seconds if peers else None
    return Result(work, setting, ours.seconds, polars.seconds, SKLEARN.name, peer_seconds, quality)


def _score(model: Model, X: Any, y: Array) -> float:
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) * 4 // 5])
    return float(model.fit(X.take(train, axis=0), y[train]).score(X.take(test, axis=0), y[test]))


def _boost(data: Workload, options: Options) -> Result:
    """The suite `losses` judges these models."""
    X, builders = as_categories(data.X), boosters(options)
    timings = interleave(
        [partial(build(data.task).fit, X, data.y) for build in builders.values()], options.repeats
    )
    (ours, _), *peers = zip((each.seconds for each in timings), builders, strict=True)
    peer_seconds, peer = min(peers) if peers else (None, "")
    return Result("Fit boosting", "", ours, None, peer, peer_seconds, {})


def _predict(
    work: str, setting: str, build: Callable[[bool], Model], data: Workload, options: Options
) -> Result:
    model = build(True).fit(data.X, data.y)
    calls: list[Callable[[], object]] = [partial(model.predict, X) for X in (data.X, pl.from_pandas(data.X))]
    if options.peers:
        peer = build(False).fit(as_codes(data.X), data.y)
        calls.append(lambda: peer.predict(as_codes(data.X)))
    ours, polars, *peers = (each.seconds for each in interleave(calls, options.repeats))
    return Result(work, setting, ours, polars, SKLEARN.name, peers[0] if peers else None, {})


def _predict_few(model: Model, X: pd.DataFrame, repeats: int) -> Iterator[Result]:
    """No library is the peer here, but the least that the work could cost."""
    row, records, predictor = X[:1], X[:N_RECORDS].to_dict("records"), model.predictor()
    cases: list[tuple[str, object, str, Callable[[], object]]] = [
        ("Predict a frame of one row", row, "`to_numpy()`", row.to_numpy),
        (
            f"Predict {N_RECORDS} dicts",
            records,
            "`predict_one`",
            lambda: [*map(predictor.predict_one, records)],
        ),
    ]
    for work, rows, peer, call in cases:
        ours, least = interleave([partial(model.predict, rows), call], repeats)
        yield Result(work, f"depth {PREDICTING_DEPTH}", ours.seconds, None, peer, least.seconds, {})


def _row(name: str, result: Result) -> Row:
    theirs = result.peer_seconds
    return {
        "Table": name,
        "Work": ", ".join(filter(None, [result.work, result.setting])),
        "Peer": "" if theirs is None else result.peer,
        "pandas, ms": figure(result.seconds * 1e3),
        "polars, ms": "" if result.polars_seconds is None else figure(result.polars_seconds * 1e3),
        "Speed-up": "" if theirs is None else ratio(theirs / result.seconds),
        **result.quality,
    }


def _summary(results: list[tuple[str, Result]]) -> dict[str, Row]:
    rows, on_pandas, on_polars = {}, defaultdict(list), defaultdict(list)
    for name, result in results:
        if result.peer_seconds is not None:
            on_pandas[result.work].append((result.peer_seconds / result.seconds, name))
            if result.polars_seconds is not None:
                on_polars[result.work].append(result.peer_seconds / result.polars_seconds)
    for work, speed_ups in on_pandas.items():
        least, name = min(speed_ups)
        rows[work] = {
            "Work": work,
            MEAN: ratio(geometric_mean(each for each, _ in speed_ups)),
            "Least": f"{ratio(least)} ({name})",
            "From polars": ratio(geometric_mean(on_polars[work])) if on_polars[work] else "",
        }
    return rows
