"""Fit time on four tables, each at depth 8 and fully grown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import geometric_mean

from ..contenders import RTREE, RTREE_SERIAL, lineup
from ..options import Options
from ..report import Row, figure, progress, ratio, table
from ..timing import Timing
from ..trial import HALVED_NOTE, Trial, time_fits
from ..workloads import Workload, continuous, diamonds, fashion, flights

WORKLOADS = (diamonds, flights, continuous, fashion)

Case = list[tuple[Trial, Timing]]


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    cases = [measure(data, depth, options) for data, depth in product(workloads, (8, None))]
    yield "### Fit"
    yield table([row for case in cases for row in rows(case)], labels=2)
    if any(trial.halved for case in cases for trial, _ in case):
        yield HALVED_NOTE
    if options.peers:
        yield table(_summary(cases), labels=2)


def measure(data: Workload, max_depth: int | None, options: Options) -> Case:
    trials = [Trial(each, data, max_depth) for each in lineup(options, boosters=max_depth is not None)]
    progress(f"fit: {trials[0].case}")
    return list(zip(trials, time_fits(trials, options.repeats), strict=True))


def rows(case: Case) -> list[Row]:
    ours = case[0][1].seconds
    return [
        {
            "Case": trial.case,
            "Library": trial.library,
            "Fit, ms": figure(timing.seconds * 1e3),
            "Time / rtree's": ratio(timing.seconds / ours),
            "Calls": f"{len(timing.samples):,}",
            **trial.quality(timing.result),
        }
        for trial, timing in case
    ]


def _summary(cases: Sequence[Case]) -> list[Row]:
    speedups: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for case in cases:
        ours = [pair for pair in case if pair[0].contender in (RTREE, RTREE_SERIAL)]
        for (peer, theirs), (trial, timing) in product(case[len(ours) :], ours):
            speedups[trial.contender.name, peer.contender.name][trial.case] = theirs.seconds / timing.seconds
    return [
        {
            "Speed of": name,
            "Over": peer_name,
            "Cases": str(len(by_case)),
            "Geometric mean": ratio(geometric_mean(by_case.values())),
            "Smallest": f"{ratio(min(by_case.values()))} ({min(by_case, key=by_case.__getitem__)})",
        }
        for (name, peer_name), by_case in speedups.items()
    ]
