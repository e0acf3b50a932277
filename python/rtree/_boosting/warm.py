"""`warm_start`: new rows must mean to the earlier trees what their own training rows meant."""

from .._fitted import Fitted
from .._input.features import Encoder
from .._input.messages import listing
from .._input.schema import Schema
from .._input.values import family, kind_of
from .._training import TrainingData
from .options import Plan
from .scores import boosting_of


def continued(earlier: Fitted, data: TrainingData, X: object) -> TrainingData:
    """The data with the earlier fit's order of columns and codes of levels."""
    _check_columns(earlier.schema, data.schema)
    for before, now in zip(earlier.target_classes, data.target_classes, strict=True):
        if len(before) != len(now) or _kind(before[0]) != _kind(now[0]) or not (before == now).all():
            raise _refusal(f"y has the classes {listing(now.tolist())}, and had {listing(before.tolist())}")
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
        raise _refusal(f"loss={plan.loss[0]!r} has scores on another scale than the earlier loss")
    if plan.max_iter < (n_iter := len(earlier.trees) // len(baseline)):
        raise ValueError(
            f"max_iter={plan.max_iter} must be larger than or equal to n_iter_={n_iter} when warm_start=True."
        )


def _check_columns(before: Schema, now: Schema) -> None:
    if now.n_features != before.n_features:
        raise _refusal(f"X has {now.n_features} features, and had {before.n_features}")
    if now == before:
        return
    positions = {name: index for index, name in enumerate(now.names or ())}
    if before.names and now.names and (absent := [name for name in before.names if name not in positions]):
        raise _refusal(f"X lacks {listing(absent)}")
    for index in range(before.n_features):
        name, old = before.name(index), before.column(index)
        new = now.column(positions[name] if before.names and now.names else index)
        if (old.kind == "category") != (new.kind == "category"):
            raise _refusal(f"column {name!r} is categorical in only one of the two fits")
        known = set(old.levels)
        if unseen := [level for level in new.levels if level not in known]:
            raise _refusal(f"column {name!r} has the new levels {listing(unseen)}")


def _kind(label: object) -> str:
    return family(kind_of(label) or "text")


def _refusal(reason: str) -> ValueError:
    return ValueError(
        f"warm_start cannot continue the earlier fit: {reason}. Set warm_start=False to start anew."
    )
