"""The estimators of a single tree: CART, ID3 and C4.5. Each is a set of parameters for the same grower."""

from statistics import NormalDist
from typing import Any

from .. import _checks
from .._input.class_weights import ClassWeight
from .base import Regressor
from .cart import Cart
from .docstrings import documented
from .greedy_tree import GreedyTree
from .settings import Settings
from .single_tree import TreeClassifier
from .training_data import CLASS_CRITERIA, NUMBER_CRITERIA, TrainingData, read_training_data


@documented()
class DecisionTreeClassifier(TreeClassifier, Cart):
    """An exact CART tree for classes. It takes text and missing values as they are.

    Parameters
    ----------
    criterion : "gini", "entropy", "log_loss" or "gain_ratio"
        The impurity that splits lower. "log_loss" means entropy.
    splitter : "best" or "random"
        "random" draws one cut or subset for each column, and takes the best of those.
    max_depth : int or None
        The most splits between the root and a leaf.
    min_samples_split : int or float
        The fewest rows that a node needs to split, or their share of all rows.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or their share of all rows.
    min_weight_fraction_leaf : float
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        The number or share of the columns that each node draws. More are drawn if none can split.
    random_state : int, RandomState or None
        The seed of every random draw. None draws a seed if one is needed.
    max_leaf_nodes : int or None
        Grows the best split first, up to this many leaves.
    min_impurity_decrease : float
        The least that a split must lower weight x impurity, over the root's weight.
    class_weight : dict, list of dicts, "balanced" or None
        Multiplies each row's weight by that of its label. A list has a dict for each target.
    ccp_alpha : float, "cv" or "1se"
        The price of a leaf in cost-complexity pruning. The words choose it by cross-validation: the least
        error, or the smallest tree within one standard error of that.
    monotonic_cst : list, dict by column name, or None
        For each column, 1 if the prediction must rise with it, -1 if it must fall, and otherwise 0. With two
        classes, that is the probability of the second in `classes_`.
    categorical_features : "from_dtype", None, or names, indices or a mask
        "from_dtype" takes text, categorical and enum columns. A list names exactly the categorical ones.
    categorical_split : "subset" or "multiway"
        A subset of the levels against the rest, or a branch for each level.
    missing : "separate", "surrogate", "fractional" or "error"
        A row with a missing value takes a learned branch, follows the best surrogate column, enters every
        branch in part, or is refused.
    max_surrogates : int
        The most surrogates that a split keeps.
    handle_unknown : "warn", "ignore" or "error"
        What to do at predict about a level that `fit` never saw.
    cv : int, splitter or iterable of (train, test) row numbers
        The folds for "cv" and "1se".
    n_jobs : int or None
        The most threads. None is every available core. It never changes a result.
    ordinal_features : None, "from_dtype", a list of columns, or a dict from a column to its levels in order
        Columns whose levels are cut in order. "from_dtype" takes every ordered categorical.
    forced_splits : dict or None
        The top of the tree: ``{"feature": "Age", "threshold": 30, "children": [None, {"feature": "Job"}]}``.
        "levels" in place of "threshold" lists the first branch of a subset. With neither, the column's best
        split is taken.
    cost_matrix : nested dict, square array or None
        The cost of each mistake, as ``{true: {predicted: cost}}`` or with rows true. The label is then the
        class of least expected cost. An unlisted mistake costs 1.
    cv_metric : "error" or "brier"
        What "cv" and "1se" minimise: the error or its cost, or the Brier score of the probabilities.

    Examples
    --------
    >>> import rtree
    >>> X = [{"income": 20, "home": "rent"}, {"income": 30, "home": "own"}, {"income": 90, "home": "rent"}]
    >>> model = rtree.DecisionTreeClassifier(max_depth=2).fit(X, ["bad", "good", "good"])
    >>> model.predict([{"income": 15, "home": "rent"}]).tolist()
    ['bad']
    """

    __module__ = "rtree.estimators"
    _CRITERIA = CLASS_CRITERIA

    class_weight: ClassWeight
    cost_matrix: Any

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        categorical_split: str = "subset",
        missing: str = "separate",
        max_surrogates: int = 5,
        handle_unknown: str = "warn",
        cv: Any = 10,
        n_jobs: int | None = None,
        ordinal_features: Any = None,
        forced_splits: Any = None,
        cost_matrix: Any = None,
        cv_metric: str = "error",
    ) -> None:
        self._store_parameters(locals())


