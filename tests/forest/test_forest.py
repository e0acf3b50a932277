"""A forest is its trees: each is a single tree on its sample, and together they give their mean."""

import numpy as np
import pytest
import rtree
import scipy.sparse
import sklearn.ensemble
from forests import both_forests, counts_of, frame, uneven_weights
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_mentions, table
from tables import assert_same_nodes, both_splits, every_policy, nodes, outputs

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor
DRAWN = "A bootstrap of weighted rows is not one of repeated rows."


@parametrize_with_checks(
    [Classifier(5), Regressor(5)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": DRAWN for form in ("dense", "sparse")
    },
)
def test_check_estimator(estimator, check):
    check(estimator)


@both_forests
def test_it_has_scikit_learns_parameters_and_defaults(kind):
    theirs = getattr(sklearn.ensemble, kind.__name__)().get_params()
    theirs["categorical_features"] = "from_dtype"
    assert kind().get_params().items() >= theirs.items()


def assert_trees_are_single_trees(forest, X, y, weights):
    for tree, row_weights in zip(forest.estimators_, weights, strict=True):
        assert tree.get_n_leaves() > 2
        assert_same_nodes(nodes(tree), nodes(clone(tree).fit(X, y, row_weights)))


@both_forests
@both_splits
@every_policy
@pytest.mark.parametrize("n_trees", [2, 8], ids=["threads within a tree", "a tree a thread"])
def test_each_tree_is_a_single_tree_on_its_counts(kind, split, missing, n_trees):
    X, y = frame(120)
    params = {"max_features": None, "max_depth": 5, "categorical_split": split, "missing": missing}
    forest = kind(n_trees, random_state=0, **params).fit(X, y)
    for tree in forest.estimators_:
        assert tree.get_params().items() >= params.items()
    assert_trees_are_single_trees(forest, X, y, counts_of(forest, len(y)))
    assert_allclose(outputs(forest, X), np.mean([outputs(tree, X) for tree in forest], axis=0), atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (Classifier, {"max_features": "sqrt"}),
        (Classifier, {"criterion": "entropy", "min_samples_leaf": 4}),
        (Classifier, {"criterion": "gain_ratio", "max_leaf_nodes": 9}),
        (Classifier, {"splitter": "random", "min_weight_fraction_leaf": 0.03}),
        (Classifier, {"ccp_alpha": 0.01, "max_samples": 90}),
        (Regressor, {"criterion": "absolute_error", "min_samples_split": 9}),
        (Regressor, {"criterion": "poisson", "min_impurity_decrease": 0.002}),
        (Regressor, {"monotonic_cst": [1, -1, 0, 0], "max_features": 0.5}),
    ],
    ids=str,
)
def test_a_tree_is_grown_again_from_its_own_parameters(kind, params):
    X, y = frame()
    forest = kind(3, random_state=0, **params).fit(X, y, uneven_weights(len(y)))
    assert_trees_are_single_trees(forest, X, y, counts_of(forest, len(y)))


@both_forests
def test_without_a_bootstrap_the_weights_go_to_the_trees(kind):
    X, y = frame()
    weights = uneven_weights(len(y))
    forest = kind(2, bootstrap=False, random_state=0).fit(X, y, weights)
    assert_array_equal(forest.estimators_samples_, [np.arange(len(y))] * 2)
    assert_trees_are_single_trees(forest, X, y, [weights] * 2)


def test_a_share_of_the_rows_is_of_the_whole_table():
    X, y = table(200)
    by_share, by_count = (Regressor(3, min_samples_leaf=n, random_state=0).fit(X, y) for n in (0.05, 10))
    assert_array_equal(by_share.apply(X), by_count.apply(X))


def test_rows_are_drawn_in_proportion_to_sample_and_class_weights():
    X, y, weights = np.zeros((4, 1)), [0, 0, 1, 1], [0, 1, 1, 2]
    forest = Classifier(2, max_samples=20_000, class_weight={0: 1, 1: 3}, random_state=0).fit(X, y, weights)
    counts = counts_of(forest, 4)
    assert not counts[:, 0].any()
    assert_allclose(counts / 20_000, [[0, 0.1, 0.3, 0.6]] * 2, atol=0.015)


