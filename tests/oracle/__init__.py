"""Trees by brute force: slow, and short enough to check by eye.

Every candidate split partitions the node's rows afresh and scores them from nothing. Data comes as plain
lists, with NaN for missing in any column. All arithmetic is exact except entropy's logarithms, the last
bits of a divided row, and the comparisons of C4.5, whose rules carry their own tolerances.
"""

from .c45 import C45
from .cart import Cart
from .criteria import NUMBER_CRITERIA
from .id3 import Id3, information_gain
from .rules import midpoint

__all__ = ["C45", "NUMBER_CRITERIA", "Cart", "Id3", "information_gain", "midpoint"]
