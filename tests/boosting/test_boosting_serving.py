"""A boosted model after the fit: served, saved, exported and inspected."""

import pickle

import numpy as np
import pytest
import rtree
from boosting_cases import CLASSES, answers, booster, both_tasks, every_link, every_loss, frame, numbers
from numpy.testing import assert_allclose, assert_array_equal


@every_loss
def test_predict_one_is_predict(loss):
    X, y = frame(loss)
    model = booster(loss, max_iter=20, max_leaf_nodes=40, min_samples_leaf=3).fit(X, y)
    predictor, rows = rtree.Predictor.from_bytes(model.to_bytes()), X.to_dict("records")
    assert list(map(predictor.predict_one, rows)) == model.predict(X).tolist()
    assert_array_equal(
        answers(model, X), (predictor.predict_proba if loss in CLASSES else predictor.predict)(X)
    )
    if loss in CLASSES:
        assert_array_equal(list(map(predictor.predict_proba_one, rows)), model.predict_proba(X))


@every_loss
@pytest.mark.parametrize("min_samples_leaf", [5, 1000])
def test_onnx_is_predict(loss, min_samples_leaf):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    X, y = frame(loss)
    model = booster(loss, min_samples_leaf=min_samples_leaf, handle_unknown="ignore").fit(X[:500], y[:500])
    X.loc[::9, "town"] = "unseen"
    exported = model.to_onnx(missing_text="?")
    onnx.checker.check_model(exported, full_check=True)
    session = runtime.InferenceSession(exported.SerializeToString())
    columns = {name: X[name].to_numpy(float) for name in ("size", "is_new")}
    columns["town"] = X["town"].fillna("?").to_numpy(object)
    outputs = session.run(None, {each.name: columns[each.name] for each in session.get_inputs()})
    assert_allclose(outputs[-1], answers(model, X), atol=1e-12)
    if loss in CLASSES:
        assert_array_equal(outputs[0], model.predict(X))


@every_link
@pytest.mark.parametrize("way", ["file", "pickle"])
def test_a_saved_model_comes_back_whole(loss, way, tmp_path):
    X, y = frame(loss)
    model = booster(loss, early_stopping=True, subsample=0.9, max_bins=None, random_state=1).fit(X, y)
    model.save(tmp_path / "model")
    copy = rtree.load(tmp_path / "model") if way == "file" else pickle.loads(pickle.dumps(model))
    assert type(copy) is type(model) and type(copy).__module__ == "rtree.estimators"
    assert copy.get_params() == model.get_params()
    assert copy.to_bytes() == model.to_bytes()
    assert_array_equal(answers(copy, X), answers(model, X))
    for name in (
        "n_iter_",
        "do_early_stopping_",
        "train_score_",
        "validation_score_",
        "feature_importances_",
    ):
        assert_array_equal(getattr(copy, name), getattr(model, name), strict=True)


def test_a_file_leaves_out_a_callable_scorer(tmp_path):
    X, y = numbers("binary")
    model = booster("binary", early_stopping=True, scoring=lambda model, X, y: model.score(X, y)).fit(X, y)
    model.save(tmp_path / "model")
    assert callable(model.scoring) and rtree.load(tmp_path / "model").scoring == "loss"


def test_importances_are_shares_of_the_decrease_in_loss():
    X = np.array([[a, b, 0] for a in (0, 1) for b in (0, 1)] * 25)
    model = booster("squared_error", max_iter=20).fit(X, X @ [3, 1, 0])
    assert_allclose(model.feature_importances_, [0.9, 0.1, 0], atol=1e-6)
    assert model.used_features_.tolist() == [0, 1]


@pytest.mark.parametrize(("loss", "shape"), [("poisson", (8,)), ("binary", (8, 1)), ("multiclass", (8, 3))])
def test_apply_gives_the_leaves_that_made_each_step(loss, shape):
    X, y = numbers(loss)
    model = booster(loss).fit(X, y)
    leaves = model.apply(X)
    assert leaves.shape == (600, *shape)
    stages = model.staged_decision_function(X) if loss in CLASSES else map(np.log, model.staged_predict(X))
    steps = np.diff(np.stack(list(stages), axis=1), axis=1).reshape(600, -1)
    for leaf, step in zip(leaves[:, 1:].reshape(600, -1).T, steps.T, strict=True):
        assert len(set(leaf)) == 6
        assert max(np.ptp(step[leaf == each]) for each in set(leaf)) < 1e-12


def test_evaluate_scores_the_predictions():
    X, y = frame("multiclass")
    model = booster("multiclass").fit(X, y)
    assert model.evaluate(X, y).accuracy == pytest.approx(np.mean(model.predict(X) == y))
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    X, y = frame("poisson")
    model = booster("poisson").fit(X, y)
    assert model.evaluate(X, y).mae == pytest.approx(np.abs(model.predict(X) - y).mean())


@both_tasks
def test_use_before_fit_is_refused(loss):
    model = booster(loss)
    for call in (model.to_onnx, model.to_bytes, lambda: model.staged_predict([[0]]), lambda: model.n_iter_):
        with pytest.raises(rtree.NotFittedError):
            call()
