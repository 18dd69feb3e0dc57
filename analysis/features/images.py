"""Features of images: the thesis's principal components, Gabor energy, texture and colour."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ...acquisition.stimuli import Stimuli
from .base import Timing
from .components import Components
from .image_files import Frame, on_canvas, thumbnail
from .rows import Rows

DESCRIPTORS = ("thumbnail", "gabor", "texture")
TO_SCALE = "gabor to scale"
SIZE = 64
_FREQUENCIES = (0.35, 0.2, 0.1, 0.05)  # cycles for each pixel of the thumbnail
_SECOND = ((0, 0.2), (0, 0.1), (1, 0.2), (1, 0.1), (2, 0.1))  # a first band, and a frequency in its envelope


def describe_images(paths: Sequence[Path], frame: Frame) -> dict[str, list[np.ndarray]]:
    """For each image: a 64 × 64 thumbnail, Gabor energy, and the Gabor energy of that energy's maps (texture).

    Where sizes differ, there is also the Gabor energy of each image at the scale of the largest.
    """
    found = describe_thumbnails([thumbnail(path, SIZE, frame.box) for path in paths])
    found["frame"] = [frame.to_array()] * len(paths)
    if frame.mixed:
        energy = _gabor_energy([on_canvas(path, SIZE, frame) for path in paths])
        found[TO_SCALE] = list(pooled(np.sqrt(energy), 6).astype(np.float16))
    return found


def describe_thumbnails(thumbnails: list[np.ndarray]) -> dict[str, list[np.ndarray]]:
    """The `DESCRIPTORS` of images that are (`SIZE`, `SIZE`, 3) already, with white at 255."""
    from scipy import fft

    first = _gabor_energy(thumbnails)
    envelopes = np.asarray(fft.fft2(first[:, :3]))
    second = np.stack([_energy(envelopes[:, band], frequency, 4, 12) for band, frequency in _SECOND], 1)
    return {
        "thumbnail": thumbnails,
        "gabor": list(pooled(np.sqrt(first), 6).astype(np.float16)),
        "texture": list(pooled(np.sqrt(second), 4).astype(np.float16)),
    }


def frame_of(stimuli: Stimuli) -> Frame | None:
    """The frame in which images were described. Release 0.1.0 had none, and took each image whole."""
    frames = stimuli.descriptors.get("frame")
    return Frame.from_array(frames[0]) if frames else None


def _gabor_energy(thumbnails: Sequence[np.ndarray]) -> np.ndarray:
    from scipy import fft

    spectra = np.asarray(fft.fft2(np.stack(thumbnails).mean(-1, dtype=np.float32) / 255))
    return np.stack([_energy(spectra, frequency, 6, 32) for frequency in _FREQUENCIES], 1)


@dataclass(frozen=True, eq=False)
class Balance:
    """Puts each channel of some maps at like variance, unless it barely varies, and the centre above the rim."""

    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, maps: np.ndarray) -> Balance:
        """To (image, ..., y, x)."""
        mean = maps.mean(0)
        variance = ((maps - mean) ** 2).mean((0, -2, -1))[..., None, None]
        places = (np.arange(maps.shape[-1], dtype=np.float32) + 0.5) / maps.shape[-1] - 0.5
        centre = np.exp(-(places[:, None] ** 2 + places**2) / (2 * 0.35**2))
        return cls(mean, centre / np.sqrt(variance + variance.mean() / 20 + 1e-9))

    def transform(self, maps: np.ndarray) -> np.ndarray:
        return (maps - self.mean) * self.gain


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """The thesis's 20 components of the grey levels first, then pixels, Gabor energy, texture and colour."""

    components: Components
    gabor: Balance
    texture: Balance
    relative_texture: Balance
    least_energy: float
    """Added to the Gabor energy that texture is taken relative to."""
    coloured: bool
    to_scale: Balance | None

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        small, (gabor, texture, beneath) = _halved(stimuli.descriptors), _energies(stimuli.descriptors)
        least = float(0.3 * beneath.mean() + 1e-9)
        balances = (Balance.fit(maps) for maps in (gabor, texture, texture**2 / (beneath + least)))
        coloured = bool(_opponent(small).std(0).max() > 0.01)
        to_scale = Balance.fit(np.array(maps, np.float32)) if (maps := stimuli.descriptors.get(TO_SCALE)) else None
        components = Components.fit(small.mean(1), 20)
        return cls(components, *balances, least_energy=least, coloured=coloured, to_scale=to_scale)

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        small, (gabor, texture, beneath) = _halved(stimuli.descriptors), _energies(stimuli.descriptors)
        grey, relative = small.mean(1), self.relative_texture.transform(texture**2 / (beneath + self.least_energy))
        feature_sets = {
            "pixel components": self.components.transform(grey),
            "pixels": grey.reshape(-1, 16, 2, 16, 2).mean((2, 4)),
            "gabor": self.gabor.transform(gabor),
            "texture": np.concatenate([self.texture.transform(texture), relative], 1),
        }
        if self.to_scale:
            energy = np.array(stimuli.descriptors.get(TO_SCALE, gabor), np.float32)
            feature_sets[TO_SCALE] = self.to_scale.transform(energy)
        return feature_sets | ({"colour": pooled(_opponent(small), 4)} if self.coloured else {})

    def covers(self, stimuli: Stimuli) -> bool:
        return self.coloured or bool(np.abs(_opponent(_halved(stimuli.descriptors))).max() < 0.05)


