"""The changes that make one image from others. Lengths are shares of the image, so a change works at any size.

Images are (y, x, 1 or 3) float32 with white at 255. Each change has a function that draws its settings, and one
that applies them to an image and its mate.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .changes import Change, log_uniform

_OPPONENT = (np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[3], [2], [6]])).astype(np.float32)


def mean_colour(image: np.ndarray) -> np.ndarray:
    """(channel,)."""
    flat = image.reshape(-1, image.shape[-1])
    return np.full(len(flat), 1 / len(flat), np.float32) @ flat


def disc(image: np.ndarray, place: Sequence[float], radius: float, edge: float = 0.04) -> np.ndarray:
    """(y, x, 1) from 1 inside to 0 outside, with a soft edge."""
    y, x = (np.linspace(0, 1, size, dtype=np.float32) - at for size, at in zip(image.shape, place, strict=False))
    return (0.5 - 0.5 * np.tanh((np.sqrt(y[:, None] ** 2 + x**2) - radius) / edge))[..., None]


def _place(rng: np.random.Generator) -> list[float]:
    return rng.normal(0.5, 0.17, 2).clip(0.05, 0.95).tolist()


def _blurred(image: np.ndarray, width: float) -> np.ndarray:
    for _ in range(2):
        places = np.linspace(0, 1, len(image), dtype=np.float32)
        weights = np.exp(-0.5 * np.minimum(((places[:, None] - places) / width) ** 2, 60))
        weights /= weights.sum(1, keepdims=True)
        image = (weights @ image.reshape(len(image), -1)).reshape(image.shape).swapaxes(0, 1)
    return image


def _resampled(image: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Bilinear, at places in pixels, and mirrored beyond the edges."""
    height, width, channels = image.shape
    y, x = (
        np.abs(at - 2 * last * np.rint(at / (2 * last))).clip(0, last - 1e-3)
        for at, last in ((y, max(height - 1, 1)), (x, max(width - 1, 1)))
    )
    top, left = np.floor(y), np.floor(x)
    first, planes = top.astype(int) * width + left.astype(int), image.reshape(-1, channels).T.copy()
    a, b, c, d = (planes.take(first + step, 1, mode="clip") for step in (0, 1, width, width + 1))
    upper, lower = a + (b - a) * (x - left), c + (d - c) * (x - left)
    return np.stack(list(upper + (lower - upper) * (y - top)), -1)


def _turn(image: np.ndarray, mate: np.ndarray, degrees: float, zoom: float, place: list[float]) -> np.ndarray:
    centre_y, centre_x = (size * at for size, at in zip(image.shape, place, strict=False))
    y = np.arange(image.shape[0], dtype=np.float32)[:, None] - centre_y
    x = np.arange(image.shape[1], dtype=np.float32) - centre_x
    cos, sin = float(np.cos(np.radians(degrees)) / zoom), float(np.sin(np.radians(degrees)) / zoom)
    return _resampled(image, centre_y + cos * y - sin * x, centre_x + sin * y + cos * x)


def _shift(image: np.ndarray, mate: np.ndarray, by: list[float]) -> np.ndarray:
    for axis, share in enumerate(by):
        size = image.shape[axis]
        places = (np.arange(size) - round(share * size)) % (2 * size)
        image = image.take(np.minimum(places, 2 * size - 1 - places), axis)
    return image


def _recolour(image: np.ndarray, mate: np.ndarray, mixing: list[list[float]]) -> np.ndarray:
    """Each of brightness, red-green and blue-yellow becomes a mixture of the three."""
    mean, matrix = mean_colour(image), _OPPONENT.T @ np.array(mixing, np.float32) @ _OPPONENT
    return image @ matrix + (mean - mean @ matrix)


def _tint(image: np.ndarray, mate: np.ndarray, colour: list[float], place: list[float], radius: float) -> np.ndarray:
    added = np.array(colour) @ _OPPONENT if image.shape[-1] > 1 else colour[:1]
    return image + disc(image, place, radius, 0.1) * np.asarray(added, np.float32)


def _patch(image: np.ndarray, mate: np.ndarray, place: list[float], radius: float, by: list[float]) -> np.ndarray:
    return image + (_shift(mate, mate, by) - image) * disc(image, place, radius)


def _repeat(image: np.ndarray, mate: np.ndarray, place: list[float], radius: float, by: list[float]) -> np.ndarray:
    return _patch(image, image, [at + step for at, step in zip(place, by, strict=True)], radius, by)


def _overlay(image: np.ndarray, mate: np.ndarray, weight: float) -> np.ndarray:
    return image + weight * (mate - mean_colour(mate))


def _sharpen(image: np.ndarray, mate: np.ndarray, width: float, gain: float) -> np.ndarray:
    return image + gain * (image - _blurred(image, width))


def _contrast(
    image: np.ndarray, mate: np.ndarray, place: list[float], radius: float, inside: float, outside: float
) -> np.ndarray:
    mean = mean_colour(image)
    return mean + (image - mean) * (outside + (inside - outside) * disc(image, place, radius, 0.07))


