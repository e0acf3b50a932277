"""Early stopping by a scorer, which is shown the estimator as it stands after each round."""

from collections.abc import Callable, Sequence
from functools import wraps
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..._evaluate.reports import RegressionReport, accuracy_score
from ..._input.schema import Array
from ..._input.sources import is_frame
from ..._input.values import is_a
from ..._model.class_choice import choose_classes
from ..._model.fitted import Fitted
from ..base import Estimator
from .datasets import Dataset
from .parameters import Scoring
from .raw_scores import decisions, predictions, probabilities

_ANSWERS: dict[str, Callable[[Fitted, Array], Array]] = {
    "predict": predictions,
    "predict_proba": probabilities,
    "decision_function": lambda _, scores: decisions(scores),
}


class Scorer:
    """Scores one set of rows, given the model so far and its raw scores for them."""

    def __init__(
        self, estimator: Estimator, scoring: Scoring, dataset: Dataset, classes: Array | None
    ) -> None:
        self._estimator = estimator
        self._dataset = dataset
        self._function = _named_scorer(scoring) if isinstance(scoring, str) else scoring
        self._X = None if scoring is None else _own_rows(dataset)
        self._y = dataset.labels if classes is None else classes.take(dataset.labels.astype(np.intp))

    def __call__(self, fitted: Fitted, scores: Array) -> float:
        labels, weights = self._dataset.outcomes
        if self._function is not None:
            keywords = {} if weights is None else {"sample_weight": weights}
            return float(self._function(self._snapshot(fitted, scores), self._X, self._y, **keywords))
        if fitted.classes is None:
            return RegressionReport(labels, predictions(fitted, scores), weights).r2
        predicted = choose_classes(probabilities(fitted, scores), fitted.record.costs)
        return accuracy_score(labels, predicted, weights)

    def _snapshot(self, fitted: Fitted, scores: Array) -> object:
        """A fitted copy, which answers for these rows from their scores instead of walking every tree."""
        copy = self._estimator._copy_with(_state=fitted)

        def with_shortcut(method: Callable[[object], Array], name: str) -> Callable[[object], Array]:
            return wraps(method)(
                lambda X: _ANSWERS[name](fitted, scores.copy()) if X is self._X else method(X)
            )

        for name in _ANSWERS:
            if hasattr(copy, name):
                setattr(copy, name, with_shortcut(getattr(copy, name), name))
        return copy


def _named_scorer(name: str) -> Any:
    if not find_spec("sklearn"):
        raise ImportError(
            f"scoring={name!r} needs scikit-learn, which has the named scorers. Install it, or set scoring "
            "to 'loss', None or a callable."
        )
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        raise ValueError(
            "scoring must be 'loss', one of sklearn.metrics.get_scorer_names(), a callable or None, "
            f"got {name!r}."
        )
    return get_scorer(name)


def _own_rows(dataset: Dataset) -> object:
    """The dataset's rows in the form that the caller gave."""
    X: Any = dataset.source
    if dataset.positions is None:
        return X
    if is_frame(X):
        import narwhals.stable.v2 as nw

        is_pandas = is_a(X, "pandas", "DataFrame")
        return X.iloc[dataset.positions] if is_pandas else nw.from_native(X)[dataset.positions].to_native()
    if isinstance(X, Sequence):
        return [X[position] for position in dataset.positions]
    return (X.tocsr() if hasattr(X, "tocsr") else np.asanyarray(X))[dataset.positions]
