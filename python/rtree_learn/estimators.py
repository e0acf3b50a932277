"""Another name for `rtree.estimators`."""

import sys

from rtree.estimators import *  # noqa: F403 (for type checkers)

sys.modules[__name__] = sys.modules["rtree.estimators"]
