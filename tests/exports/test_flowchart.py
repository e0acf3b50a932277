"""The flowchart as SVG, DOT and HTML, and in a notebook."""

import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rtree
from awkward import LEVELS, NAMES, chain_case, credit, random_case
from engines import chromium_report, need_module, need_program

Tree = rtree.DecisionTreeClassifier


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def node_ids(svg):
    return [int(text[1:]) for text in texts(svg) if re.fullmatch(r"#\d+", text)]


def graphviz(dot):
    done = subprocess.run([need_program("dot"), "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not done.stderr
    return done.stdout.decode()


def awkward_model():
    """Each name is split on, and each level is a branch or a label."""
    X = pd.DataFrame(np.eye(len(NAMES) + 1)[:, 1:], columns=NAMES)
    return Tree().fit(X, LEVELS[: len(X)])


def wide_model(**parameters):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"Wide MMM name " * 9: [f"WWW level 日本 {code}" for code in rng.integers(60, size=900)]}
    )
    return Tree(**parameters).fit(
        X, [f"Class with a long name {code}" for code in rng.integers(12, size=900)]
    )


def test_it_shows_names_conditions_counts_and_weights(tmp_path):
    model = Tree(class_weight="balanced").fit(pd.DataFrame({"Age": range(10)}), ["old"] * 9 + ["young"])
    svg = model.to_svg(tmp_path / "tree.svg")
    assert {"Age?", "≤ 8.5", "> 8.5", "old", "young", "90.0% of rows (9)", "50.0% of weight (5)"} <= set(
        texts(svg)
    )
    assert (tmp_path / "tree.svg").read_text(encoding="utf-8") == svg


def test_bars_are_as_long_as_the_shares():
    root = ElementTree.fromstring(Tree().fit([[0], [0], [0], [1]], [0, 0, 0, 1]).to_svg()).find("{*}g")
    _, track, first, second, *_ = (float(rect.get("width")) for rect in root.iterfind("{*}rect"))
    assert (first / track, second / track) == pytest.approx((0.75, 0.25), abs=0.01)


@pytest.mark.parametrize(
    ("parameters", "route"),
    [
        ({"missing": "separate"}, "or missing"),
        ({"missing": "surrogate"}, "if missing, by Age"),
        ({"missing": "fractional"}, "% of missing"),
        ({"categorical_split": "multiway"}, "other level: good"),
    ],
)
def test_every_route_is_shown(parameters, route):
    X, y, _ = credit()
    model = Tree(max_depth=2, **parameters).fit(X, y)
    assert route in "\n".join(texts(model.to_svg()))
    assert route in "\n".join(texts(graphviz(model.to_dot())))


def test_a_big_tree_is_cut_with_a_note():
    X, y, _ = credit()
    model = Tree().fit(X, y)
    total = model.tree_.node_count
    for svg in (model.to_svg(), model.to_svg(max_depth=2), model.to_svg(max_depth=0)):
        hidden = total - len(node_ids(svg))
        assert hidden > 0
        assert f"{hidden} of {total} nodes are hidden" in " ".join(texts(svg))
        assert sum(map(int, re.findall(r"(\d+) nodes not shown", svg))) == hidden
    assert len(node_ids(model.to_svg(max_depth=2))) == 7
    assert node_ids(model.to_svg(max_depth=model.get_depth())) == list(range(total))


def test_wide_splits_and_long_lists_are_shortened():
    multiway = wide_model(categorical_split="multiway")
    assert "37 more branches" in texts(multiway.to_svg())
    assert "37 more branches" in texts(graphviz(multiway.to_dot()))
    assert len(node_ids(multiway.to_svg(max_depth=1))) == 61
    stump = wide_model(max_depth=1)
    fewer = min(stump.to_dict()["nodes"][0]["rule"]["levels"], key=len)
    assert f"({len(fewer)} levels)" in texts(stump.to_svg())
    assert ", ".join(fewer) in stump.to_svg()


@pytest.mark.parametrize(
    "render", [lambda m: m.to_svg(max_depth=99), lambda m: graphviz(m.to_dot(max_depth=99))]
)
def test_names_and_labels_stay_text(render):
    shown = texts(render(awkward_model()))
    assert {name.replace("\n", "\\n") + "?" for name in NAMES} <= set(shown)
    assert {"it's", 'say "hi"', "back\\slash", "<b>&", "日本", "'new\\nline'"} <= set(shown)


def test_characters_that_xml_forbids_are_escaped():
    model = Tree().fit([{"a\0\ud800": "\x1b"}, {"a\0\ud800": "b"}], ["\uffff", "y"])
    assert {"a\\x00\\ud800?", "in {'\\x1b'}", "'\\uffff'"} <= set(texts(model.to_svg()))


def test_nothing_overlaps_or_is_clipped_in_a_browser(tmp_path):
    X, y, risk = credit()
    models = [Tree(max_depth=1), Tree(max_depth=4, class_weight="balanced"), rtree.C45Classifier()]
    models = [model.fit(X, y) for model in models]
    models += [rtree.DecisionTreeRegressor(missing="surrogate").fit(X, risk), awkward_model()]
    models += [wide_model(), wide_model(categorical_split="multiway")]
    models += [random_case(setting, 3, True).model for setting in ("classes surrogate multiway", "C4.5")]
    pictures = "".join(model.to_svg() for model in models)
    widest = pictures.replace("Helvetica, Arial", "DejaVu Sans")
    script = """
        const apart = (a, b) =>
            a.right <= b.left || b.right <= a.left || a.bottom <= b.top + 1 || b.bottom <= a.top + 1;
        const within = (a, b) =>
            a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
        const faults = [];
        let count = 0;
        for (const svg of document.querySelectorAll("svg")) {
            const parts = [...svg.querySelectorAll("text, rect[rx]")]
                .map((e) => [e, e.getBoundingClientRect()]);
            count += parts.length;
            parts.forEach(([element, box], position) => {
                if (!within(box, svg.getBoundingClientRect())) faults.push(element.outerHTML);
                for (const [other, earlier] of parts.slice(0, position)) {
                    const isOwnCard = other.tagName === "rect" && other.parentNode === element.parentNode;
                    if (!(isOwnCard ? within : apart)(box, earlier)) faults.push(element.outerHTML);
                }
            });
        }
        return [faults, count];
    """
    faults, count = chromium_report(
        f"<!DOCTYPE html><meta charset=utf-8>{pictures}{widest}", script, tmp_path
    )
    assert faults == []
    assert count > 2000


