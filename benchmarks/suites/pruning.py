"""The cost-complexity path beside scikit-learn's, and what choosing alpha costs in fits."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..contenders import RTREE, RTREE_SERIAL, Contender, lineup
from ..options import Options
from ..report import Row, figure, progress, ratio, table
from ..timing import interleave
from ..trial import Trial, time_fits
from ..workloads import Workload, diamonds, movies

WORKLOADS = (diamonds, movies)

FOLDS = 10


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Cost-complexity pruning path"
    yield table([row for data in workloads for row in _path_rows(data, options)], labels=2)
    yield (
        "The time includes growing the tree, whose leaves and score are shown. scikit-learn lists a tied "
        "alpha once for each node, and rtree once."
    )
    yield f"### Choosing alpha with {FOLDS} folds"
    cases = [(data, contender) for data in workloads for contender in (RTREE, RTREE_SERIAL)]
    yield table([row for case in cases for row in _choice_rows(*case, options)], labels=3)
    yield "The cost is in unpruned fits on the same number of threads."


def _path_rows(data: Workload, options: Options) -> list[Row]:
    progress(f"pruning: path, {data.name}")
    trials = [Trial(contender, data, None) for contender in lineup(options, boosters=False)]
    models = [trial.fit() for trial in trials]
    calls = [partial(model.cost_complexity_pruning_path, data.X, data.y) for model in models]
    timings = interleave(calls, options.repeats)
    return [
        {
            "Data": data.name,
            "Library": trial.library,
            "Path, ms": figure(timing.seconds * 1e3),
            "Time / rtree's": ratio(timing.seconds / timings[0].seconds),
            "Calls": f"{len(timing.samples):,}",
            "Alphas": f"{len(timing.result.ccp_alphas):,}",
            **trial.quality(model),
        }
        for trial, model, timing in zip(trials, models, timings, strict=True)
    ]


def _choice_rows(data: Workload, contender: Contender, options: Options) -> list[Row]:
    progress(f"pruning: folds, {data.name}, {contender.name}")
    trials = [Trial(contender, data, None, {"ccp_alpha": alpha, "cv": FOLDS}) for alpha in (0.0, "cv", "1se")]
    timings = time_fits(trials, options.repeats)
    return [
        {
            "Data": data.name,
            "Library": trial.library,
            "ccp_alpha": str(trial.params["ccp_alpha"]),
            "Fit, ms": figure(timing.seconds * 1e3),
            "Cost, fits": figure(timing.seconds / timings[0].seconds),
            "Calls": f"{len(timing.samples):,}",
            **trial.quality(timing.result),
        }
        for trial, timing in zip(trials, timings, strict=True)
    ]
