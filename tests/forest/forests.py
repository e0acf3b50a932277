"""What the forest tests share."""

import numpy as np
import pytest
import rtree
from tables import mixed_frame

KINDS = [rtree.RandomForestClassifier, rtree.RandomForestRegressor]

both_forests = pytest.mark.parametrize("kind", KINDS, ids=["classifier", "regressor"])


def frame(n_rows=200, **options):
    """Text, numbers and missing values, with a whole target that suits either forest."""
    return mixed_frame(n_rows, **options)


def uneven_weights(n_rows):
    return np.random.default_rng(1).choice([0, 0.5, 1, 2], n_rows)


def counts_of(forest, n_rows):
    """Trees x rows: how often each was drawn."""
    return np.array([np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_])