def _flatten(image: np.ndarray, mate: np.ndarray, width: float, gain: float) -> np.ndarray:
    """Takes away the broad shading, and gives its contrast to the detail."""
    return mean_colour(image) + gain * (image - _blurred(image, width))


def _even(image: np.ndarray, mate: np.ndarray, width: float, power: float) -> np.ndarray:
    """Raises faint detail towards the strongest, so that no part of the image is idle."""
    detail = image - (shading := _blurred(image, width))
    energy = _blurred(detail**2 @ np.ones((image.shape[2], 1), np.float32), 2 * width)
    return shading + detail * (energy / (np.quantile(energy[::4, ::4], 0.9) + 1e-12) + 0.02) ** (-power / 2)


def _orient(image: np.ndarray, mate: np.ndarray, degrees: float, cycles: float, gain: float) -> np.ndarray:
    """Strengthens or weakens the stripes of one orientation that have about so many cycles in the image."""
    from scipy import fft

    height, width = image.shape[:2]
    y, x = np.fft.fftfreq(height, 1 / height)[:, None], np.arange(width // 2 + 1) + 1e-6
    along = (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))) ** 2 / (squared := x**2 + y**2)
    gains = 1 + gain * np.exp(4 * (along - 1) - np.minimum(np.log(squared / cycles**2) ** 2 / 4, 40))
    spectrum = np.asarray(fft.rfft2(image, axes=(0, 1))) * gains.astype(np.float32)[..., None]
    return np.asarray(fft.irfft2(spectrum, (height, width), axes=(0, 1)))


def _tile(image: np.ndarray, mate: np.ndarray, place: list[float], sides: list[float]) -> np.ndarray:
    """One piece stays where it is, and is repeated over the rest."""
    for axis, (centre, side) in enumerate(zip(place, sides, strict=True)):
        size = image.shape[axis]
        length = min(max(round(side * size), 1), size)
        first = min(max(round(centre * size) - length // 2, 0), size - length)
        image = image.take(first + (np.arange(size) - first) % length, axis)
    return image


def _mirror(image: np.ndarray, mate: np.ndarray, axis: int) -> np.ndarray:
    return np.flip(image, axis)


def _invert(image: np.ndarray, mate: np.ndarray) -> np.ndarray:
    return 2 * mean_colour(image) - image


def _disc(rng: np.random.Generator) -> dict[str, object]:
    return {"place": _place(rng), "radius": rng.uniform(0.12, 0.38)}


def _mixing(rng: np.random.Generator) -> dict[str, object]:
    saturation = rng.lognormal(0.15, 0.35)
    return {"mixing": (np.diag([1, saturation, saturation]) + rng.normal(0, 0.3, (3, 3))).tolist()}


CHANGES = {
    "turn": Change(
        _turn, lambda rng: {"degrees": rng.normal(0, 25), "zoom": rng.lognormal(-0.08, 0.25), "place": _place(rng)}, 2
    ),
    "shift": Change(_shift, lambda rng: {"by": rng.normal(0, 0.08, 2).tolist()}),
    "recolour": Change(_recolour, _mixing, 1.5),
    "tint": Change(
        _tint,
        lambda rng: {"colour": rng.normal(0, 35, 3).tolist(), "place": _place(rng), "radius": log_uniform(rng, 0.2, 1)},
    ),
    "patch": Change(
        _patch, lambda rng: _disc(rng) | {"by": (rng.normal(0, 0.12, 2) * rng.integers(2)).tolist()}, 2, mated=True
    ),
    "repeat": Change(_repeat, lambda rng: _disc(rng) | {"by": rng.normal(0, 0.16, 2).tolist()}, 1.5),
    "overlay": Change(_overlay, lambda rng: {"weight": rng.uniform(0.4, 1)}, mated=True),
    "sharpen": Change(
        _sharpen, lambda rng: {"width": log_uniform(rng, 0.008, 0.06), "gain": rng.uniform(-1, 1.5)}, 1.5
    ),
    "contrast": Change(
        _contrast, lambda rng: _disc(rng) | {"inside": rng.lognormal(0.3, 0.45), "outside": rng.uniform(0.2, 1.4)}, 1.5
    ),
    "flatten": Change(_flatten, lambda rng: {"width": log_uniform(rng, 0.03, 0.2), "gain": rng.uniform(1, 2.2)}, 0.7),
    "even": Change(_even, lambda rng: {"width": log_uniform(rng, 0.015, 0.1), "power": rng.uniform(0.4, 1)}),
    "orient": Change(
        _orient,
        lambda rng: {"degrees": rng.uniform(0, 180), "cycles": log_uniform(rng, 3, 36), "gain": rng.uniform(-1, 3)},
        2,
    ),
    "tile": Change(_tile, lambda rng: {"place": _place(rng), "sides": rng.uniform(0.15, 0.7, 2).tolist()}),
    "mirror": Change(_mirror, lambda rng: {"axis": int(rng.integers(2))}, 0.3),
    "invert": Change(_invert, lambda rng: {}, 0.2),
}
