"""The reports that `evaluate` returns."""

import math
from functools import cached_property

import numpy as np

from .._input.costs import Costs
from .._input.labels import label_key
from .._input.levels import distinct_numbers
from .._input.schema import Array
from .._input.targets import Targets
from .._input.values import kind_of
from .._model.class_choice import choose_classes
from .intervals import scaled, wilson
from .probabilities import Forecasts, probability_scores
from .report_layout import Block, Grid, Report, amount, label_names, text_width

_WIDEST_TEXT = 100
_MOST_IN_MATRIX = 20
_MOST_CLASSES_LISTED = 40
_LONGEST_RANKING = 15


def accuracy_score(codes: Array, predicted: Array, weights: Array | None) -> float:
    """With several targets, a row counts only if all of them are right. `predicted` may be flat."""
    is_right = codes == predicted.reshape(codes.shape)
    return float(np.average(is_right.all(axis=1) if codes.ndim > 1 else is_right, weights=scaled(weights)))


class ClassificationReport(Report):
    """How a classifier did on some rows.

    `labels` holds the fitted classes and any other label of these rows, sorted. `precision`, `recall` and
    `f1` have an entry for each, which is 0 where it would be 0/0. `accuracy_interval` is Wilson's at 95%,
    for the effective number of rows. `roc_auc`, `log_loss` and `brier` judge the probabilities, and `cost` is
    the mean under the `cost_matrix`, or else the error rate. A figure that the rows cannot give is NaN.
    """

    __module__ = "rtree._reports"

    # For a report that was pickled without them.
    roc_auc = log_loss = brier = cost = math.nan

    def __init__(
        self, classes: Array, new_labels: Array, targets: Targets, forecasts: Forecasts, costs: Costs | None
    ) -> None:
        codes, _, weights = targets
        super().__init__(len(codes), weights)
        predicted = choose_classes(forecasts.shares, costs).take(forecasts.groups)
        self.accuracy = accuracy_score(codes, predicted, weights)
        shares = scaled(weights)
        n_effective = len(codes) if shares is None else float(shares.sum() ** 2 / np.square(shares).sum())
        low, high = wilson(self.accuracy, n_effective)
        self.accuracy_interval = float(low), float(high)
        self.roc_auc, self.log_loss, self.brier = probability_scores(forecasts, codes, weights)
        self.cost = 1 - self.accuracy if costs is None else _mean_cost(costs, codes, predicted, weights)

        self.labels, positions = _merge_labels(classes, new_labels)
        n_labels = len(self.labels)
        self._unseen = positions[len(classes) :]
        # Only non-empty cells are stored, since the whole confusion matrix is quadratic in the labels.
        cells, cell_of = distinct_numbers(positions.take(codes) * n_labels + positions.take(predicted))
        self._true, self._predicted = np.divmod(cells, n_labels)
        self._amounts = np.bincount(cell_of, weights)

        # Weights are scaled down only if their sums could overflow, so that tiny ones do not underflow.
        sums = self._amounts
        if weights is not None and weights.max() > 2.0**960:
            sums = np.bincount(cell_of, weights * 2.0**-64)
        right = np.bincount(self._true, sums * (self._true == self._predicted), n_labels)
        actual, claimed = (np.bincount(side, sums, n_labels) for side in (self._true, self._predicted))
        self.precision = _ratio(right, claimed)
        self.recall = _ratio(right, actual)
        self.f1 = _ratio(2 * right, actual + claimed)
        self._shares_of_true = _ratio(sums, actual[self._true])

    @cached_property
    def confusion_matrix(self) -> Array:
        """Counts, or sums of weights: a row for each true label and a column for each predicted one."""
        return self._dense(self._amounts)

    def _dense(self, cells: Array) -> Array:
        matrix = np.zeros((len(self.labels),) * 2, cells.dtype)
        matrix[self._true, self._predicted] = cells
        return matrix

    def _blocks(self) -> list[Block]:
        names = label_names(self.labels)
        low, high = self.accuracy_interval
        accuracy = f"Accuracy {self.accuracy:.4f} (95% interval {low:.4f} to {high:.4f})"
        blocks: list[Block] = [
            "\n".join([f"{accuracy} on {self._rows_in_words()}", *self._figures()]),
            self._matrix_grid(names) or self._mistakes_grid(names),
            self._classes_grid(names),
        ]
        if len(self._unseen):
            shown = ", ".join(names[position] for position in self._unseen[:3])
            rest = f" and {len(self._unseen) - 3:,} more" if len(self._unseen) > 3 else ""
            blocks.append(f"Not seen in fit: {shown}{rest}")
        return blocks

    def _figures(self) -> list[str]:
        named = {"ROC AUC": self.roc_auc, "log loss": self.log_loss, "Brier score": self.brier}
        parts = [f"{name} {figure:.4f}" for name, figure in named.items() if not math.isnan(figure)]
        line = ", ".join([*parts, f"mean cost {amount(self.cost)}"])
        return [line[0].upper() + line[1:]] if parts else []

    def _matrix_grid(self, names: list[str]) -> Grid | None:
        """None if it would be too large to read."""
        if len(names) > _MOST_IN_MATRIX:
            return None
        cells = [list(map(amount, row)) for row in self.confusion_matrix.tolist()]
        numbers = [f"[{position}]" for position in range(len(names))]
        numbered = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
        for top, side in ((names, names), (numbers, numbered)):
            rows = [[name, *row] for name, row in zip(side, cells, strict=True)]
            grid = Grid("Confusion matrix (rows true, columns predicted)", ["", *top], rows)
            if text_width(grid) <= _WIDEST_TEXT:
                return grid
        return None

    def _mistakes_grid(self, names: list[str]) -> Block:
        wrong = np.flatnonzero((self._true != self._predicted) & (self._amounts > 0))
        if not wrong.size:
            return "No row is misclassified."
        rows = [
            [names[self._true[cell]], names[self._predicted[cell]], amount(self._amounts[cell])]
            for cell in wrong[_largest(self._amounts[wrong])]
        ]
        title = f"Commonest mistakes ({len(rows)} of {len(wrong):,}; confusion_matrix has them all)"
        return Grid(title, ["true", "predicted", self._unit()], rows, n_names=2)

    def _classes_grid(self, names: list[str]) -> Grid:
        title, shown = "By class", np.arange(len(names))
        if len(names) > _MOST_CLASSES_LISTED:
            missed = np.where(self._true == self._predicted, 0, self._amounts)
            shown = _largest(np.bincount(self._true, missed, len(names)))
            title = f"Classes most often missed ({len(shown)} of {len(names):,})"
        support = np.bincount(self._true, self._amounts, len(names))
        figures = (self.precision, self.recall, self.f1)
        rows = [[names[k], *(f"{figure[k]:.4f}" for figure in figures), amount(support[k])] for k in shown]
        return Grid(title, ["", "precision", "recall", "f1", self._unit()], rows)

    def _unit(self) -> str:
        return "weight" if self._is_weighted else "rows"


