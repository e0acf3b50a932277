"""`forced_splits`, against trees fitted to each branch's rows."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_allclose
from shaping_cases import GRADES, assert_statistics_are_of, every_policy, loans, reloaded, weighted_or_not
from sklearn.base import clone

Tree, Regressor = rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor
TOP = {
    "feature": "age",
    "threshold": 30,
    "children": [{"feature": "job", "levels": ["none", "part-time"]}, {"feature": "grade", "threshold": "A"}],
}


def rules(model):
    nodes = model.to_dict()["nodes"]
    return [nodes[id].get("rule") for id in (0, *nodes[0]["children"])]


@every_policy
@weighted_or_not
@pytest.mark.parametrize(
    "limit",
    [
        *({}, {"max_features": 1, "splitter": "random"}, {"max_depth": 1}, {"max_leaf_nodes": 2}),
        *({"min_samples_leaf": 300}, {"min_samples_split": 999}),
        *({"ccp_alpha": 9.0}, {"min_impurity_decrease": 9.0}),
    ],
    ids=str,
)
def test_the_top_is_as_given_whatever_the_limits(missing, is_weighted, limit, tmp_path):
    X, y, _, weights = loans(is_weighted=is_weighted)
    parameters = {"missing": missing, "max_depth": 4, "random_state": 0, **limit}
    model = Tree(forced_splits=TOP, ordinal_features={"grade": GRADES}, **parameters).fit(X, y, weights)
    loaded = reloaded(model, tmp_path)
    assert loaded.forced_splits == TOP
    age, job, grade = rules(loaded)
    assert (age["threshold"], job["levels"][0], grade["levels"][0]) == (30, ["none", "part-time"], GRADES[:3])
    assert (model.get_n_leaves() == 4) == (limit != {} and "max_features" not in limit)
    assert_statistics_are_of(loaded, X, y, weights)


@pytest.mark.parametrize("missing", ["separate", "surrogate"])
@weighted_or_not
def test_below_it_each_branch_grows_as_a_tree_of_its_own(missing, is_weighted):
    X, _, y, weights = loans(is_weighted=is_weighted)
    model = Regressor(missing=missing, max_depth=4, forced_splits={"feature": "age", "threshold": 30})
    stump = model.fit(X, y, weights).collapse(model.to_dict()["nodes"][0]["children"])
    for rows in (stump.apply(X) == leaf for leaf in (1, 2)):
        own = Regressor(missing=missing, max_depth=3).fit(
            X[rows], y[rows], weights[rows] if is_weighted else None
        )
        assert_allclose(model.predict(X[rows]), own.predict(X[rows]))


@every_policy
@pytest.mark.parametrize("feature", ["income", "job", 3])
@pytest.mark.parametrize("split", ["subset", "multiway"])
def test_a_column_alone_takes_its_best_split_within_the_limits(missing, feature, split):
    X, y, _, _ = loans()
    plain = Tree(max_depth=1, min_samples_leaf=60, missing=missing, categorical_split=split)
    alone = clone(plain).fit(X[[X.columns[feature] if feature == 3 else feature]], y)
    assert rules(plain.set_params(forced_splits={"feature": feature}).fit(X, y))[0] == rules(alone)[0]


@pytest.mark.parametrize("label", [0, 1])
def test_the_missing_route_is_learned(label):
    model = Tree(forced_splits={"feature": 0, "threshold": 2}).fit([[1], [3], [3], [None]], [0, 1, 1, label])
    assert (model.get_n_leaves(), *model.predict([[None]])) == (2, label)


def test_forced_splits_count_towards_the_leaves_and_end_the_pruning_path():
    X, y, _, _ = loans()
    model = Tree(forced_splits=TOP, ordinal_features={"grade": GRADES}, max_leaf_nodes=7)
    assert model.fit(X, y).get_n_leaves() == 7
    path = model.cost_complexity_pruning_path(X, y)
    assert path.n_leaves[-1] == 4
    for alpha, n_leaves in zip(path.ccp_alphas, path.n_leaves, strict=True):
        assert clone(model).set_params(ccp_alpha=alpha).fit(X, y).get_n_leaves() == n_leaves
    assert model.collapse(0).get_n_leaves() == 1


def test_a_fold_skips_a_split_that_it_cannot_make():
    X, y = np.arange(30.0).reshape(-1, 1), np.arange(30) // 15
    model = Tree(forced_splits={"feature": 0, "threshold": 0}, ccp_alpha="cv", cv=3).fit(X, y)
    assert model.tree_.threshold[[0, 2]].tolist() == [0, 14.5]


def test_a_date_is_a_threshold(tmp_path):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=9)})
    model = Tree(forced_splits={"feature": "day", "threshold": date(2024, 1, 3)}).fit(X, [0] * 9)
    assert "day > 2024-01-03" in reloaded(model, tmp_path).fit(X, [0] * 9).to_text()
    assert model.tree_.n_node_samples.tolist() == [9, 3, 6]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"feature": "Income"}, "forced_splits names 'Income'.*Did you mean 'income'"),
        ({"feature": 4}, "has the index 4"),
        ({"feature": None}, "by its name or its index"),
        ({"threshold": 1}, "the key 'feature'"),
        ("income", "the key 'feature'"),
        ({"feature": "age", "treshold": 1}, "unknown key 'treshold'.*Did you mean 'threshold'"),
        ({"feature": "job", "threshold": "none"}, "'job'.*is categorical"),
        ({"feature": "job", "levels": ["None"]}, "names 'None'.*Did you mean 'none'"),
        ({"feature": "job", "levels": "none"}, "in a list"),
        ({"feature": "job", "levels": []}, "'job'.*without rows"),
        ({"feature": "job", "levels": ["none"], "threshold": 1}, "both"),
        ({"feature": "grade", "levels": ["A"]}, "is ordinal"),
        ({"feature": "grade", "threshold": "D"}, "names 'D'"),
        ({"feature": "age", "levels": [30]}, "holds numbers"),
        ({"feature": "age", "threshold": "30"}, "threshold '30'"),
        ({"feature": "age", "threshold": np.nan}, "threshold nan"),
        ({"feature": "age", "threshold": 99}, "'age'.*without rows"),
        ({"feature": "age", "children": [None]}, "lists 1 children and has 2 branches"),
        ({"feature": "age", "children": {"feature": "job"}}, r"forced_splits\['children'\] must be a list"),
        (
            TOP | {"children": [None, {"feature": "age", "threshold": 20}]},
            r"\['children'\]\[1\].*without rows",
        ),
    ],
)
def test_a_bad_split_is_named_and_leaves_the_model_as_it_was(given, message):
    X, y, _, _ = loans(missing_share=0)
    model = Tree(ordinal_features={"grade": GRADES}, max_depth=2).fit(X, y)
    before = model.to_text()
    with pytest.raises(ValueError, match=message):
        model.set_params(forced_splits=given).fit(X, y)
    assert model.to_text() == before
