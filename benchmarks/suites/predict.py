"""Batch predict: every row of the table through each library's own tree."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from ..contenders import lineup
from ..options import Options
from ..report import Row, figure, progress, ratio, table
from ..timing import interleave
from ..trial import Trial
from ..workloads import Workload, flights

WORKLOADS = (flights,)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Batch predict"
    cases = product(workloads, (8, None))
    yield table([row for data, depth in cases for row in _rows(data, depth, options)], labels=2)


def _rows(data: Workload, max_depth: int | None, options: Options) -> list[Row]:
    trials = [Trial(contender, data, max_depth) for contender in lineup(options, boosters=True)]
    progress(f"predict: {trials[0].case}")
    models = [trial.fit() for trial in trials]
    timings = interleave([partial(model.predict, data.X) for model in models], options.repeats)
    return [
        {
            "Case": trial.case,
            "Library": trial.library,
            "ns a row": figure(timing.seconds * 1e9 / len(data.X)),
            "Time / rtree's": ratio(timing.seconds / timings[0].seconds),
            "Calls": f"{len(timing.samples):,}",
            **trial.quality(model),
        }
        for trial, model, timing in zip(trials, models, timings, strict=True)
    ]
