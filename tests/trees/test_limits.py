"""Requests past the limits are refused before any work is done on them."""

import numpy as np
import pytest
import rtree


def zeros(*shape):
    """An array of any size that takes no memory."""
    return np.broadcast_to(np.float32(0), shape)


def test_too_many_rows():
    with pytest.raises(ValueError, match="2,147,483,647"):
        rtree.DecisionTreeRegressor().fit(zeros(2**31, 1), zeros(2**31))


def test_too_many_columns():
    with pytest.raises(ValueError, match="16,777,216"):
        rtree.DecisionTreeRegressor().fit(zeros(2, 2**24 + 1), [0, 1])


@pytest.mark.filterwarnings("ignore:.*classes")
@pytest.mark.parametrize("estimator", [rtree.DecisionTreeClassifier, rtree.RandomForestClassifier])
def test_a_class_for_every_row(estimator):
    labels = np.arange(100_000)
    with pytest.raises(ValueError, match=r"2\^30 values"):
        estimator().fit(labels[:, None], labels)


def test_a_table_beyond_any_memory():
    with pytest.raises(MemoryError, match="working memory"):
        rtree.DecisionTreeRegressor().fit(zeros(2**22, 2**24), zeros(2**22))


def test_answers_beyond_any_memory():
    with pytest.raises(MemoryError):
        rtree.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).predict(zeros(2**50, 1))


def test_poisson_boosting_that_overflows_in_its_last_round():
    model = rtree.HistGradientBoostingRegressor(
        loss="poisson", learning_rate=1e4, max_iter=1, min_samples_leaf=1, max_delta_step=0
    )
    with pytest.raises(ValueError, match="diverged"):
        model.fit([[0], [1]], [1, 3])


@pytest.mark.filterwarnings("ignore:.*classes")
def test_the_limit_on_a_tree_spares_work_that_stays_within_it():
    labels = np.arange(2**15 + 2)
    assert rtree.information_gain(labels[:, None], labels, criterion="gini") == {
        "x0": pytest.approx(1 / 2**15, rel=1e-3)
    }
    assert rtree.DecisionTreeClassifier(max_depth=1).fit(labels[:, None], labels).get_n_leaves() == 2
