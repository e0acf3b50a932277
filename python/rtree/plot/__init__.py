"""Pictures of fitted models. They need matplotlib, which is imported when the first one is drawn."""

from ._confusion import confusion
from ._importances import importances
from ._pruning import pruning
from ._regions import regions
from ._segments import segments

__all__ = ["confusion", "importances", "pruning", "regions", "segments"]
