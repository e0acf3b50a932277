"""A forest as a Predictor, a file and a pickle."""

import pickle

import numpy as np
import pytest
import rtree
from forests import both_forests, frame, uneven_weights
from numpy.testing import assert_array_equal
from sklearn.metrics import max_error
from support import table
from tables import both_splits, every_policy, outputs
from test_model_file import edited, refusal, unpack

Classifier, Regressor = rtree.RandomForestClassifier, rtree.RandomForestRegressor


@both_forests
@both_splits
@every_policy
def test_one_row_gives_what_a_batch_does(kind, split, missing):
    X, y = frame(150)
    params = {"categorical_split": split, "missing": missing, "handle_unknown": "ignore", "random_state": 0}
    forest = kind(19, **params).fit(X[:100], y[:100])
    X.loc[140:, "x3"] = "unseen"
    predictor, rows = rtree.Predictor.from_bytes(forest.to_bytes()), X.to_dict("records")
    assert_array_equal(predictor.predict(X), forest.predict(X))
    assert list(map(predictor.predict_one, rows)) == forest.predict(X).tolist()
    if kind is Classifier:
        assert_array_equal(list(map(predictor.predict_proba_one, rows)), forest.predict_proba(X))


@both_forests
@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize("through", ["pickle", "file"])
def test_a_forest_comes_back_whole(kind, n_targets, through, tmp_path):
    X, y = frame(100)
    y = y if n_targets == 1 else np.column_stack([y, y > 0])
    forest = kind(25, oob_score=True, max_samples=50, random_state=0).fit(X, y, uneven_weights(100))
    forest.save(tmp_path / "forest.rtree")
    back = rtree.load(tmp_path / "forest.rtree") if through == "file" else pickle.loads(pickle.dumps(forest))
    assert type(back) is kind
    assert back.get_params() == forest.get_params()
    assert back.to_bytes() == forest.to_bytes()
    assert back[3].to_bytes() == forest[3].to_bytes()
    assert_array_equal(back.predict(X), forest.predict(X))
    values = "oob_decision_function_" if kind is Classifier else "oob_prediction_"
    for name in ("estimators_samples_", "feature_importances_", "oob_score_", values):
        assert_array_equal(getattr(back, name), getattr(forest, name), strict=True)


def test_a_scoring_function_is_saved_as_true_with_its_score(tmp_path):
    forest = Regressor(30, oob_score=max_error, random_state=0).fit(*table(50))
    forest.save(tmp_path / "forest.rtree")
    back = rtree.load(tmp_path / "forest.rtree")
    assert (back.oob_score, back.oob_score_) == (True, forest.oob_score_)


def test_one_of_the_trees_saves_as_a_tree(tmp_path):
    X, y = frame(100)
    tree = Classifier(2).fit(X, y)[1]
    tree.save(tmp_path / "tree.rtree")
    back = rtree.load(tmp_path / "tree.rtree")
    assert type(back) is rtree.DecisionTreeClassifier
    assert_array_equal(outputs(back, X), outputs(tree, X))


@pytest.fixture(scope="module")
def file():
    forest = Classifier(6, oob_score=True, max_samples=2, random_state=0)
    return forest.fit(*table(20), np.arange(20) + 1).to_bytes()


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["seeds", "values", 0], -1),
        (["seeds", "shape"], [2, 3]),
        (["batches", "values", 0], 5),
        (["batches", "values", 1], 21),
        (["batches", "values", 2], 2**40),
        (["batches", "values", 4], 0),
        (["batches", "shape"], [5]),
        (["weights", "values", 3], -1.0),
        (["weights", "values", 3], {"float": "nan"}),
        (["weights", "values"], [0.0] * 20),
        (["oob_values", "shape"], [3, 20]),
        (["oob_score"], {"dtype": "int64", "shape": [], "values": [1]}),
    ],
    ids=str,
)
def test_impossible_details_are_refused(file, path, value):
    assert "details" in refusal(edited(["description", "details", *path], value, file))


@pytest.mark.parametrize("name", ["seeds", "batches", "weights", "oob_score", "oob_values"])
def test_incomplete_details_are_refused(file, name):
    details = unpack(file)["description"]["details"]
    del details[name]
    assert "details" in refusal(edited(["description", "details"], details, file))


def test_a_forest_without_details_lacks_only_its_samples(file, tmp_path):
    (tmp_path / "forest.rtree").write_bytes(edited(["description", "details"], None, file))
    forest = rtree.load(tmp_path / "forest.rtree")
    X, y = table(20)
    assert not hasattr(forest, "estimators_samples_")
    assert forest[0].random_state is None
    forest.set_params(n_estimators=8, warm_start=True, oob_score=False).fit(X, y)
    assert_array_equal(rtree.Predictor.from_bytes(forest.to_bytes()).predict(X), forest.predict(X))
