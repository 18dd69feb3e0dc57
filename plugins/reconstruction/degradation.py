"""Quantisation and clipping: doing them, and what a degraded sample says about the true one."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, isfinite, log2

import numpy as np

from ...acquisition.errors import InputError

BITS = range(1, 9)
ROUNDING_NOISE = 1 / 12
"""The variance of the rounding error, in squared steps."""
_FINE_STEPS = 48
"""With more steps than this between the limits, clipping does more harm than quantisation."""


@dataclass(frozen=True)
class Degradation:
    """Samples are rounded to `offset` plus a multiple of `step` (0: not at all), then held from `low` to `high`."""

    step: float = 0.0
    offset: float = 0.0
    low: float = -inf
    high: float = inf

    @classmethod
    def quantisation(cls, bits: int) -> Degradation:
        """Rounding to 1 to 8 bits, in steps of 2^(1 − bits) of full scale, as in Kliper (2013), section 4.3.3."""
        if bits not in BITS:
            raise InputError(f"Cannot quantise to {bits} bits. Use a whole number from {BITS[0]} to {BITS[-1]}.")
        return cls(step=2.0 ** (1 - bits))

    @classmethod
    def clipping(cls, level: float) -> Degradation:
        """Clipping at ±`level`, where full scale is 1."""
        if not 0.001 <= level < 1:
            raise InputError(f"Cannot clip at {level:g}. Use a share of full scale, from 0.001 to below 1.")
        return cls(low=-level, high=level)

    def __str__(self) -> str:
        parts = (
            [f"quantised in steps of {self.step:.4g} ({round(1 - log2(self.step), 1) + 0:g} bits)"] if self.step else []
        )
        if self.limits:
            parts.append("clipped at " + " and ".join(f"{limit:.3g}" for limit in self.limits))
        return ", ".join(parts) or "not degraded"

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.low, self.high) if isfinite(limit)]

    @property
    def mostly_clipped(self) -> bool:
        """Whether clipping is the main damage."""
        return bool(self.limits) and 2 * max(map(abs, self.limits)) > _FINE_STEPS * self.step

    @property
    def unit(self) -> float:
        """The amplitude that the methods count in, so that they need not know a file's level."""
        return max(map(abs, self.limits)) / _FINE_STEPS * 2 if self.mostly_clipped else self.step or 1.0

    def in_units(self, centre: float) -> Degradation:
        """The same damage, to samples measured from `centre` in `unit`s."""
        unit = self.unit
        offset = (self.offset - centre + self.step / 4) % self.step - self.step / 4 if self.step else 0.0
        return Degradation(self.step / unit, offset / unit, (self.low - centre) / unit, (self.high - centre) / unit)

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """Degrade samples of any shape."""
        if self.step:
            samples = np.rint((samples - self.offset) / self.step) * self.step + self.offset
        return np.clip(samples, self.low, self.high) if self.limits else samples

    def bounds(self, degraded: np.ndarray, share: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The interval in which each true sample lay, or the central `share` of a step."""
        low, high = degraded - share * self.step / 2, degraded + share * self.step / 2
        if self.limits:
            slack = max(self.step / 2, 1e-4 * self.unit)
            low[degraded <= self.low + slack] = -inf
            high[degraded >= self.high - slack] = inf
        return low, high
