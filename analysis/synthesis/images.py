"""Making images that stay within what the user's own pool does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.stimuli import Stimuli
from ..features import images
from ..features.image_files import Box, pixels
from .changes import Change, Step, applied
from .image_changes import CHANGES, mean_colour

DRAFT_SIZE = 128
"""Candidates are tried out at up to so many pixels a side. Only the chosen ones are made at full size."""
CONTRAST_PERCENTILE = 95
_PLAIN = 2.5
"""A pixel that varies by less than this over the pool, in 255ths of the pool's range, is part of the frame."""


@dataclass(frozen=True, eq=False)
class ImageLimits:
    """What the pool's images keep to, with white at 255."""

    levels: tuple[float, float]
    """The darkest and the brightest value."""
    means: tuple[float, float]
    """The range of the images' mean values."""
    contrasts: np.ndarray
    """The standard deviation of an image's values, and of its grey levels."""
    coloured: bool
    freedom: np.ndarray | None
    """(y, x, 1) from 0, where all the images are alike, as around an aperture, to 1. None if that is nowhere."""

    @classmethod
    def of(cls, files: Sequence[Path], box: Box | None) -> ImageLimits:
        found, shapes, coloured = [], set(), False
        least, most = np.full((2, DRAFT_SIZE, DRAFT_SIZE, 1), [[[[np.inf]]], [[[-np.inf]]]], np.float32)
        for file in files:
            image = _cut(pixels(file).astype(np.float32), box)
            found.append([image.min(), image.max(), image.mean(), *_contrasts(image)])
            coloured = coloured or bool(np.abs(image - image[..., :1]).max() > _PLAIN)
            grey = _resized(_grey(image), (DRAFT_SIZE, DRAFT_SIZE))
            least, most = np.minimum(least, grey), np.maximum(most, grey)
            shapes.add(image.shape[:2])
        low, high = np.min(found, 0).tolist(), np.max(found, 0).tolist()
        contrasts = np.percentile(np.array(found)[:, 3:], CONTRAST_PERCENTILE, 0)
        if not contrasts.all():
            raise InputError("The pool's images are plain, so none can be made from them. Describe them by parameters.")
        varied = (most - least - _PLAIN * (high[1] - low[0]) / 255).clip(0)
        framed = len(shapes) == 1 and varied.any() and not varied.all()
        freedom = (varied / np.quantile(varied[varied > 0], 0.75) * 1.25).clip(0, 1) if framed else None
        return cls((low[0], high[1]), (low[2], high[2]), contrasts, coloured, freedom)

    def hold(self, image: np.ndarray) -> bool:
        """Whether an image keeps to the contrasts and, to 0.5% of the range of levels, to the means."""
        slack = (self.levels[1] - self.levels[0]) / 200
        bright = self.means[0] - slack <= image.mean() <= self.means[1] + slack
        return bool(bright and (_contrasts(image) <= self.contrasts).all())

    def applied(self, image: np.ndarray, parent: np.ndarray) -> np.ndarray | None:
        """An image brought within them, or None if that fails. The frame stays its parent's."""
        free, slack = np.float32(1), (self.levels[1] - self.levels[0]) / 1000
        if self.freedom is not None:
            free = _resized(self.freedom, image.shape[:2])
            image = parent + free * (image - parent)
        for _ in range(8):
            image = image.clip(*self.levels)
            mean, gain = float(image.mean()), float((self.contrasts / (_contrasts(image) + 1e-9)).min())
            wanted = min(max(mean, self.means[0] + slack), self.means[1] - slack)
            if gain >= 1.003 and abs(wanted - mean) <= 2 * slack:
                return image
            image = image + free * (wanted - mean + (min(0.995 * gain, 1) - 1) * (image - mean)) / np.mean(free) ** 0.5
        return None


