"""Prints each declared dependency, and each extra's, pinned at its lower bound."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    name, bound = re.sub(r"\[.*\]", "", requirement).split(">=")
    print(f"{name}=={bound}")
