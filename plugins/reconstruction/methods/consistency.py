"""Waveforms that stay within the bounds of every degraded sample, and have the sparse spectrum of speech.

Both estimates alternate a Wiener filter with a return to the bounds, with momentum. Amplitudes are in the
degradation's units.
"""

import numpy as np

from ...audio.spectra import power
from ..degradation import Degradation
from ..frames import Frames

_DEQUANTISE_ROUNDS = 8
_DECLIP_NOISES = np.geomspace(1000, 0.3, 24).tolist()


def dequantised(degraded: np.ndarray, degradation: Degradation, frames: Frames, trust: np.ndarray) -> np.ndarray:
    """Undo rounding. `trust` is the share of the degraded power in each bin that is speech, in the long run."""
    low, high = degradation.bounds(degraded, share=0.6)  # The true sample is seldom at the very edge.
    spectra = frames.spectra(degraded)
    prior = power(spectra) * trust + 0.0003
    prior[1:-1] = (prior[:-2] + prior[1:-1] + prior[2:]) / 3
    gain = prior / (prior + 0.04)
    estimate = ahead = frames.samples(spectra * (gain * gain))
    for _ in range(_DEQUANTISE_ROUNDS):
        spectra = frames.spectra(within(ahead, low, high))
        spectra *= gain
        estimate, previous = frames.samples(spectra), estimate
        ahead = estimate + 0.75 * (estimate - previous)
    return estimate


def declipped(degraded: np.ndarray, degradation: Degradation, frames: Frames) -> np.ndarray:
    """Redraw clipped peaks from the strongest components first, admitting weaker ones in each round."""
    low, high = degradation.bounds(degraded)
    estimate = ahead = degraded
    for noise in _DECLIP_NOISES:
        spectra = frames.spectra(within(ahead, low, high))
        prior = power(spectra)
        spectra *= prior / (prior + noise)
        estimate, previous = frames.samples(spectra), estimate
        ahead = estimate + 0.9 * (estimate - previous)
    return within(estimate, low, high)


def within(samples: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`np.clip`, which is slower with arrays for limits."""
    held = np.maximum(samples, low)
    return np.minimum(held, high, out=held)
