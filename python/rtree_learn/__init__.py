"""Exact, fast decision trees: the objects of `rtree`, under a name that no other package installs to."""

import typing as _typing

from rtree import _public
from rtree._public import __all__ as __all__

if _typing.TYPE_CHECKING:
    from rtree._public import *  # noqa: F403

    from . import dask as dask
    from . import estimators as estimators
    from . import plot as plot
    from . import serving as serving

    __version__: str
else:  # a visible `__getattr__` would let misspelt names pass type checks

    def __getattr__(name: str) -> object:
        found = globals()[name] = _public.find(name, __name__)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_public.HOMES})
