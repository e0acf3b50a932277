"""SHAP values against their definition, and as every form of a model gives them."""

import copy
import pickle
import sys

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from oracle.shapley import shapley_values
from scipy import sparse
from support import run_python, table
from tables import POLICIES, every_policy, mixed_frame, outputs

X, Y = mixed_frame(200, levels=(3, 7))
WEIGHTS = np.random.default_rng(0).uniform(0, 3, len(Y)).round()
# Training rows, an unseen level, and rows that lack much or all.
ROWS = X[:6].astype(object).where(X[:6].notna(), None).to_dict("records")
ROWS += [ROWS[0] | {"x2": "new", "x3": "new"}, ROWS[1] | {"x0": None, "x3": None}, dict.fromkeys(X)]
TREE, FOREST, BOOSTER = {"max_depth": 6}, {"max_depth": 5, "n_estimators": 3}, {"max_iter": 3}

MODELS = [
    *(
        (f"{family}{task}", size | {"missing": missing, "categorical_split": split})
        for family, size in [("DecisionTree", TREE), ("RandomForest", FOREST)]
        for task in ("Classifier", "Regressor")
        for missing in POLICIES
        for split in ("subset", "multiway")
    ),
    ("C45Classifier", {}),
    ("DecisionTreeClassifier", TREE | {"class_weight": "balanced", "cost_matrix": 1 - np.eye(3)}),
    ("DecisionTreeClassifier", TREE | {"ordinal_features": {"x2": ["v001", "v000", "v002"]}}),
    ("DecisionTreeClassifier", {"min_samples_split": 1000}),
    ("DecisionTreeRegressor", TREE | {"criterion": "absolute_error"}),
    ("DecisionTreeRegressor", TREE | {"monotonic_cst": [1, -1, 0, 0]}),
    ("HistGradientBoostingClassifier", BOOSTER | {"min_samples_leaf": 5}),
    ("HistGradientBoostingRegressor", BOOSTER | {"monotonic_cst": [1, -1, 0, 0], "subsample": 0.7}),
    ("HistGradientBoostingRegressor", BOOSTER | {"loss": "poisson"}),
]


def assert_matches_oracle(model, rows=ROWS):
    described = model.to_dict()
    for row, values in zip(rows, model.shap_values(rows), strict=True):
        expected, start = shapley_values(described, row)
        assert_allclose(values.reshape(expected.shape), expected, 0, 1e-12)
        assert_allclose(model.expected_value_, start, 0, 1e-12)


def explained_output(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return np.log(model.predict(X)) if getattr(model, "loss", None) == "poisson" else outputs(model, X)


def make(name, parameters):
    model = getattr(rtree, name)(handle_unknown="ignore", **parameters)
    return model.set_params(**dict.fromkeys(model.get_params().keys() & {"random_state"}, 0))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("name", "parameters"), MODELS, ids=str)
def test_they_are_the_shapley_values_and_add_up(name, parameters, weights):
    model = make(name, parameters).fit(X, Y, weights)
    assert_matches_oracle(model)
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    assert_allclose(total, explained_output(model, X), 0, 1e-12)


@pytest.mark.parametrize(
    ("name", "parameters", "shape"),
    [
        ("DecisionTreeClassifier", TREE | {"monotonic_cst": [1, -1, 0, 0]}, (4, 2)),
        ("RandomForestClassifier", FOREST | {"missing": "fractional"}, (4, 2)),
        ("HistGradientBoostingClassifier", BOOSTER, (4,)),
    ],
)
def test_two_classes_have_an_axis_except_in_boosting(name, parameters, shape):
    model = make(name, parameters).fit(X, Y > 0)
    assert_matches_oracle(model)
    assert model.shap_values(ROWS).shape == (len(ROWS), *shape)
    assert model.shap_values(X[:0]).shape == (0, *shape)
    assert isinstance(model.expected_value_, float) == (len(shape) == 1)


def test_rows_that_stop_at_an_id3_split():
    known = X[["x2", "x3"]].dropna()
    model = make("ID3Classifier", {}).fit(known, Y[known.index])
    assert_matches_oracle(model, [{name: row[name] for name in known} for row in ROWS])


def test_many_levels():
    frame, y = mixed_frame(600, levels=(64, 150))
    rows = frame[:12].astype(object).where(frame[:12].notna(), None).to_dict("records")
    assert_matches_oracle(make("DecisionTreeRegressor", TREE).fit(frame, y), rows + ROWS[-3:])


