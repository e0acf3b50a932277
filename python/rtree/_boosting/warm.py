"""`warm_start`: new rows must mean to the earlier trees what their own training rows meant."""

from .._fitted import Fitted
from .._input.encoder import Encoder
from .._input.messages import listing
from .._input.schema import Schema
from .._training import TrainingData
from .._warm_start import check_width_and_targets, refusal
from .options import Plan
from .scores import boosting_of


def continued(earlier: Fitted, data: TrainingData, X: object) -> TrainingData:
    """The data with the earlier fit's order of columns and codes of levels."""
    check_width_and_targets(earlier, data)
    _check_columns(earlier.schema, data.schema)
    table = data.table
    if data.schema != earlier.schema:
        table, _ = whole_encoder(earlier.schema, "error", earlier.record.estimator).encode(X)
    return data._replace(schema=earlier.schema, table=table, target_classes=list(earlier.target_classes))


def whole_encoder(schema: Schema, handle_unknown: str, owner: str) -> Encoder:
    """It reads every column, since a tree yet to be grown may test any."""
    columns = range(schema.n_features)
    return Encoder(schema, columns, handle_unknown=handle_unknown, refuse_missing=False, owner=owner)


def check_plan(earlier: Fitted, plan: Plan) -> None:
    baseline, link = boosting_of(earlier)
    if plan.link != link:
        raise refusal(f"loss={plan.loss[0]!r} has scores on another scale than the earlier loss")
    if plan.max_iter < (n_iter := len(earlier.trees) // len(baseline)):
        raise ValueError(
            f"max_iter={plan.max_iter} must be larger than or equal to n_iter_={n_iter} when warm_start=True."
        )


def _check_columns(before: Schema, now: Schema) -> None:
    if now == before:
        return
    positions = {name: index for index, name in enumerate(now.names or ())}
    if before.names and now.names and (absent := [name for name in before.names if name not in positions]):
        raise refusal(f"X lacks {listing(absent)}")
    for index in range(before.n_features):
        name, old = before.name(index), before.column(index)
        new = now.column(positions[name] if before.names and now.names else index)
        if (old.kind == "category") != (new.kind == "category"):
            raise refusal(f"column {name!r} is categorical in only one of the two fits")
        known = set(old.levels)
        if unseen := [level for level in new.levels if level not in known]:
            raise refusal(f"column {name!r} has the new levels {listing(unseen)}")
