"""A LightGBM model on one thread: imported, and under the tools that are made to serve it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lightgbm
import numpy as np
import rtree

from .. import report
from ..boosters import LEAVES
from ..frames import as_codes, text_columns, voters
from ..options import Options
from ..report import Row, figure, progress, ratio
from ..timing import interleave
from ..workloads import Array, Workload

WORKLOADS = (voters,)

BATCHES = (1, 2, 5, 10, 30, 100, 1000, 45_000)
ROWS_A_TURN = 1000  # at least, in batches that differ, so that no branch predictor learns them
Scorer = Callable[[Array], Any]


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    for data in workloads:
        for n_trees in (100, 1000):
            progress(f"imported: {data.name}, {n_trees} trees")
            with TemporaryDirectory() as folder:
                rows = _measure(data, n_trees, Path(folder), options)
            yield f"### An imported LightGBM model of {n_trees:,} trees, µs a row"
            yield report.table(rows, labels=1)
    yield (
        f"The trees have {LEAVES} leaves, and the rows are a float64 array with codes for categories. Each "
        "call gives probabilities, on one thread. Treelite's model is compiled by TL2cgen and GCC, and ONNX "
        "Runtime's is from onnxmltools, in float32."
    )


def fit_lightgbm(data: Workload, n_trees: int) -> tuple[Any, Array]:
    """A `Booster`, and its training rows."""
    X = np.ascontiguousarray(as_codes(data.X), np.float64)
    categorical = data.X.columns.get_indexer(text_columns(data.X)).tolist()
    X[:, categorical] = np.where(X[:, categorical] < 0, np.nan, X[:, categorical])
    parameters = {"objective": "binary", "num_leaves": LEAVES, "verbose": -1, "seed": 0}
    return lightgbm.train(
        parameters, lightgbm.Dataset(X, data.y, categorical_feature=categorical), n_trees
    ), X


def _measure(data: Workload, n_trees: int, folder: Path, options: Options) -> list[Row]:
    booster, X = fit_lightgbm(data, n_trees)
    booster.save_model(folder / "model.txt")
    ours = rtree.from_lightgbm(folder / "model.txt").set_params(n_jobs=1, handle_unknown="ignore")
    scorers: dict[str, Scorer] = {
        "rtree": ours.predict_proba,
        "LightGBM": partial(booster.predict, num_threads=1),
    }
    scorers |= _peers(booster, folder) if options.peers else {}
    expected = booster.predict(X)
    for name, score in scorers.items():
        found = np.reshape(score(X), (len(X), -1))[:, -1]
        if np.mean(np.abs(found - expected) > 1e-5) > 0.01 * (name == "ONNX Runtime"):
            raise RuntimeError(f"{name} disagrees with LightGBM.")

    def line(name: str, calls: dict[str, tuple[Callable[[Any], Any], list[Any]]], n_rows: int) -> Row:
        timings = interleave([lambda each=each: list(map(*each)) for each in calls.values()], options.repeats)
        micros = {name: 1e6 * timing.seconds / n_rows for name, timing in zip(calls, timings, strict=True)}
        rivals = {
            f"{rival} / rtree": ratio(micros[rival] / micros["rtree"])
            for rival in ("LightGBM", "lleaves")
            if rival in micros
        }
        return {"Batch": name, **{name: figure(each) for name, each in micros.items()}, **rivals}

    lines = []
    for size in BATCHES:
        batches = [X[start : start + size] for start in range(0, ROWS_A_TURN, size)]
        calls = {name: (score, batches) for name, score in scorers.items()}
        lines.append(line(f"{len(batches[0]):,}", calls, sum(map(len, batches))))
        if size == 1:
            calls["rtree"] = ours.predictor().predict_one, X[:ROWS_A_TURN].tolist()
            lines.append(line("1, by `predict_one`", calls, ROWS_A_TURN))
    return lines


def _peers(booster: Any, folder: Path) -> dict[str, Scorer]:
    import lleaves
    import onnxmltools
    import onnxruntime
    import tl2cgen
    import treelite
    from onnxmltools.convert.common.data_types import FloatTensorType

    compiled = lleaves.Model(str(folder / "model.txt"))
    compiled.compile()
    library = folder / "model.so"
    tl2cgen.export_lib(treelite.frontend.from_lightgbm(booster), "gcc", library, {"parallel_comp": 16})
    treelite_predictor = tl2cgen.Predictor(library, nthread=1)
    inputs = [("X", FloatTensorType([None, booster.num_feature()]))]
    graph = onnxmltools.convert_lightgbm(booster, initial_types=inputs, zipmap=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    return {
        "lleaves": partial(compiled.predict, n_jobs=1),
        "Treelite": lambda X: treelite_predictor.predict(tl2cgen.DMatrix(X)),
        "ONNX Runtime": lambda X: session.run(["probabilities"], {"X": X.astype(np.float32)})[0],
    }
