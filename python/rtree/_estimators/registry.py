"""Each estimator's class, by the name that a model file records."""

from typing import Any

from .boosting.estimators import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from .forest.estimators import RandomForestClassifier, RandomForestRegressor
from .optimal import OptimalTreeClassifier, OptimalTreeRegressor
from .trees import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

_TREES = DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier
_OPTIMAL = OptimalTreeClassifier, OptimalTreeRegressor
_FORESTS = RandomForestClassifier, RandomForestRegressor
_BOOSTING = HistGradientBoostingClassifier, HistGradientBoostingRegressor
ESTIMATORS: dict[str, Any] = {kind.__name__: kind for kind in (*_TREES, *_OPTIMAL, *_FORESTS, *_BOOSTING)}
