"""Pieces of wording that several errors and warnings share."""

from collections.abc import Iterable, Sequence

KIND_WORDS = {
    "text": "text",
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "datetime": "dates without a time zone",
    "zoned_datetime": "dates with a time zone",
    "time": "times of day",
    "duration": "durations",
}

_MOST_LISTED = 5
_LONGEST_SHOWN = 80
_MOST_COMPARED = 2000  # difflib takes some 10 µs a candidate


def show(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def listing(values: Sequence[object]) -> str:
    shown = ", ".join(map(show, values[:_MOST_LISTED]))
    hidden = len(values) - _MOST_LISTED
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def normalized(text: str) -> str:
    """Text without its case, spacing and Unicode form."""
    if text.isascii() and text.isprintable():
        return text.lower().replace(" ", "")
    from unicodedata import category, normalize

    if not text.isprintable():  # a padding NUL or a zero-width space is spacing that `split` misses
        text = "".join(each for each in text if category(each) not in ("Cc", "Cf"))
    return "".join(normalize("NFKC", text).casefold().split())


def near_match(value: object, candidates: Iterable[object]) -> str | None:
    """The candidate that `value` may be a typo for: in case or spacing first, then in spelling."""
    if not isinstance(value, str):
        return None
    from difflib import get_close_matches

    folded = {normalized(text): text for text in candidates if isinstance(text, str)}
    wanted = normalized(value)
    if wanted in folded:
        return folded[wanted]
    if len(folded) > _MOST_COMPARED or len(wanted) > _LONGEST_SHOWN:
        return None
    close = get_close_matches(wanted, folded, n=1, cutoff=0.7)
    return folded[close[0]] if close else None


def did_you_mean(value: object, candidates: Iterable[object]) -> str:
    """A sentence that suggests the nearest candidate, or "" if none is near."""
    match = near_match(value, candidates)
    if match is None:
        return ""
    from unicodedata import normalize

    if normalize("NFC", match) == normalize("NFC", str(value)):  # these would print alike
        return f" Did you mean {match!a} for {value!a}? They differ in Unicode form."
    return f" Did you mean {match!r} for {value!r}?"
