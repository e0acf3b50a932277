"""Random estimators on awkward tables: no panic, no hang, and every way to predict gives one answer.

RTREE_STRESS_SECONDS sets how long it runs, and RTREE_STRESS_SEED the first seed.
"""

import json
import multiprocessing
import os
import pickle
import tempfile
import time
import warnings
from collections import Counter
from contextlib import ExitStack
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import rtree
from clusters import local_client
from numpy.testing import assert_allclose, assert_array_equal
from random_fits import fit_on_cluster, suits
from stress_cases import ESTIMATORS, draw_case

FEWEST_CASES = 100
HANG_SECONDS = 120
REFUSED = object()
CLUSTERS = ExitStack()


def attempt(call, *args):
    try:
        return call(*args)
    except (ValueError, TypeError):
        return REFUSED


def assert_same(actual, expected):
    assert (actual is REFUSED) == (expected is REFUSED), (actual, expected)
    if isinstance(expected, list):  # one array for each target
        actual, expected = np.hstack(actual), np.hstack(expected)
    if expected is not REFUSED:
        assert_array_equal(actual, expected)


def check_training_rows(model, X):
    """What fit accepted, predict must."""
    assert np.isfinite(model.predict(X)).all()
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X)
        for each in shares if isinstance(shares, list) else [shares]:
            assert each.min() >= 0
            assert_allclose(each.sum(axis=1), 1)


