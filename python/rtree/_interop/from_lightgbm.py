"""A LightGBM model as one of ours, from its text format."""

import json
import os
import re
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
    require,
    set_bits,
)
from .lightgbm_labels import Evidence, match_label_lists

_LINKS = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], "identity"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "cross_entropy"], "sigmoid"),
    "multiclass": "softmax",
}
_ZERO = float(np.float32(1e-35))  # LightGBM reads a value this near to 0 as 0
# In a split's `decision_type`: two flags, and then which values are missing.
_IS_CATEGORICAL, _DEFAULTS_LEFT = 1, 2
_NONE_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)


def from_lightgbm(model: Any) -> Any:
    """A LightGBM model as a fitted `HistGradientBoostingClassifier` or `Regressor` with the same predictions.

    A model that cannot be kept exactly raises `ValueError`, and a damaged file `ModelFileError`.

    Parameters
    ----------
    model : Booster, scikit-learn wrapper, or path of a text model
        A path needs no LightGBM.

    Examples
    --------
    >>> import rtree
    >>> import lightgbm
    >>> theirs = lightgbm.LGBMClassifier(verbose=-1).fit([[at] for at in range(60)], [0] * 30 + [1] * 30)
    >>> rtree.from_lightgbm(theirs).predictor().predict_one([45])
    1
    """
    classes = None
    if isinstance(model, str | os.PathLike) and "\n" not in str(model):  # which would be a model's own text
        data = read_file(model)
    elif is_a(model, "lightgbm", "Booster"):
        data = model.model_to_string().encode()
    elif is_a(model, "lightgbm", "LGBMModel"):
        if not hasattr(model, "booster_"):
            raise NotFittedError(
                f"This {type(model).__name__} is not fitted yet. Fit it before from_lightgbm."
            )
        data, classes = model.booster_.model_to_string().encode(), getattr(model, "classes_", None)
    else:
        raise TypeError(
            "from_lightgbm takes a LightGBM Booster, one of its scikit-learn wrappers, or the path of a text "
            f"model, got {show(model)}."
        )
    with importing("from_lightgbm", "LightGBM model", is_file=True):
        return build_booster(_read_model(data)._replace(classes=classes), "LightGBM")


from_lightgbm.__module__ = "rtree.estimators"


def _read_model(data: bytes) -> Boosted:
    begins_well = re.match(rb"(\xef\xbb\xbf)?tree\r?\n", data)
    require(begins_well, "it does not begin with the line 'tree', as the file of save_model does")
    text = data.decode().replace("\r\n", "\n")
    body, end, tail = text.partition("\nend of trees\n")
    require(end, "it has no line 'end of trees'")
    header, *blocks = map(_fields, re.split(r"\nTree=\d+\n", body))
    if header["version"] not in ("v3", "v4"):
        raise Refusal(f"its format is {show(header['version'])}, and only v3 and v4 are known")
    require(len(blocks) == len(header["tree_sizes"].split()), "it has another number of trees than it says")
    if not blocks:
        raise Refusal("it has no trees")

    n_scores = int(header["num_tree_per_iteration"])
    require(0 < n_scores <= len(blocks), "its trees do not make whole rounds")
    link, scale = _link(header.get("objective", "custom"))
    if "average_output" in header:
        scale /= len(blocks) // n_scores
    trees = [_read_tree(block, scale) for block in blocks]
    return Boosted(trees, _read_columns(header, tail, trees), [0.0] * n_scores, link)


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _link(objective: str) -> tuple[str, float]:
    """The link, and the factor that LightGBM applies to a score before it."""
    name, *options = objective.split(" ")
    if name == "custom":
        raise Refusal("it has a custom objective, whose link is unknown")
    if name not in _LINKS or "sqrt" in options:
        raise Refusal(
            f"its objective {show(objective)} has a link other than identity, exp, sigmoid or softmax"
        )
    settings = dict(option.partition(":")[::2] for option in options)
    return _LINKS[name], float(settings["sigmoid"]) if name == "binary" else 1.0


