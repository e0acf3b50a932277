"""A forest's trees, spread over the workers. Each worker gets the whole table."""

import pickle
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from .. import _core
from .cluster import Futures, as_they_finish, list_threads, new_name

if TYPE_CHECKING:
    from .._estimators.forest.base import Plan

# Each task sorts the table again, which favours few tasks. A lost or slow task favours small ones.
_TASKS_PER_THREAD = 4


def grow_forest(client: Any, plan: "Plan", report: Callable[[int], None] | None) -> list[_core.Tree]:
    seeds, name = plan.seeds, new_name("grow")
    n_tasks = min(len(seeds), _TASKS_PER_THREAD * len(list_threads(client)))
    ends = [len(seeds) * task // n_tasks for task in range(n_tasks + 1)]
    # One thread by default, since Dask schedules each task as if it used one.
    settings = plan.settings._replace(n_jobs=plan.settings.n_jobs or 1)
    # Pickled here, because arrays that Dask unpacks itself may not be aligned.
    packed = pickle.dumps((plan.inputs, settings, plan.sampling), protocol=4)
    grown: dict[int, list[_core.Tree]] = {}
    with Futures() as futures:
        # The table is sent as a task, which the scheduler can rerun. Scattered data dies with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures.append(client.submit(bytes, packed, key=new_name("table")))
        for start, end in pairwise(ends):
            futures.append(client.submit(_grow, futures[0], seeds[start:end], key=(name, start)))
        for place, trees in as_they_finish(client, futures[1:]):
            grown[place] = _core.read_model(trees)[1]
            if report is not None:
                report(sum(map(len, grown.values())))
    return [tree for place in range(n_tasks) for tree in grown[place]]


def _grow(packed: bytes, seeds: list[int]) -> bytes:
    inputs, settings, sampling = pickle.loads(packed)
    return _core.write_model("", False, _core.fit_forest(inputs, settings, seeds, sampling, None))
