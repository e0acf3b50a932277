"""What the forest classifier and regressor share: growing the trees, and looking into them."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from ... import _checks, _core
from ..._input.schema import Array, SparseTable, Table
from ..._input.targets import Targets
from ..._model.fitted import Fitted
from ..._model.forest_samples import Sample, Sampling, checksum, count_draws, samples_of, to_details
from ..._warnings import warn
from .. import warm_start
from ..base import Estimator
from ..progress import progress_bar
from ..settings import Settings
from ..sklearn_base import parameter_defaults
from ..tree_parameters import TreeParameters
from .out_of_bag import Metric, predict_out_of_bag, score_out_of_bag


class Plan(NamedTuple):
    """The arguments of `_core.fit_forest`: all that growing the trees takes, here or on another machine."""

    inputs: tuple[Table, list[int], Targets]
    settings: Settings
    seeds: list[int]
    sampling: tuple[int, int, Array | None, bool] | None


Grower: TypeAlias = Callable[[Plan, Callable[[int], None] | None], list[_core.Tree]]

# Each tree of `estimators_` compiles a predictor, too slow to repeat for every `estimators_[i]`. They are
# kept here, and not in the forest, so that they stay out of its pickles.
_ESTIMATORS: WeakKeyDictionary[Fitted, list[Any]] = WeakKeyDictionary()


class Forest(TreeParameters, Estimator):
    _TREE: ClassVar[type]

    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Metric
    warm_start: bool
    verbose: int
    ccp_alpha: float

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Learn to predict `y` from `X`. With a bootstrap, the weights are the rows' odds of being drawn."""
        return self._fit(X, y, sample_weight, lambda plan, report: _core.fit_forest(*plan, report))

    def _fit(self, X: object, y: object, sample_weight: object, grow: Grower) -> Self:
        handle_unknown = self._unknown_policy()
        n_trees = _checks.count("n_estimators", self.n_estimators, 1)
        ccp_alpha = _checks.amount("ccp_alpha", self.ccp_alpha)
        bootstrap = _checks.flag("bootstrap", self.bootstrap)
        wants_out_of_bag = self._wants_out_of_bag(bootstrap)
        earlier = self._state if _checks.flag("warm_start", self.warm_start) else None
        class_weight, balances_samples = self._class_weight(bootstrap)
        data = self._read(X, y, sample_weight, class_weight, earlier)
        settings = self._settings(data)
        settings = settings._replace(seed=self._seed(settings, earlier), ccp_alpha=ccp_alpha)
        sampling = self._sampling(data.targets, bootstrap)

        trees: list[_core.Tree] = []
        samples: list[Sample] = []
        if earlier is not None:
            _check_warm_start(earlier, settings.missing, n_trees)
            trees, samples = list(warm_start.kept_trees(earlier, data.schema)), samples_of(earlier)
            if wants_out_of_bag and not all(sample.sampling.has_rows_of(sampling) for sample in samples):
                raise ValueError(
                    "oob_score needs every tree to be grown on the same rows, but warm_start keeps trees "
                    "that were grown on others. Set oob_score=False or warm_start=False."
                )
            if samples[-1].sampling.equals(sampling):  # share the object, so it is saved once
                sampling = samples[-1].sampling

        # RandomState, because numpy promises never to change its stream.
        seeds = np.random.RandomState(settings.seed).randint(2**31 - 1, size=n_trees)[len(trees) :].tolist()
        plan = Plan(data.inputs, settings, seeds, None)
        if bootstrap:
            plan = plan._replace(
                inputs=(data.table, data.categorical, data.targets._replace(weights=None)),
                sampling=(sampling.n_rows, sampling.n_draws, sampling.weights, balances_samples),
            )
        with progress_bar(self.verbose, len(seeds), "tree") as report:
            trees += grow(plan, report) if seeds else []
            if report is not None:
                report(len(seeds))
        samples += [Sample(sampling, seed) for seed in seeds]

        details = to_details(samples)
        record = self._new_record(data, settings, handle_unknown)._replace(details=details)
        has_own_factors = balances_samples or (data.class_factors and (bootstrap or earlier is not None))
        if has_own_factors and len(data.target_classes) == 1:  # zeros, which cannot be divided out
            record = record._replace(class_factors=[0.0] * data.targets.n_classes)
        fitted = Fitted(trees, data.schema, data.target_classes, record)
        if wants_out_of_bag:
            # A sparse training table is CSC, and prediction needs CSR.
            table = fitted.encoder.encode(X)[0] if isinstance(data.table, SparseTable) else data.table
            values, is_predicted = predict_out_of_bag(fitted, samples, table, settings.n_jobs)
            metric = self.oob_score if callable(self.oob_score) else None
            details["oob_values"] = values
            details["oob_score"] = score_out_of_bag(fitted, data.targets, values, is_predicted, metric)
        self._state = fitted
        return self

    def _wants_out_of_bag(self, bootstrap: bool) -> bool:
        wanted = self.oob_score
        if not (callable(wanted) or isinstance(wanted, bool | np.bool_)):
            raise _checks.invalid("oob_score", wanted, "True, False or a function of (y_true, y_pred)")
        if wanted and not bootstrap:
            raise ValueError("Out of bag estimation is only available if bootstrap=True. Unset oob_score.")
        return bool(wanted)

    def _class_weight(self, bootstrap: bool) -> tuple[object, bool]:
        """The class weights of the whole table, and whether each tree balances its own sample."""
        class_weight = getattr(self, "class_weight", None)
        if not isinstance(class_weight, str):
            return class_weight, False
        if class_weight not in ("balanced", "balanced_subsample"):
            allowed = "None, 'balanced', 'balanced_subsample' or a dict from label to weight"
            raise _checks.invalid("class_weight", class_weight, allowed)
        return (None, True) if bootstrap and class_weight == "balanced_subsample" else ("balanced", False)

    def _seed(self, settings: Settings, earlier: Fitted | None) -> int:
        """The forest's seed. Unless `random_state` is an integer, a warm start reuses the earlier one."""
        if _checks.is_integer(self.random_state):
            return settings.seed
        if earlier is not None and earlier.record.seed is not None:
            return earlier.record.seed % 2**32
        return _checks.fresh_seed() if self.random_state is None else settings.seed

    def _sampling(self, targets: Targets, bootstrap: bool) -> Sampling:
        labels, _, weights = targets
        if not bootstrap:
            if self.max_samples is not None:
                raise _checks.invalid("max_samples", self.max_samples, "None if bootstrap=False")
            return Sampling(len(labels), 0, checksum(labels), None)
        n_draws = count_draws(self.max_samples, len(labels), weights)
        if weights is not None and weights.min() == weights.max():  # the same forest as with no weights
            weights = None
        return Sampling(len(labels), n_draws, checksum(labels), weights)

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the forest's parameters."""
        shared = parameter_defaults(self._TREE).keys() & parameter_defaults(self._own_class()).keys()
        if not self.__sklearn_is_fitted__():
            raise AttributeError("There is no estimator_ before fit.")
        return self._TREE(**{name: getattr(self, name) for name in shared - {"class_weight", "random_state"}})

    @property
    def estimators_(self) -> list[Any]:
        """The trees, as ordinary fitted estimators. Changing them does not change the forest."""
        fitted = self._fitted
        if fitted not in _ESTIMATORS:
            trees = []
            for tree, sample in zip(fitted.trees, samples_of(fitted), strict=True):
                seed = sample.seed if sample.sampling.n_rows else None
                record = fitted.record._replace(estimator=self._TREE.__name__, seed=seed, details=None)
                model = self.estimator_
                model.random_state = seed
                model._state = Fitted([tree], fitted.schema, fitted.target_classes, record)
                trees.append(model)
            _ESTIMATORS[fitted] = trees
        return list(_ESTIMATORS[fitted])

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree the rows that it drew, with repeats. They are drawn anew on each use."""
        samples = samples_of(self._fitted)
        if not all(sample.sampling.n_rows for sample in samples):
            raise AttributeError("There is no estimators_samples_ for trees that another library grew.")
        return [sample.rows() for sample in samples]

    @property
    def oob_score_(self) -> float:
        """The accuracy, R squared or `oob_score` function of the out-of-bag predictions."""
        score = self._out_of_bag("oob_score", "oob_score_")
        return score if score.ndim else float(score)  # type: ignore[return-value]  # a function may give several

    def _out_of_bag(self, key: str, attribute: str) -> Array:
        details = self._fitted.record.details or {}
        if key not in details:
            raise AttributeError(f"There is no {attribute} unless oob_score is set in fit.")
        return details[key].copy()

    def apply(self, X: object) -> Array:
        """Rows x trees: the node at which each row ends."""
        return self._fitted.apply(X, _checks.job_count(self.n_jobs))

    def decision_path(self, X: object) -> tuple[Any, Array]:
        """The trees' paths side by side in a scipy CSR matrix, and where each tree's columns start."""
        paths = self._fitted.decision_paths(X)
        from scipy.sparse import hstack

        return hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def __len__(self) -> int:
        return len(self._fitted.trees)

    def __bool__(self) -> bool:
        """Without this, `if forest:` would call `__len__`, which raises before fit."""
        return True

    def __getitem__(self, index: int | slice) -> Any:
        return self.estimators_[index]


def _check_warm_start(earlier: Fitted, missing: str, n_trees: int) -> None:
    if n_trees < len(earlier.trees):
        allowed = f"larger than or equal to the {len(earlier.trees)} trees that warm_start keeps"
        raise _checks.invalid("n_estimators", n_trees, allowed)
    if missing != earlier.record.missing:
        raise warm_start.cannot_continue(f"missing is {missing!r}, and was {earlier.record.missing!r}")
    if n_trees == len(earlier.trees):
        warn("Warm-start fitting without increasing n_estimators does not fit new trees.", UserWarning)
