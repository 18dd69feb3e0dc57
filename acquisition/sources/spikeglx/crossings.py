"""Threshold crossings in band-passed data, block by block."""

import numpy as np

NOISE_S = 0.5
"""The noise is measured in so much data, at the start and after each break."""
_OTHER_GAIN = 1.25
"""A threshold stays put, so that trials can be compared, unless the noise has changed by this factor over a break."""
DEAD_S = 0.001
"""A channel must have been above its threshold for this long before it can cross again."""
_MEDIAN_OF_NORMAL = 0.6745
_EVERY = 5
"""Every so-manyth sample is enough for the noise."""


class Crossings:
    """Finds where channels fall below `threshold` standard deviations of their own noise."""

    def __init__(self, channels: int, rate_hz: float, threshold: float) -> None:
        self._threshold, self._levels = threshold, np.zeros(channels, np.int16)
        self._last_below = np.empty(channels, np.int64)
        self.restart(rate_hz)

    def restart(self, rate_hz: float) -> None:
        """Learn that the next block does not follow the last, and may be of a run with other gains."""
        self._rate_hz, self._dead = rate_hz, round(DEAD_S * rate_hz)
        self._noise: list[np.ndarray] | None = []
        self._last_below[:] = -self._dead - 1
        self._zeros = np.empty(0, np.int64)

    def find(self, first: int, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Each crossing's sample number and column in (sample, channel) int16 that starts at `first`.

        None where the block cannot be used: it holds a stretch of zeros, or the noise is still being measured.
        """
        if self._zeroed(first, samples):
            return None
        if self._noise is not None:
            self._measure(self._noise, samples)
            return None
        row, channel = np.divmod(np.flatnonzero(samples < self._levels), samples.shape[1])
        order = channel.argsort(kind="stable")
        sample, channel = first + row[order], channel[order]
        before = np.where(np.diff(channel, prepend=-1) > 0, self._last_below[channel], np.roll(sample, 1))
        np.maximum.at(self._last_below, channel, sample)
        new = sample - before > self._dead
        return sample[new], channel[new]

    def _zeroed(self, first: int, samples: np.ndarray) -> bool:
        """Whether all channels are 0 for `DEAD_S` on end, as SpikeGLX makes them when it cannot keep up."""
        rows = np.flatnonzero(samples[:, 0] == 0)
        zeros = np.concatenate([self._zeros, first + rows[~samples[rows].any(1)]])
        self._zeros = zeros[-self._dead :]
        return bool((zeros[self._dead :] - zeros[: -self._dead] == self._dead).any())

    def _measure(self, so_far: list[np.ndarray], samples: np.ndarray) -> None:
        so_far.append(np.abs(samples[::_EVERY].astype(np.float32)))
        if _EVERY * sum(map(len, so_far)) >= NOISE_S * self._rate_hz:
            sizes, self._noise = np.concatenate(so_far), None
            # A median of a few whole steps is coarse, so it only says which samples are spikes.
            quiet = sizes <= 4 * np.maximum(np.median(sizes, 0) / _MEDIAN_OF_NORMAL, 1)
            noise = np.maximum(np.sqrt(np.mean(sizes**2, 0, where=quiet)), 1)
            levels = -np.minimum(self._threshold * noise, 2**15 - 1).astype(np.int16)
            alike = (self._levels / levels > 1 / _OTHER_GAIN) & (self._levels / levels < _OTHER_GAIN)
            self._levels = np.where(alike, self._levels, levels)