@every_policy
def test_a_refitted_tree_with_empty_nodes(missing):
    model = make("DecisionTreeClassifier", TREE | {"missing": missing}).fit(X, Y).refit(X[:12], Y[:12])
    assert (model.tree_.n_node_samples == 0).any()
    assert_matches_oracle(model)


@every_policy
def test_several_numeric_targets(missing):
    """Scaling a target changes no split, so the trees are those of one target."""
    one = make("RandomForestRegressor", FOREST | {"missing": missing}).fit(X, Y)
    several = make("RandomForestRegressor", FOREST | {"missing": missing}).fit(X, np.c_[Y, -2 * Y, Y + 4])
    assert_matches_oracle(one)
    assert_allclose(several.shap_values(ROWS), one.shap_values(ROWS)[..., None] * [1, -2, 1], 0, 1e-12)
    assert_allclose(several.expected_value_, one.expected_value_ * np.array([1, -2, 1]) + [0, 0, 4])
    assert_array_equal(several.predictor().shap_values_one(ROWS[0]), several.shap_values(ROWS)[0])


def test_a_classifier_of_several_targets_is_refused():
    model = make("DecisionTreeClassifier", TREE).fit(X, np.c_[Y, Y])
    for call in (model.shap_values, model.predictor().shap_values, lambda _: model.expected_value_):
        with pytest.raises(ValueError, match="several targets"):
            call(ROWS)
    assert not hasattr(model, "expected_value_")


def test_a_column_that_only_surrogates_test_gets_exactly_zero():
    model = make("DecisionTreeRegressor", {"max_depth": 1, "missing": "surrogate"}).fit(X, Y)
    assert len(model.used_features_) > 1
    assert np.flatnonzero(model.shap_values(ROWS).any(axis=0)).tolist() == [model.tree_.feature[0]]


def test_they_add_up_on_a_forest_deeper_than_60():
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 300)) < 0.02) * rng.random((3000, 300))
    model = rtree.RandomForestRegressor(4, random_state=0).fit(X, X @ rng.normal(size=300) + 100)
    assert min(tree.get_depth() for tree in model.estimators_) > 100
    X = np.r_[X[:50], rng.random((20, 300)), np.zeros((1, 300))]
    values = model.shap_values(X)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X), 0, 1e-11)
    assert_array_equal(model.shap_values(sparse.csr_array(X)), values)


@pytest.mark.parametrize(("name", "parameters"), MODELS[::5] + MODELS[-3:], ids=str)
def test_every_form_of_the_model_and_the_rows_gives_the_same_bits(name, parameters):
    model = make(name, parameters).fit(X, Y)
    values, start = model.set_params(n_jobs=1).shap_values(X), model.expected_value_
    assert_array_equal(copy.copy(model).set_params(n_jobs=3).shap_values(X), values)
    for predictor in (
        rtree.Predictor.from_bytes(model.to_bytes()),
        pickle.loads(pickle.dumps(model.predictor())),
    ):
        assert_array_equal(predictor.shap_values(X[X.columns[::-1]]), values)
        assert_array_equal(list(map(predictor.shap_values_one, X.to_dict("records"))), values)
        assert_array_equal(predictor.expected_value, start)


def test_a_large_loaded_forest_explains_without_its_trees():
    X, y = table(20_000, missing_share=0.05)
    model = rtree.RandomForestClassifier(14, random_state=0).fit(X, y, np.arange(len(y)) % 3 + 0.5)
    predictor = rtree.Predictor.from_bytes(model.to_bytes())
    assert not predictor._fitted.trees[0].impurities().any()
    assert_array_equal(predictor.shap_values(X[:20]), model.shap_values(X[:20]))


def test_bad_rows_get_the_errors_of_predict():
    model = make("DecisionTreeRegressor", TREE).fit(X, Y)
    for call in (lambda row: model.shap_values([row]), model.predictor().shap_values_one):
        with pytest.raises(ValueError, match="'x0' holds text"):
            call(ROWS[0] | {"x0": "3"})
    with pytest.raises(rtree.NotFittedError):
        rtree.RandomForestRegressor().shap_values(X)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_them(n_jobs):
    source = f"""
        import os, signal, threading
        import numpy as np
        import rtree
        from support import table

        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
        X, y = table(20_000)
        model = rtree.RandomForestRegressor(40, n_jobs={n_jobs}).fit(X, y)
        before = model.shap_values(X[:3])
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.shap_values(np.tile(X, (50, 1)))
        except KeyboardInterrupt:
            print((model.shap_values(X[:3]) == before).all())
    """
    assert run_python(source) == "True"
