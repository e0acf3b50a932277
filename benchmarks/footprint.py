"""What a model costs a service that holds nothing else: time to start, and memory as the calls go on."""

import mmap
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

MEASURABLE = sys.platform == "linux"

_START = """
import sys, time
start = time.perf_counter()
import numpy
middle = time.perf_counter()
import rtree
rtree.Predictor.load(sys.argv[1])
print(middle - start, time.perf_counter() - middle)
"""


def start_seconds(path: Path, repeats: int) -> tuple[float, float]:
    """The medians, over fresh interpreters, of importing numpy and of all that rtree then adds."""
    # An installed package has bytecode and a checkout may not, so a first run writes it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-X", f"pycache_prefix={cache}", "-c", _START, str(path)]
        _, *runs = (subprocess.check_output(command, env=environment).split() for _ in range(repeats + 1))
    numpy, added = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    return numpy, added


def resident_bytes(path: Path, method: str, rows: Sequence[Any], counts: Sequence[int]) -> list[int]:
    """The resident memory once the calls have reached each count."""
    # A fresh process, so that a leak cannot hide in pages that a fit has freed.
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_watch, path, method, rows, counts).result()


def _watch(path: Path, method: str, rows: Sequence[Any], counts: Sequence[int]) -> list[int]:
    import rtree

    call, endless = getattr(rtree.Predictor.load(path), method), cycle(rows)
    sizes, done = [], 0
    for count in counts:
        for row in islice(endless, count - done):
            call(row)
        done = count
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE)
    return sizes
