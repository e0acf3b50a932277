"""An imported model answers as the original does, even at its thresholds."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from option_cases import flat_outputs, several
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import column, table

TREES = [
    tree.DecisionTreeClassifier(),
    tree.DecisionTreeClassifier(criterion="log_loss", class_weight="balanced", max_leaf_nodes=30),
    tree.DecisionTreeRegressor(ccp_alpha=0.002),
    tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=5),
    tree.DecisionTreeRegressor(criterion="poisson"),
    tree.ExtraTreeClassifier(),
    tree.ExtraTreeRegressor(),
]
FORESTS = [
    ensemble.RandomForestClassifier(6, class_weight="balanced_subsample"),
    ensemble.RandomForestRegressor(6, max_samples=0.5),
    ensemble.ExtraTreesClassifier(6, min_samples_leaf=2),
    ensemble.ExtraTreesRegressor(6),
]


def near(thresholds):
    """Each threshold, its neighbours in float32, and both sides of the points where rounding turns."""
    centre = np.asarray(thresholds).astype(np.float32)
    singles = np.array([np.nextafter(centre, -np.inf), centre, np.nextafter(centre, np.inf)], np.float64)
    points = np.vstack([singles, (singles[:-1] + singles[1:]) / 2, [thresholds]])
    return np.vstack([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])


def probes(model, X):
    """The rows, with missing values where fit had none, and a row at the threshold of each split."""
    rows = [X, np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)]
    for member in getattr(model, "estimators_", [model])[:2]:
        visitors = member.decision_path(X).toarray().argmax(axis=0)
        inner = np.flatnonzero((member.tree_.feature >= 0) & np.isfinite(member.tree_.threshold))
        for values in near(member.tree_.threshold[inner]):
            rows.append(X[visitors[inner]])
            rows[-1][np.arange(len(inner)), member.tree_.feature[inner]] = values
    return np.vstack(rows)


def is_settled_by_rounding(model, rows):
    """Whether a forest's vote is tied but for its last bits."""
    if not (is_classifier(model) and hasattr(model, "estimators_")):
        return np.zeros(len(rows), bool)
    shares = model.predict_proba(rows)
    leads = [np.diff(np.sort(each))[:, -1] for each in (shares if model.n_outputs_ > 1 else [shares])]
    return np.any([(lead > 0) & (lead < 1e-12) for lead in leads], axis=0)


@pytest.mark.parametrize("model", TREES + FORESTS, ids=repr)
@pytest.mark.parametrize(("missing_share", "n_targets"), [(0, 1), (0.1, 1), (0.1, 2)])
def test_predictions_are_the_same(model, missing_share, n_targets):
    X, y = table(200, missing_share=missing_share)
    theirs = clone(model).set_params(random_state=0).fit(X, several(y * 3, n_targets))
    ours, rows = rtree.from_sklearn(theirs), probes(theirs, X)
    assert is_classifier(ours) == is_classifier(theirs)
    assert_allclose(flat_outputs(ours, rows), flat_outputs(theirs, rows), rtol=1e-14, atol=1e-15)
    clear = rows[~is_settled_by_rounding(theirs, rows)]
    assert_allclose(ours.predict(clear), theirs.predict(clear), rtol=1e-14)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(rows), ours.predict(rows))
    assert_array_equal(rtree.Predictor.from_bytes(ours.to_bytes()).predict(rows), ours.predict(rows))


@pytest.mark.parametrize("model", [TREES[1], TREES[-1], *FORESTS], ids=repr)
def test_parameters_carry_over_and_fit_again(model):
    X, y = table(100)
    theirs = clone(model).set_params(random_state=0).fit(X, y)
    ours = rtree.from_sklearn(theirs)
    assert ours.get_params().items() >= theirs.get_params().items()
    assert ours.splitter == ("random" if "Extra" in type(model).__name__ else "best")
    assert clone(ours).fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize("pair", [(-1, 1), (-3e38, -2e38), (3e38, 3.4e38), (2**24, 2**24 + 2), (-0.3, 0.1)])
