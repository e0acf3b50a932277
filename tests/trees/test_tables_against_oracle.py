"""Trees over categories and missing values, node by node and in their predictions, against brute force."""

import math
import random

import numpy as np
import oracle
import pytest
import rtree
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tables import assert_same_nodes, both_splits, estimator, every_policy, mixed_frame, nodes, outputs

NAN, INF = math.nan, math.inf

every_criterion = pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "squared_error"])
pytestmark = pytest.mark.filterwarnings("ignore::rtree.DataWarning")

NUMBERS = [[0, 1], [0, 1, 2, 3, 4], [0, 1, 2, 3, NAN], [0, 1, NAN], [-INF, 0.1, 0.7, INF, NAN]]
LEVELS = [["a", "b"], ["a", "b", "c", "d", "e"], ["a", "b", "c", NAN], ["a", "B", "é", "d", "e", NAN, NAN]]
WEIGHTS = [1, 2, 0, 0.5, 3, 0.25]


def text_columns(X):
    return [j for j, column in enumerate(zip(*X, strict=True)) if any(isinstance(v, str) for v in column)]


def rules_of(node):
    return [node["rule"], *node["missing"].get("surrogates", [])] if node["children"] else []


def probes(X, rules):
    """Training rows, then mixes of their values with missing ones, unseen levels and thresholds."""
    rng = random.Random(0)
    text = text_columns(X)
    pools = [list(column) for column in zip(*X, strict=True)]
    odd = [[NAN, NAN, "unseen"] if j in text else [NAN] for j in range(len(pools))]
    for rule in rules:
        if rule["kind"] == "threshold":
            threshold = float(rule["threshold"])
            pools[int(rule["feature"][1:])] += [threshold, math.nextafter(threshold, INF)] * 3
    return X[:20] + [
        [rng.choice(rare if rng.random() < 0.3 else pool) for pool, rare in zip(pools, odd, strict=True)]
        for _ in range(30)
    ]


def compare(model, truth, X, y, weights):
    model.set_params(handle_unknown="ignore").fit(X, y, sample_weight=weights)
    expected = truth.fit(X, y, weights).node_dicts()
    assert_same_nodes(nodes(model), expected)
    leaves = truth.root.leaves()
    assert (model.get_n_leaves(), model.get_depth()) == (len(leaves), max(leaf.depth for leaf in leaves))
    rules = [rule for node in expected for rule in rules_of(node)]
    assert list(model.used_features_) == sorted({int(rule["feature"][1:]) for rule in rules})

    rows = probes(X, rules)
    values = [truth.predict_value(row) for row in rows]
    assert_allclose(outputs(model, rows).reshape(len(rows), -1), values, rtol=1e-10, atol=1e-12)
    assert_array_equal(model.apply(rows), [truth.apply(row) for row in rows])
    if truth.classes:
        assert_array_equal(model.predict(rows), [truth.prediction(value) for value in values])


def check(criterion, X, y, weights=None, **params):
    params.update(criterion=criterion, categorical_features=text_columns(X))
    compare(estimator(**params), oracle.Cart(**params), X, y, weights)


def check_id3(X, y, weights=None, **params):
    compare(rtree.ID3Classifier(**params), oracle.Id3(**params), X, y, weights)


def check_c45(X, y, weights=None, **params):
    params.update(categorical_features=text_columns(X))
    compare(rtree.C45Classifier(**params), oracle.C45(**params), X, y, weights)


@st.composite
def tiny_tables(draw, criterion="entropy", pools=LEVELS + NUMBERS, most_rows=20):
    """So few distinct values that most nodes hold a tie. Cells come from one seed, which is far faster."""
    n_rows = draw(st.integers(1, most_rows))
    columns = draw(st.lists(st.sampled_from(pools), min_size=1, max_size=4))
    targets = [[0, 1], [0, 1, 2], [-3, 0, 1, 2, 7]] + [[0.1, 0.2, 0.3, -1.7]] * (criterion == "squared_error")
    rng = random.Random(draw(st.integers(0, 2**32)))
    X = [[rng.choice(pool) for pool in columns] for _ in range(n_rows)]
    y = rng.choices(draw(st.sampled_from(targets)), k=n_rows)
    return X, y, [1, *rng.choices(WEIGHTS, k=n_rows - 1)] if draw(st.booleans()) else None


