"""The checked parameters, as the core reads them. Dask workers import this, without scikit-learn."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from .._input.costs import Costs
from .._input.schema import Array

Fold: TypeAlias = tuple[Array, Array]  # the rows to train on, and those held out


class ForcedSplit(NamedTuple):
    """With neither `threshold` nor `is_second`, the column's best split."""

    feature: int
    threshold: float | None
    is_second: list[bool] | None  # for each level, whether it takes the second branch
    children: list[int | None]  # positions among the forced splits
    name: str  # for errors


class Settings(NamedTuple):
    """The grower's settings. The defaults grow a whole CART tree."""

    criterion: str
    missing: str = "separate"
    max_surrogates: int = 0
    is_multiway: bool = False
    random_splitter: bool = False  # splitter="random"
    monotonic: Sequence[int] = ()
    interactions: int | list[list[int]] | None = None  # the most columns on a path, or their groups
    ordinal: Sequence[tuple[int, Sequence[int]]] = ()  # each such column, with its codes in order
    forced: Sequence[ForcedSplit] = ()  # the root's first
    max_depth: int | None = None
    min_samples_split: tuple[float, bool] = (2, False)
    min_samples_leaf: tuple[float, bool] = (1, False)
    min_weight_fraction_leaf: float = 0.0
    max_features: int | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    min_gain: float = 0.0
    seed: int = 0
    ccp_alpha: float = 0.0
    folds: Sequence[Fold] = ()  # if there are any, cross-validation chooses ccp_alpha
    uses_1se_rule: bool = False  # the one-standard-error rule
    uses_brier: bool = False  # whether the folds are scored by the Brier score, and not by their labels
    costs: Costs | None = None
    pessimism: tuple[float, float, bool] | None = None  # C4.5's confidence, its z-score, and subtree raising
    n_jobs: int | None = None
