"""Records as JSON brings them: keys that are absent, and dates that are text."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any, NamedTuple

from .column_labels import label_texts
from .column_matching import underscored
from .columns import Factorized, first_row, read_factorized
from .messages import KIND_WORDS, show
from .schema import Schema

_EPOCH = datetime(1970, 1, 1)
_PARSERS: dict[str, Callable[[str], datetime | time]] = {
    **dict.fromkeys(["date", "datetime", "zoned_datetime"], datetime.fromisoformat),
    "time": time.fromisoformat,
}


class RecordOptions(NamedTuple):
    absent: str = "error"
    parse_dates: bool = False


def is_parsed(kind: str) -> bool:
    return kind in _PARSERS


def date_reader(kind: str) -> tuple[Callable[[str], datetime], str, datetime, timedelta]:
    """For the core, which reads a text as `(parse(prefix + text) - epoch) // unit`."""
    epoch = _EPOCH.replace(tzinfo=UTC) if kind == "zoned_datetime" else _EPOCH
    return datetime.fromisoformat, "1970-01-01T" * (kind == "time"), epoch, timedelta(microseconds=1)


def parse_dates(form: Factorized, kind: str, where: str) -> Factorized:
    """A column of ISO 8601 text, as values of this kind."""
    values = []
    for position, text in enumerate(form.values):
        try:
            values.append(_PARSERS[kind](text))
        except (TypeError, ValueError):
            raise ValueError(
                f"{where} held {KIND_WORDS[kind]} in fit, but {show(text)} in row "
                f"{first_row(form.codes == position)} is not one in ISO 8601."
            ) from None
    return read_factorized(values, form.codes, where)


def with_every_key(rows: Sequence[Mapping[Any, Any]], schema: Schema) -> list[dict[str, Any]]:
    """Each record with the model's keys alone, and None for those that it lacks."""
    keys, filled = schema.labels or schema.all_names(), []
    for row in rows:
        own = dict(zip(label_texts(list(row)), row.values(), strict=True))
        if schema.has_underscores:
            own = {name: own[key] for name, key in underscored(list(own), keys).items()}
        filled.append({key: own.get(key) for key in keys})
    return filled
