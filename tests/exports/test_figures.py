"""The figures beside a prediction, where weights or a constraint set it apart from the rows."""

import numpy as np
import pytest
import rtree
from matplotlib.figure import Figure

X = np.repeat([0, 1], [12, 4])[:, None]
Y = ["bad"] * 3 + ["good"] * 13


def plotted(model, **options):
    ax = Figure().subplots()
    rtree.plot_tree(model, ax=ax, **options)
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("parameters", "weights"), [({"class_weight": {"bad": 5}}, None), ({}, [5] * 3 + [1] * 13)]
)
def test_a_weighted_share_says_so_and_comes_with_the_plain_one(parameters, weights):
    model = rtree.DecisionTreeClassifier(missing="error", **parameters).fit(X, Y, weights)
    rule = model.to_rules()[0]
    assert str(rule) == "if x0 <= 0.5 then bad  [12 rows, 25% of them, 62.5% by weight]"
    assert rule.confidence == 0.625
    assert "rows weight bad 25.0% 62.5% good 75.0% 37.5%" in " ".join(plotted(model, proportion=True))
    assert all("go by weight" in picture for picture in (model.to_svg(), model.to_dot(), model.to_html()))


def test_a_regression_rule_gives_its_weight():
    model = rtree.DecisionTreeRegressor(missing="error").fit([[0], [0], [1]], [0, 4, 9], [3, 1, 1])
    assert str(model.to_rules()[0]) == "if x0 <= 0.5 then 1  [2 rows, weight 4]"


def constrained(estimator, weight=1):
    """Node 3, of x0 = 0 and x1 = 1, has a mean of 0.75. It may not pass 0.575, between the root's halves."""
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [16, 4, 16, 4], axis=0)
    y = [0] * 16 + [0, 1, 1, 1] + [1] * 20
    return estimator(monotonic_cst=[1, 0], missing="error").fit(X, y, np.full(40, weight))


def displays(model):
    texts = [model.to_text(), model.to_rules(), model.explain([0, 1]), rtree.export_text(model)]
    return [*map(str, texts), model.to_svg(), model.to_dot(), " ".join(plotted(model))]


@pytest.mark.parametrize("estimator", [rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor])
def test_every_display_marks_the_constrained_node_and_no_other(estimator):
    model = constrained(estimator)
    assert [text.count("constrained") for text in displays(model)] == [1] * 7
    assert "constrained" in model.to_html()
    nodes = model.to_dict()["nodes"]
    assert [node["id"] for node in nodes if node.get("constrained")] == [3]
    assert nodes[3]["value"] in (pytest.approx(0.575), pytest.approx([0.425, 0.575]))


def test_a_constrained_class_is_shown_with_the_shares_that_its_rows_have():
    model = constrained(rtree.DecisionTreeClassifier)
    assert "class: 1  [4 rows: 0 (1), 1 (3); constrained to 57.5% 1]" in model.to_text()
    rule = model.to_rules()[1]
    assert str(rule).endswith("[4 rows, 75%; constrained to 57.5% 1]")
    assert rule.confidence == 0.75
    assert "0 25.0% 1 75.0%" in " ".join(plotted(model, proportion=True))


@pytest.mark.parametrize("weight", [1, 3])
def test_a_constraint_leaves_the_class_weights_as_they_are(weight):
    model = constrained(rtree.DecisionTreeClassifier, weight)
    assert model.to_dict()["nodes"][3]["class_weights"] == [weight, 3 * weight]
    assert f"weights: [{weight}, {3 * weight}]" in rtree.export_text(model, show_weights=True, decimals=0)
