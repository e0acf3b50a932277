"""The cores that a run may use, and the heading that says where it ran."""

import os
import platform
import re
from importlib import import_module, metadata
from pathlib import Path

from .options import Options

CORES = 2


def pin_cores() -> None:
    """Confine later threads and child processes to the same cores, where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


def describe(options: Options) -> str:
    modules = {"NumPy": "numpy"}
    if options.peers:
        modules |= {"scikit-learn": "sklearn", "XGBoost": "xgboost", "LightGBM": "lightgbm"}
    versions = ", ".join(f"{name} {import_module(module).__version__}" for name, module in modules.items())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else CORES
    return (
        f"{_cpu()}, {cores} of {os.cpu_count()} cores, {platform.system()}. "
        f"Python {platform.python_version()}, rtree {_our_version()}, {versions}.\n\n"
        "Times are medians over the calls shown, with the contenders interleaved. A held-out score is "
        "accuracy or R² on unseen rows; for a table with no test set it comes from a second fit, on 80%."
    )


def _our_version() -> str:
    try:
        return metadata.version("rtree-learn")
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"^model name\s*: (.+)$", info.read_text(), re.MULTILINE) if info.exists() else None
    return match[1] if match else platform.processor() or platform.machine()
