"""Two classic denoisers, which take the rounding error for white noise of variance step²/12. They need no codebook."""

import numpy as np

from ...audio.spectra import power
from ..degradation import ROUNDING_NOISE
from ..frames import Frames, hop_at


class SpectralSubtraction:
    """Power subtraction with a floor (Berouti, Schwartz and Makhoul, 1979), on samples counted in steps."""

    margin_s = 0.5
    notes: tuple[str, ...] = ()

    def __init__(self, rate_hz: int) -> None:
        self._frames = Frames(hop_at(rate_hz, 0.008), 4, 2.0)
        self.block = self._frames.hop

    def __call__(self, degraded: np.ndarray, start: int) -> np.ndarray:
        spectra = self._frames.spectra(degraded)
        return self._frames.samples(spectra * self._gains(power(spectra) / ROUNDING_NOISE + 1e-9))

    def _gains(self, ratios: np.ndarray) -> np.ndarray:
        """Amplitude gains, (frame, bin), from the ratios of the observed power to the noise's."""
        return np.sqrt(np.maximum(1 - 1 / ratios, 0.01))


class LogMmse(SpectralSubtraction):
    """The log-spectral amplitude estimator of Ephraim and Malah (1985), with a decision-directed prior."""

    def _gains(self, ratios: np.ndarray) -> np.ndarray:
        from scipy.special import exp1

        gains, previous = np.empty_like(ratios), np.ones(ratios.shape[1])
        for gain, ratio in zip(gains, ratios, strict=True):
            prior = np.maximum(0.9 * previous + 0.1 * np.maximum(ratio - 1, 0), 10**-2.5)
            wiener = prior / (1 + prior)
            gain[:] = np.minimum(wiener * np.exp(exp1(wiener * ratio) / 2), 1)
            previous = gain * gain * ratio
        return gains
