"""The progress bars that a fit shows under `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from .. import _checks


def _bar(verbose: object, **options: object) -> AbstractContextManager[Any]:
    if not isinstance(verbose, bool | np.bool_):
        verbose = _checks.count("verbose", verbose, 0, ", True or False")
    advice = "verbose needs tqdm for its progress bar: pip install 'rtree-learn[progress]', or set verbose=0."
    return _checks.optional_import("tqdm.auto", advice).tqdm(**options) if verbose else nullcontext()


@contextmanager
def progress_bar(verbose: object, total: int, unit: str) -> Iterator[Callable[[int], None] | None]:
    """Yields a function to call with the number done so far, or None if `verbose` is 0 or False."""
    with _bar(verbose, total=total, unit=unit) as bar:

        def report(n_done: int) -> None:
            bar.update(n_done - bar.n)

        yield None if bar is None else report


@contextmanager
def gap_bar(verbose: object) -> Iterator[Callable[[float, float], None] | None]:
    """The same for a search, to call with the best objective and the lower bound."""
    with _bar(verbose, total=1, miniters=0, bar_format="{l_bar}{bar}| [{elapsed}]") as bar:

        def report(objective: float, bound: float) -> None:
            bar.set_description(f"objective {objective:.6g}, lower bound {bound:.6g}", refresh=False)
            bar.update((bound / objective if bound < objective else 1) - bar.n)

        yield None if bar is None else report
