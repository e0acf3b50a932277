"""Pickled pruning paths name this module."""

from ._estimators.cart import PruningPath as PruningPath
