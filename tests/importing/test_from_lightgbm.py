"""`from_lightgbm` against LightGBM."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rtree
from engines import run_onnx
from foreign_cases import assert_predicts, assert_same_leaves, frame, probes, target
from numpy.testing import assert_allclose, assert_array_equal
from support import run_python

SMALL = {"verbose": -1, "num_leaves": 12, "min_data_in_leaf": 5, "min_data_per_group": 5, "num_threads": 1}


def train(X, y, rounds=8, categorical="auto", group=None, **parameters):
    data = lightgbm.Dataset(X, y, categorical_feature=categorical, group=group)
    return lightgbm.train(SMALL | parameters, data, rounds)


def check(booster, X, source=None):
    ours = rtree.from_lightgbm(source or booster)
    X = probes(ours, X)
    assert_same_leaves(ours.apply(X), booster.predict(X, pred_leaf=True))
    assert_predicts(ours, X, booster.predict(X), 1e-12)
    return ours


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        *(
            ("number", {"objective": name})
            for name in ("regression", "l1", "huber", "fair", "quantile", "mape")
        ),
        *(("positive", {"objective": name}) for name in ("poisson", "gamma", "tweedie")),
        *(("classes", {"objective": name, "group": [200] * 3}) for name in ("lambdarank", "rank_xendcg")),
        ("share", {"objective": "cross_entropy"}),
        ("binary", {"objective": "binary"}),
        ("binary", {"objective": "binary", "sigmoid": 2.5, "is_unbalance": True}),
        ("binary", {"objective": "multiclass", "num_class": 2}),
        ("classes", {"objective": "multiclass", "num_class": 3}),
        ("classes", {"objective": "multiclass", "num_class": 4}),
        ("number", {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("number", {"data_sample_strategy": "goss", "learning_rate": 0.5, "extra_trees": True}),
        ("number", {"use_missing": False}),
        ("number", {"min_gain_to_split": 1e9}),
        *(
            (task, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5, **objective})
            for task, objective in [("number", {}), ("classes", {"objective": "multiclass", "num_class": 3})]
        ),
    ],
    ids=str,
)
def test_every_objective_and_booster(task, parameters):
    X, signal = frame(kinds=("text", "codes", "accents", "ordered"))
    ours = check(train(X, target(signal, task), **parameters), X)
    has_classes = parameters.get("objective") in ("binary", "cross_entropy", "multiclass")
    assert hasattr(ours, "classes_") == has_classes


def test_an_array_with_codes_for_categories():
    X, y = frame(kinds=("text", "accents"))
    X = X.assign(text=X.text.cat.codes * 40.0, accents=X.accents.cat.codes).to_numpy(float)
    X[X[:, 2] < 0, 2] = np.nan
    booster = train(X, y, categorical=[2, 3])
    ours = rtree.from_lightgbm(booster).set_params(handle_unknown="ignore")
    assert not hasattr(ours, "feature_names_in_") and ours.is_categorical_.tolist() == [0, 0, 1, 1, 0]
    X = probes(ours, X)
    X[::5, 2], X[::7, 3] = 41, 1e6
    for rows in (X, X[:9], X[:9].astype(np.float32)):
        assert_predicts(ours, rows, booster.predict(rows), 1e-12)


def test_it_takes_the_same_frames_and_plain_records():
    X, y = frame(kinds=("text", "codes", "ordered"))
    booster = train(X, y)
    ours = rtree.from_lightgbm(booster).set_params(handle_unknown="ignore")
    new = X.astype({"text": object, "codes": float, "ordered": object})
    new.loc[::4, ["text", "ordered"]], new.loc[::5, "codes"] = "unseen", 8
    expected = booster.predict(new.astype(dict.fromkeys(["text", "codes", "ordered"], "category")))
    renamed = new.rename(columns={"size now": "size_now"})
    for rows in (new, new[new.columns[::-1]], renamed, pl.from_pandas(new), new.to_dict("records")):
        assert_allclose(ours.predict(rows), expected, atol=1e-12)
    lenient = pickle.loads(pickle.dumps(ours.predictor(absent="missing")))
    records = [
        {key: value for key, value in row.items() if not pd.isna(value)} for row in new.to_dict("records")
    ]
    assert_allclose(list(map(lenient.predict_one, records)), expected, atol=1e-12)
    assert_allclose(lenient.predict([*records, {"whole": np.float16(1)}])[:-1], expected, atol=1e-12)
    columns = renamed.astype(object).where(renamed.notna(), None).to_dict("list")
    assert_allclose(run_onnx(ours.to_onnx(), columns)["value"], expected, atol=1e-12)


def test_two_spellings_of_one_name_are_refused():
    X = pd.DataFrame({"a b c": np.arange(40.0)})
    predictor = rtree.from_lightgbm(train(X, X["a b c"])).predictor()
    assert predictor.predict_one({"a b_c": 1, "a_b_c": 30}) == predictor.predict_one([30])
    with pytest.raises(ValueError, match="both 'a b_c' and 'a_b c'"):
        predictor.predict_one({"a b_c": 1, "a_b c": 30})


def test_a_wrapper_keeps_its_labels_its_best_iteration_and_its_gains():
    X, signal = frame()
    y = np.array(["no", "maybe", "yes"])[target(signal, "classes")]
    theirs = lightgbm.LGBMClassifier(n_estimators=200, learning_rate=0.5, verbose=-1, n_jobs=1)
    theirs.fit(
        X[:400], y[:400], eval_set=[(X[400:], y[400:])], callbacks=[lightgbm.early_stopping(3, verbose=False)]
    )
    ours = rtree.from_lightgbm(theirs)
    assert ours.n_iter_ == theirs.best_iteration_ < 200
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predictor().decision_function(X), theirs.predict(X, raw_score=True), atol=1e-12)
    gains = theirs.booster_.feature_importance("gain")
    assert_allclose(ours.feature_importances_, gains / gains.sum(), rtol=1e-4)
    assert ours._fitted.trees[0].rows()[0] == 400


def test_a_file_needs_only_numpy(tmp_path):
    X, y = frame()
    booster = train(X, y)
    path = tmp_path / "model.txt"
    booster.save_model(path)
    check(booster, X, path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    script = f"""
        import sys
        sys.modules.update(dict.fromkeys(["lightgbm", "sklearn", "pandas", "scipy"]))
        import rtree
        print(rtree.from_lightgbm({str(path)!r}).predictor().predict_one([None] * 5))
    """
    assert float(run_python(script)) == pytest.approx(booster.predict(X.mask(X.notna())[:1])[0])


def test_fit_starts_afresh_and_a_warm_start_is_refused(tmp_path):
    X, y = frame()
    rtree.from_lightgbm(train(X, y)).save(tmp_path / "model.rtree")
    ours = rtree.load(tmp_path / "model.rtree")
    with pytest.raises(ValueError, match=r"warm_start.*imported from LightGBM"):
        ours.set_params(warm_start=True, max_iter=20).fit(X, y)
    fresh = rtree.HistGradientBoostingRegressor(max_iter=20).fit(X, y)
    assert_array_equal(ours.set_params(warm_start=False).fit(X, y).predict(X), fresh.predict(X))


def mixed(kinds, seed=0):
    """By letter: a category, ordered, of integers (I if ordered too) or constant (k); a number; a flag."""
    rng, columns, y = np.random.default_rng(seed), {}, 0
    for at, kind in enumerate(kinds):
        codes = rng.integers({"k": 1, "f": 2}.get(kind, 4), size=400)
        labels = [9, 1, 4, 2] if kind in "iI" else [f"{letter}{at}" for letter in "zyxw"]
        columns[f"{kind}{at}"] = (
            codes if kind in "nf" else pd.Categorical.from_codes(codes, labels, kind in "oI")
        )
        y = y + rng.normal(size=4)[codes] + codes
    return pd.DataFrame(columns), y


@pytest.mark.parametrize(
    ("kinds", "declared"),
    [("cfcn", "auto"), ("kcok", "auto"), ("fcco", "auto"), ("fic", "auto"), ("co", [0, 1]), ("cc", [1])],
)
def test_label_lists_find_their_columns(kinds, declared):
    X, y = mixed(kinds)
    check(train(X, y, categorical=declared), X)


@pytest.mark.parametrize(
    ("kinds", "declared"), [("on", "auto"), ("ncoc", "auto"), ("fico", "auto"), ("nc", [0, 1]), ("In", [1])]
)
def test_label_lists_that_could_belong_to_other_columns_are_refused(kinds, declared):
    with pytest.raises(ValueError, match="cannot be matched with certainty"):
        rtree.from_lightgbm(train(*mixed(kinds), categorical=declared))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"linear_tree": True}, "linear leaves"),
        ({"zero_as_missing": True}, "zero_as_missing"),
        ({"reg_sqrt": True}, "regression sqrt"),
        ({"objective": "multiclassova", "num_class": 2}, "multiclassova"),
        ({"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        (
            {"objective": lambda scores, data: (scores - data.get_label(), np.ones(len(scores)))},
            "custom objective",
        ),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(parameters, message):
    X, signal = frame()
    with pytest.raises(ValueError, match=f"from_lightgbm cannot import.*{message}"):
        rtree.from_lightgbm(train(X, target(signal, "binary"), **parameters))


def test_other_arguments_are_refused():
    with pytest.raises(rtree.NotFittedError, match="LGBMRegressor"):
        rtree.from_lightgbm(lightgbm.LGBMRegressor())
    with pytest.raises(TypeError, match="takes a LightGBM Booster"):
        rtree.from_lightgbm(rtree.DecisionTreeRegressor())


def test_the_text_of_a_model_is_not_taken_for_a_path():
    with pytest.raises(TypeError, match="the path of a text model") as caught:
        rtree.from_lightgbm("tree\nversion=v4\n" * 1000)
    assert len(str(caught.value)) < 300
