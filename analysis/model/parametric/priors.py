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


class Hope(NamedTuple):
    scale: float
    single: float
    joint: float
    level: float
    height: float


HOPE = Hope(6.0, 1.2, 1.7, -4.0, 8.0)
"""The cell that is searched for, as in the priors below. The link's scale is `height` standard deviations of noise."""
HOPE_POINTS = 30
"""Beyond this many points, the cell searched for gets narrower as the gaps between them do."""
USUAL_SCALES = (4.0, 12.0)
"""Correlation lengths in a range, for broad and for sharp cells, in the quick models that serve all units at once."""
FORECAST_GAINS = (0.5, 3.0)
"""The variances of tuning, over that of noise, with which `forecasts` are made."""

LOG_SCALE = Prior(log(4.0), 1.0, 0.65)
"""Correlation lengths in a range, for one parameter. With p of them it is 1/√p of this: few of many matter."""
IGNORING = 0.5
"""Below their centres, `LOG_SCALE` and `LOG_SINGLE` pull this hard, and less further out: cells ignore much."""
MIXTURE = Prior(0.0, 1.0, 0.45)
"""Each weight of a parameter in an oblique axis."""
MIXTURES = 3
"""The most oblique axes. A few hundred trials cannot fix more."""
LOG_JOINT = Prior(log(1.8), 0.4, 0.25)
"""The size of the part of f that depends on all parameters together."""
LOG_SINGLE = Prior(log(1.4), 0.8, 0.55)
"""The size of one parameter's part of f, shared out as `LOG_SCALE` is."""
WAVES = 8
"""Cosines in one parameter's part. Sharper tuning is left to the joint part, which has no such limit."""
RAMP = 2.0
"""In place of the last cosine a range has a straight ramp, which rises this far. Level and contrast often do."""
WAVE_CORNER = 6.0
"""Radians across a range above which those cosines fade. Circles get 1.5 times this, for two-lobed cells."""
LOG_OWN = Prior(log(0.1), 1.0, 0.55)
"""The size of a stimulus's own part."""
LOG_OWN_BASELINE = Prior(log(0.06), 1.0, 0.55)
"""The size of a stimulus's own part of the baseline, as a share of it: where a cell rests, f changes nothing."""
LEVEL = Prior(-1.5, 1.5, 0.55)
"""The mean of f for a cell that is at its baseline for most stimuli."""
SUPPRESSED_LEVEL = 3.5
"""Its centre for a suppressed cell, which rests at high values of f."""
LOG_BASELINE = Prior(0.0, 1.0, 0.15)
"""The baseline, over a first guess from the weaker responses."""
LOG_FANO = Prior(0.0, 0.15, 0.2)
"""The Fano factor of small counts."""
LOG_NOISE = Prior(0.0, 2.0, 1.1)
"""The noise of amplitudes, which have no natural unit, over a first guess."""
LOG_GAIN_NOISE = Prior(log(0.09), 0.7, 0.55)
"""The variance of the gain from trial to trial. In cortex its standard deviation is near 30%."""
KNEE = 0.45
"""The link turns from exponential to linear at this share of the strongest responses, so peaks are not overshot."""
LEAST_HEIGHT = 2.5
"""Those responses count as at least this many standard errors above the baseline."""
OVERFITTING = 0.012
"""The variance of f is raised by this share for each number in the learned matrix, whose own doubt is left out."""
GAP_DOUBT = 1.5
"""Between played points, the stated variance of f is raised by this share while no point shows the tuning's shape.
Errors of leaving one point out cannot stand in for it: they are smallest when a peak has been missed."""
TELLING_POINTS = 4.0
"""That share is halved once this many points stand out from the usual response."""
PEAK_DOUBT, PEAK_POINTS = 2.0, 20.0
"""A further share on peaks and in troughs, with the points that halve it. One matrix serves the whole space, and the
flat parts, which are most of it, make it too smooth where the response changes fastest."""
PLAIN_POINT = 0.01
"""Every point counts as this much of such a one, since it leaves a peak less room to hide."""
GAP_LENGTHS = 0.15
"""The distance from the nearest played point, in correlation lengths, over which that share sets in."""
BASELINE_INFORMATION = 0.3
"""The share of what resting trials say that fixes the baseline. The rest goes to the flanks of the tuning."""

STEPS = 10
QUICK_STEPS = 7
FLAT_STEPS = 4
"""Steps of the optimiser: in full, when asked to be quick, and where the responses vary no more than noise does."""
MEMORIES = (0.4, 0.7)
"""The shares of the mean gradient and of its square that each step keeps. They are short, since the steps are few."""
TRIAL_STEPS = 2
"""Steps for each rival start, after which the start that predicts best goes on alone."""
RESTING_ODDS = -6.0
"""The log odds for the resting start. They are against it, since a false baseline cuts off the lowest responses."""
PEAKED_ODDS = 22.0
"""Added if responses skew upwards, over the mean repeats. With few, a true baseline looks worse at first than later."""
LEAST_SKEW = 0.6
"""The skew of the rooted responses that counts as upwards."""
QUIET_COUNT = 2.5
"""For a cell that rests below this count the skew does not matter, since it has no room to be suppressed."""
DAMPING = 0.75
"""The share of each update of expectation propagation that is taken. Undamped parallel updates oscillate."""
MOST_EXACT = 400
"""Beyond this many points, the matrix is learned from this many, and the posterior is held at this many."""
MOST_QUICK = 250
"""A quick fit learns its matrix from at most this many."""
EVEN_SHARE = 0.2
"""Those that teach the matrix are taken in proportion to the link's slope, plus this share of its mean."""
