"""`from_sklearn` on boosters, and on models with categories."""

import numpy as np
import pytest
import rtree
from foreign_cases import assert_predicts, assert_same_leaves, frame, outputs, probes, target
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, tree

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")

TREES_TAKE_CATEGORIES = "categorical_features" in tree.DecisionTreeRegressor().get_params()


def with_unseen(X):
    X = X.assign(text=X.text.cat.add_categories("unseen"))
    X.loc[::7, "text"] = "unseen"
    return X


def labelled(signal, task):
    y = target(signal, task)
    return np.array(["b", "a", "c"])[y] if task in ("binary", "classes") else y


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        *(("positive", {"loss": loss}) for loss in ("squared_error", "absolute_error", "poisson", "gamma")),
        ("number", {"loss": "quantile", "quantile": 0.3}),
        ("binary", {"class_weight": "balanced"}),
        ("classes", {"early_stopping": True, "random_state": 0}),
    ],
    ids=str,
)
def test_histogram_boosting(task, parameters):
    X, signal = frame(kinds=("text", "codes", "accents", "ordered"))
    has_classes = task in ("binary", "classes")
    kind = ensemble.HistGradientBoostingClassifier if has_classes else ensemble.HistGradientBoostingRegressor
    theirs = kind(max_iter=8, min_samples_leaf=5, categorical_features="from_dtype", **parameters)
    ours = rtree.from_sklearn(theirs.fit(X, labelled(signal, task))).set_params(handle_unknown="ignore")
    X = with_unseen(probes(ours, X))
    assert_predicts(ours, X, outputs(theirs, X), 1e-12)
    assert (ours.loss, ours.n_iter_, ours.min_samples_leaf) == (theirs.loss, theirs.n_iter_, 5)
    if has_classes:
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-12)


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        *(("number", {"loss": loss}) for loss in ("squared_error", "absolute_error", "huber", "quantile")),
        ("number", {"init": "zero", "subsample": 0.5, "max_leaf_nodes": 7}),
        ("binary", {}),
        ("binary", {"loss": "exponential"}),
        ("classes", {"learning_rate": 0.7}),
    ],
    ids=str,
)
def test_classic_boosting(task, parameters):
    X, signal = frame(kinds=())
    kind = ensemble.GradientBoostingRegressor if task == "number" else ensemble.GradientBoostingClassifier
    theirs = kind(n_estimators=8, random_state=0, **parameters).fit(X.fillna(0), labelled(signal, task))
    ours = rtree.from_sklearn(theirs)
    X = probes(ours, X).fillna(0)
    assert_same_leaves(ours.apply(X), theirs.apply(X))
    assert_predicts(ours, X, outputs(theirs, X), 1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.skipif(not TREES_TAKE_CATEGORIES, reason="scikit-learn's trees take categories from 1.10")
@pytest.mark.parametrize(
    "name",
    [
        "DecisionTreeRegressor",
        "DecisionTreeClassifier",
        "ExtraTreeRegressor",
        "RandomForestClassifier",
        "ExtraTreesRegressor",
    ],
)
def test_trees_and_forests_with_categories(name):
    X, signal = frame(kinds=("text", "codes", "accents"))
    theirs = (getattr(tree, name, None) or getattr(ensemble, name))(
        categorical_features="from_dtype", max_depth=6
    )
    theirs.set_params(random_state=0, **{"n_estimators": 4} if hasattr(theirs, "n_estimators") else {})
    theirs.fit(X, labelled(signal, "binary" if name.endswith("Classifier") else "number"))
    ours = rtree.from_sklearn(theirs).set_params(handle_unknown="ignore")
    X = with_unseen(probes(ours, X))
    assert_same_leaves(ours.apply(X), theirs.apply(X))
    assert_predicts(ours, X, outputs(theirs, X), 1e-12)


def test_what_cannot_be_kept_is_refused_by_name():
    X, y = frame(kinds=())
    theirs = ensemble.GradientBoostingRegressor(n_estimators=2, init=linear_model.LinearRegression())
    with pytest.raises(ValueError, match="init=LinearRegression"):
        rtree.from_sklearn(theirs.fit(X.fillna(0), y))
    theirs = ensemble.HistGradientBoostingRegressor(max_iter=2).fit(X, y)
    with pytest.raises(ValueError, match="loss is a custom object"):
        rtree.from_sklearn(theirs.set_params(loss=theirs._loss))
    words = np.array([["a"], [None], ["b"]] * 20, object)
    with pytest.raises(ValueError, match="such as None"):
        rtree.from_sklearn(
            ensemble.HistGradientBoostingRegressor(categorical_features=[0]).fit(words, y[:60])
        )
    with pytest.raises(rtree.NotFittedError):
        rtree.from_sklearn(ensemble.HistGradientBoostingRegressor())
