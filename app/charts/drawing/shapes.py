"""What a figure is made of. Lengths are in points from its top left corner, and colours are "#rrggbb"."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ..colours import LIGHT

GRID = 10
"""Paths are written in whole tenths of a point."""
THIN = 0.5
"""The width of axes, rings and ticks."""
_MOST_TICKS = 2500
_PIXELS_PER_POINT = 2


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def corners(self) -> np.ndarray:
        """(5, 2) a closed outline."""
        return np.array(self[:2]) + np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * self[2:]


@dataclass(frozen=True, eq=False)
class Path:
    """Lines through (n, 2) points, broken at NaN. With no `width` they are filled, and one inside another is a hole."""

    points: np.ndarray
    colour: str
    width: float = 0.0
    opacity: float = 1.0
    dashed: bool = False

    @cached_property
    def on_grid(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that are numbers, and for each whether it starts a line."""
        drawn, starts = np.isfinite(self.points[:, 0] + self.points[:, 1]), np.ones(len(self.points), bool)
        starts[1:] = ~drawn[:-1]
        return on_grid(self.points.compress(drawn, 0)), starts[drawn]


@dataclass(frozen=True, eq=False)
class Marks:
    """One symbol, `size` across, at each of (n, 2) points."""

    points: np.ndarray
    symbol: Literal["disc", "ring", "tick"]
    size: float
    colour: str
    opacity: float = 1.0


@dataclass(frozen=True)
class TextShape:
    """One line, with its baseline through x and y, turned anticlockwise by `angle` degrees."""

    x: float
    y: float
    text: str
    size: float
    colour: str = LIGHT.ink
    anchor: Literal["start", "middle", "end"] = "start"
    angle: float = 0.0
    bold: bool = False


@dataclass(frozen=True, eq=False)
class Picture:
    """(y, x) greys or (y, x, 3) colours, as uint8 from the top left. Unless it is `smooth`, its cells stay sharp."""

    box: Box
    pixels: np.ndarray
    smooth: bool = False

    def jpeg(self) -> bytes:
        """For a smooth one. The same stimuli are drawn for many cells, so the last are kept."""
        return _jpeg(self.pixels.tobytes(), self.pixels.shape)


@lru_cache(2048)
def _jpeg(pixels: bytes, shape: tuple[int, ...]) -> bytes:
    image, file = Image.fromarray(np.frombuffer(pixels, np.uint8).reshape(shape)), io.BytesIO()
    image.save(file, "JPEG", quality=80, optimize=True)
    return file.getvalue()


@dataclass(frozen=True, eq=False)
class Group:
    """Shapes that belong together, which are cut off at `clip` if there is one."""

    shapes: Sequence[Shape]
    clip: Box | None = None


Shape = Path | Marks | TextShape | Picture | Group


@dataclass(frozen=True, eq=False)
class Drawing:
    width: float
    height: float
    shapes: Sequence[Shape]
    scale: float = 1.0
    """How many times it is enlarged in a file of its own, text and all."""

    def lightened(self) -> Drawing:
        """With each crowded raster as a bitmap, so that a document of hundreds stays small and opens quickly."""
        return replace(self, shapes=[_lightened(shape) for shape in self.shapes])


def on_grid(points: np.ndarray) -> np.ndarray:
    return np.rint(np.minimum(np.maximum(points, -3000), 3000) * GRID).astype(np.int32)


def _lightened(shape: Shape) -> Shape:
    if not isinstance(shape, Group):
        return shape
    ticks = [part for part in shape.shapes if isinstance(part, Marks) and part.symbol == "tick"]
    covered = any(isinstance(part, Picture) for part in shape.shapes)
    if shape.clip and len(ticks) == 1 and len(ticks[0].points) > _MOST_TICKS and not covered:
        return replace(shape, shapes=[_bitmap(ticks[0], shape.clip), *(s for s in shape.shapes if s is not ticks[0])])
    inner = [_lightened(part) for part in shape.shapes]
    return shape if inner == list(shape.shapes) else replace(shape, shapes=inner)


def _bitmap(ticks: Marks, box: Box) -> Picture:
    """Four levels of grey. Where ticks pile up, it takes several to make black."""
    height, width = max(round(box.height * _PIXELS_PER_POINT), 1), max(round(box.width * _PIXELS_PER_POINT), 1)
    tall = max(round(ticks.size * _PIXELS_PER_POINT), 1)
    x, y = ((ticks.points - box[:2]) * _PIXELS_PER_POINT).T
    lines = ((y - tall / 2).round().astype(int)[:, None] + np.arange(tall)).clip(0, height - 1)
    places = lines * width + x.astype(int).clip(0, width - 1)[:, None]
    counts = np.bincount(places.ravel(), minlength=width * height)
    black = max(1.0, 2.5 * places.size / np.count_nonzero(counts) - 1.8)
    greys = (255 - 76 * np.ceil(3 * np.minimum(np.arange(counts.max() + 1) / black, 1) - 0.3)).astype(np.uint8)
    return Picture(box, greys[counts].reshape(height, width))
