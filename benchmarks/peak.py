"""Peak resident memory of a fit, above what the process held with the input loaded."""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from .trial import Trial

MEASURABLE = sys.platform == "linux"
UNMEASURED_NOTE = "Memory is not measured: that needs Linux's resettable peak, `VmHWM`."


def peak_bytes(trial: Trial) -> int:
    # A fresh process, so that no fit reuses the pages of another.
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_measure, trial).result()


def _measure(trial: Trial) -> int:
    trial.warm_up()
    return rise_during(trial.fit)[1]


def rise_during(call: Callable[[], Any]) -> tuple[Any, int]:
    """The call's result, and how far this process's peak rose above what it held before."""
    # Freed pages that glibc still holds would be reused without raising the peak.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before = _high_water_mark()
    result = call()
    return result, _high_water_mark() - before


def _high_water_mark() -> int:
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024
