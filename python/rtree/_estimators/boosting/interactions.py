"""The `interaction_cst` parameter."""

from ... import _checks
from ..._input.messages import did_you_mean
from ..._input.schema import Schema
from ..._input.values import is_collection

_MOST_COLUMNS = {"no_interactions": 1, "pairwise": 2}


def read_interactions(interaction_cst: object, schema: Schema) -> int | list[list[int]] | None:
    """The most columns on a path, or the groups that a path must stay within."""
    if interaction_cst is None:
        return None
    if isinstance(interaction_cst, str) and interaction_cst in _MOST_COLUMNS:
        return _MOST_COLUMNS[interaction_cst]
    if not (is_collection(interaction_cst) and all(map(is_collection, interaction_cst))):
        allowed = "None, 'pairwise', 'no_interactions' or a list of groups of column names or indices"
        raise _checks.invalid("interaction_cst", interaction_cst, allowed)
    positions = schema.positions()
    groups = [
        [_position(column, positions, schema.n_features) for column in group] for group in interaction_cst
    ]
    # As in scikit-learn, the columns that no group lists make one more.
    return [*groups, sorted(set(range(schema.n_features)).difference(*groups))]


def _position(column: object, positions: dict[str, int], n_features: int) -> int:
    if isinstance(column, str):
        if column in positions:
            return positions[column]
        hint = did_you_mean(column, list(positions))
        raise ValueError(f"interaction_cst names {column!r}, which is not a column of X.{hint}")
    if _checks.is_integer(column) and 0 <= column < n_features:
        return int(column)
    raise _checks.invalid(
        "A column in interaction_cst", column, f"a name or an index from 0 to {n_features - 1}"
    )
