"""The colours of classes and values, which stay distinct under colour blindness."""

from collections.abc import Sequence

from .description import Description

# Okabe and Ito's palette, with a wine red in place of its black, which is for text.
_CLASS_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#882255")
OTHER = "#A6A6A6"
VALUE = _CLASS_COLOURS[0]
INK = "#1A1A1A"
FAINT = "#595959"
LINE = "#8C8C8C"
TRACK = "#E3E3E3"
MISSING = "#9C3D00"
PAPER = "#FFFFFF"
_LEAST_CONTRAST = 4.5  # for small text, at level AA of WCAG


def class_colours(tree: Description) -> list[str]:
    """Where classes outnumber the colours, those of least weight are all grey."""
    shares = tree.values[0].tolist()
    heaviest = sorted(range(len(shares)), key=lambda code: -shares[code])[: len(_CLASS_COLOURS)]
    colours = dict(zip(sorted(heaviest), _CLASS_COLOURS, strict=False))
    return [colours.get(code, OTHER) for code in range(len(shares))]


def tint(colour: str, strength: float) -> str:
    channels: Sequence[int] = bytes.fromhex(colour[1:])
    return "#" + bytes(round(255 - strength * (255 - channel)) for channel in channels).hex().upper()


def darkened(colour: str) -> str:
    return "#" + bytes(round(0.6 * channel) for channel in bytes.fromhex(colour[1:])).hex().upper()


def legible(colour: str, fill: str) -> str:
    """The colour for text on this fill: its own, or ink where the fill is too dark for that."""
    return colour if _luminance(fill) + 0.05 >= _LEAST_CONTRAST * (_luminance(colour) + 0.05) else INK


def _luminance(colour: str) -> float:
    channels = (channel / 255 for channel in bytes.fromhex(colour[1:]))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
