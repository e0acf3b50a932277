"""Trees and boosters fitted on rows that stay in their partitions, against fits on one machine."""

import _thread
import itertools
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import rtree
from clusters import assert_same_splits, divided, evenly, local_client, of_parts
from numpy.testing import assert_allclose, assert_array_equal
from random_fits import fit_on_cluster, suits
from rtree._dask.shards import Exchange
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error
from stress_cases import draw_case
from support import assert_mentions

from distributed import WorkerPlugin

Tree, NumberTree = rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor
Booster, NumberBooster = rtree.HistGradientBoostingClassifier, rtree.HistGradientBoostingRegressor
GRADES = ["low", "fair", "good", "unused"]


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


def loans(n_rows=3000, seed=0, decimals=1):
    """Sorted by town, so that most partitions lack most towns. The number is a count."""
    rng = np.random.default_rng(seed)
    town, grade, income = (
        np.sort(rng.integers(0, 30, n_rows)),
        rng.integers(0, 3, n_rows),
        rng.normal(size=n_rows),
    )
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, income.round(decimals)),
            "debt": rng.exponential(size=n_rows).round(decimals).astype(np.float32),
            "town": pd.Series([f"town {chr(65 + each)}{each}" for each in town], dtype="string").mask(
                town < 4
            ),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "owner": rng.random(n_rows) < 0.3,
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
        }
    )
    signal = income - X["debt"] * X["owner"] + np.sin(town) + grade / 2 + rng.normal(size=n_rows)
    labels = pd.Series(np.select([signal > 2.8, signal > 0.3], ["rare", "yes"], "no"))
    return X, labels, pd.Series(rng.poisson(np.exp(signal / 2)).astype(float))


def target_for(model, labels, counts):
    return labels if hasattr(model, "predict_proba") else counts


def spread(model, client, X, y, weights=None, n_partitions=7, **options):
    ends = [0, *evenly(len(y), n_partitions)] if n_partitions > 1 else []  # the first is empty
    rows, y, weights = (divided(each, ends) for each in (X, y, weights))
    return rtree.dask.fit(clone(model), rows, y, client, sample_weight=weights, **options)


def held_keys(client):
    """What is left once the cluster has caught up."""
    for _ in range(100):
        keys = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        keys += itertools.chain(*client.run(lambda dask_worker: list(dask_worker.data)).values())
        if not keys:
            break
        time.sleep(0.1)
    return keys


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


INVARIANT = [
    NumberTree(max_leaf_nodes=25),
    Booster(max_iter=3, max_leaf_nodes=8, subsample=0.7, class_weight="balanced", random_state=0),
]


@pytest.fixture(scope="module")
def large():
    """With enough rows for sampling and for early stopping, and weights whose sums would round."""
    X, labels, counts = loans(230_000, decimals=9)
    return X, labels, counts / 7, pd.Series(np.random.default_rng(0).uniform(0, 2, len(X)))


@pytest.fixture(scope="module")
def expected(client, large):
    X, *targets, weights = large
    with warnings.catch_warnings(action="ignore"):  # of a large graph
        return [
            spread(each, client, X, target_for(each, *targets), weights, 1).to_bytes() for each in INVARIANT
        ]


@pytest.mark.filterwarnings("ignore:Sending large graph")
@pytest.mark.parametrize("n_partitions", [7, 64])
def test_the_partitions_change_nothing(client, large, expected, n_partitions, monkeypatch):
    X, *targets, weights = large
    if n_partitions == 64:  # so many shards that their replies are merged on the workers
        monkeypatch.setattr("rtree._dask.sharding._MOST_SHARD_BYTES", 500_000)
    for model, content in zip(INVARIANT, expected, strict=True):
        assert (
            spread(model, client, X, target_for(model, *targets), weights, n_partitions).to_bytes() == content
        )
    assert held_keys(client) == []


