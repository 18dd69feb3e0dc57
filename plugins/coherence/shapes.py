"""Gaussian envelopes, 10 dB bandwidths and the six shape classes of Carlin and Elhilali, section IV B."""

from dataclasses import dataclass

import numpy as np

from ...acquisition.stimuli import FRAME_S

SHAPES = ("localised", "spectral", "directional", "temporal", "noisy", "complex")
_SIGMAS_IN_10_DB = np.sqrt(np.log(10))
"""How many standard deviations from its centre a Gaussian amplitude has fallen by 10 dB."""
_WIDTHS = 96
_FIT_ROUNDS = 4
_BLUR_CELLS = 2.0


@dataclass(frozen=True, eq=False)
class Shapes:
    """One value for each filter."""

    temporal_s: np.ndarray
    spectral_octaves: np.ndarray
    """With `temporal_s`, the 10 dB bandwidths of the envelope's profiles, within the filter's own extent."""
    lag_s: np.ndarray
    channel: np.ndarray
    """With `lag_s`, the envelope's centre."""
    classes: tuple[str, ...]


def measure_shapes(filters: np.ndarray, channels_per_octave: float) -> Shapes:
    """Fit and classify filters shaped (filter, lag, channel). The first of these rules that holds gives the class.

    The body of a filter is its cells that reach a quarter of its peak magnitude.

    1. localised: the 10 dB box spans at most half the lags and a third of the channels, and holds half the body's
       energy.
    2. noisy: the filter's two strongest separable components hold under half its energy, and so does the strongest
       twentieth of its cells.
    3. directional: the body's upward and downward ripples differ by over half its energy.
    4. complex: the body's strongest separable component holds under half its energy.
    5. spectral, if the body has more cycles across the channels than along the lags, and otherwise temporal.
    """
    filters, sizes = _unit(filters), np.array(filters.shape[1:])
    body = _unit(filters * (np.abs(filters) >= np.abs(filters).max((1, 2), keepdims=True) / 4))
    centres, sigmas = fit_envelopes(filters)
    low, high = (np.clip(centres + side * _SIGMAS_IN_10_DB * sigmas, -0.5, sizes - 0.5) for side in (-1, 1))
    inside = [(np.arange(n) >= low[:, [i]]) & (np.arange(n) <= high[:, [i]]) for i, n in enumerate(sizes)]
    boxed = np.einsum("ktf,kt,kf->k", body**2, *inside)
    strongest = np.sort(filters.reshape(len(filters), -1) ** 2)[:, -(sizes.prod() // 20) :].sum(1)
    direction, along, across = _ripples(body)
    rules = {
        "localised": (high - low <= sizes / (2, 3)).all(1) & (boxed >= 0.5),
        "noisy": (_separable_energy(filters, 2) < 0.5) & (strongest < 0.5),
        "directional": np.abs(direction) > 0.5,
        "complex": _separable_energy(body, 1) < 0.5,
        "spectral": across > along,
    }
    classes = tuple(np.select(list(rules.values()), list(rules), "temporal").tolist())
    temporal, spectral = (high - low).T
    return Shapes(temporal * FRAME_S, spectral / channels_per_octave, centres[:, 0] * FRAME_S, centres[:, 1], classes)


def fit_envelopes(filters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian envelopes of (filter, lag, channel): centres and standard deviations in cells, each (filter, 2).

    The squared envelope is fitted to the squared filter by least squares, so that faint noise does not widen it.
    Both are blurred alike first, so that it does not settle on a single lobe.
    With one axis's profile fixed, the best for the other is the candidate that correlates most, so the search
    alternates between the axes, over centres half a cell apart and widths 6% apart.
    """
    candidates, energy = [_gaussians(size) for size in filters.shape[1:]], filters**2
    profile = energy.sum(1)
    found = np.empty((2, len(filters), 2))
    for axis in (0, 1) * _FIT_ROUNDS:
        curves, parameters = candidates[axis]
        summed = np.einsum(("ktf,kf->kt", "ktf,kt->kf")[axis], energy, profile)
        best = (summed.astype(np.float32) @ curves.T).argmax(1)
        profile, found[:, :, axis] = curves[best], parameters[:, best]
    return found[0], found[1]


def _unit(filters: np.ndarray) -> np.ndarray:
    return filters / np.linalg.norm(filters, axis=(1, 2), keepdims=True)


def _separable_energy(filters: np.ndarray, components: int) -> np.ndarray:
    return np.linalg.eigvalsh(filters @ filters.transpose(0, 2, 1))[:, -components:].sum(1)


def _gaussians(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Candidates whose product with a profile is their correlation after blurring, and their centres and widths."""
    grid = np.meshgrid(np.arange(0, size - 0.75, 0.5), np.geomspace(0.4, 2 * size, _WIDTHS))
    centres, sigmas = parameters = np.reshape(grid, (2, -1))
    curves = np.exp(-np.minimum(((np.arange(size) - centres[:, None]) / sigmas[:, None]) ** 2, 30))
    blur = np.exp(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / _BLUR_CELLS) ** 2)
    blurred = curves @ blur
    return (blurred / np.linalg.norm(blurred, axis=1, keepdims=True) @ blur).astype(np.float32), parameters


def _ripples(filters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The direction index from -1 to 1, and the mean number of cycles along the lags and across the channels."""
    power = np.abs(np.fft.fft2(filters)) ** 2
    power /= power.sum((1, 2), keepdims=True)
    along, across = (np.fft.fftfreq(size, 1 / size) for size in filters.shape[1:])
    direction = (power * np.sign(np.outer(along, across))).sum((1, 2))
    return direction, power.sum(2) @ np.abs(along), power.sum(1) @ np.abs(across)
