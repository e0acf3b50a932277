"""The loop over rounds, and when it stops early."""

import math
from collections.abc import Callable

import numpy as np

from ... import _core
from ..._input.schema import Array
from ..._input.tables import by_column
from ..._input.targets import Targets
from ..._model.fitted import FitRecord, Fitted
from ..base import Estimator
from ..cv_folds import shuffled
from ..progress import progress_bar
from ..settings import Settings
from ..training_data import TrainingData
from ..warm_start import kept_trees
from .datasets import Dataset, evenly_spaced_mask
from .parameters import Plan, Stopping
from .raw_scores import baseline_and_link, raw_scores
from .scorers import Scorer
from .table_layout import for_predicting

_MOST_SCORED_ROWS = 10_000  # a scorer sees a sample of at most this many training rows


class Rounds:
    """The state of one fit. It changes only its own copies, so a failure leaves an earlier fit intact."""

    def __init__(
        self,
        plan: Plan,
        data: TrainingData,
        record: FitRecord,
        datasets: tuple[Dataset, Dataset | None],
        earlier: Fitted | None,
    ) -> None:
        train, _ = datasets
        self._plan, self._data, self._n_jobs = plan, data, plan.settings.n_jobs
        ranked = by_column(train.table), len(train.labels)
        self._booster = _core.Booster(
            ranked, data.categorical, train.outcomes, plan.settings, plan.loss, plan.rates, plan.max_bins
        )
        baseline = baseline_and_link(earlier)[0] if earlier else self._booster.baseline(train.outcomes)
        self._n_scores = len(baseline)
        self._record = record._replace(boosting=(baseline, plan.link))
        self._trees = [] if earlier is None else list(kept_trees(earlier, data.schema))
        # For the training rows, and then for any validation rows.
        self._datasets = [each._replace(table=for_predicting(each.table)) for each in datasets if each]
        self._scores = [raw_scores(self._trees, baseline, each.rows, self._n_jobs) for each in self._datasets]
        self._histories = [history(earlier, name).tolist() for name in ("train_score", "validation_score")]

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

    def _grow(self, first: int, count: int) -> None:
        train = self._datasets[0]
        trees = self._booster.rounds(first, count, train.rows, train.outcomes, self._scores[0].reshape(-1))
        self._trees += trees
        if len(self._datasets) > 1:
            self._scores[1] += raw_scores(trees, [0.0] * self._n_scores, self._datasets[1].rows, self._n_jobs)

    def _scores_to_beat(self, monitors: list[Callable[[], float]]) -> list[float]:
        """The scores that the coming rounds have to beat."""
        past = self._histories[len(self._datasets) - 1]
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

    def _monitors(self, estimator: Estimator, stopping: Stopping) -> list[Callable[[], float]]:
        """For each dataset, a function that returns its current score. Higher is better."""
        classes = self._data.target_classes[0] if self._data.target_classes else None

        def by_loss(dataset: Dataset, scores: Array) -> Callable[[], float]:
            return lambda: -self._booster.mean_loss(dataset.outcomes, scores.reshape(-1))

        def by_scorer(dataset: Dataset, scores: Array) -> Callable[[], float]:
            chosen: Array | slice = slice(None)
            if dataset is self._datasets[0] and len(scores) > _MOST_SCORED_ROWS:
                order = shuffled(dataset.labels, classes is not None, self._plan.settings.seed)
                chosen = evenly_spaced_mask(order, _MOST_SCORED_ROWS, len(scores))
                dataset = dataset.take(chosen)
            scorer = Scorer(estimator, stopping.scoring, dataset, classes)
            return lambda: scorer(self._fitted(), scores[chosen])

        return list(map(by_loss if stopping.scoring == "loss" else by_scorer, self._datasets, self._scores))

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
