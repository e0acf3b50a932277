"""`segments` against plain sums, its plot, and leaf ids in a `Predictor`."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from shaping_cases import POLICIES, divide, loans, reloaded, weighted_or_not
from sklearn import tree as sklearn_tree
from sklearn.base import clone

Tree, Regressor = rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor
Z = stats.norm.ppf(0.975)
TREES = [
    *(
        kind(missing=missing, categorical_split=split, max_depth=3, min_samples_leaf=10)
        for kind in (Tree, Regressor)
        for missing in POLICIES
        for split in ("subset", "multiway")
    ),
    Tree(max_depth=3, class_weight="balanced"),
    Tree(max_depth=3, class_weight={"lost": 7}, cost_matrix={"late": {"paid": 4}}),
    Regressor(max_depth=4, min_samples_leaf=10, monotonic_cst={"income": 1}),
    rtree.C45Classifier(min_samples_leaf=15, class_weight="balanced"),
]


def figures(model, X, outcomes, weights):
    """A frame with a line for each node."""
    weights = np.ones(len(X)) if weights is None else weights
    ends = divide(model, X)[1]
    amounts = ends * weights
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = amounts @ outcomes / amounts.sum(axis=1)
        n = amounts.sum(axis=1) ** 2 / np.square(amounts).sum(axis=1)
        if outcomes.dtype == bool:
            centre = (n * rate + Z**2 / 2) / (n + Z**2)
            reach = Z * np.sqrt(n * rate * (1 - rate).clip(0) + Z**2 / 4) / (n + Z**2)
        else:
            variance = (amounts * np.square(outcomes - rate[:, None])).sum(axis=1) / amounts.sum(axis=1)
            centre, reach = rate, np.where(n > 1 + 1e-9, Z * np.sqrt(variance / (n - 1)), np.nan)
    sizes = {"rows": ends @ (weights > 0), "share": amounts.sum(axis=1) / weights.sum()}
    lift = rate / np.average(outcomes, weights=weights)
    return pd.DataFrame({**sizes, "rate": rate, "low": centre - reach, "high": centre + reach, "lift": lift})


@pytest.mark.parametrize("plain", TREES, ids=repr)
@weighted_or_not
def test_the_figures_are_plain_sums(plain, is_weighted, tmp_path):
    has_classes = hasattr(plain, "predict_proba")
    (X, y, weights), (X_new, y_new, new_weights) = (
        (X, labels if has_classes else numbers, weights)
        for X, labels, numbers, weights in (loans(seed=seed, is_weighted=is_weighted) for seed in (0, 1))
    )
    X_new.loc[::20, ["job", "grade"]] = "unseen"
    model = reloaded(clone(plain).set_params(handle_unknown="ignore").fit(X, y, weights), tmp_path)
    label = "lost" if has_classes else None
    report = model.segments(X_new, y_new, label=label, sample_weight=new_weights)

    nodes = model.to_dict()["nodes"]
    ends = [node["id"] for node in nodes if node.get("rule", {}).get("kind") in (None, "multiway")]
    assert sorted(report.leaf) == ends
    assert report.prediction.tolist() == [nodes[id]["prediction"] for id in report.leaf]
    now = figures(model, X_new, y_new == label if has_classes else y_new, new_weights).loc[report.leaf]
    before = figures(model, X, y == label if has_classes else y, weights).loc[report.leaf]
    for name in now:
        assert_allclose(getattr(report, name), now[name], atol=1e-9, err_msg=name)
    assert_allclose(report.train_share, before.share, atol=1e-12)
    assert_allclose(report.train_rate, before.rate, atol=1e-12)
    assert pd.Series(report.train_rate).fillna(-np.inf).is_monotonic_decreasing
    shares = [each.share.clip(1e-4) for each in (now, before)]
    assert report.psi == pytest.approx(((shares[0] - shares[1]) * np.log(shares[0] / shares[1])).sum())
    assert model.segments(X, sample_weight=weights).psi == pytest.approx(0, abs=1e-12)

    rules = {rule.leaf: rule.conditions for rule in model.to_rules()}
    for leaf, text in zip(report.leaf, report.rule, strict=True):
        assert all(condition in text for condition in rules.get(leaf, ["is any other level"]))


def small_report(**options):
    X = pd.DataFrame({"<job>": ["a"] * 10 + ["b"] * 10})
    return Tree().fit(X, ["ok"] * 15 + ["$bad$"] * 5).segments(X[5:], **options)


def test_it_prints_renders_pickles_and_makes_a_frame():
    report = small_report(y=["ok"] * 12 + ["$bad$"] * 3, label="$bad$")
    lines = [" ".join(line.split()) for line in str(report).splitlines()]
    assert lines[0].startswith("On 15 rows the rate of $bad$ is 20%")
    assert "2 $bad$ 10 66.7% 50% 50% 30% 10.8% to 60.3% 1.50" in lines
    assert "&lt;job&gt;" in report._repr_html_() and "<job>" not in report._repr_html_()
    frame = pd.DataFrame(report.to_dict())
    assert " ".join(frame) == "leaf rule prediction rows share train_share rate train_rate low high lift"
    assert str(pickle.loads(pickle.dumps(small_report()))) == str(small_report())


def test_without_y_there_are_sizes_and_the_last_class_in_training():
    report = small_report()
    assert (report.leaf.tolist(), report.rows.tolist(), report.train_rate.tolist()) == (
        [1, 2],
        [5, 10],
        [1, 0.5],
    )
    assert np.isnan([report.rate, report.low, report.high, report.lift]).all() and "nan" not in str(report)


def test_training_figures_that_the_tree_does_not_keep_are_nan():
    X, y, numbers, _ = loans()
    forest = rtree.RandomForestClassifier(1, class_weight="balanced", max_depth=2).fit(X, y)
    for model in (Tree(class_weight={"lost": 0}, max_depth=2).fit(X, y), forest[0]):
        report = model.segments(X, y)
        assert np.isnan([*report.train_share, *report.train_rate, report.psi]).all()
        assert np.isfinite(report.rate).all() and "nan" not in str(report)
    report = Regressor(criterion="absolute_error", max_depth=2).fit(X, numbers).segments(X, numbers)
    assert np.isnan(report.train_rate).all() and report.psi == pytest.approx(0)
    assert (np.diff(report.prediction) < 0).all()


@pytest.mark.parametrize("class_weight", [None, "balanced", {"late": 1, "lost": 5, "paid": 1}])
def test_the_class_weights_of_an_import_are_divided_out(class_weight):
    X, y, _, _ = loans(missing_share=0)
    X = X[["income", "age"]]
    source = sklearn_tree.DecisionTreeClassifier(max_depth=3, class_weight=class_weight).fit(X, y)
    report = rtree.from_sklearn(source).segments(X, y)
    assert_allclose([report.train_share, report.train_rate], [report.share, report.rate], atol=1e-12)


def test_bad_input_is_named():
    X, y, numbers, _ = loans(40)
    with pytest.raises(ValueError, match="label names 'Lost'"):
        Tree().fit(X, y).segments(X, y, label="Lost")
    with pytest.raises(ValueError, match="label must be None for a regressor"):
        Regressor().fit(X, numbers).segments(X, label=1)
    with pytest.raises(ValueError, match="no rows"):
        Tree().fit(X, y).segments(X[:0])
    with pytest.raises(ValueError, match="segments does not support several targets"):
        Tree().fit(X, np.c_[y, y]).segments(X)
    with pytest.raises(TypeError, match="report must be"):
        rtree.plot.segments(Tree().fit(X, y).evaluate(X, y))


def test_the_plot_has_each_rate_its_interval_and_the_training_rate():
    plt.switch_backend("Agg")
    report = small_report(y=["ok"] * 12 + ["$bad$"] * 3, label="$bad$")
    ax = rtree.plot.segments(report)
    ax.figure.canvas.draw()
    points, _, (bars,) = ax.containers[0]
    assert_allclose([points.get_xdata(), ax.lines[-1].get_xdata()], [report.rate, report.train_rate])
    assert_allclose([bar[:, 0] for bar in bars.get_segments()], np.c_[report.low, report.high], atol=1e-12)
    assert [label.get_text().split(":")[0] for label in ax.get_yticklabels()] == ["#2", "#1"]
    X, _, numbers, _ = loans()
    assert len(rtree.plot.segments(Regressor().fit(X, numbers).segments(X), ax).get_yticks()) == 40
    plt.close("all")


@pytest.mark.parametrize(
    "model",
    [
        *TREES[:6],
        rtree.RandomForestClassifier(1),
        rtree.RandomForestRegressor(9, missing="fractional", max_depth=4),
        rtree.HistGradientBoostingClassifier(max_iter=4),
        rtree.HistGradientBoostingRegressor(max_iter=12),
    ],
    ids=repr,
)
def test_a_predictor_gives_the_nodes_that_its_estimator_does(model):
    X, labels, numbers, _ = loans()
    model = clone(model).fit(X, labels if hasattr(model, "predict_proba") else numbers)
    predictor, expected = rtree.Predictor.from_bytes(model.to_bytes()), model.apply(X)
    assert_array_equal(predictor.apply(X), expected, strict=True)
    assert list(map(predictor.apply_one, X.to_dict("records"))) == expected.tolist()
    assert predictor.apply(X[:0]).shape == (0, *expected.shape[1:])
