"""Checks of single parameters. Each error names the parameter, its value and what is allowed."""

import math
from collections.abc import Callable, Collection
from importlib import import_module
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np

from ._input.messages import show

_LARGEST_COUNT = 2**31 - 1  # no table has more rows, so a larger limit means the same


def invalid(name: str, value: object, allowed: str) -> ValueError:
    return ValueError(f"{name} must be {allowed}, got {show(value)}.")


def is_integer(value: object) -> TypeGuard[int]:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def is_number(value: object) -> TypeGuard[float]:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return value
    raise invalid(name, value, "one of " + ", ".join(map(repr, allowed)))


def flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise invalid(name, value, "True or False")


def count(name: str, value: object, least: int, alternatives: str = "") -> int:
    if is_integer(value) and value >= least:
        return min(int(value), _LARGEST_COUNT)
    raise invalid(name, value, f"an integer of at least {least}{alternatives}")


def count_or_none(name: str, value: object, least: int) -> int | None:
    return None if value is None else count(name, value, least, " or None")


def number(name: str, value: object, is_allowed: Callable[[float], bool], allowed: str) -> float:
    if is_number(value) and is_allowed(value):
        return float(value)
    raise invalid(name, value, allowed)


def amount(name: str, value: object, most: float = math.inf, alternatives: str = "") -> float:
    bounds = "of at least 0" if most == math.inf else f"from 0 to {most}"
    return number(name, value, lambda x: 0 <= x <= most, f"a number {bounds}{alternatives}")


def is_share(value: object) -> TypeGuard[float]:
    return not is_integer(value) and is_number(value) and 0 < value <= 1


def row_limit(name: str, value: object, least: int) -> tuple[float, bool]:
    """A limit such as `min_samples_leaf`, and whether it is a share of the rows rather than a count."""
    if is_share(value):
        return float(value), True
    return count(name, value, least, ", or a share of the rows above 0.0 and up to 1.0"), False


def feature_count(value: object, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(1, math.isqrt(n_features) if value == "sqrt" else n_features.bit_length() - 1)
    if is_share(value):
        return max(1, int(value * n_features))
    others = ", a share of the columns above 0.0 and up to 1.0, 'sqrt', 'log2' or None"
    return min(count("max_features", value, 1, others), n_features)


def job_count(value: object) -> int | None:
    if value is None:
        return None
    if is_integer(value) and value != 0:
        return max(-_LARGEST_COUNT, min(int(value), _LARGEST_COUNT))
    raise invalid("n_jobs", value, "None, a number of threads, or -1 for every core")


def seed(value: Any) -> int | None:
    """`random_state` as an integer seed. A RandomState is asked for one."""
    if value is None:
        return None
    if is_integer(value) and 0 <= value < 2**32:
        return int(value)
    if isinstance(value, np.random.RandomState):
        return int(value.randint(2**31 - 1))
    raise invalid("random_state", value, "None, an integer from 0 to 2**32 - 1, or a numpy RandomState")


def fresh_seed() -> int:
    """From numpy's global generator, as in scikit-learn, so that `np.random.seed` fixes it."""
    return int(np.random.randint(2**31 - 1))


def optional_import(module: str, advice: str) -> Any:
    """A module of an optional dependency. If it is absent, the ImportError gives the advice."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(advice) from error