def test_balanced_evens_out_the_draws():
    X, y = np.zeros((100, 1)), np.arange(100) < 10
    forest = Classifier(1, max_samples=20_000, class_weight="balanced", random_state=0)
    (rows,) = forest.fit(X, y, np.where(y, 5, 1)).estimators_samples_
    assert y[rows].mean() == pytest.approx(0.5, abs=0.015)


def test_balanced_subsample_evens_out_each_sample():
    X, y = frame(n_targets=5)
    y = np.minimum(y, 2)
    forest = Classifier(3, class_weight="balanced_subsample", random_state=0).fit(X, y)
    assert_array_equal(
        forest.estimators_samples_, Classifier(3, random_state=0).fit(X, y).estimators_samples_
    )
    factors = [compute_sample_weight("balanced", y, indices=rows) for rows in forest.estimators_samples_]
    assert_trees_are_single_trees(forest, X, y, counts_of(forest, len(y)) * factors)
    forest.set_params(bootstrap=False).fit(X, y)
    assert_trees_are_single_trees(forest, X, y, [compute_sample_weight("balanced", y)] * 3)


@pytest.mark.parametrize(
    ("max_samples", "weight", "n_draws"),
    [(None, 3, 200), (1, None, 1), (500, 3, 500), (0.25, None, 50), (1.5, None, 300), (0.5, 3, 300)],
)
def test_max_samples_counts_draws(max_samples, weight, n_draws):
    forest = Regressor(1, max_samples=max_samples).fit(*table(200), weight)
    assert len(forest.estimators_samples_[0]) == n_draws
    assert forest[0].tree_.weighted_n_node_samples[0] == n_draws


def test_a_share_of_tiny_weights_warns():
    with pytest.warns(rtree.DataWarning, match="max_samples"):
        Regressor(1, max_samples=0.5).fit(*table(200), 0.005)


def test_later_changes_to_the_weights_do_not_reach_the_forest():
    X, y = table(100)
    weights = uneven_weights(100)
    forest = Regressor(2).fit(X, y, weights)
    before = forest.estimators_samples_
    weights[:] = 1
    assert_array_equal(forest.estimators_samples_, before)


def test_a_poisson_sample_of_zeros_alone_predicts_zero():
    forest = Regressor(20, criterion="poisson", random_state=0).fit([[0], [1], [2]], [0, 0, 4])
    missed = counts_of(forest, 3)[:, 2] == 0
    assert missed.any()
    assert_array_equal([tree.predict([[2]])[0] == 0 for tree in forest], missed)


def test_the_mean_of_huge_targets_is_finite():
    X, y = [[0], [1]], [1e308, 1.5e308]
    forest = Regressor(2, bootstrap=False).fit(X, y)
    assert_allclose(forest.predict(X), y)
    assert forest.predictor().predict_one([0]) == pytest.approx(1e308)


