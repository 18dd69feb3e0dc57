"""When to stop: what four times the trials could still add."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model import priors

MOST_GAIN = 0.1
"""A cell is done when four times the trials would raise its score by less than this share."""
_MOST_MULTIPLE = 50


@dataclass(frozen=True)
class Outlook:
    """What four times the trials would be spent on, if the run went on as it has lately."""

    noise_left: float
    """The share of the noise in the stimuli's mean responses that would remain."""
    played: float
    played_later: float
    """The shares of the stimuli that have been played, and that would have been."""

    @classmethod
    def of(cls, stimulus: np.ndarray, listed: int | None) -> Outlook:
        """From each trial's `stimulus`, among so many `listed` ones. A space, which has no end, gives None."""
        played = len(np.unique(stimulus))
        later = played + 6 * (played - len(np.unique(stimulus[: len(stimulus) // 2 + 1])))
        if listed is None:
            return cls(min(later / played / 4, 1), 0, 0)
        later = min(later, listed)
        return cls(min(later / played / 4, 1), played / listed, later / listed)


def learning_gain(curve: np.ndarray, gain_error: np.ndarray, error: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """(cell,) the factor by which a better model may raise the score, from a (stage, cell) `curve` over a fourfold.

    It is what the curve would add at the upper end of its last gain, but never more than the room under the ceiling.
    """
    score = curve[-1].clip(1e-3)
    added = priors.LEARNING_SLOWS * ((curve[-1] - curve[0]).clip(0) + gain_error)
    return 1 + np.fmin(added, (ceiling - score).clip(0) + error / 2) / score


def coverage_gain(outlook: Outlook, predicted: np.ndarray) -> np.ndarray:
    """(cell,) the factor by which playing new stimuli would raise the share of the tuning that is known.

    The features give a share `predicted` of it. A stimulus's own part is known only once it is played.
    """
    now, later = (share + (1 - share) * predicted.clip(1e-3, 1) for share in (outlook.played, outlook.played_later))
    return later / now


def mapping_gain(mapped: np.ndarray) -> np.ndarray:
    """(cell,) the most that a fourfold can multiply the share of a space that is `mapped`: its doubt falls as noise."""
    return 4 / (1 + 3 * mapped)


def trials_needed(gain: float, trials: int) -> int:
    """About how many more trials bring the `gain` from a fourfold down to `MOST_GAIN`, to two figures.

    It takes a score to rise as 1 / (1 + k / trials), as one that noise holds down does.
    """
    if gain <= MOST_GAIN:
        return 0
    now, enough = (share / (3 - share) for share in (min(gain, 2.5), MOST_GAIN))
    return int(float(f"{max(min(now / enough - 1, _MOST_MULTIPLE), 0.1) * trials + 1:.2g}"))