class Die(WorkerPlugin):
    """Ends a worker, once, as it starts to count for the nth time."""

    def __init__(self, marker, nth):
        self.marker, self.n_left = marker, nth

    def transition(self, key, start, finish, **_):
        if finish == "executing" and "rtree-count" in str(key):
            self.n_left -= 1
            if self.n_left == 0 and not self.marker.exists():
                self.marker.touch()
                os._exit(1)


@pytest.mark.filterwarnings("ignore:Sending large graph")
@pytest.mark.parametrize("n_workers", [1, 2])
def test_a_killed_worker_changes_nothing(large, expected, n_workers, tmp_path):
    X, *targets, weights = large
    cloudpickle = pytest.importorskip("cloudpickle")
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with local_client(n_workers) as own:
        for model, content, nth in zip(INVARIANT, expected, (5, 11), strict=True):
            own.wait_for_workers(n_workers)
            own.register_plugin(Die(tmp_path / str(nth), nth), name="die")
            assert spread(model, own, X, target_for(model, *targets), weights).to_bytes() == content
            assert (tmp_path / str(nth)).exists()


def test_shards_that_are_spilled_to_disk_change_nothing(monkeypatch):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    def spilling(self, request):
        n_spilled.append(sum(own.run(spill).values()))
        return exchange(self, request)

    X, labels, _ = loans()
    model, exchange, n_spilled = Booster(max_iter=3, subsample=0.5, random_state=0), Exchange.__call__, []
    with local_client(1, memory_limit="8GB") as own:
        before = spread(model, own, X, labels).to_bytes()
        monkeypatch.setattr(Exchange, "__call__", spilling)
        assert spread(model, own, X, labels).to_bytes() == before
        (loaded,) = own.run(lambda: list(sys.modules)).values()
    assert min(n_spilled) > 0
    assert "rtree._dask.shards" in loaded and "sklearn" not in loaded


def test_ctrl_c_frees_the_workers_and_leaves_the_earlier_fit(client, monkeypatch, request):
    # Background jobs inherit "ignore".
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )

    def counting(self, request):
        if next(calls) == 20:
            threading.Timer(0.005, _thread.interrupt_main).start()
        return exchange(self, request)

    X, labels, _ = loans()
    model, exchange, calls = Booster(max_iter=2).fit(X, labels), Exchange.__call__, itertools.count()
    before = model.set_params(max_iter=200).to_bytes()
    monkeypatch.setattr(Exchange, "__call__", counting)
    with pytest.raises(KeyboardInterrupt) as caught:
        rtree.dask.fit(model, divided(X, [900]), divided(labels, [900]), client)
    assert held_keys(client) == [] and caught.traceback
    assert model.to_bytes() == before


def test_verbose_shows_the_partitions_and_the_rounds(client, capsys):
    X, _, counts = loans(600)
    spread(NumberBooster(max_iter=3, verbose=1), client, X, counts, n_partitions=4)
    assert_mentions(capsys.readouterr().err, "5/5", "partition", "3/3", "round")


