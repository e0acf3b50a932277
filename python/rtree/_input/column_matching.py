"""Matching the columns of X at predict to those of the fit: by name, by label, or else by position."""

from collections.abc import Sequence

from .._warnings import DataWarning, warn
from .column_labels import find_each, is_default, is_reordered, is_shuffled_default, label_texts
from .messages import listing, near_match
from .schema import Schema
from .sources import Source


def locate(schema: Schema, source: Source, owner: str) -> Sequence[int]:
    """The position in `source` of each fitted column. `owner` names the model in messages."""
    if schema.names is not None and source.names == schema.names and not source.first_row_without:
        return range(schema.n_features)
    labels = source.labels or source.names or ()
    found: list[int] | None
    if source.names is not None and (schema.names is not None or source.is_keyed):
        found = _by_name(schema, source, owner)
    else:
        found = _by_label(schema, labels)
    if found is not None:
        if source.first_row_without:
            for position in found:
                source.require(labels[position])
        return found
    if source.n_columns != schema.n_features:
        raise ValueError(
            f"X has {source.n_columns} features, but {owner} is expecting {schema.n_features} "
            "features as input."
        )
    for key in source.first_row_without:
        source.require(key)
    if labels:
        _check_positions(schema, labels, owner)
    return range(schema.n_features)


def _by_name(schema: Schema, source: Source, owner: str) -> list[int]:
    positions = {name: position for position, name in enumerate(source.names or ())}
    names = schema.all_names()
    if schema.has_underscores:
        positions |= {name: positions[given] for name, given in underscored(list(positions), names).items()}
    if all(name in positions for name in names):
        return [positions[name] for name in names]
    fitted, texts = schema.labels or names, label_texts(source.labels or list(positions))
    if (found := find_each(fitted, texts)) is not None:
        return found
    given = set(texts)
    absent = [text for text in fitted if text not in given]
    if not absent:
        raise ValueError(f"{owner} was fitted with repeated column labels, so give each row as a list.")
    message = f"X lacks {'the column' if len(absent) == 1 else 'the columns'} {listing(absent)}."
    if schema.names is None and schema.labels is None:
        raise ValueError(f"{message} {owner} was fitted without names, so its columns are x0, x1 and so on.")
    raise ValueError(f"{message} {_advice(absent, sorted(given.difference(fitted)))}")


def underscored(given: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """For each of `names` that is given, as it is or else with spaces for some underscores, that spelling."""
    wanted, exact = set(names), set(given)
    found = {name: name for name in wanted & exact}
    for text in given:
        name = text.replace(" ", "_")
        if name in wanted and name not in exact and found.setdefault(name, text) != text:
            raise ValueError(f"X has both {found[name]!r} and {text!r}, either of which could be {name!r}.")
    return found


def _advice(absent: list[str], extra: list[str]) -> str:
    for name in absent[:5]:
        if (match := near_match(name, extra)) is not None:
            return f"It has {match!r}: rename that to {name!r} if it is the same column."
    others = f"Its other columns are {listing(extra)}. " if extra else ""
    return f"{others}Every column seen in fit must be present; give None for a missing value."


def _by_label(schema: Schema, labels: Sequence[object]) -> list[int] | None:
    fitted = schema.names or schema.labels
    return None if fitted is None or is_default(labels) else find_each(fitted, label_texts(labels))


def _check_positions(schema: Schema, labels: Sequence[object], owner: str) -> None:
    """Raise or warn if columns that go by position have labels that say otherwise."""
    if is_default(labels):
        if schema.labels is not None and is_shuffled_default(schema.labels):
            _warn_by_position(labels, f"was fitted on {listing(schema.labels)}", owner)
        return
    names, texts = schema.all_names(), label_texts(labels)
    if schema.names is not None:
        _refuse_misplaced(names, texts, "not all its names are text", owner)
    elif set(names) == set(texts):  # exactly our default names x0, x1, ..., perhaps reordered
        _refuse_misplaced(names, texts, "fit had no names", owner)
    elif schema.labels is None:
        if not isinstance(labels[0], str) and is_shuffled_default(texts):
            _warn_by_position(labels, "was fitted without labels, or on 0, 1, 2 in order", owner)
    # For a label that is no identifier, pandas' `itertuples` has _0, _1 and so on.
    elif any(text not in (schema.labels[at], f"_{at}") for at, text in enumerate(texts)):
        # Non-text labels that shift but keep their order, as in a moving window of years, only warn.
        fixed: Sequence[object] = texts if is_reordered(schema.labels, texts) else labels
        _refuse_misplaced(schema.labels, fixed, "its labels are not those of the fit", owner)
        _warn_by_position(labels, f"was fitted on {listing(schema.labels)}", owner)


def _refuse_misplaced(fitted: Sequence[str], labels: Sequence[object], reason: str, owner: str) -> None:
    known = set(fitted)
    for position, label in enumerate(labels):
        if isinstance(label, str) and label in known and fitted[position] != label:
            raise ValueError(
                f"X has {label!r} at position {position}, but {owner} has it at {fitted.index(label)}, "
                f"and X goes by position since {reason}. Reorder the columns, or pass an array."
            )


def _warn_by_position(labels: Sequence[object], fit: str, owner: str) -> None:
    warn(
        f"X has the column labels {listing(labels)}, but {owner} {fit}. The columns go by position. "
        "Give them the labels and order of the fit, or pass an array if that is meant.",
        DataWarning,
    )
