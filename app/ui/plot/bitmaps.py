"""Layers that would be too many items, each as one image: (y, x, 4) uint8 from the top left of the axes."""

import numpy as np
from PIL import Image as Pillow
from PyQt6.QtCore import QRectF
from PyQt6.QtGui import QColor

from ...charts import Pictures
from ..theme import qt_colour
from .painting import Projection


def crowd(
    x: np.ndarray, y: np.ndarray, symbol: str, size: float, colour: QColor, frame: QRectF, ratio: float
) -> np.ndarray:
    """Thousands of marks. Where the lines of a raster share a pixel, its ink tells how many ticks it holds."""
    reach = int(size * ratio / 2 + 0.5)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    if symbol == "tick":
        inked = (across >= 0) & (across < ratio) & (down < max(size * ratio, 1) - reach - 0.5)
    else:
        inside = size * ratio / 2 - np.hypot(down, across)
        inked = (inside >= 0) & ((inside < ratio) | (symbol == "disc"))
    border = 2 * reach + 1  # wide enough that marks which are out of view stay so
    height, width = (side + 2 * border for side in _shape(frame, ratio))
    lines = (((y - int(frame.top())) * ratio).astype(int) + border).clip(reach, height - reach - 1)
    columns = (((x - int(frame.left())) * ratio).astype(int) + border).clip(reach, width - reach - 1)
    places = (lines * width + columns)[:, None] + (down * width + across)[inked]
    counts = np.bincount(places.ravel(), minlength=width * height)
    piles = np.arange(counts.max() + 1)
    if symbol == "tick" and size * ratio < 1.1:
        cover = np.minimum(piles / max(1.0, 2.5 * places.size / np.count_nonzero(counts) - 1.2), 1) * colour.alphaF()
    else:
        cover = 1 - (1 - colour.alphaF()) ** piles
    inks = np.column_stack([np.tile(colour.getRgb()[:3], (len(piles), 1)), 255 * cover]).astype(np.uint8)
    pixels = inks.view(np.uint32)[counts.reshape(height, width)[border:-border, border:-border], 0]
    return pixels[..., None].view(np.uint8)


def thumbnails(layer: Pictures, to: Projection, ratio: float) -> np.ndarray:
    """The pictures that have room, each in its frame."""
    canvas, side, rim = (
        Pillow.new("RGBA", list(_shape(to.frame, ratio)[::-1])),
        round(layer.size * ratio),
        round(2 * ratio),
    )
    x, y = (to.x(layer.x) - int(to.frame.left())) * ratio, (to.y(layer.y) - int(to.frame.top())) * ratio
    for position in to.pictures_drawn(layer):
        left, top = round(x.item(position) - side / 2), round(y.item(position) - side / 2)
        canvas.paste(
            qt_colour(layer.frame(position)).name(), (left - rim, top - rim, left + side + rim, top + side + rim)
        )
        picture = Pillow.fromarray(layer.pictures[position]).resize((side, side), Pillow.Resampling.BILINEAR)
        canvas.paste(picture, (left, top))
    return np.asarray(canvas)


def _shape(frame: QRectF, ratio: float) -> tuple[int, int]:
    return int((frame.height() + 2) * ratio), int((frame.width() + 2) * ratio)
