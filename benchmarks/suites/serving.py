"""Serving: one row, batches, the time to start, and memory over many calls."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .. import footprint, report
from ..contenders import RTREE, SKLEARN, Model, lineup
from ..latency import Latency
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..timing import interleave
from ..translations import onnx_session, python_ifs
from ..trial import Trial
from ..workloads import Array, Workload, flights, table

WORKLOADS = (flights, table)

N_ROWS = 2000
CALL_COUNTS = (100_000, 1_000_000, 10_000_000)
ONNX = "ONNX Runtime"
IFS = "Python `if`s"
PREDICT_ONE = "rtree `predict_one`"
# scikit-learn grows its own tree, which may break a tie in gain the other way.
LEAST_AGREEMENT = {SKLEARN.name: 0.99}


@dataclass
class Served:
    """A depth-8 tree, and some of its rows as a JSON parser gives them."""

    data: Workload
    model: Model
    picked: Array
    rows: list[Any]

    @property
    def form(self) -> str:
        return "list" if isinstance(self.rows[0], list) else "dict with text"


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    served = list(map(_serve, workloads))
    yield "### One row, depth 8, ns a call"
    yield report.table(_one_row(served, options), labels=3)
    yield (
        f"Each call gives the label of one of {N_ROWS:,} rows. p50 and p99 are of calls timed one by one, "
        "less the clock's own time. The mean is of a plain loop, with nothing subtracted, and the speed-ups "
        "are of means, always against the flights tree."
    )
    if arrays := [data for data in workloads if isinstance(data.X, np.ndarray)]:
        yield "### Batches"
        rows = [row for data in arrays for depth in (8, None) for row in _batch(data, depth, options)]
        yield report.table(rows, labels=2)
        if options.peers:
            yield f"{ONNX} {metadata.version('onnxruntime')} runs rtree's tree, and is asked for labels only."
    with TemporaryDirectory() as folder:
        paths = [Path(folder, each.data.name) for each in served]
        for each, path in zip(served, paths, strict=True):
            each.model.save(path)
        yield "### Starting a service, ms"
        yield report.table([_start(path, options) for path in paths], labels=1)
        yield "### Resident memory as the calls go on, MB"
        if footprint.MEASURABLE:
            yield report.table([row for rows in map(_memory, served, paths) for row in rows], labels=2)
        else:
            yield "Memory is not measured: that needs Linux's `/proc`."


def _serve(data: Workload) -> Served:
    picked = np.random.default_rng(0).choice(len(data.y), N_ROWS, replace=False)
    X = data.X.take(picked, axis=0)
    rows = X.tolist() if isinstance(X, np.ndarray) else json.loads(X.to_json(orient="records"))
    return Served(data, Trial(RTREE, data, 8).fit(), picked, rows)


def _agreement(library: str, answers: Any, expected: Array) -> str:
    share = float(np.mean(np.ravel(answers) == expected))
    if share < LEAST_AGREEMENT.get(library, 1.0):
        raise RuntimeError(f"{library} agrees with rtree's predict on only {share:.4%} of the rows.")
    return f"{share:.2%}"


def _calls(served: Served, options: Options) -> Iterator[tuple[str, str, Latency]]:
    """Each library, with the form of row that suits it best, made off the clock."""
    data, model = served.data, served.model
    yield PREDICT_ONE, served.form, Latency(model.predictor().predict_one, served.rows)
    if not isinstance(data.X, np.ndarray):
        return
    arrays = [data.X[row : row + 1].copy() for row in served.picked]
    yield "rtree `predict`", "array", Latency(model.predict, arrays)
    if options.peers:
        yield IFS, "list", Latency(python_ifs(model), served.rows)
        feeds = [{"X": array} for array in arrays]
        yield ONNX, "array", Latency(partial(onnx_session(model).run, ["label"]), feeds)
        yield SKLEARN.name, "array", Latency(Trial(SKLEARN, data, 8).fit().predict, arrays)


def _one_row(served: Sequence[Served], options: Options) -> list[Row]:
    progress("serving: one row")
    calls = [(each, *call) for each in served for call in _calls(each, options)]
    agreements = []
    for each, library, _, latency in calls:  # which also warms them up
        expected = each.model.predict(each.data.X)[each.picked]
        agreements.append(_agreement(library, list(map(latency.call, latency.inputs)), expected))
    for _ in range(options.repeats):
        for *_, latency in calls:
            latency.take_turn()
    peers = {library: latency for _, library, _, latency in calls if library in (IFS, ONNX, SKLEARN.name)}
    return [
        {
            "Tree": each.data.name,
            "Call": library,
            "Row": form,
            "p50": figure(latency.percentile_ns(50)),
            "p99": figure(latency.percentile_ns(99)),
            "Mean": figure(latency.mean_ns),
            **{
                f"Speed-up on {name}": "" if library in peers else ratio(peer.mean_ns / latency.mean_ns)
                for name, peer in peers.items()
            },
            "Same label": agreement,
        }
        for (each, library, form, latency), agreement in zip(calls, agreements, strict=True)
    ]


def _batch(data: Workload, max_depth: int | None, options: Options) -> list[Row]:
    trials = [Trial(contender, data, max_depth) for contender in lineup(options, boosters=False)]
    progress(f"serving: {trials[0].case}")
    models = {trial.library: trial.fit() for trial in trials}
    calls = {library: partial(model.predict, data.X) for library, model in models.items()}
    qualities = {trial.library: trial.quality(models[trial.library]) for trial in trials}
    if options.peers:
        calls[ONNX] = partial(onnx_session(models[RTREE.name]).run, ["label"], {"X": data.X})
        qualities[ONNX] = qualities[RTREE.name]
    timings = interleave(list(calls.values()), options.repeats)
    return [
        {
            "Case": trials[0].case,
            "Library": library,
            "ns a row": figure(timing.seconds * 1e9 / len(data.X)),
            "Time / rtree's": ratio(timing.seconds / timings[0].seconds),
            "Calls": f"{len(timing.samples):,}",
            **qualities[library],
            "Same label": _agreement(library, timing.result, timings[0].result),
        }
        for library, timing in zip(calls, timings, strict=True)
    ]


def _start(path: Path, options: Options) -> Row:
    progress(f"serving: start with {path.name}")
    numpy, added = footprint.start_seconds(path, 3 * options.repeats)
    return {
        "Tree": path.name,
        "File, kB": figure(path.stat().st_size / 1e3),
        "`import numpy`": figure(numpy * 1e3),
        "Then `import rtree` and `Predictor.load`": figure(added * 1e3),
    }


def _memory(served: Served, path: Path) -> Iterator[Row]:
    progress(f"serving: memory with {path.name}")
    for method in ("predict_one", "predict_proba_one"):
        sizes = footprint.resident_bytes(path, method, served.rows, CALL_COUNTS)
        by_count = {f"{n:,} calls": f"{size / 1e6:.2f}" for n, size in zip(CALL_COUNTS, sizes, strict=True)}
        yield {"Tree": path.name, "Call": f"`{method}`, {served.form}", **by_count}
