"""scikit-learn's trees and categories, in the form that the importers share."""

from typing import Any

import numpy as np

from .._input.schema import Array
from .foreign import Columns, Nodes, boosted_nodes, make_columns, move_thresholds, set_bits

_BITSET, _HASH = 1, 2  # values of `Tree.split_kind`
_BITS = 256  # in a bit set


def read_columns(model: Any) -> Columns:
    is_categorical = getattr(model, "is_categorical_", None)
    listed = [] if is_categorical is None else np.flatnonzero(is_categorical).tolist()
    names = getattr(model, "feature_names_in_", None)
    if listed and getattr(model, "_preprocessor", None) is None:  # before 1.4, a level is its own code
        labels = {index: model._bin_mapper.bin_thresholds_[index].astype(int).tolist() for index in listed}
        return make_columns(int(model.n_features_in_), names, labels, are_codes=listed)
    encoded = model._preprocessor.transformers_[0][1].categories_ if listed else []
    # The encoder puts NaN last, and gives it no code.
    known = (list(each[:-1] if len(each) and each[-1] != each[-1] else each) for each in encoded)
    return make_columns(int(model.n_features_in_), names, dict(zip(listed, known, strict=True)))


def read_tree(tree: Any, has_classes: bool, columns: Columns) -> Nodes:
    """From a `tree_`."""
    weights, values = tree.weighted_n_node_samples, tree.value
    if has_classes:
        values = values / values.sum(axis=2, keepdims=True) * weights[:, None, None]
    # Its rounding can leave a pure node just below zero, and with missing values 1.3 computes some as NaN.
    impurities = np.where(np.isfinite(tree.impurity), np.maximum(tree.impurity, 0), 0)
    nodes = Nodes(
        tree.children_left.astype(np.int64),
        tree.children_right.astype(np.int64),
        tree.feature.astype(np.int64),
        *move_thresholds(tree.threshold),
        _missing_goes_left(tree),
        tree.n_node_samples.astype(np.float64),
        np.ascontiguousarray(weights),
        impurities,
        np.ascontiguousarray(values),
    )
    if not columns.codes:
        return nodes
    owners = np.flatnonzero((nodes.left >= 0) & np.isin(tree.split_kind, [_BITSET, _HASH]))
    words = tree._left_cat_bitset[owners]
    if (tree.split_kind[owners] == _HASH).any():
        rows, codes = np.nonzero(_hashed(words[:, :1], max(map(len, columns.codes.values()))))
    else:
        rows, codes = np.divmod(set_bits(words), _BITS)
    return _with_subsets(nodes, owners, rows, codes)


def _missing_goes_left(tree: Any) -> Array:
    """Before 1.3 there are no routes, so a missing value takes the heavier branch, as in our own trees."""
    if hasattr(tree, "missing_go_to_left"):
        return np.array(tree.missing_go_to_left, bool)
    weights = tree.weighted_n_node_samples
    return np.array(weights[tree.children_left] >= weights[tree.children_right])


def _hashed(seeds: Array, n_codes: int) -> Array:
    """Whether each code goes left at each random split: the last bit of a hash, lowbias32, of both."""
    mixed = seeds ^ np.arange(n_codes, dtype=np.uint32)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
    goes_left: Array = mixed & 1
    return goes_left


def _with_subsets(nodes: Nodes, owners: Array, rows: Array, codes: Array) -> Nodes:
    """`rows` has a position in `owners` for each of the `codes` that go left."""
    nodes.thresholds[owners] = np.nan
    return nodes._replace(listed_nodes=owners[rows].astype(np.int64), listed_codes=codes.astype(np.int64))


def read_histogram_tree(predictor: Any, columns: Array) -> Nodes:
    """`columns` has the position in X of each of its features."""
    own = predictor.nodes
    is_leaf = own["is_leaf"].astype(bool)
    left, right = (np.where(is_leaf, -1, own[side].astype(np.int64)) for side in ("left", "right"))
    nodes = boosted_nodes(
        (left, right),
        columns[own["feature_idx"]],
        own["num_threshold"],
        own["missing_go_to_left"],
        covers=own["count"],
        gains=own["gain"],
        values=own["value"],
    )
    owners = np.flatnonzero(own["is_categorical"].astype(bool) & ~is_leaf)
    rows, codes = np.divmod(set_bits(predictor.raw_left_cat_bitsets[own["bitset_idx"][owners]]), _BITS)
    return _with_subsets(nodes, owners, rows, codes)
