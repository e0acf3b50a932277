"""Raw scores, which have a column for each tree of a round, and the predictions that they stand for."""

from collections.abc import Iterator, Sequence

import numpy as np

from ... import _core
from ..._input.schema import Array, Table
from ..._model.class_choice import choose_classes
from ..._model.fitted import Fitted


def baseline_and_link(fitted: Fitted) -> tuple[list[float], str]:
    """The initial raw scores, and the name of the function from raw scores to predictions."""
    assert fitted.record.boosting is not None
    return fitted.record.boosting


def raw_scores(
    trees: Sequence[_core.Tree], baseline: Sequence[float], rows: tuple[Table, int], n_jobs: int | None
) -> Array:
    if not trees:
        return np.tile(np.array(baseline, np.float64), (rows[1], 1))
    return _core.Model(trees, (baseline, "identity"), None).values_of(rows, n_jobs).reshape(-1, len(baseline))


def staged_scores(fitted: Fitted, X: object, n_jobs: int | None) -> Iterator[Array]:
    baseline, _ = baseline_and_link(fitted)
    rows, width = fitted.encoder.encode(X, n_jobs), len(baseline)
    scores = raw_scores((), baseline, rows, n_jobs)
    for start in range(0, len(fitted.trees), width):
        scores += raw_scores(fitted.trees[start : start + width], [0.0] * width, rows, n_jobs)
        yield scores.copy()


def decisions(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def probabilities(fitted: Fitted, scores: Array) -> Array:
    return _linked(fitted, scores).reshape(len(scores), len(fitted.target_classes[0]))


def predictions(fitted: Fitted, scores: Array) -> Array:
    if fitted.classes is not None:
        return fitted.classes.take(choose_classes(probabilities(fitted, scores), fitted.record.costs))
    return _linked(fitted, scores)


def _linked(fitted: Fitted, scores: Array) -> Array:
    """By the core, since numpy's `exp` can differ from that of `predict` in the last bit."""
    return _core.apply_link(scores.ravel(), scores.shape[1], baseline_and_link(fitted)[1])
