"""The parameters that the CART classifier and regressor share, and their pruning path."""

from typing import Any, ClassVar

import numpy as np

from . import _checks, _core
from ._input.schema import Array
from ._single_tree import SingleTree
from ._training import NUMBER_CRITERIA, Settings, TrainingData, make_folds, read_training_data

_MISSING_POLICIES = ("separate", "surrogate", "fractional", "error")


class PruningPath(dict[str, Array]):
    """`ccp_alphas`, `impurities` and `n_leaves`, as attributes or by key."""

    def __getattr__(self, name: str) -> Array:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Cart(SingleTree):
    _CRITERIA: ClassVar[dict[str, str]]

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float | str
    categorical_features: Any
    categorical_split: str
    missing: str
    max_surrogates: int
    cv: Any

    @property
    def ccp_alpha_(self) -> float:
        """The alpha that the tree was pruned with."""
        return self._fitted.record.ccp_alpha

    @property
    def cv_table_(self) -> dict[str, Array]:
        """For each tree on the pruning path: `alpha`, `n_leaves`, `cv_error` and `cv_se`."""
        table = self._fitted.record.cv_table
        if table is None:
            raise AttributeError("There is no cv_table_ unless ccp_alpha is 'cv' or '1se' in fit.")
        return {name: column.copy() for name, column in table.items()}

    def cost_complexity_pruning_path(self, X: object, y: object, sample_weight: object = None) -> PruningPath:
        """Every tree that some `ccp_alpha` gives on this data. The estimator is left as it was."""
        data, settings = self._prepare_growth(X, y, sample_weight)
        tree, _ = _core.fit(data.table, data.categorical, data.targets, settings)
        return PruningPath(zip(("ccp_alphas", "impurities", "n_leaves"), tree.pruning_path(), strict=True))

    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        alpha = self.ccp_alpha
        if not (isinstance(alpha, str) and alpha in ("cv", "1se")):
            alpha = _checks.amount("ccp_alpha", alpha, alternatives=", 'cv' or '1se'")
        data, settings = self._prepare_growth(X, y, sample_weight)
        if isinstance(alpha, float):
            return data, settings._replace(ccp_alpha=alpha) if alpha else settings
        folds = make_folds(self.cv, X, y, data.targets, 0 if self.random_state is None else settings.seed)
        return data, settings._replace(folds=folds, allows_one_error=alpha == "1se")

    def _prepare_growth(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        criterion = self._CRITERIA[_checks.choice("criterion", self.criterion, self._CRITERIA)]
        missing = _checks.choice("missing", self.missing, _MISSING_POLICIES)
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=criterion not in NUMBER_CRITERIA,
            class_weight=getattr(self, "class_weight", None),
            categorical_features=self.categorical_features,
            refuse_missing=missing == "error",
        )
        max_features = _checks.feature_count(self.max_features, data.schema.n_features)
        seed = _checks.seed(self.random_state)
        if seed is None:
            seed = np.random.randint(2**31 - 1) if max_features < data.schema.n_features else 0
        split = _checks.choice("categorical_split", self.categorical_split, ("subset", "multiway"))
        return data, Settings(
            criterion,
            missing,
            max_surrogates=_checks.count("max_surrogates", self.max_surrogates, 0),
            is_multiway=split == "multiway",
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
