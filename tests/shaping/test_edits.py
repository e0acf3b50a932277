"""`candidate_splits`, `resplit`, `refit` and `round_thresholds`."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from shaping_cases import (
    GRADES,
    POLICIES,
    assert_statistics_are_of,
    divide,
    every_policy,
    loans,
    reloaded,
    splits_of,
    weighted_or_not,
)
from sklearn.base import clone

Tree, Regressor = rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor
TREES = [
    *(
        kind(missing=missing, categorical_split=split, max_depth=4, ordinal_features={"grade": GRADES})
        for kind in (Tree, Regressor)
        for missing in POLICIES
        for split in ("subset", "multiway")
    ),
    rtree.C45Classifier(min_samples_leaf=8),
    rtree.ID3Classifier(max_depth=2),
]

every_tree = pytest.mark.parametrize("plain", TREES, ids=repr)


def table_for(model, *arguments, **options):
    X, labels, numbers, weights = loans(*arguments, **options)
    X = X[["grade", "job"]] if isinstance(model, rtree.ID3Classifier) else X
    return X, labels if hasattr(model, "predict_proba") else numbers, weights


@every_tree
@weighted_or_not
@pytest.mark.parametrize("n_rows", [6, 300])
def test_refit_keeps_the_splits_and_takes_the_statistics_of_the_new_rows(
    plain, is_weighted, n_rows, tmp_path
):
    model = clone(plain).set_params(handle_unknown="ignore").fit(*table_for(plain))
    before = model.to_bytes()
    X, y, weights = table_for(plain, n_rows, seed=1, is_weighted=is_weighted)
    X.loc[::7, "job"] = "unseen"
    refitted = reloaded(model.refit(X, y, weights), tmp_path)
    assert model.to_bytes() == before and splits_of(refitted) == splits_of(model)
    assert_statistics_are_of(refitted, X, y, weights)

    others = table_for(plain, 100, seed=2)[0]
    values = np.array([node["value"] for node in refitted.to_dict()["nodes"]])
    predict = getattr(refitted, "predict_proba", refitted.predict)
    assert_allclose(predict(others), divide(refitted, others)[1].T @ values, atol=1e-12)
    assert np.isfinite(refitted.feature_importances_).all()
    assert "nan" not in refitted.to_text() + refitted.to_dot() + str(refitted.to_rules())


@pytest.mark.parametrize(
    "model",
    [
        Tree(class_weight="balanced", max_depth=4),
        Tree(class_weight={True: 3}, monotonic_cst={"age": 1, "income": -1}, max_depth=5),
        Regressor(monotonic_cst={"age": 1, "income": -1}, max_depth=5, missing="surrogate"),
        Regressor(criterion="absolute_error", max_depth=4),
        Regressor(criterion="poisson", max_depth=4),
    ],
    ids=repr,
)
def test_refit_on_the_training_rows_changes_nothing(model):
    X, labels, numbers, weights = loans(is_weighted=True)
    y = labels == "paid" if isinstance(model, Tree) else np.exp(numbers)
    refitted = model.fit(X, y, weights).refit(X, y, weights)
    for name in ("value", "impurity", "weighted_n_node_samples", "n_node_samples"):
        assert_allclose(getattr(refitted.tree_, name), getattr(model.tree_, name), atol=1e-12)


def test_refit_keeps_a_constraint_that_the_new_rows_break():
    X = np.arange(8.0).reshape(-1, 1)
    predictions = Regressor(monotonic_cst=[1]).fit(X, X[:, 0]).refit(X, [3, 1, 4, 1, 5, 9, 2, 6]).predict(X)
    assert (np.diff(predictions) >= 0).all() and np.ptp(predictions) > 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csc_array])
def test_edits_take_arrays_sparse_tables_and_several_targets(form):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (80, 3)).astype(float), rng.normal(size=(80, 2))
    model = Regressor(max_depth=3, categorical_features=[2]).fit(form(X), y)
    assert_allclose(model.refit(form(X), 2 * y).predict(X), 2 * model.predict(X))
    forced = clone(model).set_params(forced_splits={"feature": 1, "threshold": 0}).fit(X, y)
    assert_allclose(model.resplit(form(X), y, 0, 1, threshold=0).predict(X), forced.predict(X))


@every_policy
@weighted_or_not
@pytest.mark.parametrize(
    "split",
    [{"feature": "age", "threshold": 40}, {"feature": "job", "levels": ["none"]}, {"feature": "grade"}],
)
def test_resplit_is_a_fit_with_the_splits_above_forced(missing, is_weighted, split, tmp_path):
    X, y, _, weights = loans(is_weighted=is_weighted)
    root = {"feature": "income", "threshold": 100, "children": [None, {"feature": "income"}]}
    model = Tree(missing=missing, max_depth=4, min_samples_leaf=5, ccp_alpha=0.003, forced_splits=root)
    second = model.fit(X, y, weights).to_dict()["nodes"][0]["children"][1]
    edited = reloaded(model.resplit(X, y, second, **split, sample_weight=weights), tmp_path)
    forced = clone(model).set_params(forced_splits=root | {"children": [None, split]}).fit(X, y, weights)
    assert splits_of(edited) == splits_of(forced) != splits_of(model)
    assert_statistics_are_of(edited, X, y, weights)


@every_policy
def test_resplit_of_a_leaf_on_new_rows_keeps_every_other_split(missing):
    model = Tree(missing=missing, max_depth=2, handle_unknown="ignore").fit(*loans()[:2])
    X, y, _, _ = loans(seed=1)
    X.loc[::9, "job"] = "unseen"
    edited = model.resplit(X, y, 6, "job")
    assert splits_of(edited)[:6] == splits_of(model)[:6] and edited.get_n_leaves() == 5
    assert_statistics_are_of(edited, X, y)


def test_resplit_keeps_the_whole_tree_within_its_leaves():
    X, y, _, _ = loans()
    assert Tree(max_leaf_nodes=9).fit(X, y).resplit(X, y, 1, "age").get_n_leaves() == 9


@every_tree
@weighted_or_not
def test_each_candidate_is_the_stump_of_its_column(plain, is_weighted):
    X, y, weights = table_for(plain, is_weighted=is_weighted)
    model = clone(plain).fit(X, y, weights)
    is_cart = hasattr(model, "resplit")
    for node in (0, 1) if is_cart and model.missing != "fractional" else (0,):
        found = model.candidate_splits(X, y, node, sample_weight=weights)
        assert list(found) == ["feature", "rule", "gain"] and (np.diff(found["gain"]) <= 0).all()
        own = model.to_dict()["nodes"][node]
        assert found["gain"][found["feature"] == own["rule"]["feature"]] == pytest.approx([own["gain"]])
        rows = divide(model, X)[0][node] > 0
        for feature, rule, gain in zip(*found.values(), strict=True) if is_cart else ():
            stump = clone(plain).set_params(max_depth=1, forced_splits={"feature": feature})
            stump.fit(X[rows], y[rows], weights[rows] if is_weighted else None)
            root = stump.to_dict()["nodes"][0]
            assert gain == pytest.approx(root["gain"])
            if root["rule"]["kind"] == "multiway":
                assert all(level in rule for (level,) in filter(None, root["rule"]["levels"]))
            elif node == 0:
                assert stump.to_text().removeprefix("|--- ").startswith(rule.removesuffix(" or missing"))


def test_a_column_that_cannot_split_is_no_candidate():
    X, y = pd.DataFrame({"flat": 1, "rare": [1, 0, 0, 0], "n": [1, 2, 3, 4]}), [0, 0, 1, 1]
    model = Tree(min_samples_leaf=2, max_depth=1, max_features=1, splitter="random", random_state=0).fit(X, y)
    found = model.candidate_splits(X, y)
    assert [each.tolist() for each in found.values()] == [["n"], ["n <= 2.5 or missing"], [0.5]]
    assert not model.candidate_splits(X[:1], y[:1])["gain"].size


@every_tree
def test_rounding_moves_no_training_row(plain, tmp_path):
    X, y, _ = table_for(plain)
    model = clone(plain).fit(X, y)
    rounded = reloaded(model.round_thresholds(), tmp_path)
    assert_array_equal(divide(rounded, X)[0], divide(model, X)[0])
    assert [split[2] for split in splits_of(rounded)] == [split[2] for split in splits_of(model)]
    assert rounded.round_thresholds().to_dict() == rounded.to_dict()


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (98.7, 104.1, "x <= 100 "),
        (1220, 1250, "x <= 1240 "),
        (0.1, 0.7, "x <= 0.4 "),
        (-3, 8, "x <= 0 "),
        (1, 2, "x <= 1.5 "),
        (datetime(2024, 1, 1, 9), datetime(2024, 1, 2, 11), "x <= 2024-01-02 "),
        (datetime(2024, 1, 1, 9, 10), datetime(2024, 1, 1, 10, 20), "x <= 2024-01-01 10:00:00 "),
    ],
)
def test_a_threshold_moves_to_the_shortest_number(low, high, expected):
    assert expected in Tree().fit([{"x": low}, {"x": high}], [0, 1]).round_thresholds().to_text()


def test_forced_and_refitted_thresholds_stay(tmp_path):
    X, y = [[1.0], [999.0]], [0, 1]
    forced = Tree(forced_splits={"feature": 0, "threshold": 123.456}).fit(X, y)
    assert forced.round_thresholds().tree_.threshold[0] == 123.456
    refitted = reloaded(Tree().fit([[1.0], [246.0]], y).refit(X, y), tmp_path)
    assert refitted.round_thresholds().tree_.threshold[0] == 123.5


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model, X, y: model.resplit(X, y, 99, "age"), "node must be a node id, from 0 to .*99"),
        (lambda model, X, y: model.candidate_splits(X, y, -1), "node must be a node id"),
        (lambda model, X, y: model.resplit(X, y, 0, "Age"), "resplit names 'Age'"),
        (lambda model, X, y: model.resplit(X, y, 0, "job", threshold=1), "is categorical"),
        (lambda model, X, y: model.resplit(X, y, 0, "age", threshold=0), "without rows"),
        (
            lambda model, X, y: model.resplit(X[model.apply(X) > 1], y[model.apply(X) > 1], 1, 0),
            "No row reaches",
        ),
        (lambda model, X, y: model.refit(X, np.char.upper(y)), "new classes 'LATE'"),
        (lambda model, X, y: model.refit(X[:0], y[:0]), "no rows"),
        (lambda model, X, y: model.refit(X.mask(X == "none"), y), "missing"),
        (lambda model, X, y: model.candidate_splits(X.assign(job="new"), y), "'job'.*multiway"),
    ],
)
def test_a_bad_edit_is_named_and_leaves_the_model_as_it_was(edit, message):
    X, y, _, _ = loans(missing_share=0)
    model = Tree(max_depth=1, categorical_split="multiway", missing="error", handle_unknown="ignore").fit(
        X, y
    )
    before = model.to_bytes()
    with pytest.raises(ValueError, match=message):
        edit(model, X, y)
    assert model.to_bytes() == before
