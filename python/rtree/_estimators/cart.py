"""What the CART classifier and regressor share: forced splits, and pruning by cost and complexity."""

from copy import deepcopy
from typing import Any, Self

from .. import _checks, _core
from .._input.schema import Array
from .._model.fitted import PRUNING_METRICS
from .cv_folds import checked_cv, make_folds
from .forced_splits import read_forced_splits, read_split
from .greedy_tree import GreedyTree
from .settings import Settings
from .training_data import TrainingData
from .tree_parameters import TreeParameters


class PruningPath(dict[str, Array]):
    """`ccp_alphas`, `impurities` and `n_leaves`, as attributes or by key."""

    __module__ = "rtree._cart"

    def __getattr__(self, name: str) -> Array:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Cart(TreeParameters, GreedyTree):
    _BALANCES_WEIGHTS = False

    ccp_alpha: float | str
    cv: Any
    forced_splits: Any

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
        # The RandomState is copied, so that the next fit draws the same seed and gives a tree on this path.
        twin = self._copy_with(random_state=deepcopy(self.random_state))
        data, settings = twin._prepare_growth(X, y, sample_weight)
        columns = _core.pruning_path(data.inputs, settings)
        return PruningPath(zip(("ccp_alphas", "impurities", "n_leaves"), columns, strict=True))

    def resplit(
        self,
        X: object,
        y: object,
        node: int,
        feature: str | int,
        *,
        threshold: object = None,
        levels: object = None,
        sample_weight: object = None,
    ) -> Self:
        """A copy with this split at `node`, grown afresh below it, and all statistics from these rows.

        `levels` lists the first branch of a subset. With neither it nor `threshold`, the column's best split
        is taken.
        """
        fitted, node = self._fitted, self._node_id("node", node)
        split = read_split(fitted.schema, feature, threshold, levels, "resplit")
        data, settings = self._prepare_search(X, y, sample_weight)
        settings = settings._replace(forced=[split], ccp_alpha=fitted.record.ccp_alpha)
        tree = _core.resplit(fitted.tree, node, data.inputs, settings)
        return self._edited(tree, data, settings, is_refitted=False)

    def _pruning(self) -> tuple[float | str, Any, str]:
        """`ccp_alpha`, `cv` and `cv_metric`, checked."""
        alpha, cv = self.ccp_alpha, checked_cv(self.cv)
        if not (isinstance(alpha, str) and alpha in ("cv", "1se")):
            alpha = _checks.amount("ccp_alpha", alpha, alternatives=", 'cv' or '1se'")
        return alpha, cv, _checks.choice("cv_metric", getattr(self, "cv_metric", "error"), PRUNING_METRICS)

    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        alpha, cv, metric = self._pruning()
        data, settings = self._prepare_growth(X, y, sample_weight)
        if isinstance(alpha, float):
            return data, settings._replace(ccp_alpha=alpha) if alpha else settings
        folds = make_folds(cv, X, y, data.targets, 0 if self.random_state is None else settings.seed)
        return data, settings._replace(
            folds=folds, uses_1se_rule=alpha == "1se", uses_brier=metric == "brier", costs=data.costs
        )

    def _prepare_growth(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        data = self._read(X, y, sample_weight, getattr(self, "class_weight", None))
        return data, self._growth_settings(data)

    def _growth_settings(self, data: TrainingData) -> Settings:
        return self._settings(data)._replace(forced=read_forced_splits(self.forced_splits, data.schema))
