"""Early stopping, stages, warm starts, and fits that do not finish."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
import scipy.sparse
from boosting_cases import CLASSES, answers, booster, both_tasks, every_link, every_loss, frame, numbers
from numpy.testing import assert_allclose, assert_array_equal
from rtree._estimators.boosting import datasets
from sklearn.metrics import log_loss
from support import assert_mentions, run_python


@every_loss
def test_it_stops_at_the_first_stall(loss):
    params = {"max_iter": 500, "learning_rate": 0.4, "n_iter_no_change": 4, "tol": 1e-3, "random_state": 0}
    model = booster(loss, early_stopping=True, **params).fit(*numbers(loss))
    scores = model.validation_score_
    assert len(scores) == len(model.train_score_) == model.n_iter_ + 1
    stalls = [
        end for end in range(4, len(scores)) if scores[end - 3 : end + 1].max() <= scores[end - 4] + 1e-3
    ]
    assert stalls == [model.n_iter_]


@pytest.mark.parametrize(("n_rows", "stops"), [(10_000, False), (10_001, True)])
def test_auto_depends_on_the_number_of_rows(n_rows, stops):
    model = booster("binary", max_iter=2).fit(*numbers("binary", n_rows))
    assert model.do_early_stopping_ is stops
    assert len(model.train_score_) == len(model.validation_score_) == 3 * stops


def test_without_validation_rows_the_training_score_decides():
    X, y = numbers("squared_error")
    model = booster(
        "squared_error", early_stopping=True, validation_fraction=None, tol=1e9, n_iter_no_change=3
    )
    assert model.fit(X, y).n_iter_ == 3
    assert len(model.validation_score_) == 0
    assert model.train_score_[-1] == pytest.approx(-np.mean((model.predict(X) - y) ** 2) / 2)


def test_validation_rows_are_matched_by_name_and_value():
    X, y = frame("multiclass")
    kept = (y != "maybe") & (X["town"] != "a")
    X_val, y_val = X.loc[kept, ::-1], y[kept]
    model = booster("multiclass").fit(X, y, X_val=X_val, y_val=y_val)
    losses = [log_loss(y_val, shares, labels=model.classes_) for shares in model.staged_predict_proba(X_val)]
    assert_allclose(-model.validation_score_[1:], losses)


@pytest.mark.parametrize(
    ("params", "arguments", "fact"),
    [
        ({}, {"X_val": [[0] * 4]}, "y_val"),
        ({}, {"y_val": [0]}, "X_val"),
        ({}, {"sample_weight_val": [1]}, "X_val"),
        ({}, {"X_val": [[0] * 3], "y_val": [0]}, "X_val"),
        ({}, {"X_val": [[0] * 4], "y_val": [0, 1]}, "y_val"),
        ({}, {"X_val": [[0] * 4], "y_val": [7]}, 7),
        ({"early_stopping": False}, {"X_val": [[0] * 4], "y_val": [0]}, "early_stopping"),
    ],
)
def test_unusable_validation_rows_are_refused(params, arguments, fact):
    with pytest.raises(ValueError) as caught:
        booster("binary", **params).fit(*numbers("binary"), **arguments)
    assert_mentions(caught.value, fact)


def scored_sets(model, X, y):
    """The training and the validation rows that a scorer is shown."""
    seen = []
    model.set_params(early_stopping=True, max_iter=1, scoring=lambda _, X, y: seen.append((X, y)) or 0).fit(
        X, y
    )
    return seen[:2]


@pytest.mark.parametrize(("amount", "counts"), [(0.2, [160, 41]), (50, [40, 10])])
def test_held_out_rows_are_stratified_and_spare_a_lone_row(amount, counts):
    y = np.repeat([0, 1, 2], [800, 200, 1])
    (train, _), (held, labels) = scored_sets(booster("binary", validation_fraction=amount), np.c_[:1001], y)
    assert sorted([*train[:, 0], *held[:, 0]]) == list(range(1001))
    assert len(held) == sum(counts)
    assert_allclose(np.bincount(labels), counts, atol=1)
    assert_array_equal(labels, y[held[:, 0]])


def test_held_out_rows_take_no_part_in_training():
    X, y = numbers("squared_error")
    model = booster("squared_error", random_state=0)
    train, _ = scored_sets(model, X, y)
    assert_array_equal(model.predict(X), booster("squared_error", max_iter=1).fit(*train).predict(X))


FORMS = {
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd"), index=range(len(X), 0, -1)),
    "polars": lambda X: pl.DataFrame(X, schema=list("abcd")),
    "arrow": lambda X: pa.table(dict(zip("abcd", X.T, strict=True))),
    "dicts": lambda X: [dict(zip("abcd", row, strict=True)) for row in X],
    "sparse": scipy.sparse.coo_array,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_scorer_gets_the_model_so_far_and_the_callers_rows(form):
    X, y = numbers("squared_error")
    params = {"early_stopping": True, "random_state": 0, "max_bins": None}
    by_score = booster("squared_error", scoring=lambda model, X, y: model.score(X, y), **params)
    expected = booster("squared_error", scoring=None, **params).fit(X, y)
    assert_allclose(by_score.fit(FORMS[form](X), y).validation_score_, expected.validation_score_, atol=1e-12)


def test_a_scorer_sees_a_sample_of_a_large_training_set():
    X, y = numbers("squared_error", 12_000)
    sizes = set()

    def scoring(model, X, y):
        sizes.add(len(X))
        assert_array_equal(model.predict(X), model.predict(X.copy()))
        return 0

    booster("squared_error", scoring=scoring, max_iter=2).fit(X, y)
    assert sizes == {10_000, 1200}


@every_link
def test_each_stage_is_the_model_of_that_many_rounds(loss):
    X, y = frame(loss)
    models = [booster(loss, max_iter=n).fit(X, y) for n in (1, 2, 3)]
    for method in ["predict", *(["predict_proba", "decision_function"] if loss in CLASSES else [])]:
        for stage, model in zip(list(getattr(models[-1], f"staged_{method}")(X)), models, strict=True):
            expected = getattr(model, method)(X)
            (assert_allclose if expected.dtype == float else assert_array_equal)(stage, expected)
            assert (stage.shape, stage.dtype) == (expected.shape, expected.dtype)


@every_link
@pytest.mark.parametrize("stops", [False, True])
def test_a_warm_start_gives_the_model_of_one_fit(loss, stops, tmp_path):
    X, y = frame(loss)
    params = {"subsample": 0.7, "max_features": 0.6, "early_stopping": stops, "warm_start": True}
    booster(loss, max_iter=3, random_state=np.random.RandomState(0), **params).fit(X, y).save(tmp_path / "m")
    model = rtree.load(tmp_path / "m").set_params(max_iter=8).fit(X, y)
    whole = booster(loss, random_state=np.random.RandomState(0), **params).fit(X, y)
    assert model.to_bytes() == whole.to_bytes()
    assert model.fit(X, y).to_bytes() == whole.to_bytes()


@both_tasks
def test_a_warm_start_matches_columns_by_name_and_levels_by_value(loss):
    X, y = frame(loss)
    kept = X["town"] != "a"
    one, other = (
        booster(loss, max_iter=3, warm_start=True).fit(X, y).set_params(max_iter=8) for _ in range(2)
    )
    assert_array_equal(answers(one.fit(X.loc[kept, ::-1], y[kept]), X), answers(other.fit(X, y, kept), X))


@pytest.mark.parametrize(
    ("change", "fact"),
    [
        (lambda X, y: (X.assign(extra=1), y), "features"),
        (lambda X, y: (X.rename(columns={"size": "area"}), y), "size"),
        (lambda X, y: (X.assign(town=1.5), y), "town"),
        (lambda X, y: (X.assign(size="big"), y), "size"),
        (lambda X, y: (X.assign(size=pd.Timestamp("2020-01-01")), y), "size"),
        (lambda X, y: (X, np.where(y == "no", "nay", y)), "nay"),
        (lambda X, y: (X, y == "no"), "classes"),
    ],
)
def test_a_warm_start_refuses_other_data(change, fact):
    X, y = frame("binary")
    model = booster("binary", warm_start=True).fit(X, y)
    before = answers(model, X)
    with pytest.raises(ValueError) as caught:
        model.set_params(max_iter=12).fit(*change(X, y))
    assert_mentions(caught.value, fact)
    assert_array_equal(answers(model, X), before)


def test_a_warm_start_may_change_the_loss_but_not_its_scale():
    X, y = numbers("gamma")
    model = booster("poisson", warm_start=True).fit(X, y)
    before = model.predict(X)
    stages = list(model.set_params(loss="gamma", max_iter=12).fit(X, y).staged_predict(X))
    assert len(stages) == 12
    assert_array_equal(stages[7], before)


def test_early_stopping_starts_afresh_on_other_rows():
    X, y = numbers("squared_error")
    params = {"max_iter": 500, "early_stopping": True, "warm_start": True, "random_state": 0}
    model = booster("squared_error", **params).fit(X, y)
    assert model.n_iter_ < 300
    shifted = y + 10 * X[:, 3]
    assert model.fit(X, shifted).score(X, shifted) > 0.95
    assert len(model.validation_score_) == model.n_iter_ + 1


@pytest.mark.parametrize(("name", "value"), [("loss", "squared_error"), ("max_iter", 7)])
def test_a_warm_start_refuses_another_link_and_fewer_rounds(name, value):
    X, y = numbers("poisson")
    with pytest.raises(ValueError, match=name):
        booster("poisson", warm_start=True).fit(X, y).set_params(**{name: value}).fit(X, y)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_fit_that_diverges_leaves_the_earlier_one_whole(warm_start):
    X, y = numbers("squared_error")
    model = booster("squared_error", early_stopping=True, warm_start=warm_start).fit(X, y)
    params, before = model.get_params(), model.to_bytes()
    with pytest.raises(ValueError, match="learning_rate"):
        model.set_params(learning_rate=1e100, max_iter=100).fit(X, y)
    assert model.set_params(**params).to_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_one_whole():
    source = """
        import os, signal, sys, threading
        sys.modules["sklearn"] = None  # only to start sooner
        import rtree
        from support import table

        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
        X, y = table(40_000)
        model = rtree.HistGradientBoostingClassifier(max_iter=2, early_stopping=False, warm_start=True)
        before = model.fit(X, y).to_bytes()
        threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.set_params(max_iter=10**9).fit(X, y)
        except KeyboardInterrupt:
            print("interrupted")
        assert model.set_params(max_iter=2).to_bytes() == before
        assert model.set_params(max_iter=3).fit(X, y).n_iter_ == 3
    """
    assert run_python(source) == "interrupted"


def test_verbose_counts_the_rounds(capsys):
    X, y = numbers("binary")
    booster("binary").fit(X, y)
    assert capsys.readouterr() == ("", "")
    booster("binary", verbose=1).fit(X, y)
    assert "8/8" in capsys.readouterr().err


def test_only_a_named_scorer_needs_sklearn():
    source = """
        import sys
        sys.modules.update(sklearn=None, scipy=None, pandas=None)
        import rtree
        from support import table

        X, y = table()
        for kind in rtree.HistGradientBoostingClassifier, rtree.HistGradientBoostingRegressor:
            for scoring in "loss", None, lambda model, X, y: (model.predict(X) == y).mean():
                model = kind(max_iter=5, early_stopping=True, scoring=scoring, random_state=0).fit(X, y)
                assert len(model.validation_score_) == 6 and model.score(X, y) > 0.2
        try:
            model.set_params(scoring="r2").fit(X, y)
        except ImportError as error:
            print(error)
    """
    assert_mentions(run_python(source), "scoring", "scikit-learn")


def test_rows_are_held_out_evenly_where_numpys_default_integer_has_32_bits(monkeypatch):
    expected = datasets.evenly_spaced_mask(np.arange(300_000), 30_000, 300_000)
    arange = np.arange
    monkeypatch.setattr(np, "arange", lambda count, dtype=np.int32: arange(count, dtype=dtype))
    assert_array_equal(datasets.evenly_spaced_mask(np.arange(300_000), 30_000, 300_000), expected)
    assert_array_equal(np.flatnonzero(expected), arange(5, 300_000, 10))
