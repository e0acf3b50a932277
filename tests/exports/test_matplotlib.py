"""`plot.importances` and `plot.regions`, and the functions with scikit-learn's signatures."""

import inspect
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import rtree
from awkward import NAMES, chain_case, credit
from engines import need_module
from rtree._export.sklearn_style import export_text, plot_tree

Tree = rtree.DecisionTreeClassifier


@pytest.fixture
def ax():
    figure = need_module("matplotlib.figure").Figure(figsize=(10, 7))
    need_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    return figure.add_subplot()


def words(artists):
    return [artist.get_text() for artist in artists]


def test_importances_are_drawn_largest_first(ax):
    X, y, _ = credit()
    model = Tree(max_depth=4).fit(X.rename(columns={"Age": r"$\bad$"}), y)
    assert rtree.plot.importances(model, ax=ax) is ax
    ax.figure.canvas.draw()
    drawn = list(zip((bar.get_width() for bar in ax.patches), words(ax.get_yticklabels()), strict=True))
    assert drawn == sorted(
        zip(model.feature_importances_, model.feature_names_in_, strict=True), reverse=True
    )


def test_the_smallest_importances_share_a_bar(ax):
    rng = np.random.default_rng(0)
    rtree.plot.importances(Tree().fit(rng.random((500, 60)), rng.integers(2, size=500)), ax=ax)
    assert words(ax.get_yticklabels())[24:] == ["36 other columns"]
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(1)


@pytest.mark.parametrize("split", ["subset", "multiway"])
@pytest.mark.parametrize("names", [["Age", "Income"], ["Job", "Income"], ["Home", "Job"], ["Day", "Job"]])
def test_each_point_lies_in_one_rectangle_which_has_its_prediction(ax, names, split):
    X, _, risk = credit()
    X = X.assign(Day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X["Income"], "D"))[names]
    model = rtree.DecisionTreeRegressor(max_depth=5, categorical_split=split).fit(X, risk)
    assert rtree.plot.regions(model, X, risk, ax=ax) is ax
    rectangles, dots = ax.collections
    points = np.asarray(dots.get_offsets())[:, None]
    corners = np.array([path.vertices for path in rectangles.get_paths()])
    inside = ((corners.min(axis=1) < points) & (points <= corners.max(axis=1))).all(axis=2)
    assert (inside.sum(axis=1) == 1).all()
    assert rectangles.get_array()[inside.argmax(axis=1)].tolist() == model.predict(X.dropna()).tolist()
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    assert f"{len(X) - len(X.dropna())} of 600" in ax.get_title("right")


def test_regions_of_classes_with_an_unused_column(ax):
    X, y = (
        pd.DataFrame({r"$\a$": [0, 1, 2, 3], "flag": [False, True] * 2}),
        ["_low", "_low", r"$\b$", r"$\b$"],
    )
    rtree.plot.regions(Tree().fit(X, y), X, y, ax=ax)
    ax.figure.canvas.draw()
    rectangles, high, low = ax.collections
    assert len({tuple(colour) for colour in rectangles.get_facecolor()}) == 2
    assert (low.get_offsets().tolist(), high.get_offsets().tolist()) == ([[0, 0], [1, 1]], [[2, 0], [3, 1]])
    assert words(ax.get_legend().get_texts())[:3] == [r"$\b$", "_low", "predicts _low"]


