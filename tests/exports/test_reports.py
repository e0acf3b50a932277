"""`evaluate`: its figures against scikit-learn's and scipy's, and how it reads."""

import datetime
import enum
import math
from html.parser import HTMLParser

import numpy as np
import pytest
import rtree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import metrics
from support import both_estimators, column, make, table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
maybe_weights = pytest.mark.parametrize("weights", [None, np.random.default_rng(0).integers(4, size=100) / 3])

Colour = enum.Enum("Colour", ["RED", "BLUE", "GREEN"])


def report_of(classes, predicted, y, weights=None):
    """The report of a model that gives the classes at the positions `predicted`."""
    return make("gini").fit(column(range(len(classes))), classes).evaluate(column(predicted), y, weights)


def regression_report(predicted, y, weights=None):
    X = column(range(len(y)))
    return make("squared_error").fit(X, predicted).evaluate(X, y, weights)


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(report._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@maybe_weights
@pytest.mark.parametrize("model", [make("gini", max_depth=2, class_weight={0: 2}), rtree.C45Classifier()])
def test_class_figures_are_scikit_learns(model, weights):
    X, y = table(n_targets=6)
    y = y * 2
    model.fit(X[:200], y[:200])
    X, y = X[200:], np.where(y[200:] == 4, 5, y[200:])  # one label is new, and one is gone
    report, predicted, labels = model.evaluate(X, y, weights), model.predict(X), [0, 2, 4, 5, 6, 8, 10]
    options = {"labels": labels, "sample_weight": weights}
    assert report.labels.tolist() == labels
    expected = metrics.confusion_matrix(y, predicted, **options)
    assert_allclose(report.confusion_matrix, expected)
    assert (report.confusion_matrix.shape, report.confusion_matrix.dtype) == (expected.shape, expected.dtype)
    assert report.accuracy == model.score(X, y, weights)
    assert report.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, sample_weight=weights))
    expected = metrics.precision_recall_fscore_support(y, predicted, average=None, zero_division=0, **options)
    assert_allclose([report.precision, report.recall, report.f1], expected[:3])


@pytest.mark.parametrize(("right", "n_rows"), [(0, 1), (1, 1), (0, 7), (3, 7), (7, 7), (912, 1000)])
def test_interval_is_wilsons(right, n_rows):
    report = report_of([0, 1], np.arange(n_rows) < right, [1] * n_rows)
    low, high = report.accuracy_interval
    assert_allclose([low, high], binomtest(right, n_rows).proportion_ci(method="wilson"), atol=1e-14)
    assert 0 <= low <= report.accuracy <= high <= 1


def test_interval_uses_the_effective_number_of_rows():
    # 12 squared over 24 makes 6 rows, and the accuracy is 4 in 12.
    report = report_of([0, 1], [1] + [0] * 10, [1] * 11, [4] + [1] * 8 + [0, 0])
    assert_allclose(report.accuracy_interval, binomtest(2, 6).proportion_ci(method="wilson"))


