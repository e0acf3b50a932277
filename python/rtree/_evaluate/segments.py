"""The report that `segments` returns: how each leaf does on some rows, beside how it did in training."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._export.description import Description
from .._export.formatting import percent, printable
from .._export.rules import paths_in_words
from .._input.schema import Array
from .report_layout import Block, Grid, Report, amount, label_names
from .segment_figures import Observed, stability_index

_COLUMNS = (
    *("leaf", "rule", "prediction", "rows", "share", "train_share"),
    *("rate", "train_rate", "low", "high", "lift"),
)
_MOST_LISTED = 60


class SegmentReport(Report):
    """Arrays with an entry for each node at which a row can end, highest `train_rate` first.

    Attributes
    ----------
    leaf, rule, prediction
        The node's id, its conditions as text, and its label or number.
    rows, share, train_share
        These rows in it, its share of their weight, and its share of the training weight.
    rate, train_rate
        The share of the label, or a regressor's mean target.
    low, high
        A 95% interval for `rate`.
    lift
        `rate` over that of all these rows.
    psi
        One number: the population stability index of `share` against `train_share`.
    """

    __module__ = "rtree._reports"

    def __init__(
        self,
        tree: Description,
        classes: Array | None,
        code: int | None,
        observed: Observed,
        training: tuple[Array, Array],
        rows: tuple[int, Array | None],
    ) -> None:
        """`code` is the class of the rate. `rows` has the number of rows, and their weights."""
        super().__init__(*rows)
        train_share, train_rate = training
        ends = np.flatnonzero(tree.tree.are_ends())
        ranked = tree.values[:, code or 0] if np.isnan(train_rate).all() else train_rate
        self.leaf = leaf = ends[np.argsort(-ranked[ends], kind="stable")]
        self.prediction = (
            tree.values[leaf, 0] if classes is None else classes[np.asarray(tree.predicted)[leaf]]
        )
        self.rows, self.share = observed.rows[leaf], observed.share[leaf]
        self.train_share, self.train_rate = train_share[leaf], train_rate[leaf]
        self.rate, self.low, self.high = observed.rate[leaf], observed.low[leaf], observed.high[leaf]
        with np.errstate(over="ignore"):
            self.lift = self.rate / (observed.overall or math.nan)
        self.psi = stability_index(self.share, self.train_share)
        self._overall = observed.overall
        self._label = None if classes is None else label_names(classes)[code or 0]
        self._tree = tree

    @cached_property
    def rule(self) -> Array:
        """Written on first use, since for a large tree the words take longer than all the figures."""
        return np.array(paths_in_words(self._tree, self.leaf.tolist()), object)

    def to_dict(self) -> dict[str, Array]:
        """The arrays by name, for a data frame."""
        return {name: getattr(self, name).copy() for name in _COLUMNS}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "rule": self.rule, "_tree": None}

    @property
    def _subject(self) -> str:
        return "mean target" if self._label is None else f"rate of {self._label}"

    def _blocks(self) -> list[Block]:
        n_ends, half = len(self.leaf), _MOST_LISTED // 2
        shown = range(n_ends) if n_ends <= _MOST_LISTED else [*range(half), *range(n_ends - half, n_ends)]
        overall = "" if math.isnan(self._overall) else f" is {self._rate_text(self._overall)}"
        title = f"Segments, by the {self._subject} in training"
        if n_ends > _MOST_LISTED:
            title += f" (the first and last {half} of {n_ends:,}; to_dict has them all)"
        lines = [self._line(at) for at in shown]
        leaves = self.leaf[shown].tolist()
        words = self.rule[shown] if "rule" in vars(self) else paths_in_words(self._tree, leaves)
        rules = [[str(leaf), printable(text)] for leaf, text in zip(leaves, words, strict=True)]
        return [
            f"On {self._rows_in_words()}{f' the {self._subject}{overall}, and' * bool(overall)} the "
            f"population stability index is {'unknown' if math.isnan(self.psi) else f'{self.psi:.4f}'}",
            Grid(title, list(lines[0]), [list(line.values()) for line in lines], n_names=2),
            Grid("Rules", ["leaf", "rule"], rules, n_names=2),
        ]

    def _line(self, at: int) -> dict[str, str]:
        prediction, low, high = (
            self.prediction[at],
            self._rate_text(self.low[at]),
            self._rate_text(self.high[at]),
        )
        line = {
            "leaf": str(self.leaf[at]),
            "prediction": amount(prediction) if self._label is None else label_names([prediction])[0],
            "rows": amount(self.rows[at]),
            "share": percent(self.share[at]),
            "train share": "" if math.isnan(self.train_share[at]) else percent(self.train_share[at]),
            "train rate": self._rate_text(self.train_rate[at]),
        }
        if math.isnan(self._overall):
            return line
        return line | {
            "rate": self._rate_text(self.rate[at]),
            "95% interval": low and f"{low} to {high}",
            "lift": "" if math.isnan(self.lift[at]) else f"{self.lift[at]:.2f}",
        }

    def _rate_text(self, rate: float) -> str:
        return "" if math.isnan(rate) else amount(rate) if self._label is None else percent(rate)
