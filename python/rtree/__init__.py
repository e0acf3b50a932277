"""Exact, fast decision trees.

Only re-exports live here, because the spatial index that is also imported as `rtree` overwrites this
file when it is installed. Each name loads on first use, so that serving never imports scikit-learn.
"""

import importlib as _importlib
import os as _os
import typing as _typing

from . import _core as _core  # imported now, because it reads OMP_NUM_THREADS as it loads

if _typing.TYPE_CHECKING:
    from . import dask as dask
    from . import plot as plot
    from ._warnings import DataWarning, TimeLimitWarning, UnknownLevelWarning
    from .estimators import (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        ID3Classifier,
        NotFittedError,
        OptimalTreeClassifier,
        OptimalTreeRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
        export_text,
        from_lightgbm,
        from_sklearn,
        from_xgboost,
        information_gain,
        plot_tree,
    )
    from .serving import ModelFileError, Predictor, load

    __version__: str

__all__ = [
    "C45Classifier",
    "DataWarning",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "ModelFileError",
    "NotFittedError",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "Predictor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "TimeLimitWarning",
    "UnknownLevelWarning",
    "export_text",
    "from_lightgbm",
    "from_sklearn",
    "from_xgboost",
    "information_gain",
    "load",
    "plot_tree",
]

_HOMES = (
    dict.fromkeys(__all__, "estimators")
    | dict.fromkeys(["ModelFileError", "Predictor", "load"], "serving")
    | dict.fromkeys(["DataWarning", "TimeLimitWarning", "UnknownLevelWarning"], "_warnings")
    | {"__version__": "_core"}
)
_MODULES = {"dask", "estimators", "plot", "serving"}

if _os.path.exists(_os.path.join(_os.path.dirname(__file__), "index.py")):  # the spatial index is here too
    _HOMES |= dict.fromkeys(["Index", "Rtree"], "index")
    _MODULES.add("index")

if not _typing.TYPE_CHECKING:  # a visible `__getattr__` would let misspelt names pass type checks

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(_importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, *_MODULES})
