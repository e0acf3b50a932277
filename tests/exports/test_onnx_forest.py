"""ONNX Runtime gives a forest's own predictions."""

import numpy as np
import pytest
import rtree
from engines import run_onnx
from forests import both_forests, frame
from numpy.testing import assert_allclose, assert_array_equal
from tables import both_splits


@both_forests
@both_splits
@pytest.mark.parametrize("n_classes", [2, 3])
def test_onnx_gives_what_predict_does(kind, split, n_classes):
    X, y = frame(300, n_targets=n_classes)
    if kind is rtree.RandomForestClassifier:
        y = np.array(["low", "middle", "high"])[y]
    # An even number of trees makes tied votes.
    forest = kind(6, categorical_split=split, handle_unknown="ignore", random_state=0).fit(X[:150], y[:150])
    X.loc[290:, "x3"] = "unseen"
    found = run_onnx(forest.to_onnx(), X.astype(object).where(X.notna(), None).to_dict("list"))
    if kind is rtree.RandomForestClassifier:
        assert_array_equal(found["label"], forest.predict(X))
        assert_allclose(found["probabilities"], forest.predict_proba(X), atol=1e-12)
    else:
        assert_allclose(found["value"], forest.predict(X), atol=1e-12)


@pytest.mark.parametrize("missing", ["surrogate", "fractional"])
def test_routes_that_onnx_lacks_are_refused(missing):
    with pytest.raises(ValueError, match=missing):
        rtree.RandomForestRegressor(2, missing=missing).fit(*frame()).to_onnx()