def check_agreement(model, case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.rtree")
        model.save(path, metadata={"rows": len(case.y)})
        loaded, predictor = rtree.load(path), rtree.Predictor.load(path)
    assert loaded.to_bytes(metadata={}) == model.to_bytes()
    assert predictor.metadata == loaded.metadata_ == {"rows": len(case.y)}
    check_records(model, case)
    check_shap(model, predictor, case)
    if model.n_outputs_ == 1 and (nodes := attempt(model.apply, case.queries)) is not REFUSED:
        assert list(map(predictor.apply_one, case.rows)) == nodes.tolist()
    copies = [loaded, predictor, pickle.loads(pickle.dumps(model))]
    for method in ("predict", "predict_proba") if hasattr(model, "predict_proba") else ("predict",):
        for X in (case.X, case.queries):
            expected = attempt(getattr(model, method), X)
            for copy in copies:
                assert_same(attempt(getattr(copy, method), X), expected)
        if expected is REFUSED:
            assert "error" in (model.handle_unknown, getattr(model, "missing", None)) or has_blank(case)
        for each in (predictor, model.predictor()):
            answers = [attempt(getattr(each, f"{method}_one"), row) for row in case.rows]
            is_refused = any(answer is REFUSED for answer in answers)
            if model.n_outputs_ > 1:
                assert is_refused
            else:
                assert_same(REFUSED if is_refused else answers, expected)


def check_records(model, case):
    """A record as JSON brings it, without its missing values and with dates as text, gets the same answer."""
    if model.n_outputs_ > 1 or not isinstance(case.rows[0], dict) or has_blank(case):
        return
    strict, lenient = model.predictor(), model.predictor(absent="missing", parse_dates=True)
    assert list(lenient.json_schema()["properties"]) == list(lenient.feature_names)
    known = [{key: value for key, value in row.items() if value is not None} for row in case.rows]
    records = json.loads(json.dumps(known, default=date.isoformat))
    assert_same(attempt(lenient.predict, records), attempt(strict.predict, case.rows))
    for record, row in zip(records, case.rows, strict=True):
        assert_same(attempt(lenient.predict_one, record), attempt(strict.predict_one, row))


def check_shap(model, predictor, case):
    """The values add up to the prediction, and are the same for a row as for a batch."""
    values = attempt(model.shap_values, case.queries)
    has_classes, predicted = hasattr(model, "classes_"), attempt(model.predict, case.queries)
    assert (values is REFUSED) == (predicted is REFUSED or (has_classes and model.n_outputs_ > 1))
    if values is REFUSED:
        return
    assert_array_equal(list(map(predictor.shap_values_one, case.rows)), values)
    if model.n_outputs_ == 1:
        assert str(model.explain(case.rows[-1])) and json.dumps(model.to_dict(), allow_nan=False)
    if hasattr(model, "decision_function"):
        predicted = model.decision_function(case.queries)
    elif has_classes:
        predicted = model.predict_proba(case.queries)
    rounding = 1e-300
    if getattr(model, "loss", None) in ("poisson", "gamma", "tweedie"):
        # A subnormal prediction has few digits, and so has its logarithm.
        predicted, rounding = np.log(predicted), np.spacing(predicted) / predicted
    size = max(np.abs(each).max() for each in (values, predicted, model.expected_value_))
    if size < 1e300:  # beyond it, a contribution or their sum may overflow
        total = values.sum(axis=1) + model.expected_value_
        gaps = np.abs(total - predicted.reshape(total.shape))
        assert (gaps <= 1e-9 * size + rounding).all(), gaps.max()


def has_blank(case):
    """Whether some column had no value in fit, so that the queries may bring one of another type."""
    if not isinstance(case.rows[0], dict | list):
        return False
    rows = [list(row.values()) if isinstance(row, dict) else row for row in case.rows[:-8]]
    return any(all(value is None for value in values) for values in zip(*rows, strict=True))


def check_edits(model, case, seed):
    """Any edit may be refused, but what it gives is a sound tree."""
    y_new = case.y[np.arange(len(case.rows)) % len(case.y)]
    X, y = (case.X, case.y) if seed % 3 else (case.queries, y_new)
    node, feature = seed % model.tree_.node_count, seed % model.n_features_in_
    edits = [model.round_thresholds(), attempt(model.refit, X, y)]
    edits += [attempt(model.resplit, X, y, node, feature)] if hasattr(model, "resplit") else []
    for edited in edits:
        if edited is not REFUSED:
            check_training_rows(edited, case.X)
            check_agreement(edited, case)
    if model.tree_.n_node_samples[0] == len(case.y):  # a row of no weight may move
        assert_array_equal(edits[0].predict(case.X), model.predict(case.X))
    if hasattr(model, "objective_"):
        assert 0 <= model.lower_bound_ <= model.objective_ == edits[0].objective_
    elif (found := attempt(model.candidate_splits, X, y, node)) is not REFUSED:
        assert (found["gain"] >= 0).all()
    if model.n_outputs_ == 1:
        report = model.segments(case.X, case.y, sample_weight=case.weights)
        assert_allclose(report.share.sum(), 1)
        assert str(report) and str(model.evaluate(case.X, case.y, case.weights))


@cache
def client():
    """Threads, since the process that runs the cases may start no others. It ends with that process."""
    return CLUSTERS.enter_context(local_client(2, processes=False))


def run_case(seed):
    """The estimator's name, or None if it refused to fit."""
    case = draw_case(seed)
    model = case.model
    if attempt(model.fit, case.X, case.y, case.weights) is REFUSED:
        return None
    check_training_rows(model, case.X)
    check_agreement(model, case)
    if seed % 8 == 0 and suits(case) and (spread := fit_on_cluster(case, seed, client())) is not None:
        check_training_rows(spread, case.X)
        check_agreement(spread, case)
    if hasattr(model, "refit"):
        check_edits(model, case, seed)
    if hasattr(model, "simplify") and model.n_outputs_ == 1:
        check_agreement(model.prune(case.X, case.y[::-1]) if seed % 2 else model.simplify(), case)
    elif getattr(model, "warm_start", False):
        amount = "max_iter" if hasattr(model, "max_iter") else "n_estimators"
        model.set_params(**{amount: getattr(model, amount) + 2})
        if seed % 2:
            attempt(model.fit, case.X, case.y, case.weights)
        else:  # with new levels, and without some classes
            attempt(model.fit, case.queries, case.y[np.arange(len(case.rows)) % len(case.y)])
        check_agreement(model, case)
    return type(model).__name__


def run_quietly(seed):
    with warnings.catch_warnings(action="ignore"):
        try:
            return run_case(seed)
        except BaseException as error:  # a panic is no Exception, and cannot be pickled
            raise AssertionError(repr(error)) from error


def test_random_cases(capsys):
    seconds = float(os.environ.get("RTREE_STRESS_SECONDS", 5))
    first = seed = int(os.environ.get("RTREE_STRESS_SEED", 0))
    deadline = time.monotonic() + seconds
    outcomes = Counter()
    # In another process, so that a hang or an abort is reported with its seed too.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        while seed < first + FEWEST_CASES or time.monotonic() < deadline:
            try:
                outcomes[pool.apply_async(run_quietly, [seed]).get(HANG_SECONDS)] += 1
            except multiprocessing.TimeoutError:
                pytest.fail(f"RTREE_STRESS_SEED={seed} hung or killed its process")
            except AssertionError as error:
                raise AssertionError(f"RTREE_STRESS_SEED={seed} failed: {error}") from error
            seed += 1
    n_refused = outcomes.pop(None, 0)
    with capsys.disabled():
        print(f"\n{seed - first:,} stress cases from seed {first}, of which fit refused {n_refused:,}")
    assert set(outcomes) == set(ESTIMATORS)
    assert n_refused < outcomes.total(), "most cases must get as far as a model"
