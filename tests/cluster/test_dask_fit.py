"""Trees and boosters fitted on rows that stay in their partitions, against fits on one machine."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import rtree
from clusters import assert_same_splits
from loan_fits import Booster, NumberBooster, NumberTree, Tree, loans, spread, target_for
from numpy.testing import assert_allclose, assert_array_equal
from random_fits import fit_on_cluster, suits
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error
from stress_cases import draw_case
from support import assert_mentions

TREES = [
    Tree(max_depth=9),
    Tree(max_leaf_nodes=40, criterion="entropy", class_weight="balanced", ordinal_features="from_dtype"),
    Tree(
        max_depth=6,
        class_weight={"rare": 7.5, "no": 0},
        cost_matrix={"rare": {"yes": 9}},
        min_samples_leaf=0.01,
    ),
    Tree(max_depth=4, categorical_split="multiway", criterion="gain_ratio", min_weight_fraction_leaf=0.01),
    Tree(max_depth=7, splitter="random", max_features=3, random_state=3, ccp_alpha=0.001),
    Tree(
        max_leaf_nodes=9,
        forced_splits={"feature": "debt", "threshold": 0.55, "children": [{"feature": "town"}, None]},
    ),
    NumberTree(max_depth=8, monotonic_cst={"income": 1, "debt": -1}, min_samples_split=30),
    NumberTree(max_leaf_nodes=50, criterion="poisson", min_impurity_decrease=0.001),
]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("model", TREES, ids=range(len(TREES)))
def test_a_tree_has_the_local_splits(client, model, is_weighted):
    X, labels, counts = loans()
    y, weights = target_for(model, labels, counts), None
    if is_weighted:  # and zero throughout the second partition
        weights = pd.Series(np.random.default_rng(0).uniform(0.1, 3, len(y))).mask(X.index < 450, 0)
    found, local = spread(model, client, X, y, weights), clone(model).fit(X, y, weights)
    assert_same_splits(found, local, X)
    assert found.to_text() == local.to_text()
    assert found._fitted.schema == local._fitted.schema
    assert_allclose(found.segments(X, y).train_rate, local.segments(X, y).train_rate)
    assert_array_equal(pickle.loads(pickle.dumps(found)).predictor().predict(X), found.predict(X))


@pytest.mark.parametrize("kind", [Tree, NumberTree])
def test_several_targets_in_arrays_of_other_chunks(client, kind):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (900, 4))
    y = np.column_stack([X[:, 0] // 9, X[:, 1] > X[:, 2]]) + rng.integers(0, 2, (900, 2))
    model = kind(max_depth=5, **({"class_weight": "balanced"} if kind is Tree else {}))
    for targets in (da.from_array(y, (250, 1)), y):
        found = rtree.dask.fit(clone(model), da.from_array(X, (170, 3)), targets, client, sample_weight=2)
        assert_same_splits(found, model.fit(X, y, 2), X)


def test_groups_of_labels_that_are_far_apart_keep_their_precision(client):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (2000, 3)).astype(float)
    y = np.where(X[:, 0] < 2, 1e100, np.where(X[:, 0] < 25, 1e9, 0)) + np.sin(X[:, 1]) + rng.normal(size=2000)
    model = NumberTree(max_depth=6)
    assert_same_splits(spread(model, client, X, y), model.fit(X, y), X)


BOOSTERS = [
    Booster(max_iter=4, class_weight="balanced", cost_matrix={"rare": {"no": 5}}, ordinal_features=["grade"]),
    Booster(max_iter=4, learning_rate=1.0, subsample=0.6, max_features=0.5, random_state=1),
    NumberBooster(max_iter=5, monotonic_cst={"income": 1}, interaction_cst="pairwise", l2_regularization=3),
    NumberBooster(max_iter=5, loss="poisson", max_depth=3, max_leaf_nodes=None, min_child_weight=40),
    NumberBooster(max_iter=5, loss="tweedie", early_stopping=True, validation_fraction=None, random_state=0),
    NumberBooster(max_iter=5, loss="gamma", max_bins=1000),
]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("model", BOOSTERS, ids=range(len(BOOSTERS)))
def test_with_a_bin_for_each_value_boosting_is_the_local_one(client, model, is_weighted):
    X, labels, counts = loans()
    y = target_for(model, labels, counts + (model.loss == "gamma"))
    weights = pd.Series(np.random.default_rng(0).integers(0, 4, len(y))) if is_weighted else None
    found, local = spread(model, client, X, y, weights), clone(model).fit(X, y, weights)
    assert_array_equal(found.apply(X), local.apply(X))
    method = "predict_proba" if y is labels else "predict"
    assert_allclose(getattr(found, method)(X), getattr(local, method)(X), 1e-6, 1e-9)
    assert_allclose(found.train_score_, local.train_score_)
    assert_allclose(found.feature_importances_, local.feature_importances_, 1e-6)


def test_an_outlier_does_not_drown_the_other_gradients(client):
    X, _, counts = loans()
    model, y = (
        NumberBooster(max_iter=3, min_samples_leaf=1, learning_rate=1.0),
        counts.mask(X.index == 5, 1e12),
    )
    assert_allclose(spread(model, client, X, y).predict(X), model.fit(X, y).predict(X), 1e-6, 1e-3)


@pytest.mark.parametrize(
    "model",
    [
        Tree(max_depth=6, min_samples_leaf=200),
        NumberTree(max_leaf_nodes=30, min_samples_leaf=200),
        Booster(max_iter=8, max_leaf_nodes=12, learning_rate=0.3, random_state=0),
    ],
    ids=lambda it: type(it).__name__,
)
def test_from_parquet_with_sampled_quantiles_the_loss_is_within_a_hundredth(client, model, tmp_path):
    (X, *targets), (X_new, *new_targets) = loans(250_000, decimals=9), loans(50_000, 1, decimals=9)
    y, y_new = target_for(model, *targets), target_for(model, *new_targets)
    dd.from_pandas(X.assign(y=y, unused=1.5), 12).to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    table = dd.read_parquet(tmp_path)
    found, local = rtree.dask.fit(clone(model), table[list(X)], table["y"], client), model.fit(X, y)
    if y is targets[0]:
        losses = [log_loss(y_new, each.predict_proba(X_new)) for each in (found, local)]
    else:
        losses = [mean_squared_error(y_new, each.predict(X_new)) for each in (found, local)]
    assert losses[0] < 1.01 * losses[1]
    if hasattr(found, "tree_"):  # a row's bin and its value take the same branch
        leaves, n_rows = np.unique(found.apply(X), return_counts=True)
        assert_array_equal(found.tree_.n_node_samples[leaves], n_rows)
        assert_array_equal(found.round_thresholds().apply(X), found.apply(X))


def test_a_forced_threshold_is_kept_among_few_bins(client):
    X, labels, _ = loans(decimals=9)
    model = Tree(max_depth=3, forced_splits={"feature": "debt", "threshold": 0.123})
    found = spread(model, client, X[["income", "debt"]], labels, max_bins=4).tree_
    assert (found.threshold[0], found.n_node_samples[1]) == (0.123, (X["debt"] <= 0.123).sum())
    assert len(set(found.threshold[found.feature == 0])) <= 3


@pytest.mark.parametrize("fraction", [0.25, 333])
def test_early_stopping_scores_the_model_on_rows_that_it_holds_out(client, fraction):
    X, labels, _ = loans(decimals=9)
    labels[1234] = "single"
    model = Booster(learning_rate=0.6, early_stopping=True, validation_fraction=fraction, n_iter_no_change=2)
    found = spread(model.set_params(max_bins=20, subsample=0.8, random_state=0), client, X, labels)
    assert found.do_early_stopping_ and 2 < found.n_iter_ < 20
    assert len(found.validation_score_) == len(found.train_score_) == found.n_iter_ + 1
    assert found.validation_score_[-2:].max() <= found.validation_score_[-3] + found.tol
    held = 0.25 if fraction == 0.25 else 333 / 3000
    overall = (1 - held) * found.train_score_[-1] + held * found.validation_score_[-1]
    assert_allclose(-overall, log_loss(labels, found.predict_proba(X)))
    assert found.predict_proba(X[1234:1235])[0, 2] > 1 / 3000


def test_verbose_shows_the_partitions_and_the_rounds(client, capsys):
    X, _, counts = loans(600)
    spread(NumberBooster(max_iter=3, verbose=1), client, X, counts, n_partitions=4)
    assert_mentions(capsys.readouterr().err, "5/5", "partition", "3/3", "round")


def test_x_and_y_come_from_one_computation_of_their_frame(client):
    def shuffled(part):
        return part.sample(frac=1).reset_index(drop=True)

    X, labels, _ = loans(900)
    parts = [part for _, part in X.assign(y=labels).groupby(X.index % 3)]
    # It can be given just the columns that are wanted, and gives its rows in any order, as a merge may.
    table = dd.from_map(lambda at, columns=None: shuffled(parts[at][columns or list(parts[0])]), range(3))
    found = rtree.dask.fit(Tree(max_depth=5), table.drop(columns="y"), table["y"], client)
    assert_same_splits(found, Tree(max_depth=5).fit(X, labels), X)


def test_categories_that_dask_does_not_know_are_agreed(client):
    X, labels, _ = loans(900)
    rows = dd.from_pandas(X, 6).astype({"town": "category"})
    found = rtree.dask.fit(Tree(max_depth=5), rows, dd.from_pandas(labels, 6).astype("category"), client)
    assert_same_splits(found, Tree(max_depth=5).fit(X, labels), X)
    assert found.classes_.tolist() == ["no", "rare", "yes"]


@pytest.mark.filterwarnings("ignore")
def test_random_settings_on_awkward_tables(client):
    cases = ((draw_case(seed), seed) for seed in range(150))
    fitted = [fit_on_cluster(case, seed, client) for case, seed in cases if suits(case)]
    assert len({type(model) for model in fitted if model is not None}) == 4
