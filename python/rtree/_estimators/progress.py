"""The progress bar that an ensemble shows under `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from .. import _checks


@contextmanager
def progress_bar(verbose: object, total: int, unit: str) -> Iterator[Callable[[int], None] | None]:
    """Yields a function to call with the number done so far, or None if `verbose` is 0 or False."""
    if not isinstance(verbose, bool | np.bool_):
        verbose = _checks.count("verbose", verbose, 0, ", True or False")
    if not verbose:
        yield None
        return
    advice = "verbose needs tqdm for its progress bar: pip install 'rtree-learn[progress]', or set verbose=0."
    with _checks.optional_import("tqdm.auto", advice).tqdm(total=total, unit=unit) as bar:

        def report(n_done: int) -> None:
            bar.update(n_done - bar.n)

        yield report
