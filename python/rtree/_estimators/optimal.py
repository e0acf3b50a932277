"""The estimators that search for the best tree of a small depth, and prove it."""

import math
from time import monotonic
from typing import Any, ClassVar, Self

from .. import _checks, _core
from .._input.class_weights import ClassWeight
from .._model.fitted import Fitted
from .._warnings import TimeLimitWarning, warn
from .base import Regressor
from .docstrings import documented
from .progress import gap_bar
from .settings import Settings
from .single_tree import SingleTree, TreeClassifier
from .training_data import TrainingData, read_training_data
from .trees import DecisionTreeClassifier

MOST_DEPTH = 20


class OptimalTree(SingleTree):
    # The impurity of each criterion, by which the first tree is grown and every node is described.
    _IMPURITIES: ClassVar[dict[str, str]]

    max_depth: int
    criterion: str
    ccp_alpha: float
    min_samples_leaf: float
    time_limit: float | None
    categorical_features: Any
    ordinal_features: Any
    verbose: int

    def fit(self, X: object, y: object, sample_weight: object = None, check_input: bool = True) -> Self:
        """Search for the best tree, until that is proved or `time_limit` runs out."""
        started, handle_unknown, limit = monotonic(), self._unknown_policy(), self.time_limit
        if limit is not None:
            limit = _checks.number("time_limit", limit, lambda x: x > 0, "seconds above 0, or None")
        data, settings = self._prepare(X, y, sample_weight)
        with gap_bar(self.verbose) as report:
            seconds = None if limit is None or math.isinf(limit) else started + limit - monotonic()
            tree, *proof = _core.fit_optimal(
                data.inputs, settings, self.criterion == "error", seconds, report
            )
            objective, bound, is_optimal = proof
            if report is not None:
                report(objective, bound)
        if not is_optimal:
            warn(
                f"The search reached time_limit={limit:g} with an objective of {objective:.6g}, and a lower "
                f"bound of {bound:.6g}. For a proof, raise time_limit or lower max_depth.",
                TimeLimitWarning,
            )
        record = self._new_record(data, settings, handle_unknown)._replace(
            proof=(objective, bound, bool(is_optimal))
        )
        self._state = Fitted([tree], data.schema, data.target_classes, record)
        return self

    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=isinstance(self, TreeClassifier),
            class_weight=getattr(self, "class_weight", None),
            cost_matrix=getattr(self, "cost_matrix", None),
            categorical_features=self.categorical_features,
            ordinal_features=self.ordinal_features,
            one_target=self._own_class().__name__,
            n_jobs=_checks.job_count(self.n_jobs),
        )
        return data, self._settings(data)

    def _settings(self, data: TrainingData) -> Settings:
        if not (_checks.is_integer(self.max_depth) and 1 <= self.max_depth <= MOST_DEPTH):
            raise _checks.invalid("max_depth", self.max_depth, f"an integer from 1 to {MOST_DEPTH}")
        return Settings(
            self._IMPURITIES[_checks.choice("criterion", self.criterion, self._IMPURITIES)],
            ordinal=data.orders,
            max_depth=int(self.max_depth),
            min_samples_leaf=_checks.row_limit("min_samples_leaf", self.min_samples_leaf, 1),
            ccp_alpha=_checks.amount("ccp_alpha", self.ccp_alpha),
            costs=data.costs,
            n_jobs=_checks.job_count(self.n_jobs),
        )

    @property
    def _proof(self) -> tuple[float, float, bool]:
        proof = self._fitted.record.proof
        assert proof is not None
        return proof

    @property
    def objective_(self) -> float:
        """The weighted mean training loss of the tree that `fit` gave, plus `ccp_alpha` for each leaf."""
        return self._proof[0]

    @property
    def lower_bound_(self) -> float:
        """No tree of candidate splits has a lower objective."""
        return self._proof[1]

    @property
    def is_optimal_(self) -> bool:
        """Whether the search finished, so that `lower_bound_` equals `objective_`."""
        return self._proof[2]


@documented(like=DecisionTreeClassifier)
class OptimalTreeClassifier(TreeClassifier, OptimalTree):
    """The tree for classes with the least training loss, among those of a small depth.

    Parameters
    ----------
    max_depth : int
        Each further depth multiplies the time by tens or hundreds.
    criterion : "error" or "gini"
        The loss: the share of wrong labels, or their cost under `cost_matrix`; or the Gini impurity.
    ccp_alpha : float
        What each leaf adds to the objective.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or their share.
    time_limit : float or None
        The seconds after which `fit` keeps the best tree so far, with a `TimeLimitWarning`.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight by that of its label.
    verbose : int or bool
        Whether to show the objective and the lower bound as they close.

    Examples
    --------
    >>> import rtree
    >>> model = rtree.OptimalTreeClassifier(max_depth=2).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    >>> model.objective_, model.is_optimal_
    (0.0, True)
    """

    __module__ = "rtree.estimators"
    _IMPURITIES: ClassVar = {"error": "gini", "gini": "gini"}

    class_weight: ClassWeight
    cost_matrix: Any

    def __init__(
        self,
        *,
        max_depth: int = 3,
        criterion: str = "error",
        ccp_alpha: float = 0.0,
        min_samples_leaf: float = 1,
        time_limit: float | None = 60.0,
        class_weight: ClassWeight = None,
        cost_matrix: Any = None,
        categorical_features: Any = "from_dtype",
        ordinal_features: Any = None,
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn expects a class of tiny weight never to be predicted. Without `ccp_alpha`, the
        # optimum still gives it the regions that hold no other, as a full CART tree does.
        tags.classifier_tags.poor_score = True
        return tags


@documented(like=OptimalTreeClassifier)
class OptimalTreeRegressor(Regressor, OptimalTree):
    """The tree for numbers with the least squared error in training, among those of a small depth.

    Parameters
    ----------
    criterion : "squared_error"
        The loss.

    Examples
    --------
    >>> import rtree
    >>> rtree.OptimalTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [1, 2, 8, 9]).objective_
    0.25
    """

    __module__ = "rtree.estimators"
    _IMPURITIES: ClassVar = {"squared_error": "squared_error"}

    def __init__(
        self,
        *,
        max_depth: int = 3,
        criterion: str = "squared_error",
        ccp_alpha: float = 0.0,
        min_samples_leaf: float = 1,
        time_limit: float | None = 60.0,
        categorical_features: Any = "from_dtype",
        ordinal_features: Any = None,
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())
