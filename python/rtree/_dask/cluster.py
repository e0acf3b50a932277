"""The Dask client, and futures that never outlive a fit."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from .._checks import optional_import

# A cluster that scales on demand may have no threads yet.
_LEAST_THREADS = 2


def need(module: str) -> Any:
    return optional_import(module, f"rtree.dask needs {module}: pip install 'rtree-learn[dask]'")


def type_name(value: object) -> str:
    return f"a {type(value).__module__}.{type(value).__name__}"


def checked_client(client: Any) -> Any:
    distributed = need("distributed")
    if client is None:
        try:
            return distributed.get_client()
        except ValueError:
            raise ValueError("There is no Dask client. Create a distributed.Client, or pass one.") from None
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client or None, got {type_name(client)}.")
    return client


def list_threads(client: Any) -> list[str | None]:
    """Each thread's worker. None stands for a worker that has yet to start."""
    workers = sorted(client.nthreads().items())
    return [worker for worker, count in workers for _ in range(count)] or [None] * _LEAST_THREADS


def new_name(step: str) -> str:
    """The dashboard groups tasks by the words before the random part."""
    return f"rtree-{step}-{uuid.uuid4().hex}"


def shared(value: object, step: str) -> Any:
    """One task for all partitions to share. The scheduler can rerun a task, but not a scatter."""
    return need("dask").delayed(value, name=new_name(step), traverse=False)


class Futures(list[Any]):
    """Releases its futures on exit, even while a traceback keeps them alive.

    That cancels the tasks that have not started, and frees the results of the others.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        # Ctrl-C may have come between submitting a task and listing it here. This reaches whatever depends on
        # those that are listed.
        if error is KeyboardInterrupt and self:
            self[0].client.cancel(list(self))
        for future in self:
            future.release()


def as_they_finish(
    client: Any, futures: Sequence[Any], report: Callable[[int], None] | None = None
) -> Iterator[tuple[int, Any]]:
    """Each future's position and result."""
    places = {future.key: place for place, future in enumerate(futures)}
    for n_done, future in enumerate(need("distributed").as_completed(futures, loop=client.loop), 1):
        yield places[future.key], future.result()
        future.release()  # otherwise Dask would compute it again if its worker died
        if report is not None:
            report(n_done)
