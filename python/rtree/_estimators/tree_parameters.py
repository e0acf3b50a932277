"""The parameters of a CART tree's growth, which single trees and forests share."""

from typing import Any, ClassVar

from .. import _checks
from .._model.fitted import MISSING_POLICIES, Fitted
from .monotonic import read_constraints
from .settings import Settings
from .training_data import NUMBER_CRITERIA, TrainingData, check_counts, read_training_data


class TreeParameters:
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
    ordinal_features: Any
    categorical_split: str
    missing: str
    max_surrogates: int
    n_jobs: int | None

    def _criterion(self) -> str:
        return self._CRITERIA[_checks.choice("criterion", self.criterion, self._CRITERIA)]

    def _refuses_missing(self) -> bool:
        return _checks.choice("missing", self.missing, MISSING_POLICIES) == "error"

    def _read(
        self, X: object, y: object, sample_weight: object, class_weight: object, earlier: Fitted | None = None
    ) -> TrainingData:
        criterion = self._criterion()
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=criterion not in NUMBER_CRITERIA,
            class_weight=class_weight,
            cost_matrix=getattr(self, "cost_matrix", None),
            categorical_features=self.categorical_features,
            ordinal_features=self.ordinal_features,
            refuse_missing=self._refuses_missing(),
            balances_weights=self._BALANCES_WEIGHTS,
            earlier=earlier,
            n_jobs=_checks.job_count(self.n_jobs),
        )
        if criterion == "poisson":
            check_counts(data, "criterion='poisson'")
        return data

    def _settings(self, data: TrainingData) -> Settings:
        """Check the parameters and convert them for the core."""
        max_features = _checks.feature_count(self.max_features, data.schema.n_features)
        random_splitter = _checks.choice("splitter", self.splitter, ("best", "random")) == "random"
        seed = _checks.seed(self.random_state)
        if seed is None:
            seed = _checks.fresh_seed() if random_splitter or max_features < data.schema.n_features else 0
        split = _checks.choice("categorical_split", self.categorical_split, ("subset", "multiway"))
        return Settings(
            self._criterion(),
            self.missing,
            max_surrogates=_checks.count("max_surrogates", self.max_surrogates, 0),
            is_multiway=split == "multiway",
            random_splitter=random_splitter,
            monotonic=read_constraints(self.monotonic_cst, data),
            ordinal=data.orders,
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
