"""An XGBoost model as one of ours, from its JSON or UBJSON form."""

import json
import math
import os
import re
from itertools import pairwise
from typing import Any

import numpy as np

from .._estimators.sklearn_base import NotFittedError
from .._files import read_file
from .._input.messages import show
from .._input.schema import Array
from .._input.values import is_a
from .foreign import (
    Boosted,
    Columns,
    Nodes,
    Refusal,
    boosted_nodes,
    build_booster,
    importing,
    make_columns,
    move_thresholds,
    require,
)
from .ubjson import read_ubjson

_LINKS = {
    **dict.fromkeys(
        ["reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror"], "identity"
    ),
    **dict.fromkeys(
        ["reg:absoluteerror", "reg:quantileerror", "reg:expectileerror", "binary:logitraw"], "identity"
    ),
    **dict.fromkeys(["rank:pairwise", "rank:ndcg", "rank:map"], "identity"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"], "exp"),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "sigmoid"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
}
_FEWEST_CODES, _MOST_CODES = 32, 2**20  # of all the columns whose levels the file does not list


def from_xgboost(model: Any) -> Any:
    """An XGBoost model as a fitted `HistGradientBoostingClassifier` or `Regressor` with the same predictions.

    A model that cannot be kept exactly raises `ValueError`, and a damaged file `ModelFileError`.

    Parameters
    ----------
    model : Booster, scikit-learn wrapper, or path of a .json or .ubj model
        A path needs no XGBoost.

    Examples
    --------
    >>> import rtree
    >>> import xgboost
    >>> theirs = xgboost.XGBClassifier().fit([[at] for at in range(60)], [0] * 30 + [1] * 30)
    >>> rtree.from_xgboost(theirs).predictor().predict_one([45])
    1
    """
    if isinstance(model, str | os.PathLike):
        data = read_file(model)
    elif is_a(model, "xgboost", "Booster"):
        data = bytes(model.save_raw("ubj"))
    elif is_a(model, "xgboost", "XGBModel"):
        if not model.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(model).__name__} is not fitted yet. Fit it before from_xgboost."
            )
        with importing("from_xgboost", type(model).__name__):
            if callable(model.objective):
                raise Refusal("it has a custom objective, whose link is unknown")
            if not (model.missing is None or math.isnan(model.missing)):
                raise Refusal(f"it takes {model.missing} for a missing value, and only NaN can be")
        data = bytes(model.get_booster().save_raw("ubj"))
    else:
        raise TypeError(
            "from_xgboost takes an XGBoost Booster, one of its scikit-learn wrappers, or the path of a .json "
            f"or .ubj model, got {show(model)}."
        )
    with importing("from_xgboost", "XGBoost model", is_file=True):
        return build_booster(_read_model(_parse(data)), "XGBoost")


from_xgboost.__module__ = "rtree.estimators"


def _parse(data: bytes) -> Any:
    if re.match(rb"\{[iUIlL]", data):
        return read_ubjson(data)
    if not re.match(rb"(\xef\xbb\xbf)?\s*\{", data):
        raise Refusal(
            "the file is neither JSON nor UBJSON. Write it with save_model, to a name that ends in .json"
        )
    return json.loads(data)


