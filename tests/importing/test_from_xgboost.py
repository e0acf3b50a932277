"""`from_xgboost` against XGBoost."""

import numpy as np
import pytest
import rtree
import xgboost
from engines import run_onnx
from foreign_cases import assert_predicts, assert_same_leaves, frame, outputs, probes, target
from numpy.testing import assert_allclose, assert_array_equal
from support import run_python

pytestmark = pytest.mark.filterwarnings("ignore:.*booster=dart")

SAVES_ACCENTS = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)


def matrix(X, y=None, **options):
    return xgboost.DMatrix(X, y, enable_categorical=True, nthread=1, **options)


def train(X, y, rounds=8, **parameters):
    data = matrix(X, y)
    if parameters.get("objective") == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=2 * y)
    return xgboost.train({"max_depth": 4, "nthread": 1, **parameters}, data, rounds)


def check(booster, X, source=None):
    ours = rtree.from_xgboost(source or booster)
    X = probes(ours, X)
    assert_same_leaves(ours.apply(X), booster.predict(matrix(X), pred_leaf=True))
    assert_predicts(ours, X, booster.predict(matrix(X)), 2e-5)
    return ours


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        *(("number", {"objective": f"reg:{name}error"}) for name in ("squared", "pseudohuber", "absolute")),
        ("number", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        *(
            ("positive", {"objective": name})
            for name in (
                "reg:squaredlogerror",
                "count:poisson",
                "reg:gamma",
                "reg:tweedie",
                "survival:cox",
                "survival:aft",
            )
        ),
        *(("binary", {"objective": f"rank:{name}"}) for name in ("pairwise", "ndcg", "map")),
        ("share", {"objective": "reg:logistic"}),
        ("binary", {"objective": "binary:logistic", "scale_pos_weight": 3}),
        ("binary", {"objective": "binary:logistic", "base_score": 0.001}),
        ("binary", {"objective": "binary:logitraw", "base_score": 0.3}),
        ("binary", {"objective": "multi:softprob", "num_class": 2}),
        ("classes", {"objective": "multi:softprob", "num_class": 3}),
        ("classes", {"objective": "multi:softprob", "num_class": 4, "base_score": 0.3}),
        ("number", {"booster": "dart", "rate_drop": 0.5}),
        ("number", {"num_parallel_tree": 3, "subsample": 0.5}),
        ("number", {"tree_method": "approx", "grow_policy": "lossguide", "max_leaves": 9}),
        ("number", {"max_cat_to_onehot": 99}),
        ("number", {"gamma": 1e9}),
    ],
    ids=str,
)
def test_every_objective_and_booster(task, parameters):
    X, signal = frame(kinds=("text", "codes", "ordered", *["accents"] * SAVES_ACCENTS))
    X["text"] = X.text.cat.add_categories("never used")
    booster = train(X, target(signal, task), **parameters)
    X.loc[::6, "text"] = "never used"
    ours = check(booster, X)
    assert hasattr(ours, "classes_") == parameters.get("objective", "").endswith(("logistic", "softprob"))


def test_pruning_leaves_deleted_nodes():
    X, y = frame(kinds=())
    booster = train(X.to_numpy(), y, tree_method="exact", gamma=12, max_depth=7)
    assert b'"num_deleted":"0"' not in booster[:1].save_raw("json")
    assert not hasattr(check(booster, X.to_numpy()), "feature_names_in_")


def test_parallel_trees_of_several_classes_take_turns():
    X, signal = frame()
    parameters = {"objective": "multi:softmax", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.5}
    booster = train(X, target(signal, "classes"), **parameters)
    ours, leaves = rtree.from_xgboost(booster), booster.predict(matrix(X), pred_leaf=True)
    assert_same_leaves(ours.apply(X), leaves.reshape(len(X), -1, 3, 2).swapaxes(2, 3))
    assert_allclose(ours.decision_function(X), booster.predict(matrix(X), output_margin=True), atol=1e-5)
    assert_array_equal(ours.predict(X), booster.predict(matrix(X)))