def spoilt(change):
    """Three partitions of X, y and the weights, with the last passed through `change`."""
    X, labels, counts = loans(600)
    table = X.assign(label=labels, count=counts, weight=1.0).sample(frac=1, random_state=0)
    return [table[:200], table[200:400], change(table[400:].reset_index(drop=True))]


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (Tree(max_depth=2), lambda it: it.assign(label=it["label"].mask(it.index == 7))),
        (Tree(max_depth=2), lambda it: it.assign(weight=np.where(it.index == 7, -1, 1))),
        (Tree(max_depth=2), lambda it: it.assign(debt=it["debt"].astype(object).mask(it.index == 7, "n/a"))),
        (Tree(max_depth=2), lambda it: it.assign(debt=[[1]] * len(it))),
        (NumberTree(max_depth=2), lambda it: it.assign(count=it["count"].mask(it.index == 7, np.inf))),
        (NumberTree(max_depth=2, criterion="poisson"), lambda it: it.assign(count=it["count"] - 1)),
        (NumberBooster(loss="poisson"), lambda it: it.assign(count=it["count"] - 1)),
        (Booster(ordinal_features={"grade": GRADES}), lambda it: it.assign(grade="odd")),
    ],
)
def test_bad_data_gets_the_local_error_with_its_partition(client, model, change):
    parts, name = spoilt(change), target_for(model, "label", "count")
    columns = [list(parts[0].columns[:6]), name, "weight"]
    with pytest.raises((ValueError, TypeError)) as local:
        clone(model).fit(*(parts[2][each] for each in columns))
    before = model.fit(*(parts[0][each] for each in columns)).to_bytes()
    X, y, weights = (of_parts([part[each] for part in parts]) for each in columns)
    with pytest.raises(local.type) as caught:
        rtree.dask.fit(model, X, y, client, sample_weight=weights)
    assert str(caught.value) == f"In partition 2: {local.value}"
    assert model.to_bytes() == before and held_keys(client) == []


@pytest.mark.parametrize(
    ("change", "facts"),
    [
        (lambda it: it.assign(debt="n/a"), ["'debt'", "mixes", "text", "numbers", "partition 2"]),
        (lambda it: it.assign(label=1), ["y mixes", "text", "numbers", "partition 2"]),
        (lambda it: it.assign(debt=it["debt"].astype("category")), ["'debt'", "only some partitions"]),
        (lambda it: it.rename(columns={"debt": "owed"}), ["differ in their columns", "'owed'"]),
        (lambda it: it.assign(grade=it["grade"].cat.reorder_categories(GRADES[::-1])), ["'grade'", "orders"]),
    ],
)
def test_partitions_that_disagree_are_refused(client, change, facts):
    parts = spoilt(change)
    X, y = of_parts([part.iloc[:, :6] for part in parts]), of_parts([part["label"] for part in parts])
    with pytest.raises(ValueError) as caught:
        rtree.dask.fit(Tree(max_depth=2, ordinal_features="from_dtype"), X, y, client)
    assert_mentions(caught.value, *facts)


def test_faults_of_the_whole_table_get_the_local_errors(client):
    X, labels, counts = loans(60)
    cases = [
        (Tree(max_depth=2), X[:0], labels[:0], None),
        (Tree(max_depth=2), X, labels, counts * 0),
        (Tree(max_depth=2, class_weight=dict.fromkeys(labels, 0)), X, labels, None),
        (Tree(max_depth=2, class_weight={"Yes": 2}), X, labels, None),
        (NumberTree(max_depth=2, criterion="poisson"), X, counts * 0, None),
        (NumberBooster(), X, counts, counts + 1e17),
        (Booster(early_stopping=True, validation_fraction=59), X, labels, None),
    ]
    for model, *data in cases:
        with pytest.raises(ValueError) as local:
            model.fit(*data)
        with pytest.raises(ValueError) as caught:
            spread(model, client, *data, n_partitions=3)
        assert str(caught.value) == str(local.value)
    with pytest.raises(ValueError, match=r"In partition [01]: .*X has [24]0 rows, but y has 30"):
        rtree.dask.fit(Tree(max_depth=2), divided(X, [20]), divided(labels, [30]), client)


def test_rows_that_change_between_passes_are_refused(client):
    def unrepeatable(part):
        return part.assign(town=str(time.time_ns()) + " town")

    X, labels, _ = loans(60)
    rows = divided(X, [30]).map_partitions(unrepeatable)
    with pytest.raises(ValueError, match=r"not those that it had.*persist"):
        rtree.dask.fit(Tree(max_depth=2), rows, divided(labels, [30]), client)


