"""Every tuned constant of the model over parameters.

They were chosen on simulated cells (docs/benchmarks/guidance.md). A `Prior` is a normal distribution with the size of
the optimiser's first step. Latent values are in the units of f, where 1 is a factor of e in a weak response.
"""

from math import log
from typing import NamedTuple


class Prior(NamedTuple):
    centre: float
    spread: float
    step: float


LOG_SCALE = Prior(log(5.0), 1.0, 0.25)
"""Correlation lengths in a range, for one parameter. With p of them it is 1/√p of this: few of many matter."""
IGNORING = 0.5
"""Below their centres, `LOG_SCALE` and `LOG_SINGLE` pull this hard, and less further out: cells ignore much."""
MIXTURE = Prior(0.0, 1.0, 0.25)
"""Each weight of a parameter in an oblique axis."""
MIXTURES = 3
"""The most oblique axes. A few hundred trials cannot fix more."""
LOG_JOINT = Prior(log(1.8), 0.4, 0.15)
"""The size of the part of f that depends on all parameters together."""
LOG_SINGLE = Prior(log(1.6), 0.8, 0.3)
"""The size of one parameter's part of f, shared out as `LOG_SCALE` is."""
WAVES = 8
"""Cosines in one parameter's part. Sharper tuning is left to the joint part, which has no such limit."""
WAVE_CORNER = 6.0
"""Radians across a range above which those cosines fade. Circles get 1.5 times this, for two-lobed cells."""
LOG_OWN = Prior(log(0.1), 1.0, 0.3)
"""The size of a stimulus's own part."""
LOG_OWN_BASELINE = Prior(log(0.06), 1.0, 0.3)
"""The size of a stimulus's own part of the baseline, as a share of it: where a cell rests, f changes nothing."""
LEVEL = Prior(-1.5, 1.5, 0.3)
"""The mean of f for a cell that is at its baseline for most stimuli."""
LOG_BASELINE = Prior(0.0, 1.0, 0.08)
"""The baseline, over a first guess from the weaker responses."""
LOG_FANO = Prior(0.0, 0.25, 0.1)
"""The Fano factor of small counts. Amplitudes have no natural unit, so their spread is `UNKNOWN_UNIT`."""
UNKNOWN_UNIT = 1.5
LOG_GAIN_NOISE = Prior(log(0.08), 1.0, 0.25)
"""The variance of the gain from trial to trial. In cortex its standard deviation is near 30%."""
KNEE = 0.6
"""The link turns from exponential to linear at this share of the strongest responses, so peaks are not overshot."""
OVERFITTING = 0.012
"""The variance of f is raised by this share for each number in the learned matrix, whose own doubt is left out."""
BASELINE_INFORMATION = 0.3
"""The share of what resting trials say that fixes the baseline. The rest goes to the flanks of the tuning."""

STEPS = 36
QUICK_STEPS = 16
FLAT_STEPS = 8
"""Steps of the optimiser: in full, when asked to be quick, and where the responses vary no more than noise does."""
TRIAL_STEPS = 5
"""Steps after which the better of the two starts, with and without a baseline, goes on alone."""
DAMPING = 0.6
"""The share of each update of expectation propagation that is taken. Undamped parallel updates oscillate."""
MOST_EXACT = 400
"""Beyond this many points, the matrix is learned from this many, and the posterior is held at this many."""
