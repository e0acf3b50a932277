"""Choosing alpha by cross-validation, against refitting each fold at each alpha."""

import pickle

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from pruning_cases import TEXT, every_criterion, samples
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, StratifiedKFold, TimeSeriesSplit
from sklearn.utils.class_weight import compute_sample_weight
from support import assert_mentions, assert_same_tree, both_estimators, chain, column, make, table
from tables import both_splits, estimator, every_policy, mixed_frame, nodes


def table_by_refitting(model, X, y, weights, folds):
    X, y = np.array(X, object), np.array(y)
    weights = np.ones(len(y)) if weights is None else np.array(weights, float)
    model = clone(model)
    path = model.cost_complexity_pruning_path(X, y, weights)
    roots = np.sqrt(path.ccp_alphas)
    errors, margins = [], []
    for alpha in [*roots[:-1] * roots[1:], 1e300]:
        losses = []
        for train, test in folds:
            fold = model.set_params(ccp_alpha=alpha).fit(X[train], y[train], weights[train])
            found = fold.predict(X[test])
            losses.extend(found != y[test] if hasattr(fold, "classes_") else (found - y[test]) ** 2)
        held_out = np.concatenate([weights[test] for _, test in folds])
        errors.append(np.average(losses, weights=held_out))
        margins.append(np.linalg.norm(held_out * (np.array(losses) - errors[-1])) / held_out.sum())
    return {"alpha": path.ccp_alphas, "n_leaves": path.n_leaves, "cv_error": errors, "cv_se": margins}


def assert_same_table(actual, expected):
    assert list(actual) == list(expected)
    for name in expected:
        assert_allclose(actual[name], expected[name], rtol=1e-9, atol=1e-12, err_msg=name)


@every_criterion
@both_splits
@every_policy
@pytest.mark.parametrize("seed", range(2))
def test_table_and_choice_are_those_of_refitting(criterion, split, missing, seed):
    rows, _ = samples(seed, 60)
    folds = list(KFold(3, shuffle=True, random_state=seed).split(rows.y))
    params = {"categorical_features": TEXT, "handle_unknown": "ignore", "max_depth": 4}
    model = estimator(criterion, categorical_split=split, missing=missing, cv=folds, **params)
    expected = table_by_refitting(model, *rows, folds)
    errors = np.array(expected["cv_error"])
    best = np.flatnonzero(errors <= errors.min() + 1e-12)[-1]
    within = np.flatnonzero(errors <= errors[best] + expected["cv_se"][best] + 1e-12)[-1]
    for rule, chosen in (("cv", best), ("1se", within)):
        model.set_params(ccp_alpha=rule).fit(*rows)
        assert_same_table(model.cv_table_, expected)
        assert model.ccp_alpha_ == expected["alpha"][chosen]
        assert model.get_n_leaves() == expected["n_leaves"][chosen]
        assert nodes(model) == nodes(clone(model).set_params(ccp_alpha=model.ccp_alpha_).fit(*rows))


@both_estimators
@pytest.mark.parametrize(
    "splitter",
    [StratifiedKFold(4), ShuffleSplit(3, test_size=0.4, train_size=0.5, random_state=0), TimeSeriesSplit(3)],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_splitter_and_its_index_pairs_are_the_same(criterion, splitter):
    X, y = table(80)
    folds = list(splitter.split(X, y))
    expected = table_by_refitting(make(criterion), X, y, None, folds)
    as_lists = [(train.tolist(), test.tolist()) for train, test in folds]
    as_masks = [[np.isin(range(80), part) for part in fold] for fold in folds]
    for cv in (splitter, folds, iter(folds), as_lists, as_masks):
        assert_same_table(make(criterion, ccp_alpha="cv", cv=cv).fit(X, y).cv_table_, expected)


@both_estimators
def test_a_row_repeated_in_a_fold_counts_each_time(criterion):
    X, y = table(60)
    folds = [tuple(np.random.default_rng(seed).integers(60, size=(2, 90))) for seed in range(2)]
    model = make(criterion, ccp_alpha="cv", cv=folds)
    assert_same_table(model.fit(X, y).cv_table_, table_by_refitting(model, X, y, None, folds))


@both_estimators
@pytest.mark.parametrize(
    "params",
    [
        {"min_samples_leaf": 0.06},
        {"min_samples_split": 0.2},
        {"min_weight_fraction_leaf": 0.06},
        {"min_impurity_decrease": 0.01},
        {"max_leaf_nodes": 7},
        {"max_features": 2, "random_state": 5},
    ],
    ids=str,
)
def test_each_fold_is_grown_as_its_own_fit_would_be(criterion, params):
    X, y = table(90)
    folds = list(KFold(3).split(X))
    model = make(criterion, ccp_alpha="cv", cv=folds, **params)
    assert_same_table(model.fit(X, y).cv_table_, table_by_refitting(model, X, y, None, folds))


def test_the_standard_error_of_rates_weighted_by_exposure_is_that_of_resampling():
    """Brief exposures have wild rates and next to no weight, so they must not widen the error."""
    rng = np.random.default_rng(0)
    X, years = rng.random((4000, 1)), 10 ** rng.uniform(-2.5, 1, 4000)
    rates = rng.poisson(years * X[:, 0]) / years
    folds = list(KFold(5).split(X))
    model = make("squared_error", ccp_alpha="1se", cv=folds, max_depth=2).fit(X, rates, years)
    losses = np.concatenate(
        [(rates[test] - np.average(rates[train], weights=years[train])) ** 2 for train, test in folds]
    )
    resampled = [
        np.average(losses[rows], weights=years[rows]) for rows in rng.integers(4000, size=(500, 4000))
    ]
    assert model.cv_table_["cv_se"][-1] == pytest.approx(np.std(resampled), rel=0.15)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 1: 0.5}], ids=str)