CLICKING = """
    const click = (selector) => {
        const target = document.querySelector(selector);
        target.scrollIntoView({ block: "center", inline: "center" });
        const box = target.getBoundingClientRect();
        document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2).click();
    };
    const visible = () => [...document.querySelectorAll(".node")].filter((node) => node.offsetParent);
    const ids = () => visible().map((node) => Number(node.id.slice(5)));
    const openAll = () => {
        for (let n = 0; n < 1000 && document.querySelector("[aria-expanded=false]"); n++) {
            click("[aria-expanded=false]");
        }
    };
"""


def test_the_page_folds_and_shows_details(tmp_path):
    X, y, _ = credit()
    model = Tree(max_depth=5, missing="surrogate").fit(X, y)
    nodes, page = model.to_dict()["nodes"], model.to_html(tmp_path / "tree.html")
    script = """
        const report = { start: ids() };
        click("#node-0 > .fold");
        report.folded = ids();
        click("#node-0 > .fold");
        report.unfolded = ids();
        openAll();
        report.all = ids();
        report.details = report.all.map((id) => (click(`#node-${id} > .card`), details.innerText));
        return report;
    """
    report = chromium_report(page, CLICKING + script, tmp_path)
    assert report["folded"] == [0]
    assert report["unfolded"] == report["start"] != report["all"]
    assert report["all"] == list(range(len(nodes)))
    for node, details in zip(nodes, report["details"], strict=True):
        assert details.startswith(f"#{node['id']} ")
        assert re.search(rf"Rows\s+{node['rows']}\n", details)
        surrogates = node.get("missing", {}).get("surrogates", [])
        assert re.findall(r"agrees on .*\n(\w+)", details) == [each["feature"] for each in surrogates]
    assert "agrees on" in report["details"][0]
    assert not re.search(r"https?:|\b(src|href)=", page)
    assert (tmp_path / "tree.html").read_text(encoding="utf-8") == page


def test_names_stay_text_on_the_page(tmp_path):
    script = 'openAll(); return [...document.querySelectorAll(".card b")].map((title) => title.textContent);'
    titles = chromium_report(awkward_model().to_html(), CLICKING + script, tmp_path)
    assert {name.replace("\n", "\\n") + "?" for name in NAMES} | {"<b>&"} <= set(titles)


def test_a_tree_of_5000_levels(tmp_path):
    model = chain_case(5000).model
    assert len(node_ids(model.to_svg())) == 13
    assert len(node_ids(model.to_svg(max_depth=5000))) == 10001
    assert model.to_dot(max_depth=5000).count(" -> ") == 10000
    assert chromium_report(model.to_html(), CLICKING + "return [ids().length, cards.length];", tmp_path) == [
        7,
        10001,
    ]


def test_a_notebook_shows_the_flowchart_of_a_fitted_tree():
    formatter = need_module("IPython.core.formatters").DisplayFormatter()
    model = Tree().fit([[0], [1]], [0, 1])
    shown, _ = formatter.format(model)
    assert shown["image/svg+xml"] == model.to_svg()
    assert model.to_svg() in shown["text/html"]
    assert model._repr_html_() == shown["text/html"]
    unfitted, _ = formatter.format(Tree())
    assert "image/svg+xml" not in unfitted
    assert unfitted["text/plain"] == "DecisionTreeClassifier()"
    with need_module("sklearn").config_context(display="text"):
        assert list(formatter.format(model)[0]) == ["text/plain"]


EXPORTS = ["to_text", "to_rules", "to_dict", "to_svg", "to_html", "to_dot", "to_sql", "to_python", "to_onnx"]


@pytest.mark.parametrize("method", EXPORTS)
def test_an_export_needs_a_fitted_tree(method):
    with pytest.raises(rtree.NotFittedError):
        getattr(Tree(), method)()


@pytest.mark.parametrize("method", EXPORTS)
def test_several_targets_are_refused(method):
    model = Tree().fit([[0], [1]], [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="several targets"):
        getattr(model, method)()
    assert "image/svg+xml" not in model._repr_mimebundle_()


def test_bad_arguments():
    model = Tree().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="max_depth must be an integer of at least 0 or None, got -1"):
        model.to_svg(max_depth=-1)
    with pytest.raises(TypeError, match="path must be a file name or None, got 3"):
        model.to_svg(3)


@pytest.mark.parametrize("letter", ["w", "&", "\\", "日"])
@pytest.mark.parametrize("split", ["subset", "multiway"])
def test_graphviz_takes_very_long_names_levels_and_labels(split, letter):
    long = [f"{code}{letter * 17_000}." for code in range(9)]
    X = pd.DataFrame({long[0]: long * 2, long[1]: long * 2})
    model = Tree(categorical_split=split, missing="surrogate").fit(X, long * 2)
    shown = texts(graphviz(model.to_dot()))
    assert max(map(len, shown)) < 300
    assert sum(text.endswith("…") for text in shown) > 9
