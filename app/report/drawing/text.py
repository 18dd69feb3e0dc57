"""Measuring, shortening and wrapping text, in the typeface of the PDF. SVG's own is narrower, and so fits too."""

import re
from functools import cache, lru_cache
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST = 400


@cache
def font(bold: bool = False) -> str:
    """The name under which ReportLab knows DejaVu Sans, which comes with matplotlib and covers many scripts."""
    import matplotlib

    name = "DejaVuSans-Bold" if bold else "DejaVuSans"
    pdfmetrics.registerFont(TTFont(name, str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"))))
    return name


def printable(text: str) -> str:
    """With a space for each character that XML and PDF cannot hold."""
    return _UNPRINTABLE.sub(" ", text)


@lru_cache(8192)
def width_of(text: str, size: float, bold: bool = False) -> float:
    """In points."""
    return pdfmetrics.stringWidth(text, font(bold), size)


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
