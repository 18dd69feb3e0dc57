"""Shapes on a page of a PDF."""

import hashlib
import io
import zlib
from collections.abc import Iterable
from functools import lru_cache
from math import cos, radians, sin
from typing import IO, Any

import numpy as np
from reportlab.lib.pagesizes import A4
from reportlab.pdfbase.pdfdoc import PDFImageXObject, PDFStreamFilterZCompress
from reportlab.pdfbase.pdfmetrics import getFont
from reportlab.pdfgen.canvas import Canvas

from .shapes import GRID, THIN, Drawing, Group, Marks, Path, Picture, Shape, TextShape, on_grid
from .text import FONTS, printable, width_of

_ANCHORS = {"start": 0.0, "middle": 0.5, "end": 1.0}
_STEPS = "%d %d l ", "%d %d m "
_SHARP_PIXELS = 96
"""Some viewers blur a small image as they enlarge it, so it is enlarged to about this size first."""


class _QuickCompression(PDFStreamFilterZCompress):
    """ReportLab's own takes five times as long, to save a sixth of the size."""

    def encode(self, text: str | bytes) -> bytes:
        return zlib.compress(text.encode() if isinstance(text, str) else text, 1)


def new_canvas(file: str | IO[bytes], size: tuple[float, float] = A4) -> Canvas:
    """One that `paint` can paint on."""
    options: dict[str, Any] = {"pageCompression": 0, "initialFontName": FONTS[False], "lang": "en-GB"}
    canvas: Any = Canvas(file, size, **options)
    canvas._doc.defaultStreamFilters = [_QuickCompression()]
    canvas.setCreator("isoresponse")
    return canvas


def as_pdf(drawing: Drawing) -> bytes:
    """A file of one page, the size of the drawing."""
    file, scale = io.BytesIO(), drawing.scale
    canvas = new_canvas(file, (drawing.width * scale, drawing.height * scale))
    canvas.scale(scale, scale)
    paint(canvas, drawing.shapes, 0, drawing.height)
    canvas.save()
    return file.getvalue()


def paint(canvas: Canvas, shapes: Iterable[Shape], left: float, top: float) -> None:
    """Paint shapes with their origin at `left` and `top`, in points from the page's bottom left corner."""
    canvas.saveState()
    canvas.transform(1 / GRID, 0, 0, -1 / GRID, left, top)
    canvas.setLineJoin(1)
    _paint(canvas, shapes)
    canvas.restoreState()


def _paint(canvas: Canvas, shapes: Iterable[Shape]) -> None:
    texts = []
    for shape in shapes:
        match shape:
            case Path():
                _path(canvas, shape)
            case Marks():
                _marks(canvas, shape)
            case TextShape():
                texts.append(shape)
            case Picture():
                _picture(canvas, shape)
            case Group(clip=clip):
                canvas.saveState()
                if clip:
                    canvas.addLiteral(f"{' '.join(f'{edge * GRID:.0f}' for edge in clip)} re W n")
                _paint(canvas, shape.shapes)
                canvas.restoreState()
    if texts:
        _texts(canvas, texts)


def _path(canvas: Canvas, path: Path) -> None:
    points, starts = path.on_grid
    steps = "".join([_STEPS[start] for start in starts.tolist()]) % tuple(points.ravel().tolist())
    if steps and path.width:
        _inked(canvas, f"{path.width * GRID:.1f} w {'[25 18] 0 d ' * path.dashed}{steps}S", path.colour, path.opacity)
    elif steps:
        _inked(canvas, f"{steps}f*", path.colour, path.opacity)


