"""Exact, fast decision trees.

Only re-exports live here, because the spatial index that is also imported as `rtree` overwrites this file
when it is installed. `rtree_learn` has the same names, and is safe from that.
"""

import os as _os
import typing as _typing

from . import _public
from ._public import __all__ as __all__

_HOMES = dict(_public.HOMES)
if _os.path.exists(_os.path.join(_os.path.dirname(__file__), "index.py")):  # the spatial index is here too
    _HOMES |= {"Index": "index", "Rtree": "index", "index": None}

if _typing.TYPE_CHECKING:
    from . import dask as dask
    from . import estimators as estimators
    from . import plot as plot
    from . import serving as serving
    from ._public import *  # noqa: F403

    __version__: str
else:  # a visible `__getattr__` would let misspelt names pass type checks

    def __getattr__(name: str) -> object:
        found = globals()[name] = _public.find(name, __name__, _HOMES)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
