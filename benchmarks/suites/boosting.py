"""Gradient boosting at equal settings: fit, batches, one row and held-out loss."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import report
from ..contenders import LIGHTGBM, RTREE, RTREE_SERIAL, SKLEARN, XGBOOST, Model
from ..latency import Latency
from ..machine import CORES
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..timing import interleave
from ..workloads import FLIGHT_TEXT, Array, Matrix, Workload, diamonds, flights, movies, table

WORKLOADS = (flights, diamonds, movies, table)

MOST_ROWS = 100_000  # to fit, and again to score
WARM_UP_ROWS = 500
# A peer's call takes a thousand times ours, and each turn goes through all the rows.
OUR_SINGLE_ROWS, THEIR_SINGLE_ROWS = 2000, 20

ROUNDS, LEAVES, RATE, BINS, LEAF_ROWS, LEAF_HESSIAN, L2 = 100, 31, 0.1, 255, 20, 1e-3, 1.0
SKLEARN_STYLE = {
    "max_iter": ROUNDS,
    "max_leaf_nodes": LEAVES,
    "learning_rate": RATE,
    "max_bins": BINS,
    "min_samples_leaf": LEAF_ROWS,
    "l2_regularization": L2,
    "early_stopping": False,
    "random_state": 0,
}


def _rtree(has_classes: bool, n_jobs: int) -> Model:
    import rtree

    cls = rtree.HistGradientBoostingClassifier if has_classes else rtree.HistGradientBoostingRegressor
    return cls(**SKLEARN_STYLE, handle_unknown="ignore", n_jobs=n_jobs)


def _sklearn(has_classes: bool) -> Model:
    from sklearn import ensemble

    cls = ensemble.HistGradientBoostingClassifier if has_classes else ensemble.HistGradientBoostingRegressor
    return cls(**SKLEARN_STYLE)


def _lightgbm(has_classes: bool) -> Model:
    import lightgbm

    return (lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor)(
        n_estimators=ROUNDS,
        num_leaves=LEAVES,
        learning_rate=RATE,
        max_bin=BINS,
        min_child_samples=LEAF_ROWS,
        min_child_weight=LEAF_HESSIAN,
        reg_lambda=L2,
        n_jobs=CORES,
        verbose=-1,
    )


def _xgboost(has_classes: bool) -> Model:
    import xgboost

    return (xgboost.XGBClassifier if has_classes else xgboost.XGBRegressor)(
        n_estimators=ROUNDS,
        tree_method="hist",
        grow_policy="lossguide",
        max_depth=0,
        max_leaves=LEAVES,
        learning_rate=RATE,
        max_bin=BINS,
        min_child_weight=1.0 if has_classes else LEAF_ROWS,
        reg_lambda=L2,
        enable_categorical=True,
        n_jobs=CORES,
    )


def _rtree_leaves(model: Model) -> int:
    return sum(tree.n_leaves for tree in model._fitted.trees)


def _sklearn_leaves(model: Model) -> int:
    return sum(tree.get_n_leaf_nodes() for trees in model._predictors for tree in trees)


def _lightgbm_leaves(model: Model) -> int:
    return sum(tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"])


def _xgboost_leaves(model: Model) -> int:
    return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())


@dataclass(frozen=True)
class Library:
    name: str
    build: Callable[[bool], Model]
    count_leaves: Callable[[Model], int]
    is_peer: bool = True


LIBRARIES = [
    Library(RTREE.name, partial(_rtree, n_jobs=CORES), _rtree_leaves, is_peer=False),
    Library(RTREE_SERIAL.name, partial(_rtree, n_jobs=1), _rtree_leaves, is_peer=False),
    Library(LIGHTGBM.name, _lightgbm, _lightgbm_leaves),
    Library(XGBOOST.name, _xgboost, _xgboost_leaves),
    Library(SKLEARN.name, _sklearn, _sklearn_leaves),
]


@dataclass
class Entry:
    """One library on one table."""

    library: Library
    has_classes: bool
    model: Model = None
    levels: dict[str, Any] | None = None

    def fit(self, X: Matrix, y: Array) -> None:
        # The peers take no text, so making it categorical is on their clock.
        if self.library.is_peer and isinstance(X, pd.DataFrame):
            X = X.astype(dict.fromkeys(FLIGHT_TEXT, "category"))
            self.levels = {name: X[name].dtype for name in FLIGHT_TEXT}
        self.model = self.library.build(self.has_classes).fit(X, y)

    def predict(self, X: Any) -> Any:
        if self.levels:
            X = X.assign(
                **{
                    name: pd.Categorical.from_codes(kind.categories.get_indexer(X[name]), dtype=kind)
                    for name, kind in self.levels.items()
                }
            )
        return self.model.predict_proba(X) if self.has_classes else self.model.predict(X)

    def one_row(self, X: Any) -> Latency:
        if self.library.is_peer:
            return Latency(self.predict, [X[row : row + 1] for row in range(THEIR_SINGLE_ROWS)])
        predictor, head = self.model.predictor(), X[:OUR_SINGLE_ROWS]
        rows = head.to_dict("records") if isinstance(X, pd.DataFrame) else head.tolist()
        return Latency(predictor.predict_proba_one if self.has_classes else predictor.predict_one, rows)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield f"### Boosting, {ROUNDS} trees of {LEAVES} leaves"
    yield report.table([row for data in workloads for row in _measure(_divided(data), options)], labels=2)
    yield (
        f"All use {BINS} bins, a learning rate of {RATE}, an L2 penalty of {L2:g} and leaves of at least "
        f"{LEAF_ROWS} rows. XGBoost can only limit a leaf's hessian, which counts rows in regression; for "
        f"classes it keeps its default of 1. At most {MOST_ROWS:,} rows are fitted, and as many others "
        "scored. The loss is log loss or mean squared error. One row is a list or a dict for rtree's "
        "`Predictor`, and a one-row table for a peer's `predict_proba` or `predict`. In brackets is each "
        "figure as a multiple of rtree's."
    )


def _divided(data: Workload) -> Workload:
    if len(data.y) < 2 * MOST_ROWS:
        return data.split()
    train, test = np.random.default_rng(0).permutation(len(data.y))[: 2 * MOST_ROWS].reshape(2, -1)
    return replace(
        data, X=data.X.take(train, axis=0), y=data.y[train], test=(data.X.take(test, axis=0), data.y[test])
    )


def _measure(data: Workload, options: Options) -> Iterator[Row]:
    progress(f"boosting: {data.name}")
    assert data.test is not None
    (X, y), repeats = data.test, options.repeats
    has_classes = data.task == "classification"
    entries = [Entry(each, has_classes) for each in LIBRARIES if options.peers or not each.is_peer]
    for entry in entries:
        entry.fit(data.X[:WARM_UP_ROWS], data.y[:WARM_UP_ROWS])
    fits = interleave([partial(entry.fit, data.X, data.y) for entry in entries], repeats)
    batches = interleave([partial(entry.predict, X) for entry in entries], repeats)
    singles = [entry.one_row(X) for entry in entries]
    for single in singles * repeats:
        single.take_turn()
    losses = [_loss(batch.result, y) for batch in batches]
    for entry, fit, batch, single, loss in zip(entries, fits, batches, singles, losses, strict=True):
        yield {
            "Table": data.name,
            "Library": entry.library.name,
            "Fit, s": _beside(fit.seconds, fits[0].seconds),
            "Batch, ns a row": _beside(batch.seconds * 1e9 / len(y), batches[0].seconds * 1e9 / len(y)),
            "One row, µs": _beside(single.mean_ns / 1e3, singles[0].mean_ns / 1e3),
            "Leaves": f"{entry.library.count_leaves(entry.model):,}",
            "Held-out loss": f"{loss:,.{4 if loss < 100 else 0}f} ({loss / losses[0]:.3f}x)",
        }


def _loss(predicted: Array, y: Array) -> float:
    predicted = predicted.astype(np.float64)
    losses = (predicted - y) ** 2 if predicted.ndim == 1 else -np.log(predicted[np.arange(len(y)), y])
    return float(losses.mean())


def _beside(value: float, ours: float) -> str:
    return f"{figure(value)} ({ratio(value / ours)})"
