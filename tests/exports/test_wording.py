"""`to_text`, `to_rules` and `explain`."""

import math
import pickle
import re
import tracemalloc
from collections import namedtuple
from dataclasses import astuple
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
import rtree
from awkward import SETTINGS, chain_case, credit, random_case
from engines import need_module
from scipy import sparse

NAN = math.nan


def tree(values, y, **parameters):
    return rtree.DecisionTreeClassifier(**parameters).fit(pd.DataFrame({"x": values}), y)


def conditions(model):
    return [" and ".join(rule.conditions) for rule in model.to_rules()]


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.002, 0.003, "<= 0.0025"),
        (np.float32(0.002), np.float32(0.003), "<= 0.0025"),
        (np.float32(0.1), np.float32(0.2), "<= 0.15"),
        (1_700_000_010, 1_700_000_020, "<= 1700000015"),
        (1_700_000_010, 1_700_009_021, "<= 1700004515.5"),
        (1220, 1250, "<= 1235"),
        (93.7, 131.2, "< 112.45"),
        (0.1, 0.2, "<= 0.15"),
        (0.1, 0.7, "< 0.4"),
        (0, 2 / 3, "<= 0.3333333"),
        (0, 4 / 3, "< 0.6666667"),
        (1e9, 1e9 + 2e4 / 3, "<= 1000003333"),
        (1 / 3, 1 / 3 + 2e-10, "<= 0.3333333334333"),
        (2e-8, 3e-8, "<= 2.5e-08"),
        (1.0, 1 + 2**-52, "<= 1"),
        (7.25, math.inf, "<= 7.25"),
        (-math.inf, 3.0, "<= -inf"),
        (False, True, "is false"),
        (date(2024, 2, 28), date(2024, 2, 29), "<= 2024-02-28"),
        (datetime(2024, 1, 1, 9), datetime(2024, 1, 3, 2), "<= 2024-01-02 05:30:00"),
        (
            datetime(2024, 1, 1, 9, tzinfo=UTC),
            datetime(2024, 1, 1, 10, tzinfo=UTC),
            "<= 2024-01-01 09:30:00 UTC",
        ),
        (time(8, 10), time(9, 40), "<= 08:55:00"),
        (timedelta(hours=-3), timedelta(hours=-1), "<= -2:00:00"),
        (pd.Timedelta(100, "ns"), pd.Timedelta(300, "ns"), "<= 0:00:00 + 200 ns"),
        (pd.Timedelta(100, "ns"), pd.Timedelta(700, "ns"), "< 0:00:00 + 400 ns"),
        (pd.Timedelta(-1600, "ns"), pd.Timedelta(-1400, "ns"), "<= -0:00:00.000001 - 500 ns"),
    ],
)
def test_a_cut_prints_as_the_threshold_itself(low, high, shown):
    model = tree([low, high, high], [0, 1, 1])
    assert conditions(model)[0] == f"x {shown}"
    assert f"x {shown}\n" in model.to_text()


def test_a_printed_number_above_the_threshold_is_excluded_in_every_display():
    model = tree([0.1, 0.7, 0.7, 1.3], [0, 1, 1, 0], missing="error")
    assert model.predict([[0.4]]) == 1
    assert conditions(model) == ["x < 0.4", "0.4 <= x <= 1", "x > 1"]
    assert "x >= 0.4\n" in rtree.export_text(model)
    assert model.explain([0.4]).steps[0].text == "x is 0.4, so x >= 0.4"
    assert all(re.search("≥ 0.4[<>]", picture) for picture in (model.to_svg(), model.to_dot()))


def test_known_against_missing_is_no_cut_at_infinity():
    model = tree([1, 2, 3, NAN, NAN], [0, 0, 0, 1, 1])
    assert conditions(model) == ["x is not missing", "x is missing"]
    for text in (model.to_text(), model.to_svg(), model.to_dot(), str(model.explain([NAN]))):
        assert "is missing" in text
        assert not re.search(r"\binf\b", text)


def test_the_side_with_fewer_levels_is_named():
    assert conditions(tree(list("rgbr"), [0, 1, 0, 0])) == ["x not in {g} or missing", "x in {g}"]


def test_ordered_levels_print_in_their_own_order():
    sizes = ["small", "medium", "large", "huge", "giant"]
    assert "x in {small, medium}" in conditions(
        tree(pd.Categorical(sizes, sizes, ordered=True), [0, 0, 1, 1, 1])
    )


def test_levels_that_look_like_punctuation_are_quoted():
    model = tree(["a, b", "", "missing", "c", "d", "e", "f"], [0, 0, 0, 1, 1, 1, 1])
    assert conditions(model)[0] == "x in {'', 'a, b', 'missing'}"


