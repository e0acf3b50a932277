"""Random forests at their defaults: fit, batches, held-out loss and file size."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .. import report
from ..contenders import RTREE, RTREE_SERIAL, SKLEARN, Model
from ..machine import CORES
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..timing import interleave
from ..workloads import Array, Workload, diamonds, flights, movies

WORKLOADS = (flights, diamonds, movies)

TREES = 100
MOST_ROWS = 100_000  # to fit, and again to score
WARM_UP_ROWS = 500
# A forest gives some rows a probability of exactly 0, so the floor matters. This is scikit-learn's.
LEAST_PROBABILITY = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    n_jobs: int = CORES


@dataclass
class Entry:
    """One library on one table."""

    library: Library
    has_classes: bool
    model: Model = field(default=None, repr=False)

    def fit(self, X: Array, y: Array) -> None:
        name = "RandomForestClassifier" if self.has_classes else "RandomForestRegressor"
        forest = getattr(import_module(self.library.module), name)
        self.model = forest(TREES, random_state=0, n_jobs=self.library.n_jobs).fit(X, y)

    def predict(self, X: Array) -> Array:
        return self.model.predict_proba(X) if self.has_classes else self.model.predict(X)

    def loss(self, predicted: Array, y: Array) -> float:
        if not self.has_classes:
            return float(np.mean(np.square(predicted - y)))
        shares = predicted[np.arange(len(y)), y].astype(np.float64)
        return float(-np.log(np.maximum(shares, LEAST_PROBABILITY)).mean())

    def n_bytes(self) -> int:
        return len(self.model.to_bytes() if self.library.module == "rtree" else pickle.dumps(self.model, 5))


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    libraries = [Library(RTREE.name, "rtree"), Library(RTREE_SERIAL.name, "rtree", 1)]
    if options.peers:
        libraries.append(Library(SKLEARN.name, "sklearn.ensemble"))
        if find_spec("sklearnex"):
            libraries.append(Library("scikit-learn-intelex (binned)", "sklearnex.ensemble"))
    yield f"### Random forests of {TREES} trees"
    rows = [row for data in workloads for row in _measure(data, libraries, options.repeats)]
    yield report.table(rows, labels=2)
    yield (
        f"Each table has up to {MOST_ROWS:,} rows to fit, and up to as many others to score. The loss is log "
        "loss for flights and mean squared error for the rest. The size is that of rtree's model file or of "
        "a peer's pickle. Each ratio is the row's figure over rtree's."
    )


def _measure(whole: Workload, libraries: list[Library], repeats: int) -> list[Row]:
    progress(f"forest: {whole.name}")
    X, y, X_test, y_test = _split(whole)
    entries = [Entry(library, whole.task == "classification") for library in libraries]
    for entry in entries:  # loading a library is no part of a fit's cost
        entry.fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    fits = interleave([partial(entry.fit, X, y) for entry in entries], repeats)
    batches = interleave([partial(entry.predict, X_test) for entry in entries], repeats)
    losses = [entry.loss(batch.result, y_test) for entry, batch in zip(entries, batches, strict=True)]
    sizes = [entry.n_bytes() for entry in entries]
    return [
        {
            "Table": whole.name,
            "Library": entry.library.name,
            "Fit, s": figure(fit.seconds),
            "Fit ratio": ratio(fit.seconds / fits[0].seconds),
            "Fits timed": str(len(fit.samples)),
            "Batch, ns a row": figure(batch.seconds / len(y_test) * 1e9),
            "Batch ratio": ratio(batch.seconds / batches[0].seconds),
            "Held-out loss": f"{loss:,.4f}" if loss < 100 else f"{loss:,.0f}",
            "Loss ratio": f"{loss / losses[0]:.3f}x",
            "Size, MB": figure(size / 1e6),
            "Size ratio": ratio(size / sizes[0]),
            "Leaves": f"{sum(tree.get_n_leaves() for tree in entry.model.estimators_):,}",
        }
        for entry, fit, batch, loss, size in zip(entries, fits, batches, losses, sizes, strict=True)
    ]


def _split(whole: Workload) -> tuple[Array, Array, Array, Array]:
    """A seeded 80% to fit and the rest to score, each capped."""
    order = np.random.default_rng(0).permutation(len(whole.y))
    n_fitted = min(MOST_ROWS, len(order) * 4 // 5)
    train, test = order[:n_fitted], order[n_fitted:][:MOST_ROWS]
    return whole.X[train], whole.y[train], whole.X[test], whole.y[test]
