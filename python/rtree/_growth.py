"""The parameters of a CART tree's growth, which single trees and forests share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from . import _checks
from ._input.messages import did_you_mean
from ._training import NUMBER_CRITERIA, Settings, TrainingData, read_training_data

_MISSING_POLICIES = ("separate", "surrogate", "fractional", "error")


class Growth:
    _CRITERIA: ClassVar[dict[str, str]]
    # What class_weight="balanced" evens out. In scikit-learn it is weights for forests, and rows for trees.
    _BALANCES_WEIGHTS: ClassVar[bool] = True

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    monotonic_cst: Any
    categorical_features: Any
    categorical_split: str
    missing: str
    max_surrogates: int
    n_jobs: int | None

    def _read(self, X: object, y: object, sample_weight: object, class_weight: object) -> TrainingData:
        criterion = self._CRITERIA[_checks.choice("criterion", self.criterion, self._CRITERIA)]
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=criterion not in NUMBER_CRITERIA,
            class_weight=class_weight,
            categorical_features=self.categorical_features,
            refuse_missing=_checks.choice("missing", self.missing, _MISSING_POLICIES) == "error",
            balances_weights=self._BALANCES_WEIGHTS,
        )
        if criterion == "poisson":
            check_counts(data, "criterion='poisson'")
        return data

    def _settings(self, data: TrainingData) -> Settings:
        """For data that `_read` gave."""
        max_features = _checks.feature_count(self.max_features, data.schema.n_features)
        draws_splits = _checks.choice("splitter", self.splitter, ("best", "random")) == "random"
        seed = _checks.seed(self.random_state)
        if seed is None:
            seed = _checks.fresh_seed() if draws_splits or max_features < data.schema.n_features else 0
        split = _checks.choice("categorical_split", self.categorical_split, ("subset", "multiway"))
        return Settings(
            self._CRITERIA[self.criterion],
            self.missing,
            max_surrogates=_checks.count("max_surrogates", self.max_surrogates, 0),
            is_multiway=split == "multiway",
            draws_splits=draws_splits,
            monotonic=read_constraints(self.monotonic_cst, data),
            max_depth=_checks.count_or_none("max_depth", self.max_depth, 1),
            min_samples_split=_checks.row_limit("min_samples_split", self.min_samples_split, 2),
            min_samples_leaf=_checks.row_limit("min_samples_leaf", self.min_samples_leaf, 1),
            min_weight_fraction_leaf=_checks.amount(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5
            ),
            max_features=max_features,
            max_leaf_nodes=_checks.count_or_none("max_leaf_nodes", self.max_leaf_nodes, 2),
            min_impurity_decrease=_checks.amount("min_impurity_decrease", self.min_impurity_decrease),
            seed=seed,
            n_jobs=_checks.job_count(self.n_jobs),
        )


def check_counts(data: TrainingData, setting: str) -> None:
    """Poisson needs targets that could be counts, and a mean above zero."""
    labels, _, weights = data.targets
    if labels.min() < 0:
        raise ValueError(
            f"Some value(s) of y are negative, which {setting} does not allow for Poisson counts: "
            f"{labels[labels < 0][0]} in row {np.nonzero(labels < 0)[0][0]}."
        )
    if not (labels if weights is None else labels[weights > 0]).any(axis=0).all():
        raise ValueError(
            f"Sum of y is not positive, which {setting} needs for the Poisson mean of every target."
        )


def read_constraints(monotonic_cst: Any, data: TrainingData) -> list[int]:
    """-1, 0 or 1 for each column, or nothing if there are no constraints."""
    if monotonic_cst is None:
        return []
    schema, (labels, n_classes, _) = data.schema, data.targets
    if labels.ndim > 1 or n_classes > 2:
        kind = "multiple outputs" if labels.ndim > 1 else "multiclass classification"
        raise ValueError(f"Monotonicity constraints are not supported with {kind}. Set monotonic_cst=None.")
    names = [schema.name(index) for index in range(schema.n_features)]
    directions = monotonic_cst
    if isinstance(monotonic_cst, Mapping):
        for name in monotonic_cst.keys() - set(names):
            raise ValueError(
                f"monotonic_cst names {name!r}, which is not a column of X.{did_you_mean(name, names)}"
            )
        directions = [monotonic_cst.get(name, 0) for name in names]
    directions = np.asarray(directions, object)
    if directions.ndim != 1 or not all(_checks.is_number(each) and each in (-1, 0, 1) for each in directions):
        allowed = "None or an array-like of -1, 0 or 1, or a dict of those by column name"
        raise _checks.refusal("monotonic_cst", monotonic_cst, allowed)
    if len(directions) != len(names):
        raise ValueError(
            f"monotonic_cst has shape {len(directions)} but the input data X has {len(names)} features."
        )
    for index in data.categorical:
        if directions[index]:
            raise ValueError(
                f"Categorical features cannot have monotonic constraints, but monotonic_cst is "
                f"{directions[index]} for {names[index]!r}. Set it to 0, or give the column as numbers."
            )
    return list(map(int, directions)) if directions.any() else []
