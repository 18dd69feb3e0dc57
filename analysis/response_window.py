"""Choosing a response window from a whole recording, without looking at stimulus labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..acquisition.recording import Recording
from ..acquisition.trials import Span, Trial
from .features import durations_s
from .responses.sums import bin_of
from .settings import Settings, default_window

_STEP_S = 0.01


def propose_window(trials: Sequence[Trial], longest_s: float = 1.0) -> Span | None:
    """The span after onset in which the units' rates depart from their baseline, or None if they do not.

    Where no baseline was observed, the first 20 ms stand in for it.
    """
    trials = [trial for trial in trials[:: len(trials) // 2000 + 1] if trial.spikes is not None]
    if len(trials) < 5:
        return None
    first_s = max(-0.2, *((trial.observed_s or (0.0, 0.0))[0] for trial in trials))
    last_s = min(longest_s, *((trial.observed_s or (0.0, longest_s))[1] for trial in trials))
    gaps_s = np.diff([trial.onset_s for trial in trials])
    if (gaps_s > 0).mean() > 0.9:
        first_s, last_s = max(first_s, -np.median(gaps_s) / 4), min(last_s, np.median(gaps_s) * 0.9)
    steps = np.arange(np.ceil(first_s / _STEP_S - 1e-6), np.floor(last_s / _STEP_S + 1e-6) + 1)
    before = max(int((steps < 0).sum()), 2)
    if len(steps) < before + 3:
        return None
    counts = _summed_counts(trials, steps * _STEP_S)
    baseline = counts[:, :before].mean(1, keepdims=True)
    scores = 4 * (np.sqrt(counts[:, before:] + 0.375) - np.sqrt(baseline + 0.375)) ** 2 / (1 + 1 / before)
    departure = scores.mean(0) - 1
    active = np.flatnonzero(departure > max(0.1 * departure.max(), 6 * np.sqrt(2 / len(counts)) + 4 / len(counts)))
    if not len(active):
        return None
    runs = np.split(active, np.flatnonzero(np.diff(active) > 15) + 1)
    active = max(runs, key=lambda run: departure[run].sum())
    start, stop = max(steps[before + active[0]] - 1, steps[0], 0), min(steps[before + active[-1]] + 2, steps[-1])
    return round(float(start * _STEP_S), 6), round(float(stop * _STEP_S), 6)


def settings_for(recording: Recording, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `given` settings over the recording's stored ones, with an open window decided from all its trials."""
    given = {name: value for name, value in given.items() if value is not None}
    stored = dict(recording.settings)
    if "segment" in given and given["segment"] != stored.get("segment"):
        stored |= {"window": None, "bin_width": None}
    settings = Settings(given.get("window"))
    if "window" in given and "bin_width" not in given and stored.get("bin_width"):
        bins = (settings.span_s[1] - settings.span_s[0]) / stored["bin_width"]
        stored["bin_width"] = stored["bin_width"] if 1 <= bins <= 200 else None
    lengths_s = durations_s(recording.stimuli)
    settings = Settings(**stored | given).for_sounds(lengths_s)
    trials = [trial for position, trial in enumerate(recording.trials) if position not in recording.excluded_trials]
    if settings.window or not trials or trials[0].spikes is None:
        return asdict(settings)
    timed = sorted((trial for trial in trials if trial.duration_s), key=lambda trial: trial.duration_s or 0)
    window = None if timed or len(lengths_s) else propose_window(trials)
    if window is None:
        typical = timed[len(timed) // 2] if timed else trials[0]
        spans = np.array([trial.observed_s for trial in trials if trial.observed_s] or [(np.nan, np.nan)])
        if not np.isnan(spans).any():
            typical = replace(typical, observed_s=(spans[:, 0].max(), spans[:, 1].min()))
        own_s = lengths_s[recording.stimuli.index(typical.stimulus)] if len(lengths_s) else None
        window = default_window(typical, own_s, float(lengths_s.max(initial=0)))
    return asdict(settings.with_window(window))


def _summed_counts(trials: Sequence[Trial], edges_s: np.ndarray) -> np.ndarray:
    """(unit, bin) over all the trials, for the units that fired."""
    bins, sums = len(edges_s) - 1, {}
    for trial in trials:
        spikes = trial.between(edges_s[0], edges_s[-1])
        slots = spikes.unit.astype(np.intp) * bins + bin_of(spikes.times_s, edges_s)
        sums[trial.units] = sums.get(trial.units, 0) + np.bincount(slots, minlength=len(trial.units) * bins)
    by_unit: dict[str, np.ndarray] = {}
    for units, counts in sums.items():
        for unit, histogram in zip(units, counts.reshape(-1, bins), strict=True):
            by_unit[unit] = by_unit.get(unit, 0) + histogram
    return np.array([histogram for histogram in by_unit.values() if histogram.any()] or [np.zeros(bins)], float)
