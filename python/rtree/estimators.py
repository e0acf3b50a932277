"""The estimators, and the functions that go with them. Pickles name this module, which only re-exports."""

from ._estimators.boosting.estimators import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from ._estimators.forest.estimators import RandomForestClassifier, RandomForestRegressor
from ._estimators.information_gain import information_gain
from ._estimators.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from ._estimators.sklearn_base import NotFittedError
from ._estimators.trees import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from ._export.sklearn_style import export_text, plot_tree
from ._interop.from_lightgbm import from_lightgbm
from ._interop.from_sklearn import from_sklearn
from ._interop.from_xgboost import from_xgboost

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "NotFittedError",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "export_text",
    "from_lightgbm",
    "from_sklearn",
    "from_xgboost",
    "information_gain",
    "plot_tree",
]
