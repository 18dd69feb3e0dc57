"""A cell's activity apart from its tuning: rasters, spontaneous rate, responsiveness and latency."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..snapshot import Raster
from .data import ResponseData
from .trial_index import UnitTrials

LEAST_BASELINE_S = 0.02
_STEP_S = 0.002


def windows_s(data: ResponseData) -> tuple[float, np.ndarray]:
    """Where the trials' response windows start, and (trial,) where each stops."""
    (start, stop), rows = data.settings.span_s, data.rows
    return start, stop + rows.start_s[rows.stimulus.searchsorted(data.played(), "right") - 1]


def baselines_s(data: ResponseData, first: int = 0, stop: int | None = None) -> np.ndarray:
    """(trial,) how long before onset each was observed, free of the response to the trial before. 0 if too short."""
    part = slice(max(first - 1, 0), stop)
    facts, stops_s = data.facts(), windows_s(data)[1][part]
    seen_s, gaps_s = np.nan_to_num(-facts.observed_s[part, 0]), np.diff(facts.onset_s[part])
    seen_s[1:] = np.where(gaps_s > 0, np.minimum(seen_s[1:], (gaps_s - stops_s[:-1]) / 2), seen_s[1:])
    seen_s = seen_s[first > 0 :].clip(0, -data.index.span_s[0])
    return seen_s * (seen_s >= LEAST_BASELINE_S - 1e-9)


def raster_of(data: ResponseData, units: Sequence[str], baseline_s: np.ndarray) -> Raster:
    """The single trials of a cell, or of a group, whose rates are the mean over the cells recorded."""
    by_cell = [data.unit_trials(unit) for unit in units]
    trial = np.unique(np.concatenate([cell.trial for cell in by_cell]))
    places = [trial.searchsorted(cell.trial) for cell in by_cell]
    pooled = UnitTrials(
        trial,
        np.bincount(np.concatenate(places), np.concatenate([cell.values for cell in by_cell]), len(trial)),
        np.concatenate([place[cell.spike_trial] for place, cell in zip(places, by_cell, strict=True)]),
        np.concatenate([cell.spike_time_s for cell in by_cell]),
    )
    cells, stimulus = np.bincount(np.concatenate(places), minlength=len(trial)), data.played()[trial]
    spikes = pooled.spike_trial, pooled.spike_time_s
    if data.sums.edges_s is None:
        return Raster(trial, stimulus, None, None, *spikes, pooled.values / cells, np.full(len(trial), np.nan))
    start_s, stops_s = windows_s(data)
    response = pooled.counts(start_s, stops_s[trial]) / (stops_s[trial] - start_s) / cells
    baseline = pooled.counts(-baseline_s[trial], 0.0) / np.where(baseline_s[trial], baseline_s[trial], np.nan) / cells
    given_s, window_s = data.facts().observed_s[trial], np.column_stack(np.broadcast_arrays(start_s, stops_s[trial]))
    observed_s = np.where(np.isnan(given_s), window_s, given_s).clip(*data.index.span_s)
    return Raster(trial, stimulus, data.index.span_s, observed_s, *spikes, response, baseline)


def responsiveness(raster: Raster) -> float | None:
    """The mean change from baseline over its standard error. None with under three baselines."""
    change = (raster.response - raster.baseline_hz)[~np.isnan(raster.baseline_hz)]
    if len(change) < 3:
        return None
    return float(change.mean() / max(change.std(ddof=1), 1e-3 * abs(change.mean()), 1e-12) * np.sqrt(len(change)))


def latency_s(raster: Raster, stop_s: float) -> float | None:
    """When the mean rate first departs from baseline by half its early peak, or None if it never clearly does.

    Where no baseline was observed, the first 10 ms stand in for it.
    """
    bins = int(min(stop_s, 0.5) / _STEP_S + 1e-6)
    if bins < 6:
        return None
    counts = np.histogram(raster.spike_time_s, bins, (0, bins * _STEP_S))[0]
    baselines = raster.baseline_hz[~np.isnan(raster.baseline_hz)]
    expected = baselines.mean() * len(raster.trial) * _STEP_S if len(baselines) else counts[:5].mean()
    for width in (3, 11, 31):  # the finest smoothing at which the response stands out
        change = np.convolve(counts - expected, np.ones(width))[width // 2 : width // 2 + bins]
        clear = np.abs(change) > 4.5 * np.sqrt(width * expected + change.clip(0) / 2 + 1)
        if clear.any():
            first = int(clear.argmax())
            change *= np.sign(change[first])
            peak = first + int(change[first : first + 15 + width].argmax())
            below = np.flatnonzero(change[:peak] < change[peak] / 2)
            return float((below[-1] + 1 if len(below) else 0) * _STEP_S)
    return None
