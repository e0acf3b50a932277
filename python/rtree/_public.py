"""The top-level names, for `rtree` and its alias `rtree_learn`.

They are listed here because the spatial index that is also imported as `rtree` overwrites `__init__.py` when
it is installed, and deletes it when it is removed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _core as _core  # imported now, because it reads OMP_NUM_THREADS as it loads

if TYPE_CHECKING:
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

HOMES = (
    dict.fromkeys(__all__, "estimators")
    | dict.fromkeys(["ModelFileError", "Predictor", "load"], "serving")
    | dict.fromkeys(["DataWarning", "TimeLimitWarning", "UnknownLevelWarning"], "_warnings")
    | {"__version__": "_core"}
    | dict.fromkeys(["dask", "estimators", "plot", "serving"])
)


def find(name: str, package: str, homes: dict[str, str | None] = HOMES) -> object:
    """Loads a name on first use, so that serving never imports scikit-learn. A module has no home."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    home = homes[name]
    return import_module(f"rtree.{name}") if home is None else getattr(import_module(f"rtree.{home}"), name)
