"""Every kind of tree over a table: its views, its pickle, and what must not change it."""

import datetime as dt
import json
import math
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, column, make, table
from tables import (
    POLICIES,
    assert_same_nodes,
    both_splits,
    estimator,
    every_policy,
    mixed_frame,
    nodes,
    outputs,
)

INF, NAN = math.inf, math.nan

KINDS = {
    f"{criterion}-{split}-{missing}": partial(estimator, criterion, categorical_split=split, missing=missing)
    for criterion in ("gini", "gain_ratio", "squared_error")
    for split in ("subset", "multiway")
    for missing in POLICIES
}
KINDS["ID3"] = lambda **params: rtree.ID3Classifier(**params)
SCALE_FREE = dict(KINDS)
KINDS["C4.5"] = lambda **params: rtree.C45Classifier(**params)

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
pytestmark = pytest.mark.filterwarnings("ignore::rtree.DataWarning", "ignore::rtree.UnknownLevelWarning")

X, Y = mixed_frame(numbers=(40, 6), levels=(3, 7, 20))
NEW, _ = mixed_frame(numbers=(40, 6), levels=(4, 8, 21), missing_share=0.3, seed=1)


def assert_strict_json(layout):
    """A round trip keeps every type, so there is no tuple, NumPy scalar, NaN or infinity."""
    assert repr(json.loads(json.dumps(layout, allow_nan=False))) == repr(layout)


def test_the_layout_of_to_dict():
    frame = pd.DataFrame({"age": [1, 1, 1], "owns": ["yes", "no", "yes"]})
    layout = make("gini").fit(frame, ["buy", "skip", "buy"], sample_weight=[1, 4, 3]).to_dict()
    root, *leaves = layout.pop("nodes")
    assert layout == {
        "version": 1,
        "features": [
            {"name": "age", "kind": "number"},
            {"name": "owns", "kind": "category", "levels": ["no", "yes"]},
        ],
        "classes": ["buy", "skip"],
    }
    assert root == {
        "id": 0,
        "rows": 3,
        "weight": 8,
        "impurity": 0.5,
        "value": [0.5, 0.5],
        "prediction": "buy",
        "class_rows": [2, 1],
        "class_weights": [4, 4],
        "children": [1, 2],
        "gain": 0.5,
        "rule": {"feature": "owns", "kind": "subset", "levels": [["no"], ["yes"]]},
        "missing": {"kind": "branch", "branch": 0},
    }
    assert [(leaf["prediction"], leaf["children"]) for leaf in leaves] == [("skip", []), ("buy", [])]


@every_kind
def test_to_dict_is_strict_json(kind):
    assert_strict_json(kind().fit(X, Y).to_dict())


@pytest.mark.parametrize(("x", "threshold"), [([-INF, 1], "-inf"), ([1, NAN], "inf")])
def test_an_infinite_threshold_is_text(x, threshold):
    layout = make("squared_error").fit(column(x), [0, 1]).to_dict()
    assert_strict_json(layout)
    assert (layout["nodes"][0]["rule"]["threshold"], layout["classes"]) == (threshold, None)


ODD_VALUES = [
    [False, True],
    np.array([1, 2], np.uint8),
    [dt.date(2020, 1, 1), dt.date(2020, 1, 2)],
    [dt.timedelta(1), dt.timedelta(2)],
    np.array(["2020-01-01", "2020-01-02"], "M8[s]"),
]


@pytest.mark.parametrize("values", [*ODD_VALUES, [-INF, INF]], ids=str)
def test_levels_of_any_type_are_strict_json(values):
    layout = rtree.ID3Classifier().fit(pd.DataFrame({"a": values}), [0, 1]).to_dict()
    assert_strict_json(layout)
    first, second = layout["features"][0]["levels"]
    assert first != second and layout["nodes"][0]["rule"]["levels"] == [[first], [second]]


@pytest.mark.parametrize("labels", ODD_VALUES, ids=str)
def test_labels_of_any_type_are_strict_json(labels):
    layout = make("gini").fit([[0], [1]], labels).to_dict()
    assert_strict_json(layout)
    assert [node["prediction"] for node in layout["nodes"][1:]] == layout["classes"]


@every_kind
def test_tree_agrees_with_to_dict(kind):
    model = kind().fit(X, Y)
    tree, listed = model.tree_, nodes(model)
    assert (tree.node_count, tree.n_leaves) == (len(listed), sum(not node["children"] for node in listed))
    assert_array_equal(tree.feature, [int(n["rule"]["feature"][1:]) if n["children"] else -2 for n in listed])
    assert_allclose(tree.impurity, [node["impurity"] for node in listed])
    assert_allclose(tree.weighted_n_node_samples, [node["weight"] for node in listed])
    assert_allclose(tree.n_node_samples, [node["rows"] for node in listed], atol=1)
    assert_allclose(tree.value[:, 0], [np.atleast_1d(node["value"]) for node in listed])


