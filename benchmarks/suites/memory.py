"""Peak resident memory of a fit, above what the process held with the input loaded."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from ..contenders import lineup
from ..options import Options
from ..report import Row, figure, progress, table
from ..trial import HALVED_NOTE, Trial
from ..workloads import Workload, continuous, diamonds, fashion, flights

WORKLOADS = (diamonds, flights, continuous, fashion)

# Growing the other two in full would add minutes of scikit-learn to the run.
FULLY_GROWN = ("diamonds", "flights")


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Peak memory of a fit above its input, MB"
    if sys.platform != "linux":
        yield "Not measured: this needs Linux's resettable peak, `VmHWM`."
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
        # A fresh process each, so that no fit reuses the pages of another.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            peak = pool.submit(_peak_bytes, trial).result()
        row[trial.contender.name] = figure(peak / 1e6) + (" †" if trial.halved else "")
    return row


def _peak_bytes(trial: Trial) -> int:
    trial.warm_up()
    # Freed pages that glibc still holds would be reused without raising the peak.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before = _high_water_mark()
    trial.fit()
    return _high_water_mark() - before


def _high_water_mark() -> int:
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024
