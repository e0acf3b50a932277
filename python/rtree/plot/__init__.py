"""Pictures of fitted models. They need matplotlib, which is imported when the first one is drawn."""

from ._confusion import confusion
from ._pruning import pruning

__all__ = ["confusion", "pruning"]
