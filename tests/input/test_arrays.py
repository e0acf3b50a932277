"""However the same numbers are stored, the result is the same."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import assert_mentions, assert_same_tree, both_estimators, column, make, table


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    shifted = np.ndarray(array.shape, array.dtype, buffer=bytearray(array.nbytes + 1), offset=1)
    shifted[...] = array
    return shifted


def record_field(array):
    """Its strides are no multiple of the item size."""
    records = np.zeros(array.shape, dtype=[("value", array.dtype), ("padding", "u1")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided rows": lambda array: np.repeat(array, 3, axis=0)[::3],
    "strided columns": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "record field": record_field,
    "objects": lambda array: array.astype(object),
    "lists": np.ndarray.tolist,
}


@both_estimators
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_any_layout(criterion, layout, dtype):
    X, y = table(missing_share=0.1)
    X, weights = X.astype(dtype), np.linspace(0.5, 2, len(y)).astype(dtype)
    if criterion == "squared_error":
        y = y.astype(dtype)
    plain = make(criterion).fit(X.astype(float), y, sample_weight=weights.astype(float))

    store = LAYOUTS[layout]
    # scikit-learn's checks require that numbers held as objects are refused as class labels.
    model = make(criterion).fit(store(X), y if layout == "objects" else store(y), store(weights))
    assert_same_tree(model, plain)
    assert_array_equal(model.predict(store(X)), plain.predict(X.astype(float)))
    assert_array_equal(model.apply(store(X)), plain.apply(X.astype(float)))


@both_estimators
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">i4", "f2", "f4", "g"]
)
def test_any_numeric_dtype(criterion, dtype):
    X, y = table()
    X = np.round(X * 10)
    X = {"b": X > 0, "u": X - X.min()}.get(np.dtype(dtype).kind, X).astype(dtype)
    y, weights = y.astype(dtype), (np.arange(len(y)) % 4).astype(dtype)
    model = make(criterion).fit(X, y, sample_weight=weights)
    plain = make(criterion).fit(X.astype(float), y.astype(int), sample_weight=weights.astype(float))
    assert_same_tree(model, plain)
    assert_array_equal(model.predict(X), plain.predict(X.astype(float)))


@both_estimators
def test_a_broadcast_row_is_predicted(criterion):
    X, y = table()
    model = make(criterion).fit(X, y)
    assert_array_equal(model.predict(np.broadcast_to(X[7], (50, X.shape[1]))), [y[7]] * 50)


@both_estimators
def test_every_batch_size_gives_the_same_rows(criterion):
    """Rows are walked in groups, so the remainder is a case of its own."""
    X, y = table(missing_share=0.1)
    model = make(criterion).fit(X, y)
    for size in [*range(1, 70), 127, 128, 129, 255, 256, 257]:
        assert_array_equal(model.predict(X[:size]), y[:size])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_contiguous_floats_are_not_copied(order, dtype):
    """tracemalloc sees numpy's allocations, though not Rust's."""
    X, y = table(5000, 100)
    X = np.array(X, dtype=dtype, order=order)
    model = make("gini", max_depth=2).fit(X[:50], y[:50])  # lazy imports allocate too
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_fit_leaves_its_arguments_unchanged_and_keeps_no_view_of_them():
    X, y = table(missing_share=0.1)
    given = (X.copy(), y.copy(), np.ones(len(y)))
    model = make("gini", class_weight={0: 2, 1: 3, 2: 5}).fit(*given)
    for array, original in zip(given, (X, y, 1), strict=True):
        assert_array_equal(array, original)
        array[...] = 0
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    "labels", [["b", "a", "é", "B"], [True, False], [2**62 + 1, 2**62, -5], [3.0, -1.0]], ids=str
)
def test_labels_are_sorted_and_keep_their_type(labels):
    X = column(range(len(labels)))
    model = make("gini").fit(X, labels)
    assert model.classes_.tolist() == sorted(labels)
    assert [(type(label), label) for label in model.predict(X).tolist()] == [(type(v), v) for v in labels]


@both_estimators
@pytest.mark.parametrize("method", ["predict", "apply", "decision_path"])
@pytest.mark.parametrize("width", [4, 9])
def test_another_width_is_refused(criterion, method, width):
    model = make(criterion).fit(*table(n_columns=6))
    with pytest.raises(ValueError) as caught:
        getattr(model, method)(np.zeros((2, width)))
    assert_mentions(caught.value, 6, width)


@both_estimators
@pytest.mark.parametrize(("n_targets", "n_weights"), [(17, 23), (23, 17)])
def test_unequal_lengths_are_refused(criterion, n_targets, n_weights):
    with pytest.raises(ValueError) as caught:
        make(criterion).fit(column(range(23)), np.arange(n_targets) % 2, np.ones(n_weights))
    assert_mentions(caught.value, 17, 23)


@both_estimators
@pytest.mark.parametrize(
    "X", [[1, 2], np.zeros((2, 1, 1)), [[1], [2, 3]], [[1j], [2]], [[{}], [2]], None, 3.0], ids=repr
)
def test_what_is_no_table_of_real_numbers_is_refused(criterion, X):
    model = make(criterion).fit([[1], [2]], [0, 1])
    with pytest.raises((ValueError, TypeError)):
        model.predict(X)
    with pytest.raises((ValueError, TypeError)):
        model.fit(X, [0, 1])


@pytest.mark.parametrize("as_columns", [False, True])
def test_the_core_itself_refuses_a_misaligned_array(as_columns):
    X = np.zeros(8 * 40 + 1, np.uint8)[1:].view(np.float64).reshape(40, 1)
    model = make("squared_error").fit(column(range(40)), range(40))
    with pytest.raises(ValueError, match="aligned"):
        model._fitted.model.values_of(([X[:, 0]] if as_columns else X, 40), 1)
