"""The warning classes, and how a warning finds the user's line."""

import os
import sys
import warnings
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep


class DataWarning(UserWarning):
    """The data was accepted, but may not mean what was intended."""


class UnknownLevelWarning(UserWarning):
    """A categorical column holds a level that `fit` never saw."""


class TimeLimitWarning(UserWarning):
    """A search ran out of time, so its tree is not proved to be the best."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the nearest caller outside this package."""
    stacklevel = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        stacklevel += 1
    warnings.warn(message, category, stacklevel=stacklevel)
