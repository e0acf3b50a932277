"""Interleaved timing, so that a change in the machine's load falls on every contender alike."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

# OpenMP workers spin for a while after a call, and would take cores from the next contender.
PAUSE_SECONDS = 0.1
# A fast call is repeated for this long in each round, as the first after a pause runs cold.
TURN_SECONDS = 0.05
# A slow contender sits out the remaining rounds once it has used this much for each round asked for.
BUDGET_SECONDS = 2.0


@dataclass
class Timing:
    samples: list[float] = field(default_factory=list)
    result: Any = None
    """What the last call returned."""

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


def interleave(calls: Sequence[Callable[[], object]], repeats: int) -> list[Timing]:
    """Give each call a turn in each of `repeats` rounds."""
    timings = [Timing() for _ in calls]
    for _ in range(repeats):
        for call, timing in zip(calls, timings, strict=True):
            if sum(timing.samples) < BUDGET_SECONDS * repeats:
                _take_turn(call, timing)
    return timings


def _take_turn(call: Callable[[], object], timing: Timing) -> None:
    gc.collect()
    time.sleep(PAUSE_SECONDS)
    deadline = time.perf_counter() + TURN_SECONDS
    while time.perf_counter() < deadline:
        timing.result = None  # Frees the previous result off the clock.
        start = time.perf_counter()
        timing.result = call()
        timing.samples.append(time.perf_counter() - start)
