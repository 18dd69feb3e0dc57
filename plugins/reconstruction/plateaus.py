"""Clipping that was followed by resampling, filtering or compression, after which the flat tops ripple or tilt."""

from __future__ import annotations

from itertools import product

import numpy as np

_STEP = 1.04
_RIPPLE = 0.9
"""Samples beyond this share of a plateau's level are taken as clipped."""
_LEAST_PILE, _LEAST_SAMPLES = 1.15, 150


def rippled_limits(samples: np.ndarray) -> dict[str, float]:
    """`low` and `high`, where there are such: levels just inside those around which the samples pile up."""
    piles = {name: (sign, *_pile(sign * samples)) for name, sign in (("low", -1), ("high", 1))}
    return {name: sign * _RIPPLE * level for name, (sign, height, level) in piles.items() if height > _LEAST_PILE}


def tilting_hz(samples: np.ndarray, rate_hz: int) -> float | None:
    """The corner of a high-pass filter that has tilted flat tops, if running it backwards makes them flat again."""
    from scipy.signal import butter, sosfilt

    heights = {}
    for order, corner_hz in product((1, 2, 4), (10, 20, 30, 40, 60, 80, 100, 150, 200, 300)):
        level = np.asarray(sosfilt(butter(order, corner_hz, "high", fs=rate_hz, output="sos"), samples[::-1], axis=0))
        heights[_pile(np.abs(level))[0]] = corner_hz
    return heights[max(heights)] if max(heights) > _LEAST_PILE else None


def _pile(samples: np.ndarray) -> tuple[float, float]:
    """How many times commoner some level near the top is than those below it, and that level.

    Speech holds ever fewer samples towards its peaks. A steady tone piles up there too, but has few near zero.
    """
    if (top := float(np.quantile(samples, 0.9999))) <= 0:
        return 0.0, 0.0
    edges = top * _STEP ** np.arange(-60.0, 2)
    counts = np.convolve(np.histogram(samples, edges)[0], np.ones(3), "same")
    density = counts / edges[:-1]
    heights = np.zeros(len(counts))
    for at in range(len(counts) - 16, len(counts)):
        below = density[at - 9 : at - 3].mean()
        if counts[at] >= _LEAST_SAMPLES and density[1:10].mean() > 1.5 * below:
            heights[at] = density[at] / (below + 2 * np.sqrt(counts[at]) / edges[at])
    return float(heights.max()), float(edges[heights.argmax()] * _STEP**0.5)
