"""The random forests and their parameters. Their public home is `rtree.estimators`."""

from typing import Any

from ..._input.class_weights import ClassWeight
from ..._input.schema import Array
from ..base import Classifier, Regressor
from ..docstrings import documented
from ..training_data import CLASS_CRITERIA, NUMBER_CRITERIA
from ..trees import DecisionTreeClassifier, DecisionTreeRegressor
from .base import Forest
from .out_of_bag import Metric


@documented(like=DecisionTreeClassifier)
class RandomForestClassifier(Classifier, Forest):
    """Exact CART trees on bootstrap samples, whose class probabilities are averaged.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree draws its rows, with replacement and in proportion to their weights.
    max_samples : int, float or None
        How many it draws: a number, a share of the total weight, or as many as there are rows.
    oob_score : bool or function of (y_true, y_pred)
        Whether to score each row by the trees that did not draw it. A function replaces the accuracy, and
        is given classes as their positions in `classes_`.
    warm_start : bool
        Whether `fit` keeps the trees that there are and adds the rest. New rows may bring new levels, but no
        new column or class.
    class_weight : dict, list of dicts, "balanced", "balanced_subsample" or None
        Multiplies the rows' weights. "balanced_subsample" evens out the classes of each tree's own sample.
    verbose : int
        Above 0, `fit` shows a progress bar, which needs tqdm.
    random_state : int, RandomState or None
        Tree i depends only on the data, this seed and i. None draws a seed.
    ccp_alpha : number
        The price of a leaf in each tree's cost-complexity pruning.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[income] for income in range(40)], ["bad"] * 20 + ["good"] * 20
    >>> forest = rtree.RandomForestClassifier(10, random_state=0).fit(X, y)
    >>> len(forest.estimators_), forest.predict([[3], [35]]).tolist()
    (10, ['bad', 'good'])
    """

    __module__ = "rtree.estimators"
    _CRITERIA = CLASS_CRITERIA
    _TREE = DecisionTreeClassifier

    class_weight: ClassWeight

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        categorical_split: str = "subset",
        missing: str = "separate",
        max_surrogates: int = 5,
        handle_unknown: str = "warn",
        ordinal_features: Any = None,
        cost_matrix: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def oob_decision_function_(self) -> Array:
        """Rows x classes (x targets, if several): the probabilities from trees that did not draw the row."""
        return self._out_of_bag("oob_values", "oob_decision_function_")


@documented(like=RandomForestClassifier)
class RandomForestRegressor(Regressor, Forest):
    """Exact CART trees on bootstrap samples, whose numbers are averaged.

    Parameters
    ----------
    criterion : "squared_error", "absolute_error" or "poisson"
        The loss that splits lower.
    oob_score : bool or function of (y_true, y_pred)
        Whether to score each row by the trees that did not draw it. A function replaces R squared.

    Examples
    --------
    >>> import rtree
    >>> X, y = [[size] for size in range(40)], [2 * size for size in range(40)]
    >>> rtree.RandomForestRegressor(oob_score=True, random_state=0).fit(X, y).oob_score_ > 0.99
    True
    """

    __module__ = "rtree.estimators"
    _CRITERIA = NUMBER_CRITERIA
    _TREE = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        categorical_split: str = "subset",
        missing: str = "separate",
        max_surrogates: int = 5,
        handle_unknown: str = "warn",
        ordinal_features: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def oob_prediction_(self) -> Array:
        """For each training row, the mean of the trees that did not draw it."""
        return self._out_of_bag("oob_values", "oob_prediction_")
