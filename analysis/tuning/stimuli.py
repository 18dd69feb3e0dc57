"""Two checks on an embedding: stimuli that the fit never saw, and what a condition does to each stimulus."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress
from ..embedding import embed
from ..model.base import Modelled
from ..snapshot import Embedding

MOST_HELD_OUT = 10
_LEAST_PLAYED = 8


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The learned embedding of a fit that left some stimuli out, as in figure 2.5 of Kliper (2013)."""

    rows: np.ndarray
    """Those of the stimuli that were left out."""
    embedding: Embedding


def held_out_embedding(
    experiment: Modelled, units: Sequence[str], like: Embedding | None = None, progress: Progress = no_progress
) -> HeldOut:
    """Fit some cells without ten of the played stimuli, or a fifth if that is fewer, and place all of them.

    The embedding is turned to lie as `like` does.
    """
    data, cells = experiment.data, experiment.data.unit_positions(units)
    played = np.unique(data.rows.stimulus[data.sums.repeats[:, cells].any(1)])
    if len(played) < _LEAST_PLAYED:
        raise InputError(f"Holding stimuli out needs {_LEAST_PLAYED} that were played. Play more.")
    order = np.random.default_rng(data.settings.seed).permutation(len(data.stimuli))
    chosen = order[np.isin(order, played)][: min(MOST_HELD_OUT, len(played) // (10 if data.rows.segmented else 5)) or 1]
    left_out = np.isin(data.rows.stimulus, chosen)
    metrics = experiment.model.limited(rows=~left_out, quick=True).metrics(cells)
    points = np.hstack([metric.coordinates for metric in metrics])
    like = like if like and len(like.coordinates) == len(points) else None
    return HeldOut(np.flatnonzero(left_out), embed(points, like))


def condition_changes(
    experiment: Modelled, units: Sequence[str], progress: Progress = no_progress
) -> dict[str, np.ndarray]:
    """For each level of each condition, (row,) the measured response less that at the reference, or NaN."""
    data = experiment.data
    per_trial = 1.0 if data.sums.edges_s is None else 1 / float(np.ptp(data.sums.edges_s))

    def means(trials: np.ndarray) -> np.ndarray:
        totals, cells = np.zeros((2, len(data.rows)))
        for responses in (data.binned(unit, trials) for unit in units):
            totals[responses.rows] += responses.mean.sum(1)
            cells[responses.rows] += 1
        return per_trial * totals / np.where(cells, cells, np.nan)

    levels = [(name, level) for name, levels in data.conditions.levels.items() for level in levels[1:]]
    reference = means(data.under()) if levels else 0
    return {f"{name} {level}": means(data.under({name: level})) - reference for name, level in levels}
