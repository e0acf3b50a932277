"""Labels, numeric targets, sample weights and class weights."""

import datetime as dt
import enum
import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rtree._input.class_weights import weigh_targets
from rtree._input.targets import read_labels, read_numbers, read_weights

pytestmark = pytest.mark.filterwarnings("error")

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("dtype", "pool"),
    [
        ("?", [0, 1]),
        ("i1", [-128, 0, 127]),
        ("u1", [3, 4, 5]),
        (">i4", [-1, 1]),
        ("i8", [7]),
        ("i8", [-(2**31), 1 - 2**31]),
        ("i8", [-(2**63), 0, 2**63 - 1]),
        ("u8", [2**64 - 2, 2**64 - 1]),
        ("f2", [-2000, 2000]),
        ("g", [0, 1]),
        ("f8", [-1, 1e300]),
        ("U3", ["B", "a", "é"]),
        ("S2", [b"a", b"b"]),
        ("O", ["no", "yes"]),
        ("M8[ns]", [1, 2]),
    ],
)
def test_labels_are_those_of_numpy_unique(dtype, pool):
    pool = np.array(pool, dtype)
    shuffled = np.random.default_rng(0).choice(pool, 50)
    for y in (shuffled, shuffled[::-2], np.repeat(pool, 5000), np.append(np.repeat(pool[::2], 5000), pool)):
        classes, codes = read_labels(y, len(y))
        expected, inverse = np.unique(y, return_inverse=True)
        assert classes.dtype == expected.dtype.newbyteorder("=")
        assert codes.dtype == np.uint32 and codes.flags.c_contiguous
        assert not np.shares_memory(classes, y)
        assert_array_equal(classes, expected)
        assert_array_equal(codes, inverse)


Grade = enum.Enum("Grade", ["bad", "good"])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        [False, True],
        [-1.0, 3.0],
        [2**62, 2**62 + 1],
        [-1, 2**63 + 1],
        [2**70, 2**70 + 1],
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        [Grade.bad, Grade.good],
    ],
)
@pytest.mark.parametrize("wrap", [list, lambda y: np.array(y, object), lambda y: [[label] for label in y]])
def test_python_labels_keep_their_type(labels, wrap):
    classes, codes = read_labels(wrap(labels[::-1]), 2)
    assert repr(classes.tolist()) == repr(labels)
    assert_array_equal(codes, [1, 0])


@pytest.mark.parametrize("read", [read_labels, read_numbers])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        ([0, None], "y has a missing value .* row 1"),
        (np.array([0, NAN]), "missing value .* row 1"),
        (np.ma.array([0, 1], mask=[0, 1]), "missing value .* row 1"),
        (["a", NAN], "missing value .* row 1"),
        ([0, -INF], "y must be finite, got -inf in row 1"),
        ([0, "a"], "y mixes numbers"),
        ([0, 1j], "Complex data not supported"),
        ([0, 1, 2], "X has 2 rows, but y has 3"),
        ([], "X has 2 rows, but y has 0"),
        (np.eye(2), "1d array, but has 2 columns"),
        ([[0, 1], [1, 0]], "1d array, but has 2 columns"),
        (np.zeros((2, 1, 1)), "1d array"),
        ("ab", "1d array"),
        ({0, 1}, "1d array"),
    ],
)
def test_a_bad_target(read, y, message):
    with pytest.raises(ValueError, match=message):
        read(y, 2)


@pytest.mark.parametrize("y", [[1, 2.5], np.array([1, 2.5], "f4"), [Decimal(1), Decimal("2.5")]])
def test_fractions_are_not_classes(y):
    with pytest.raises(ValueError, match=r"Unknown label type: continuous.*2\.5 in row 1"):
        read_labels(y, 2)


@pytest.mark.parametrize("y", [[1, 0], [True, False], [Decimal(1), 0], np.eye(2, dtype=">f4")[:, :1]])
def test_numbers_become_contiguous_float64(y):
    for floats in (read_numbers(y, 2), read_weights(y, 2)):
        assert floats.dtype == np.float64 and floats.flags.c_contiguous
        assert_array_equal(floats, [1, 0])


