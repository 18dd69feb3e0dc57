"""The model's tuned constants, with their reasons.

They were chosen on the six recordings of docs/benchmarks.md and on simulated cells. docs/benchmarks/model.md gives what
is lost without each mechanism.
"""

import numpy as np

# Regressing responses on the feature maps

GAINS = np.r_[0, np.logspace(-2, 4, 13)]
"""The ratios of signal to noise variance that are averaged over: one over the ridge penalty. 0 is an untuned cell."""
MISFIT = 0.2
"""A stimulus's own part over one trial's noise, as assumed in weighing rows. Fixed, so that cells share their work."""
DOUBT = 7.0
"""The log odds against there being anything left for other maps to fit after a tied one."""
MOST_UNMIXED = 16
"""With more parameters, the Gaussian process is mixed with the regression, which learns a weighted sum sooner."""
BLEND = 0.5
"""Where other features describe the stimuli too, the weight of the process over parameters before any evidence."""

# Borrowing from other cells

DONORS = 48
"""The most cells that lend. It bounds the cost of a fit."""
ENOUGH_ROWS = 400
"""Borrowing fades out between half of this many played rows and all of them, where it no longer helps."""
BORROWING_SLOPE = 0.2
"""The log odds of the borrowed fit over the cell's own, for each unit of log evidence."""
SHARED_PARTS = 4
"""How many patterns of other cells' own parts a cell may share."""

# Each stimulus's own part, and the noise

OWN_POWER = 1.6
"""The own part's variance grows as this power of the expected count: nearly a factor on the rate."""
FLOOR = 0.1
"""No stimulus is taken to be surely silent: variances are those of this share of the mean response more."""
SLOPE_DOUBT = 0.3
"""How far held-out predictions are expected to need stretching, as a standard deviation."""
USUAL_DISPERSION = 1.2
"""A count's variance over its mean, until repeats show the cell's own."""
DISPERSION_TRIALS = 3.0
"""That guess weighs as much as this many repeats."""
EVEN_NOISE = 3.0
"""The log odds that signed amplitudes scatter as much at every mean."""

# The slow gain

EPOCHS = 12
"""The gain is constant within each of at most this many stretches of the run."""
EPOCH_TRIALS = 15
"""The fewest trials in one."""
DRIFTS = np.array([0.0, 0.03, 0.06, 0.12, 0.25, 0.5])
"""The standard deviations of the log gain that are averaged over."""
GAINS_IN_A_RUN = 4.0
"""A run's mean gain is as uncertain as the mean of this many independent ones."""
STEADY_ODDS = 30.0
"""The prior odds of no drift against each of the others. While it wins, the order of trials has no effect."""

# The feature maps. docs/benchmarks/features.md gives what is lost without each

LANDMARKS = 512
"""The most rows that kernels are taken against. It bounds the cost of a large pool."""
MAP_RANK = 128
"""The most components in a map: more than an hour's trials can determine."""
BLEND_SHARPNESS = (0, 0.5, 1)
"""One over the kernels' lengths on all feature sets together; 0 is linear. Many features need broad kernels."""
SET_SHARPNESS = (0, 0.7, 2)
"""The same on one set. The sharpest gains nothing on natural stimuli; it is for sets with few dimensions."""
PARAMETER_SHARPNESS = (0, 0.7, 1.7, 3.5)
"""The same on parameters, along which tuning can be narrow."""
SEPARATE_PARAMETERS = 8
"""With at most this many, parameters get maps of their own, so that a cell's time course can ignore some."""
TIED_RANK = 40
"""The components of each prior on a sound filter. Twice as many gain nothing."""
SATURATING_RANK = 48
"""The components of the sound filter that is not linear."""
LATENCIES_S = ((0.003, 0.004), (0.008, 0.0045), (0.013, 0.006), (0.022, 0.009), (0.045, 0.02))
"""The centres and spreads of the latencies that a sound filter's priors favour, from brainstem to cortex."""

# Effects in the measured responses

RESPONDING = 0.25
"""A cell responds where its rate is at least this share of its peak. Weaker responses would dilute an effect."""
PROFILE_LENGTHS = np.array([0.3, 0.1, 0.035, 1e-6])
"""The correlation lengths of an effect's profile, as shares of the range: from a bend to unrelated values."""
PROFILE_SIZES = np.geomspace(0.003, 0.8, 10)
"""Its standard deviations, as shares of the rate: from none to the whole response."""
UNEXPLAINED_SPAN = 3.0
"""Differences that nothing explains may be one direction's. They span about this many standard deviations."""
UNSEEN_DRIFT = 2.0
"""Between blocks that share no stimulus, a cell's gain may have changed by this factor unseen."""

# Verdicts, scores and sets. docs/benchmarks/calibration.md gives the error rates that they lead to

TESTED_COURSES = 4
"""The time courses that the tests look at. Each further one adds more noise than signal."""
NEIGHBOURS = 12
"""Responses are compared only with those of so many runs around them, which drift has hardly changed."""
LONGEST_STEP = 5
"""A jump is measured between so many trials on either side. With more, drift outgrows the noise."""
JUMP_ELSEWHERE = 6.0
"""A squared jump that is so many typical ones larger nearby did not happen where the stimulus changed."""
FOLD_OVERLAP = 2.0
"""Each fold trains the others' models, which at most doubles the variance of their agreement."""
CLOCK_DOUBT = 0.7
"""Predictions that follow the clock know a little more of drift than the neighbours do: this much more variance."""
ADAPTATION_TRIALS = 48
"""Adaptation to similar stimuli is followed for so many presentations."""
ADAPTATION_DECAYS = np.array([0.6, 0.92])
"""What is left of adaptation after each trial: a quick and a slow kind, whose sums stand for those between."""
ADAPTATION_WIDTHS = (0.15, 0.5)
"""How near a stimulus must be to adapt the response to another, in standard deviations of a feature."""
ADAPTATION_RIDGE = 0.5
"""Keeps the many kinds of adaptation from explaining real tuning away in a short run."""
STEADY_TRIALS = 50
"""In estimating the noise, drift is taken as steady over so many presentations. That costs 2% of it."""
SCORE_WIDENING = 1.45
"""Other stimuli would also train other models, which a standard error over the held-out ones leaves out."""
SHAPED_COURSES = 2
"""So many time courses get a distribution of their own across the stimuli. The rest are taken as normal."""
DECONVOLUTION_CAUTION = 0.6
"""The distribution is fitted as if the noise were greater, so that chance scatter is not taken for small effects."""
NOISE_REACH = 0.1
"""The noise at a possible true response is that of the rows within about this share of the responses' range."""
LEARNING_SLOWS = 0.5
"""A model's error falls at least as the root of the trials, so each fourfold adds at most half of what the last did."""
PROCESS_WORTH = 0.03
"""The Gaussian process is refitted in the folds only if it explains this much more than the regression does."""
SET_REACH = 0.3
"""A set's members lie within a squared distance of its centre of this share of the variance over all the stimuli."""
SET_NOISE_REACH = 0.75
"""And within this share of one trial's noise, which keeps them nearer to each other than two repeats are."""
SET_LEAST_REACH = 0.015
"""However little the noise, the reach is this share of the variance, or no two stimuli would share a set."""
