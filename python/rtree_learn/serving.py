"""Another name for `rtree.serving`."""

import sys

from rtree.serving import *  # noqa: F403 (for type checkers)

sys.modules[__name__] = sys.modules["rtree.serving"]
