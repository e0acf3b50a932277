"""A sparse matrix gives the model and the answers that its dense copy gives."""

import pickle
import sys

import numpy as np
import pytest
import rtree
from numpy.testing import assert_array_equal
from option_cases import build, every_option, flat_outputs, with_option
from rtree._input.sparse import compress
from rtree._input.tables import column_of, rows_where
from scipy import sparse
from sklearn.base import clone
from support import run_python, table
from tables import both_splits, every_policy

FORMATS = ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]


def sample(n_rows=200, missing_share=0.0):
    """Columns from full to empty, of either sign."""
    X, y = table(n_rows, 8, n_targets=4, missing_share=missing_share)
    X[np.random.default_rng(1).random(X.shape) > [0.3, 0.5, 1, 0.1, 0.05, 0.9, 0, 0.02]] = 0
    return X, y


def assert_as_dense(model, matrix, y, weights=None):
    X = matrix.toarray()
    dense = clone(model).fit(X, y, weights)
    assert model.fit(matrix, y, weights).to_bytes() == dense.to_bytes()
    assert_array_equal(flat_outputs(model, matrix), flat_outputs(dense, X))
    assert_array_equal(model.apply(matrix), dense.apply(X))


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_every_format(form, kind):
    X, y = sample(60)
    assert_as_dense(build("gini"), getattr(sparse, f"{form}_{kind}")(X), y)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float32, np.longdouble])
def test_every_type(dtype):
    X, y = sample(60)
    assert_as_dense(build("gini"), sparse.csr_array(np.abs(X * 3).astype(dtype)), y)


@every_option
@every_policy
def test_every_option_with_missing_values_and_weights(option, missing):
    X, y = sample(missing_share=0.05)
    model, y = with_option(option, y, missing=missing, max_depth=7)
    assert_as_dense(model, sparse.csc_array(X), y, np.random.default_rng(0).choice([0, 0.5, 1, 2], len(y)))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "squared_error"])
@pytest.mark.parametrize(
    "params",
    [{}, {"max_features": 2, "random_state": 0}, {"ccp_alpha": "cv", "cv": 3}, {"max_leaf_nodes": 20}],
)
def test_plain_trees_on_more_rows(criterion, params):
    X, y = sample(3000)
    assert_as_dense(build(criterion, n_jobs=2, **params), sparse.csr_array(X), y)


@every_policy
@both_splits
def test_listed_columns_are_categorical_and_zero_is_a_level(missing, split):
    X, y = sample(missing_share=0.05)
    model = build("gini", categorical_features=[5, 1], categorical_split=split, missing=missing)
    assert_as_dense(model, sparse.csr_array(X), y)
    assert 0 in model.categories_[1]
    X[:, 1] = 99
    with pytest.warns(rtree.UnknownLevelWarning, match="'x1'.*99"):
        found = model.predict(sparse.csr_array(X))
    assert_array_equal(found, model.predict(X))


def test_c45_drops_weightless_rows_and_id3_refuses():
    X, y = sample(missing_share=0.05)
    model = rtree.C45Classifier(categorical_features=[1], handle_unknown="ignore")
    assert_as_dense(model, sparse.csr_array(X), y, np.arange(len(y)) % 3)
    with pytest.raises(TypeError, match=r"sparse.*ID3"):
        rtree.ID3Classifier().fit(sparse.csr_array(X), y)


def test_other_methods_take_it():
    X, y = sample()
    matrix, model = sparse.coo_array(X), build("gini").fit(X, y)
    assert_array_equal(model.decision_path(matrix).toarray(), model.decision_path(X).toarray())
    assert_array_equal(model.predictor().predict(matrix), model.predict(X))
    assert model.score(matrix, y[::-1]) == model.score(X, y[::-1])
    assert model.prune(matrix, y[::-1]).to_bytes() == model.prune(X, y[::-1]).to_bytes()
    assert rtree.information_gain(matrix, y) == pytest.approx(rtree.information_gain(X, y))
    assert model.predict(sparse.csr_array((0, 8))).shape == (0,)
    assert build("gini").fit(sparse.csr_array(X.shape), y).get_n_leaves() == 1


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_untidy_entries_are_read_and_left_as_they_are(kind, index_type):
    """Out of order, repeated, cancelling, and stored zeros of either sign."""
    values = np.array([2, 1, 3, 0, -0.0, 4, -4, -1, 5])
    indices, starts = np.array([3, 0, 3, 1, 2, 0, 0, 2, 1], index_type), np.array([0, 3, 5, 7, 9], index_type)
    matrix = kind((values, indices, starts), shape=(4, 4))
    before = pickle.dumps((matrix.data, matrix.indices, matrix.indptr))
    assert_as_dense(build("squared_error"), matrix, np.arange(4.0) ** 2)
    assert pickle.dumps((matrix.data, matrix.indices, matrix.indptr)) == before


def test_errors_and_warnings_name_the_column():
    X, y = sample()
    model = build("gini", missing="error").fit(sparse.csr_array(X), y)
    with pytest.raises(ValueError, match=r"X has 7 features.*expecting 8"):
        model.predict(sparse.csr_array(X[:, :7]))
    with pytest.warns(rtree.DataWarning, match=r"'x1'.*2\^53"):
        build("gini").fit(sparse.csr_array([[1, 0], [0, 2**53 + 1]]), [0, 1])
    X[17, 4] = np.nan
    for call in (model.predict, lambda matrix: model.fit(matrix, y)):
        with pytest.raises(ValueError, match=r"'x4' has a missing value.*row 17"):
            call(sparse.csr_array(X))


@pytest.mark.parametrize("by_row", [False, True])
def test_rows_and_columns_of_a_sparse_table(by_row):
    X, y = sample(30)
    part = rows_where(compress(sparse.coo_array(X), by_row=by_row), y > 1)
    assert_array_equal([column_of(part, index) for index in range(8)], X[y > 1].T)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_wide_matrix_needs_memory_only_for_its_values():
    """Even one byte a cell would take 2 GB."""
    megabytes = run_python("""
        import numpy as np, rtree
        from pathlib import Path
        from scipy import sparse

        def peak():
            return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024

        rng, shape, n = np.random.default_rng(0), (20_000, 100_000), 2_000_000
        X = sparse.csr_array((rng.random(n), [rng.integers(size, size=n) for size in shape]), shape=shape)
        y = X[:, [70_000, 90_000]].sum(axis=1) > 0
        model, before = rtree.DecisionTreeClassifier(max_depth=3), peak()
        assert model.fit(X, y).score(X, y) == 1
        assert list(model.used_features_) == [70_000, 90_000]
        print(peak() - before)
    """)
    assert int(megabytes) < 300
