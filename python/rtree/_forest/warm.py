"""`warm_start`: old and new trees must mean the same by every column, level and class."""

from .. import _checks, _warm_start
from .._fitted import Fitted
from .._input.messages import listing
from .._input.schema import Schema
from .._training import TrainingData
from .._warnings import warn


def check_warm_start(earlier: Fitted, data: TrainingData, missing: str, n_trees: int) -> None:
    if n_trees < len(earlier.trees):
        allowed = f"larger than or equal to the {len(earlier.trees)} trees that warm_start keeps"
        raise _checks.refusal("n_estimators", n_trees, allowed)
    if missing != earlier.record.missing:
        raise _warm_start.refusal(f"missing is {missing!r}, and was {earlier.record.missing!r}")
    _warm_start.check_width_and_targets(earlier, data)
    if change := _change_of_columns(earlier.schema, data.schema):
        raise _warm_start.refusal(change)
    if n_trees == len(earlier.trees):
        warn("Warm-start fitting without increasing n_estimators does not fit new trees.", UserWarning)


def _change_of_columns(old: Schema, new: Schema) -> str | None:
    if new.names != old.names:
        now, then = (listing(each.names) if each.names else "absent" for each in (new, old))
        return f"the column names of X are {now}, and were {then}"
    for index in sorted(old.special.keys() | new.special.keys()):
        name, before, after = old.name(index), old.column(index), new.column(index)
        if after.kind != before.kind:
            return f"column {name!r} is of the kind {after.kind!r}, and was {before.kind!r}"
        if gained := set(after.levels) - set(before.levels):
            return f"column {name!r} has the new levels {listing(sorted(gained))}"
        if lost := set(before.levels) - set(after.levels):
            return f"column {name!r} lacks the levels {listing(sorted(lost))}"
    return None
