"""Units by their depth on a probe: the response along it, and changes that many of them share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..acquisition.errors import some
from ..acquisition.progress import Progress, no_progress
from ..acquisition.sites import Site

if TYPE_CHECKING:
    from .drift import Flag, TrialRates
    from .model.base import Modelled

_LEAST_UNITS, _LEAST_SHARE = 5, 0.1
"""So many of a probe's units, and this share of them, must change together for a shift."""
_NEAR_TRIALS, _NEAR_SHARE = 10, 0.04
_COMPARED_TRIALS = 100
_LEAST_DEPTHS = 12
_FURTHEST_UM = 200
_MOST_TRIALS = 300
_TIME_BINS, _DEPTH_BINS = 60, 48


@dataclass(frozen=True)
class Shift:
    """Many units of one probe changed at about the trial at position `trial`."""

    probe: str
    trial: int
    units: tuple[str, ...]
    moved_um: float | None
    """How far up the probe the pattern of activity moved, if that explains the change."""
    text: str


@dataclass(frozen=True, eq=False)
class DepthProfile:
    """The mean response of the units at each depth, over up to 300 trials from the whole experiment."""

    rates_hz: np.ndarray
    """(depth, time) from the tip upwards, less the mean before onset if that was observed. NaN with no unit."""
    span_s: tuple[float, float]
    depths: tuple[float, float]
    """The outer edges."""


def depths_by_probe(sites: Mapping[str, Site]) -> dict[str, tuple[str, dict[str, float]]]:
    """For each probe, "µm" with its units' heights above the tip, or failing those "channel" with their channels."""
    heights, channels = defaultdict(dict), defaultdict(dict)
    for unit, site in sites.items():
        for found, value in ((heights, site.y_um), (channels, site.peak_channel)):
            if value is not None:
                found[site.probe or ""][unit] = float(value)
    probes = sorted({*heights, *channels})
    return {probe: ("µm", heights[probe]) if probe in heights else ("channel", channels[probe]) for probe in probes}