def test_trees_that_differ_only_in_the_route_of_missing_values_read_differently():
    first, second = (tree([0, 1, NAN], [0, 1, label]) for label in (0, 1))
    assert conditions(first) == ["x <= 0.5 or missing", "x > 0.5"]
    assert conditions(second) == ["x <= 0.5", "x > 0.5 or missing"]
    for model, expected in ((first, "≤ 0.5"), (second, "&gt; 0.5")):
        assert f"{expected} or missing" in " ".join(re.findall(r">([^<]*)</text>", model.to_svg()))
    assert "x > 0.5 or missing" in second.to_text()


def test_fractions_are_spelt_out():
    x, y = range(8), [0] * 2 + [1] * 6
    assert conditions(tree(x, y, missing="fractional"))[0] == "x <= 1.5 (if missing, 25% of the row)"
    assert conditions(tree(x, y, missing="error")) == ["x <= 1.5", "x > 1.5"]


def test_surrogates_are_listed_once_with_their_agreement_beyond_the_majority():
    X = pd.DataFrame({"x": range(10), "echo": range(100, 0, -10), "near": list("pppqqqqqqq")})
    model = rtree.DecisionTreeClassifier(missing="surrogate").fit(X, [0] * 4 + [1] * 6)
    assert str(model.to_rules()[0]) == "if x <= 3.5 then 0  [4 rows, 100%; if missing, by surrogates]"
    # The majority is wrong on four rows, and `near` on one.
    note = "[#0] x <= 3.5? echo > 65 (1.00); near in {p} against {q} (0.75); else no\n"
    for text in (model.to_text(), rtree.export_text(model)):
        assert text.startswith("|--- x <= 3.5  [#0]\n")
        assert text.endswith(note)
        assert text.count("echo") == 1
    assert "90% of the rows; adjusted 0.75" in model.to_html()


def test_the_majority_counts_only_rows_that_have_the_column():
    X = pd.DataFrame({"x": [*range(10), *[None] * 5], "near": list("pppqqqqqqq" + "ppppp")})
    model = rtree.DecisionTreeClassifier(missing="surrogate", max_depth=1)
    model.fit(X, [0] * 4 + [1] * 6 + [0, 1, 0, 1, 1])
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.to_text().endswith("near in {p} against {q} (0.75); else no\n")


def test_the_surrogates_of_a_multiway_split_name_their_branches():
    X = pd.DataFrame({"x": list("aabbccc"), "near": list("ppqqqqq")})
    model = rtree.DecisionTreeClassifier(missing="surrogate", categorical_split="multiway").fit(X, X.x)
    assert model.to_text().endswith("[#0] near in {p} -> x = a, near in {q} -> x = c (0.50); else x = c\n")


def test_rules_under_surrogates_are_no_longer_than_their_conditions_need():
    X, y, _ = credit()
    model = rtree.DecisionTreeClassifier(missing="surrogate", max_leaf_nodes=10).fit(X, y)
    assert max(len(str(rule)) for rule in model.to_rules()) < 200


def test_text_shows_the_rows_that_stop_at_a_multiway_split():
    assert tree(list("aab"), ["n", "n", "y"], categorical_split="multiway").to_text().splitlines() == [
        "|--- x = a",
        "|   |--- class: n  [2 rows: n (2)]",
        "|--- x = b",
        "|   |--- class: y  [1 row: y (1)]",
        "|--- x is any other level or missing",
        "|   |--- class: n  [3 rows: n (2), y (1)]",
    ]


def test_a_rule_merges_a_range_and_has_its_figures():
    model = tree([1, 2, 3, 3, 3, 4, 4, 5, 6, 7], list("aabbabbaaa"), min_samples_leaf=2, max_depth=2)
    rule = model.to_rules()[1]
    assert (rule.leaf, rule.prediction, rule.support, rule.confidence) == (3, "b", 5, 0.8)
    assert str(rule) == "if 2.5 < x <= 4.5 or missing then b  [5 rows, 80%]"


def test_values_with_a_large_offset_are_told_apart():
    model = rtree.DecisionTreeRegressor().fit([[0], [1]], [1e9 + 0.25, 1e9 + 0.5])
    assert re.findall(r"value: (\S+)", model.to_text()) == ["1000000000.25", "1000000000.5"]
    assert model.to_rules()[0].confidence is None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("setting", SETTINGS)
def test_explanations_follow_the_decision_path(setting, seed):
    case = random_case(setting, seed, all_dates=seed == 3)
    model, rows = case.model, case.rows[-160::8]
    nodes, paths = model.to_dict()["nodes"], model.decision_path(rows)
    for row, path, prediction in zip(rows, paths, model.predict(rows).tolist(), strict=True):
        told = model.explain(row)
        assert [0, *(step.child for step in told.steps if step.child is not None)] == path.indices.tolist()
        assert told.prediction == prediction
        mixed = sum(share * np.array(nodes[leaf]["value"]) for leaf, share in told.leaves.items())
        expected = model.predict_proba([row])[0] if hasattr(model, "classes_") else prediction
        np.testing.assert_allclose(mixed, expected, rtol=1e-9, atol=1e-12)
    assert [rule.leaf for rule in model.to_rules()] == [node["id"] for node in nodes if not node["children"]]
    assert all(line.isprintable() for line in model.to_text().split("\n"))


