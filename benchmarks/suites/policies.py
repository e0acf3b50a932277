"""What each missing-value policy costs a fully grown tree, and how that grows with the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from .. import report
from ..contenders import RTREE
from ..options import Options
from ..peak import MEASURABLE, UNMEASURED_NOTE, peak_bytes
from ..report import Row, figure, ratio
from ..trial import Trial, time_fits
from ..workloads import Workload, table

WORKLOADS = (table,)

POLICIES = ("separate", "surrogate", "fractional")
SHARES = (0.05, 0.3)
# No larger, since a fractional tree with many missing values costs about rows^1.5.
SIZES = (5_000, 50_000)
TEST_ROWS = 10_000


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Missing-value policies, fully grown"
    cases = product(workloads, SHARES)
    yield report.table([row for data, share in cases for row in _rows(data, share, options)], labels=2)
    yield (
        "Each cell of a seeded sample of `table`, text included, is blanked with the chance shown, on top of "
        f"the table's own missing values. The score is on {TEST_ROWS:,} other rows, blanked alike. "
        "Growth is over the row above. Peak memory is above the input."
    )
    if not MEASURABLE:
        yield UNMEASURED_NOTE


def _samples(data: Workload, share: float) -> list[Workload]:
    """One of each size. The larger holds the smaller, and they share a test set."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(data.y))[: max(SIZES) + TEST_ROWS]
    X, y = pd.DataFrame(data.X).take(chosen), data.y[chosen]
    X = X.mask(rng.random(X.shape) < share)
    test = X[-TEST_ROWS:], y[-TEST_ROWS:]
    return [replace(data, X=X[:size], y=y[:size], test=test) for size in SIZES]


def _rows(data: Workload, share: float, options: Options) -> Iterator[Row]:
    samples = _samples(data, share)
    for policy in POLICIES:
        report.progress(f"policies: {policy}, {share:.0%} missing")
        params = {"missing": policy, "handle_unknown": "ignore"}
        trials = [Trial(RTREE, sample, None, params) for sample in samples]
        before: dict[str, float] = {}
        for trial, timing in zip(trials, time_fits(trials, options.repeats), strict=True):
            row = {"Missing": f"{share:.0%}", "Policy": policy, "Rows": f"{len(trial.data.y):,}"}
            costs = {("Fit, ms", "Time growth"): timing.seconds * 1e3}
            if MEASURABLE:
                costs["Peak, MB", "Memory growth"] = peak_bytes(trial) / 1e6
            for (heading, growth), cost in costs.items():
                row[heading] = figure(cost)
                row[growth] = ratio(cost / before[heading]) if before.get(heading) else ""
                before[heading] = cost
            yield row | {"Calls": f"{len(timing.samples):,}"} | trial.quality(timing.result)
