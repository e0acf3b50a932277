"""The settings that need more than histograms, refused by name before any work."""

from .._estimators.boosting.base import Boosting
from .._estimators.cart import Cart


def refuse_unsupported(estimator: Cart | Boosting) -> None:
    def refuse(name: str, reason: str, remedy: str) -> ValueError:
        return ValueError(
            f"rtree.dask.fit does not support {name}={getattr(estimator, name)!r}, {reason}. {remedy}"
        )

    def has(name: str, *values: str) -> bool:
        value = getattr(estimator, name)
        return isinstance(value, str) and value in values

    medians = "since a leaf's quantile needs its rows, which stay on the workers"
    if isinstance(estimator, Cart):
        if estimator.max_depth is None and estimator.max_leaf_nodes is None:
            raise ValueError(
                "rtree.dask.fit needs max_depth or max_leaf_nodes, or the tree would grow with the table."
            )
        if has("criterion", "absolute_error"):
            raise refuse("criterion", medians, "Use 'squared_error' or 'poisson'.")
        if has("missing", "surrogate", "fractional"):
            raise refuse("missing", "since it routes a row by more than its bin", "Use 'separate'.")
        if has("ccp_alpha", "cv", "1se"):
            raise refuse("ccp_alpha", "which cross-validates", "Give a number, or call prune on a sample.")
        return
    if has("loss", "absolute_error", "quantile"):
        raise refuse("loss", medians, "Use another loss.")
    if estimator.max_bins is None:
        raise refuse("max_bins", "since the workers keep only bins", "Give a number.")
    if estimator.warm_start and estimator.__sklearn_is_fitted__():
        raise refuse("warm_start", "since the earlier trees cut through the new bins", "Set it to False.")
    if estimator.early_stopping and not has("scoring", "loss"):
        raise refuse(
            "scoring", "since a scorer needs every prediction", "Use 'loss', or early_stopping=False."
        )
