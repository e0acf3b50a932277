"""Files and pickles that earlier releases wrote still load, and predict what they did."""

import json
import pickle
import pickletools
from datetime import date
from pathlib import Path

import pytest
import rtree
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parents[1] / "models"
KEPT = sorted(FOLDER.glob("*.json"))

every_kept_model = pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)


def read_facts(path):
    def with_dates(row):
        return row | {"day": date.fromisoformat(row["day"])} if row.get("day") else row

    return json.loads(path.read_text(), object_hook=with_dates)


def test_every_estimator_has_a_file_of_the_present_format():
    version = int.from_bytes(rtree.DecisionTreeRegressor().fit([[0]], [0]).to_bytes()[12:16], "little")
    kept = {read_facts(path)["estimator"] for path in FOLDER.glob(f"v{version}-*.json")}
    assert kept == {name for name in rtree.__all__ if name.endswith(("Classifier", "Regressor"))}


@every_kept_model
@pytest.mark.parametrize("suffix", [".rtree", ".pickle"])
def test_a_kept_model_predicts_what_it_did(path, suffix):
    facts, file = read_facts(path), path.with_suffix(suffix)
    if suffix == ".rtree":
        model, predictor = rtree.load(file), rtree.Predictor.load(file)
    else:
        model, predictor = pickle.loads(file.read_bytes())
    rows, kept = facts["rows"], facts["predictions"]
    assert type(model) is getattr(rtree, facts["estimator"])
    for predictions in (model.predict(rows).tolist(), list(map(predictor.predict_one, rows))):
        assert predictions == (pytest.approx(kept, rel=1e-12) if facts["probabilities"] is None else kept)
        assert list(map(type, predictions)) == list(map(type, kept))
    if facts["probabilities"] is not None:
        for shares in (model.predict_proba(rows), list(map(predictor.predict_proba_one, rows))):
            assert_allclose(shares, facts["probabilities"], rtol=1e-12)


@every_kept_model
def test_a_new_pickle_names_only_public_modules(path):
    model = rtree.load(path.with_suffix(".rtree"))
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps((model, model.predictor()), 4))}
    modules = {text for text in texts if isinstance(text, str) and text.startswith("rtree")}
    assert modules == {"rtree.estimators", "rtree.serving"}


@pytest.mark.parametrize("path", [path for path in KEPT if "boosting" in path.stem or "forest" in path.stem])
@pytest.mark.parametrize("suffix", [".rtree", ".pickle"])
def test_a_kept_ensemble_takes_a_warm_start_with_a_new_level(path, suffix):
    facts, file = read_facts(path), path.with_suffix(suffix)
    model = rtree.load(file) if suffix == ".rtree" else pickle.loads(file.read_bytes())[0]
    rows, y = facts["rows"], facts["predictions"]
    n_trees = model.apply(rows).shape[1]
    size = {"max_iter": 4} if "boosting" in path.stem else {"n_estimators": 4, "oob_score": False}
    model.set_params(warm_start=True, handle_unknown="error", **size).fit(rows, y)
    assert n_trees < model.apply(rows).shape[1] == 4
