"""Release 0.1.0 pickled `information_gain` under this module."""

from ._estimators.information_gain import information_gain as information_gain
