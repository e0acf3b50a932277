"""What the boosted classifier and regressor share."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from ... import _checks, _core
from ..._input.encoder import encoder_of_all_columns
from ..._input.label_ranges import LOSSES_OF_POSITIVE_MEANS, check_range
from ..._input.schema import Array
from ..._input.targets import read_weights
from ..._model.fitted import Fitted
from ..._warnings import DataWarning, warn
from .. import warm_start
from ..base import Estimator
from ..training_data import TrainingData, check_counts, read_training_data
from .datasets import Dataset, check_total, hold_out, training_set, validation_set
from .local_rounds import LocalRounds
from .parameters import BoostingParameters, Plan
from .raw_scores import baseline_and_link, predictions, staged_scores
from .rounds import history


class Boosting(BoostingParameters, Estimator):
    def fit(
        self,
        X: object,
        y: object,
        sample_weight: object = None,
        *,
        X_val: object = None,
        y_val: object = None,
        sample_weight_val: object = None,
    ) -> Self:
        """Learn to predict `y` from `X`. Early stopping watches `X_val` and `y_val`, if they are given."""
        has_validation = any(each is not None for each in (X_val, y_val, sample_weight_val))
        if has_validation and (X_val is None or y_val is None):
            absent = "X_val" if X_val is None else "y_val"
            raise ValueError(f"Validation needs both X_val and y_val, but {absent} was not provided.")
        name, handle_unknown = self._own_class().__name__, self._unknown_policy()
        earlier = self._state if _checks.flag("warm_start", self.warm_start) else None
        if earlier is not None and earlier.record.source is not None:
            raise warm_start.cannot_continue(f"it was imported from {earlier.record.source}")
        data = self._read(X, y, sample_weight, earlier)
        plan = self._plan(data, has_validation, None if earlier is None else earlier.record.seed)
        if earlier is not None:
            _check_warm_start(earlier, plan)

        train, validation, seed = training_set(data, X), None, plan.settings.seed
        if has_validation:
            encoder = encoder_of_all_columns(data.schema, handle_unknown, name)
            validation = validation_set(data, encoder, X_val, y_val, sample_weight_val)
            check_range(validation.labels, self.loss, "y_val")
        elif plan.stopping is not None and plan.stopping.held_out is not None:
            train, validation = hold_out(train, plan.stopping.held_out, self.loss, seed)
        record = self._new_record(data, plan.settings, handle_unknown)
        fitted = LocalRounds(plan, data, record, (train, validation), earlier).run(self)
        warn_if_constant(fitted, plan, lambda: (train.labels, _least_share(train)))
        self._state = fitted
        return self

    def _read(self, X: object, y: object, sample_weight: object, earlier: Fitted | None) -> TrainingData:
        loss, class_weight = (
            _checks.choice("loss", self.loss, self._LOSSES),
            getattr(self, "class_weight", None),
        )
        data = read_training_data(
            X,
            y,
            sample_weight,
            has_classes=loss == "log_loss",
            class_weight=class_weight,
            cost_matrix=getattr(self, "cost_matrix", None),
            categorical_features=self.categorical_features,
            ordinal_features=self.ordinal_features,
            one_target=self._own_class().__name__,
            earlier=earlier,
            n_jobs=_checks.job_count(self.n_jobs),
        )
        if class_weight is not None:  # applying it may have rescaled huge weights, so check the originals
            check_total(read_weights(sample_weight, len(data.targets.labels)), "sample_weight")
        check_total(data.targets.weights, "sample_weight" if class_weight is None else "class_weight")
        check_range(data.targets.labels, loss, "y")
        if loss in LOSSES_OF_POSITIVE_MEANS:
            check_counts(data, f"loss={loss!r}")
        return data

    def staged_predict(self, X: object) -> Iterator[Array]:
        """What `predict` gives after each round."""
        fitted = self._fitted
        return (predictions(fitted, s) for s in staged_scores(fitted, X, _checks.job_count(self.n_jobs)))

    def apply(self, X: object) -> Array:
        """The leaf of each row in each round. A classifier has a third axis, for the trees of a round."""
        return self._fitted.apply(X, _checks.job_count(self.n_jobs))

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return len(self._fitted.trees) // self.n_trees_per_iteration_

    @property
    def n_trees_per_iteration_(self) -> int:
        """One for each class if there are more than two, or else 1."""
        return len(baseline_and_link(self._fitted)[0])

    @property
    def do_early_stopping_(self) -> bool:
        """Whether the fit used early stopping."""
        return bool(history(self._fitted, "early_stopping").any())

    @property
    def train_score_(self) -> Array:
        """The score before the first round and after each. Empty without early stopping."""
        return history(self._fitted, "train_score")

    @property
    def validation_score_(self) -> Array:
        """As `train_score_`, on the validation rows. Empty if there were none."""
        return history(self._fitted, "validation_score")

    def get_metadata_routing(self) -> Any:
        """Request the validation arguments of `fit` by default, as scikit-learn's boosting does."""
        requests = super().get_metadata_routing()  # type: ignore[misc]  # only scikit-learn calls this
        if hasattr(requests.fit, "add_auto_request"):  # since 1.10
            requests.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return requests


def _check_warm_start(earlier: Fitted, plan: Plan) -> None:
    baseline, link = baseline_and_link(earlier)
    if plan.link != link:
        raise warm_start.cannot_continue(
            f"loss={plan.loss[0]!r} has scores on another scale than the earlier loss"
        )
    if plan.max_iter < (n_iter := len(earlier.trees) // len(baseline)):
        raise ValueError(
            f"max_iter={plan.max_iter} must be larger than or equal to n_iter_={n_iter} when warm_start=True."
        )


def _least_share(train: Dataset) -> float:
    return 1 / len(train.labels) if train.weights is None else train.weights.min() / train.weights.sum()


def warn_if_constant(fitted: Fitted, plan: Plan, rows: Callable[[], tuple[Array, float]]) -> None:
    """Warn if no tree split, and the built-in minimum hessian of a branch may be the reason.

    `rows` gives the labels, and the lightest row's share of the weight.
    """
    if plan.rates.min_child_weight or fitted.model.used_features():
        return
    labels, least_share = rows()
    hessian_of_lightest = fitted.trees[0].weights()[0] * least_share
    if np.ptp(labels) and hessian_of_lightest * plan.settings.min_samples_leaf[0] < _core.MIN_HESSIAN:
        warn(
            "Boosting made no split, so it predicts the same for every row. A branch needs a hessian of "
            f"{_core.MIN_HESSIAN}, and these rows have little. Scale up sample_weight, which counts rows.",
            DataWarning,
        )
