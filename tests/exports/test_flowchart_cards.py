"""What a flowchart's nodes and edges say: shares, rates, shading, separators and missing routes."""

import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rtree
from engines import chromium_report, need_program
from rtree._export.dot import to_dot
from rtree._export.formatting import share_text
from rtree._export.html_page import to_html
from rtree._export.methods import describe_model
from rtree._export.svg import to_svg

Tree, Regressor = rtree.DecisionTreeClassifier, rtree.DecisionTreeRegressor
NAN = float("nan")
NOT_DRAWN = "the route for one is not drawn"


def fitted(x, y, name="x", **parameters):
    return Tree(**parameters).fit(pd.DataFrame({name: x}), y)


def loans(**parameters):
    """Both leaves are good: 3% of the first is bad, and 27% of the second."""
    y = ["bad"] * 270 + ["good"] * 8730 + ["bad"] * 270 + ["good"] * 730
    return fitted([0] * 9000 + [1] * 1000, y, **parameters)


def groups(svg):
    return ElementTree.fromstring(svg).findall("{*}g")


def said(element):
    return " | ".join(text.text for text in element.iterfind(".//{*}text"))


def drawn(svg):
    return said(ElementTree.fromstring(svg))


def tooltip(group):
    return group.find("{*}title").text


def frames(svg, attribute):
    return [group.find("{*}rect").get(attribute) for group in groups(svg)]


