"""A forest of about 60 MB in a fresh service: loading, the first calls, memory, and a forked worker."""

import json
import pickle
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import rtree

from .. import footprint, report
from ..frames import crashes, wages
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..workloads import Workload, continuous

WORKLOADS = (wages, crashes, continuous)

FILE_BYTES, BATCH_ROWS, N_BATCHES = 60e6, 1000, 6

_SERVICE = """
import json, os, pickle, statistics, sys, time
import rtree

def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start

def memory(*names):
    lines = open("/proc/self/smaps_rollup").read().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith(names))

with open(sys.argv[2], "rb") as file:
    rows, *others = pickle.load(file)
predictor, load = timed(rtree.Predictor.load, sys.argv[1])
if sys.argv[3] == "calls":
    _, first_row = timed(predictor.predict_one, rows[0])
    first, *later = (timed(predictor.predict, batch)[1] for batch in [rows, *others])
    print(json.dumps([load, first_row, first, statistics.median(later), memory("Rss")]))
elif os.fork() == 0:
    for row in rows:
        predictor.predict_one(row)
    predictor.predict(rows)
    print(json.dumps([memory("Private_Dirty")]))
else:
    os.wait()
"""


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Loading a large forest"
    if not footprint.MEASURABLE:
        yield "It is not measured: that needs Linux's `/proc`."
        return
    yield report.table([_measure(data, options) for data in workloads], labels=1)
    yield (
        f"The trees are fully grown, and each batch is another list of {BATCH_ROWS:,} rows. Resident memory "
        "is that of the whole process. A worker's is what it has to itself after predicting a batch, whole "
        "and row by row."
    )


def _measure(data: Workload, options: Options) -> Row:
    progress(f"loading: {data.name}")
    kind = rtree.RandomForestRegressor if data.task == "regression" else rtree.RandomForestClassifier
    forest = kind(2, random_state=0, handle_unknown="ignore").fit(data.X, data.y)
    forest.set_params(n_estimators=round(2 * FILE_BYTES / len(forest.to_bytes()))).fit(data.X, data.y)
    head = data.X[: N_BATCHES * BATCH_ROWS]
    rows = json.loads(head.to_json(orient="records")) if hasattr(head, "columns") else head.tolist()
    with TemporaryDirectory() as folder:
        path, rows_path = Path(folder, "forest.rtree"), Path(folder, "rows.pickle")
        forest.save(path)
        rows_path.write_bytes(pickle.dumps([rows[start::N_BATCHES] for start in range(N_BATCHES)]))
        command = [sys.executable, "-c", _SERVICE, str(path), str(rows_path)]
        runs = [
            [
                each
                for part in ("calls", "fork")
                for each in json.loads(subprocess.check_output([*command, part]))
            ]
            for _ in range(options.repeats)
        ]
        size = path.stat().st_size
    load, first_row, first, later, resident, private = map(statistics.median, zip(*runs, strict=True))
    return {
        "Table": data.name,
        "File, MB": figure(size / 1e6),
        "Load, ms": figure(load * 1e3),
        "First `predict_one`, ms": figure(first_row * 1e3),
        "First batch, ms": figure(first * 1e3),
        "Later batches, ms": figure(later * 1e3),
        "Resident, MB": figure(resident / 1e6),
        "Resident / file": ratio(resident / size),
        "A forked worker, MB": figure(private / 1e6),
    }
