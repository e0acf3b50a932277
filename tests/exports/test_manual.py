"""The examples in docs/exports.md."""

import re
from pathlib import Path

from engines import need_module


def test_the_examples_run(tmp_path, monkeypatch):
    for name in ("onnx", "onnxruntime"):
        need_module(name)
    need_module("matplotlib").use("Agg")
    page = (Path(__file__).parents[2] / "docs" / "exports.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, namespace)
    need_module("matplotlib.pyplot").close("all")
    assert namespace["model"].to_text().startswith(re.search(r"```text\n(.*?)\.\.\.", page, re.DOTALL)[1])
    assert {path.name for path in tmp_path.iterdir()} >= {"credit.svg", "credit.html", "credit.onnx"}
