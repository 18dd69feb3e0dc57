"""The thesis's screen for cells that tell the stimuli apart (Kliper 2013, section 2.2)."""

import numpy as np
from scipy.special import fdtrc

from ..responses.cell import CellResponses


def selectivity(responses: CellResponses) -> tuple[float, float]:
    """F and p of a one-way ANOVA of single presentations' totals, by row. NaN without repeats or a second row."""
    totals, means = responses.counts.sum(1), responses.mean.sum(1)
    among, within = len(means) - 1, len(totals) - len(means)
    if among < 1 or within < 1:
        return np.nan, np.nan
    if not np.ptp(totals):
        return 0.0, 1.0
    noise = ((totals - means[responses.row]) ** 2).sum() / within
    ratio = responses.repeats @ (means - totals.mean()) ** 2 / among / noise if noise else np.inf
    return float(ratio), float(fdtrc(among, within, ratio))