@st.composite
def large_tables(draw, rows=(200, 400), levels=(2, 3, 5, 7), n_targets=(2, 3, 5)):
    seed, n_rows = draw(st.integers(0, 2**32)), draw(st.integers(*rows))
    frame, y = mixed_frame(
        n_rows,
        numbers=draw(st.lists(st.sampled_from([9, 2, 30]), min_size=1, max_size=2)),
        levels=draw(st.lists(st.sampled_from(levels), min_size=1, max_size=3)),
        n_targets=draw(st.sampled_from(n_targets)),
        missing_share=draw(st.sampled_from([0.05, 0.3, 0.0])),
        seed=seed,
    )
    weights = random.Random(seed).choices(WEIGHTS, k=n_rows) if draw(st.booleans()) else None
    return frame.to_numpy().tolist(), y.tolist(), weights


def limits(size):
    amounts = st.sampled_from([2**-9, 2**-7, 2**-5, 2**-3, 0.01])
    return st.fixed_dictionaries(
        {},
        optional={
            "max_depth": st.integers(1, 5),
            "min_samples_split": st.integers(2, 2 * size),
            "min_samples_leaf": st.integers(1, size),
            "min_weight_fraction_leaf": st.sampled_from([2**-5, 2**-4, 2**-3, 0.25]),
            "max_leaf_nodes": st.integers(2, 3 * size),
            "min_impurity_decrease": amounts,
            "ccp_alpha": amounts,
            "max_surrogates": st.integers(0, 2),
        },
    )


def few(count):
    """For large tables, where shrinking would take minutes."""
    return settings(max_examples=count, phases=[Phase.generate])


@every_criterion
@every_policy
@both_splits
@settings(max_examples=30)
@given(data=st.data())
def test_tiny_tables_fully_grown(criterion, missing, split, data):
    check(criterion, *data.draw(tiny_tables(criterion)), missing=missing, categorical_split=split)


@every_criterion
@every_policy
@both_splits
@settings(max_examples=30)
@given(data=st.data(), params=limits(3))
def test_tiny_tables_under_any_limits(criterion, missing, split, data, params):
    check(criterion, *data.draw(tiny_tables(criterion)), missing=missing, categorical_split=split, **params)


@every_criterion
@every_policy
@both_splits
@few(3)
@given(data=large_tables())
def test_hundreds_of_rows(criterion, missing, split, data):
    check(criterion, *data, missing=missing, categorical_split=split, max_depth=3)


@every_policy
@both_splits
@few(8)
@given(criterion=st.sampled_from(["gini", "squared_error"]), data=large_tables((80, 160)), params=limits(8))
def test_larger_tables_under_any_limits(missing, split, criterion, data, params):
    check(criterion, *data, missing=missing, categorical_split=split, **{"max_depth": 6, **params})


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@every_policy
@pytest.mark.parametrize(
    ("split", "name", "values"),
    [
        ("subset", "min_samples_leaf", [4, 7, 10]),
        ("subset", "min_weight_fraction_leaf", [0.125, 0.25, 0.375]),
        ("multiway", "min_samples_leaf", [2, 4, 6]),
        ("multiway", "min_weight_fraction_leaf", [0.0625, 0.125, 0.25]),
        ("multiway", "max_leaf_nodes", [4, 7, 10]),
        ("multiway", "ccp_alpha", [2**-7, 2**-6, 2**-5]),
    ],
)
def test_each_limit_alone(criterion, missing, split, name, values):
    """In a mix one limit tends to hide the rest."""
    rng = random.Random(0)
    for value in values * 2:
        X = [[rng.choice([*"abcdeabcde", NAN]), rng.choice([*"abcabc", NAN])] for _ in range(32)]
        y = rng.choices([0, 1], k=32)
        check(criterion, X, y, missing=missing, categorical_split=split, **{name: value})


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@every_policy
@few(4)
@given(data=large_tables(levels=(13, 40, 70), n_targets=(2,)), least=st.sampled_from([1, 30]))
def test_prefixes_of_many_levels(criterion, missing, data, least):
    check(criterion, *data, missing=missing, min_samples_leaf=least, max_depth=2 if least == 1 else 1)


