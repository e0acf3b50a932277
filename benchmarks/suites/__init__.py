"""The suites. To add one, write a module here that satisfies `Suite` and add its name to `_NAMES`."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Protocol, cast

from ..options import Options
from ..workloads import Workload

_NAMES = [
    "everyday",
    "losses",
    "levels",
    "fit",
    "variants",
    "predict",
    "memory",
    "scaling",
    "table",
    "policies",
    "serving",
    "imported",
    "loading",
    "explaining",
    "optimal",
    "pruning",
    "options",
    "forest",
    "boosting",
    "cluster",
]


class Suite(Protocol):
    WORKLOADS: Sequence[Callable[[], Workload]]
    """Loaders, from `workloads` or the suite's own. `--only` selects them by function name."""

    def run(self, workloads: Sequence[Workload], options: Options) -> Iterator[str]:
        """Measure the selected workloads, of which there is at least one, and yield blocks of Markdown."""


SUITES = {name: cast(Suite, import_module(f".{name}", __name__)) for name in _NAMES}