def _marks(canvas: Canvas, marks: Marks) -> None:
    """Each mark is drawn at an origin that steps from point to point, which compresses well."""
    size, points = max(round(marks.size * GRID), 1), on_grid(marks.points)
    if not len(points):
        return
    if marks.symbol == "ring":
        r = (size - round(THIN * GRID)) // 2
        ring = f"{r} 0 m {r} {(k := r * 4 // 3)} {-r} {k} {-r} 0 c {-r} {-k} {r} {-k} {r} 0 c S "
        steps = f"1 0 0 1 %d %d cm {ring}" * len(points) % tuple(np.diff(points, axis=0, prepend=0).ravel().tolist())
        _inked(canvas, f"{THIN * GRID:g} w {steps}", marks.colour, marks.opacity)
        return
    ends, pen = ((0, 0, 1, 0), f"1 J {size}") if marks.symbol == "disc" else ((0, -size // 2, 0, size // 2), "3.5")
    steps = "%d %d m %d %d l " * len(points) % tuple((np.tile(points, 2) + ends).ravel().tolist())
    _inked(canvas, f"{pen} w {steps}S", marks.colour, marks.opacity)


def _inked(canvas: Canvas, operators: str, colour: str, opacity: float) -> None:
    inked = f"q {_shares(colour)} rg {_shares(colour)} RG {operators} Q"
    if opacity >= 1:
        canvas.addLiteral(inked)
        return
    canvas.saveState()
    canvas.setFillAlpha(round(opacity, 2))
    canvas.setStrokeAlpha(round(opacity, 2))
    canvas.addLiteral(inked)
    canvas.restoreState()


def _texts(canvas: Any, texts: list[TextShape]) -> None:
    """Written out here, since ReportLab's text objects take several times as long over so many short lines."""
    operators, colour, style = ["BT"], None, None
    for text in texts:
        if text.colour != colour:
            operators.append(f"{_shares(colour := text.colour)} rg")
        words, along, up = printable(text.text), cos(radians(text.angle)), sin(radians(text.angle))
        back = _ANCHORS[text.anchor] and _ANCHORS[text.anchor] * width_of(words, text.size, text.bold)
        x, y = round((text.x - back * along) * GRID), round((text.y + back * up) * GRID)
        turn = f"{along:.4f} {-up:.4f} {-up:.4f} {-along:.4f}" if text.angle else "1 0 0 -1"
        operators.append(f"{turn} {x} {y} Tm")
        font: Any = getFont(FONTS[text.bold])
        for subset, codes in font.splitString(words, canvas._doc):
            if (text.bold, text.size, subset) != style:
                style = text.bold, text.size, subset
                operators.append(f"{font.getSubsetInternalName(subset, canvas._doc)} {text.size * GRID:.2f} Tf")
            operators.append(f"<{codes.hex()}> Tj")
    canvas.addLiteral(" ".join([*operators, "ET"]))


def _picture(canvas: Any, picture: Picture) -> None:
    """`drawImage` would compress each picture hard, and decode a JPEG only to name it."""
    pixels, box = picture.pixels, picture.box
    name = f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:24]}-{len(pixels)}-{pixels.ndim}-{picture.smooth:d}"
    if not canvas.hasForm(name):
        for axis, side in enumerate(() if picture.smooth else pixels.shape[:2]):
            pixels = pixels.repeat(max(_SHARP_PIXELS // side, 1) if side > 1 else 1, axis)
        image: Any = PDFImageXObject(name)
        image.height, image.width = pixels.shape[:2]
        image.colorSpace, image.bitsPerComponent = "DeviceRGB" if pixels.ndim == 3 else "DeviceGray", 8
        image._filters = ("DCTDecode" if picture.smooth else "FlateDecode",)
        image.streamContent = picture.jpeg() if picture.smooth else zlib.compress(pixels.tobytes(), 1)
        canvas._doc.addForm(name, image)
    width, height, left, bottom = (f"{GRID * length:.2f}" for length in (box.width, -box.height, box.left, box.bottom))
    canvas.addLiteral(f"q {width} 0 0 {height} {left} {bottom} cm")
    canvas.doForm(name)
    canvas.addLiteral("Q")


@lru_cache(256)
def _shares(colour: str) -> str:
    return " ".join(f"{part / 255:.3f}" for part in bytes.fromhex(colour[1:]))
