"""Fit time from a raw data frame, with the encoding of its text on the clock."""

from collections.abc import Iterator, Sequence
from itertools import product

from .. import report
from ..contenders import SKLEARN, lineup
from ..options import Options
from ..trial import Trial, time_fits
from ..workloads import FLIGHT_TEXT, Workload, table
from . import fit

WORKLOADS = (table,)

OURS = {"handle_unknown": "ignore"}  # A rare airport may be in the held-out rows alone.
THEIRS = {"categorical_features": FLIGHT_TEXT}


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Fit from a data frame with text and missing values"
    cases = [_measure(data, depth, options) for data, depth in product(workloads, (8, None))]
    yield report.table([row for case in cases for row in fit.rows(case)], labels=2)


def _measure(data: Workload, max_depth: int | None, options: Options) -> fit.Case:
    contenders = lineup(options, boosters=False)
    trials = [Trial(each, data, max_depth, THEIRS if each is SKLEARN else OURS) for each in contenders]
    report.progress(f"table: {trials[0].case}")
    return list(zip(trials, time_fits(trials, options.repeats), strict=True))
