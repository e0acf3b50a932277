"""One contender on one table: the fit to measure, and the figures that show its tree is sound."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .contenders import Contender, Model
from .timing import Timing, interleave
from .workloads import Workload

WARM_UP_ROWS = 100
HALVED_NOTE = (
    "† A booster grows a tree for each class. To keep to one tree it is given an easier task, the lower half "
    "of the classes against the upper half."
)


@dataclass
class Trial:
    contender: Contender
    data: Workload
    max_depth: int | None
    params: dict[str, Any] = field(default_factory=dict)
    halved: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        data = self.data
        if self.contender.booster and data.task == "classification" and data.y.max() > 1:
            middle = data.y.max() // 2
            test = data.test and (data.test[0], (data.test[1] > middle).astype(np.int64))
            self.data = replace(data, y=(data.y > middle).astype(np.int64), test=test)
            self.halved = True

    @property
    def case(self) -> str:
        depth = "fully grown" if self.max_depth is None else f"depth {self.max_depth}"
        return f"{self.data.name}, {depth}"

    @property
    def library(self) -> str:
        return self.contender.name + (" †" if self.halved else "")

    def fit(self) -> Model:
        """The public call, from raw input to a fitted estimator."""
        model = self.contender.build(self.data.task, self.max_depth, **self.params)
        return model.fit(self.data.X, self.data.y, sample_weight=self.data.sample_weight)

    def warm_up(self) -> None:
        """Fit a few rows, as loading a library is no part of a fit's cost."""
        few = replace(self.data, X=self.data.X[:WARM_UP_ROWS], y=self.data.y[:WARM_UP_ROWS])
        replace(self, data=replace(few, sample_weight=None)).fit()

    def held_out_score(self, model: Model) -> float:
        """Accuracy or R² on unseen rows. Where `model` has seen them all, a second fit stands in for it."""
        if self.data.test is None:
            smaller = replace(self, data=self.data.split())
            return smaller.held_out_score(smaller.fit())
        return float(model.score(*self.data.test))

    def quality(self, model: Model) -> dict[str, str]:
        """The cells printed beside a time, so that a fast wrong tree shows."""
        return {
            "Leaves": f"{self.contender.count_leaves(model):,}",
            "Held-out score": f"{self.held_out_score(model):.4f}",
        }


def time_fits(trials: Collection[Trial], repeats: int) -> list[Timing]:
    for trial in trials:
        trial.warm_up()
    return interleave([trial.fit for trial in trials], repeats)