def test_an_array_with_codes_for_categories():
    X, y = frame(kinds=("text",))
    X = X.assign(text=X.text.cat.codes.replace(-1, np.nan)).to_numpy(float)
    types = {"feature_types": list("qqcq")}
    booster = xgboost.train({"max_depth": 2, "max_cat_to_onehot": 99}, matrix(X, y, **types), 6)
    ours = rtree.from_xgboost(booster)
    X = probes(ours, X)
    X[::5, 2] = 9
    assert_predicts(ours, X, booster.predict(matrix(X, **types)), 2e-5)


def test_an_unseen_level_goes_as_missing():
    X, y = frame()
    booster = train(X, y)
    ours, new = rtree.from_xgboost(booster), X.assign(text="unseen")
    expected = booster.predict(matrix(X.assign(text=X.text.mask(X.text.notna()))))
    with pytest.warns(rtree.UnknownLevelWarning):
        assert_allclose(ours.predict(new), expected, atol=2e-5)
    columns = new.astype(object).where(new.notna(), None).to_dict("list")
    assert_allclose(run_onnx(ours.to_onnx(), columns)["value"], expected, atol=2e-5)


@pytest.mark.parametrize("kind", [xgboost.XGBClassifier, xgboost.XGBRegressor])
def test_rounds_after_the_best_are_dropped_from_a_wrapper_a_booster_or_a_file(kind, tmp_path):
    X, signal = frame()
    y = target(signal, "classes")
    theirs = kind(
        n_estimators=99, learning_rate=0.6, early_stopping_rounds=3, enable_categorical=True, n_jobs=1
    )
    theirs.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    paths = [tmp_path / "model.json", str(tmp_path / "model.ubj")]
    for path in paths:
        theirs.save_model(path)
    models = list(map(rtree.from_xgboost, [theirs, theirs.get_booster(), *paths]))
    assert len({model.to_bytes() for model in models}) == 1
    assert models[0].n_iter_ == theirs.best_iteration + 1 < theirs.get_booster().num_boosted_rounds()
    assert_predicts(models[0], X, outputs(theirs, X), 2e-5)
    script = f"""
        import sys
        sys.modules.update(dict.fromkeys(["xgboost", "sklearn", "pandas", "scipy"]))
        import rtree
        print(sum(rtree.from_xgboost(path).n_iter_ for path in {list(map(str, paths))}))
    """
    assert int(run_python(script)) == 2 * models[0].n_iter_


def test_importances_are_the_total_gains():
    booster = train(*frame())
    gains = np.array(list(booster.get_score(importance_type="total_gain").values()))
    importances = rtree.from_xgboost(booster).feature_importances_
    assert_allclose(importances[importances > 0], gains / gains.sum(), rtol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "n_targets", "message"),
    [
        ({"booster": "gblinear"}, 1, "gblinear"),
        ({"objective": "binary:hinge"}, 1, "binary:hinge"),
        ({"objective": lambda y, scores: (scores - y, np.ones(len(y)))}, 1, "custom objective"),
        ({"missing": -999}, 1, "-999"),
        ({}, 2, "several targets"),
        (
            {"objective": "multi:softprob", "num_class": 2, "multi_strategy": "multi_output_tree"},
            1,
            "vectors",
        ),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(parameters, n_targets, message):
    X, signal = frame(kinds=())
    y = np.column_stack([target(signal, "binary")] * n_targets)
    with pytest.raises(ValueError, match=f"from_xgboost cannot import.*{message}"):
        rtree.from_xgboost(xgboost.XGBRegressor(n_estimators=2, **parameters).fit(X, y))


def test_labels_that_are_not_ascii_are_kept_or_refused():
    X, y = frame(kinds=("accents",))
    if SAVES_ACCENTS:
        assert "日本" in check(train(X, y), X).categories_[2]
    else:
        with pytest.raises(ValueError, match=r"'accents'.*not ASCII"):
            rtree.from_xgboost(train(X, y))


def test_other_arguments_are_refused(tmp_path):
    with pytest.raises(rtree.NotFittedError, match="XGBRegressor"):
        rtree.from_xgboost(xgboost.XGBRegressor())
    with pytest.raises(TypeError, match="takes an XGBoost Booster"):
        rtree.from_xgboost(None)
    (tmp_path / "old.model").write_bytes(b"binf\0\0\0?")
    with pytest.raises(ValueError, match="neither JSON nor UBJSON"):
        rtree.from_xgboost(tmp_path / "old.model")