def _read_model(saved: Any) -> Boosted:
    learner = saved["learner"]
    booster, sizes, objective = (
        learner["gradient_booster"],
        learner["learner_model_param"],
        learner["objective"]["name"],
    )
    if booster["name"] not in ("gbtree", "dart"):
        raise Refusal(f"its booster is {show(booster['name'])}, which has no trees")
    if objective not in _LINKS:
        raise Refusal(
            f"its objective {show(objective)} has a link other than identity, exp, sigmoid or softmax"
        )
    if int(sizes.get("num_target", 1)) > 1:
        raise Refusal("it has several targets (multi-output)")
    forest = booster.get("gbtree", booster)["model"]
    saved_trees, n_scores = forest["trees"], max(int(sizes["num_class"]), 1)
    require(len(saved_trees) == int(forest["gbtree_model_param"]["num_trees"]), "it lacks some of its trees")
    if not saved_trees:
        raise Refusal("it has no trees")
    scales = _numbers(booster.get("weight_drop", forest.get("weight_drop", [1] * len(saved_trees))), float)
    trees = [_read_tree(tree, scale) for tree, scale in zip(saved_trees, scales, strict=True)]

    scores = _numbers(forest["tree_info"], int)
    require(len(scores) == len(trees) >= n_scores, "its trees do not make whole rounds")
    if (best := learner["attributes"].get("best_iteration")) is not None:
        n_parallel = int(forest["gbtree_model_param"].get("num_parallel_tree", 1))
        starts = _numbers(
            forest.get("iteration_indptr", range(0, len(trees) + 1, n_scores * n_parallel)), int
        )
        require(int(best) >= 0, "its best iteration is negative")
        scores = scores[: starts[min(int(best) + 1, len(starts) - 1)]]
    # Parallel trees come score by score, and ours take turns.
    by_score = np.argsort(scores, kind="stable")
    is_even = np.array_equal(scores[by_score], np.arange(n_scores).repeat(len(scores) // n_scores))
    require(is_even, "its trees do not make whole rounds")
    trees = [trees[at] for at in by_score.reshape(n_scores, -1).T.ravel()]

    link = _LINKS[objective]
    columns = _read_columns(learner, forest.get("cats", {}).get("enc", []), trees, list(saved["version"]))
    return Boosted(trees, columns, _baseline(sizes["base_score"], link, n_scores), link)


def _numbers(values: Any, kind: type) -> Array:
    """Floats are float32 in XGBoost, and JSON has only enough digits for that."""
    array = np.asarray(values)
    require(
        array.ndim == 1 and (array.dtype.kind in ("biuf" if kind is float else "biu") or not array.size),
        "an array has the wrong type",
    )
    return array.astype(np.float32).astype(np.float64) if kind is float else array.astype(np.int64)


def _baseline(base_score: str, link: str, n_scores: int) -> list[float]:
    """`base_score` is a prediction, except under softmax. XGBoost makes it a score in float32."""
    scores = np.array(base_score.strip("[]").split(","), np.float32)
    if link == "sigmoid":
        scores = -np.log(1 / scores - 1)
    elif link == "exp":
        scores = np.log(scores)
    require(
        len(scores) in (1, n_scores) and np.isfinite(scores).all(),
        "its base_score does not suit its objective",
    )
    return list(np.broadcast_to(scores, n_scores).tolist())


def _read_tree(tree: Any, scale: float) -> Nodes:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise Refusal("its leaves hold vectors (multi_strategy='multi_output_tree')")
    left, conditions = _numbers(tree["left_children"], int), _numbers(tree["split_conditions"], float)
    kinds = _numbers(tree.get("split_type", np.zeros(len(left), int)), int)
    require(len(kinds) == len(conditions) and not (kinds >> 1).any(), "a split is of an unknown kind")
    is_subset = (kinds == 1) & (left >= 0)
    require(not np.isnan(conditions[~is_subset]).any(), "a threshold or a leaf is NaN")
    # A row goes left if its value, rounded to float32, is below the condition.
    below = np.nextafter(conditions.astype(np.float32), np.float32(-np.inf)).astype(np.float64)
    nodes = boosted_nodes(
        (left, _numbers(tree["right_children"], int)),
        _numbers(tree["split_indices"], int),
        np.where(is_subset, np.nan, move_thresholds(below)[0]),
        _numbers(tree["default_left"], int),
        covers=_numbers(tree["sum_hessian"], float),
        gains=_numbers(tree["loss_changes"], float),
        values=conditions * scale,
    )
    if not is_subset.any():
        return nodes
    owners, starts, sizes, codes = (
        _numbers(tree[key], int)
        for key in ("categories_nodes", "categories_segments", "categories_sizes", "categories")
    )
    is_sound = (
        len(owners) == len(sizes)
        and ((sizes >= 0) & (sizes <= len(codes))).all()
        and np.array_equal([*starts, len(codes)], np.cumsum([0, *sizes]))
        and (np.diff(owners) > 0).all()
        and np.isin(np.flatnonzero(is_subset), owners).all()
        and (codes >= 0).all()
    )
    require(is_sound, "a set of levels is wrong")
    owners = owners.repeat(sizes)
    is_kept = is_subset[owners]  # pruning leaves the sets of the splits that it removes
    return nodes._replace(listed_nodes=owners[is_kept], listed_codes=codes[is_kept], listed_go_left=False)


def _read_columns(learner: Any, encodings: list[Any], trees: list[Nodes], version: list[int]) -> Columns:
    n_features, names = (
        int(learner["learner_model_param"]["num_feature"]),
        learner.get("feature_names") or None,
    )
    highest: dict[int, int] = {}  # the highest code that a split lists
    numeric: set[int] = set()
    for tree in trees:
        is_subset = np.isnan(tree.thresholds)
        is_linked = np.isin(np.arange(len(is_subset)), [0, *tree.left, *tree.right])
        numeric.update(tree.features[~is_subset & is_linked & (tree.left >= 0)].tolist())
        listed = zip(tree.features[tree.listed_nodes].tolist(), tree.listed_codes.tolist(), strict=True)
        for index, code in {*listed, *((index, 0) for index in tree.features[is_subset].tolist())}:
            highest[index] = max(highest.get(index, 0), code)

    labels: dict[int, Any] = {}
    for index, encoding in enumerate(encodings):
        if len(encoding["values"]) or len(encoding.get("offsets", ())):
            labels[index] = _read_labels(encoding, version >= [3, 4])
            if labels[index] is None and index in highest:
                raise Refusal(
                    f"column {show(names[index] if names else index)} has labels that are not ASCII, which "
                    "XGBoost before 3.4 does not save whole. Fit it with a later version, or on codes"
                )
    labels = {index: each for index, each in labels.items() if each is not None}
    require(
        all(highest.get(index, 0) < len(each) for index, each in labels.items()),
        "a split lists an unknown level",
    )
    # Without labels the number of codes is unknown. Those just above the highest listed may be real.
    own_codes = {
        index: range(max(2 * code + 2, _FEWEST_CODES))
        for index, code in highest.items()
        if index not in labels
    }
    if sum(map(len, own_codes.values())) > _MOST_CODES:
        raise Refusal(f"its categorical columns have codes up to {max(highest.values()):,}, and no labels")
    require(numeric.isdisjoint(labels | own_codes), "a split does not suit its column")
    return make_columns(n_features, names, labels | own_codes, are_codes=list(own_codes))


def _read_labels(encoding: Any, counts_bytes: bool) -> list[Any] | None:
    """None if they are damaged: XGBoost once took offsets in characters, and cut the bytes at the last."""
    if "offsets" not in encoding:
        return list(np.asarray(encoding["values"]).tolist())
    text, offsets = (
        _numbers(encoding["values"], int).astype(np.uint8).tobytes(),
        _numbers(encoding["offsets"], int),
    )
    require(
        offsets[0] == 0 and offsets[-1] == len(text) and (np.diff(offsets) >= 0).all(), "its labels are wrong"
    )
    return (
        [text[start:end].decode() for start, end in pairwise(offsets.tolist())]
        if counts_bytes or text.isascii()
        else None
    )
