"""ID3, C4.5 and `information_gain`, in cases small enough to work out on paper."""

import math

import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, column
from tables import assert_same_nodes, mixed_frame, nodes, root

pytestmark = pytest.mark.filterwarnings("error")

NAN = math.nan
XOR = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]], [0, 1, 1, 0]


def entropy(*weights):
    return sum(weight / sum(weights) * math.log2(sum(weights) / weight) for weight in weights)


def test_defaults():
    shared = {"max_depth": None, "handle_unknown": "warn", "n_jobs": None, "class_weight": None}
    shared["cost_matrix"] = None
    assert rtree.ID3Classifier().get_params() == {**shared, "min_gain": 0.0}
    assert rtree.C45Classifier().get_params() == {
        **shared,
        "min_samples_leaf": 2,
        "confidence": 0.25,
        "subtree_raising": True,
        "categorical_features": "from_dtype",
    }


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("ID3Classifier", "min_gain", -0.5),
        ("ID3Classifier", "min_gain", NAN),
        ("ID3Classifier", "max_depth", 0),
        ("ID3Classifier", "handle_unknown", "drop"),
        ("C45Classifier", "confidence", 0),
        ("C45Classifier", "confidence", 1.5),
        ("C45Classifier", "confidence", NAN),
        ("C45Classifier", "min_samples_leaf", 0),
        ("C45Classifier", "subtree_raising", "no"),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises((ValueError, TypeError)) as caught:
        getattr(rtree, kind)(**{name: value}).fit(*XOR)
    assert_mentions(caught.value, name, value)


def test_id3_gives_every_number_and_missing_values_a_branch():
    model = rtree.ID3Classifier(handle_unknown="ignore").fit(column([10, 9, NAN, 2, 2]), list("abcdd"))
    assert_array_equal(model.is_categorical_, [True])
    assert root(model)["rule"] == {"feature": "x0", "kind": "multiway", "levels": [[2], [9], [10], []]}
    assert list(model.predict(column([NAN, 10]))) == ["c", "a"]
    assert_allclose(model.predict_proba([[9.5]]), [[0.2, 0.2, 0.2, 0.4]])


@pytest.mark.parametrize(("min_gain", "n_leaves"), [(0.0, 4), (1e-6, 1)])
def test_id3_takes_a_split_of_no_gain_unless_told_not_to(min_gain, n_leaves):
    assert rtree.ID3Classifier(min_gain=min_gain).fit(*XOR).get_n_leaves() == n_leaves


def test_id3_measures_min_gain_within_the_node():
    X, y = [["a", "a"]] * 9 + [["a", "b"]] * 9 + [["b", "a"], ["b", "b"]], [0] * 18 + [1, 2]
    assert_array_equal(rtree.ID3Classifier(min_gain=0.4).fit(X, y).predict(X), y)


def test_id3_points_measurements_to_c45():
    with pytest.warns(rtree.DataWarning) as caught:
        model = rtree.ID3Classifier().fit(pd.DataFrame({"height": np.arange(30) + 0.5}), [0, 1] * 15)
    assert_mentions(caught[0].message, "height", "C45Classifier")
    assert model.get_n_leaves() == 30


def test_c45_cuts_at_a_training_value():
    """The 4 is in another branch, yet it is the largest value below the midpoint of 0 and 10."""
    X = [["a", 0]] * 4 + [["a", 10]] * 4 + [["b", 0], ["b", 4], ["b", 10]] * 4
    model = rtree.C45Classifier().fit(X, [0] * 4 + [1] * 4 + [2] * 12)
    assert nodes(model)[1]["rule"] == {"feature": "x1", "kind": "threshold", "threshold": 4}
    assert_array_equal(model.predict([["a", 4], ["a", 4.5]]), [0, 1])


def test_c45_divides_a_row_among_the_branches():
    model = rtree.C45Classifier(confidence=None).fit([["a"]] * 6 + [["b"]] * 2 + [[None]], [0] * 6 + [1] * 3)
    assert root(model)["missing"] == {"kind": "spread", "shares": [0.75, 0.25]}
    assert_allclose([node["class_weights"] for node in nodes(model)], [[6, 3], [6, 0.75], [0, 2.25]])
    assert_allclose(model.predict_proba([["a"], [None]]), [[8 / 9, 1 / 9], [2 / 3, 1 / 3]])


