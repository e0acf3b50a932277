"""How fit time grows with the rows, beside the work that the tree's shape demands."""

import time
from collections.abc import Iterator, Sequence

from ..contenders import RTREE
from ..options import Options
from ..report import Row, figure, progress, ratio, table
from ..timing import Timing
from ..trial import Trial, time_fits
from ..workloads import Workload, continuous

WORKLOADS = (continuous,)

SIZES = (50_000, 500_000, 5_000_000)
NOTE = (
    "Work is rows x mean leaf depth, the mean being over the training rows. Growth is from the line above. "
    "A last figure of 1x means that time grew exactly as the work did."
)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    # Past the loader's cache, so that later suites do not hold the largest table.
    tables = [continuous.__wrapped__(n_rows) for n_rows in SIZES]
    yield "### Scaling"
    yield table([row for depth in (8, None) for row in _rows(tables, depth, options)], labels=1)
    yield NOTE


def _rows(tables: Sequence[Workload], max_depth: int | None, options: Options) -> Iterator[Row]:
    previous = None
    for data in tables:
        trial, n_rows = Trial(RTREE, data, max_depth), len(data.y)
        progress(f"scaling: {trial.case}, {n_rows:,} rows")
        timing = _time_once(trial) if data is tables[-1] else time_fits([trial], options.repeats)[0]
        # A row is counted once in each node above its leaf.
        work = int(timing.result.tree_.n_node_samples.sum()) - n_rows
        row = {
            "Case": trial.case,
            "Rows": f"{n_rows:,}",
            "Fit, ms": figure(timing.seconds * 1e3),
            "Calls": f"{len(timing.samples):,}",
            **trial.quality(timing.result),
            "Mean leaf depth": figure(work / n_rows),
            "Work, millions": figure(work / 1e6),
        }
        if previous:
            time_growth, work_growth = timing.seconds / previous[0], work / previous[1]
            row["Growth of time"] = ratio(time_growth)
            row["Growth of work"] = ratio(work_growth)
            row["Time's / work's"] = ratio(time_growth / work_growth)
        previous = timing.seconds, work
        yield row


def _time_once(trial: Trial) -> Timing:
    start = time.perf_counter()
    model = trial.fit()
    return Timing([time.perf_counter() - start], model)
