"""A fitted numeric tree in the forms that people serve it in: an ONNX graph, and Python `if`s."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .contenders import Model
from .machine import CORES


def onnx_session(model: Model) -> Any:
    """ONNX Runtime on the graph that skl2onnx gives a classifier with `zipmap=False`."""
    import onnxruntime
    from onnx import TensorProto, helper

    tree, n_classes = model.tree_, len(model.classes_)
    is_leaf = tree.children_left < 0
    # Rounded down, so that every float32 value takes the branch that the float64 threshold gives it.
    cuts = tree.threshold.astype(np.float32)
    cuts = np.where(cuts > tree.threshold, np.nextafter(cuts, np.float32(-np.inf)), cuts)
    # With two classes a leaf has one vote, the share of the second.
    votes = tree.value[is_leaf, 0, 1:] if n_classes == 2 else tree.value[is_leaf, 0]

    def for_splits(values: Any) -> list[Any]:
        return list(np.where(is_leaf, 0, values).tolist())

    ensemble = helper.make_node(
        "TreeEnsembleClassifier",
        ["X"],
        ["label", "probabilities"],
        domain="ai.onnx.ml",
        nodes_treeids=[0] * tree.node_count,
        nodes_nodeids=list(range(tree.node_count)),
        nodes_modes=["LEAF" if leaf else "BRANCH_LEQ" for leaf in is_leaf],
        nodes_featureids=for_splits(tree.feature),
        nodes_values=for_splits(cuts),
        nodes_truenodeids=for_splits(tree.children_left),
        nodes_falsenodeids=for_splits(tree.children_right),
        nodes_missing_value_tracks_true=[0] * tree.node_count,
        nodes_hitrates=[1.0] * tree.node_count,
        class_treeids=[0] * votes.size,
        class_nodeids=np.flatnonzero(is_leaf).repeat(votes.shape[1]).tolist(),
        class_ids=list(range(votes.shape[1])) * len(votes),
        class_weights=votes.ravel().tolist(),
        classlabels_int64s=model.classes_.tolist(),
        post_transform="NONE",
    )
    declare = helper.make_tensor_value_info
    inputs = [declare("X", TensorProto.FLOAT, [None, model.n_features_in_])]
    outputs = [
        declare("label", TensorProto.INT64, [None]),
        declare("probabilities", TensorProto.FLOAT, [None, n_classes]),
    ]
    graph = helper.make_model(
        helper.make_graph([ensemble], "tree", inputs, outputs),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 1)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    return onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])


def python_ifs(model: Model) -> Callable[[Sequence[float]], Any]:
    """A function of nested `if`s that takes a row without missing values."""
    tree = model.tree_

    def lines(node: int, indent: str) -> list[str]:
        if tree.children_left[node] < 0:
            return [f"{indent}return {model.classes_[tree.value[node, 0].argmax()].item()!r}"]
        return [
            f"{indent}if row[{tree.feature[node]}] <= {float(tree.threshold[node])!r}:",
            *lines(tree.children_left[node], indent + " "),
            *lines(tree.children_right[node], indent),
        ]

    namespace: dict[str, Callable[[Sequence[float]], Any]] = {}
    exec("\n".join(["def predict(row):", *lines(0, " ")]), namespace)
    return namespace["predict"]
