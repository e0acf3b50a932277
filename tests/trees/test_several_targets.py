"""Several targets at once: the forms of y, scores, and what refuses them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rtree
from numpy.testing import assert_array_equal
from option_cases import build
from sklearn.exceptions import DataConversionWarning
from support import both_estimators

X = np.arange(4.0)[:, None]
Y = np.array([[0, 5], [0, 7], [1, 7], [1, 9]])

FORMS = {
    "lists": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "rows": list,
    "masked": np.ma.array,
    "pandas": pd.DataFrame,
    "polars": lambda y: pl.DataFrame(y, orient="row"),
    "arrow": lambda y: pa.table({f"y{target}": column for target, column in enumerate(y.T)}),
}


@both_estimators
@pytest.mark.parametrize("form", FORMS)
def test_any_table_holds_targets_and_one_column_is_one_target(criterion, form):
    model = build(criterion).fit(X, FORMS[form](Y))
    assert_array_equal(model.predict(X), Y)
    assert model.score(X, FORMS[form](Y)) == 1
    assert model.predict(X[:0]).shape == (0, 2)
    assert model.fit(X, FORMS[form](Y[:, 1:])).predict(X).tolist() == Y[:, 1].tolist()


def test_each_target_keeps_its_type():
    y = pd.DataFrame({"word": list("aabb"), "count": Y[:, 1]})
    model = build("gini").fit(X, y)
    assert model.predict(X).tolist() == y.to_numpy().tolist()
    assert [shares.shape for shares in model.predict_log_proba(X)] == [(4, 2), (4, 3)]
    for text in (Y.astype("U1"), Y.astype("U1").tolist()):
        assert model.fit(X, text).predict(X).dtype == "U1"


def test_accuracy_needs_every_target_right():
    model = build("gini").fit(X, Y)
    assert model.score(X, [[0, 5], [0, 9], [2, 7], [1, 9]], sample_weight=[1, 1, 2, 4]) == 5 / 8


@both_estimators
def test_errors_name_the_target(criterion):
    with pytest.raises(ValueError, match=r"Column 'b' of y has a missing value.*row 2"):
        build(criterion).fit(X, pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 1, None, 1]}))
    with pytest.raises(ValueError, match="y has no columns"):
        build(criterion).fit(X, Y[:, :0])
    with pytest.raises(ValueError, match=r"y has 1 column.*2 in fit"):
        build(criterion).fit(X, Y).score(X, Y[:, 0])


@pytest.mark.parametrize(
    ("class_weight", "message"), [({0: 2}, "list of dicts"), ([{0: 2}], "has 1 and y has 2")]
)
def test_class_weight_needs_a_dict_for_each(class_weight, message):
    with pytest.raises(ValueError, match=f"class_weight.*{message}"):
        build("gini", class_weight=class_weight).fit(X, Y)


@both_estimators
@pytest.mark.parametrize("method", ["evaluate", "prune"])
def test_methods_for_one_target_refuse_by_name(criterion, method):
    with pytest.raises(ValueError, match=f"{method} does not support several targets"):
        getattr(build(criterion).fit(X, Y), method)(X, Y)


@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier", "information_gain"])
def test_callers_of_one_target_refuse_more_and_warn_of_a_column(name):
    call = rtree.information_gain if name == "information_gain" else getattr(rtree, name)().fit
    with pytest.raises(ValueError, match=f"{name} does not support several targets"):
        call(X, Y)
    with pytest.warns(DataConversionWarning, match="column-vector"):
        call(X, Y[:, :1])