def test_c45_collapses_a_split_that_saves_no_error_even_unpruned():
    model = rtree.C45Classifier(confidence=None).fit([["a"]] * 5 + [["b"]] * 5, [0] * 8 + [1] * 2)
    assert model.get_n_leaves() == 1


@pytest.mark.parametrize(("confidence", "n_leaves"), [(None, 2), (0.25, 1)])
def test_c45_prunes_a_split_that_saves_little(confidence, n_leaves):
    X, y = [["a"]] * 9 + [["b"]] * 5, [0] * 5 + [1] * 4 + [0] * 2 + [1] * 3
    assert rtree.C45Classifier(confidence=confidence).fit(X, y).get_n_leaves() == n_leaves


@pytest.mark.parametrize(("raising", "levels"), [(False, [["a"], ["b"]]), (True, [["p"], ["q"], ["r"]])])
def test_c45_gives_a_raised_subtree_a_leaf_for_a_level_it_lacked(raising, levels):
    """The two columns of no gain lower the average enough for the first column to win."""
    rows = [["a", "p"]] * 4 + [["a", "r"]] * 4 + [["b", "q"]] * 2
    X, y = [[*row, noise, noise] for noise in "uv" for row in rows], ([0] * 4 + [1] * 4 + [2] * 2) * 2
    model = rtree.C45Classifier(subtree_raising=raising).fit(X, y)
    assert root(model)["rule"]["levels"] == levels
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(("weight", "n_leaves"), [(1, 1), (2, 2), (2 - 1e-7, 2), (1.99, 1)])
def test_c45_compares_min_samples_leaf_with_weight(weight, n_leaves):
    model = rtree.C45Classifier(confidence=None).fit([["a"], ["b"]], [0, 1], sample_weight=[weight] * 2)
    assert model.get_n_leaves() == n_leaves


@pytest.mark.parametrize("n_levels", [7, 40], ids=["few levels", "0.3 levels a row only if unweighted"])
@pytest.mark.parametrize("seed", range(5))
def test_c45_takes_whole_weights_as_repeated_rows(n_levels, seed):
    X, y = mixed_frame(100, levels=(3, n_levels), seed=seed)
    counts = np.random.default_rng(seed).integers(1, 5, len(y))
    weighted = rtree.C45Classifier().fit(X, y, sample_weight=counts)
    repeated = rtree.C45Classifier().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    assert_same_nodes(nodes(weighted), nodes(repeated), ignoring=["rows", "class_rows"])


GAINS = pd.DataFrame(
    {
        "level": list("aabc"),
        "cut": [1, 2, 3, 4],
        "partial": [1, 1, NAN, NAN],
        "flat": 7,
        "noise": list("abab"),
    }
)


@pytest.mark.parametrize(
    ("criterion", "level", "best"),
    [("entropy", 1, 1), ("gini", 0.5, 0.5), ("gain_ratio", 1 / 1.5, 1), ("squared_error", 0.25, 0.25)],
)
def test_information_gain_of_each_kind_of_column(criterion, level, best):
    gains = rtree.information_gain(GAINS, [0, 0, 1, 1], criterion=criterion)
    assert gains == pytest.approx({"level": level, "cut": best, "partial": best, "flat": 0, "noise": 0})
    assert list(gains) == list(GAINS)
    assert {type(gain) for gain in gains.values()} == {float}


def test_information_gain_counts_weights_and_numbers_unnamed_columns():
    gains = rtree.information_gain([["a", 1], ["b", 1]], ["no", "yes"], sample_weight=[1, 3])
    assert gains == pytest.approx({"x0": entropy(1, 3), "x1": 0})


def test_information_gain_names_a_bad_criterion():
    with pytest.raises(ValueError) as caught:
        rtree.information_gain(*XOR, criterion="purity")
    assert_mentions(caught.value, "criterion", "purity", "entropy")
