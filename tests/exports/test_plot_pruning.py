"""`rtree.plot.pruning` and `rtree.plot.confusion`, drawn without a screen."""

import matplotlib
import numpy as np
import pytest
import rtree
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from support import both_estimators, column, make, run_python, table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def offscreen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def report_of(classes, predicted, true):
    model = make("gini").fit(column(range(len(classes))), classes)
    return model.evaluate(column(predicted), [classes[each] for each in true])


def assert_all_inside(figure):
    figure.draw_without_rendering()
    box = figure.get_tightbbox()
    assert (box.min >= 0).all() and (box.max <= figure.get_size_inches()).all()


@both_estimators
def test_pruning_draws_the_table_and_marks_the_choice(criterion):
    model = make(criterion, ccp_alpha="1se").fit(*table(600))
    ax, scores = rtree.plot.pruning(model), model.cv_table_
    assert pyplot.gca() is ax
    for axes, name in zip(ax.figure.axes, ("cv_error", "n_leaves"), strict=True):
        assert_array_equal(axes.lines[0].get_xydata()[::2].T, [scores["alpha"], scores[name]])
    (mark,) = (line for line in ax.lines if line.get_marker() == "o")
    error = scores["cv_error"][scores["n_leaves"] == model.get_n_leaves()].item()
    assert mark.get_xydata().tolist() == [[model.ccp_alpha_, error]]
    assert f"{model.get_n_leaves()} leaves" in mark.get_label()
    assert_all_inside(ax.figure)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1]], [1, 1]),
        ([[0], [0], [1], [1]], [0, 1, 0, 1]),
        (column([0, 0, 1, 1, 2, 2]), [0, 1, 0, 1, 5, 5]),
        (column(range(9)), np.arange(9) * 1e100),
    ],
    ids=["one leaf", "only a free split", "a free split", "huge"],
)
def test_pruning_shows_every_alpha_of_an_odd_path(X, y):
    model = make("squared_error", ccp_alpha="cv").fit(X, y)
    ax = rtree.plot.pruning(model)
    assert ax.get_xlim()[0] == 0 and ax.get_xlim()[1] > model.cv_table_["alpha"][-1]
    assert len(ax.get_xticks()) < 12
    assert_all_inside(ax.figure)


def test_confusion_has_true_labels_in_rows():
    ax = rtree.plot.confusion(report_of(["a", "b"], [0, 1, 1, 1, 1], [0, 0, 0, 0, 1]))
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert written == {(0, 0): "1", (1, 0): "3", (0, 1): "0", (1, 1): "1"}
    assert_allclose(ax.images[0].get_array(), [[0.25, 0.75], [0, 1]])
    assert (ax.get_ylabel(), ax.get_xlabel(), ax.yaxis_inverted()) == ("True", "Predicted", True)


def test_confusion_does_not_typeset_labels():
    classes = ["$5 to $10", r"$\nonsense{$"]
    ax = rtree.plot.confusion(report_of(classes, [0, 1], [0, 1]))
    assert_all_inside(ax.figure)
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        assert [(each.get_text(), each.get_parse_math()) for each in labels] == [(c, False) for c in classes]


@pytest.mark.parametrize(
    ("n_classes", "prefix"), [(1, ""), (6, "a long name " * 9), (40, "class "), (2000, "")]
)
def test_confusion_fits_its_figure_and_keeps_a_lone_mistake(n_classes, prefix):
    classes = [f"{prefix}{k:04}" for k in range(n_classes)]
    ax = rtree.plot.confusion(report_of(classes, [*range(n_classes - 1), 0], range(n_classes)))
    assert ax.images[0].get_array()[-1, 0] == 1
    assert len(ax.get_xticks()) <= 50
    assert_all_inside(ax.figure)


def test_given_axes_are_used_and_pyplot_is_left_alone():
    left, right = Figure().subplots(1, 2)
    model = make("gini", ccp_alpha="cv").fit(*table())
    assert rtree.plot.pruning(model, ax=left) is left and left.lines
    assert rtree.plot.confusion(model.evaluate(*table(seed=1)), ax=right) is right and right.images
    assert not pyplot.get_fignums()


def test_wrong_input_is_refused_before_a_figure_opens():
    X, y = table(30)
    with pytest.raises(rtree.NotFittedError):
        rtree.plot.pruning(make("gini", ccp_alpha="cv"))
    with pytest.raises(ValueError, match="ccp_alpha='cv'"):
        rtree.plot.pruning(make("gini").fit(X, y))
    for scale in (1e-200, 1e200):
        with pytest.raises(ValueError, match="too large or small"):
            rtree.plot.pruning(make("squared_error", ccp_alpha="cv").fit(X, y * scale))
    with pytest.raises(TypeError, match="C45Classifier"):
        rtree.plot.pruning(rtree.C45Classifier().fit(X, y))
    with pytest.raises(TypeError, match="classifier's evaluate"):
        rtree.plot.confusion(make("squared_error").fit(X, y).evaluate(X, y))
    assert not pyplot.get_fignums()


def test_without_matplotlib_drawing_names_the_extra():
    source = """
        import sys
        sys.modules["matplotlib"] = sys.modules["sklearn"] = None
        import rtree.plot

        X, y = [[0], [1]], [0, 1]
        model = rtree.DecisionTreeClassifier(ccp_alpha="cv").fit(X, y)
        for draw, subject in (rtree.plot.pruning, model), (rtree.plot.confusion, model.evaluate(X, y)):
            try:
                draw(subject)
            except ImportError as error:
                print(error)
    """
    assert run_python(source).count("rtree-learn[plot]") == 2
