"""The `class_weight` parameter."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .messages import did_you_mean, listing, show
from .schema import Array
from .targets import Targets
from .values import as_number, attoseconds, family, kind_of

ClassWeight: TypeAlias = Mapping[Any, float] | list[Mapping[Any, float]] | str | None


def weigh_targets(
    class_weight: object, classes: Sequence[Array], codes: Array, weights: Array | None, *, by_weight: bool
) -> Array | None:
    """The row weights times each target's class weights. Where they would overflow, all shrink alike.

    "balanced" evens out the classes' weights if `by_weight`, and otherwise their numbers of rows.
    """
    if class_weight is None:
        return weights
    if weights is None:
        weights = np.ones(len(codes))
    columns = codes.reshape(len(codes), -1).T
    if isinstance(class_weight, str) and class_weight == "balanced":
        return _balance(columns, weights, by_weight)
    for mapping, labels, column in zip(_mappings(class_weight, len(classes)), classes, columns, strict=True):
        weights = _times(weights, _class_factors(mapping, labels).take(column))
        require_weight_left(weights.any(), class_weight)
    return weights


def require_weight_left(has_some: object, class_weight: object) -> None:
    if not has_some:
        raise ValueError(f"class_weight={show(class_weight)} leaves every row with a weight of zero.")


def class_factors(targets: Targets, weighted: Array | None) -> list[float]:
    """In proportion, what `weigh_targets` multiplied each class's weights by. Empty if it did nothing."""
    codes, n_classes, weights = targets
    if weighted is None or weighted is weights or codes.ndim > 1:
        return []
    before = np.bincount(codes, None if weights is None else weights / weights.max(), n_classes)
    after = np.bincount(codes, weighted / weighted.max(), n_classes)
    with np.errstate(over="ignore"):
        factors = np.divide(after, before, out=np.ones(n_classes), where=before > 0)
    return list(np.where(np.isfinite(factors), factors, 0).tolist())


def factors_from_counts(
    class_weight: object, classes: Sequence[Array], counts: Sequence[Array], largest_weight: float
) -> list[Array]:
    """What `weigh_targets` would multiply each target's classes by, given their numbers of weighted rows."""
    if class_weight is None:
        return []
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = [own.sum() / np.count_nonzero(own) / np.maximum(own, 1) for own in counts]
    else:
        factors = list(map(_class_factors, _mappings(class_weight, len(classes)), classes))
    largest = float(largest_weight)
    for own in factors:
        if math.isinf(largest * float(own.max())):
            own /= largest
        largest *= float(own.max())
    return factors


def likely_class_factors(class_weight: object, classes: Array, rows: Array, weights: Array) -> Array:
    """The same from the parameter, and from each node's training rows and class weights. NaN if unknown."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, str):
        return _class_factors(_mappings(class_weight, 1)[0], classes)
    # "balanced" can be undone only if it alone made the weights. Each node then gives an equation for it.
    inverses, _, rank, _ = np.linalg.lstsq(weights, rows, rcond=None)
    is_solved = rank == len(classes) and (inverses > 0).all() and np.allclose(weights @ inverses, rows)
    return 1 / inverses if is_solved else np.full(len(classes), np.nan)


def _mappings(class_weight: object, n_targets: int) -> Sequence[Mapping[Any, Any]]:
    each: Sequence[Any] = class_weight if isinstance(class_weight, list | tuple) else [class_weight]
    if not all(isinstance(mapping, Mapping) for mapping in each):
        raise ValueError(
            "class_weight must be None, 'balanced' or a dict from label to weight (with several targets, a "
            f"list of dicts), got {show(class_weight)}."
        )
    if isinstance(class_weight, Mapping) and n_targets > 1:
        raise ValueError(
            f"For multi-output, class_weight should be a list of dicts, one for each of the {n_targets} "
            f"targets, or 'balanced', got {show(class_weight)}."
        )
    if len(each) != n_targets:
        raise ValueError(
            f"The number of elements in class_weight should match number of outputs, but it has {len(each)} "
            f"and y has {n_targets}."
        )
    return each


def _times(weights: Array, factors: Array) -> Array:
    with np.errstate(over="ignore"):
        product: Array = weights * factors
    return weights / weights.max() * factors if math.isinf(product.max()) else product


def _balance(columns: Array, weights: Array, by_weight: bool) -> Array:
    """A row of weight zero is not counted, nor is a class that has no other rows."""
    amounts = weights if by_weight else np.sign(weights)
    with np.errstate(over="ignore"):
        if amounts.sum() > np.finfo(np.float64).max / 2:
            amounts = amounts * 2.0**-64
    # Mantissas and exponents are multiplied separately, since a very light class's factor could overflow.
    balanced, powers = np.frexp(weights)
    for codes in columns:
        totals = np.bincount(codes, amounts)
        mantissas, exponents = np.frexp(np.where(totals > 0, totals, 1))
        mean, mean_exponent = math.frexp(totals.sum() / np.count_nonzero(totals))
        balanced, carried = np.frexp(balanced * (mean / mantissas).take(codes))
        powers += carried + (mean_exponent - exponents).take(codes)
    excess = max(0, powers[weights > 0].max() - np.finfo(np.float64).maxexp)
    result: Array = np.ldexp(balanced, powers - excess)
    return result


def _class_factors(class_weight: Mapping[Any, Any], classes: Array) -> Array:
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= as_number(weight) < math.inf):
            raise ValueError(
                f"class_weight must hold finite numbers of at least 0, got {show(weight)} for {show(label)}."
            )
    labels = list(classes) if classes.dtype.kind in "Mm" else classes.tolist()
    weight_of = {_label_key(label): weight for label, weight in class_weight.items()}
    keys = list(map(_label_key, labels))
    unweighted = [label for label, key in zip(labels, keys, strict=True) if key not in weight_of]
    # An unknown key is an error only if some class has no key, since a fold may lack a rare class.
    if unweighted and len(labels) - len(unweighted) < len(weight_of):
        spare = [label for label in class_weight if _label_key(label) not in keys]
        raise ValueError(
            f"class_weight names {listing(spare)}, which y lacks, and has no weight for "
            f"{listing(unweighted)}.{did_you_mean(spare[0], unweighted)}"
        )
    return np.array([weight_of.get(key, 1) for key in keys], np.float64)


def _label_key(label: object) -> object:
    """numpy's dates and durations do not hash as Python's equal ones do."""
    kind = kind_of(label)
    return (family(kind), attoseconds(label)) if kind in ("date", "datetime", "duration") else label
