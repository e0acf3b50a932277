"""`cost_matrix`, pruning by cost or by the Brier score, and the figures of `evaluate`."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from shaping_cases import every_policy, loans, reloaded, weighted_or_not
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import KFold

Tree = rtree.DecisionTreeClassifier
COSTS = {"lost": {"paid": 9, "late": 2.5}, "late": {"paid": 3}, "paid": {"paid": 0.1}}
MATRIX = np.array([[0, 1, 3], [2.5, 0, 9], [1, 1, 0.1]])  # late, lost, paid
CLASSIFIERS = [
    *(Tree(min_samples_leaf=15, missing=missing) for missing in ("separate", "surrogate", "fractional")),
    Tree(min_samples_leaf=15, class_weight="balanced"),
    rtree.ID3Classifier(max_depth=1),
    rtree.C45Classifier(min_samples_leaf=10),
    rtree.RandomForestClassifier(20, min_samples_leaf=5, random_state=0),
    rtree.HistGradientBoostingClassifier(max_iter=8),
]

every_classifier = pytest.mark.parametrize("plain", CLASSIFIERS, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore:.*nearly all distinct")


def cheapest(model, shares):
    return model.classes_[(shares @ MATRIX).round(11).argmin(axis=1)]


@every_classifier
@weighted_or_not
def test_the_label_has_the_least_expected_cost(plain, is_weighted, tmp_path):
    X, y, _, weights = loans(is_weighted=is_weighted)
    X = X.drop(columns="income") if isinstance(plain, rtree.ID3Classifier) else X
    plain = clone(plain).fit(X, y, weights)
    model = clone(plain).set_params(cost_matrix=COSTS).fit(X, y, weights)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    expected = cheapest(model, plain.predict_proba(X))
    assert (expected != plain.predict(X)).any()

    loaded = reloaded(model, tmp_path)
    assert loaded.cost_matrix == COSTS
    for each in (model, loaded, pickle.loads(pickle.dumps(model)), model.predictor()):
        assert_array_equal(each.predict(X), expected)
    assert_array_equal(list(map(loaded.predictor().predict_one, X.to_dict("records"))), expected)
    assert model.score(X, y) == pytest.approx(np.mean(expected == y))
    if hasattr(model, "staged_predict"):
        assert_array_equal(list(model.staged_predict(X))[-1], expected)


@pytest.mark.parametrize(
    "given",
    [
        MATRIX,
        MATRIX.tolist(),
        MATRIX * 1e307,
        pd.DataFrame(MATRIX),
        pd.DataFrame(MATRIX, *[["late", "lost", "paid"]] * 2).iloc[::-1, [1, 2, 0]],
    ],
)
def test_every_form_of_the_matrix_means_the_same(given, tmp_path):
    X, y, _, _ = loans()
    model = Tree(min_samples_leaf=15, cost_matrix=given).fit(X, y)
    expected = cheapest(model, model.predict_proba(X))
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(reloaded(model, tmp_path).fit(X, y).predict(X), expected)


def test_a_tie_in_cost_goes_to_the_first_class():
    X, y = [[0]] * 10, ["a"] * 3 + ["b"] * 7
    for costs in ([[0, 0.7], [0.3, 0]], [[0, 0], [0, 0]]):
        assert Tree(cost_matrix=costs).fit(X, y, [0.1] * 10).predict([[0]]) == ["a"]


def test_rules_charts_and_simplify_follow_the_costs():
    X, y = [[0]] * 10 + [[1]] * 10, [0] * 10 + [0] * 8 + [1] * 2
    assert Tree().fit(X, y).simplify().get_n_leaves() == 1
    model = Tree(cost_matrix={1: {0: 5}}).fit(X, y).simplify()
    assert [(rule.prediction, rule.confidence) for rule in model.to_rules()] == [(0, 1), (1, 0.2)]
    assert [node["prediction"] for node in model.to_dict()["nodes"]] == [0, 0, 1]
    assert model.explain([1]).prediction == 1
    assert "class: 1  [10 rows: 0 (8), 1 (2)]" in model.to_text()
    assert "costs less" in model.to_svg()


def test_the_out_of_bag_score_is_that_of_the_cheapest_labels():
    X, y, _, _ = loans()
    forest = rtree.RandomForestClassifier(30, oob_score=True, random_state=0, cost_matrix=COSTS).fit(X, y)
    assert forest.oob_score_ == np.mean(cheapest(forest, forest.oob_decision_function_) == y)
    assert_array_equal(forest[0].predict(X), cheapest(forest, forest[0].predict_proba(X)))


def test_only_a_file_that_an_older_reader_would_misread_has_the_new_version():
    X, y, _, _ = loans()

    def version(model):
        return int.from_bytes(model.to_bytes()[12:16], "little")

    plain = Tree(max_depth=3, forced_splits={"feature": "job"}, cv_metric="brier").fit(X, y)
    assert [version(each) for each in (plain, plain.refit(X, y), plain.refit(X[:2], y[:2]))] == [1, 1, 2]
    assert version(Tree(cost_matrix=COSTS).fit(X, y)) == 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"Lost": {"paid": 2}}, "names 'Lost'.*Did you mean 'lost'"),
        ({"lost": {1: 2}}, "names 1, which is not one of the classes"),
        ({"lost": 5}, "has 5 for 'lost'"),
        ({"lost": {"paid": -1}}, r"cost_matrix\['lost'\]\['paid'\] must be a finite number.*-1"),
        ({"lost": {"paid": "2"}}, "got '2'"),
        (np.where(MATRIX == 9, np.inf, MATRIX), r"cost_matrix\[1\]\[2\].*inf"),
        (np.where(MATRIX == 9, np.nan, MATRIX), r"cost_matrix\[1\]\[2\].*nan"),
        ([[0, 1], [1, 0]], "each of the 3 classes"),
        ([[0, 1, 1], [1, 0], [1, 1, 0]], "square"),
        ("balanced", "square"),
    ],
)
def test_a_bad_matrix_is_named_and_leaves_the_model_as_it_was(given, message):
    X, y, _, _ = loans(60)
    model = Tree().fit(X, y)
    before = model.to_text()
    with pytest.raises(ValueError, match=message):
        model.set_params(cost_matrix=given).fit(X, y)
    assert model.to_text() == before


def test_several_targets_are_refused():
    with pytest.raises(ValueError, match="cost_matrix does not support several targets"):
        Tree(cost_matrix={}).fit([[0], [1]], [[0, 1], [1, 0]])


def losses(metric, model, X, y):
    truth = y[:, None] == model.classes_
    if metric == "brier":
        return np.square(model.predict_proba(X) - truth).sum(axis=1)
    return MATRIX[truth.argmax(axis=1), np.searchsorted(model.classes_, model.predict(X))]


@every_policy
@weighted_or_not
@pytest.mark.parametrize("metric", ["error", "brier"])
def test_cross_validation_matches_fitting_each_fold_at_each_alpha(missing, is_weighted, metric):
    X, y, _, weights = loans(240, is_weighted=is_weighted)
    folds = list(KFold(3).split(X))
    plain = Tree(max_depth=3, missing=missing, cost_matrix=COSTS)
    model = clone(plain).set_params(ccp_alpha="cv", cv=folds, cv_metric=metric).fit(X, y, weights)
    weights = np.ones(len(y)) if weights is None else weights
    alphas, expected = model.cv_table_["alpha"], []
    for alpha in [*np.sqrt(alphas[:-1] * alphas[1:]), 10.0]:
        each = np.empty(len(y))
        for train, test in folds:
            fold = clone(plain).set_params(ccp_alpha=alpha).fit(X.iloc[train], y[train], weights[train])
            each[test] = losses(metric, fold, X.iloc[test], y[test])
        expected.append(np.average(each, weights=weights))
    assert_allclose(model.cv_table_["cv_error"], expected)
    assert model.ccp_alpha_ == alphas[np.isclose(expected, min(expected), rtol=1e-12)][-1]


@pytest.mark.parametrize("missing", ["separate", "surrogate"])
@pytest.mark.parametrize("metric", ["error", "brier"])
def test_prune_keeps_the_subtree_of_least_loss(missing, metric):
    X, y, _, _ = loans()
    X_val, y_val, _, weights = loans(seed=1, is_weighted=True)
    model = Tree(max_depth=3, missing=missing, cost_matrix=COSTS).fit(X, y)
    nodes = model.to_dict()["nodes"]

    def cuts(id):
        if not nodes[id]["children"]:
            return [[]]
        first, second = map(cuts, nodes[id]["children"])
        return [[id], *(left + right for left in first for right in second)]

    def loss(tree):
        return np.average(losses(metric, tree, X_val, y_val), weights=weights) + 0.004 * tree.get_n_leaves()

    pruned = model.prune(X_val, y_val, 0.004, weights, metric=metric)
    assert 1 < pruned.get_n_leaves() < model.get_n_leaves()
    assert loss(pruned) == pytest.approx(min(loss(model.collapse(cut)) for cut in cuts(0)))


def test_pruning_by_error_warns_when_it_cannot_see_a_rare_class():
    X, y = [[0]] * 200 + [[1]] * 200, [0] * 360 + [1] * 40
    with pytest.warns(rtree.DataWarning, match="cv_metric='brier'"):
        assert Tree(ccp_alpha="cv").fit(X, y).get_n_leaves() == 1
    with pytest.warns(rtree.DataWarning, match=" metric='brier'"):
        assert Tree().fit(X, y).prune(X, y).get_n_leaves() == 1
    model = Tree(ccp_alpha="cv", cv_metric="brier").fit(X, y)
    assert model.prune(X, y, metric="brier").get_n_leaves() == 2
    assert model.cv_table_["cv_error"][0] == pytest.approx(0.08, abs=0.002)  # halved, for two classes
    with pytest.raises(ValueError, match="cv_metric must be one of 'error', 'brier'"):
        Tree(cv_metric="auc").fit(X, y)
    with pytest.raises(ValueError, match="metric must be one of"):
        model.prune(X, y, metric="auc")


@every_classifier
@weighted_or_not
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_figures_of_evaluate_are_scikit_learns(plain, is_weighted, n_classes):
    (X, y, _, _), (X_new, y_new, _, weights) = loans(), loans(seed=1, is_weighted=is_weighted)
    if n_classes == 2:
        y, y_new = (np.where(each == "paid", "paid", "late") for each in (y, y_new))
    model = clone(plain).set_params(handle_unknown="ignore").fit(X, y)
    report, shares = model.evaluate(X_new, y_new, weights), model.predict_proba(X_new)
    areas = [
        metrics.roc_auc_score(y_new == label, scores, sample_weight=weights)
        for label, scores in zip(model.classes_, shares.T, strict=True)
    ]
    assert report.roc_auc == pytest.approx(areas[1] if n_classes == 2 else np.mean(areas))
    assert report.log_loss == pytest.approx(metrics.log_loss(y_new, shares, sample_weight=weights))
    assert report.brier == pytest.approx(metrics.brier_score_loss(y_new, shares, sample_weight=weights))
    assert report.cost == pytest.approx(1 - model.score(X_new, y_new, weights))
    assert f"ROC AUC {report.roc_auc:.4f}" in str(report)
    if n_classes == 3:
        model.set_params(cost_matrix=COSTS).fit(X, y)
        expected = np.average(losses("error", model, X_new, y_new), weights=weights)
        assert model.evaluate(X_new, y_new, weights).cost == pytest.approx(expected)


def test_figures_on_one_class_or_a_new_one():
    model = Tree(cost_matrix=[[0, 4], [6, 0]]).fit([[0], [1]], ["a", "b"])
    assert math.isnan(model.evaluate([[0], [1]], ["a", "a"]).roc_auc)
    report = model.evaluate([[0], [1]], ["new", "b"])
    assert (report.roc_auc, report.brier, report.cost) == (1, 0.5, 0.5)
    assert report.log_loss == pytest.approx(-math.log(np.finfo(float).eps) / 2)
