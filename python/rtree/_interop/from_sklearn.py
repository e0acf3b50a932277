"""A fitted scikit-learn tree or forest as one of ours."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._estimators.registry import ESTIMATORS
from .._estimators.sklearn_base import NotFittedError, parameter_defaults
from .._input.messages import listing, show
from .._input.schema import Array, Schema
from .._input.values import is_a
from .._model.fitted import FitRecord, Fitted

# Its module and class, and ours. An ExtraTree is a subclass of the matching DecisionTree.
_COUNTERPARTS = [
    ("sklearn.tree", "DecisionTreeClassifier", "DecisionTreeClassifier"),
    ("sklearn.tree", "DecisionTreeRegressor", "DecisionTreeRegressor"),
    ("sklearn.ensemble", "RandomForestClassifier", "RandomForestClassifier"),
    ("sklearn.ensemble", "RandomForestRegressor", "RandomForestRegressor"),
    ("sklearn.ensemble", "ExtraTreesClassifier", "RandomForestClassifier"),
    ("sklearn.ensemble", "ExtraTreesRegressor", "RandomForestRegressor"),
]


class _Nodes(NamedTuple):
    left: Array
    right: Array
    features: Array
    thresholds: Array
    margins: Array
    missing_goes_left: Array
    rows: Array
    weights: Array
    impurities: Array
    values: Array


def from_sklearn(model: Any) -> Any:
    """A fitted scikit-learn tree, random forest or extra-trees model as ours, with the same predictions.

    It keeps the parameters, the column names and the routes of missing values. Nodes are renumbered in
    preorder. Each threshold moves to the largest float64 that scikit-learn, which rounds to float32, sends
    left.
    """
    name = _counterpart(model)
    is_forest, has_classes = name.startswith("RandomForest"), name.endswith("Classifier")
    if not hasattr(model, "estimators_" if is_forest else "tree_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Fit it before from_sklearn.")
    members = model.estimators_ if is_forest else [model]
    names = getattr(model, "feature_names_in_", None)
    schema = Schema(int(model.n_features_in_), None if names is None else tuple(map(str, names)), {})
    _refuse_options(model, schema)

    kind = ESTIMATORS[name]
    theirs = {"splitter": members[0].splitter, **model.get_params(deep=False)}
    ours = kind(**deepcopy({key: theirs[key] for key in parameter_defaults(kind).keys() & theirs.keys()}))
    trees = [
        _core.tree_from_arrays(_read_nodes(member.tree_, has_classes), schema.n_features, has_classes)
        for member in members
    ]
    classes = [] if not has_classes else model.classes_ if model.n_outputs_ > 1 else [model.classes_]
    max_features = min(int(members[0].max_features_), schema.n_features)
    record = FitRecord(name, "separate", ours.handle_unknown, max_features, float(members[0].ccp_alpha))
    ours._state = Fitted(trees, schema, [np.array(each) for each in classes], record)
    return ours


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
            f"decision trees, extra trees and random forests.{hint}"
        )
    for method in ("predict", "predict_proba"):
        owner = next((base for base in kind.__mro__ if method in vars(base)), None)
        if owner is not None and not owner.__module__.startswith("sklearn."):
            raise TypeError(
                f"from_sklearn cannot import a {kind.__name__}: it has a {method} of its own, which its "
                "trees alone may not reproduce."
            )
    return ours


def _refuse_options(model: Any, schema: Schema) -> None:
    start = f"from_sklearn cannot import this {type(model).__name__}"
    if np.any(is_categorical := getattr(model, "is_categorical_", None)):
        names = [schema.name(index) for index in np.flatnonzero(np.array(is_categorical)).tolist()]
        raise ValueError(
            f"{start}: its categorical_features ({listing(names)}) need categorical splits. Fit rtree's "
            "own estimator, which takes such columns as they are."
        )
    if not isinstance(model.criterion, str):
        raise ValueError(f"{start}: its criterion is a custom object, {show(model.criterion)}.")


def _read_nodes(tree: Any, has_classes: bool) -> _Nodes:
    weights, values = tree.weighted_n_node_samples, tree.value
    if has_classes:
        values = values / values.sum(axis=2, keepdims=True) * weights[:, None, None]
    # Its rounding can leave a pure node just below zero, and with missing values 1.3 computes some as NaN.
    impurities = np.where(np.isfinite(tree.impurity), np.maximum(tree.impurity, 0), 0)
    return _Nodes(
        tree.children_left.astype(np.int64),
        tree.children_right.astype(np.int64),
        tree.feature.astype(np.int64),
        *_move_thresholds(tree.threshold),
        _missing_goes_left(tree),
        tree.n_node_samples.astype(np.float64),
        np.ascontiguousarray(weights),
        impurities,
        np.ascontiguousarray(values),
    )


def _missing_goes_left(tree: Any) -> Array:
    """Before 1.3 there are no routes, so a missing value takes the heavier branch, as in our own trees."""
    if hasattr(tree, "missing_go_to_left"):
        return np.array(tree.missing_go_to_left, bool)
    weights = tree.weighted_n_node_samples
    return np.array(weights[tree.children_left] >= weights[tree.children_right])


def _move_thresholds(thresholds: Array) -> tuple[Array, Array]:
    """The largest float64 whose float32 rounding is at most each threshold, and its margin for display."""
    is_finite = np.isfinite(thresholds)
    finite = np.where(is_finite, thresholds, 0)
    with np.errstate(over="ignore", under="ignore"):
        below = finite.astype(np.float32)
        below = np.where(below > finite, np.nextafter(below, np.float32(-np.inf)), below)
        # Past the largest float32, rounding behaves as if the next one were 2^128.
        step = np.minimum(np.nextafter(below, np.float32(np.inf)).astype(np.float64), 2.0**128) - below
        halfway = below + step / 2
        moved = np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))
    # The training values are gone. A few float32 steps undo their rounding, so that 2.4499999881 shows as
    # 2.45. A quarter never passes a whole number from half-way, and half a step passes no float32 at all.
    margins = np.maximum(np.minimum(4 * step, 0.25), step / 2)
    return np.where(is_finite, moved, thresholds), np.where(is_finite, margins, 0)