@pytest.mark.parametrize(
    ("data", "params", "absent"),
    [
        ((X, Y), {}, ["threshold"]),
        ((X, Y), {"categorical_split": "multiway"}, ["children_left", "children_right", "threshold"]),
        (table(missing_share=0.1), {"missing": "surrogate"}, ["missing_go_to_left"]),
        (table(missing_share=0.1), {"missing": "fractional"}, ["missing_go_to_left"]),
        (table(), {"categorical_split": "multiway"}, []),
    ],
)
def test_arrays_that_cannot_describe_the_tree_point_to_to_dict(data, params, absent):
    tree = make("gini", **params).fit(*data).tree_
    for name in absent:
        with pytest.raises(AttributeError) as caught:
            getattr(tree, name)
        assert_mentions(caught.value, f"tree_.{name}", "to_dict")
    for name in {"children_left", "children_right", "threshold"} - set(absent):
        assert len(getattr(tree, name)) == tree.node_count


@every_kind
def test_decision_path_leads_to_the_node_that_apply_gives(kind):
    model = kind().fit(X, Y)
    parents = {child: node["id"] for node in nodes(model) for child in node["children"]}
    for visited, end in zip(model.decision_path(NEW).toarray(), model.apply(NEW), strict=True):
        assert visited[end] and visited[0]
        assert all(visited[parents[node]] for node in np.flatnonzero(visited)[1:])


@every_kind
def test_a_pickle_holds_the_whole_model(kind):
    model = kind().fit(X, Y, sample_weight=np.linspace(0.5, 2, len(Y)))
    expected = outputs(model, NEW)
    restored = pickle.loads(pickle.dumps(model))
    assert (type(restored), restored.get_params()) == (type(model), model.get_params())
    assert restored.to_dict() == model.to_dict()
    assert_array_equal(outputs(restored, NEW[NEW.columns[::-1]]), expected)
    for name in ("feature_names_in_", "is_categorical_", "used_features_", "feature_importances_"):
        assert_array_equal(getattr(restored, name), getattr(model, name), err_msg=name)


def test_rounding_never_takes_an_agreement_past_one():
    """These weights add to different floats in different orders."""
    model = make("gini", missing="surrogate", categorical_split="multiway")
    model.fit([["a", "a"], ["b", "b"], ["b", "b"]], [0, 1, 1], sample_weight=[0.2, 0.2, 0.7])
    assert 1 - 1e-12 < nodes(model)[0]["missing"]["surrogates"][0]["agreement"] <= 1
    assert pickle.loads(pickle.dumps(model)).to_dict() == model.to_dict()


@pytest.mark.parametrize("kind", SCALE_FREE.values(), ids=SCALE_FREE)
@pytest.mark.parametrize("even", [True, False], ids=["even", "uneven"])
def test_rescaled_weights(kind, even):
    weights = np.ones(len(Y)) if even else np.random.default_rng(1).integers(1, 5, len(Y))
    plain = kind().fit(X, Y, sample_weight=None if even else weights)
    for scale in (0.1, 1e-300, 1e300):
        scaled = kind().fit(X, Y, sample_weight=weights * scale)
        assert_same_nodes(nodes(scaled), nodes(plain), ignoring=["weight", "class_weights"])
        assert_allclose(scaled.tree_.weighted_n_node_samples / scale, plain.tree_.weighted_n_node_samples)
        assert_array_equal(scaled.apply(NEW), plain.apply(NEW))


@every_policy
@both_splits
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (0.1, 0), (1, 1e9)])
def test_rescaled_and_shifted_targets(missing, split, scale, shift):
    moved, plain = (
        make("squared_error", missing=missing, categorical_split=split).fit(X, y)
        for y in (Y * scale + shift, Y)
    )
    assert_same_nodes(nodes(moved), nodes(plain), ignoring=["value", "prediction", "impurity", "gain"])


@every_kind
def test_rows_of_no_weight_are_absent(kind):
    weights = np.random.default_rng(1).integers(0, 3, len(Y))
    weights[X["x4"] == "v000"] = 0
    kept = weights > 0
    weighted = kind().fit(X, Y, sample_weight=weights)
    dropped = kind().fit(X[kept], Y[kept], sample_weight=weights[kept])
    assert_same_nodes(nodes(weighted), nodes(dropped))
    assert_allclose(outputs(weighted, NEW), outputs(dropped, NEW), atol=1e-12)


@every_kind
def test_shuffled_rows(kind):
    order = np.random.default_rng(1).permutation(len(Y))
    assert_same_nodes(nodes(kind().fit(X.iloc[order], Y[order])), nodes(kind().fit(X, Y)))


@pytest.fixture(scope="module")
def large():
    """Enough rows that the work leaves the calling thread."""
    frame, y = mixed_frame(40_000, numbers=(5000, 6, 200), levels=(3, 7, 20), missing_share=0.05)
    frame = frame.astype(dict.fromkeys(["x3", "x4", "x5"], "category"))
    return frame, y, np.random.default_rng(1).uniform(0.1, 2, len(y))


@every_kind
def test_n_jobs_never_changes_a_bit(large, kind):
    frame, y, weights = large
    one, many = (kind(max_depth=4, n_jobs=n).fit(frame, y, sample_weight=weights) for n in (1, 3))
    assert many.to_dict() == one.to_dict()
    assert_array_equal(outputs(many, frame), outputs(one, frame))
