"""The rounds of a fit on rows in memory."""

from collections.abc import Callable

from ... import _core
from ..._input.schema import Array
from ..._input.tables import by_column
from ..._model.fitted import FitRecord, Fitted
from ..base import Estimator
from ..cv_folds import shuffled
from ..training_data import TrainingData
from .datasets import Dataset, evenly_spaced_mask
from .parameters import Plan, Stopping
from .raw_scores import baseline_and_link, raw_scores
from .rounds import Rounds
from .scorers import Scorer
from .table_layout import for_predicting

_MOST_SCORED_ROWS = 10_000  # a scorer sees a sample of at most this many training rows


class LocalRounds(Rounds):
    def __init__(
        self,
        plan: Plan,
        data: TrainingData,
        record: FitRecord,
        datasets: tuple[Dataset, Dataset | None],
        earlier: Fitted | None,
    ) -> None:
        train, _ = datasets
        self._n_jobs = plan.settings.n_jobs
        ranked = by_column(train.table), len(train.labels)
        self._booster = _core.Booster(
            ranked, data.categorical, train.outcomes, plan.settings, plan.loss, plan.rates, plan.max_bins
        )
        baseline = baseline_and_link(earlier)[0] if earlier else self._booster.baseline(train.outcomes)
        super().__init__(plan, data, record, baseline, earlier)
        # For the training rows, and then for any validation rows.
        self._datasets = [each._replace(table=for_predicting(each.table)) for each in datasets if each]
        self._scores = [raw_scores(self._trees, baseline, each.rows, self._n_jobs) for each in self._datasets]

    def _grow(self, first: int, count: int) -> None:
        train = self._datasets[0]
        trees = self._booster.rounds(first, count, train.rows, train.outcomes, self._scores[0].reshape(-1))
        self._trees += trees
        if len(self._datasets) > 1:
            self._scores[1] += raw_scores(trees, [0.0] * self._n_scores, self._datasets[1].rows, self._n_jobs)

    def _monitors(self, estimator: Estimator, stopping: Stopping) -> list[Callable[[], float]]:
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
