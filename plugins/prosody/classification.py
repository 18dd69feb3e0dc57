"""Telling groups apart with linear SVMs, leaving one speaker out (thesis sections 6.2.5 and 6.3.4)."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress, steps
from ..audio.svm import fit_svms, margins
from .features import FEATURES
from .noise import TOLERANCES
from .statistics import within_speakers, without_noise

if TYPE_CHECKING:
    import pandas as pd

PERMUTATIONS, MOST_PERMUTATIONS = 200, 10_000
COST = 0.03
_VALUES_AT_ONCE = 200_000


def check_permutations(permutations: int) -> None:
    """Refuse a number of permutations that cannot be run."""
    if not 1 <= permutations <= MOST_PERMUTATIONS:
        raise InputError(f"{permutations} permutations cannot be run. Choose from 1 to {MOST_PERMUTATIONS:,}.")


def classify(
    segments: pd.DataFrame, permutations: int = PERMUTATIONS, seed: int = 0, progress: Progress = no_progress
) -> pd.DataFrame:
    """A row for each pair of groups and, if there are more than two, for all together.

    `accuracy` is of the majority vote over a speaker's segments in one group, `balanced` counts groups equally, and
    `segment_accuracy` is before the vote. `chance` and `chance_95` are the mean and 95th percentile of `accuracy` with
    the groups shuffled among whole speakers, or within speakers if each is in several, and `p` ranks it among those.
    """
    import pandas as pd

    check_permutations(permutations)
    groups = tuple(dict.fromkeys(segments["group"]))
    contrasts = [*combinations(groups, 2), *([groups] if len(groups) > 2 else [])]
    rng, rows = np.random.default_rng(seed), []
    for contrast, step in steps(contrasts, progress):
        compared = segments.loc[segments["group"].isin(contrast)]
        rows.append({"groups": " / ".join(contrast), **_contrast(compared, permutations, rng, step)})
    return pd.DataFrame(rows)


def held_out_margins(
    x: np.ndarray, speaker: np.ndarray, voter: np.ndarray, labels: np.ndarray, progress: Progress = no_progress
) -> np.ndarray:
    """(labelling, group, segment) from machines that never saw the segment's speaker, for (labelling, segment) labels.

    Features are standardised on the training speakers. An empty one takes their mean, so that short recordings do not
    set a group apart. Groups weigh the same in training, and so do the voters within a group.
    """
    groups, voter_sizes = int(labels.max()) + 1, np.bincount(voter)[voter]
    members = labels[:, None] == np.arange(groups)[:, None]
    machines = 1 if groups == 2 else groups
    found = np.empty((len(labels), machines, len(x)), np.float32)
    for left_out in range(speaker.max() + 1):
        progress(left_out / (speaker.max() + 1), "Classifying, leaving one speaker out")
        kept = speaker != left_out
        known = np.ma.masked_invalid(x[kept])
        spread = known.std(0).filled(0)
        scaled = np.nan_to_num((x - known.mean(0).filled(0)) / np.where(spread > 1e-12, spread, np.inf))
        scaled = scaled[:, spread > 1e-12].astype(np.float32)
        batch = max(_VALUES_AT_ONCE // (machines * len(x)), 1)
        for first in range(0, len(labels), batch):
            taught = members[first : first + batch][..., kept]
            shares = taught / voter_sizes[kept]
            weights = (shares / np.maximum(shares.sum(2, keepdims=True), 1e-9)).sum(1) * kept.sum() / groups
            positive = taught[:, :machines].reshape(-1, kept.sum())
            fitted = fit_svms(scaled[kept], positive, COST * np.repeat(weights, machines, 0), tolerance=0.01)
            found[first : first + batch, :, ~kept] = margins(fitted, scaled[~kept]).reshape(len(taught), machines, -1)
    return np.concatenate([found, -found], 1) if groups == 2 else found


def _features(segments: pd.DataFrame) -> np.ndarray:
    """(segment, feature) with no trace of noise: its trend is removed, and so is a feature that it has emptied."""
    names = [name for name in FEATURES if not (segments["snr_db"].to_numpy() < TOLERANCES[name].least_db).any()]
    return without_noise(segments)[names].to_numpy(float)


def _contrast(segments: pd.DataFrame, permutations: int, rng: np.random.Generator, progress: Progress) -> dict:
    import pandas as pd

    speaker, group = (pd.factorize(segments[name])[0] for name in ("speaker", "group"))
    (owners, truth), voter = np.unique([speaker, group], axis=1, return_inverse=True)
    voter, chances = voter.ravel(), rng.random((permutations, len(truth)))
    labels = np.vstack([truth, truth[np.argsort(chances + owners * within_speakers(segments), 1)]])
    scores = held_out_margins(_features(segments), speaker, voter, labels[:, voter], progress)
    answers = scores.argmax(1)
    # Margins are squeezed below one vote, so that they only break ties.
    ballots = (answers[:, None] == np.arange(scores.shape[1])[:, None]) + np.tanh(scores) / (2 * len(voter))
    order = np.argsort(voter, kind="stable")
    right = (
        np.add.reduceat(ballots[..., order], np.searchsorted(voter[order], np.arange(len(truth))), 2).argmax(1)
        == labels
    )
    accuracy, by_segment = right.mean(1), (answers == labels[:, voter]).mean(1)
    return {
        "speakers": speaker.max() + 1,
        "accuracy": accuracy[0],
        "balanced": np.mean(np.bincount(truth, right[0]) / np.bincount(truth)),
        "chance": accuracy[1:].mean(),
        "chance_95": np.percentile(accuracy[1:], 95),
        "p": np.mean(accuracy >= accuracy[0]),
        "segments": len(voter),
        "segment_accuracy": by_segment[0],
        "segment_chance": by_segment[1:].mean(),
    }
