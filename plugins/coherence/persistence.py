"""How long filters stay active (Carlin and Elhilali, figure 5)."""

from math import ceil

import numpy as np

from ...acquisition.stimuli import FRAME_S

PERSISTENT_SHARE = 0.05


def activation_times(responses: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Each filter's median time, in seconds, for which its response's magnitude stays above its standard deviation.

    `responses` is (patch, filter). An activation ends where its run does. NaN for a filter that is never active.
    """
    active = np.abs(responses) > responses.std(0)
    parted = np.insert(active, np.r_[runs[:, 0], len(active)], False, axis=0).T.copy()
    changes = (np.flatnonzero(flags[1:] != flags[:-1]) for flags in parted)
    return np.array([np.median(at[1::2] - at[::2]) * FRAME_S if len(at) else np.nan for at in changes])


def most_persistent(activation_s: np.ndarray) -> np.ndarray:
    """The activation times of the most persistent 5% of filters, longest first. Empty if fewer were measured."""
    measured = activation_s[np.isfinite(activation_s)]
    count = ceil(PERSISTENT_SHARE * len(activation_s))
    return np.sort(measured)[::-1][: count if len(measured) >= count else 0]