def test_class_weights_come_from_all_rows_and_weigh_the_errors(class_weight):
    X, y = table(90, n_targets=4)
    y, folds = y > 0, list(KFold(3).split(X))
    expected = table_by_refitting(make("gini"), X, y, compute_sample_weight(class_weight, y), folds)
    model = make("gini", ccp_alpha="cv", cv=folds, class_weight=class_weight)
    assert_same_table(model.fit(X, y).cv_table_, expected)


@both_estimators
def test_more_folds_than_rows_leave_one_out(criterion):
    X, y = table(14)
    expected = table_by_refitting(make(criterion), X, y, None, list(LeaveOneOut().split(X)))
    assert_same_table(make(criterion, ccp_alpha="cv", cv=1000).fit(X, y).cv_table_, expected)


def test_folds_are_stratified():
    # Any fold with more of one class would leave the other as the majority, and do worse than a half.
    model = make("gini", ccp_alpha="cv").fit(column(range(100)), np.arange(100) % 2)
    assert model.cv_table_["cv_error"][-1] == pytest.approx(0.5)


@both_estimators
def test_folds_are_shuffled_by_random_state_and_none_is_seed_0(criterion):
    X, y = table()
    unset, zero, one = (
        make(criterion, ccp_alpha="cv", random_state=seed).fit(X, y).cv_table_["cv_error"]
        for seed in (None, 0, 1)
    )
    assert_array_equal(unset, zero)
    assert not np.array_equal(zero, one)


def test_a_class_with_fewer_rows_than_folds():
    X, y = column(range(41)), ["a"] * 20 + ["b"] * 20 + ["rare"]
    model = make("gini", ccp_alpha="cv").fit(X + 100 * (X >= 20), y)
    assert list(model.classes_) == ["a", "b", "rare"]
    assert model.cv_table_["cv_error"].min() == pytest.approx(1 / 41)
    assert model.predict_proba([[0]]).tolist() == [[1, 0, 0]]


@both_estimators
@pytest.mark.parametrize("n_rows", [1, 2, 30])
def test_a_constant_target_gives_one_leaf(criterion, n_rows):
    model = make(criterion, ccp_alpha="1se").fit(column(range(n_rows)), [7] * n_rows)
    assert_same_table(model.cv_table_, {"alpha": [0], "n_leaves": [1], "cv_error": [0], "cv_se": [0]})


@both_estimators
def test_rows_of_no_weight_are_as_if_absent(criterion):
    X, y = table()
    kept = np.arange(len(y)) % 4 > 0
    weighted = make(criterion, ccp_alpha="cv").fit(X, y, kept * 1e300)
    assert_same_table(weighted.cv_table_, make(criterion, ccp_alpha="cv").fit(X[kept], y[kept]).cv_table_)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_choice_does_not_depend_on_the_scale_of_the_target(scale):
    X, y = table(n_targets=20)
    plain, scaled = (make("squared_error", ccp_alpha="1se").fit(X, y * each) for each in (1, scale))
    assert plain.get_n_leaves() > 2
    assert_same_tree(scaled, plain, ["feature", "threshold"])


@both_estimators
@every_policy
def test_threads_change_nothing(criterion, missing):
    X, y = mixed_frame(4000, missing_share=0.05)
    params = {"ccp_alpha": "1se", "cv": 5, "missing": missing, "max_depth": 9}
    first, *others = (estimator(criterion, n_jobs=n_jobs, **params).fit(X, y) for n_jobs in (1, 2, 5))
    for other in others:
        assert other.to_bytes() == first.to_bytes()
        for name, expected in first.cv_table_.items():
            assert_array_equal(other.cv_table_[name], expected)


def test_a_chain_5000_deep():
    X, y = chain(5001)
    rows = np.arange(5001)
    model = make("gini", ccp_alpha="cv", cv=[(rows, rows)]).fit(X, y)
    assert model.get_depth() == 5000
    assert_allclose(model.cv_table_["cv_error"][[0, -1]], [0, 2500 / 5001])


def test_the_table_is_kept_by_a_pickle_and_a_file_but_not_by_a_plain_refit(tmp_path):
    X, y = table()
    model = make("gini", ccp_alpha="1se", cv=KFold(4)).fit(X, y)
    model.save(tmp_path / "model.rtree")
    for copy in (pickle.loads(pickle.dumps(model)), rtree.load(tmp_path / "model.rtree")):
        assert_same_table(copy.cv_table_, model.cv_table_)
        assert copy.ccp_alpha_ == model.ccp_alpha_ > 0
    assert not hasattr(model.set_params(ccp_alpha=0.01).fit(X, y), "cv_table_")


@pytest.mark.parametrize(
    "cv",
    [
        1,
        -3,
        2.5,
        "ten",
        None,
        [],
        [3],
        [([0, 1],)],
        [([0, 1], [20])],
        [([], [1])],
        [([0, 1], [])],
        [([0.5], [1])],
    ],
    ids=str,
)
def test_a_wrong_cv_is_refused_and_leaves_the_earlier_fit(cv):
    X, y = table(20)
    model = make("gini").fit(X, y)
    before = nodes(model)
    with pytest.raises((ValueError, TypeError)) as caught:
        model.set_params(ccp_alpha="cv", cv=cv).fit(X, y)
    assert_mentions(caught.value, "cv")
    assert nodes(model) == before


def test_a_fold_with_no_weight_to_train_on_is_refused():
    with pytest.raises(ValueError, match="weight"):
        make("gini", ccp_alpha="cv", cv=[([0], [1, 2])]).fit(column(range(3)), [0, 1, 0], [0, 1, 1])
