"""What the importers share: another library's nodes and labels, and building our model from them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._estimators.registry import ESTIMATORS
from .._input.columns import missing_rows, read_objects
from .._input.levels import learn_levels
from .._input.messages import show
from .._input.schema import Array, Column, Schema
from .._model.fitted import FitRecord, Fitted
from .._model.model_file import ModelFileError

_MOST_COLUMNS = 2**24
_LEAST_WEIGHT = 1e-30  # a node must weigh something, though its cover may be 0
_MOST_GAIN = 1e100
_NONE = np.empty(0, np.int64)


class Refusal(Exception):
    """A sound model that cannot be kept exactly. The text says why."""


class Nodes(NamedTuple):
    """One tree, as `src/python/foreign.rs` describes it."""

    left: Array
    right: Array
    features: Array
    thresholds: Array
    margins: Array
    missing_goes_left: Array
    rows: Array
    weights: Array
    impurities: Array
    values: Array
    listed_nodes: Array = _NONE
    listed_codes: Array = _NONE
    listed_go_left: bool = True


class Columns(NamedTuple):
    schema: Schema
    codes: dict[int, list[int]]  # for each categorical column, the source's code of each level


class Boosted(NamedTuple):
    """Tree i adds to score i mod the length of `baseline`."""

    trees: Sequence[Nodes]
    columns: Columns
    baseline: Sequence[float]
    link: str
    classes: Array | None = None  # by default 0, 1 and so on


@contextmanager
def importing(function: str, what: str, *, is_file: bool = False) -> Iterator[None]:
    """Words the errors. In a file, whatever a wrong shape raises means that it is malformed."""
    try:
        with np.errstate(all="ignore"):  # what overflows is refused as not finite
            yield
    except Refusal as refusal:
        raise ValueError(f"{function} cannot import this {what}: {refusal}.") from None
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        if not is_file:
            raise
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:300].removesuffix(".")
        raise ModelFileError(f"The {what} is malformed or truncated: {reason}.") from error


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def make_columns(
    n_features: int,
    names: Sequence[str] | None,
    labels: Mapping[int, Sequence[Any]],
    *,
    are_codes: Sequence[int] = (),
    ordinal: Sequence[int] = (),
) -> Columns:
    """`labels` are in the order of the source's codes, except where they `are_codes` themselves."""
    require(0 < n_features <= _MOST_COLUMNS, f"it has {n_features} columns")
    if names is not None:
        are_names = len(names) == len({name for name in names if isinstance(name, str)}) == n_features
        require(are_names, "its columns lack distinct names")
    schema = Schema(n_features, None if names is None else tuple(map(str, names)), {}, None, tuple(ordinal))
    codes, are_own, are_ordered = {}, set(are_codes), set(ordinal)
    for index, given in sorted(labels.items()):
        require(0 <= index < n_features, "a categorical column is out of range")
        where = f"column {schema.name(index)!r}"
        form = read_objects(list(given), where)
        column, level_codes = learn_levels(form, where) if len(given) else (Column("category"), _NONE)
        if missing_rows(form).any() or len(column.levels) < len(given):
            raise Refusal(
                f"the levels of {where} repeat or include a missing value, such as None: {show(list(given))}"
            )
        order = tuple(level_codes.astype(np.intp).tolist()) if index in are_ordered else None
        schema.special[index] = column._replace(order=order)
        codes[index] = list(column.levels) if index in are_own else np.argsort(level_codes).tolist()
    return Columns(schema, codes)


def boosted_nodes(
    children: tuple[Array, Array],
    features: Array,
    thresholds: Array,
    missing_goes_left: Array,
    *,
    covers: Array,
    gains: Array,
    values: Array,
) -> Nodes:
    """The cover stands for the rows and for the weight."""
    covers = covers.astype(np.float64)
    return Nodes(
        children[0].astype(np.int64),
        children[1].astype(np.int64),
        features.astype(np.int64),
        thresholds.astype(np.float64),
        np.zeros(len(thresholds)),
        missing_goes_left.astype(bool),
        covers,
        np.maximum(covers, _LEAST_WEIGHT),
        np.nan_to_num(gains.astype(np.float64)).clip(0, _MOST_GAIN),
        values.astype(np.float64).reshape(-1, 1, 1),
    )


def set_bits(words: Array) -> Array:
    """The positions of the ones in a run of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.ascontiguousarray(words, "<u4").view(np.uint8), bitorder="little"))


def move_thresholds(thresholds: Array) -> tuple[Array, Array]:
    """The largest float64 whose float32 rounding is at most each threshold, and its margin for display."""
    is_finite = np.isfinite(thresholds)
    finite = np.where(is_finite, thresholds, 0)
    with np.errstate(over="ignore", under="ignore"):
        below = finite.astype(np.float32)
        below = np.where(below > finite, np.nextafter(below, np.float32(-np.inf)), below)
        # Past the largest float32, rounding behaves as if the next one were 2^128.
        step = np.minimum(np.nextafter(below, np.float32(np.inf)).astype(np.float64), 2.0**128) - below
        halfway = below + step / 2
        moved = np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))
    # The training values are gone. A few float32 steps undo their rounding, so that 2.4499999881 shows as
    # 2.45. A quarter never passes a whole number from half-way, and half a step passes no float32 at all.
    margins = np.maximum(np.minimum(4 * step, 0.25), step / 2)
    return np.where(is_finite, moved, thresholds), np.where(is_finite, margins, 0)


def build_booster(model: Boosted, source: str, **parameters: Any) -> Any:
    """`source` is the library's name. `parameters` matter only to a later `fit`."""
    trees, (schema, codes), baseline, link, classes = model
    require(baseline and len(trees) % len(baseline) == 0, "its trees do not make whole rounds")
    if link == "softmax" and len(baseline) == 2:  # two classes have one score: the second's less the first's
        trees = [tree if at % 2 else tree._replace(values=-tree.values) for at, tree in enumerate(trees)]
        baseline, link = [baseline[1] - baseline[0]], "sigmoid"
    n_classes = {"sigmoid": 2, "softmax": len(baseline)}.get(link, 0)
    require(link == "softmax" or len(baseline) == 1, "its objective does not suit its number of scores")
    classes = np.arange(n_classes) if classes is None else np.array(classes)
    if n_classes and len(classes) != n_classes:
        raise Refusal(f"it has {len(classes)} label(s) for {n_classes} classes")

    name = "HistGradientBoostingClassifier" if n_classes else "HistGradientBoostingRegressor"
    defaults: dict[str, Any] = {"max_iter": len(trees) // len(baseline)}
    defaults |= {"loss": "poisson"} if link == "exp" else {}
    defaults |= {"categorical_features": sorted(codes)} if codes else {}
    estimator = ESTIMATORS[name](**defaults | parameters)
    boosting = list(map(float, baseline)), link
    record = FitRecord(name, "separate", "warn", schema.n_features, boosting=boosting, source=source)
    built = _core.trees_from_arrays(trees, schema.n_features, codes, has_classes=False, is_boosted=True)
    estimator._state = Fitted(built, schema, [classes] if n_classes else [], record)
    return estimator