def luminance(colour):
    channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def graphviz(dot):
    done = subprocess.run([need_program("dot"), "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not done.stderr
    return done.stdout.decode()


def graphviz_tooltips(dot):
    links = ElementTree.fromstring(graphviz(dot)).iterfind(".//{*}a")
    return [link.get("{http://www.w3.org/1999/xlink}title") for link in links]


def test_a_node_gives_its_share_of_the_rows_and_its_class_rates(tmp_path):
    model = loans()
    expected = "10.0% of rows (1,000) | bad | 27.0% | good | 73.0%"
    assert expected in said(groups(model.to_svg())[2])
    assert "Rows: bad (270), good (8,730)" in tooltip(groups(model.to_svg())[1])
    assert expected in drawn(graphviz(model.to_dot())).replace("■ | ", "")
    script = 'return [document.querySelector("#node-2 > .card"), document.getElementById("scale")]'
    card, scale = chromium_report(model.to_html(), script + ".map((e) => e.innerText);", tmp_path)
    assert expected in card.replace("\n", " | ")
    assert scale == "Shading: rate of bad0%10%20%30%"


def test_weights_get_a_column_of_their_own():
    svg = loans(class_weight="balanced").to_svg()
    assert "rows | weight | bad | 5.4% | 50.0% | good | 94.6% | 50.0%" in said(groups(svg)[0])
    assert "Shading: rate of bad, by weight" in drawn(svg)


@pytest.mark.parametrize(
    ("part", "text"),
    [(0, "0%"), (1, "<0.01%"), (170, "0.17%"), (5240, "5.2%"), (99_999, ">99.9%"), (100_000, "100%")],
)
def test_a_rate_is_0_or_100_percent_only_if_it_is_exactly(part, text):
    assert share_text(part, 100_000) == text


def test_two_rates_that_end_in_a_half_add_up():
    assert (share_text(697, 2000), share_text(1303, 2000)) == ("34.8%", "65.2%")


def test_two_classes_are_shaded_by_rate_under_one_label():
    svg = loans().to_svg()
    root, low, high = map(luminance, frames(svg, "fill"))
    assert low > root > high
    assert low - high > 0.3
    assert "Shading: rate of bad | 0% | 10% | 20% | 30% |" in drawn(svg)
    *_, at_0, at_10, at_20, at_30 = (
        luminance(rect.get("fill")) for rect in ElementTree.fromstring(svg).findall("{*}rect")
    )
    assert at_0 > low > at_10 > at_20 > high > at_30
    assert all(f'fillcolor="{fill}"' in loans().to_dot() for fill in frames(svg, "fill"))


@pytest.mark.parametrize("rare", ["a", "z"])
def test_the_shaded_class_is_the_rarer(rare):
    assert f"rate of {rare} |" in drawn(fitted(range(4), [rare, "m", "m", "m"]).to_svg())


@pytest.mark.parametrize("labels", ["aaabab", "bbbaba"])
@pytest.mark.parametrize("max_depth", [0, 1, 9])
def test_text_contrasts_with_every_fill(labels, max_depth):
    svg = fitted(list("pqrstu"), list(labels), categorical_split="multiway").to_svg(max_depth=max_depth)
    for group, fill in zip(groups(svg), frames(svg, "fill"), strict=True):
        for text in group.iterfind("{*}text"):
            assert (luminance(fill) + 0.05) / (luminance(text.get("fill")) + 0.05) >= 4.5


def test_the_smallest_of_many_classes_share_a_line():
    y = np.repeat(list("abcdefg"), [1, 2, 3, 4, 20, 40, 30])
    root = groups(fitted([0] * 100, y).to_svg())[0]
    assert "f | 40.0% | g | 30.0% | e | 20.0% | 4 others | 10.0%" in said(root)
    assert "a (1), b (2), c (3), d (4), e (20), f (40), g (30)" in tooltip(root)


def test_a_long_label_keeps_its_rate():
    assert re.search(r"…[ |]+25\.0%", drawn(fitted([0] * 4, ["long name " * 30, "z", "z", "z"]).to_svg()))


def test_a_label_need_not_be_the_most_likely_class():
    model = loans()
    tree = describe_model(model)
    tree.predicted = [1, 1, 0]
    svg = to_svg(tree, None)
    assert "bad | 10.0% of rows (1,000) | bad | 27.0% | good | 73.0%" in said(groups(svg)[2])
    assert frames(svg, "fill") == frames(model.to_svg(), "fill")
    assert len(set(frames(svg, "stroke")[1:])) == 2
    assert "other than their most likely" in drawn(svg)
    assert "other than their most likely" not in drawn(model.to_svg())
    many = describe_model(fitted([0] * 100, np.repeat(list("abcdefg"), [1, 2, 3, 4, 20, 40, 30])))
    many.predicted = [0]
    assert "f | 40.0% | g | 30.0% | a | 1.0% | 4 others | 29.0%" in drawn(to_svg(many, None))


@pytest.mark.parametrize("estimator", [Tree, Regressor])
def test_a_node_without_rows_says_so(estimator):
    tree = describe_model(estimator().fit(pd.DataFrame({"x": [0, 0, 1]}), [0, 0, 1]))
    tree.rows = tree.weights = [2.0, 2.0, 0.0]
    svg = to_svg(tree, None)
    assert re.fullmatch(r"> 0\.5 \| 1 \| no rows reach it \| #2", said(groups(svg)[2]))
    assert [rect.get("fill") for rect in groups(svg)[2].iterfind("{*}rect")] == ["#FFFFFF"]
    assert [text.count("no rows reach it") for text in (to_dot(tree, None), to_html(tree, None))] == [1, 1]


@pytest.mark.parametrize(
    ("name", "values", "edge"),
    [
        ("income", [1_234_567, 1_234_568], "≤ 1,234,567.5"),
        ("paid", [-20_001, -20_000], "≤ -20,000.5"),
        ("income", [12_345.000_125, 12_345.000_375], " 12,345.00025"),
        ("income", [0, 2e22], "≤ 1e+22"),
        ("built", [2018, 2020], "≤ 2019"),
        ("customer_id", [100_000, 100_002], "≤ 100001"),
        ("customerID", [100_000, 100_002], "≤ 100001"),
        ("ZIP Code", [90_209, 90_211], "≤ 90210"),
        ("x", pd.Categorical([10_000, 20_000]), "in {10000}"),
        ("x", pd.Categorical(["12345", "23456"]), "in {12345}"),
    ],
)
def test_only_quantities_get_separators_and_no_digit_is_lost(name, values, edge):
    model = fitted(values, [100_000, 200_000], name)
    shown, label, *_ = said(groups(model.to_svg())[1]).split(" | ")
    assert shown.endswith(edge)
    assert label == "100000"
    assert edge in model.to_dot()
    assert edge.replace(",", "").replace("≤", "<=") in model.to_text()


def test_values_and_surrogates_get_separators():
    X = pd.DataFrame({"x": range(4), "pay 123456": [10_000, 20_000, 30_000, 40_000]})
    model = Regressor(missing="surrogate").fit(X, [1e6, 1e6, 3e6, 3e6])
    assert "value: 2,000,000" in drawn(model.to_svg())
    assert "value | 1,000,000 | 2,000,000 | 3,000,000" in drawn(model.to_svg())
    assert "pay 123456 > 25,000" in model.to_html()
    assert "value: 1000000" in model.to_text()


def test_a_name_breaks_after_an_underscore():
    assert "number_customer_ | service_calls?" in drawn(
        fitted([0, 1], [0, 1], "number_customer_service_calls").to_svg()
    )


@pytest.mark.parametrize(
    ("parameters", "on_picture", "in_tooltip"),
    [
        ({"missing": "separate"}, "or missing", "go to #2"),
        ({"missing": "surrogate"}, "if missing, by echo", "go by echo, or else to #2"),
        ({"missing": "fractional"}, "75% of missing", "go 25% to #1, 75% to #2"),
    ],
)
def test_a_missing_route_is_drawn_only_if_a_row_took_it(parameters, on_picture, in_tooltip):
    X, y = pd.DataFrame({"x": range(8), "echo": [0, 0, 1, 1, 1, 1, 1, 0]}), [0, 0, 1, 1, 1, 1, 1, 1]
    model = Tree(max_depth=1, **parameters).fit(X, y)
    svg = model.to_svg()
    assert not re.search("missing|surrogate", " ".join(map(said, groups(svg))))
    assert NOT_DRAWN in drawn(svg)
    note = f"No training row had a missing value here. One would {in_tooltip}."
    assert tooltip(groups(svg)[0]).endswith(note)
    assert note in model.to_html()
    assert any(note in each for each in graphviz_tooltips(model.to_dot()))

    svg = model.fit(pd.concat([X, pd.DataFrame({"x": [NAN], "echo": [0]})]), [*y, 1]).to_svg()
    assert on_picture in drawn(svg)
    assert "training row" not in svg


def test_each_split_has_its_own_answer():
    X = pd.DataFrame({"x": [0, 0, 0, 0, 1, 1, 1, NAN], "z": [0, 1, 1, 1, 0, 1, 1, 1]})
    svg = Tree().fit(X, list("abbbcccc")).to_svg()
    assert ["missing" in said(group) for group in groups(svg)] == [False, False, False, False, True]
    assert ["One would" in tooltip(group) for group in groups(svg)] == [False, True, False, False, False]


@pytest.mark.parametrize("missing", ["separate", "error"])
def test_a_multiway_split_without_missing_values(missing):
    root = groups(fitted(list("ppqr"), list("aabc"), categorical_split="multiway", missing=missing).to_svg())[
        0
    ]
    assert "other level: a" in said(root)
    assert tooltip(root).endswith("One would stop here.") == (missing == "separate")


@pytest.mark.parametrize("x", [[1, 2, NAN, NAN], ["p", "q", None, None]])
def test_known_against_missing_is_always_drawn(x):
    tree = describe_model(fitted(x, [0, 0, 1, 1]))
    tree.statistics.missing_seen = [False] * 3
    svg = to_svg(tree, None)
    assert {said(group).split(" | ")[0] for group in groups(svg)[1:]} == {"is not missing", "is missing"}
    assert NOT_DRAWN not in drawn(svg)


def test_graphviz_tooltips_keep_a_name_as_it_is():
    name = 'a\\N "b" &amp; <c>\\'
    assert f"{name} <= 0.5 or missing" in graphviz_tooltips(fitted([0, 1], [0, 1], name).to_dot())
