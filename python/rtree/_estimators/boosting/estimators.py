"""The boosted estimators, which `rtree.estimators` makes public."""

from collections.abc import Iterator, Mapping
from typing import Any

from ... import _checks
from ..._input.schema import Array
from ..base import Classifier, Regressor
from ..docstrings import documented
from ..trees import DecisionTreeClassifier
from .base import Boosting
from .parameters import Scoring
from .raw_scores import decisions, probabilities, staged_scores


@documented(like=DecisionTreeClassifier)
class HistGradientBoostingClassifier(Classifier, Boosting):
    """Second-order gradient boosting for classes.

    Parameters
    ----------
    loss : "log_loss"
        What the rounds lower.
    learning_rate : float
        What each tree's steps are multiplied by.
    max_iter : int
        The most rounds. Each grows a tree, or with more than two classes one for each.
    min_samples_leaf : int
        The fewest rows in a leaf.
    l2_regularization : float
        Added to a leaf's hessian, which shrinks its step.
    max_features : float
        The share of the columns that each node draws.
    warm_start : bool
        Whether `fit` keeps the rounds that there are, and adds more up to `max_iter`.
    early_stopping : "auto" or bool
        "auto" is on above 10,000 rows, or when `fit` is given `X_val`.
    scoring : "loss", None, a scorer's name or a callable
        What early stopping watches. None is accuracy or R squared.
    validation_fraction : float, int or None
        The share or number of rows that early stopping holds out. None watches the training rows.
    n_iter_no_change : int
        The fit stops after this many rounds without a gain.
    tol : float
        The least that counts as a gain.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight by that of its label.
    max_bins : int or None
        The most quantile bins of a numeric column, from 2 up. None tries every cut. Levels have no cap.
    interaction_cst : None, "pairwise", "no_interactions", or groups of column names or indices
        The columns on a path from the root stay within one group. Unlisted columns make one more.
    verbose : int
        Above 0, shows a progress bar.
    subsample : float
        The chance that a row takes part in a round.
    max_delta_step : "auto" or float
        The largest step of a leaf, before `learning_rate`. 0 is no limit. "auto" is 5 for losses on a log
        scale, and also shortens a round that would raise the training loss.
    min_child_weight : "auto" or float
        The least hessian in a branch, which is never below 0.001. Under "auto", log loss also shortens
        the step of a leaf whose hessian is that of a few rows or less.

    Examples
    --------
    >>> import rtree
    >>> X, y = [["rent"], ["own"], [None]] * 30, ["bad", "good", "bad"] * 30
    >>> model = rtree.HistGradientBoostingClassifier(max_iter=20).fit(X, y)
    >>> model.n_iter_, model.predict([["own"], [None]]).tolist()
    (20, ['good', 'bad'])
    """

    __module__ = "rtree.estimators"
    _LOSSES = ("log_loss",)

    class_weight: Mapping[Any, float] | str | None

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Scoring = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        subsample: float = 1.0,
        max_delta_step: float | str = "auto",
        min_child_weight: float | str = "auto",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        ordinal_features: Any = None,
        cost_matrix: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def decision_function(self, X: object) -> Array:
        """The raw scores: the second class's log odds, or with more classes a column for each."""
        return self._fitted.decision_function(X, _checks.job_count(self.n_jobs))

    def staged_decision_function(self, X: object) -> Iterator[Array]:
        """What `decision_function` gives after each round."""
        return map(decisions, staged_scores(self._fitted, X, _checks.job_count(self.n_jobs)))

    def staged_predict_proba(self, X: object) -> Iterator[Array]:
        """What `predict_proba` gives after each round."""
        fitted = self._fitted
        return (probabilities(fitted, s) for s in staged_scores(fitted, X, _checks.job_count(self.n_jobs)))


@documented(like=HistGradientBoostingClassifier)
class HistGradientBoostingRegressor(Regressor, Boosting):
    """Second-order gradient boosting for numbers.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "poisson", "gamma", "tweedie" or "quantile"
        What the rounds lower.
    quantile : float or None
        Between 0 and 1: what "quantile" predicts.
    tweedie_variance_power : float
        For "tweedie", between Poisson's 1 and gamma's 2.
    max_iter : int
        The most rounds, each of which grows a tree.

    Examples
    --------
    >>> import rtree
    >>> X, claims = [["young"], ["old"]] * 40, [4, 1, 2, 1] * 20
    >>> model = rtree.HistGradientBoostingRegressor(loss="poisson").fit(X, claims)
    >>> model.predict([["young"], ["old"]]).round(2).tolist()
    [3.0, 1.0]
    """

    __module__ = "rtree.estimators"
    _LOSSES = ("squared_error", "absolute_error", "poisson", "gamma", "tweedie", "quantile")

    quantile: float | None
    tweedie_variance_power: float

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        tweedie_variance_power: float = 1.5,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Scoring = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        subsample: float = 1.0,
        max_delta_step: float | str = "auto",
        min_child_weight: float | str = "auto",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        ordinal_features: Any = None,
    ) -> None:
        self._store_parameters(locals())
