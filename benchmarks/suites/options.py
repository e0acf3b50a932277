"""scikit-learn's other options, each beside scikit-learn: criteria, random cuts, constraints, sparse X."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from ..contenders import RTREE, lineup
from ..options import Options
from ..peak import MEASURABLE, UNMEASURED_NOTE, peak_bytes
from ..report import Row, figure, progress, ratio, table
from ..trial import Trial, time_fits
from ..workloads import Workload, diamonds, flights

Case = tuple[str, Workload, int | None, dict[str, Any]]


def sparse() -> Workload:
    """20,000 x 100,000 with 0.1% stored. As with words in documents, a few columns hold many values."""
    rng = np.random.default_rng(0)
    n_train, n_rows, n_columns, n_stored = 20_000, 25_000, 100_000, 2_500_000
    cells = rng.integers(n_rows, size=n_stored), n_columns * rng.random(n_stored) ** 2
    # scikit-learn takes only 32-bit indices.
    indices = [each.astype(np.int32) for each in cells]
    X = csc_array((rng.random(n_stored, np.float32), indices), shape=(n_rows, n_columns))
    signal = X[:, :30] @ rng.normal(size=30) + rng.normal(0, 0.1, n_rows)
    y = (signal > np.median(signal)).astype(np.int64)
    return Workload("sparse", "classification", X[:n_train], y[:n_train], (X[n_train:].tocsr(), y[n_train:]))


WORKLOADS = (diamonds, flights, sparse)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### scikit-learn's other options"
    yield table(
        [row for data in workloads for case in _cases(data) for row in _rows(case, options)], labels=3
    )
    yield (
        "Dense tables are fitted on a seeded 80% of their rows. The second and third targets of diamonds are "
        "its last two columns. Peak memory is above the input."
    )
    if not MEASURABLE:
        yield UNMEASURED_NOTE


def _cases(data: Workload) -> Iterator[Case]:
    if data.name == "sparse":
        yield "sparse X", data, 16, {}  # any deeper, and scikit-learn would add minutes to the run
        return
    # Split once, so that the timed model is also the scored one.
    held = data.split()
    trends = [np.corrcoef(column, data.y)[0, 1] for column in data.X.T]
    directions = [int(np.sign(trend)) if abs(trend) > 0.1 else 0 for trend in trends]
    for depth in (8, None):
        yield "random splitter", held, depth, {"splitter": "random"}
        yield "monotonic_cst", held, depth, {"monotonic_cst": directions}
        if data.task == "regression":
            yield "absolute_error", held, depth, {"criterion": "absolute_error"}
            yield "poisson", held, depth, {"criterion": "poisson"}
            y = np.column_stack([data.y, data.X[:, -2:]])
            yield "3 targets", replace(data, X=data.X[:, :-2], y=y).split(), depth, {}


def _rows(case: Case, options: Options) -> Iterator[Row]:
    name, data, depth, params = case
    trials = {each: Trial(each, data, depth, params) for each in lineup(options, boosters=False)}
    progress(f"options: {name}, {trials[RTREE].case}")
    timings = dict(zip(trials, time_fits(trials.values(), options.repeats), strict=True))
    for contender, trial in trials.items():
        timing = timings[contender]
        row = {
            "Option": name,
            "Case": trial.case,
            "Library": contender.name,
            "Fit, ms": figure(timing.seconds * 1e3),
            "Time / rtree's": ratio(timing.seconds / timings[RTREE].seconds),
            "Calls": f"{len(timing.samples):,}",
            **trial.quality(timing.result),
        }
        if data.name == "sparse" and MEASURABLE:
            row["Input, MB"] = figure(
                (data.X.data.nbytes + data.X.indices.nbytes + data.X.indptr.nbytes) / 1e6
            )
            row["Peak, MB"] = figure(peak_bytes(trial) / 1e6)
        yield row
