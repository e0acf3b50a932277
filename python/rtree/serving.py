"""Loading and serving a model. Pickles name this module, which only re-exports and needs no scikit-learn."""

from ._estimators.loading import load
from ._model.features import Feature as Feature
from ._model.model_file import ModelFileError
from ._model.predictor import Predictor

__all__ = ["ModelFileError", "Predictor", "load"]
