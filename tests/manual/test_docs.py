"""The README and the pages under docs/: their examples run, and their links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from engines import need_module

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^):\s]+)\)", BLOCK.sub("", PAGES[page])):
        file, _, anchor = target.partition("#")
        yield ((ROOT / page).parent / file).resolve() if file else (ROOT / page).resolve(), anchor


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    """A text block straight after an example is the start of what it prints."""
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    text, namespace, end = PAGES[page], {}, 0
    for block in BLOCK.finditer(text):
        language, source = block.groups()
        if language == "python":
            for module in re.findall(r"^import (onnxruntime|shap)$", source, re.MULTILINE):
                need_module(module)
            capsys.readouterr()
            padding = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback has the page's lines
            exec(compile(padding + source, ROOT / page, "exec"), namespace)
            end = block.end()
        elif language == "text" and not text[end : block.start()].strip():
            assert capsys.readouterr().out.startswith(source.removesuffix("...\n"))
    plt.close("all")
    assert end, "no example was found"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert {path for path, _ in links("README.md")} >= set(ROOT.resolve().glob("docs/*.md"))
