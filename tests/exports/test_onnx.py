"""`to_onnx` and its builder under ONNX Runtime."""

import numpy as np
import pandas as pd
import pytest
import rtree
from awkward import SETTINGS, Case, assert_predictions, chain_case, credit, random_case
from engines import need_module, run_onnx, run_onnx_reference
from numpy.testing import assert_allclose, assert_array_equal
from rtree._export.onnx_model import build_onnx

SEPARATE = [setting for setting in SETTINGS if "separate" in setting or setting == "ID3"]


@pytest.fixture(autouse=True)
def _onnx():
    need_module("onnx")


def check(case, run=run_onnx):
    outputs = run(case.model.to_onnx(), case.columns)
    if hasattr(case.model, "classes_"):
        assert list(outputs) == ["label", "probabilities"]
        assert_array_equal(outputs["probabilities"], case.model.predict_proba(case.rows))
    assert_predictions(outputs.get("label", outputs.get("value")).tolist(), case)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("setting", SEPARATE)
def test_random_tables(setting, seed):
    check(random_case(setting, seed, all_dates=seed == 3))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("setting", SEPARATE)
def test_the_reference_evaluator_agrees(setting, seed):
    check(random_case(setting, seed, all_dates=seed == 3), run_onnx_reference)


@pytest.mark.parametrize("run", [run_onnx, run_onnx_reference])
@pytest.mark.parametrize("split", ["subset", "multiway"])
@pytest.mark.parametrize("n_levels", [3, 31, 32, 33, 65])  # ONNX Runtime keeps small sets as bit masks
def test_the_first_and_the_last_level_can_be_in_a_set(n_levels, split, run):
    levels = [f"v{code:02}" for code in range(n_levels)]
    model = rtree.DecisionTreeClassifier(categorical_split=split, handle_unknown="ignore")
    model.fit(pd.DataFrame({"c": [*levels, None] * 2}), [1, *[0] * (n_levels - 2), 1, 0] * 2)
    check(Case(model, {}, {"c": [*levels, None, "new"]}), run)


@pytest.mark.parametrize("depth", [40, 5000])
def test_deep_trees(depth):
    check(chain_case(depth))


@pytest.mark.parametrize("split", ["subset", "multiway"])
@pytest.mark.parametrize("parameters", [{}, {"missing": "surrogate", "max_surrogates": 0}])
def test_many_levels(split, parameters):
    rng = np.random.default_rng(0)
    columns = {
        name: [f"v{code}" for code in rng.integers(size, size=3000)] for name, size in (("a", 300), ("b", 20))
    }
    model = rtree.DecisionTreeRegressor(categorical_split=split, handle_unknown="ignore", **parameters)
    model.fit(pd.DataFrame(columns), rng.normal(size=3000))
    check(Case(model, {}, {"a": [None, "new", "v1", *columns["a"]], "b": [*columns["b"], None, "new", None]}))


@pytest.mark.parametrize("missing", ["surrogate", "fractional"])
def test_surrogates_and_fractions_are_refused_with_the_reason(missing):
    with pytest.raises(ValueError, match=rf"one fixed branch.*{missing}.*to_sql"):
        chain_case(40, missing).model.to_onnx()


def test_inputs_are_the_used_columns():
    X, y, _ = credit()
    graph = rtree.DecisionTreeClassifier().fit(X.assign(Unused=1), y).to_onnx().graph
    kinds = need_module("onnx").TensorProto
    expected = {"Age": kinds.DOUBLE, "Income": kinds.DOUBLE, "Home": kinds.STRING, "Job": kinds.STRING}
    assert {each.name: each.type.tensor_type.elem_type for each in graph.input} == expected


def test_a_column_may_have_the_name_of_an_output_or_none():
    columns = {"label": [0, 0, 1, 1], "": [0, 1, 0, 1]}
    model = rtree.DecisionTreeClassifier().fit(pd.DataFrame(columns), list("abcd"))
    assert run_onnx(model.to_onnx(), {**columns, "_": columns[""]})["label_"].tolist() == list("abcd")


def test_a_level_that_is_the_missing_text():
    columns = {"c": ["", "a", None, "a"]}
    model = rtree.DecisionTreeClassifier().fit(pd.DataFrame(columns), [0, 1, 2, 1])
    with pytest.raises(ValueError, match=r"'c' has the level ''.*missing_text"):
        model.to_onnx()
    assert run_onnx(model.to_onnx(missing_text="?"), columns, "?")["label"].tolist() == [0, 1, 2, 1]


def test_a_single_leaf_whose_classes_tie_but_for_rounding():
    model = rtree.DecisionTreeClassifier().fit([[0]] * 3, ["a", "b", "b"], [0.3, 0.1, 0.2])
    check(Case(model, {}, {"x0": [0.0, None]}))


def test_a_forest_averages_its_trees():
    X, y, _ = credit()
    models = [
        rtree.DecisionTreeClassifier(max_depth=5, max_features=1, random_state=seed) for seed in range(4)
    ]
    fitted = [model.fit(X, y)._fitted for model in models]
    built = build_onnx(fitted[0].schema, fitted[0].labels(), [each.tree for each in fitted], scale=1 / 4)
    outputs = run_onnx(built, X.astype(object).where(X.notna(), None))
    expected = np.mean([model.predict_proba(X) for model in models], axis=0)
    assert_allclose(outputs["probabilities"], expected, rtol=1e-12)
    assert (
        outputs["label"].tolist()
        == np.where(expected[:, 0] >= expected[:, 1] - 1e-12, "bad", "good").tolist()
    )


@pytest.mark.parametrize(
    ("link", "labels"), [("identity", None), ("exp", None), ("sigmoid", ["n", "y"]), ("softmax", [5, 6, 7])]
)
def test_boosted_trees_feed_one_output_each(link, labels):
    X, _, risk = credit()
    width = 3 if link == "softmax" else 1
    models = [rtree.DecisionTreeRegressor(max_depth=3).fit(X, np.sin(risk * step)) for step in range(6)]
    feeds, baseline = [step % width for step in range(6)], [0.1, -0.2, 0.3][:width]
    scores = np.tile(baseline, (len(X), 1))
    for model, output in zip(models, feeds, strict=True):
        scores[:, output] += 0.5 * model.predict(X)
    trees, schema = [model._fitted.tree for model in models], models[0]._fitted.schema
    built = build_onnx(schema, labels, trees, feeds=feeds, baseline=baseline, scale=0.5, link=link)
    outputs = run_onnx(built, X.astype(object).where(X.notna(), None))
    if labels is None:
        assert_allclose(outputs["value"], (np.exp(scores) if link == "exp" else scores)[:, 0], atol=1e-13)
        return
    odds = np.exp(scores if link == "softmax" else np.column_stack([0 * scores, scores]))
    assert_allclose(outputs["probabilities"], odds / odds.sum(axis=1, keepdims=True), rtol=1e-12)
    assert outputs["label"].tolist() == np.take(labels, odds.argmax(axis=1)).tolist()
