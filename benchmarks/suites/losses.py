"""Boosting's held-out loss on everyday tables, at each library's defaults."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd

from .. import report
from ..boosters import SETTINGS, boosters
from ..contenders import Model
from ..frames import EVERYDAY, FURTHER, as_categories
from ..options import Options
from ..report import Row, progress
from ..workloads import Array, Task, Workload

WORKLOADS = (*EVERYDAY, *FURTHER)

N_SPLITS, FITTED_SHARE, LEAST_PROBABILITY = 3, 0.7, 0.001
RATIO = "Better peer's / rtree's"


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    rows: list[Row] = []
    ratios = {}
    for data in workloads:
        progress(f"losses: {data.name}")
        losses = {name: mean_loss(build, data) for name, build in boosters(options).items()}
        rows.append(
            {"Table": data.name}
            | {name: f"{loss:,.{4 if loss < 100 else 0}f}" for name, loss in losses.items()}
        )
        ours, *theirs = losses.values()
        if theirs:
            ratios[data.name] = min(theirs) / ours
            rows[-1][RATIO] = f"{ratios[data.name]:.3f}"
    for title, group in {"everyday tables": EVERYDAY, "further tables": FURTHER}.items():
        if all(load.__name__ in ratios for load in group):
            mean = geometric_mean(ratios[load.__name__] for load in group)
            rows.append({"Table": f"Geometric mean, {title}", RATIO: f"{mean:.3f}"})
    yield "### Boosting's held-out loss"
    yield report.table(rows, labels=1)
    yield (
        f"All have {SETTINGS}, and otherwise their defaults. The loss is mean squared error, or log loss "
        f"with probabilities floored at {LEAST_PROBABILITY}. It is the mean over {N_SPLITS} seeded splits, "
        f"each of which fits {FITTED_SHARE:.0%} of the rows."
    )


def mean_loss(build: Callable[[Task], Model], data: Workload) -> float:
    X = as_categories(data.X)
    return fmean(_loss(build(data.task), X, data.y, data.task, seed) for seed in range(N_SPLITS))


def split_rows(n_rows: int, seed: int) -> list[Array]:
    """The rows to fit, and the rows to score."""
    return np.split(np.random.default_rng(seed).permutation(n_rows), [int(n_rows * FITTED_SHARE)])


def _loss(model: Model, X: pd.DataFrame, y: Array, task: Task, seed: int) -> float:
    train, test = split_rows(len(y), seed)
    if task == "regression":
        return float(np.mean((model.fit(X.iloc[train], y[train]).predict(X.iloc[test]) - y[test]) ** 2))
    # XGBoost wants consecutive labels, and a rare class may have no row to fit.
    classes, codes = np.unique(y[train], return_inverse=True)
    shares = np.zeros((len(test), y.max() + 1))
    shares[:, classes] = model.fit(X.iloc[train], codes).predict_proba(X.iloc[test])
    return float(-np.log(np.maximum(shares[np.arange(len(test)), y[test]], LEAST_PROBABILITY)).mean())
