"""How each library is asked for one tree. Imports are late, so `--no-peers` needs none of the peers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

from .machine import CORES
from .options import Options
from .workloads import Task

Model = Any


@dataclass(frozen=True)
class Contender:
    name: str
    build: Callable[..., Model]
    """Takes a task, a depth limit or None, and further parameters; gives an unfitted estimator."""
    count_leaves: Callable[[Model], int] = methodcaller("get_n_leaves")
    booster: bool = False


def _rtree(task: Task, max_depth: int | None, **params: Any) -> Model:
    import rtree

    cls = rtree.DecisionTreeRegressor if task == "regression" else rtree.DecisionTreeClassifier
    return cls(max_depth=max_depth, random_state=0, **params)


def _sklearn(task: Task, max_depth: int | None, **params: Any) -> Model:
    from sklearn import tree

    cls = tree.DecisionTreeRegressor if task == "regression" else tree.DecisionTreeClassifier
    return cls(max_depth=max_depth, random_state=0, **params)


# Both boosters have shrinkage and regularisation off, which makes their one tree nearest to CART's.
def _xgboost(task: Task, max_depth: int | None) -> Model:
    import xgboost

    cls = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    return cls(
        n_estimators=1,
        tree_method="exact",
        max_depth=max_depth or 100,  # The exact method insists on a limit.
        learning_rate=1.0,
        reg_lambda=0.0,
        min_child_weight=0.0,
        n_jobs=CORES,
    )


def _lightgbm(task: Task, max_depth: int | None) -> Model:
    import lightgbm

    cls = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    return cls(
        n_estimators=1,
        max_depth=max_depth or -1,
        num_leaves=2 ** (max_depth or 15),  # It needs a limit; this is about a full flights tree.
        learning_rate=1.0,
        min_child_samples=1,
        n_jobs=CORES,
        verbose=-1,
    )


def _xgboost_leaves(model: Model) -> int:
    return int(model.get_booster().get_dump()[0].count("leaf="))


def _lightgbm_leaves(model: Model) -> int:
    return int(model.booster_.dump_model()["tree_info"][0]["num_leaves"])


RTREE = Contender("rtree", partial(_rtree, n_jobs=CORES))
RTREE_SERIAL = Contender("rtree, 1 thread", partial(_rtree, n_jobs=1))
SKLEARN = Contender("scikit-learn", _sklearn)
XGBOOST = Contender("XGBoost", _xgboost, _xgboost_leaves, booster=True)
LIGHTGBM = Contender("LightGBM", _lightgbm, _lightgbm_leaves, booster=True)


def lineup(options: Options, *, boosters: bool) -> list[Contender]:
    """The contenders of one case. `RTREE` is first, as ratios are taken to it."""
    peers = [SKLEARN, XGBOOST, LIGHTGBM] if boosters else [SKLEARN]
    return [RTREE, RTREE_SERIAL, *(peers if options.peers else [])]
