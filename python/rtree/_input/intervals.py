"""pandas' intervals, which are kept as text, though equal ones can print differently."""

import re
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from .values import is_a


def respell_intervals(values: Sequence[Any], texts: list[Any], known: Collection[Any]) -> list[Any]:
    """The values' texts, with each interval spelt as an equal one is in `known`: (0, 1] for (0.0, 1.0]."""
    unknown = [
        at for at, text in enumerate(texts) if text not in known and is_a(values[at], "pandas", "Interval")
    ]
    if not unknown:
        return texts
    spellings, respelt = {_parse(text): text for text in known if isinstance(text, str)}, list(texts)
    for at in unknown:
        respelt[at] = spellings.get(_parse(texts[at]), texts[at])
    return respelt


def _parse(text: str) -> object:
    found = re.fullmatch(r"([(\[])([^,]+), ([^,]+)([)\]])", text)
    return text if found is None else (found[1], _end(found[2]), _end(found[3]), found[4])


def _end(text: str) -> object:
    is_date = re.match(r"\d{4}-\d\d-\d\d", text)
    for read in [sys.modules["pandas"].Timestamp] if is_date else [int, float]:
        with suppress(ValueError):
            return read(text)
    return text  # a duration, which prints in one way only