@pytest.mark.parametrize(("missing", "n_levels"), [("separate", 11), ("fractional", 12)])
def test_twelve_levels_are_searched_in_full(missing, n_levels):
    rng = random.Random(1)
    X = [[level] for level in [*"abcdefghijkl"[:n_levels], NAN] * 5]
    check("gini", X, rng.choices(range(9), k=len(X)), missing=missing, max_depth=1)


@every_policy
@both_splits
@settings(max_examples=10)
@given(data=tiny_tables())
def test_class_weights(missing, split, data):
    class_weight = {label: [2, 0.5, 5][label % 3] for label in data[1]}
    check("gini", *data, missing=missing, categorical_split=split, class_weight=class_weight)


@settings(max_examples=120)
@given(
    data=tiny_tables(pools=[*LEVELS, [0, 1, 2], [0.5, 2, NAN]]),
    min_gain=st.sampled_from([0.0, 1e-6, 0.25, 1.0]),
    max_depth=st.sampled_from([None, 1, 2]),
)
def test_id3_on_tiny_tables(data, min_gain, max_depth):
    check_id3(*data, min_gain=min_gain, max_depth=max_depth)


@few(8)
@given(data=large_tables(), min_gain=st.sampled_from([0.0, 0.2]))
def test_id3_on_hundreds_of_rows(data, min_gain):
    check_id3(*data, min_gain=min_gain)


C45_PARAMS = st.fixed_dictionaries(
    {},
    optional={
        "min_samples_leaf": st.sampled_from([1, 3, 5]),
        "confidence": st.sampled_from([None, 0.05, 0.4, 0.5]),
        "subtree_raising": st.booleans(),
        "max_depth": st.integers(2, 5),
    },
)


@settings(max_examples=250)
@given(data=tiny_tables(most_rows=60), params=C45_PARAMS)
def test_c45_on_tiny_tables(data, params):
    check_c45(*data, **params)


@few(25)
@given(data=large_tables(levels=(2, 3, 5, 7, 100)), params=C45_PARAMS)
def test_c45_on_hundreds_of_rows(data, params):
    check_c45(*data, **params)


def test_c45_where_subtrees_are_raised():
    """A rare flag wins on its ratio. One level comes only with it, so a raised subtree lacks it."""
    rng = random.Random(0)
    n_changed = 0
    for _ in range(30):
        X, y = [], []
        for _ in range(60):
            flag = rng.random() < 0.15
            level = "b" if flag else rng.choice("ace")
            row = ["ny"[flag], level, rng.choice("ab"), rng.choice("ab"), rng.choice("abc"), rng.randrange(9)]
            X.append([NAN if rng.random() < 0.04 else value for value in row])
            y.append(3 if flag else rng.choice(["ace".index(level)] * 2 + [row[5] // 3]))
        check_c45(X, y, min_samples_leaf=1)
        raised, plain = (rtree.C45Classifier(subtree_raising=on).fit(X, y) for on in (True, False))
        n_changed += nodes(raised) != nodes(plain)
    assert n_changed >= 5


@every_criterion
@settings(max_examples=50)
@given(data=st.data())
def test_information_gain(criterion, data):
    X, y, weights = data.draw(tiny_tables(criterion))
    expected = oracle.information_gain(
        X, y, weights, criterion=criterion, categorical_features=text_columns(X)
    )
    gains = rtree.information_gain(X, y, criterion=criterion, sample_weight=weights)
    assert list(gains) == list(expected)
    assert np.isfinite(list(gains.values())).all()
    assert gains == pytest.approx(expected, rel=1e-9, abs=1e-11)
