"""The errors and warnings of a distributed fit."""

import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import rtree
from clusters import divided, held_keys, of_parts
from loan_fits import GRADES, Booster, NumberBooster, NumberTree, Tree, loans, spread, target_for
from sklearn.base import clone
from support import assert_mentions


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
    assert {each.filename for each in found} == {spread.__code__.co_filename}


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
