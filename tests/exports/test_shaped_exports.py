"""Costs, ordinal columns, edits and leaf ids, on every engine."""

import functools

import numpy as np
import pytest
import rtree
from awkward import Case, assert_predictions
from engines import DIALECTS, Database, compile_python, run_onnx
from shaping_cases import GRADES, POLICIES, loans

KINDS = {"income": "float64", "grade": "text", "job": "text", "age": "float64"}
COSTS = {2: [[0, 4], [1, 0]], 3: [[0, 1, 3], [2.5, 0, 9], [1, 1, 0.1]]}

every_shape = pytest.mark.parametrize("shape", ["costs", "edited", "multiway"])
two_or_three_classes = pytest.mark.parametrize("n_classes", COSTS)


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with Database.open(request.param) as opened:
        yield opened


def case_of(model, n_classes, is_edited=False):
    X, y, _, weights = loans(is_weighted=True)
    y = np.where(y == "lost", "late", y) if n_classes == 2 else y
    shaping = {"cost_matrix": COSTS[n_classes], "ordinal_features": {"grade": GRADES}}
    model.set_params(handle_unknown="ignore", **shaping).fit(X, y, weights)
    if is_edited:
        model = model.resplit(X, y, 1, "job", levels=["none"]).round_thresholds().refit(X[:25], y[:25])
    X = loans(seed=1, missing_share=0.25)[0]
    X.loc[::11, ["grade", "job"]] = "unseen"
    return Case(model, KINDS, X.astype(object).where(X.notna(), None).to_dict("list"))


@functools.cache
def tree_case(missing, n_classes, shape):
    split = "multiway" if shape == "multiway" else "subset"
    model = rtree.DecisionTreeClassifier(missing=missing, max_depth=4, categorical_split=split)
    return case_of(model, n_classes, shape == "edited")


@every_shape
@two_or_three_classes
@pytest.mark.parametrize("missing", POLICIES)
def test_sql_gives_the_labels_and_the_leaves(database, missing, n_classes, shape):
    case = tree_case(missing, n_classes, shape)
    database.load(case.columns, case.kinds)
    assert_predictions(database.select(case.model.to_sql(database.dialect)), case)
    if missing == "fractional":
        with pytest.raises(ValueError, match="leaf=True does not support fractional rows"):
            case.model.to_sql(database.dialect, leaf=True)
    else:
        leaves = database.select(case.model.to_sql(database.dialect, leaf=True))
        assert leaves == case.model.apply(case.rows).tolist()


def test_a_tie_in_the_cost_of_a_spread_row_goes_to_the_first_class(database):
    model = rtree.DecisionTreeClassifier(missing="fractional", cost_matrix=[[0, 0.7], [0.3, 0]])
    model.fit(np.arange(10.0).reshape(-1, 1), [0] * 3 + [1] * 7, [0.1] * 10)
    database.load({"x0": [None, 9.0]}, {"x0": "float64"})
    assert database.select(model.to_sql(database.dialect)) == model.predict([[None], [9]]).tolist() == [0, 1]
    assert compile_python(model)({"x0": None}) == 0


def test_leaf_and_proba_do_not_combine():
    with pytest.raises(ValueError, match="proba and leaf=True"):
        tree_case("separate", 2, "costs").model.to_sql(proba="paid", leaf=True)


@every_shape
@two_or_three_classes
@pytest.mark.parametrize("missing", POLICIES)
def test_python_gives_the_labels(missing, n_classes, shape):
    case = tree_case(missing, n_classes, shape)
    assert_predictions(list(map(compile_python(case.model), case.rows)), case)


@two_or_three_classes
@pytest.mark.parametrize("shape", ["costs", "edited", "multiway", "forest", "boosting"])
def test_onnx_gives_the_labels(n_classes, shape):
    ensembles = {
        "forest": rtree.RandomForestClassifier(7, min_samples_leaf=3, random_state=0),
        "boosting": rtree.HistGradientBoostingClassifier(max_iter=7),
    }
    case = (
        case_of(ensembles[shape], n_classes)
        if shape in ensembles
        else tree_case("separate", n_classes, shape)
    )
    assert_predictions(run_onnx(case.model.to_onnx(), case.columns)["label"].tolist(), case)
