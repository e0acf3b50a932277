"""What the client knows of a table after the first pass over its partitions."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from .._estimators.boosting.datasets import count_held_rows
from .._estimators.progress import progress_bar
from .._estimators.training_data import TrainingData
from .._input.class_weights import factors_from_counts
from .._input.costs import read_costs
from .._input.features import check_shape
from .._input.targets import Targets, read_labels, require_some_weight
from .agreement import Agreement
from .binning import Coding, Place
from .cluster import Futures, as_they_finish, shared
from .partitions import Partitions
from .survey import Reading, survey_partition


class Table:
    def __init__(self, client: Any, partitions: Partitions, reading: Reading, estimator: object) -> None:
        self.client, self.verbose, self._partitions = client, getattr(estimator, "verbose", 0), partitions
        agreed, n_partitions = Agreement(reading.max_bins), len(partitions.each)
        tasks = partitions.tasks(
            survey_partition, range(n_partitions), [shared(reading, "reading")] * n_partitions
        )
        self.run(tasks, agreed.add)
        self._numbers = sorted(agreed.partitions)  # of the partitions that have rows
        surveys = [agreed.partitions[number] for number in self._numbers]
        self.n_rows = [survey.n_rows for survey in surveys]
        check_shape(sum(self.n_rows), partitions.empty.shape[1])
        self.n_weighted = sum(survey.n_weighted for survey in surveys)
        self.largest_sample_weight = max(survey.largest_weight for survey in surveys)
        self.total_sample_weight = sum(survey.total_weight for survey in surveys)
        require_some_weight(self.n_weighted)

        schema, classes, self.columns = agreed.schema(), agreed.classes, agreed.columns
        if not partitions.has_declared_classes:
            for own in classes:
                read_labels(own, len(own), warns=True)
        # For each target, a row for each partition.
        self._class_rows = [
            np.array([agreed.class_rows(number, target) for number in self._numbers])
            for target in range(len(surveys[0].class_rows))
        ]
        counts = [own.sum(axis=0) for own in self._class_rows]
        class_weight, costs = (
            getattr(estimator, "class_weight", None),
            getattr(estimator, "cost_matrix", None),
        )
        factors = factors_from_counts(class_weight, classes, counts, self.largest_sample_weight)
        self.is_weighted = bool(factors) or partitions.is_weighted
        self.coding = Coding(schema, classes, factors, False, 0)
        self._strata: list[list[tuple[int, int, int]]] = [[] for _ in surveys]

        shape = (sum(self.n_rows), len(counts)) if len(counts) > 1 else (sum(self.n_rows),)
        targets = Targets(np.broadcast_to(0.0, shape), max(map(len, classes), default=0), None)
        # For the estimator's checks of its parameters. It has the shape of the table, and no values.
        self.data = TrainingData(schema, [], classes, targets, read_costs(costs, classes))

    def run(self, tasks: list[Any], take: Callable[[int, Any], None]) -> None:
        """Calls `take` with each task's position and result, in any order."""
        with (
            progress_bar(self.verbose, len(tasks), "partition") as report,
            Futures(self.client.compute(tasks)) as futures,
        ):
            for place, result in as_they_finish(self.client, futures, report):
                take(place, result)

    def tasks(self, step: Callable[..., Any], argument: object) -> list[Any]:
        """A later pass, over the partitions that have rows."""
        places = list(map(Place, accumulate(self.n_rows, initial=0), self.n_rows, self._strata))
        coding, argument = shared(self.coding, "coding"), shared(argument, "setting")
        return self._partitions.tasks(
            step, self._numbers, [coding] * len(places), places, [argument] * len(places)
        )

    def hold_out(self, amount: float, is_stratified: bool, seed: int) -> None:
        """Has the later passes set rows aside: `amount` is their number if an int, or else their share."""
        rows = self._class_rows[0]
        if self.coding.class_factors:
            rows = rows * (self.coding.class_factors[0] > 0)
        if not is_stratified:
            rows = rows.sum(axis=1, keepdims=True)
        totals = rows.sum(axis=0)
        # Each stratum's first row is never held out.
        ends = np.cumsum([0, *np.maximum(totals - 1, 0)])
        n_held = count_held_rows(amount, int(totals.sum()), int(ends[-1]))
        quotas = np.diff(ends * n_held // max(ends[-1], 1))
        self._strata = [
            list(zip(totals.tolist(), quotas.tolist(), before.tolist(), strict=True))
            for before in rows.cumsum(axis=0) - rows
        ]
        self.coding = self.coding._replace(is_stratified=is_stratified, seed=seed)

    def class_factors(self, largest_weight: float) -> list[float] | None:
        """As `FitRecord` has them. `largest_weight` is that of a row, with its class's factor."""
        if len(self.coding.class_factors) != 1:
            return [] if self.coding.classes else None
        factors = self.coding.class_factors[0] * self.largest_sample_weight / largest_weight
        return list(np.where(self._class_rows[0].any(axis=0), factors, 1).tolist())
