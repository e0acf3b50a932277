"""Peak memory of the fit suite's fits."""

from collections.abc import Iterator, Sequence

from ..contenders import lineup
from ..options import Options
from ..peak import MEASURABLE, UNMEASURED_NOTE, peak_bytes
from ..report import Row, figure, progress, table
from ..trial import HALVED_NOTE, Trial
from ..workloads import Workload, continuous, diamonds, fashion, flights

WORKLOADS = (diamonds, flights, continuous, fashion)

# Growing the other two in full would add minutes of scikit-learn to the run.
FULLY_GROWN = ("diamonds", "flights")


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Peak memory of a fit above its input, MB"
    if not MEASURABLE:
        yield UNMEASURED_NOTE
        return
    cases = [
        [Trial(contender, data, depth) for contender in lineup(options, boosters=depth is not None)]
        for data in workloads
        for depth in ((8, None) if data.name in FULLY_GROWN else (8,))
    ]
    yield table([_row(trials) for trials in cases], labels=1)
    if any(trial.halved for trials in cases for trial in trials):
        yield HALVED_NOTE


def _row(trials: Sequence[Trial]) -> Row:
    progress(f"memory: {trials[0].case}")
    row = {"Case": trials[0].case, "Input": figure(trials[0].data.X.nbytes / 1e6)}
    for trial in trials:
        row[trial.contender.name] = figure(peak_bytes(trial) / 1e6) + (" †" if trial.halved else "")
    return row
