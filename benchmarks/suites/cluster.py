"""Fits on a Dask cluster of two worker processes: beside xgboost.dask, as rows grow, and beyond memory."""

import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import rtree

from .. import frames, peak, report
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..workloads import Workload

PARTITION_ROWS, N_PARTITIONS, N_COLUMNS = 250_000, 16, 20
N_TREE_SPLITS = 20  # one split says little of a single tree
MEMORY_LIMIT, SPILLED_ROUNDS = 600_000_000, 3


def normal_rows(number: int, dtype: type = np.float32, n_rows: int = PARTITION_ROWS) -> pd.DataFrame:
    random = np.random.default_rng(number)
    X = random.standard_normal((n_rows, N_COLUMNS), dtype)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + random.standard_normal(n_rows) / 2 > 0
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(np.int8))


@cache
def normal() -> Workload:
    """4,000,000 x 20 normal values, made on the workers. This is one more partition, for scoring."""
    X = normal_rows(10**6)
    return Workload("normal", "classification", X, X.pop("y").to_numpy())


def parquet() -> Workload:
    """The same as float64, with a text column and missing values, in files too large for the workers."""
    X = _stored_rows(10**6)
    return Workload("parquet", "classification", X, X.pop("y").to_numpy())


WORKLOADS = (normal, parquet, *frames.EVERYDAY)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Dask"
    for data in workloads:
        if data.name == "normal":
            yield from _in_memory(data, options)
        elif data.name == "parquet":
            yield _beyond_memory(data)
    if tables := [data for data in workloads if data.name not in ("normal", "parquet")]:
        with _cluster() as client:
            yield report.table([_beside_local(data, client) for data in tables], labels=1)


@contextmanager
def _cluster(memory_limit: int = 0) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with LocalCluster(None, 2, 1, memory_limit=memory_limit, **options) as cluster, Client(cluster) as client:
        yield client


def _booster(**parameters: Any) -> Any:
    return rtree.HistGradientBoostingClassifier(early_stopping=False, **parameters)


def _timed(fit: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    model = fit()
    return time.perf_counter() - start, model


def _loss(model: Any, X: Any, y: Any) -> float:
    """Mean squared error, or log loss with probabilities floored at 0.001."""
    if not hasattr(model, "predict_proba"):
        return float(np.mean((model.predict(X) - y) ** 2))
    shares = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(np.maximum(shares, 0.001)).mean())


def _persisted(n_partitions: int) -> tuple[Any, Any]:
    import dask.dataframe as dd

    from distributed import wait

    table = dd.from_map(normal_rows, range(n_partitions), meta=normal_rows(0, n_rows=0))
    X, y = table.drop(columns="y").persist(), table["y"].persist()
    wait([X, y])
    return X, y


def _xgboost(X: Any, y: Any) -> Any:
    from xgboost import XGBClassifier
    from xgboost.dask import DaskXGBClassifier

    shape = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
    with redirect_stdout(sys.stderr):
        booster = DaskXGBClassifier(n_estimators=100, learning_rate=0.1, **shape).fit(X, y).get_booster()
    local = XGBClassifier()
    local.load_model(booster.save_raw())
    return local


def _in_memory(test: Workload, options: Options) -> Iterator[str]:
    models = {"Boosting": _booster(), "A tree of depth 8": rtree.DecisionTreeClassifier(max_depth=8)}
    seconds: dict[tuple[str, int], list[float]] = {}
    losses, traffic = {}, {}
    with _cluster() as client:
        for n_partitions in (N_PARTITIONS, 10 * N_PARTITIONS):
            X, y = _persisted(n_partitions)
            fits = {name: partial(rtree.dask.fit, model, X, y, client) for name, model in models.items()}
            if options.peers and n_partitions == N_PARTITIONS:
                fits["xgboost.dask"] = partial(_xgboost, X, y)
            for _ in range(options.repeats if n_partitions == N_PARTITIONS else 1):
                for name, fit in fits.items():
                    progress(f"{name} on {n_partitions} partitions")
                    with _counting_traffic() as traffic[name, n_partitions]:
                        taken, model = _timed(fit)
                    seconds.setdefault((name, n_partitions), []).append(taken)
                    losses[name, n_partitions] = _loss(model, test.X, test.y)
            del X, y, fits
    medians = {key: statistics.median(each) for key, each in seconds.items()}
    rows: list[Row] = []
    for (name, n_partitions), median in medians.items():
        row = {"Fit": name, "Rows": f"{n_partitions * PARTITION_ROWS:,}", "Seconds": figure(median)}
        row["Held-out log loss"] = f"{losses[name, n_partitions]:.4f}"
        if name == "xgboost.dask":
            row["Time over ours"] = ratio(median / medians["Boosting", n_partitions])
        else:
            n_trees, trips = 100 if name == "Boosting" else 1, traffic[name, n_partitions]
            row["Time over a tenth of the rows"] = (
                ratio(median / medians[name, N_PARTITIONS]) if n_partitions > N_PARTITIONS else ""
            )
            row["Round trips a tree"] = figure(len(trips) / n_trees)
            row["kB a tree to each shard"], row["kB a tree from each"] = (
                figure(total / n_trees / 1000) for total in np.sum(trips, axis=0)
            )
        rows.append(row)
    yield report.table(rows, labels=1)