def _read_tree(fields: dict[str, str], scale: float) -> Nodes:
    """The splits come first, and then the leaves."""
    if fields.get("is_linear", "0") != "0":
        raise Refusal("it has linear leaves (linear_tree=True)")
    n_leaves = int(fields["num_leaves"])
    n_splits = n_leaves - 1

    def numbers(key: str, kind: type, length: int | None = n_splits) -> Array:
        array: Array = np.array(fields[key].split(), kind)
        require(length in (None, len(array)), f"a tree's {key} has the wrong length")
        return array

    def with_leaves(array: Array, fill: float = 0) -> Array:
        return np.concatenate([array, np.full(n_leaves, fill, array.dtype)])

    values = numbers("leaf_value", float, n_leaves) * scale
    children = np.array([numbers(key, np.int64) for key in ("left_child", "right_child")])
    linked = np.sort(children.ravel())
    is_whole = not n_splits or np.array_equal(linked, np.delete(np.arange(-n_leaves, n_splits), n_leaves))
    require(is_whole, "a tree's nodes are not linked as a tree")
    left, right = np.where(children < 0, n_splits + ~children, children)

    kinds, thresholds = numbers("decision_type", np.int64), numbers("threshold", float)
    is_subset, missing = kinds & _IS_CATEGORICAL > 0, kinds >> 2
    require(((missing >= 0) & (missing <= _NAN_MISSING)).all(), "a split is of an unknown kind")
    require(not np.isnan(thresholds).any(), "a threshold is NaN")
    if (~is_subset & (missing == _ZERO_MISSING)).any():
        raise Refusal("it takes 0 for a missing value (zero_as_missing=True)")
    goes_left = ~is_subset & np.where(missing == _NONE_MISSING, thresholds >= 0, kinds & _DEFAULTS_LEFT > 0)
    # Every value that is read as 0 must go where 0 does.
    past_zero = np.where(thresholds >= 0, _ZERO, np.nextafter(-_ZERO, -1))
    moved = np.where(is_subset, np.nan, np.where(np.abs(thresholds) <= _ZERO, past_zero, thresholds))

    counts = (
        [numbers("internal_count", float), numbers("leaf_count", float, n_leaves)] if n_splits else [[1.0]]
    )
    nodes = boosted_nodes(
        (with_leaves(left, -1), with_leaves(right, -1)),
        with_leaves(numbers("split_feature", np.int64), -1),
        with_leaves(moved),
        with_leaves(goes_left),
        covers=np.concatenate(counts),
        gains=with_leaves(numbers("split_gain", float)),
        values=np.concatenate([np.zeros(n_splits), values]),
    )
    if not is_subset.any():
        return nodes
    # A categorical split's threshold is the number of its bit set.
    subsets = np.flatnonzero(is_subset)
    starts, words = (
        numbers("cat_boundaries", np.int64, len(subsets) + 1),
        numbers("cat_threshold", np.int64, None),
    )
    is_sound = (
        starts[0] == 0
        and starts[-1] == len(words)
        and (np.diff(starts) >= 0).all()
        and not (words >> 32).any()
    )
    require(
        is_sound and np.array_equal(thresholds[subsets], np.arange(len(subsets))), "a set of levels is wrong"
    )
    bits = set_bits(words)
    owners = np.searchsorted(32 * starts, bits, "right") - 1
    return nodes._replace(listed_nodes=subsets[owners], listed_codes=bits - 32 * starts[owners])


def _read_columns(header: dict[str, str], tail: str, trees: list[Nodes]) -> Columns:
    n_features = int(header["max_feature_idx"]) + 1
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    require(len(names) == len(infos) == n_features, "its columns differ in number")
    listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.MULTILINE)
    declared = set(map(int, listed[1].split(","))) if listed else set()
    evidence = [Evidence.read(info, index in declared) for index, info in enumerate(infos)]

    used: set[int] = set()
    for tree in trees:
        splits = tree.left >= 0
        for index, is_subset in set(
            zip(tree.features[splits].tolist(), np.isnan(tree.thresholds[splits]).tolist(), strict=True)
        ):
            require(0 <= index < n_features, "a split's column is out of range")
            require(is_subset == (evidence[index].codes is not None), "a split does not suit its column")
            used.add(index)

    labels = match_label_lists(_label_lists(tail), evidence, used, names)
    ordinal = [index for index, each in labels.items() if each and evidence[index].codes is None]
    own_codes = {at: list(each.codes) for at, each in enumerate(evidence) if each.codes and at not in labels}
    is_unnamed = names == [f"Column_{index}" for index in range(n_features)]
    schema, codes = make_columns(
        n_features,
        None if is_unnamed else names,
        labels | own_codes,
        are_codes=list(own_codes),
        ordinal=ordinal,
    )
    for tree in trees:
        named = zip(tree.features[tree.listed_nodes].tolist(), tree.listed_codes.tolist(), strict=True)
        require(
            all(code in (evidence[at].codes or ()) for at, code in named), "a split lists an unknown level"
        )
    return Columns(schema._replace(has_underscores=not is_unnamed), codes)


def _label_lists(tail: str) -> list[list[Any]]:
    """The last line, which only LightGBM's Python package writes."""
    last = tail.rstrip("\n").rpartition("\n")[2]
    if last == "end of parameters":
        return []
    key, _, value = last.partition(":")
    require(key == "pandas_categorical", "it ends neither with its parameters nor with pandas_categorical")
    lists = json.loads(value) or []
    require(
        isinstance(lists, list) and all(isinstance(each, list) for each in lists), "its labels are not lists"
    )
    return list(lists)
