"""Reading images as they were presented: upright, at their full depth, and cut to the part that holds the stimuli."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.movies import frames_differ

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

_PLAIN = 2.5
"""Pixels within this many 255ths of the background's range count as background."""


@dataclass(frozen=True)
class Frame:
    """How the images of a pool are laid over each other."""

    width: int
    height: int
    """The largest of each, in pixels."""
    mixed: bool = False
    """Whether the images differ in size."""
    box: Box | None = None
    """Where all have one size and a plain background: a square around all else, if it is under half their size."""

    @classmethod
    def of(cls, paths: Sequence[Path]) -> Frame:
        sizes = {_size(path) for path in paths}
        width, height = (max(lengths) for lengths in zip(*sizes, strict=True))
        if len(sizes) > 1:
            return cls(width, height, mixed=True)
        box = None
        for path in paths:
            box = _union(box, _content(path))
            if box and max(box[2] - box[0], box[3] - box[1]) > max(width, height) / 2:
                return cls(width, height)
        if box is None:
            return cls(width, height)
        side = min(round(1.1 * max(box[2] - box[0], box[3] - box[1])) + 2, width, height)
        left = min(max((box[0] + box[2] - side) // 2, 0), width - side)
        top = min(max((box[1] + box[3] - side) // 2, 0), height - side)
        square = (left, top, left + side, top + side)
        return cls(width, height, box=square if _union(square, box) == square else None)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Frame:
        width, height, mixed, left, top, right, bottom = array.tolist()
        return cls(width, height, bool(mixed), (left, top, right, bottom) if right else None)

    def to_array(self) -> np.ndarray:
        return np.array([self.width, self.height, self.mixed, *(self.box or (0, 0, 0, 0))], np.int32)

    def holds(self, paths: Sequence[Path]) -> bool:
        """Whether these images lose nothing in this frame."""
        sizes = {_size(path) for path in paths}
        if self.mixed:
            return all(width <= self.width and height <= self.height for width, height in sizes)
        return sizes == {(self.width, self.height)} and (
            self.box is None or all(_union(self.box, _content(path)) == self.box for path in paths)
        )


def thumbnail(path: Path, size: int, box: Box | None = None) -> np.ndarray:
    """(size, size, 3) with white at 255, of the whole image or a `box`: uint8, or float32 for deeper grey levels."""
    with _upright(path, None if box else 2 * size) as image:
        return _colours(image.resize((size, size), box=box, reducing_gap=3))


def pixels(path: Path) -> np.ndarray:
    """(y, x, 1 or 3) the whole image, upright and with white at 255: uint8, or float32 for deeper grey levels."""
    with _upright(path, None) as image:
        return np.atleast_3d(np.asarray(image))


def on_canvas(path: Path, size: int, frame: Frame) -> np.ndarray:
    """A `thumbnail` at the scale of the frame's largest image, centred on the mean colour of its own rim."""
    scale = size / max(frame.width, frame.height)
    width, height = (max(round(length * scale), 1) for length in _size(path))
    with _upright(path, 2 * size) as image:
        small = _colours(image.resize((width, height), reducing_gap=3))
    canvas = np.empty((size, size, 3), np.float32)
    canvas[:] = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]).mean(0)
    canvas[(size - height) // 2 :, (size - width) // 2 :][:height, :width] = small
    return canvas


@contextmanager
def _opened(path: Path) -> Iterator[Image]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            yield image
    except InputError:
        raise
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Save it as PNG or JPEG.") from error


@contextmanager
def _upright(path: Path, least: int | None) -> Iterator[Image]:
    """In the mode L, RGB or F. A JPEG may be decoded smaller, down to `least` pixels."""
    from PIL import Image, ImageOps

    with _opened(path) as image:
        _check_still(image, path)
        if least:
            image.draft("RGB", (least, least))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            levels = np.asarray(image, np.float32) * np.float32(255 if image.mode == "F" else 1 / 257)
            if not np.isfinite(levels).all():
                raise InputError(f"{path} has pixels that are not numbers. Give them the background's level.")
            yield Image.fromarray(levels)
        elif image.has_transparency_data:
            yield Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA")).convert("RGB")
        else:
            yield image if image.mode == "L" else image.convert("RGB")


def _check_still(image: Image, path: Path) -> None:
    if frames_differ(image):
        raise InputError(
            f"{path} is a movie of {getattr(image, 'n_frames', 1)} frames, and one frame cannot stand for it. "
            "Give only stills, or only movies."
        )


def _size(path: Path) -> tuple[int, int]:
    """Width and height when upright, from the header alone."""
    with _opened(path) as image:
        tagged = "exif" in image.info and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
        return (image.height, image.width) if tagged else image.size


def _colours(image: Image) -> np.ndarray:
    return np.repeat(np.asarray(image)[..., None], 3, -1) if image.mode in ("L", "F") else np.asarray(image)


def _content(path: Path) -> Box | None:
    """Around all that differs from the top left pixel, or None for a plain image."""
    values = pixels(path)
    plain = _PLAIN * (np.ptp(values) / 255 if values.dtype.kind == "f" else 1)
    corner, ends = values[0, 0].astype(float), []
    for axis in (0, 1):
        apart = np.maximum(values.max(axis) - corner, corner - values.min(axis)).max(-1)
        if not len(differing := np.flatnonzero(apart > plain)):
            return None
        ends.append((int(differing[0]), int(differing[-1]) + 1))
    return ends[0][0], ends[1][0], ends[0][1], ends[1][1]


def _union(a: Box | None, b: Box | None) -> Box | None:
    if a is None or b is None:
        return a or b
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