@contextmanager
def _counting_traffic() -> Iterator[list[tuple[float, float]]]:
    """For each round trip, the size of the request and the mean size of a reply."""
    from rtree._dask.shards import Exchange

    trips, exchange = [], Exchange.__call__

    def counted(self: Exchange, request: bytes) -> list[bytes] | None:
        replies = exchange(self, request)
        trips.append((len(request), statistics.fmean(map(len, replies or [b""]))))
        return replies

    with mock.patch.object(Exchange, "__call__", counted):
        yield trips


def _stored_rows(number: int) -> pd.DataFrame:
    rows = normal_rows(number, np.float64, PARTITION_ROWS // 5)
    bands = pd.Series(np.char.add("band ", (rows["x2"] * 3).round().astype(int).to_numpy(str)))
    return rows.assign(band=bands.mask(rows["x3"] > 2), x0=rows["x0"].mask(rows["x4"] > 2))


def _beyond_memory(test: Workload) -> str:
    import dask.dataframe as dd

    models = {
        f"Boosting, {SPILLED_ROUNDS} rounds": _booster(max_iter=SPILLED_ROUNDS),
        "A tree of depth 8": rtree.DecisionTreeClassifier(max_depth=8),
    }
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder, _cluster(MEMORY_LIMIT) as client:
        files, n_bytes, workers = [], 0, set(client.nthreads())
        while n_bytes < 3 * len(workers) * MEMORY_LIMIT:
            files.append(Path(folder, f"{len(files):04}.parquet"))
            _stored_rows(len(files)).to_parquet(files[-1])
            n_bytes += files[-1].stat().st_size
        for name, model in models.items():
            for own in (files[: len(files) // 10], files):
                progress(f"{name} on {len(own)} files")
                table = dd.read_parquet(list(map(str, own)))
                fit = partial(
                    _timed, partial(rtree.dask.fit, model, table.drop(columns="y"), table["y"], client)
                )
                (seconds, _), rise = peak.rise_during(fit) if peak.MEASURABLE else (fit(), None)
                size = sum(file.stat().st_size for file in own)
                rows.append(
                    {
                        "Fit": name,
                        "Rows": f"{len(own) * len(test.y):,}",
                        "Parquet over the workers' limits": ratio(size / len(workers) / MEMORY_LIMIT),
                        "Seconds": figure(seconds),
                        "Rise in the client's memory, MB": "" if rise is None else figure(rise / 1e6),
                        "Workers restarted": str(len(workers - set(client.nthreads()))),
                        "Held-out log loss": f"{_loss(model, test.X, test.y):.4f}",
                    }
                )
    return report.table(rows, labels=1)


def _beside_local(data: Workload, client: Any) -> Row:
    import dask.dataframe as dd
    from sklearn.base import clone

    kind = "Classifier" if data.task == "classification" else "Regressor"
    common = {"handle_unknown": "ignore", "min_samples_leaf": 20}
    models = {
        "A tree of depth 8": getattr(rtree, f"DecisionTree{kind}")(max_depth=8, **common),
        "Boosting": getattr(rtree, f"HistGradientBoosting{kind}")(early_stopping=False, **common),
    }
    X, row = pd.DataFrame(data.X), {"Table": data.name}
    for (name, model), n_splits in zip(models.items(), (N_TREE_SPLITS, 1), strict=True):
        progress(f"{name} on {data.name}")
        ratios = []
        for seed in range(n_splits):
            fitted, held = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) * 4 // 5])
            rows, y = X.take(fitted).reset_index(drop=True), data.y[fitted]
            parts = [dd.from_pandas(each, 7) for each in (rows, pd.Series(y))]
            both = rtree.dask.fit(clone(model), *parts, client), model.fit(rows, y)
            spread, local = (_loss(each, X.take(held), data.y[held]) for each in both)
            ratios.append(spread / local)
        error = f" ({statistics.stdev(ratios) / n_splits**0.5:.4f})" if n_splits > 1 else ""
        row[f"{name}: loss over the local one"] = f"{statistics.fmean(ratios):.4f}{error}"
    return row
