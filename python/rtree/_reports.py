"""Pickled reports name this module."""

from ._evaluate.reports import ClassificationReport as ClassificationReport
from ._evaluate.reports import RegressionReport as RegressionReport
from ._evaluate.segments import SegmentReport as SegmentReport
