"""Which span each trial observed, and which units it recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..errors import InputError, some
from ..formats import clocks
from ..trials import EDGE_S
from .schedule import Schedule

MOST_CELLS = 2**29
"""The limit of trials times units."""
_BRIEFEST_S = 0.5


def check_size(trials: int, units: int) -> None:
    if trials * units > MOST_CELLS:
        raise InputError(f"{trials} trials of {units} units are over the limit of {MOST_CELLS} in all. Split them up.")


def around(spans_s: np.ndarray, onsets_s: np.ndarray) -> np.ndarray:
    """(trial, 2) the span that holds each onset, from that onset; NaN where none does."""
    found = spans_s[:, 0].searchsorted(onsets_s + EDGE_S, "right") - 1
    own_s = spans_s[found] - onsets_s[:, None]
    own_s[(found < 0) | (own_s[:, 1] <= 0)] = np.nan
    return own_s


def trial_lengths_s(schedule: Schedule) -> np.ndarray:
    """Each trial's duration or, where that is unknown, the least that a response may take."""
    unknown_s = min(clocks.pace_s(schedule.onset_s) or _BRIEFEST_S, _BRIEFEST_S)
    return np.where(schedule.duration_s > 0, schedule.duration_s, unknown_s)


def needed_s(schedule: Schedule, seen_s: np.ndarray) -> np.ndarray:
    """How long after its onset each trial must have been observed to be of use. Never more than is usual."""
    lengths_s = trial_lengths_s(schedule)
    share = np.nan_to_num(seen_s[:, 1] / lengths_s, nan=-1)
    return lengths_s * min(1.0, np.median(share[share > 0]) if (share > 0).any() else 1.0) - EDGE_S


def with_unit_spans(
    schedule: Schedule, units: tuple[str, ...], unit_spans_s: Mapping[str, np.ndarray], remarks: list[str]
) -> Schedule:
    """The schedule narrowed to what its recorded units observed, with the other units missing.

    A unit is missing from a trial unless it observed as much of the trial's surroundings as most others did, so one
    unit that was lost just after a trial does not shorten that trial for all.
    """
    if not any(unit in unit_spans_s for unit in units):
        return schedule
    check_size(len(schedule), len(units))
    always = np.array([[-np.inf, np.inf]])
    keys = [unit_spans_s.get(unit, always).tobytes() for unit in units]
    sizes = Counter(keys)
    groups, weights = {key: place for place, key in enumerate(sizes)}, np.array(list(sizes.values()))
    seen_s = np.stack([around(np.frombuffer(key).reshape(-1, 2), schedule.onset_s) for key in groups], 1)
    starts_s = np.maximum(seen_s[..., 0], schedule.observed_s[:, :1])
    stops_s = np.minimum(seen_s[..., 1], schedule.observed_s[:, 1:])

    longest_s = np.fmax.reduce(stops_s, 1)
    present = stops_s >= needed_s(schedule, np.c_[longest_s, longest_s])[:, None]
    margin_s = max(clocks.pace_s(schedule.onset_s), 1.0)
    wanted_s = np.minimum(_most(stops_s, present * weights), np.fmax(schedule.duration_s, 0) + margin_s)
    present &= stops_s >= wanted_s[:, None]
    wanted_s = np.minimum(_most(-starts_s, present * weights), margin_s)
    present &= -starts_s >= wanted_s[:, None]
    observed_s = np.c_[np.where(present, starts_s, -np.inf).max(1), np.where(present, stops_s, np.inf).min(1)]

    kept = np.asarray(present.any(1))
    if not kept.any():
        raise InputError("No trial lies inside the times in which the units were observed. Check the onsets' clock.")
    if not kept.all():
        remarks.append(f"Trials in which no unit was observed were left out: {some(schedule.number[~kept].tolist())}.")
    recorded = present[kept][:, [groups[key] for key in keys]]
    if partly := [unit for unit, whole in zip(units, np.asarray(recorded.all(0)), strict=True) if not whole]:
        remarks.append(f"These units count as missing in the trials that they did not observe: {some(partly)}.")
    schedule = replace(schedule, observed_s=observed_s)[kept]
    return replace(schedule, recorded=schedule.recorded & recorded)


def _most(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the largest value that over half of its weight reaches."""
    order = np.argsort(values, 1)
    sums = np.take_along_axis(weights, order, 1).cumsum(1)
    middle = (2 * sums >= sums[:, -1:]).argmax(1)
    return np.take_along_axis(values, order, 1)[np.arange(len(values)), middle]
