"""Another name for `rtree.plot`."""

import sys

from rtree.plot import *  # noqa: F403 (for type checkers)

sys.modules[__name__] = sys.modules["rtree.plot"]