def test_a_threshold_is_the_last_number_that_goes_left(pair):
    theirs = tree.DecisionTreeClassifier().fit(column(pair), [0, 1])
    at = rtree.from_sklearn(theirs).tree_.threshold[0]
    assert_array_equal(theirs.predict(column([at, np.nextafter(at, np.inf)])), [0, 1])


@pytest.mark.parametrize(
    ("pair", "shown"),
    [
        ((1.9, 3), "< 2.45"),
        ((0, 1), "<= 0.5"),
        ((-1, 1), "<= 0"),
        ((-0.1, 0.2), "<= 0.05"),
        ((1_000_000, 1_000_001), "<= 1000000.53125"),
        ((5_000_000, 5_000_001), "< 5000000.75"),
    ],
)
def test_thresholds_print_without_the_rounding(pair, shown):
    model = rtree.from_sklearn(tree.DecisionTreeClassifier().fit(column(pair), [0, 1]))
    assert f"x0 {shown} " in model.to_text().replace("\n", " ").replace(":", " ")


def test_names_labels_and_statistics_are_kept():
    iris = load_iris(as_frame=True)
    X, y = iris.data, iris.target_names[iris.target]
    theirs = tree.DecisionTreeClassifier(random_state=0).fit(X, y, sample_weight=1 + iris.target)
    ours = rtree.from_sklearn(theirs)
    assert_array_equal(ours.feature_names_in_, X.columns)
    assert_array_equal(ours.predict(X[X.columns[::-1]]), theirs.predict(X))
    assert_array_equal(ours.predict(sparse.csr_array(X)), theirs.predict(X))
    assert ours.predictor().predict_one(X.iloc[60].to_dict()) == "versicolor"
    for name in (
        "children_right",
        "feature",
        "n_node_samples",
        "weighted_n_node_samples",
        "impurity",
        "value",
    ):
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-15, err_msg=name)
    theirs.classes_[0] = "other"
    assert ours.classes_[0] == "setosa"


def test_bounded_values_are_kept():
    X, y = table(200, n_targets=2)
    theirs = tree.DecisionTreeClassifier(monotonic_cst=np.array([1, 1, 0, 0, -1, 0]), random_state=0).fit(
        X, y
    )
    ours = rtree.Predictor.from_bytes(rtree.from_sklearn(theirs).to_bytes())
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-15)


class Doubling(tree.DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ensemble.AdaBoostRegressor(n_estimators=1), "AdaBoostRegressor"),
        (ensemble.RandomTreesEmbedding(1), "RandomTreesEmbedding"),
        (make_pipeline(tree.DecisionTreeRegressor()), "Pipeline.*last step"),
        (GridSearchCV(tree.DecisionTreeRegressor(), {}), "GridSearchCV.*best_estimator_"),
        (rtree.DecisionTreeRegressor(), "rtree.estimators.DecisionTreeRegressor"),
        (Doubling(), "Doubling.*predict of its own"),
    ],
)
def test_other_models_are_refused_by_name(model, message):
    with pytest.raises(TypeError, match=message):
        rtree.from_sklearn(model.fit(*table(20)))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("model", [TREES[0], FORESTS[0]], ids=repr)
def test_unfitted_models_are_refused(model):
    with pytest.raises(rtree.NotFittedError, match=type(model).__name__):
        rtree.from_sklearn(model)


@pytest.mark.parametrize("impurity", [np.nan, np.inf])
def test_impurities_that_are_not_finite_as_in_1_3(impurity):
    X, y = table(missing_share=0.2)
    theirs = tree.DecisionTreeClassifier(random_state=0).fit(X, y)
    theirs.tree_.impurity[1::5] = impurity
    assert not np.isfinite(theirs.tree_.impurity).all()
    ours = rtree.from_sklearn(theirs)
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert np.isfinite(ours.feature_importances_).all()


def test_a_tree_without_routes_for_missing_values_as_in_1_2():
    theirs = tree.DecisionTreeRegressor().fit(column([0, 1, 1]), [5, 7, 7])
    names = [name for name in dir(theirs.tree_) if not name.startswith(("_", "missing"))]
    theirs.tree_ = SimpleNamespace(**{name: getattr(theirs.tree_, name) for name in names})
    assert_array_equal(rtree.from_sklearn(theirs).predict(column([0, 1, np.nan])), [5, 7, 7])
