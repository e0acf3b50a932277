"""Another name for `rtree.dask`."""

import sys

from rtree.dask import *  # noqa: F403 (for type checkers)

sys.modules[__name__] = sys.modules["rtree.dask"]