def test_warnings_are_of_the_whole_table_and_reach_the_client(client):
    X = pd.DataFrame(
        {
            "ticket": [f"t-{chr(65 + at % 26)}{at}" for at in range(120)],
            "repeats": [f"r-{chr(65 + at % 30)}" for at in range(120)],  # but never within a partition
            "city": ["Paris"] * 60 + ["paris"] * 60,
            "key": np.arange(120) + 2**60,
        }
    )
    y = pd.Series(["late"] * 90 + ["Late"] * 30)
    with pytest.warns(rtree.DataWarning) as local:
        Tree(max_depth=2).fit(X, y)
    with pytest.warns(rtree.DataWarning) as found:
        spread(Tree(max_depth=2), client, X, y, n_partitions=4)
    starts = [sorted(str(each.message)[:40] for each in caught) for caught in (found, local)]
    assert starts[0] == starts[1] and len(starts[0]) == 4
    assert {each.filename for each in found} == {__file__}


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


@pytest.mark.parametrize(
    ("model", "fact"),
    [
        (Tree(), "max_depth or max_leaf_nodes"),
        (Tree(max_depth=2, missing="surrogate"), "missing='surrogate'"),
        (Tree(max_depth=2, missing="fractional"), "missing='fractional'"),
        (Tree(max_depth=2, ccp_alpha="1se"), "ccp_alpha='1se'"),
        (NumberTree(max_depth=2, criterion="absolute_error"), "criterion='absolute_error'"),
        (NumberBooster(loss="quantile", quantile=0.5), "loss='quantile'"),
        (NumberBooster(loss="absolute_error"), "loss='absolute_error'"),
        (Booster(max_bins=None), "max_bins=None"),
        (Booster(scoring="roc_auc"), "scoring='roc_auc'"),
        (Booster(max_iter=1, warm_start=True).fit([[0], [1]], [0, 1]), "warm_start=True"),
        (Tree(max_depth=0), "max_depth"),
        (Tree(max_depth=2, categorical_features=["twon"]), "'twon'"),
        (Booster(learning_rate=-1), "learning_rate"),
    ],
)
def test_a_setting_is_refused_by_name_before_any_row_is_read(client, model, fact):
    X, _, counts = loans(20)
    rows = dd.from_map(lambda _: 1 / 0, range(2), meta=X[:0])
    with pytest.raises(ValueError) as caught:
        rtree.dask.fit(model, rows, divided(counts, [10]), client)
    assert_mentions(caught.value, fact)


def test_the_arguments_are_checked(client):
    X, labels, _ = loans(20)
    model, rows, y = Tree(max_depth=2), divided(X, [10]), divided(labels, [10])
    with pytest.raises(TypeError, match="X must be a Dask"):
        rtree.dask.fit(model, X, labels, client)
    with pytest.raises(TypeError, match="y must be a Dask collection with the partitions of X"):
        rtree.dask.fit(model, rows, labels, client)
    with pytest.raises(ValueError, match="X has 2 partitions, but sample_weight has 3"):
        rtree.dask.fit(model, rows, y, client, sample_weight=da.ones(20, chunks=7))
    with pytest.raises(ValueError, match="X has 20 rows, but y has 19"):
        rtree.dask.fit(model, da.ones((20, 2)), da.ones(19), client)
    with pytest.raises(ValueError, match="max_bins"):
        rtree.dask.fit(model, rows, y, client, max_bins=1)
    with pytest.raises(ValueError, match="several targets"):
        rtree.dask.fit(NumberBooster(), da.ones((20, 2)), da.ones((20, 2)), client)
    with pytest.raises(TypeError, match="only one"):
        rtree.dask.fit(model, rows, y, client, forest=model)
    assert rtree.dask.fit(forest=model, X=rows, y=y, client=client) is model


@pytest.mark.filterwarnings("ignore")
def test_random_settings_on_awkward_tables(client):
    cases = ((draw_case(seed), seed) for seed in range(150))
    fitted = [fit_on_cluster(case, seed, client) for case, seed in cases if suits(case)]
    assert len({type(model) for model in fitted if model is not None}) == 4
