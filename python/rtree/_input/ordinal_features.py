"""The `ordinal_features` parameter: columns whose levels are cut in order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .categorical_features import find_column, listed_columns
from .columns import Form, first_row, missing_rows, read_objects
from .levels import learn_levels, level_key, level_lookup, plain_values, row_codes
from .messages import did_you_mean, listing, show
from .schema import UNSEEN, Array, Column, Schema
from .sources import Source
from .values import is_collection


def ordinal_columns(ordinal_features: object, schema: Schema, source: Source) -> dict[int, Column]:
    """Each ordinal column by its position, with all its declared levels."""
    orders = _declared_orders(ordinal_features, schema, source)
    return {index: _ordered_column(orders[index], schema.name(index)) for index in sorted(orders)}


def _declared_orders(given: object, schema: Schema, source: Source) -> dict[int, Any]:
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {find_column(key, schema, "ordinal_features"): levels for key, levels in given.items()}
    if not (is_collection(given) or (isinstance(given, str) and given == "from_dtype")):
        raise ValueError(
            "ordinal_features must be None, 'from_dtype', a list of columns, or a dict from a column to its "
            f"levels in order, got {show(given)}."
        )
    listed = listed_columns(given, schema, "ordinal_features")
    positions = range(schema.n_features) if listed is None else sorted(listed)
    orders = {index: order for index in positions if (order := source.order_of(index)) is not None}
    for name in (schema.name(index) for index in listed or () if index not in orders):
        raise ValueError(
            f"ordinal_features lists {name!r}, which is not an ordered categorical. Give it such a type, or "
            f"give its order, as in ordinal_features={{{name!r}: [lowest, ..., highest]}}."
        )
    return {index: order for index, order in orders.items() if order}


def _ordered_column(levels: object, name: str) -> Column:
    where = f"The order of {name!r} in ordinal_features"
    if not is_collection(levels) or not len(levels) or isinstance(levels, set | frozenset):
        raise ValueError(f"{where} must be a list of its levels, got {show(levels)}.")
    form = read_objects(list(levels), where)
    if missing_rows(form).any():
        raise ValueError(f"{where} has a missing value. Leave it out, since its route is learned.")
    column, codes = learn_levels(form, where)
    order = codes.astype(np.intp)
    if len(order) > len(column.levels):
        raise ValueError(f"{where} repeats {show(column.levels[np.bincount(order).argmax()])}.")
    return column._replace(order=tuple(order.tolist()))


def ordinal_codes(column: Column, form: Form, where: str) -> Array:
    """A training column as the codes of its declared levels."""
    values, positions = plain_values(form, where)
    lookup = level_lookup(column.levels)
    level_codes = [lookup.get(level_key(value), UNSEEN) for value in values]
    codes = row_codes(level_codes, positions, len(column.levels))
    if UNSEEN in level_codes:
        others = [value for value, code in zip(values, level_codes, strict=True) if code == UNSEEN]
        raise ValueError(
            f"{where} has {listing(others)} (first in row {first_row(codes == UNSEEN)}), which its order in "
            f"ordinal_features lacks.{did_you_mean(others[0], column.levels)}"
        )
    return codes
