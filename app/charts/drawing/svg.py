"""A drawing as SVG, with its text as text and each panel as a group, ready for Inkscape or Illustrator."""

import base64
import io
from collections.abc import Iterator
from html import escape

import numpy as np
from PIL import Image

from .shapes import GRID, THIN, Drawing, Group, Marks, Path, Picture, Shape, TextShape, on_grid
from .text import printable

_STEPS = " %d %d", "m%d %d"


def as_svg(drawing: Drawing, known: dict[Shape, str] | None = None) -> str:
    """The whole file. It holds double quotes only around attributes, and no single ones.

    Calls that share a dictionary of `known` shapes write each of them only once.
    """
    width, height, known = drawing.width, drawing.height, {} if known is None else known
    known |= {shape: "".join(_parts(shape)) for shape in drawing.shapes if shape not in known}
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width * drawing.scale:g}pt" height="{height * drawing.scale:g}pt" '
        f'viewBox="0 0 {width * GRID:g} {height * GRID:g}" '
        'font-family="Arial, Helvetica, sans-serif" stroke-linejoin="round" fill-rule="evenodd">'
        f"{''.join(known[shape] for shape in drawing.shapes)}</svg>"
    )


def _parts(shape: Shape) -> Iterator[str]:
    match shape:
        case Path():
            yield _path(shape)
        case Marks():
            yield _marks(shape)
        case TextShape():
            yield _text(shape)
        case Picture():
            yield _picture(shape)
        case Group(clip=clip):
            if clip:
                name = f"clip-{clip.left * GRID:.0f}-{clip.top * GRID:.0f}"
                yield f'<clipPath id="{name}"><rect {_place(*clip)}/></clipPath><g clip-path="url(#{name})">'
            else:
                yield "<g>"
            for part in shape.shapes:
                yield from _parts(part)
            yield "</g>"


def _path(path: Path) -> str:
    points, starts = path.on_grid
    steps = "".join([_STEPS[start] for start in starts.tolist()]) % _steps(points)
    paint = _stroke(path.colour, path.width) if path.width else f'fill="{path.colour}"'
    return _element(steps, paint + ' stroke-dasharray="25 18"' * path.dashed, path.opacity)


def _marks(marks: Marks) -> str:
    """All the marks are one path. A disc is the round cap of a line that is too short to see."""
    points, size = on_grid(marks.points), max(round(marks.size * GRID), 1)
    radius = (size - round(THIN * GRID)) // 2
    mark, start, end, paint = {
        "disc": ("h1", (0, 0), (1, 0), f'{_stroke(marks.colour, marks.size)} stroke-linecap="round"'),
        "ring": (f"a{radius} {radius} 0 1 0 1 0", (0, -radius), (1, 0), _stroke(marks.colour, THIN)),
        "tick": (f"v{size}", (0, -size // 2), (0, size), _stroke(marks.colour, THIN * 0.7)),
    }[marks.symbol]
    return _element(f"m%d %d{mark}" * len(points) % _steps(points, start, end), paint, marks.opacity)


def _steps(points: np.ndarray, start: tuple[int, int] = (0, 0), end: tuple[int, int] = (0, 0)) -> tuple[int, ...]:
    """From each point to the next, for marks that begin at `start` from their point and move the pen by `end`."""
    steps = np.array(points, order="C")
    steps[1:] -= points[:-1]
    for axis in range(2):
        steps[:1, axis] += start[axis]
        steps[1:, axis] -= end[axis]
    return tuple(steps.ravel().tolist())


def _stroke(colour: str, width: float) -> str:
    return f'fill="none" stroke="{colour}" stroke-width="{width * GRID:.3g}"'


def _element(steps: str, paint: str, opacity: float) -> str:
    faded = f' opacity="{opacity:.2f}"' if opacity < 1 else ""
    return f'<path d="{steps.replace(" -", "-")}" {paint}{faded}/>' if steps else ""


def _text(text: TextShape) -> str:
    x, y = round(text.x * GRID), round(text.y * GRID)
    style = f' text-anchor="{text.anchor}"' * (text.anchor != "start") + ' font-weight="bold"' * text.bold
    style += f' transform="rotate({-text.angle:g} {x} {y})"' * bool(text.angle)
    words = escape(printable(text.text))
    return f'<text x="{x}" y="{y}" font-size="{text.size * GRID * 1.1:.0f}" fill="{text.colour}"{style}>{words}</text>'


def _picture(picture: Picture) -> str:
    kind, file = ("jpeg", picture.jpeg()) if picture.smooth else ("png", _png(picture.pixels))
    data = f"data:image/{kind};base64,{base64.b64encode(file).decode()}"
    sharp = "" if picture.smooth else ' image-rendering="optimizeSpeed" style="image-rendering:pixelated"'
    sharp = sharp if max(picture.pixels.shape) < 2 * max(picture.box[2:]) else ""
    return f'<image {_place(*picture.box)} preserveAspectRatio="none"{sharp} xlink:href="{data}"/>'


def _png(pixels: np.ndarray) -> bytes:
    Image.fromarray(np.ascontiguousarray(pixels)).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _place(left: float, top: float, width: float, height: float) -> str:
    return f'x="{left * GRID:.0f}" y="{top * GRID:.0f}" width="{width * GRID:.0f}" height="{height * GRID:.0f}"'
