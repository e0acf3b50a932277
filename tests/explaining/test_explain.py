"""`explain` and `to_dict` on every kind of model."""

import copy
import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose
from tables import mixed_frame

X, CODES = mixed_frame()
LABELS = np.array(["a", "b", "c"])
ROW = X.iloc[3].to_dict()
SIZES = {
    "DecisionTree": {"max_depth": 4},
    "RandomForest": {"n_estimators": 3},
    "HistGradientBoosting": {"max_iter": 4},
}

every_family = pytest.mark.parametrize("family", SIZES)


def fit(family, n_classes=3):
    kind = getattr(rtree, family + ("Classifier" if n_classes else "Regressor"))
    return kind(random_state=0, **SIZES[family]).fit(X, LABELS[CODES % n_classes] if n_classes else CODES)


@every_family
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_contributions_are_ranked_and_lead_to_the_prediction(family, n_classes):
    model = fit(family, n_classes)
    (reached,) = getattr(model, "decision_function", getattr(model, "predict_proba", model.predict))([ROW])
    if n_classes == 2 and family == "HistGradientBoosting":
        reached = [-reached, reached]
    for code, label in enumerate(LABELS[:n_classes] if n_classes else [None]):
        told = model.explain(ROW, label=label)
        sizes = list(map(abs, told.contributions.values()))
        assert sizes == sorted(sizes, reverse=True)
        assert set(told.contributions) == set(X)
        assert_allclose(
            told.expected_value + sum(told.contributions.values()), np.ravel(reached)[code], 0, 1e-12
        )
        assert told.prediction == model.predict([ROW])[0]
        assert bool(told.steps) == bool(told.leaves) == (family == "DecisionTree")
    if n_classes:
        assert model.explain(X[3:4]).contributions == model.explain(ROW, label=told.prediction).contributions


def test_an_ensemble_is_told_as_a_sum():
    rows = [{"income": income, "home": home, "same": 1} for income in (10, 20) for home in ("own", "rent")]
    model = rtree.RandomForestClassifier(2, bootstrap=False, max_features=None).fit(
        rows, ["ok", "bad", "ok", "ok"]
    )
    assert str(model.explain(rows[1])).splitlines() == [
        "  0.25  expected probability of bad",
        "+0.375  income is 10",
        "+0.375  home is rent",
        "   = 1  probability of bad",
        "prediction: bad",
    ]


def test_small_contributions_are_told_together():
    X = np.random.default_rng(0).normal(size=(300, 13))
    told = rtree.RandomForestRegressor(3, random_state=0).fit(X, X.sum(axis=1)).explain(X[0])
    number, text = str(told).splitlines()[11].split(maxsplit=1)
    assert text == "3 other columns"
    assert_allclose(float(number), sum(list(told.contributions.values())[10:]), 1e-3)


@every_family
def test_a_wrong_label_is_refused_at_once(family):
    with pytest.raises(ValueError, match="label names 'z'"):
        fit(family).explain(ROW, label="z")
    with pytest.raises(ValueError, match="None for a regressor"):
        fit(family, 0).explain(ROW, label=1)


@every_family
def test_an_explanation_is_copied_and_pickled_without_its_model(family):
    model = fit(family)
    told, expected = model.explain(ROW), model.explain(ROW).contributions
    model.fit(X[:20], CODES[:20])
    assert dataclasses.asdict(told).keys() == {"steps", "leaves", "prediction", "_text"}
    for twin in (copy.deepcopy(told), pickle.loads(pickle.dumps(told))):
        assert (twin, twin.contributions, str(twin)) == (told, expected, str(told))


def test_explanations_of_an_ensemble_differ_if_their_contributions_do():
    model = fit("RandomForest")
    assert model.explain(ROW, label="a") != model.explain(ROW, label="b")


def test_a_single_tree_computes_contributions_only_when_they_are_read(monkeypatch):
    calls = []
    monkeypatch.setattr("rtree._export.explain.contributions_of", lambda *_: calls.append(1) or (0.5, {}))
    told = fit("DecisionTree").explain(ROW)
    assert str(told) and not calls
    assert (told.expected_value, told.contributions, calls) == (0.5, {}, [1])


def test_an_explanation_pickled_without_contributions_says_so():
    (told,) = pickle.loads(
        (Path(__file__).parents[1] / "models/results/0.1.0-explanation.pickle").read_bytes()
    )
    assert told == pickle.loads(pickle.dumps(told))
    with pytest.raises(AttributeError, match="Call explain again"):
        _ = told.contributions


def test_a_forests_dict_has_those_of_its_trees():
    model = fit("RandomForest")
    singles = [tree.to_dict() for tree in model.estimators_]
    trees = [single.pop("nodes") for single in singles]
    assert model.to_dict() == singles[0] | {"trees": trees}


@pytest.mark.parametrize(
    ("n_classes", "link", "n_scores"), [(0, "identity", 1), (2, "sigmoid", 1), (3, "softmax", 3)]
)
def test_a_boosters_dict_has_its_baseline_and_link(n_classes, link, n_scores):
    """The oracle of the SHAP values checks its nodes."""
    described = json.loads(json.dumps(fit("HistGradientBoosting", n_classes).to_dict(), allow_nan=False))
    assert described["classes"] == (LABELS[:n_classes].tolist() or None)
    assert (described["link"], len(described["baseline"]), len(described["trees"])) == (
        link,
        n_scores,
        4 * n_scores,
    )
