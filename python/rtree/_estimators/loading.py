"""`load`: a model file as the estimator that saved it."""

import os
from typing import Any

from .._files import read_file
from .._model import model_file


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to this file. Loading runs no code from it.

    Parameters
    ----------
    path : str or path
        The model file. If it is damaged, `ModelFileError` says how.

    Examples
    --------
    >>> import rtree
    >>> model = rtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> model.save("model.rtree")
    >>> rtree.load("model.rtree").predict([[3]]).tolist()
    ['low']
    """
    fitted, parameters = model_file.decode(read_file(path))
    from .registry import ESTIMATORS  # late, so that importing `rtree.serving` does not import scikit-learn

    model = ESTIMATORS[fitted.record.estimator]()
    # A later release may have parameters that this one lacks.
    model.set_params(**{name: parameters[name] for name in model.get_params().keys() & parameters.keys()})
    model.handle_unknown = fitted.record.handle_unknown
    model._state = fitted
    return model


load.__module__ = "rtree.serving"
