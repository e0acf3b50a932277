"""Fitting on a Dask cluster, and scoring Dask frames and arrays."""

from functools import partial as _partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _checks
from ._dask import cluster as _cluster
from ._dask import scoring as _scoring
from ._dask.forest import grow_forest as _grow_forest
from ._dask.partitions import read_partitions as _read_partitions

if TYPE_CHECKING:
    from ._estimators.base import Estimator

__all__ = ["fit", "predict", "predict_proba", "shap_values"]

_Estimator = TypeVar("_Estimator", bound="Estimator")


def fit(
    estimator: _Estimator | None = None,
    X: object = None,
    y: object = None,
    client: Any = None,
    *,
    sample_weight: object = None,
    max_bins: int = 1024,
    forest: _Estimator | None = None,
) -> _Estimator:
    """Fit a CART tree, a booster or a forest on a cluster, and return it.

    For a tree or a booster the rows stay in their partitions, and workers send histograms. A forest spreads
    its trees instead, so its table must fit in memory here and on each worker.

    Parameters
    ----------
    estimator : DecisionTree, HistGradientBoosting or RandomForest estimator
        A tree needs `max_depth` or `max_leaf_nodes`.
    X : Dask DataFrame or Array
        A forest also takes a table in memory.
    y, sample_weight : Dask Series, DataFrame or Array
        With the partitions of `X`.
    client : distributed.Client or None
        None is the current one.
    max_bins : int
        For a tree, a numeric column with more distinct values is cut at this many quantiles. Boosting uses
        its own `max_bins`.
    forest : estimator or None
        Another name for `estimator`.

    Examples
    --------
    >>> import rtree
    >>> import dask.array as da
    >>> from distributed import Client
    >>> X = da.arange(1000, chunks=250).reshape(-1, 1)
    >>> with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as client:
    ...     model = rtree.dask.fit(rtree.DecisionTreeClassifier(max_depth=3), X, X[:, 0] >= 600, client)
    >>> model.tree_.threshold.item(0)
    599.5
    """
    # Late, so that workers never import scikit-learn.
    from ._dask.fitting import fit_boosting, fit_tree
    from ._dask.refusals import refuse_unsupported
    from ._estimators.boosting.base import Boosting
    from ._estimators.cart import Cart
    from ._estimators.forest.base import Forest

    if estimator is not None and forest is not None:
        raise TypeError("forest is another name for estimator, so give only one of them.")
    model, max_bins = forest if estimator is None else estimator, _checks.count("max_bins", max_bins, 2)
    if isinstance(model, Forest):
        dask, client = _cluster.need("dask"), _cluster.checked_client(client)
        given = (X, y, sample_weight)
        X, y, weights = (client.compute(it, sync=True) if dask.is_dask_collection(it) else it for it in given)
        return model._fit(X, y, weights, _partial(_grow_forest, client))
    if not isinstance(model, Cart | Boosting):
        raise TypeError(
            "estimator must be a CART tree, a booster or a random forest from rtree, got "
            f"{_cluster.type_name(model)}."
        )
    refuse_unsupported(model)
    partitions, client = _read_partitions(X, y, sample_weight), _cluster.checked_client(client)
    if isinstance(model, Cart):
        model._state = fit_tree(model, client, partitions, max_bins)
    else:
        model._state = fit_boosting(model, client, partitions)
    return cast(_Estimator, model)


def predict(model: Any, frame: Any) -> Any:
    """Lazy predictions of a fitted estimator or a `Predictor`, one partition at a time.

    A Dask frame gives a series with its index, or with several targets a frame. A Dask array gives an array.

    Parameters
    ----------
    model : fitted estimator or Predictor
        It is sent to the workers once.
    frame : Dask DataFrame or Array
        The rows to score.

    Examples
    --------
    >>> import rtree
    >>> import dask.array as da
    >>> model = rtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> rtree.dask.predict(model, da.from_array([[0], [10]], chunks=1)).compute().tolist()
    ['low', 'high']
    """
    return _scoring.score(_scoring.as_predictor(model), frame, "frame", _scoring.PREDICTIONS)


def predict_proba(model: Any, X: Any) -> Any:
    """Lazy class probabilities. A Dask frame gives a frame with a column for each class.

    A Dask array gives an array. With several targets, there is a list of either.

    Parameters
    ----------
    model : fitted estimator or Predictor
        It is sent to the workers once.
    X : Dask DataFrame or Array
        The rows to score.

    Examples
    --------
    >>> import rtree
    >>> import dask.array as da
    >>> model = rtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> rtree.dask.predict_proba(model, da.from_array([[0], [10]], chunks=1)).compute().tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    predictor = _scoring.as_predictor(model)
    targets = range(predictor._fitted.n_outputs)
    each = [_scoring.score(predictor, X, "X", _scoring.PROBABILITIES, target) for target in targets]
    return each if len(each) > 1 else each[0]


def shap_values(model: Any, X: Any, *, label: object = None) -> Any:
    """Lazy SHAP values. A Dask array gives the array that `model.shap_values` would, and a frame a frame.

    Parameters
    ----------
    model : fitted estimator or Predictor
        It is sent to the workers once.
    X : Dask DataFrame or Array
        The rows to score.
    label : a class or None
        Keeps the values of this class. A frame needs it if they have an axis for the classes.

    Examples
    --------
    >>> import rtree
    >>> import dask.array as da
    >>> model = rtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> rtree.dask.shap_values(model, da.from_array([[0], [10]], chunks=1), label="high").compute().tolist()
    [[-0.5], [0.5]]
    """
    predictor = _scoring.as_predictor(model)
    return _scoring.score(predictor, X, "X", _scoring.SHAP_VALUES, predictor._fitted.class_code(label))


# A pickled lazy prediction may name these two.
def _predict_block(block: Any, predictor: Any) -> Any:
    return _scoring.PREDICTIONS.of_block(predictor._fitted, block, None)


def _predict_partition(partition: Any, predictor: Any) -> Any:
    return _scoring.PREDICTIONS.of_partition(predictor._fitted, partition, None)
