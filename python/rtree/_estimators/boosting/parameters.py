"""Boosting's parameters, and their checks."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ... import _checks
from ..._input.label_ranges import LOSSES_OF_POSITIVE_MEANS
from ..monotonic import read_constraints
from ..settings import Settings
from ..training_data import TrainingData
from .interactions import read_interactions

Scoring: TypeAlias = str | Callable[..., float] | None


class Stopping(NamedTuple):
    scoring: Scoring
    held_out: float | None  # a share of the rows as a float, or their number as an int
    patience: int
    tolerance: float


class Rates(NamedTuple):
    learning_rate: float
    l2_penalty: float
    subsample: float
    max_delta_step: float | None  # None is "auto"
    min_child_weight: float | None


class Plan(NamedTuple):
    """The checked parameters."""

    loss: tuple[str, float]  # the name, with the quantile, the Tweedie power or the number of classes
    link: str
    rates: Rates
    max_iter: int
    max_bins: int | None
    settings: Settings
    stopping: Stopping | None
    verbose: object  # not checked until `progress_bar`


class BoostingParameters:
    _LOSSES: ClassVar[tuple[str, ...]]

    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int | None
    categorical_features: Any
    ordinal_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    warm_start: bool
    early_stopping: bool | str
    scoring: Scoring
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    verbose: int
    random_state: Any
    subsample: float
    max_delta_step: float | str
    min_child_weight: float | str
    n_jobs: int | None

    def _plan(self, data: TrainingData, has_validation: bool, earlier_seed: int | None) -> Plan:
        (loss, link), rates = self._loss_and_link(data.targets.n_classes), self._rates()
        if not _checks.is_share(self.max_features):
            raise _checks.invalid(
                "max_features", self.max_features, "a share of the columns above 0.0 and up to 1.0"
            )
        stopping = self._stopping(len(data.targets.labels), has_validation)
        seed = _checks.seed(self.random_state) if earlier_seed is None else earlier_seed
        if seed is None:
            is_random = stopping is not None or self.subsample < 1 or self.max_features < 1
            seed = _checks.fresh_seed() if is_random else 0
        settings = Settings(
            "squared_error",  # selects features by gain; the gradients give the scores
            monotonic=read_constraints(self.monotonic_cst, data),
            interactions=read_interactions(self.interaction_cst, data.schema),
            ordinal=data.orders,
            max_depth=_checks.count_or_none("max_depth", self.max_depth, 1),
            min_samples_leaf=(_checks.count("min_samples_leaf", self.min_samples_leaf, 1), False),
            max_features=math.ceil(self.max_features * data.schema.n_features),
            max_leaf_nodes=_checks.count_or_none("max_leaf_nodes", self.max_leaf_nodes, 2),
            seed=seed,
            n_jobs=_checks.job_count(self.n_jobs),
        )
        return Plan(
            loss,
            link,
            rates,
            _checks.count("max_iter", self.max_iter, 1),
            _checks.count_or_none("max_bins", self.max_bins, 2),
            settings,
            stopping,
            self.verbose,
        )

    def _rates(self) -> Rates:
        rate, l2, rows = self.learning_rate, self.l2_regularization, self.subsample
        return Rates(
            _checks.number("learning_rate", rate, lambda x: 0 < x < math.inf, "a finite number above 0"),
            _checks.number("l2_regularization", l2, lambda x: 0 <= x < math.inf, "finite and at least 0"),
            _checks.number(
                "subsample", rows, lambda x: 0 < x <= 1, "a share of the rows above 0 and up to 1"
            ),
            _auto_or_amount("max_delta_step", self.max_delta_step),
            _auto_or_amount("min_child_weight", self.min_child_weight),
        )

    def _loss_and_link(self, n_classes: int) -> tuple[tuple[str, float], str]:
        name = _checks.choice("loss", self.loss, self._LOSSES)
        if n_classes:
            return (name, n_classes), "sigmoid" if n_classes == 2 else "softmax"
        quantile = getattr(self, "quantile", None)
        if name == "quantile" and not (_checks.is_number(quantile) and 0 < quantile < 1):
            raise _checks.invalid("quantile", quantile, "above 0 and below 1 when loss='quantile'")
        share = 0.0 if quantile is None else _checks.amount("quantile", quantile, 1, " or None")
        power = getattr(self, "tweedie_variance_power", None)
        power = _checks.number("tweedie_variance_power", power, lambda x: 1 < x < 2, "above 1 and below 2")
        link = "exp" if name in LOSSES_OF_POSITIVE_MEANS else "identity"
        return (name, power if name == "tweedie" else share), link

    def _stopping(self, n_rows: int, has_validation: bool) -> Stopping | None:
        scoring, held_out = self.scoring, self.validation_fraction
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise _checks.invalid("scoring", scoring, "'loss', the name of a scorer, a callable or None")
        if _checks.is_share(held_out) and held_out < 1:
            held_out = float(held_out)
        elif held_out is not None:
            others = ", a share of the rows above 0.0 and below 1.0, or None"
            held_out = _checks.count("validation_fraction", held_out, 1, others)
        patience = _checks.count("n_iter_no_change", self.n_iter_no_change, 1)
        stopping = Stopping(scoring, held_out, patience, _checks.amount("tol", self.tol))
        if isinstance(self.early_stopping, str) and self.early_stopping == "auto":
            return stopping if has_validation or n_rows > 10_000 else None
        if not isinstance(self.early_stopping, bool | np.bool_):
            raise _checks.invalid("early_stopping", self.early_stopping, "'auto', True or False")
        if has_validation and not self.early_stopping:
            raise ValueError(
                "X_val and y_val are only used for early stopping, but early_stopping is False. "
                "Set it to 'auto' or True."
            )
        return stopping if self.early_stopping else None


def _auto_or_amount(name: str, value: object) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    allowed = "'auto', or a finite number of at least 0"
    return _checks.number(name, value, lambda x: 0 <= x < math.inf, allowed)