class ImageWorkshop:
    """Makes images from those of a pool. Each has the size and depth of its first parent."""

    def __init__(self, stimuli: Stimuli, originals: Sequence[int]) -> None:
        self._frame = images.frame_of(stimuli)
        self._box = self._frame and self._frame.box
        self.limits = ImageLimits.of([_file(stimuli, position) for position in originals], self._box)
        self._draft = lru_cache(128)(self._read_draft)

    def changes(self) -> Mapping[str, Change]:
        return {name: change for name, change in CHANGES.items() if self.limits.coloured or name != "recolour"}

    def made(self, stimuli: Stimuli, parent: int, mate: int, steps: Sequence[Step]) -> np.ndarray | None:
        """A draft, or None if it cannot be brought within the limits."""
        return self._changed(self._draft(_file(stimuli, parent)), self._draft(_file(stimuli, mate)), steps)

    def described(self, stimuli: Stimuli, drafts: Sequence[np.ndarray]) -> Stimuli:
        size = (images.SIZE, images.SIZE)
        thumbnails = [np.broadcast_to(_resized(draft, size), (*size, 3)) for draft in drafts]
        found = images.describe_thumbnails(thumbnails)
        found["frame"] = [stimuli.descriptors["frame"][0]] * len(drafts)
        return Stimuli(tuple(map(str, range(len(drafts)))), "image", (None,) * len(drafts), descriptors=found)

    def ending(self, stimuli: Stimuli, parent: int) -> str:
        deep = stimuli.descriptors["thumbnail"][parent].dtype != np.uint8
        return ".tif" if deep and _file(stimuli, parent).suffix.lower() != ".png" else ".png"

    def write(self, stimuli: Stimuli, parent: int, mate: int, steps: Sequence[Step], file: Path) -> bool:
        """At full size, in the parent's depth. False if there is nothing to write."""
        from PIL import Image

        stored = pixels(_file(stimuli, parent))
        whole = self._with_channels(stored)
        other = whole if mate == parent else self._with_channels(pixels(_file(stimuli, mate)))
        if (changed := self._changed(_cut(whole, self._box), _cut(other, self._box), steps)) is None:
            return False
        _cut(whole, self._box)[:] = changed
        with Image.open(_file(stimuli, parent)) as source:
            depth, steps_per_level = (np.uint8, 1) if stored.dtype == np.uint8 else (np.uint16, 257)
            floating = source.mode == "F"
        if floating:
            values = whole / 255
        else:
            values = np.rint(whole.clip(0, 255) * steps_per_level).astype(depth)
            if not self.limits.hold(_cut(values, self._box) / np.float32(steps_per_level)):
                return False  # rounding can raise a very low contrast
        values = np.broadcast_to(values, (*whole.shape[:2], stored.shape[2]))
        Image.fromarray(values[..., 0] if values.shape[2] == 1 else values).save(file, compress_level=1)
        return True

    def _changed(self, parent: np.ndarray, mate: np.ndarray, steps: Sequence[Step]) -> np.ndarray | None:
        image = applied(CHANGES, steps, parent, _resized(mate, parent.shape[:2]))
        return self.limits.applied(image, parent)

    def _with_channels(self, image: np.ndarray) -> np.ndarray:
        """A float32 copy, in colour if the pool is."""
        image = image.astype(np.float32)
        return np.repeat(image, 3 // image.shape[2], 2) if self.limits.coloured else _grey(image)

    def _read_draft(self, file: Path) -> np.ndarray:
        image = _cut(self._with_channels(pixels(file)), self._box)
        shrink = min(DRAFT_SIZE / max(image.shape), 1)
        return _resized(image, tuple(max(round(size * shrink), 1) for size in image.shape[:2]))


def _file(stimuli: Stimuli, position: int) -> Path:
    return Path(str(stimuli.media[position]))


def _cut(image: np.ndarray, box: Box | None) -> np.ndarray:
    return image[box[1] : box[3], box[0] : box[2]] if box else image


def _grey(image: np.ndarray) -> np.ndarray:
    flat = image.reshape(-1, channels := image.shape[2])
    return (flat @ np.full(channels, 1 / channels, np.float32)).reshape(*image.shape[:2], 1)


def _contrasts(image: np.ndarray) -> np.ndarray:
    centred = image - mean_colour(image).mean()
    return np.sqrt([float(np.vdot(values, values)) / values.size for values in (centred, _grey(centred))])


def _resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if image.shape[:2] == shape:
        return image
    lines = _resizing(len(image), shape[0]) @ image.reshape(len(image), -1)
    return _resizing(image.shape[1], shape[1]) @ lines.reshape(shape[0], *image.shape[1:])


@lru_cache(16)
def _resizing(size: int, wanted: int) -> np.ndarray:
    """(wanted, size) the weights with which Pillow resizes, which a product applies to all channels at once."""
    from PIL import Image

    return np.asarray(Image.fromarray(np.eye(size, dtype=np.float32)).resize((size, wanted)))
