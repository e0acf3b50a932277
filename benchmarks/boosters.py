"""Boosters of the same size, otherwise at their own defaults. All take `category` columns."""

from collections.abc import Callable

from .contenders import LIGHTGBM, RTREE, XGBOOST, Model
from .machine import CORES
from .options import Options
from .workloads import Task

ROUNDS, LEAVES, RATE = 100, 31, 0.1
SETTINGS = f"{ROUNDS} rounds, {LEAVES} leaves, a learning rate of {RATE} and no early stopping"


def _rtree(task: Task) -> Model:
    import rtree

    cls = (
        rtree.HistGradientBoostingRegressor if task == "regression" else rtree.HistGradientBoostingClassifier
    )
    return cls(
        max_iter=ROUNDS,
        max_leaf_nodes=LEAVES,
        learning_rate=RATE,
        early_stopping=False,
        handle_unknown="ignore",
        n_jobs=CORES,
    )


def _lightgbm(task: Task) -> Model:
    import lightgbm

    cls = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    return cls(n_estimators=ROUNDS, num_leaves=LEAVES, learning_rate=RATE, n_jobs=CORES, verbose=-1)


def _xgboost(task: Task) -> Model:
    import xgboost

    return (xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier)(
        n_estimators=ROUNDS,
        grow_policy="lossguide",
        max_depth=0,
        max_leaves=LEAVES,
        learning_rate=RATE,
        enable_categorical=True,
        n_jobs=CORES,
    )


def boosters(options: Options) -> dict[str, Callable[[Task], Model]]:
    """What builds each library's booster, by name. rtree's is first."""
    peers = {LIGHTGBM.name: _lightgbm, XGBOOST.name: _xgboost} if options.peers else {}
    return {RTREE.name: _rtree, **peers}