def loans(n_rows):
    """Defaults are rare, but for a corner of the table."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"Income": rng.uniform(0, 2e6, n_rows), "Calls": rng.integers(6, size=n_rows)})
    rate = np.where(X.Calls < 4, 0.03, np.where(X.Income > 4e5, 0.27, 0.8))
    return X, np.where(rng.random(n_rows) < rate, "bad", "good")


def test_thousands_of_points_leave_the_rare_class_and_the_legend_visible(ax):
    X, y = loans(20_000)
    rtree.plot.regions(Tree(max_leaf_nodes=3).fit(X, y), X, y, ax=ax)
    _, bad, good = ax.collections
    assert len(bad.get_offsets()) + len(good.get_offsets()) == len(X)
    assert bad.get_zorder() > good.get_zorder()
    assert good.get_sizes()[0] < bad.get_sizes()[0] < 12
    assert good.get_alpha() < 1 and good.get_rasterized()
    keys = ax.get_legend().legend_handles[:2]
    assert [(key.get_markersize(), key.get_alpha()) for key in keys] == [(7, None)] * 2
    ax.figure.canvas.draw()
    assert "1,000,000" in words(ax.get_xticklabels())


def test_regions_of_two_classes_are_shaded_by_rate_and_hatched_by_label(ax):
    X, y = loans(5000)
    model = Tree(max_leaf_nodes=3).fit(X, y)
    rtree.plot.regions(model, X, y, ax=ax)
    middles = [path.vertices[:4].mean(axis=0) for path in ax.collections[0].get_paths()]
    rows = pd.DataFrame(middles, columns=X.columns)
    lightness = ax.collections[0].get_facecolor()[:, :3].sum(axis=1)
    assert (np.diff(lightness[model.predict_proba(rows)[:, 0].argsort()]) < -0.1).all()
    (hatched,) = ax.patches
    assert hatched.get_path().contains_points(middles).tolist() == (model.predict(rows) == "bad").tolist()
    assert words(ax.get_legend().get_texts())[:5] == ["bad", "good", "predicts bad", "rate of bad:", "0%"]


@pytest.mark.parametrize(("step", "is_jittered"), [(1, True), (2, False)])
def test_piles_of_whole_numbers_are_jittered_unless_one_is_on_a_threshold(ax, step, is_jittered):
    X, y = loans(2000)
    kept = X.Calls % step == 0  # without the odd numbers, the cut is at 3
    rtree.plot.regions(Tree(max_leaf_nodes=3).fit(X[kept], y[kept]), X, y, ax=ax)
    moved = ax.collections[1].get_offsets() - X[y == "bad"].to_numpy()
    assert not moved[:, 0].any()
    assert moved[:, 1].any() == is_jittered
    assert abs(moved).max() <= 0.3


def test_one_extreme_target_does_not_take_the_colours(ax):
    X, _ = loans(2000)
    model = rtree.DecisionTreeRegressor(max_depth=2).fit(X, X.Income)
    rtree.plot.regions(model, X, X.Income.mask(X.index == 0, 1e12), ax=ax)
    rectangles, dots = ax.collections
    assert rectangles.get_clim() == dots.get_clim() == pytest.approx((0, 2e6), abs=5e4)
    assert dots.colorbar.extend == "both"


def test_regions_refuses_a_tree_of_more_columns(ax):
    X, y, _ = credit()
    with pytest.raises(ValueError, match="two columns, but this tree has 'Age', 'Income', 'Home', 'Job'"):
        rtree.plot.regions(Tree().fit(X, y), X, y, ax=ax)


def test_regions_refuses_a_sparse_matrix(ax):
    X = np.eye(2)
    with pytest.raises(TypeError, match="toarray"):
        rtree.plot.regions(Tree().fit(X, [0, 1]), need_module("scipy.sparse").csr_array(X), [0, 1], ax=ax)


@pytest.mark.parametrize("function", [export_text, plot_tree])
def test_signatures_are_those_of_scikit_learn(function):
    def parameters(of):
        return {(each.name, each.kind, each.default) for each in inspect.signature(of).parameters.values()}

    library = need_module("sklearn.tree")
    assert parameters(function) >= parameters(getattr(library, function.__name__))
    with pytest.raises(TypeError, match=r"single tree from rtree, got a sklearn\."):
        function(library.DecisionTreeClassifier().fit([[0]], [0]))
    with pytest.raises(rtree.NotFittedError):
        function(Tree())
    with pytest.raises(ValueError, match="feature_names must contain 1 elements, got 2"):
        function(Tree().fit([[0]], [0]), feature_names=["a", "b"])


def test_export_text_takes_names_spacing_and_weights():
    model = Tree().fit([[0.001], [0.002], [0.002]], [0, 1, 1])
    options = {"feature_names": np.array(["dose"]), "class_names": ["no", "yes"], "spacing": 1, "decimals": 1}
    assert export_text(model, **options, show_weights=True).splitlines() == [
        "|- dose <= 0.0015",
        "| |- class: no  weights: [1.0, 0.0]",
        "|- dose > 0.0015 or missing",
        "| |- class: yes  weights: [0.0, 2.0]",
    ]
    assert export_text(rtree.DecisionTreeRegressor().fit([[0]], [1 / 3])) == "|--- value: [0.33]\n"


@pytest.mark.parametrize("max_depth", [0, 2, 10])
def test_export_text_cuts_where_scikit_learn_does(max_depth):
    X, y, library = np.arange(16.0).reshape(-1, 1), np.arange(16.0), need_module("sklearn.tree")
    ours = export_text(rtree.DecisionTreeRegressor().fit(X, y), max_depth=max_depth)
    theirs = library.export_text(library.DecisionTreeRegressor().fit(X, y), max_depth=max_depth)
    assert [line.index("-") for line in ours.splitlines()] == [
        line.index("-") for line in theirs.splitlines()
    ]


def test_plot_tree_draws_every_node_without_overlap(ax):
    X, y, _ = credit()
    model = Tree(max_depth=3).fit(X, y)
    titles = plot_tree(
        model, ax=ax, feature_names=[r"$\bad$", *NAMES[:3]], class_names=["B", "G"], node_ids=True
    )
    ax.figure.canvas.draw()
    assert len(titles) == len(ax.patches) == model.tree_.node_count
    assert {"debt, [EUR]?", "B", "G"} <= set(words(titles))
    for title, card in zip(titles, ax.patches, strict=True):
        assert card.get_window_extent().count_contains(title.get_window_extent().corners()) == 4
    boxes = [text.get_window_extent().padded(-1) for text in ax.texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_plot_tree_options(ax):
    model = Tree().fit([[0], [1], [2]], [0, 1, 1])

    def drawn(**options):
        plot_tree(model, ax=ax, **options)
        return words(ax.texts)

    assert "3 rows impurity: 0.444 0 1 1 2" in " ".join(drawn())
    assert {"#0", "impurity: 0.4"} <= set(drawn(node_ids=True, precision=1)) - set(drawn())
    assert {"33.3% of rows (1)", "33.3%", "66.7%"} <= set(drawn(proportion=True))
    assert "66.667%" in drawn(proportion=True, precision=5)
    assert not any("impurity" in text for text in drawn(impurity=False))
    assert [text for text in drawn(label="root") if re.search("rows?$|impurity", text)] == [
        "3 rows",
        "impurity: 0.444",
    ]
    assert "3 0.444 1 2" in " ".join(drawn(label="none"))
    assert "2 nodes not shown" in drawn(max_depth=0)
    assert ax.patches[0].get_facecolor() == (1, 1, 1, 1)
    titles = plot_tree(model, ax=ax, filled=True, fill_colors=["red", "blue"], fontsize=22)
    assert [np.argmax(card.get_facecolor()[:3]) for card in ax.patches[1:]] == [0, 2]
    assert titles[0].get_fontsize() == 26


def test_a_tree_of_5000_levels(ax):
    model = chain_case(5000).model
    assert export_text(model, max_depth=None).count("class:") == 5001
    assert len(plot_tree(model, ax=ax, max_depth=10)) == 21


def test_regions_shortens_very_long_names_levels_and_labels(ax):
    long = [f"{code}{'w' * 17_000}" for code in range(2)]
    X = pd.DataFrame(dict.fromkeys(long, long))
    rtree.plot.regions(rtree.DecisionTreeClassifier().fit(X, long), X, long, ax=ax)
    shown = [ax.xaxis.label, ax.yaxis.label, *ax.get_xticklabels(), *ax.get_legend().get_texts()]
    assert len(shown) > 6
    assert max(map(len, words(shown))) < 60
