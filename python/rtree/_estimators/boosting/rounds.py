"""The loop over rounds, and when it stops early."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from ... import _core
from ..._input.schema import Array
from ..._input.targets import Targets
from ..._model.fitted import FitRecord, Fitted
from ..base import Estimator
from ..progress import progress_bar
from ..settings import Settings
from ..training_data import TrainingData
from ..warm_start import kept_trees
from .parameters import Plan, Stopping


class Rounds(ABC):
    """The state of one fit. It changes only its own copies, so a failure leaves an earlier fit intact."""

    def __init__(
        self, plan: Plan, data: TrainingData, record: FitRecord, baseline: list[float], earlier: Fitted | None
    ) -> None:
        self._plan, self._data, self._n_scores = plan, data, len(baseline)
        self._record = record._replace(boosting=(baseline, plan.link))
        self._trees = [] if earlier is None else list(kept_trees(earlier, data.schema))
        self._histories = [history(earlier, name).tolist() for name in ("train_score", "validation_score")]

    @abstractmethod
    def _grow(self, first: int, count: int) -> None:
        """Adds `count` rounds to `_trees`."""

    @abstractmethod
    def _monitors(self, estimator: Estimator, stopping: Stopping) -> list[Callable[[], float]]:
        """For the training rows and any validation rows, what gives their current score. Higher is better."""

    def run(self, estimator: Estimator) -> Fitted:
        plan, first = self._plan, len(self._trees) // self._n_scores
        monitors = [] if plan.stopping is None else self._monitors(estimator, plan.stopping)
        watched = self._scores_to_beat(monitors)
        with progress_bar(plan.verbose, plan.max_iter - first, "round") as report:
            # With nothing to do between rounds, one call grows them all, which keeps the threads busier.
            step = 1 if monitors or report is not None else max(plan.max_iter - first, 1)
            for number in range(first, plan.max_iter, step):
                self._grow(number, step)
                watched += self._record_scores(monitors)[-1:]
                if report is not None:
                    report(number + 1 - first)
                if plan.stopping is not None and _has_stalled(watched, plan.stopping):
                    break
        return self._fitted()

    def _scores_to_beat(self, monitors: list[Callable[[], float]]) -> list[float]:
        """The scores that the coming rounds have to beat."""
        past = self._histories[len(monitors) - 1]
        if not (monitors and past):
            return self._record_scores(monitors)[-1:]
        # A warm start keeps the earlier scores only if the last still holds, as it does on the same rows.
        now = monitors[-1]()
        return list(past) if math.isclose(now, past[-1]) else [now]

    def _record_scores(self, monitors: list[Callable[[], float]]) -> list[float]:
        scores = [monitor() for monitor in monitors]
        for score, past in zip(scores, self._histories, strict=False):
            past.append(score)
        return scores

    def _fitted(self) -> Fitted:
        details = {
            "train_score": np.array(self._histories[0], np.float64),
            "validation_score": np.array(self._histories[1], np.float64),
            "early_stopping": np.array([self._plan.stopping is not None], np.int64),
        }
        schema = self._data.schema
        trees = self._trees or [_zero_tree(schema.n_features)] * self._n_scores
        return Fitted(trees, schema, self._data.target_classes, self._record._replace(details=details))


def history(fitted: Fitted | None, name: str) -> Array:
    """A copy of an array that `Rounds` stored in `FitRecord.details`, or an empty one."""
    details = None if fitted is None else fitted.record.details
    return np.array((details or {}).get(name, ())).ravel()


def _has_stalled(scores: list[float], stopping: Stopping) -> bool:
    if len(scores) <= stopping.patience:
        return False
    reference, *recent = scores[-stopping.patience - 1 :]
    return not any(score > reference + stopping.tolerance for score in recent)


def _zero_tree(n_features: int) -> _core.Tree:
    """A model needs a tree, even when a scorer asks about the baseline alone."""
    inputs: tuple[Array, list[int], Targets] = np.zeros((1, n_features)), [], Targets(np.zeros(1), 0, None)
    return _core.fit(inputs, Settings("squared_error"))[0]