def _halved(descriptors: Mapping[str, Sequence[np.ndarray]]) -> np.ndarray:
    """(image, colour, 32, 32) from 0 to 1."""
    thumbnails, parts = descriptors["thumbnail"], []
    for first in range(0, len(thumbnails), 500):
        whole = np.stack(thumbnails[first : first + 500])
        lines = np.add(whole[:, ::2], whole[:, 1::2], dtype=np.promote_types(whole.dtype, np.uint16))
        lines = lines.transpose(0, 3, 1, 2)
        parts.append(np.add(lines[..., ::2], lines[..., 1::2], order="C") / np.float32(1020))
    return np.concatenate(parts)


def _energies(descriptors: Mapping[str, Sequence[np.ndarray]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gabor energy, texture, and the squared Gabor energy beneath each texture map."""
    gabor, texture = (np.stack(descriptors[name]).astype(np.float32) for name in ("gabor", "texture"))
    return gabor, texture, pooled(gabor, 4, 0.3)[:, [band for band, _ in _SECOND], :, None] ** 2


def _opponent(small: np.ndarray) -> np.ndarray:
    return np.stack([small[:, 0] - small[:, 1], small[:, 2] - (small[:, 0] + small[:, 1]) / 2], 1)


def pooled(maps: np.ndarray, size: int, width: float = 0.6) -> np.ndarray:
    """Square maps reduced to `size` × `size` Gaussian means, each `width` of a cell wide."""
    places, centres = ((np.arange(count) + 0.5) / count for count in (maps.shape[-1], size))
    means = np.exp(-0.5 * ((places - centres[:, None]) * size / width) ** 2)
    means = (means / means.sum(1, keepdims=True) * (means > 1e-8)).astype(np.float32)
    columns = (maps.reshape(-1, maps.shape[-1]) @ means.T).reshape(*maps.shape[:-1], size)
    return np.moveaxis(np.tensordot(means, columns, (1, -2)), 0, -2)


def _energy(spectra: np.ndarray, frequency: float, orientations: int, size: int) -> np.ndarray:
    return np.abs(gabor_responses(spectra, frequency, orientations, size))


def gabor_responses(spectra: np.ndarray, frequency: float, orientations: int, size: int) -> np.ndarray:
    """(..., orientation, size, size) complex. Only the part of the spectrum under each filter is inverted."""
    from scipy import fft

    places, gains = _filters(spectra.shape[-1], frequency, orientations, size)
    bands = spectra.reshape(*spectra.shape[:-2], -1).take(places, -1) * gains
    return np.asarray(fft.ifft2(bands, norm="forward", overwrite_x=True))


def _filters(full: int, frequency: float, orientations: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    angles = np.arange(orientations)[:, None, None] * np.pi / orientations
    centre_y, centre_x, offsets = frequency * np.sin(angles), frequency * np.cos(angles), np.arange(size) - size // 2
    y, x = np.rint(centre_y * full).astype(int) + offsets[:, None], np.rint(centre_x * full).astype(int) + offsets
    gains = np.exp(-((x / full - centre_x) ** 2 + (y / full - centre_y) ** 2) / (2 * (0.35 * frequency) ** 2))
    gains *= ((x != 0) | (y != 0)) * (np.maximum(abs(x), abs(y)) <= full // 2) * (gains > 1e-8) / full**2
    return y % full * full + x % full, gains.astype(np.float32)
