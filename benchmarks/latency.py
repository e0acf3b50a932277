"""The time of calls so short that reading the clock is a large part of it."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .timing import PAUSE_SECONDS, TURN_SECONDS


@dataclass
class Latency:
    """One call on each of many inputs, since a repeated input would train the branch predictor."""

    call: Callable[[Any], Any]
    inputs: Sequence[Any]
    _singles: list[Any] = field(default_factory=list, init=False)
    _means: list[float] = field(default_factory=list, init=False)

    @property
    def mean_ns(self) -> float:
        """A call's share of a plain loop over the inputs, in the median pass. Nothing is subtracted."""
        return statistics.median(self._means)

    def percentile_ns(self, percent: float) -> float:
        """Of calls timed one by one, less the median time of the clock itself."""
        return float(np.percentile(np.concatenate(self._singles), percent))

    def take_turn(self) -> None:
        gc.collect()
        time.sleep(PAUSE_SECONDS)
        deadline = time.perf_counter() + TURN_SECONDS
        while time.perf_counter() < deadline:
            self._means.append(self._time_loop())
            self._singles.append(self._time_each())

    def _time_loop(self) -> float:
        call, start = self.call, time.perf_counter_ns()
        for value in self.inputs:
            call(value)
        return (time.perf_counter_ns() - start) / len(self.inputs)

    def _time_each(self) -> Any:
        call, clock, spans, idle = self.call, time.perf_counter_ns, [], []
        for value in self.inputs:
            first = clock()
            second = clock()
            call(value)
            third = clock()
            idle.append(second - first)
            spans.append(third - second)
        return np.array(spans) - np.median(idle)
