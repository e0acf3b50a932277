"""Which rows each tree of a forest was grown on, and how `FitRecord.details` holds that.

A sample is never stored: the tree's seed draws it again. See docs/model-file.md.
"""

import math
import zlib
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .. import _checks, _core
from .._input.schema import Array
from .._warnings import DataWarning, warn
from .fitted import Fitted

_MOST_DRAWS = 2**31 - 1


class Sampling(NamedTuple):
    """What the trees of one call to `fit` draw from."""

    n_rows: int  # 0 if unknown, for a forest that was grown elsewhere
    n_draws: int  # 0 without a bootstrap
    checksum: int  # of the targets, to tell whether a warm start has the same rows
    weights: Array | None

    def rows(self, seed: int) -> Array:
        if not self.n_draws:
            return np.arange(self.n_rows, dtype=np.int32)
        return _core.bootstrap_rows((self.n_rows, self.n_draws, self.weights, False), seed)

    def has_rows_of(self, other: "Sampling") -> bool:
        return (self.n_rows, self.checksum) == (other.n_rows, other.checksum)

    def equals(self, other: "Sampling") -> bool:
        if self.weights is None or other.weights is None:
            return self[:3] == other[:3] and self.weights is other.weights
        return self[:3] == other[:3] and np.array_equal(self.weights, other.weights)


class Sample(NamedTuple):
    """The rows of one tree, as the seed that draws them."""

    sampling: Sampling
    seed: int

    def rows(self) -> Array:
        return self.sampling.rows(self.seed)


def checksum(labels: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(labels, labels.dtype.newbyteorder("<")).data)


def to_details(samples: list[Sample]) -> dict[str, Array]:
    """The samples as arrays. Consecutive trees that share a `Sampling` object are stored as one batch."""
    batches, weights = [], [np.empty(0)]
    for _, group in groupby(samples, lambda sample: id(sample.sampling)):
        first, *others = group
        n_rows, n_draws, crc, drawn_by = first.sampling
        batches.append([1 + len(others), n_rows, n_draws, crc, drawn_by is not None])
        if drawn_by is not None:
            weights.append(drawn_by)
    return {
        "seeds": np.array([sample.seed for sample in samples], np.int64),
        "batches": np.array(batches, np.int64),
        "weights": np.concatenate(weights),
    }


def samples_of(fitted: Fitted) -> list[Sample]:
    details = fitted.record.details
    if not details or "batches" not in details:
        return [Sample(Sampling(0, 0, 0, None), 0)] * len(fitted.trees)
    samplings, start = [], 0
    for n_trees, n_rows, n_draws, crc, is_weighted in details["batches"].tolist():
        weights = details["weights"][start : start + n_rows] if is_weighted else None
        start += n_rows * is_weighted
        samplings += [Sampling(n_rows, n_draws, crc, weights)] * n_trees
    return list(map(Sample, samplings, details["seeds"].tolist()))


def out_of_bag_shape(fitted: Fitted, n_rows: int) -> tuple[int, ...]:
    """As in scikit-learn: rows, then classes if there are any, then targets if there are several."""
    classes = [max(map(len, fitted.target_classes))] if fitted.target_classes else []
    return (n_rows, *classes, *([fitted.n_outputs] if fitted.n_outputs > 1 else []))


def has_valid_details(fitted: Fitted) -> bool:
    """Whether a forest's details could have come from a fit."""
    details = fitted.record.details or {}

    def has(name: str, dtype: type, *shape: int) -> bool:
        return name in details and details[name].dtype == dtype and details[name].shape == shape

    if not details.keys() & {"seeds", "batches", "weights", "oob_score", "oob_values"}:
        return True
    if "batches" not in details or not has("batches", np.int64, details["batches"].size // 5, 5):
        return False
    batches, n_trees = details["batches"], len(fitted.trees)
    counts, n_rows, n_draws, _, is_weighted = batches.T
    if not (
        ((batches >= [1, 0, 0, 0, 0]) & (batches <= [n_trees, _MOST_DRAWS, _MOST_DRAWS, 2**32 - 1, 1])).all()
        and counts.sum() == n_trees
        and not n_draws[n_rows == 0].any()
        and has("weights", np.float64, int(n_rows @ is_weighted))
        and has("seeds", np.int64, n_trees)
        and ((details["seeds"] >= 0) & (details["seeds"] < 2**32)).all()
        and (np.isfinite(details["weights"]) & (details["weights"] >= 0)).all()
        and all(each.any() for each in np.split(details["weights"], n_rows[is_weighted == 1].cumsum())[:-1])
    ):
        return False
    return not details.keys() & {"oob_score", "oob_values"} or (
        "oob_score" in details
        and details["oob_score"].dtype == np.float64
        and has("oob_values", np.float64, *out_of_bag_shape(fitted, int(n_rows[-1])))
    )


def count_draws(max_samples: object, n_rows: int, weights: Array | None) -> int:
    if max_samples is None:
        return n_rows
    if not (_checks.is_number(max_samples) and 0 < max_samples < math.inf):
        raise _checks.invalid("max_samples", max_samples, "None, a number of rows, or a share above 0.0")
    with np.errstate(over="ignore"):
        whole = n_rows if weights is None else float(weights.sum())
    is_count = _checks.is_integer(max_samples)
    amount = max_samples if is_count else float(max_samples) * whole
    if amount > _MOST_DRAWS:
        raise _checks.invalid(
            "max_samples", max_samples, f"small enough to draw at most {_MOST_DRAWS:,} rows"
        )
    n_draws = max(1, int(amount))
    if not is_count and n_draws < max(10, n_rows ** (1 / 3)):
        warn(
            f"max_samples={max_samples} is a share of the total weight, {whole:g}, which gives a low number "
            f"({n_draws}) of bootstrap samples. Pass an integer for a number of rows.",
            DataWarning,
        )
    return n_draws