@documented(like=DecisionTreeClassifier)
class DecisionTreeRegressor(Regressor, Cart):
    """An exact CART tree for numbers. It takes text and missing values as they are.

    Parameters
    ----------
    criterion : "squared_error", "absolute_error" or "poisson"
        The loss that splits lower. "mse" and "friedman_mse" mean squared error.

    Examples
    --------
    >>> import rtree
    >>> model = rtree.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [None]], [1, 2, 8, 9])
    >>> model.predict([[0], [None]]).tolist()
    [1.5, 8.5]
    """

    __module__ = "rtree.estimators"
    _CRITERIA = NUMBER_CRITERIA

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        categorical_split: str = "subset",
        missing: str = "separate",
        max_surrogates: int = 5,
        handle_unknown: str = "warn",
        cv: Any = 10,
        n_jobs: int | None = None,
        ordinal_features: Any = None,
        forced_splits: Any = None,
    ) -> None:
        self._store_parameters(locals())


@documented(like=DecisionTreeClassifier)
class ID3Classifier(TreeClassifier, GreedyTree):
    """Quinlan's ID3: every column is categorical, and each split has a branch for each level.

    Missing is a level of its own.

    Parameters
    ----------
    min_gain : float
        A node stays a leaf if its best information gain is below this.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight by that of its label.

    Examples
    --------
    >>> import rtree
    >>> rtree.ID3Classifier().fit([["sunny"], ["rain"], ["snow"]], ["yes", "no", "no"]).get_n_leaves()
    3
    """

    __module__ = "rtree.estimators"
    _TAKES_SPARSE = False

    max_depth: int | None
    min_gain: float
    class_weight: ClassWeight
    cost_matrix: Any

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_gain: float = 0.0,
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
        cost_matrix: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=True,
            class_weight=self.class_weight,
            cost_matrix=self.cost_matrix,
            all_categorical=True,
            one_target="ID3Classifier",
            n_jobs=_checks.job_count(self.n_jobs),
        )
        return data, self._settings(data)

    def _settings(self, data: TrainingData) -> Settings:
        return Settings(
            "entropy",
            is_multiway=True,
            max_depth=_checks.count_or_none("max_depth", self.max_depth, 1),
            min_gain=_checks.amount("min_gain", self.min_gain),
            n_jobs=_checks.job_count(self.n_jobs),
        )


@documented(like=DecisionTreeClassifier)
class C45Classifier(TreeClassifier, GreedyTree):
    """Quinlan's C4.5, by the rules of Weka's J48: gain ratio, multiway splits and fractional rows.

    Weights count as rows, so their scale matters.

    Parameters
    ----------
    min_samples_leaf : int
        The least weight that two branches of a split must hold.
    confidence : float up to 0.5, or None
        The confidence of pessimistic pruning. Lower prunes more, and None leaves the tree unpruned.
    subtree_raising : bool
        Whether pruning may put a node's heaviest child in its place.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight by that of its label.

    Examples
    --------
    >>> import rtree
    >>> model = rtree.C45Classifier().fit([["sunny"]] * 6 + [["rain"]] * 2, ["yes"] * 6 + ["no"] * 2)
    >>> model.predict_proba([[None]]).tolist()  # a missing value enters both branches
    [[0.25, 0.75]]
    """

    __module__ = "rtree.estimators"
    _BALANCES_WEIGHTS = True  # in C4.5, weights count as rows

    min_samples_leaf: int
    confidence: float | None
    subtree_raising: bool
    max_depth: int | None
    categorical_features: Any
    class_weight: ClassWeight
    cost_matrix: Any

    def __init__(
        self,
        *,
        min_samples_leaf: int = 2,
        confidence: float | None = 0.25,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
        cost_matrix: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _prepare(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=True,
            class_weight=self.class_weight,
            cost_matrix=self.cost_matrix,
            categorical_features=self.categorical_features,
            one_target="C45Classifier",
            balances_weights=self._BALANCES_WEIGHTS,
            n_jobs=_checks.job_count(self.n_jobs),
        )
        # C4.5 takes thresholds and level counts from whole columns, so zero-weight rows are removed.
        return data.without_weightless_rows(), self._settings(data)

    def _settings(self, data: TrainingData) -> Settings:
        return Settings(
            "c45",
            "fractional",
            is_multiway=True,
            max_depth=_checks.count_or_none("max_depth", self.max_depth, 1),
            min_samples_leaf=(_checks.count("min_samples_leaf", self.min_samples_leaf, 1), False),
            pessimism=self._pessimistic_pruning(),
            n_jobs=_checks.job_count(self.n_jobs),
        )

    def _pessimistic_pruning(self) -> tuple[float, float, bool] | None:
        raises_subtrees = _checks.flag("subtree_raising", self.subtree_raising)
        if self.confidence is None:
            return None
        allowed = "above 0 and at most 0.5, or None"
        confidence = _checks.number("confidence", self.confidence, lambda x: 0 < x <= 0.5, allowed)
        return confidence, -NormalDist().inv_cdf(confidence), raises_subtrees
