"""The width of text without a font at hand, and wrapping to a width."""

import unicodedata

# In font sizes, for DejaVu Sans: the widest of the usual sans-serif fonts, so that the others fit too.
_WIDTHS = (
    dict.fromkeys(" iljIJ.,'", 0.32)
    | dict.fromkeys("ftr()[]-/\\!:;|", 0.42)
    | dict.fromkeys('cszk?"*_`', 0.55)
    | dict.fromkeys("<>=+#&^~≤wM", 0.87)
    | dict.fromkeys("mW%@…", 1.0)
    | dict.fromkeys("абвгдеёзийклнопрстухцчьэя", 0.7)
)
_BOLD = 1.15


def text_width(text: str, size: float, bold: bool = False) -> float:
    return sum(map(_character_width, text)) * size * (_BOLD if bold else 1)


def _character_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii():
        return 0.77 if character.isupper() else 0.64
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25
    return 0.68 if character.islower() and character < "ɐ" else 0.95


def wrap(text: str, width: float, size: float, most_lines: int, bold: bool = False) -> list[str]:
    """Lines that break between words where they can. The last ends in an ellipsis if text is left over."""
    lines: list[str] = []
    while text and len(lines) < most_lines:
        end, used = 0, 0.0
        while end < len(text) and (used := used + text_width(text[end], size, bold)) <= width:
            end += 1
        if end < len(text):
            comma, space = text.rfind(", ", 0, end + 1), text.rfind(" ", 0, end + 1)
            # The last line keeps all that it can of a name such as total_day_minutes.
            underscore = text.rfind("_", 0, end) if len(lines) + 1 < most_lines else -1
            if comma > end // 3 or space > end // 3:
                end = comma + 1 if comma > end // 3 else space
            elif underscore > end // 3:
                end = comma + 1 if comma > 0 else underscore + 1
        lines.append(text[:end])
        text = text[end:].lstrip(" ")
    if text:
        lines[-1] += " …"
    return lines


def shortened(text: str, width: float = 22) -> str:
    """One line of this width in font sizes."""
    return "".join(wrap(text, width, 1, 1))
