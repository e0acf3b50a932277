"""Each estimator's class, by the name that a model file records."""

from typing import Any

from .boosting.estimators import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from .forest.estimators import RandomForestClassifier, RandomForestRegressor
from .trees import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

_TREES = DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier
_FORESTS = RandomForestClassifier, RandomForestRegressor
_BOOSTING = HistGradientBoostingClassifier, HistGradientBoostingRegressor
ESTIMATORS: dict[str, Any] = {kind.__name__: kind for kind in (*_TREES, *_FORESTS, *_BOOSTING)}
