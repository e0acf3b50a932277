"""`to_onnx`: one tree, or many and the way they combine, as an ONNX model."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import invalid, optional_import
from .._core import Tree, __version__
from .._input.costs import Costs
from .._input.schema import UNSEEN, Array, Schema
from .._input.values import as_number, plain_text
from .._model.class_choice import scoring
from .._model.fitted import Fitted
from .description import Description
from .onnx_nodes import FIRST_CODE, Ensemble
from .statistics import Statistics
from .value_kinds import value_kind

if TYPE_CHECKING:
    from onnx import ModelProto

# ONNX Runtime lags behind the newest versions that onnx would write.
_IR_VERSION = 10
_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}


def to_onnx(fitted: Fitted, missing_text: str) -> "ModelProto":
    fitted.require_one_target("to_onnx")
    trees, costs = fitted.trees, fitted.record.costs
    build = partial(build_onnx, fitted.schema, fitted.labels(), trees, costs=costs, missing_text=missing_text)
    if fitted.record.boosting is None:
        return build(scale=1 / len(trees))
    baseline, link = fitted.record.boosting
    return build(feeds=[index % len(baseline) for index in range(len(trees))], baseline=baseline, link=link)


def build_onnx(
    schema: Schema,
    labels: Sequence[Any] | None,
    trees: Sequence[Tree],
    *,
    feeds: Sequence[int | None] | None = None,
    baseline: Sequence[float] | None = None,
    scale: float = 1.0,
    link: str = "identity",
    costs: Costs | None = None,
    missing_text: str = "",
) -> "ModelProto":
    """The model whose output k is `link(baseline[k] + scale * the sum of the leaf values that feed k)`.

    `link` is "identity", "exp", "sigmoid" or "softmax".

    `feeds` has for each tree the one output that its leaves' number goes to, or None if their values go to
    all outputs, which is the default. Under "sigmoid", a single output is the second class's score.
    """
    if not isinstance(missing_text, str):
        raise invalid("missing_text", missing_text, "a string")
    width = 1 if labels is None or link == "sigmoid" else len(labels)
    described = [Description(Statistics(tree), schema, None, "separate") for tree in trees]
    # The input's rows are counted from a column, even if no tree looks at one.
    used = sorted({feature for tree in described for feature in tree.used_features}) or [0]
    graph = _Graph([schema.name(feature) for feature in used])
    columns = [_read_column(graph, schema, feature, missing_text) for feature in used]
    table = graph.add("Concat", *columns, axis=1)

    slots = {feature: slot for slot, feature in enumerate(used)}
    total = _sum_trees(graph, table, slots, described, feeds or [None] * len(trees), width)
    if scale != 1:
        total = graph.add("Mul", total, np.array(float(scale)))
    if baseline is not None:
        total = graph.add("Add", total, np.array(baseline, np.float64))
    if link == "sigmoid":  # the softmax of 0 and the score, which is precise in both tails
        total = graph.add("Pad", total, np.array([0, 1, 0, 0], np.int64))
    if link != "identity":
        total = graph.add("Exp" if link == "exp" else "Softmax", total)

    if labels is None:
        graph.output("value", graph.add("Squeeze", total, _axis(1)), np.dtype(np.float64), ["rows"])
    else:
        classes = _label_array(labels)
        matrix, tied = scoring(costs)
        scores = total if matrix is None else graph.add("MatMul", total, matrix)
        enough = graph.add("Mul", graph.add("ReduceMax", scores, _axis(1)), np.array(tied))
        is_top = graph.add(
            "Cast", graph.add("GreaterOrEqual", scores, enough), to=graph.onnx.TensorProto.INT32
        )
        label = graph.add("Gather", classes, graph.add("ArgMax", is_top, axis=1, keepdims=0))
        graph.output("label", label, classes.dtype, ["rows"])
        graph.output("probabilities", total, np.dtype(np.float64), ["rows", len(labels)])
    return graph.model()


class _Graph:
    """An ONNX graph being built. Inputs take the columns' names, and other names avoid those."""

    def __init__(self, column_names: list[str]) -> None:
        self.onnx = optional_import("onnx", "to_onnx needs the onnx package: pip install onnx")
        self._taken = {"", *column_names}  # to ONNX, the empty name means no input
        self._numbers = count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: np.dtype[Any]) -> str:
        name = name or self._free_name(name)
        self._inputs.append(self._declare(name, dtype, ["rows"]))
        return name

    def output(self, name: str, value: str, dtype: np.dtype[Any], shape: list[str | int]) -> None:
        name = self._free_name(name)
        self._nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._declare(name, dtype, shape))

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Gives the name of the result. Arrays become constants."""
        to_tensor = self.onnx.numpy_helper.from_array
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else self._free_name(f"c{next(self._numbers)}"))
            if not isinstance(value, str):
                self._constants.append(to_tensor(value, names[-1]))
        attributes = {
            key: to_tensor(it) if isinstance(it, np.ndarray) else it for key, it in attributes.items()
        }
        result = self._free_name(f"{operator}{next(self._numbers)}")
        self._nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def model(self) -> "ModelProto":
        helper = self.onnx.helper
        model: ModelProto = helper.make_model(
            helper.make_graph(self._nodes, "rtree", self._inputs, self._outputs, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="rtree",
            producer_version=__version__,
        )
        return model

    def _declare(self, name: str, dtype: np.dtype[Any], shape: list[str | int]) -> Any:
        helper = self.onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    def _free_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _read_column(graph: _Graph, schema: Schema, feature: int, missing_text: str) -> str:
    """One column of the table: its numbers or its level codes."""
    name, column = schema.name(feature), schema.column(feature)
    is_text = value_kind(column) in ("text", "integer")
    values = graph.input(name, np.dtype(object if is_text else np.float64))
    if column.kind == "category":
        keys: list[Any] = list(map(str if is_text else as_number, column.levels))
        if is_text and missing_text in keys:
            raise ValueError(
                f"Column {name!r} has the level {missing_text!r}, which ONNX would take for a missing value. "
                "Set missing_text to a string that is not a level."
            )
        positions = graph.add(
            "LabelEncoder",
            values,
            domain=_ML,
            keys_tensor=np.array([*keys, missing_text], object) if is_text else np.array([*keys, np.nan]),
            values_tensor=np.arange(len(keys) + 1, dtype=np.int64),
            default_tensor=np.array([len(keys) + 1], np.int64),
        )
        table = np.array([*range(FIRST_CODE, FIRST_CODE + len(keys)), np.nan, UNSEEN], np.float64)
        codes = graph.add("Gather", table, positions)
        # onnx's ReferenceEvaluator matches no key to NaN, and would treat it as an unseen level.
        values = codes if is_text else graph.add("Where", graph.add("IsNaN", values), values, codes)
    return graph.add("Unsqueeze", values, _axis(1))


def _sum_trees(
    graph: _Graph,
    table: str,
    slots: dict[int, int],
    trees: Sequence[Description],
    feeds: Sequence[int | None],
    width: int,
) -> str:
    """Sum the trees. An ONNX leaf holds one number, so a leaf of class shares holds an index into a table."""
    direct, indirect = Ensemble(slots), Ensemble(slots)
    lookups: list[Array] = []
    n_rows = 0
    for tree, output in zip(trees, feeds, strict=True):
        _refuse_routes(tree)
        if output is not None or width == 1:
            direct.add(tree, output or 0, tree.values[:, 0].tolist())
        else:
            indirect.add(tree, len(lookups), range(n_rows, n_rows + len(tree.values)))
            lookups.append(tree.values)
            n_rows += len(tree.values)
    sums = []
    if len(lookups) < len(trees):
        sums.append(graph.add("TreeEnsemble", table, domain=_ML, n_targets=width, **direct.attributes()))
    if lookups:
        ends = graph.add("TreeEnsemble", table, domain=_ML, n_targets=len(lookups), **indirect.attributes())
        rows = graph.add("Cast", ends, to=graph.onnx.TensorProto.INT64)
        sums.append(
            graph.add("ReduceSum", graph.add("Gather", np.vstack(lookups), rows), _axis(1), keepdims=0)
        )
    return sums[0] if len(sums) == 1 else graph.add("Add", *sums)


def _refuse_routes(tree: Description) -> None:
    reasons = {"surrogates": "routes it by surrogate columns", "spread": "sends fractional rows down several"}
    for split in tree.splits():
        if split.missing in reasons:
            raise ValueError(
                f"ONNX's trees send a missing value down one fixed branch, but this model "
                f"{reasons[split.missing]}. Use to_sql or to_python, or fit with missing='separate'."
            )


def _label_array(labels: Sequence[Any]) -> Array:
    """Labels of a type that ONNX lacks become text."""
    if all(type(label) in (bool, int, float) for label in labels):
        numbers = np.array(labels)
        if numbers.dtype.kind != "O" and numbers.tolist() == list(labels):
            return numbers
    return np.array(list(map(plain_text, labels)), object)


def _axis(axis: int) -> Array:
    return np.array([axis], np.int64)
