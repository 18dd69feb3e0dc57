"""Choosing a response window from a whole recording, without looking at stimulus labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..acquisition.recording import Recording
from ..acquisition.trials import Span, Trial
from .features import changing_s, durations_s
from .responses.sums import bin_of
from .settings import Settings, default_window

BASELINE_S = 0.2
"""The most time before onset that serves as baseline."""
_STEP_S = 0.01
_AFTER_S = 0.5
"""How long after a stimulus has ended a response to it is looked for."""


def propose_window(trials: Sequence[Trial], longest_s: float | None = None) -> Span | None:
    """The span after onset in which the units' rates depart most from their baseline.

    Parameters
    ----------
    trials : sequence of Trial
        Where they observed no baseline, their first 20 ms stand in for it.
    longest_s : float, optional
        How long after onset to look. By default 1 s, or until 0.5 s after a stimulus of up to 10 s has ended.

    Returns
    -------
    (float, float) or None
        In seconds from onset. None if the rates do not depart from baseline.
    """
    found = _departures(trials, 0.0, proposal_reach_s(trials) if longest_s is None else longest_s)
    return max(found, key=found.__getitem__) if found else None


def misses(window: Span, response: Span) -> bool:
    """Whether most of the span in which the cells respond lies outside a window."""
    return min(response[1], window[1]) - max(response[0], window[0]) < (response[1] - response[0]) / 2


def proposal_reach_s(trials: Sequence[Trial]) -> float:
    """How long after onset `propose_window` looks by default."""
    longest_s = max((trial.duration_s or 0 for trial in trials), default=0)
    return min(max(longest_s + _AFTER_S, 1.0), 10 + _AFTER_S)


def with_late_response(trials: Sequence[Trial], window: Span) -> Span:
    """The window, lengthened to take in a response that begins or goes on within 0.5 s of its end.

    It stays short of the next trial, and within what all the trials observed.
    """
    found = _departures(trials, max(window[1] - 1, 0), window[1] + _AFTER_S)
    late = [stop for (_, stop), strength in found.items() if strength >= 0.1 * max(found.values())]
    stop_s = min([max(late, default=0), *(trial.observed_s[1] for trial in trials if trial.observed_s)])
    return (window[0], stop_s) if stop_s > window[1] + 2.5 * _STEP_S else window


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
    settings = Settings(**stored | given).for_sounds(changing_s(recording.stimuli))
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
        window = with_late_response(trials, default_window(typical, own_s, float(lengths_s.max(initial=0))))
    return asdict(settings.with_window(window))


def _departures(trials: Sequence[Trial], from_s: float, to_s: float) -> dict[Span, float]:
    """The spans between two times in which the rates depart from baseline, with the strength of each."""
    gaps_s = np.diff([trial.played_s for trial in trials])
    trials = [trial for trial in trials[:: len(trials) // 2000 + 1] if trial.spikes is not None]
    if len(trials) < 5:
        return {}
    first_s = max(-BASELINE_S, *((trial.observed_s or (0.0, 0.0))[0] for trial in trials))
    last_s = min(to_s, *((trial.observed_s or (0.0, to_s))[1] for trial in trials))
    if (gaps_s > 0).mean() > 0.9:
        short_s = np.quantile(gaps_s[gaps_s > 0], 0.05)
        first_s, last_s = max(first_s, -short_s / 4), min(last_s, short_s * 0.9)
    first, last = int(np.ceil(first_s / _STEP_S - 1e-6)), int(np.floor(last_s / _STEP_S + 1e-6))
    before = max(-first, 2)
    steps = np.arange(max(first + before, int(from_s / _STEP_S)), last + 1)
    if len(steps) < 3:
        return {}
    counts = _summed_counts(trials, [np.arange(first, first + before + 1) * _STEP_S, steps * _STEP_S])
    baseline = counts[:, :before].mean(1, keepdims=True)
    scores = 4 * (np.sqrt(counts[:, before:] + 0.375) - np.sqrt(baseline + 0.375)) ** 2 / (1 + 1 / before)
    departure = (scores.mean(0) - 1) * counts[:, before:].any(0)  # a file may hold only the spikes around trials
    active = np.flatnonzero(departure > max(0.1 * departure.max(), 6 * np.sqrt(2 / len(counts)) + 4 / len(counts)))
    found = {}
    for run in np.split(active, np.flatnonzero(np.diff(active) > 15) + 1) if len(active) else ():
        start, stop = max(steps[run[0]] - 1, first, 0), min(steps[run[-1]] + 2, last)
        found[round(float(start * _STEP_S), 6), round(float(stop * _STEP_S), 6)] = float(departure[run].sum())
    return found


def _summed_counts(trials: Sequence[Trial], stretches: Sequence[np.ndarray]) -> np.ndarray:
    """(unit, bin) over all the trials, for the units that fired. Each stretch is the edges of some bins."""
    firsts, sums = np.cumsum([0, *(len(edges_s) - 1 for edges_s in stretches)]), {}
    bins = int(firsts[-1])
    for trial in trials:
        if trial.units not in sums:
            sums[trial.units] = np.zeros((len(trial.units), bins))
        for first, edges_s in zip(firsts, stretches, strict=False):
            spikes = trial.between(edges_s[0], edges_s[-1])
            np.add.at(
                sums[trial.units].ravel(),
                spikes.unit.astype(np.intp) * bins + first + bin_of(spikes.times_s, edges_s),
                1.0,
            )
    by_unit: dict[str, np.ndarray] = {}
    for units, counts in sums.items():
        for unit, histogram in zip(units, counts, strict=True):
            by_unit[unit] = by_unit.get(unit, 0) + histogram
    return np.array([histogram for histogram in by_unit.values() if histogram.any()] or [np.zeros(bins)], float)
