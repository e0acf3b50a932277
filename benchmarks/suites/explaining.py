"""SHAP values on one thread, beside the libraries that compute them, and how their cost grows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import rtree

from .. import peak, report
from ..boosters import LEAVES, ROUNDS, boosters
from ..frames import as_categories, as_codes, crashes, voters, wages
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..timing import interleave
from ..workloads import Workload
from .imported import fit_lightgbm

WORKLOADS = (voters, wages, crashes)

SINGLE_ROWS, PEER_ROWS, FOREST_ROWS, FOREST_PEER_ROWS = 200, 2000, 512, 16
# A call, and the number of rows that it explains.
Calls = dict[str, tuple[Callable[[], Any], int]]


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### SHAP values"
    rows = [_forest(data, options) for data in workloads]
    boosted = [data for data in workloads if data.name == "voters"]
    yield report.table([*(row for data in boosted for row in _boosting(data, options)), *rows], labels=2)
    yield (
        f"Times are µs a row, on one thread. Boosting is a LightGBM model of {ROUNDS} trees of {LEAVES} "
        "leaves, imported, except that XGBoost has its own model of that shape, and woodelf one without "
        "categorical splits. woodelf's time includes its set-up, and so does rtree's beside it. A forest is "
        "scikit-learn's, of 50 trees with `min_samples_leaf=5`."
    )
    for data in boosted:
        yield report.table(_scaling(data, options), labels=1)


def _line(case: str, calls: Calls, options: Options) -> Row:
    """`calls` has rtree's first, and then its peer's."""
    progress(f"explaining: {case}")
    calls = calls if options.peers else {"rtree": calls["rtree"]}
    timings = interleave([call for call, _ in calls.values()], options.repeats)
    ours, *theirs = (1e6 * it.seconds / n for it, (_, n) in zip(timings, calls.values(), strict=True))
    line = {"Case": case, "Peer": list(calls)[-1], "rtree": figure(ours)}
    return line | ({"The peer": figure(theirs[0]), "Ratio": ratio(theirs[0] / ours)} if theirs else {})


def _require_same(ours: Any, theirs: Any, peer: str) -> None:
    if not np.allclose(ours, theirs, 0, 1e-4 * np.abs(ours).max()):
        raise RuntimeError(f"{peer} disagrees with rtree.")


def _imported(booster: Any) -> Any:
    return rtree.from_lightgbm(booster).set_params(n_jobs=1, handle_unknown="ignore")


def _boosting(data: Workload, options: Options) -> Iterator[Row]:
    import lightgbm
    import xgboost
    from woodelf.explainer import WoodelfExplainer

    booster, X = fit_lightgbm(data, ROUNDS)
    ours, theirs = _imported(booster), partial(booster.predict, pred_contrib=True, num_threads=1)
    _require_same(ours.shap_values(X[:SINGLE_ROWS]), theirs(X[:SINGLE_ROWS])[:, :-1], "LightGBM")
    one, rows = ours.predictor().shap_values_one, X[:SINGLE_ROWS]
    singly = {"rtree": lambda: list(map(one, rows)), "LightGBM": lambda: list(map(theirs, rows[:, None]))}
    yield _line("Boosting, one row", {name: (call, SINGLE_ROWS) for name, call in singly.items()}, options)
    batch = {"rtree": (partial(ours.shap_values, X[:PEER_ROWS]), PEER_ROWS)}
    yield _line(
        "Boosting, a batch", batch | {"LightGBM": (partial(theirs, X[:PEER_ROWS]), PEER_ROWS)}, options
    )

    frame = as_categories(data.X)
    other = boosters(Options(1, peers=True))["XGBoost"](data.task).fit(frame, data.y).get_booster()
    other.set_param({"nthread": 1})
    matrix = xgboost.DMatrix(frame[:PEER_ROWS], enable_categorical=True)
    imported = partial(rtree.from_xgboost(other).set_params(n_jobs=1).shap_values, frame[:PEER_ROWS])
    calls = {"rtree": imported, "XGBoost": partial(other.predict, matrix, pred_contribs=True)}
    _require_same(calls["rtree"](), calls["XGBoost"]()[:, :-1], "XGBoost")
    yield _line("Boosting, a batch", {name: (call, PEER_ROWS) for name, call in calls.items()}, options)

    numbers = pd.DataFrame(np.nan_to_num(X, nan=-1), columns=data.X.columns)
    plain = lightgbm.train(
        booster.params | {"categorical_column": []}, lightgbm.Dataset(numbers, data.y), ROUNDS
    )
    for part in (numbers[:5000], numbers):
        calls = {
            "rtree": lambda part=part: _imported(plain).shap_values(part),
            "woodelf": lambda part=part: WoodelfExplainer(plain).shap_values(part, verbose=False),
        }
        yield _line(
            f"Boosting, {len(part):,} rows",
            {name: (call, len(part)) for name, call in calls.items()},
            options,
        )
    _require_same(calls["rtree"](numbers[:50]), calls["woodelf"](numbers[:50]), "woodelf")


def _forest(data: Workload, options: Options) -> Row:
    from sklearn import ensemble

    import shap

    X = np.nan_to_num(as_codes(data.X), nan=-1)
    kind = ensemble.RandomForestRegressor if data.task == "regression" else ensemble.RandomForestClassifier
    forest = kind(50, min_samples_leaf=5, random_state=0, n_jobs=-1).fit(X, data.y)
    ours, few = rtree.from_sklearn(forest).set_params(n_jobs=1), X[:FOREST_PEER_ROWS]
    theirs = partial(shap.TreeExplainer(forest).shap_values, few, check_additivity=False)
    _require_same(ours.shap_values(few), theirs(), "shap")
    calls = {"rtree": (partial(ours.shap_values, X[:FOREST_ROWS]), FOREST_ROWS), "shap": (theirs, len(few))}
    return _line(f"A forest on {data.name}", calls, options)


def _scaling(data: Workload, options: Options) -> list[Row]:
    progress("explaining: scaling")
    booster, X = fit_lightgbm(data, 10 * ROUNDS)
    booster.best_iteration = ROUNDS
    small, X = _imported(booster), X[:10_000]
    booster.best_iteration = 0
    calls = {
        f"{len(X):,} rows, {ROUNDS} trees": partial(small.shap_values, X),
        "On two threads": partial(small._copy_with(n_jobs=2).shap_values, X),
        "Ten times the rows": partial(small.shap_values, np.tile(X, (10, 1))),
        "Ten times the trees": partial(_imported(booster).shap_values, X),
    }
    timings = interleave(list(calls.values()), options.repeats)
    return [
        {
            "Boosting": name,
            "ms": figure(1e3 * timing.seconds),
            "Of the first": ratio(timing.seconds / timings[0].seconds),
        }
        | ({"Peak beyond the result, MB": figure(_extra_bytes(call) / 1e6)} if peak.MEASURABLE else {})
        for (name, call), timing in zip(calls.items(), timings, strict=True)
    ]


def _extra_bytes(call: Callable[[], Any]) -> int:
    result, rise = peak.rise_during(call)
    return max(rise - result.nbytes, 0)