def depth_profile(
    experiment: Modelled, depths: Mapping[str, float], progress: Progress = no_progress
) -> DepthProfile | None:
    """Depth against time from onset, for the units that `depths` places. None if no kept trial has spike times."""
    data = experiment.data
    trials = [trial for at, trial in enumerate(data.trials) if trial.spikes and at not in data.excluded_trials]
    trials = trials[:: len(trials) // _MOST_TRIALS + 1]
    spans = np.array([trial.observed_s or data.span_s(trial.stimulus) for trial in trials])
    if not trials or not depths:
        return None
    start_s, stop_s = np.median(spans, 0).tolist()
    edges_s, levels = np.linspace(start_s, stop_s, _TIME_BINS + 1), np.unique(list(depths.values()))
    step = max(np.ptp(levels) / (_DEPTH_BINS - 1), np.diff(levels).min() if len(levels) > 1 else 1.0)
    rows = {unit: round((depth - levels[0]) / step) for unit, depth in depths.items()}
    height = max(rows.values()) + 2  # the last row takes the units that are not wanted
    counts, seen = np.zeros((2, height, _TIME_BINS))
    units, row = (), np.empty(0, int)
    for number, (trial, (first_s, last_s)) in enumerate(zip(trials, spans, strict=True)):
        progress(number / len(trials), "Counting spikes")
        if trial.units is not units:
            units, row = trial.units, np.array([rows.get(unit, height - 1) for unit in trial.units], int)
        spikes, observed = trial.between(start_s, stop_s), (edges_s[:-1] >= first_s) & (edges_s[1:] <= last_s)
        column = ((spikes.times_s - start_s) * (_TIME_BINS / (stop_s - start_s))).astype(int).clip(0, _TIME_BINS - 1)
        kept = np.ones(len(units), bool) if trial.recorded is None else trial.recorded
        found = np.bincount(row[spikes.unit] * _TIME_BINS + column, kept[spikes.unit], counts.size)
        counts += found.reshape(counts.shape) * observed
        seen += np.outer(np.bincount(row[kept], minlength=height), observed)
    rates_hz = np.divide(counts, seen * (edges_s[1] - edges_s[0]), out=np.full_like(counts, np.nan), where=seen > 0)
    if (before := edges_s[1:] <= 0).any():
        rates_hz -= rates_hz[:, before].mean(1, keepdims=True)
    return DepthProfile(rates_hz[:-1], (start_s, stop_s), (levels[0] - step / 2, levels[0] + (height - 1.5) * step))


def near_trials(trials: int) -> float:
    """Flags within so many trials of each other are simultaneous. They are placed more coarsely in a long run."""
    return max(_NEAR_TRIALS, _NEAR_SHARE * trials)


def find_shifts(
    rates: TrialRates, flags: Mapping[str, Flag], sites: Mapping[str, Site], excluded: Collection[int] = ()
) -> list[Shift]:
    """The flags that fall together on one probe, as one event each."""
    shifts, recorded = [], set(rates.units)
    for probe, (scale, depths) in depths_by_probe({unit: sites[unit] for unit in sites if unit in recorded}).items():
        left = [unit for unit in depths if unit in flags and flags[unit].kind != "unrecorded"]
        while left:
            trials = np.array([flags[unit].trial for unit in left])
            near = np.abs(trials[:, None] - np.unique(trials)) <= near_trials(len(rates.stimulus))
            together = near[:, near.sum(0).argmax()]
            if together.sum() < max(_LEAST_UNITS, _LEAST_SHARE * len(depths)):
                break
            trial, units = int(np.median(trials[together])), tuple(np.array(left)[together].tolist())
            moved_um = _moved_um(rates, depths, trial, excluded) if scale == "µm" else None
            text = f"{len(units):,} of the {len(depths):,} cells on {probe or 'the probe'} changed together around "
            text += f"trial {trial + 1:,}, such as {some(units, 3)}. "
            if moved_um:
                text += f"The probe has shifted: activity lies {abs(moved_um):.0f} µm "
                text += "further from the tip." if moved_um > 0 else "nearer the tip."
            else:
                text += "The probe may have shifted, or the animal's state changed."
            shifts.append(Shift(probe, trial, units, moved_um, text))
            left = np.array(left)[~together].tolist()
    return shifts


def _moved_um(rates: TrialRates, depths: Mapping[str, float], trial: int, excluded: Collection[int]) -> float | None:
    """The displacement that best lays the earlier profile of firing on the later, if it halves their difference."""
    levels, level = np.unique(list(depths.values()), return_inverse=True)
    position, columns = np.arange(rates.first, rates.stop), {unit: at for at, unit in enumerate(rates.units)}
    values = rates.baseline_hz if np.isfinite(rates.baseline_hz).any() else rates.response
    close, profiles = (np.abs(position - trial) <= _COMPARED_TRIALS) & ~np.isin(position, list(excluded)), []
    for side in (position < trial, position >= trial):
        part = values[close & side][:, [columns[unit] for unit in depths]]
        seen = np.bincount(level, np.isfinite(part).sum(0))
        if len(levels) < _LEAST_DEPTHS or not seen.all():
            return None
        profile = np.sqrt(np.bincount(level, np.nansum(part, 0)) / seen)
        profiles.append(profile - profile.mean())
    lags_um = np.arange(-_FURTHEST_UM, _FURTHEST_UM + 1, 5)
    moved = np.array([np.interp(levels - lag_um, levels, profiles[0]) for lag_um in lags_um])
    misfit = 1 - moved @ profiles[1] / (np.linalg.norm(moved, axis=1) * np.linalg.norm(profiles[1]) + 1e-12)
    best = misfit.argmin()
    return float(lags_um[best]) if misfit[best] < min(misfit[lags_um == 0][0] / 2, 0.2) and lags_um[best] else None