@pytest.mark.parametrize(
    ("classes", "held_out", "labels"),
    [
        (["b", "d"], ["a long one", "d"], ["a long one", "b", "d"]),
        (np.array(["b", "d"], object), ["c", "d"], ["b", "c", "d"]),
        ([2, 10], [3.0, 10.0], [2, 3, 10]),
        ([False, True], [-1, 1], [-1, False, True]),
        ([-1, 2**62 + 1], np.array([2**63 + 1, 2**62 + 1], np.uint64), [-1, 2**62 + 1, 2**63 + 1]),
        ([Colour.BLUE, Colour.RED], [Colour.GREEN, Colour.RED], [Colour.BLUE, Colour.GREEN, Colour.RED]),
        (
            np.array(["2020-01-01", "2020-01-03"], "M8[D]"),
            [datetime.date(2020, 1, 2), datetime.date(2020, 1, 3)],
            [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        ),
    ],
)
def test_a_new_label_takes_its_sorted_place(classes, held_out, labels):
    report = report_of(classes, [1, 1], held_out)
    assert report.labels.tolist() == labels
    expected = np.zeros((3, 3))
    expected[[labels.index(label) for label in held_out], labels.index(held_out[1])] = 1
    assert_array_equal(report.confusion_matrix, expected)
    assert "Not seen in fit" in str(report)


@pytest.mark.parametrize("scale", [1e-300, 1e300, 4e307])
def test_the_scale_of_the_weights_changes_only_the_matrix(scale):
    rows, weights = ([0, 1], [0, 1, 0, 1, 1], [0, 0, 1, 1, 1]), np.array([4, 3, 2, 1, 3])
    plain, scaled = report_of(*rows, weights), report_of(*rows, weights * scale)
    for name in ("accuracy", "accuracy_interval", "precision", "recall", "f1"):
        assert_allclose(getattr(scaled, name), getattr(plain, name), err_msg=name)
    assert_allclose(scaled.confusion_matrix, plain.confusion_matrix * scale)
    assert max(map(len, str(scaled).splitlines())) <= 100


def test_a_very_light_class_keeps_its_figures():
    report = report_of([0, 1], [0, 1, 0], [0, 1, 1], [1e300, 3e-200, 1e-200])
    assert_allclose(report.recall, [1, 0.75])


@maybe_weights
def test_number_figures_are_scikit_learns(weights):
    X, y = table(n_targets=50)
    model = make("squared_error", max_depth=3).fit(X[:200], y[:200])
    report = model.evaluate(X[200:], y[200:], weights)
    scorers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [scorer(y[200:], model.predict(X[200:]), sample_weight=weights) for scorer in scorers]
    assert_allclose([report.rmse, report.mae, report.r2], expected)
    assert model.score(X[200:], y[200:], weights) == report.r2


@pytest.mark.parametrize("scale", [1e-200, 1e200, 4e307])
def test_number_figures_follow_the_scale_of_the_target(scale):
    predicted, y, weights = np.array([[-3, 1, 2, 4], [3, 1, 1, -4], [1, 2, 3, 1]])
    plain = regression_report(predicted, y, weights)
    scaled = regression_report(predicted * scale, y * scale, weights * 1e300)
    assert_allclose([scaled.rmse / scale, scaled.mae / scale, scaled.r2], [plain.rmse, plain.mae, plain.r2])


def test_a_huge_target_of_no_weight_is_as_if_absent():
    report = regression_report([1, 2, 3], [1, 3, 1e300], [1, 1, 0])
    assert_allclose([report.rmse, report.mae, report.r2], [0.5**0.5, 0.5, 0.5])


@pytest.mark.parametrize("predicted", [[2, 2, 2], [2, 2, 3]])
def test_r2_of_a_constant_target(predicted):
    expected = metrics.r2_score([2, 2, 2], predicted)
    assert regression_report(predicted, [2, 2, 2]).r2 == expected
    # The mean of three 0.1s is not 0.1.
    assert regression_report(np.divide(predicted, 20), [0.1] * 3).r2 == expected


def test_r2_of_one_row_is_nan():
    report = regression_report([1], [3])
    assert math.isnan(report.r2) and report.rmse == report.mae == 2


def test_text_and_html_hold_the_same_tables():
    report = report_of(["no", "yes"], [0, 0, 0, 1, 1], ["no", "no", "yes", "yes", "yes"])
    lines = [line.split() for line in str(report).splitlines()]
    assert "0.8000" in lines[0]
    for line in (["no", "2", "0"], ["yes", "1", "2"], ["yes", "1.0000", "0.6667", "0.8000", "3"]):
        assert line in lines
    for each in (report, regression_report([1, 2, 3], [1, 2, 6])):
        assert " ".join(Page(each).texts).split() == repr(each).split()


def test_numbers_print_their_figures():
    assert str(regression_report([1, 2, 3], [1, 2, 6])).split()[-3:] == ["1.732", "1", "0.3571"]


@pytest.mark.parametrize("n_others", [0, 60])
def test_labels_stay_text_in_html(n_others):
    classes = ["<b>bold</b>", "a &lt; b", *map(str, range(n_others))]
    page = Page(report_of(classes, [1, 0, 0], [*classes[:2], "<i>new"]))
    assert {*classes[:2], "<i>new"} <= set(page.texts)
    assert page.tags == {"div", "p", "br", "table", "thead", "tbody", "tr", "th", "td"}


def test_odd_labels_keep_to_one_line_and_stay_distinct():
    classes = ["", " a", "a", "b\nc", "\x1b[31m", "x" * 99 + "1" + "x" * 99, "x" * 99 + "2" + "x" * 99]
    text = str(report_of(classes, range(7), classes))
    assert all(line.isprintable() and len(line) <= 100 for line in text.split("\n"))
    assert len(set(text.split("\n")[-7:])) == 7


def test_wide_characters_keep_the_columns_aligned():
    lines = str(report_of(["abcd", "日本"], [0, 1], ["abcd", "日本"])).splitlines()
    assert lines[-1].replace("日本", "abcd") == lines[-2]


@pytest.mark.parametrize("n_classes", [30, 2000])
def test_many_classes_print_the_worst_mistakes_and_not_the_matrix(n_classes):
    classes = [f"c{k}" for k in range(n_classes)]
    report = report_of(classes, [*range(n_classes), 3, 3, 4], [*classes, "c17", "c17", "c9"])
    lines = str(report).splitlines()
    assert len(lines) < 70 and max(map(len, lines)) <= 100 and len(report._repr_html_()) < 20_000
    assert [line.split() for line in lines[5:7]] == [["c17", "c3", "2"], ["c9", "c4", "1"]]
    assert ["c17", "1.0000", "0.3333", "0.5000", "3"] in [line.split() for line in lines]
    assert report.confusion_matrix.trace() == n_classes


def test_a_column_of_ids_as_labels_needs_no_matrix():
    report = report_of([0, 1], np.zeros(100_000), np.arange(100_000))
    assert "99,995 more" in str(report)


@both_estimators
def test_wrong_input_is_refused(criterion):
    X, y = table(10)
    with pytest.raises(rtree.NotFittedError):
        make(criterion).evaluate(X, y)
    with pytest.raises(ValueError, match="10 rows, but y has 9"):
        make(criterion).fit(X, y).evaluate(X, y[1:])
