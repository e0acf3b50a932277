"""A model's columns as a service describes them: one by one, and as the JSON Schema of a record."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from .._input.records import RecordOptions, is_parsed
from .._input.values import kind_of
from .fitted import Fitted

_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
# JSON Schema's formats "date-time" and "time" require a time zone.
_DATE_FORMS: dict[str, dict[str, str]] = {
    "date": {"format": "date"},
    "zoned_datetime": {"format": "date-time"},
    "datetime": {"pattern": rf"^\d{{4}}-\d\d-\d\d([T ]{_TIME})?$"},
    "time": {"pattern": f"^{_TIME}$"},
}
_JSON_TYPES = {"text": "string", "number": "number", "boolean": "boolean"}


class Feature(NamedTuple):
    """A column: its `kind` as in the model file, any sorted `levels`, and whether a split tests it."""

    name: str
    kind: str
    levels: tuple[Any, ...] | None
    used: bool


Feature.__module__ = "rtree.serving"


def features_of(fitted: Fitted) -> tuple[Feature, ...]:
    used, schema = set(fitted.model.used_features()), fitted.schema
    return tuple(
        Feature(schema.name(index), kind, levels if kind == "category" else None, index in used)
        for index, (kind, levels, _) in enumerate(schema.all_columns())
    )


def json_schema(fitted: Fitted, options: RecordOptions, checked: Collection[int]) -> dict[str, Any]:
    """`checked` has the columns whose values are read."""
    features, takes_null = features_of(fitted), fitted.record.missing != "error"
    keys, is_checked = fitted.schema.labels or fitted.schema.all_names(), set(checked)
    properties = {}
    for index, (key, feature) in enumerate(zip(keys, features, strict=True)):
        takes_text = options.parse_dates or index not in is_checked
        described = _property(feature, takes_text, fitted.record.handle_unknown == "error")
        for keyword, null in (("type", "null"), ("enum", None)):
            if takes_null and keyword in described:
                described[keyword].append(null)
        properties[key] = described if described.get("type", True) else False
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": properties,
        "required": [] if options.absent == "missing" and takes_null else list(keys),
    }


def _property(feature: Feature, takes_text: bool, refuses_unseen: bool) -> dict[str, Any]:
    """What a value that is not missing may be."""
    levels = feature.levels or ()
    kind = feature.kind if feature.levels is None else kind_of(levels[0]) if levels else "text"
    if kind in _JSON_TYPES:
        described: dict[str, Any] = {"type": [_JSON_TYPES[kind]]}
        values = [level for level in levels if not (isinstance(level, float) and math.isinf(level))]
    elif kind is not None and is_parsed(kind) and takes_text:
        described, values = {"type": ["string"], **_DATE_FORMS[kind]}, [level.isoformat() for level in levels]
    else:
        return {"type": [], "description": f"JSON has no {kind}, and this predictor reads none from text."}
    return (
        described
        if feature.levels is None
        else described | {"enum" if refuses_unseen else "examples": values}
    )
