"""The warning classes, and how a warning finds the user's line."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TypeAlias

_PACKAGE = os.path.dirname(__file__) + os.sep

Held: TypeAlias = tuple[str, type[Warning]]
_held: ContextVar[list[Held] | None] = ContextVar("held", default=None)


class DataWarning(UserWarning):
    """The data was accepted, but may not mean what was intended."""


class UnknownLevelWarning(UserWarning):
    """A categorical column holds a level that `fit` never saw."""


class TimeLimitWarning(UserWarning):
    """A search ran out of time, so its tree is not proved to be the best."""


@contextmanager
def holding_warnings() -> Iterator[list[Held]]:
    """Collects what `warn` is given on this thread, for a Dask worker to send to the client."""
    held: list[Held] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the nearest caller outside this package."""
    if (held := _held.get()) is not None:
        held.append((message, category))
        return
    stacklevel = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        stacklevel += 1
    warnings.warn(message, category, stacklevel=stacklevel)