@pytest.mark.parametrize("y", [["1", "2"], np.array([1, 2], "M8[D]")])
def test_a_numeric_target_is_not_guessed(y):
    with pytest.raises(ValueError, match="y must hold numbers"):
        read_numbers(y, 2)


@pytest.mark.parametrize("weight", [2, 2.0, np.float32(2), np.array(2)])
def test_one_weight_serves_every_row(weight):
    assert_array_equal(read_weights(weight, 3), [2, 2, 2])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1.5], "negative, got -1.5 in row 1"),
        ([1, NAN], "NaN.* row 1"),
        ([1, INF], "inf in row 1"),
        ([0, 0], "zero in every row"),
        (NAN, "NaN"),
        (-1, "negative"),
        ([1], "X has 2 rows, but sample_weight has 1"),
        (np.ones((2, 2)), "1d array"),
        ("balanced", "1d array"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_weights(weights, 2)
    assert "sample_weight" in str(caught.value)


def weigh(class_weight, y, weights=None, by_weight=True):
    weights = read_weights(weights, len(y))
    if weights is not None:
        weights.flags.writeable = False
    classes, codes = read_labels(y if isinstance(y, np.ndarray) else list(y), len(y))
    return weigh_targets(class_weight, [classes], codes, weights, by_weight=by_weight)


@pytest.mark.parametrize(
    ("class_weight", "y", "weights", "expected"),
    [
        (None, "ab", [1, 2], [1, 2]),
        ("balanced", "aaab", None, [2 / 3, 2 / 3, 2 / 3, 2]),
        ("balanced", "aabc", [1, 3, 0, 2], [0.75, 2.25, 0, 3]),
        ("balanced", "ab", [1e300, 3e300], [2e300, 2e300]),
        ("balanced", "ab", [1e300, 1e-300], [5e299, 5e299]),
        ({"b": 3}, "ab", [2, 2], [2, 6]),
        ({"a": 0, "b": 3, "c": 5}, "ab", None, [0, 3]),
    ],
)
def test_class_weights(class_weight, y, weights, expected):
    assert_allclose(weigh(class_weight, y, weights), expected, rtol=1e-15)


@pytest.mark.parametrize("unit", ["D", "ns"])
@pytest.mark.parametrize("key", [dt.date(2024, 1, 2), dt.datetime(2024, 1, 2), np.datetime64("2024-01-02")])
def test_a_date_in_any_type_names_its_class(unit, key):
    y = np.array(["2024-01-01", "2024-01-02"], f"M8[{unit}]")
    assert_array_equal(weigh({key: 3}, y), [1, 3])


def test_balancing_by_rows_counts_only_rows_that_have_weight():
    weights = weigh("balanced", "aaabbc", [1, 2, 4, 8, 0, 0], by_weight=False)
    assert_allclose(weights, [2 / 3, 4 / 3, 8 / 3, 16, 0, 0], rtol=1e-15)


def test_no_weights_stay_none_and_equal_classes_weigh_exactly_one():
    assert weigh(None, "ab") is None
    assert_array_equal(weigh("balanced", "abc" * 49), 1)


@pytest.mark.parametrize(
    ("class_weight", "shares"), [("balanced", [1, 1, 2]), ({"a": 1e300, "b": 3e300}, [1, 1, 3])]
)
def test_weights_that_would_overflow_keep_their_ratios(class_weight, shares):
    weights = weigh(class_weight, "aab", 1e308)
    assert_allclose(weights / weights[0], shares)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("even", "'balanced' or a dict.*'even'"),
        ([1, 2], "'balanced' or a dict"),
        ({"a": -1.5}, "-1.5 for 'a'"),
        ({"a": NAN}, "nan for 'a'"),
        ({"a": "heavy"}, "'heavy' for 'a'"),
        ({"a": 1, "B": 2}, "Did you mean 'b'"),
        ({"a": 0}, "weight of zero"),
    ],
)
def test_a_bad_class_weight(class_weight, message):
    with pytest.raises(ValueError, match=f"class_weight.*{message}"):
        weigh(class_weight, "ab", [1, 0])
