"""Out-of-bag figures against a direct computation."""

import numpy as np
import pytest
import rtree
from forests import both_forests, counts_of, frame, uneven_weights
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error, r2_score
from support import table
from tables import both_splits, every_policy, outputs

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor


def direct(forest, each_tree):
    """From each tree's answers for all rows."""
    each_tree = np.array(each_tree)
    is_out = counts_of(forest, each_tree.shape[1]) == 0
    return np.array([each_tree[trees, row].mean(axis=0) for row, trees in enumerate(is_out.T)])


@both_forests
@both_splits
@every_policy
def test_each_row_is_scored_by_the_trees_that_did_not_draw_it(kind, split, missing):
    X, y = frame(100)
    forest = kind(
        25, oob_score=True, max_samples=60, categorical_split=split, missing=missing, random_state=0
    )
    weights = uneven_weights(len(y))
    forest.fit(X, y, weights)
    kept, y = weights > 0, np.asarray(y)
    expected = direct(forest, [outputs(tree, X) for tree in forest])
    if kind is Classifier:
        assert_allclose(forest.oob_decision_function_, expected, atol=1e-12)
        assert forest.oob_score_ == accuracy_score(
            y[kept], forest.oob_decision_function_[kept].argmax(axis=1)
        )
    else:
        assert_allclose(forest.oob_prediction_, expected, atol=1e-12)
        assert forest.oob_score_ == pytest.approx(r2_score(y[kept], expected[kept]))


def test_several_targets_have_scikit_learns_shapes():
    X, y = table(100)
    Y = np.column_stack([y, X[:, 0] > 0])
    numbers = Regressor(30, oob_score=True, random_state=0).fit(X, Y)
    expected = direct(numbers, [tree.predict(X) for tree in numbers])
    assert_allclose(numbers.oob_prediction_, expected)
    assert numbers.oob_score_ == pytest.approx(r2_score(Y, expected))

    classes = Classifier(30, oob_score=True, random_state=0).fit(X, Y)
    shares = classes.oob_decision_function_
    assert shares.shape == (100, 3, 2)
    for target, n_classes in enumerate([3, 2]):
        expected = direct(classes, [tree.predict_proba(X)[target] for tree in classes])
        assert_allclose(shares[:, :n_classes, target], expected)
    assert classes.oob_score_ == (shares.argmax(axis=1) == Y).all(axis=1).mean()


def test_huge_targets_do_not_overflow():
    X, y = table(100)
    small, huge = (Regressor(30, oob_score=True, random_state=0).fit(X, y * unit) for unit in (1, 2.0**1022))
    assert_allclose(huge.oob_prediction_, small.oob_prediction_ * 2.0**1022)
    assert huge.oob_score_ == pytest.approx(small.oob_score_)


def test_a_function_replaces_the_score():
    X, y = table(100, n_targets=2)
    classes = Classifier(30, oob_score=f1_score, random_state=0).fit(X, np.array(["no", "yes"])[y])
    assert classes.oob_score_ == f1_score(y, classes.oob_decision_function_.argmax(axis=1))
    numbers = Regressor(30, oob_score=mean_absolute_error, random_state=0).fit(X, y)
    assert numbers.oob_score_ == mean_absolute_error(y, numbers.oob_prediction_)


@pytest.mark.parametrize(
    ("metric", "error"), [(lambda *_: 1 / 0, ZeroDivisionError), (lambda *_: "good", TypeError)]
)
def test_a_function_that_fails_leaves_the_earlier_fit(metric, error):
    X, y = table(100)
    forest = Regressor(30, oob_score=True, random_state=0).fit(X, y)
    before = forest.to_bytes()
    with pytest.raises(error):
        forest.set_params(oob_score=metric).fit(X, -y)
    assert forest.to_bytes() == before


def test_rows_that_every_tree_drew_get_zeros_and_a_warning():
    X, y = table(100)
    with pytest.warns(rtree.DataWarning, match="do not have OOB scores"):
        forest = Classifier(2, oob_score=True, random_state=0).fit(X, y)
    assert_array_equal(forest.oob_decision_function_.any(axis=1), ~counts_of(forest, 100).all(axis=0))


def test_rows_without_a_prediction_are_not_scored():
    X = np.random.default_rng(0).normal(size=(1000, 1))
    y = 1000 + X[:, 0]
    with pytest.warns(rtree.DataWarning, match="leaves them out. Use more trees"):
        forest = Regressor(10, oob_score=True, random_state=0).fit(X, y)
        counted = Regressor(10, oob_score=lambda y, _: len(y), random_state=0).fit(X, y)
    has_one = ~counts_of(forest, 1000).all(axis=0)
    assert forest.oob_score_ == pytest.approx(r2_score(y[has_one], forest.oob_prediction_[has_one]))
    assert forest.oob_score_ > 0.99
    assert counted.oob_score_ == has_one.sum() < 1000


@pytest.mark.filterwarnings("error")
def test_rows_of_no_weight_are_not_scored():
    X = np.arange(200.0).reshape(-1, 1)
    weights = np.arange(200) % 4 > 0
    forest = Regressor(50, oob_score=True, random_state=0).fit(X, np.where(weights, X[:, 0], -999), weights)
    assert forest.oob_score_ > 0.99


@pytest.mark.parametrize(
    ("class_weight", "words"),
    [
        ({"rare": 0}, "the class 'rare', whose rows have no weight"),
        ("balanced", "every row of the class 'rare'"),
    ],
)
def test_a_class_that_the_score_leaves_out_is_named(class_weight, words):
    y = np.array(["low"] * 150 + ["high"] * 150 + ["rare"] * 3)
    X = np.unique(y, return_inverse=True)[1].reshape(-1, 1)
    with pytest.warns(rtree.DataWarning, match=words) as caught:
        forest = Classifier(50, oob_score=True, class_weight=class_weight, random_state=0).fit(X, y)
    assert not any("more trees" in str(each.message) for each in caught)
    assert forest.oob_score_ == 1


def test_the_score_of_no_rows_is_nan(tmp_path):
    with pytest.warns(rtree.DataWarning, match="no row left"):
        forest = Regressor(3, oob_score=True).fit([[0], [1]], [0, 1], [1, 0])
    forest.save(tmp_path / "forest")
    assert np.isnan(rtree.load(tmp_path / "forest").oob_score_)


def test_a_fit_without_the_score_drops_the_old_one():
    X, y = table(100)
    forest = Regressor(30, oob_score=True, warm_start=True, random_state=0).fit(X, y)
    forest.set_params(n_estimators=31, oob_score=False).fit(X, y)
    assert not hasattr(forest, "oob_score_")
    assert not hasattr(forest, "oob_prediction_")
