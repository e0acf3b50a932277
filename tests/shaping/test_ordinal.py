"""`ordinal_features`, against the same column given as its ranks."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from shaping_cases import GRADES, POLICIES, loans, reloaded, weighted_or_not
from sklearn.base import clone

Tree = rtree.DecisionTreeClassifier
ORDER = {"grade": GRADES}
MODELS = [
    *(Tree(missing=missing, max_depth=6) for missing in POLICIES),
    *(rtree.DecisionTreeRegressor(missing=missing, max_depth=6) for missing in POLICIES),
    Tree(categorical_split="multiway", criterion="gain_ratio"),
    Tree(ccp_alpha="cv", max_leaf_nodes=12),
    rtree.DecisionTreeRegressor(criterion="absolute_error", min_samples_leaf=5),
    rtree.DecisionTreeRegressor(monotonic_cst={"grade": 1}),
    rtree.RandomForestRegressor(4, bootstrap=False, max_features=2, random_state=0),
    rtree.HistGradientBoostingClassifier(max_iter=5),
    rtree.HistGradientBoostingRegressor(max_iter=5, monotonic_cst={"grade": 1}),
]


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("plain", MODELS, ids=repr)
@weighted_or_not
def test_training_rows_go_as_by_their_ranks(plain, is_weighted, tmp_path):
    X, labels, numbers, weights = loans(is_weighted=is_weighted)
    y = labels if hasattr(plain, "predict_proba") else numbers
    ranked = X.assign(grade=X.grade.map(GRADES.index, na_action="ignore"))
    kept = np.ones(len(X), bool) if weights is None else weights > 0
    expected = outputs(clone(plain).fit(ranked, y, weights), ranked[kept])
    model = clone(plain).set_params(ordinal_features=ORDER).fit(X, y, weights)
    assert 1 in model.used_features_
    loaded = reloaded(model, tmp_path)
    for each in (model, loaded, clone(loaded).fit(X, y, weights)):
        assert_allclose(outputs(each, X[kept]), expected, atol=1e-12)


@pytest.mark.parametrize("parameters", [{}, {"splitter": "random"}, {"missing": "surrogate"}])
def test_every_cut_is_in_order(parameters):
    X, y, _, _ = loans()
    nodes = Tree(ordinal_features=ORDER, random_state=0, **parameters).fit(X, y).to_dict()["nodes"]
    splits = [node for node in nodes if node["children"]]
    rules = [rule for node in splits for rule in (node["rule"], *node["missing"].get("surrogates", ()))]
    rules = [rule for rule in rules if rule["feature"] == "grade"]
    assert rules
    for rule in rules:
        lower, upper = rule["levels"] if GRADES[0] in rule["levels"][0] else rule["levels"][::-1]
        assert (lower + upper, rule["threshold"]) == (GRADES, lower[-1])


def test_a_cut_falls_after_the_last_level_seen_and_outputs_name_it(tmp_path):
    X, y = pd.DataFrame({"grade": ["AA", "BB", "C"]}), [0, 1, 0]
    model = reloaded(Tree(ordinal_features=ORDER).fit(X, y), tmp_path)
    assert model.predict([[grade] for grade in GRADES]).tolist() == [0, 0, 1, 1, 1, 0, 0]
    conditions = [rule.conditions[0].removesuffix(" or missing") for rule in model.to_rules()]
    assert conditions == ["grade <= AA", "AA < grade <= BB", "grade > BB"]
    assert "grade is A, so grade > AA" in str(model.explain(["A"]))
    assert "&lt;= AA" in model.to_svg()
    assert model.to_dict()["features"][0]["order"] == GRADES
    with pytest.warns(rtree.UnknownLevelWarning, match="'D'"):
        assert model.apply([["D"]]) == model.apply([[None]])


def arrow_column(values):
    codes = pa.array([GRADES.index(value) for value in values])
    return pa.DictionaryArray.from_arrays(codes, GRADES, ordered=True)


@pytest.mark.parametrize("given", ["from_dtype", ["grade"], [0], [True, False]])
@pytest.mark.parametrize(
    "frame",
    [
        lambda grades, n: pd.DataFrame({"grade": pd.Categorical(grades, GRADES, ordered=True), "n": n}),
        lambda grades, n: pl.DataFrame({"grade": pl.Series(grades, dtype=pl.Enum(GRADES)), "n": n}),
        lambda grades, n: pa.table({"grade": arrow_column(grades), "n": n}),
        lambda grades, n: pa.table({"grade": arrow_column(grades), "n": n}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
)
def test_an_ordered_type_gives_its_order_with_the_levels_that_do_not_occur(frame, given):
    model = Tree(ordinal_features=given, categorical_features=None, handle_unknown="error")
    model.fit(frame(["AA", "BB", "C"], [0, 0, 0]), [0, 1, 0])
    assert model.predict(frame(GRADES, [0] * 7)).tolist() == [0, 0, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, list])
def test_numbers_can_be_given_an_order(form):
    model = Tree(ordinal_features={0: [3, 0, 9, 1]}, max_depth=1).fit(form([[3], [1], [0]]), [0, 1, 0])
    assert model.predict(form([[3], [0], [9], [1]])).tolist() == [0, 0, 1, 1]


def test_bands_from_cut_are_saved_and_fitted_again(tmp_path):
    X = pd.DataFrame({"band": pd.cut([1, 7, 20, 200], [0, 5, 10, 100, 1000])})
    bands = X.band.cat.categories
    model = Tree(ordinal_features={"band": bands}, forced_splits={"feature": "band", "threshold": bands[1]})
    again = reloaded(model.fit(X, [0, 0, 1, 1]), tmp_path).fit(X, [0, 0, 1, 1])
    assert again.to_dict()["nodes"][0]["rule"]["threshold"] == "(5, 10]"


def test_a_warm_start_keeps_the_order_or_is_refused():
    X, y, _, _ = loans()
    forest = rtree.RandomForestClassifier(2, ordinal_features=ORDER, warm_start=True, random_state=0)
    whole = clone(forest).set_params(n_estimators=4).fit(X, y)
    forest.fit(X, y).set_params(n_estimators=4).fit(X[X.columns[::-1]], y)
    assert_array_equal(forest.predict_proba(X), whole.predict_proba(X))
    for changed in (None, {"grade": GRADES[::-1]}):
        with pytest.raises(ValueError, match="ordinal_features has changed for column 'grade'"):
            forest.set_params(n_estimators=6, ordinal_features=changed).fit(X, y)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"Grade": GRADES}, "ordinal_features names 'Grade'.*Did you mean 'grade'"),
        ({7: GRADES}, "ordinal_features has the index 7"),
        ({"grade": GRADES[:-1]}, r"Column 'grade' has 'C' \(first in row \d+\)"),
        ({"grade": [*GRADES, "AA"]}, "repeats 'AA'"),
        ({"grade": [*GRADES, None]}, "has a missing value"),
        ({"grade": set(GRADES)}, "must be a list of its levels"),
        ({"grade": []}, "must be a list of its levels"),
        ({"age": GRADES}, "Column 'age' has"),
        (["grade"], "'grade', which is not an ordered categorical"),
        ("grade", "ordinal_features must be"),
    ],
)
def test_a_bad_order_is_named(given, message):
    X, y, _, _ = loans()
    with pytest.raises(ValueError, match=message):
        Tree(ordinal_features=given).fit(X, y)
