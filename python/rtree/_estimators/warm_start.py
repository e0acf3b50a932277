"""`warm_start`: giving the old and the new trees the same codes for columns, levels and classes."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._input.columns import read_objects
from .._input.encoder import encoder_of_all_columns
from .._input.floats import column_title
from .._input.labels import match_labels
from .._input.levels import learn_levels, level_key, level_lookup, row_codes
from .._input.messages import listing
from .._input.schema import NUMBER, UNSEEN, Array, Column, Schema, SparseTable, Table
from .._input.sources import open_table
from .._input.tables import column_of
from .._input.values import family
from .._model.fitted import Fitted


def merge_columns(earlier: Fitted, X: object, own: Schema, own_table: Table) -> tuple[Schema, Table]:
    """The earlier schema plus X's new levels, and X encoded by it. `own` was learned from X alone."""
    before = earlier.schema
    if own == before:
        return own, own_table
    if own.n_features != before.n_features:
        raise cannot_continue(f"X has {own.n_features} features, and had {before.n_features}")
    encoder = encoder_of_all_columns(before, "ignore", earlier.record.estimator)
    try:
        source = open_table(X)
        positions, (table, _) = encoder.locate(source), encoder.encode(X)
    except ValueError as error:
        raise cannot_continue(str(error).removesuffix(".")) from None

    special, codes = dict(before.special), {}
    for index, position in enumerate(positions):
        old, new = before.column(index), own.column(position)
        if (index in before.ordinal) != (position in own.ordinal) or (index in before.ordinal and old != new):
            raise cannot_continue(f"ordinal_features has changed for column {before.name(index)!r}")
        if old.kind == "category":
            where, codes[index] = column_title(before, index), column_of(table, index)
            if (codes[index] == UNSEEN).any():
                now = new, column_of(own_table, position)
                if new.kind != "category":
                    now = learn_levels(source.read(position, where), where)
                special[index], codes[index] = _merge_levels((old, codes[index]), now, where)
        elif old.kind == new.kind or np.isnan(column_of(own_table, position)).all():
            continue  # a column without values has no kind of its own
        elif new.kind == "category":
            raise cannot_continue(f"column {before.name(index)!r} is categorical in only one of the two fits")
        else:
            special[index] = Column(family(old.kind))

    if isinstance(own_table, SparseTable):  # the encoder's table is CSR, and fit needs CSC
        table = own_table._replace(overrides=list(codes.items()))
    elif codes:
        table = [codes.get(index, column_of(table, index)) for index in range(before.n_features)]
    return before._replace(special={at: each for at, each in special.items() if each != NUMBER}), table


def _merge_levels(
    before: tuple[Column, Array], now: tuple[Column, Array], where: str
) -> tuple[Column, Array]:
    """A column with the levels of both, and the rows' codes in it. Each argument is such a pair too."""
    (old, old_codes), (new, new_codes) = before, now
    is_unseen = old_codes == UNSEEN
    gained, places = np.unique(new_codes[is_unseen].astype(np.intp), return_inverse=True)
    levels = [*old.levels, *(new.levels[code] for code in gained)]
    merged, merged_codes = learn_levels(read_objects(levels, where), where)
    positions = np.nan_to_num(old_codes, nan=-1).astype(np.intp)
    positions[is_unseen] = len(old.levels) + places
    if merged.levels == new.levels:  # only then is it known how new levels rank among the old
        merged = merged._replace(order=new.order)
    return merged, row_codes(merged_codes.tolist(), positions, len(merged.levels))


def check_targets(earlier: Fitted, n_targets: int) -> None:
    if n_targets != earlier.n_outputs:
        raise cannot_continue(f"y has {n_targets} column(s), and had {earlier.n_outputs}")


def earlier_codes(earlier_classes: Array, classes: Array, codes: Array, name: str) -> Array:
    """The rows' codes among the earlier fit's classes. Absent classes are allowed, and new ones are not."""
    try:
        codes, _, gained = match_labels(earlier_classes, classes, codes, name)
    except ValueError as error:
        raise cannot_continue(f"the classes differ, since {str(error).removesuffix('.')}") from None
    if len(gained):
        had = listing(earlier_classes.tolist())
        raise cannot_continue(f"{name} has the new classes {listing(gained.tolist())}, and had {had}")
    return codes


def kept_trees(earlier: Fitted, schema: Schema) -> Sequence[_core.Tree]:
    """The earlier trees, with their level codes renumbered for the schema from `merge_columns`."""
    features = {
        index: _codes_among(schema.column(index), old)
        for index, old in earlier.schema.special.items()
        if len(schema.column(index).levels) > len(old.levels)
    }
    return [tree.recoded(features) for tree in earlier.trees] if features else earlier.trees


def _codes_among(merged: Column, old: Column) -> list[int]:
    lookup = level_lookup(merged.levels)
    return [lookup[level_key(level)] for level in old.levels]


def cannot_continue(reason: str) -> ValueError:
    return ValueError(
        f"warm_start cannot continue the earlier fit: {reason}. Set warm_start=False to start anew."
    )
