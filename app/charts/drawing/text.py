"""Measuring, shortening and wrapping text, in the typeface of the PDF. SVG's own is narrower, and so fits too."""

import re
from functools import lru_cache
from importlib.resources import files
from itertools import repeat

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

FONTS = {False: "DejaVuSans", True: "DejaVuSans-Bold"}
"""By whether they are bold. They cover Latin, Greek and Cyrillic."""
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST = 400


def _register(name: str) -> dict[str, float]:
    """Make a font known to ReportLab. Returns each letter's width at a size of 1, and under "" that of any other."""
    font = TTFont(name, str(files("isoresponse.assets") / "fonts" / f"{name}.ttf"))
    pdfmetrics.registerFont(font)
    widths = {chr(code): width / 1000 for code, width in font.face.charWidths.items()}
    return widths | {"": font.face.defaultWidth / 1000}


_WIDTHS = {bold: _register(name) for bold, name in FONTS.items()}


def printable(text: str) -> str:
    """With a space for each character that XML and PDF cannot hold."""
    return _UNPRINTABLE.sub(" ", text)


@lru_cache(4096)
def width_of(text: str, size: float, bold: bool = False) -> float:
    """In points."""
    widths = _WIDTHS[bold]
    return size * sum(map(widths.get, text, repeat(widths[""])))


def shortened(text: str, size: float, room: float, bold: bool = False) -> str:
    """The text if it fits the `room`, and else as much as does, with an ellipsis."""
    if width_of(text, size, bold) <= room:
        return text
    return text[: _fitting(text, size, room - width_of("…", size, bold), bold)] + "…"


def wrapped(text: str, size: float, room: float, bold: bool = False) -> list[str]:
    """Lines that fit the `room`, broken at spaces, or inside a word that is longer than a line."""
    lines, space = [], width_of(" ", size, bold)
    for paragraph in text.splitlines():
        line, used = [], 0.0
        for word in filter(None, printable(paragraph).split(" ")):
            if line and used + width_of(word, size, bold) > room:
                lines.append(" ".join(line))
                line, used = [], 0.0
            while len(word) > _LONGEST or (len(word) > 1 and width_of(word, size, bold) > room):
                lines.append(word[: (cut := max(_fitting(word, size, room, bold), 1))])
                word = word[cut:]
            line.append(word)
            used += width_of(word, size, bold) + space
        lines.append(" ".join(line))
    return lines


def _fitting(text: str, size: float, room: float, bold: bool) -> int:
    """How many of the first letters fit."""
    for count, letter in enumerate(text[:_LONGEST]):
        if (room := room - width_of(letter, size, bold)) < 0:
            return count
    return min(len(text), _LONGEST)