def _largest(amounts: Array) -> Array:
    return np.argsort(-amounts, kind="stable")[:_LONGEST_RANKING]


def _ratio(part: Array, whole: Array) -> Array:
    ratio: Array = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return ratio


def _mean_cost(costs: Costs, codes: Array, predicted: Array, weights: Array | None) -> float:
    """A class that fit never saw is a mistake that costs 1."""
    paid = np.array([*costs, [1.0] * len(costs)])[np.minimum(codes, len(costs)), predicted]
    _, power = math.frexp(paid.max())  # so that the sum cannot overflow
    return float(np.ldexp(np.average(np.ldexp(paid, -power), weights=scaled(weights)), power))


def _merge_labels(classes: Array, new_labels: Array) -> tuple[Array, Array]:
    """All the labels sorted, and the position of each code among them."""
    if not len(new_labels):
        return classes, np.arange(len(classes))
    parts = (classes, new_labels)
    if classes.dtype.kind == new_labels.dtype.kind:
        labels = np.concatenate(parts)
    else:  # as objects: numpy's common type could round integers, and `tolist` could turn dates into them
        each = (label for part in parts for label in (part if part.dtype.kind in "Mm" else part.tolist()))
        labels = np.fromiter(each, object)
    kind = kind_of(classes[0]) or "text"
    order = np.argsort(np.array([label_key(label, kind) for label in labels], object))
    return labels[order], np.argsort(order)


class RegressionReport(Report):
    """How a regressor did on some rows: `rmse`, `mae` and `r2`.

    As in scikit-learn, `r2` is NaN for one row, and for a constant target is 1 if exact and else 0.
    """

    __module__ = "rtree._reports"

    def __init__(self, numbers: Array, predicted: Array, weights: Array | None) -> None:
        super().__init__(len(numbers), weights)
        is_one_row = len(numbers) == 1
        shares = scaled(weights)
        if shares is not None:
            present = shares > 0
            numbers, predicted, shares = numbers[present], predicted[present], shares[present]
        errors, error_power = _differences(numbers, predicted)
        # Offsets from one target value, so that a constant target has a variance of exactly zero.
        offsets, offset_power = _differences(numbers, numbers[0 if shares is None else shares.argmax()])
        square = np.average(np.square(errors), weights=shares)
        spread = np.average(np.square(offsets - np.average(offsets, weights=shares)), weights=shares)
        with np.errstate(over="ignore"):
            self.rmse = float(np.ldexp(np.sqrt(square), error_power))
            self.mae = float(np.ldexp(np.average(np.abs(errors), weights=shares), error_power))
            if spread:
                self.r2 = float(1 - np.ldexp(square / spread, 2 * (error_power - offset_power)))
            else:
                self.r2 = math.nan if is_one_row else float(square == 0)

    def _blocks(self) -> list[Block]:
        r2 = amount(self.r2) if self.r2 < -1000 else f"{self.r2:.4f}"
        figures = [amount(self.rmse), amount(self.mae), r2]
        return [Grid(f"Errors on {self._rows_in_words()}", ["RMSE", "MAE", "R2"], [figures], n_names=0)]


def regression_reports(numbers: Array, predicted: Array, weights: Array | None) -> list[RegressionReport]:
    """A report for each target. `numbers` has a row for each sample, and `predicted` may be flat."""
    actual, claimed = (each.reshape(len(numbers), -1).T for each in (numbers, predicted))
    return [RegressionReport(a, b, weights) for a, b in zip(actual, claimed, strict=True)]


def _differences(first: Array, second: Array) -> tuple[Array, int]:
    """`first - second` as `scaled * 2**power`, with `scaled` below 1 so that squaring cannot overflow."""
    with np.errstate(over="ignore"):
        differences = first - second
    is_halved = bool(np.isinf(differences).any())
    if is_halved:
        differences = first / 2 - second / 2
    _, power = math.frexp(np.abs(differences).max())
    return np.ldexp(differences, -power), power + is_halved
