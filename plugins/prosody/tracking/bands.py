"""Power in frequency bands, and the part of it that is background noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...audio.spectra import power, spectra
from .pitch import HOP

BAND_HOP = 2 * HOP
"""Bands are measured at every second frame, 10 ms apart."""
_SIZE = 512
EDGES = np.array([2, 5, 8, 12, 16, 21, 26, 32, 39, 47, 56, 66, 78, 92, 108, 128, 160, 200, 250])
"""In bins of 31.25 Hz."""
_BLOCK, _PAUSE = 1000, 15
_QUIETEST_SHARE = 0.05
_STEADY = 0.25
"""About 1 dB, in natural logarithms."""
_MOST_OVER_FLOOR = 50
_DEAD = 1e-9
"""Frames this far below the loud ones are digital silence, which says nothing of the noise."""


def band_power(samples: np.ndarray) -> np.ndarray:
    """(step, band): the mean square in each band, over 32 ms around every `BAND_HOP`-th sample."""
    window = np.hanning(_SIZE)
    values = spectra(np.pad(samples.astype(np.float32), (_SIZE // 2, _SIZE // 2 - 1)), window, BAND_HOP)
    return np.add.reduceat(power(values), EDGES, 1)[:, :-1] * np.float32(2 / _SIZE / (window @ window))


@dataclass(frozen=True, eq=False)
class Background:
    """The noise during one block of about ten seconds."""

    steps: slice
    pauses: np.ndarray
    """(step, band): the quietest moments in it, or in the half minute around it. Zeros if there are none."""

    @property
    def noise(self) -> np.ndarray:
        """(band,) the mean power."""
        return self.pauses.mean(0, dtype=float)


def backgrounds(bands: np.ndarray, voiced: np.ndarray) -> list[Background]:
    """Follow the noise through a recording, from its (step, band) powers and whether each step is one clear voice."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    total = bands.sum(1)
    floor = _DEAD * float(total.max()) + 1e-30
    level = uniform_filter1d(np.log(bands + floor).mean(1), _PAUSE)
    dead = maximum_filter1d(total <= floor, _PAUSE + 4).astype(bool)
    level[dead | (uniform_filter1d(1.0 * voiced, _PAUSE) > 0.5)] = np.inf
    edges = np.linspace(0, len(bands), max(round(len(bands) / _BLOCK), 1) + 1).astype(int).tolist()
    spoken = np.flatnonzero(voiced)[[0, -1]] if voiced.any() else (0, len(bands))
    found = []
    for block in range(len(edges) - 1):
        # A steady floor between this block's own words is best: a lead-in may be muted, and a fan switched on.
        near = slice(*np.clip(spoken, *edges[block : block + 2]))
        if np.count_nonzero(level[near] < level[near].min(initial=np.inf) + _STEADY) < 2 * _PAUSE:
            near = slice(edges[max(block - 1, 0)], edges[min(block + 2, len(edges) - 1)])
        least, quietest = np.quantile(level[near], (0.01, _QUIETEST_SHARE), method="lower")
        # Speech with hardly a pause has consonants among its quietest moments, so those 3 dB above the least are not.
        centres = np.isfinite(level[near]) & (level[near] <= min(quietest, least + 0.7))
        pauses = bands[near][maximum_filter1d(centres, _PAUSE - 4).astype(bool)]
        if len(pauses):  # Where speech has no pause at all these are hisses, and each band is far quieter elsewhere.
            pauses = np.minimum(pauses, _MOST_OVER_FLOOR * np.quantile(bands[near][~dead[near]], 0.03, 0))
        found.append(Background(slice(*edges[block : block + 2]), pauses if len(pauses) else 0 * bands[:1]))
    return found
