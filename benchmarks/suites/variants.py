"""Other fits: float64, entropy, sample weights, a tiny table and one that nothing is tuned for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..contenders import RTREE, SKLEARN, Contender
from ..options import Options
from ..report import Row, figure, progress, ratio, table
from ..trial import Trial, time_fits
from ..workloads import Workload, continuous, flights, iris, movies
from . import fit

WORKLOADS = (flights, continuous, iris, movies)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    selected = {data.name: data for data in workloads}
    if varied := [selected[name] for name in ("flights", "continuous") if name in selected]:
        yield "### Fit variants"
        yield table([row for data in varied for row in _variant_rows(data, options)], labels=3)
    for name, title, depths in (("iris", "Call overhead", (None,)), ("movies", "Check table", (8, None))):
        if name in selected:
            yield f"### {title}"
            cases = [fit.measure(selected[name], depth, options) for depth in depths]
            yield table([row for case in cases for row in fit.rows(case)], labels=2)


def _variants(contender: Contender, data: Workload) -> dict[str, Trial]:
    weights = np.random.default_rng(0).uniform(0.5, 2.0, len(data.y))
    return {
        "plain": Trial(contender, data, 8),
        "float64": Trial(contender, replace(data, X=data.X.astype(np.float64)), 8),
        "entropy": Trial(contender, data, 8, {"criterion": "entropy"}),
        "sample weights": Trial(contender, replace(data, sample_weight=weights), 8),
    }


def _variant_rows(data: Workload, options: Options) -> list[Row]:
    progress(f"variants: {data.name}")
    # On continuous, scikit-learn would add minutes to the run.
    contenders = [RTREE, SKLEARN] if options.peers and data.name == "flights" else [RTREE]
    trials = {(name, each): trial for each in contenders for name, trial in _variants(each, data).items()}
    timings = dict(zip(trials, time_fits(trials.values(), options.repeats), strict=True))
    return [
        {
            "Case": trials[name, contender].case,
            "Library": contender.name,
            "Variant": name,
            "Fit, ms": figure(timing.seconds * 1e3),
            "Time / plain": ratio(timing.seconds / timings["plain", contender].seconds),
            "Time / rtree's": ratio(timing.seconds / timings[name, RTREE].seconds),
            "Calls": f"{len(timing.samples):,}",
            **trials[name, contender].quality(timing.result),
        }
        for (name, contender), timing in timings.items()
    ]