def test_an_explanation_names_values_surrogates_and_fractions():
    X, y = pd.DataFrame({"x": range(8), "echo": list("ppqqqqqq")}), ["n"] * 2 + ["y"] * 6
    surrogate, fractional = (
        rtree.DecisionTreeClassifier(missing=m).fit(X, y) for m in ("surrogate", "fractional")
    )
    told = surrogate.explain({"x": None, "echo": "p"})
    assert astuple(told.steps[0])[:6] == (0, 1, "x", None, "echo", 1.0)
    assert str(told).splitlines() == [
        "node 0: x is missing; echo is p, and the surrogate echo in {p} against {q} leads to x <= 1.5",
        "leaf 1: n  [2 rows: n (2)]",
        "prediction: n",
    ]
    told = fractional.explain([None, "p"])
    assert told.leaves == {1: 0.25, 2: 0.75}
    assert "x is missing, so 25% goes with x <= 1.5" in str(told)


def test_an_explanation_shows_an_unseen_level():
    with pytest.warns(rtree.UnknownLevelWarning):
        told = tree(list("aab"), [0, 0, 1], categorical_split="multiway").explain(["zebra"])
    assert (told.steps[0].child, told.steps[0].value, told.leaves) == (None, "zebra", {0: 1.0})
    assert "x is zebra (never seen in fit), which has no branch" in str(told)


def test_rounding_never_makes_an_explanation_false():
    model = tree([0, 2 / 3], [0, 1])
    assert model.explain([0.3]).steps[0].text == "x is 0.3, so x <= 0.3333333"
    assert model.explain([0.33333331]).steps[0].text == "x is 0.33333331, so x <= 0.33333333333"


def test_an_explanation_of_a_time_of_day_in_a_column_of_dates_is_true():
    model = tree([date(2024, 2, 28), date(2024, 2, 29)], [0, 1])
    told = model.explain([datetime(2024, 2, 28, 6)])
    assert told.steps[0].text == "x is 2024-02-28 06:00:00, so x <= 2024-02-28 12:00:00"


def test_explain_takes_every_kind_of_row():
    model = rtree.DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 0], "b": [1, 3]}), [0, 1])
    named = [{"b": 3, "a": 0}, pd.Series({"b": 3, "a": 0}), namedtuple("Row", "b a")(3, 0)]
    assert [model.explain(row).steps[0].value for row in [*named, [0, 3], np.array([0.0, 3.0])]] == [3] * 5
    with pytest.raises(ValueError, match="'b'"):
        model.explain({"a": 0})


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_explain_takes_a_frame_of_one_row(library):
    module = need_module(library)
    frame = module.table if library == "pyarrow" else module.DataFrame
    X, y, _ = credit()
    model = rtree.DecisionTreeClassifier(max_depth=4, missing="surrogate").fit(X, y)
    row = {"Job": "none", "Home": "rent", "Income": None, "Age": 30}
    told = model.explain(frame({name: [value] for name, value in row.items()}))
    assert told == model.explain(row)
    for n_rows in (0, 2):
        with pytest.raises(ValueError, match=f"one row, but this table has {n_rows}"):
            model.explain(frame({name: [value] * n_rows for name, value in row.items()}))


@pytest.mark.parametrize("table", [np.array, sparse.csr_array, pd.DataFrame])
def test_explain_takes_an_unnamed_table_of_one_row(table):
    model = rtree.DecisionTreeClassifier().fit([[0, 1], [0, 3]], [0, 1])
    assert model.explain(table([[0, 3]])) == model.explain([0, 3])


def test_an_explanation_costs_no_more_than_its_path():
    """Memory stands in for time, which a busy machine distorts: a scan would copy a figure for each node."""
    x = np.arange(2**15, dtype=float)
    model = rtree.DecisionTreeRegressor().fit(x[:, None], x)
    model.explain([0])
    tracemalloc.start()
    try:
        assert model.explain([777]).prediction == 777
        assert tracemalloc.get_traced_memory()[1] < model.tree_.node_count
    finally:
        tracemalloc.stop()


def test_a_tree_of_5000_levels():
    model = chain_case(5000).model
    assert "(depth 5000) class: 0" in model.to_text()
    assert len(model.to_rules()) == 5001
    assert len(model.explain([5000 / 3]).steps) == 5000
