"""Every tuned constant of guidance. They were chosen on the simulated cells of docs/benchmarks/guidance.md."""

OPENING = 10
"""Trials that are spread evenly before any cell is fitted."""
FEATURE_OPENING = 4
"""The same among features, where a regression needs fewer."""
FOUND_EVIDENCE = 8.0
"""Until `Tuning.evidence` passes this, guidance searches for a strong response instead of trusting the fit."""
LIVELY = 2.5
"""A cell whose usual response, squared, is over this many times its noise may be suppressed: that search is even."""
FEATURE_EVIDENCE = 3.0
"""The same for the full model's log Bayes factor, below which `boundary` and `iso` map instead."""
REFIT_GROWTH = 1.25
"""A cell's Mahalanobis matrix is learned anew whenever the trials have grown by this factor."""
PLAN_TRIALS = 5
"""The trials that one plan serves. Each updates the plan, so longer ones lose only fresh candidates."""
PLAN_SHARE = 16
"""In a long run a plan serves one in this many of the trials so far, which keeps the cost of a trial constant."""

SOBOL_POINTS = 8192
"""The evenly spread points that stand for a space."""
SURVEYED = 1024
"""How many of those, or of a list's stimuli, are predicted for each plan."""
CANDIDATES = 320
"""The points whose joint posterior a plan holds."""
NEARBY_SHARE = 0.25
"""In a space, the share of them made by moving the most promising ones, which also reaches the ranges' ends."""
NEARBY_LENGTHS = 0.3
"""How far they are moved, in correlation lengths."""
FLATTENING = 0.7
"""Candidates are drawn in proportion to this power of their importance, so that doubtful regions keep some."""
LEAST_DIP = 0.25
"""`map` takes a response to be suppressed if it is below the median by the root of this times the tuning's variance."""

DARING = 1.5
"""How many standard deviations above its mean `drive` hopes a response to be."""
ENOUGH_REPEATS = 25
"""Among features, that hope grows, up to twofold, once a stimulus has more repeats, lest the first good one stay."""
SURPRISE = 2.0
"""`drive` values a trial by how far a response this many standard deviations from its forecast would move the best."""
GREED = 0.05
"""And by this share of the response itself, so that it plays the best stimulus once little is left to learn."""
FACTORS = 32
"""Among features, a plan keeps so many patterns of the doubt that stimuli share. The rest counts as each one's own."""

ANCHORS = 160
"""The points on which the quick model of all units is built."""
SCREEN_GAINS = (0.15, 0.4, 1.0, 2.5, 6.0)
"""The variances of tuning over that of noise which it tries. Weaker tuning is not worth steering for."""
SCREEN_LOG_ODDS = -2.0
"""The odds of a unit being tuned beforehand. Sparse counts are not normal, so they are set low."""
LOST_SHARE, LOST_RESPONSES = 0.1, 25
"""A group's cell is passed over if it gave under this share of the responses that were due, and so many were due."""
FEW_CELLS = 3.0
"""With more tuned cells than this, ever more of `map`'s trials are spread for all, and fewer aimed at one."""
EVEN_SHARE = 0.1
"""The share of a group's importance that is spread evenly, for cells that have not been found yet."""
DENSITY_POWER = 0.6
"""A group's trials are spread in proportion to this power of that importance."""
FULL_SHARE = 0.1
"""A cell counts fully in a group's `drive` once its tuning explains this share of its variance."""
SEARCH_TRIALS = 20
"""After n trials a group's `drive` spreads this many in n of its plans evenly, to find cells that it has not met."""
FOCUS_TRIALS = 10
"""A group's trials stay with one cell for about this long."""
MATCH_TOLERANCE = (0.01, 0.06)
"""`iso` accepts a worse match for a factor of e in squared physical distance: worse by what the nearest tenth of
the stimuli span, but within these shares of the typical squared distance."""
MOST_MATCHED = 24
"""`iso` matches for at most this many of a group's cells: those that are tuned most strongly."""

SETTLED = {"map": 0.1, "drive": 0.1, "boundary": 0.25}
"""A cell's turn ends when this share is in doubt: of its tuning's variance, its peak, or its region's area."""
LEAST_AREA = 0.01
"""The region counts as at least this share of all stimuli, so that a cell which never reaches the level is settled."""
LONGEST_TURN = 60
"""A turn also ends after this many trials for each parameter, so that a weak cell does not hold up the rest."""
