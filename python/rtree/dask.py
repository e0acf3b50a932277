"""Growing a forest on a Dask cluster, and scoring Dask frames and arrays."""

import pickle
import uuid
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from . import _core
from ._checks import optional_import
from ._input.schema import Array
from ._input.sources import open_table
from ._input.values import is_a, kind_of
from ._model.fitted import Fitted
from ._model.predictor import Predictor

if TYPE_CHECKING:
    from ._estimators.forest.base import Forest, Plan

__all__ = ["fit", "predict"]

_Forest = TypeVar("_Forest", bound="Forest")

# Each task sorts the table again, which favours few tasks. A lost or slow task favours small ones.
_TASKS_PER_THREAD = 4
# A cluster that scales on demand may have no threads yet.
_LEAST_THREADS = 2


def fit(forest: _Forest, X: object, y: object, client: Any = None) -> _Forest:
    """Fit `forest` with its trees spread over the workers, and return it, the same as from `forest.fit`.

    Every tree needs the whole table, so it must fit in memory here and on each worker. `client` is a
    `distributed.Client`, by default the current one.
    """
    from ._estimators.forest.base import Forest  # late, so that workers never import scikit-learn

    if not isinstance(forest, Forest):
        raise TypeError(f"forest must be a random forest from rtree, got {_kind(forest)}.")
    dask, client = _need("dask"), _checked_client(client)
    X, y = (client.compute(each, sync=True) if dask.is_dask_collection(each) else each for each in (X, y))
    return forest._fit(X, y, None, partial(_grow_on_cluster, client))


def _kind(value: object) -> str:
    return f"a {type(value).__module__}.{type(value).__name__}"


def _need(module: str) -> Any:
    return optional_import(module, f"rtree.dask needs {module}: pip install 'rtree-learn[dask]'")


def _checked_client(client: Any) -> Any:
    distributed = _need("distributed")
    if client is None:
        try:
            return distributed.get_client()
        except ValueError:
            raise ValueError("There is no Dask client. Create a distributed.Client, or pass one.") from None
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client or None, got {_kind(client)}.")
    return client


def _grow_on_cluster(client: Any, plan: "Plan", report: Callable[[int], None] | None) -> list[_core.Tree]:
    seeds, name = plan.seeds, uuid.uuid4().hex
    n_tasks = min(len(seeds), _TASKS_PER_THREAD * max(_LEAST_THREADS, sum(client.nthreads().values())))
    ends = [len(seeds) * task // n_tasks for task in range(n_tasks + 1)]
    # One thread by default, since Dask schedules each task as if it used one.
    settings = plan.settings._replace(n_jobs=plan.settings.n_jobs or 1)
    # Pickled here, because arrays that Dask unpacks itself may not be aligned.
    packed = pickle.dumps((plan.inputs, settings, plan.sampling), protocol=4)
    futures = []
    try:
        # The table is sent as a task, which the scheduler can rerun. Scattered data dies with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures.append(client.submit(bytes, packed, key=f"rtree-table-{name}"))
        places = {}
        for start, end in pairwise(ends):
            futures.append(
                client.submit(_grow, futures[0], seeds[start:end], key=(f"rtree-grow-{name}", start))
            )
            places[futures[-1].key] = start
        grown: dict[int, list[_core.Tree]] = {}
        for future in _need("distributed").as_completed(futures[1:], loop=client.loop):
            grown[places[future.key]] = _core.read_model(future.result())[1]
            future.release()  # otherwise Dask would regrow these trees if their worker died
            if report is not None:
                report(sum(map(len, grown.values())))
    finally:
        # Releasing cancels whatever has not started, even while a traceback keeps this frame alive.
        for future in futures:
            future.release()
    return [tree for start in ends[:-1] for tree in grown[start]]


def _grow(packed: bytes, seeds: list[int]) -> bytes:
    inputs, settings, sampling = pickle.loads(packed)
    return _core.write_model("", False, _core.fit_forest(inputs, settings, seeds, sampling, None))


def predict(model: Any, frame: Any) -> Any:
    """Lazy predictions of a fitted estimator or a `Predictor`, one partition at a time.

    A Dask frame gives a series with its index, or with several targets a frame. A Dask array gives an array.
    """
    if not isinstance(model, Predictor):
        if not callable(getattr(type(model), "predictor", None)):
            raise TypeError(f"model must be an estimator or a Predictor from rtree, got {_kind(model)}.")
        model = model.predictor()
    # One task for all partitions to share.
    shared = _need("dask").delayed(model, name=f"rtree-model-{uuid.uuid4().hex}", traverse=False)
    if is_a(frame, "dask.dataframe", "DataFrame"):
        return _predict_frame(model, shared, frame)
    if is_a(frame, "dask.array", "Array"):
        return _predict_array(model, shared, frame)
    raise TypeError(
        f"frame must be a Dask DataFrame or Array, got {_kind(frame)}. For data in memory, use model.predict."
    )


def _predict_array(predictor: Predictor, shared: Any, array: Any) -> Any:
    if array.ndim != 2:
        raise ValueError(f"The Dask array must have rows and columns, but has the shape {array.shape}.")
    if array.numblocks[1] > 1:
        array = array.rechunk({1: -1})
    width = predictor._fitted.schema.n_features if np.isnan(array.shape[1]) else array.shape[1]
    empty = _predict_block(np.empty((0, width)), predictor)  # refuses the wrong width now
    if empty.ndim == 1:
        return array.map_blocks(_predict_block, shared, drop_axis=1, meta=empty)
    return array.map_blocks(_predict_block, shared, chunks=(array.chunks[0], empty.shape[1:]), meta=empty)


def _predict_block(block: Any, predictor: Predictor) -> Array:
    return predictor._fitted.predict(block, 1)


def _predict_frame(predictor: Predictor, shared: Any, frame: Any) -> Any:
    fitted = predictor._fitted
    names = fitted.schema.names
    if names is not None and frame.columns.is_unique and set(names) <= set(frame.columns):
        frame = frame[list(names)]  # so that Dask need not read the others
    empty = _predict_partition(frame._meta, predictor)  # refuses absent columns now
    _refuse_converted(fitted, frame)
    return frame.map_partitions(_predict_partition, shared, meta=empty)


def _refuse_converted(fitted: Fitted, frame: Any) -> None:
    """Dask turns columns of objects into text, even dates, and booleans with missing values."""
    text = _need("pandas").StringDtype
    positions = fitted.encoder.locate(open_table(frame._meta))
    for index in fitted.encoder.checked:
        column, position = fitted.schema.column(index), positions[index]
        was_text = column.kind == "category" and all(kind_of(level) == "text" for level in column.levels[:1])
        if not was_text and isinstance(frame.dtypes.iloc[position], text):
            raise ValueError(
                f"Column {frame.columns[position]!r} holds text, but did not in fit. Dask turns columns of "
                "objects into text: give it a type of its own, or make the frame under "
                "dask.config.set({'dataframe.convert-string': False})."
            )


def _predict_partition(partition: Any, predictor: Predictor) -> Any:
    pd, fitted = _need("pandas"), predictor._fitted
    columns = fitted.predict(partition, 1).reshape(len(partition), fitted.n_outputs).T
    # The types come from the classes, since pandas would infer others for an empty partition.
    dtypes = [pd.Series(classes).dtype for classes in fitted.target_classes] or [float] * fitted.n_outputs
    series = [pd.Series(each, partition.index, dtype) for each, dtype in zip(columns, dtypes, strict=True)]
    return series[0].rename("prediction") if len(series) == 1 else pd.concat(series, axis=1)