@both_forests
def test_the_seed_decides_the_forest(kind):
    X, y = table(100)
    first, again, other, fresh, fresher = (
        kind(3, random_state=seed).fit(X, y).apply(X) for seed in (1, 1, 2, None, None)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(fresh, fresher)
    assert not np.array_equal(first[:, 0], first[:, 1])


@both_forests
@every_policy
@pytest.mark.parametrize("n_trees", [2, 9])
def test_n_jobs_never_changes_a_byte(kind, missing, n_trees):
    X, y = frame(3000)
    if kind is Regressor:  # sums of these round, so the order of addition shows
        y = y + np.random.default_rng(0).normal(size=len(y))
    forest = kind(n_trees, max_depth=7, missing=missing, random_state=0, n_jobs=1).fit(X, y)
    for n_jobs in (3, -1):
        other = clone(forest).set_params(n_jobs=n_jobs).fit(X, y)
        assert other.to_bytes() == forest.to_bytes()
        assert_array_equal(outputs(other, X), outputs(forest, X))


@both_forests
def test_the_structure_is_that_of_the_trees(kind):
    X, y = frame()
    forest = kind(4, max_depth=4, random_state=0).fit(X, y)
    assert len(forest) == 4
    assert forest.estimators_[1] is forest[1]
    assert forest.estimator_.max_depth == 4
    assert_array_equal(forest.apply(X), np.transpose([tree.apply(X) for tree in forest]))
    paths, starts = forest.decision_path(X)
    assert starts[-1] == paths.shape[1]
    for index, tree in enumerate(forest):
        part = paths[:, starts[index] : starts[index + 1]]
        assert_array_equal(part.toarray(), tree.decision_path(X).toarray())
    assert_allclose(forest.feature_importances_, np.mean([t.feature_importances_ for t in forest], axis=0))


def test_labels_and_reports_follow_the_probabilities():
    X, y = frame()
    words = np.array(["low", "middle", "high"])[y]
    forest = Classifier(5, max_depth=3, random_state=0).fit(X, words)
    assert_array_equal(forest.predict(X), forest.classes_[forest.predict_proba(X).argmax(axis=1)])
    assert set(forest[0].predict(X)) <= set(words)
    assert forest.evaluate(X, words).accuracy == accuracy_score(words, forest.predict(X))
    numbers = Regressor(5, random_state=0).fit(X, y)
    assert numbers.evaluate(X, y).r2 == pytest.approx(r2_score(y, numbers.predict(X)))


@both_forests
def test_it_is_as_accurate_as_scikit_learns(kind):
    X, y = table(1600, n_targets=4)
    ours, theirs = (
        each(40, random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:])
        for each in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert ours == pytest.approx(theirs, abs=0.03)


@both_forests
@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_sparse_input_gives_the_dense_forest(kind, form):
    X, y = table(150)
    X[np.abs(X) < 0.8] = 0
    forest = kind(25, oob_score=True, categorical_features=[1], random_state=0)
    assert clone(forest).fit(form(X), y).to_bytes() == forest.fit(X, y).to_bytes()
    assert_array_equal(forest.apply(form(X)), forest.apply(X))


@both_forests
def test_several_targets_give_the_mean_of_the_trees(kind):
    X, y = table(150)
    Y = np.column_stack([y, X[:, 0] > 0])
    forest = kind(4, max_depth=4, random_state=0).fit(X, Y)
    singles = [clone(tree).fit(X, Y, n) for tree, n in zip(forest, counts_of(forest, 150), strict=True)]

    def flat(model):
        return np.hstack(model.predict_proba(X)) if kind is Classifier else model.predict(X)

    assert forest.predict(X).shape == Y.shape
    assert_allclose(flat(forest), np.mean(list(map(flat, singles)), axis=0), atol=1e-12)
    with pytest.raises(ValueError, match="several targets"):
        forest.to_onnx()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("n_estimators", 2.0),
        ("bootstrap", "yes"),
        ("oob_score", "accuracy"),
        ("warm_start", None),
        ("verbose", -1),
        ("ccp_alpha", "cv"),
        ("class_weight", "even"),
        ("max_samples", 0),
        ("max_samples", True),
        ("max_samples", float("nan")),
        ("max_samples", 1e30),
        ("max_samples", 2**31),
        ("random_state", -1),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_earlier_fit(name, value):
    X, y = table(50)
    forest = Classifier(2).fit(X, y)
    before = forest.predict_proba(X)
    with pytest.raises(ValueError) as caught:
        forest.set_params(**{name: value}).fit(X, y + 1)
    assert_mentions(caught.value, name, value)
    assert_array_equal(forest.predict_proba(X), before)


@pytest.mark.parametrize("params", [{"oob_score": True}, {"max_samples": 10}], ids=str)
def test_what_needs_a_bootstrap_is_refused_without(params):
    with pytest.raises(ValueError) as caught:
        Regressor(2, bootstrap=False, **params).fit(*table(50))
    assert_mentions(caught.value, "bootstrap", *params)


@pytest.mark.parametrize("name", ["estimator_", "estimators_", "estimators_samples_", "oob_score_"])
def test_an_unfitted_forest_has_no_results(name):
    assert Classifier()
    assert not hasattr(Classifier(), name)
