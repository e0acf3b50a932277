"""A fitted scikit-learn tree, forest or booster as one of ours."""

from copy import deepcopy
from typing import Any

import numpy as np

from .. import _core
from .._estimators.registry import ESTIMATORS
from .._estimators.sklearn_base import NotFittedError, parameter_defaults
from .._input.messages import show
from .._input.values import is_a
from .._model.fitted import KINDS, FitRecord, Fitted
from .foreign import Boosted, Refusal, build_booster, importing
from .sklearn_nodes import read_columns, read_histogram_tree, read_tree

# Its module and class, and ours. An ExtraTree is a subclass of the matching DecisionTree.
_COUNTERPARTS = [
    (module, theirs + task, ours + task)
    for task in ("Classifier", "Regressor")
    for module, theirs, ours in [
        ("sklearn.tree", "DecisionTree", "DecisionTree"),
        ("sklearn.ensemble", "RandomForest", "RandomForest"),
        ("sklearn.ensemble", "ExtraTrees", "RandomForest"),
        ("sklearn.ensemble", "HistGradientBoosting", "HistGradientBoosting"),
        ("sklearn.ensemble", "GradientBoosting", "HistGradientBoosting"),
    ]
]
_LINKS = {
    **dict.fromkeys(["squared_error", "absolute_error", "huber", "quantile"], "identity"),
    **dict.fromkeys(["poisson", "gamma"], "exp"),
    **dict.fromkeys(["log_loss", "exponential"], "sigmoid"),
}


def from_sklearn(model: Any) -> Any:
    """A fitted scikit-learn tree, forest or gradient boosting model as ours, with the same predictions.

    It keeps the parameters, the column names, the categories and the routes of missing values. Nodes are
    renumbered in preorder. Where scikit-learn rounds to float32, each threshold moves to the largest float64
    that it sends left.

    Parameters
    ----------
    model : fitted scikit-learn estimator
        One that cannot be kept exactly is refused by name.

    Examples
    --------
    >>> import rtree
    >>> import sklearn.tree
    >>> theirs = sklearn.tree.DecisionTreeRegressor().fit([[1], [2]], [10, 20])
    >>> rtree.from_sklearn(theirs).predict([[1.2]]).tolist()
    [10.0]
    """
    name = _counterpart(model)
    if not any(hasattr(model, fitted) for fitted in ("tree_", "estimators_", "_predictors")):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Fit it before from_sklearn.")
    with importing("from_sklearn", type(model).__name__):
        return _import_booster(model, name) if KINDS[name] == "boosting" else _import_trees(model, name)


from_sklearn.__module__ = "rtree.estimators"


def _counterpart(model: object) -> str:
    kind = type(model)
    ours = next((ours for module, theirs, ours in _COUNTERPARTS if is_a(model, module, theirs)), None)
    if ours is None:
        hint = ""
        if is_a(model, "sklearn.pipeline", "Pipeline"):
            hint = " Pass its last step, model[-1], and keep the earlier ones."
        elif hasattr(model, "best_estimator_"):
            hint = " Pass its best_estimator_."
        raise TypeError(
            f"from_sklearn cannot import a {kind.__module__}.{kind.__name__}. It takes scikit-learn's "
            f"decision trees, extra trees, random forests and gradient boosting.{hint}"
        )
    for method in ("predict", "predict_proba"):
        owner = next((base for base in kind.__mro__ if method in vars(base)), None)
        if owner is not None and not owner.__module__.startswith("sklearn."):
            raise TypeError(
                f"from_sklearn cannot import a {kind.__name__}: it has a {method} of its own, which its "
                "trees alone may not reproduce."
            )
    return ours


def _shared(theirs: dict[str, Any], name: str) -> dict[str, Any]:
    return deepcopy({key: theirs[key] for key in parameter_defaults(ESTIMATORS[name]).keys() & theirs.keys()})


def _import_trees(model: Any, name: str) -> Any:
    if not isinstance(model.criterion, str):
        raise Refusal(f"its criterion is a custom object, {show(model.criterion)}")
    members, has_classes = getattr(model, "estimators_", [model]), name.endswith("Classifier")
    schema, codes = columns = read_columns(model)
    ours = ESTIMATORS[name](
        **_shared({"splitter": members[0].splitter, **model.get_params(deep=False)}, name)
    )
    nodes = [read_tree(member.tree_, has_classes, columns) for member in members]
    trees = _core.trees_from_arrays(
        nodes, schema.n_features, codes, has_classes=has_classes, is_boosted=False
    )
    classes = [] if not has_classes else model.classes_ if model.n_outputs_ > 1 else [model.classes_]
    max_features = min(int(members[0].max_features_), schema.n_features)
    record = FitRecord(name, "separate", ours.handle_unknown, max_features, float(members[0].ccp_alpha))
    ours._state = Fitted(trees, schema, [np.array(each) for each in classes], record)
    return ours


def _import_booster(model: Any, name: str) -> Any:
    if not (isinstance(model.loss, str) and model.loss in _LINKS):
        raise Refusal(f"its loss is a custom object, {show(model.loss)}")
    columns, parameters = read_columns(model), _shared(model.get_params(deep=False), name)
    if hasattr(model, "_predictors"):
        positions = np.arange(columns.schema.n_features)
        if getattr(model, "_preprocessor", None) is not None:  # which moves the categorical columns first
            positions = np.argsort(~model.is_categorical_, kind="stable")
        trees = [read_histogram_tree(tree, positions) for round in model._predictors for tree in round]
        baseline = np.ravel(model._baseline_prediction)
    else:
        if not (model.init_ == "zero" or _is_constant(model.init_)):
            raise Refusal(f"it starts from another model's predictions, init={show(model.init_)}")
        factor = 2 if model.loss == "exponential" else 1  # that loss has half the log odds as its score
        members = (read_tree(member.tree_, False, columns) for member in model.estimators_.ravel())
        trees = [
            tree._replace(
                rows=tree.weights,
                impurities=_gains(tree),
                values=tree.values * (factor * model.learning_rate),
            )
            for tree in members
        ]
        baseline = factor * model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
        parameters = {
            key: parameters[key] for key in ("learning_rate", "max_depth", "subsample", "random_state")
        }
    link = "softmax" if len(baseline) > 1 else _LINKS[model.loss]
    boosted = Boosted(trees, columns, baseline.tolist(), link, getattr(model, "classes_", None))
    return build_booster(boosted, "scikit-learn", **parameters)


def _is_constant(init: Any) -> bool:
    is_dummy = is_a(init, "sklearn.dummy", "DummyClassifier", "DummyRegressor")
    return is_dummy and init.strategy != "stratified"


def _gains(tree: Any) -> Any:
    costs = tree.impurities * tree.weights
    return np.maximum(costs - costs[tree.left] - costs[tree.right], 0)
