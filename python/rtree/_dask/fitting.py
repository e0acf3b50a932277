"""A tree or a booster, fitted on rows that stay in their partitions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _checks, _core
from .._estimators.base import Classifier, Estimator
from .._estimators.boosting.base import Boosting, warn_if_constant
from .._estimators.boosting.datasets import check_total
from .._estimators.boosting.parameters import Plan, Stopping
from .._estimators.boosting.rounds import Rounds
from .._estimators.cart import Cart
from .._estimators.training_data import TrainingData, check_counts, require_one_target
from .._input.categorical_features import listed_columns
from .._input.class_weights import require_weight_left
from .._input.label_ranges import LOSSES_OF_POSITIVE_MEANS
from .._input.schema import Array, Schema
from .._input.sources import open_table
from .._input.targets import Targets
from .._model.fitted import FitRecord, Fitted
from .cluster import Futures
from .partitions import Partitions
from .sharding import Sharded, choose_bins, make_shards
from .shards import Exchange
from .survey import Reading
from .table import Table


def fit_tree(tree: Cart, client: Any, partitions: Partitions, max_bins: int) -> Fitted:
    handle_unknown, (alpha, _, _) = tree._unknown_policy(), tree._pruning()
    # Parameters that name no level or class are checked before any row is read.
    tree._copy_with(monotonic_cst=None, random_state=0)._settings(_without_rows(tree, partitions))
    criterion, has_classes = tree._criterion(), isinstance(tree, Classifier)
    options = tree._refuses_missing(), has_classes, None, criterion == "poisson", max_bins
    table = Table(
        client, partitions, Reading(tree.categorical_features, tree.ordinal_features, *options), tree
    )
    settings = tree._growth_settings(table.data)._replace(ccp_alpha=float(alpha))
    cuts = [(each.feature, each.threshold) for each in settings.forced if each.threshold is not None]
    bins, _ = choose_bins(table, max_bins, cuts, False)
    with Futures() as shards:
        sharded = make_shards(table, bins, 0, shards)
        data = _checked(table, sharded, tree, "criterion='poisson'" if criterion == "poisson" else None)
        task, ranges = (data.targets.labels[0].size, data.targets.n_classes), sharded.ranges
        largest = np.abs(ranges.labels).max(), ranges.weights[1] if table.is_weighted else None
        grown = _core.fit_distributed(sharded.columns, task, largest, settings, sharded.exchange)
    return Fitted([grown], data.schema, data.target_classes, tree._new_record(data, settings, handle_unknown))


def fit_boosting(model: Boosting, client: Any, partitions: Partitions) -> Fitted:
    handle_unknown, loss = model._unknown_policy(), _checks.choice("loss", model.loss, model._LOSSES)
    _checks.flag("warm_start", model.warm_start)
    if partitions.n_targets is not None:
        require_one_target(model._own_class().__name__, partitions.n_targets)
    twin = model._copy_with(monotonic_cst=None, interaction_cst=None, random_state=0)
    max_bins = twin._plan(_without_rows(model, partitions), False, None).max_bins or 0
    options = False, loss == "log_loss", loss, False, max_bins
    table = Table(
        client, partitions, Reading(model.categorical_features, model.ordinal_features, *options), model
    )
    check_total(np.array(table.total_sample_weight), "sample_weight")
    plan, has_positive_mean = model._plan(table.data, False, None), loss in LOSSES_OF_POSITIVE_MEANS
    if plan.stopping is not None and plan.stopping.held_out is not None:
        # A mean of 0 has no logarithm, so some row above 0 must be trained on.
        table.hold_out(plan.stopping.held_out, loss == "log_loss" or has_positive_mean, plan.settings.seed)
    bins, weights = choose_bins(table, max_bins, (), table.is_weighted)
    n_classes = table.data.targets.n_classes
    with Futures() as shards:
        sharded = make_shards(table, bins, n_classes if n_classes > 2 else 1, shards)
        data, ranges = (
            _checked(table, sharded, model, f"loss={loss!r}" if has_positive_mean else None),
            sharded.ranges,
        )
        check_total(np.array(ranges.total_weight), "class_weight")
        rows = ranges.n_trained, _weight_range(sharded, weights, int(plan.settings.min_samples_leaf[0]))
        booster = _core.DistributedBooster(
            sharded.columns,
            rows,
            plan.settings,
            plan.loss,
            plan.rates,
            plan.stopping is not None,
            sharded.exchange,
        )
        record = model._new_record(data, plan.settings, handle_unknown)
        fitted = _DistributedRounds(plan, data, record, booster, sharded.exchange).run(model)
    warn_if_constant(fitted, plan, lambda: (ranges.labels, ranges.weights[0] / ranges.total_weight))
    return fitted


class _DistributedRounds(Rounds):
    def __init__(
        self,
        plan: Plan,
        data: TrainingData,
        record: FitRecord,
        booster: _core.DistributedBooster,
        exchange: Exchange,
    ) -> None:
        super().__init__(plan, data, record, booster.baseline, None)
        self._booster, self._exchange = booster, exchange

    def _grow(self, first: int, count: int) -> None:
        for _ in range(count):
            self._trees += self._booster.round(self._exchange)

    def _monitors(self, estimator: Estimator, stopping: Stopping) -> list[Callable[[], float]]:
        def by_loss(at: int) -> Callable[[], float]:
            return lambda: -self._booster.losses[at]

        return list(map(by_loss, range(1 if stopping.held_out is None else 2)))


def _without_rows(estimator: Cart | Boosting, partitions: Partitions) -> TrainingData:
    source = open_table(partitions.empty)
    schema = Schema(source.n_columns, source.names, {})
    listed_columns(estimator.categorical_features, schema)
    return TrainingData(
        schema, [], [], Targets(np.empty(0), 2 if isinstance(estimator, Classifier) else 0, None)
    )


def _checked(table: Table, sharded: Sharded, estimator: Estimator, needs_counts: str | None) -> TrainingData:
    """The table's `data`, after the checks that need every row's final weight."""
    require_weight_left(sharded.ranges.n_trained, getattr(estimator, "class_weight", None))
    if needs_counts is not None:
        check_counts(table.data._replace(targets=Targets(sharded.ranges.labels.T, 0, None)), needs_counts)
    return table.data._replace(class_factors=table.class_factors(sharded.ranges.weights[1]))


def _weight_range(sharded: Sharded, sample: Array, min_rows: int) -> tuple[float, float, float, float]:
    """The least weight, the one that is `min_rows` from the least, the median and the largest."""
    least, largest = sharded.ranges.weights
    sample = np.sort(sample) if len(sample) else sharded.ranges.weights
    place = min(math.ceil(min_rows * len(sample) / sharded.ranges.n_trained), len(sample)) - 1
    return least, sample[place], sample[(len(sample) - 1) // 2], largest
