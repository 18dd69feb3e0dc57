"""Silences too long to be real, which count as not recorded although no file says so, unless ``keep_silent``.

Two things show that spikes are lacking: firing that is otherwise steady, which finds even a second that was blanked,
and the responses to other repeats of the same stimuli, which serve however sparse the cells are.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import some
from ..formats import clocks
from ..formats.contents import STEP, Contents, count_each, look_up, rows_by_key, spans_without, touching_joined
from ..formats.detect import OWN_ARRAYS
from ..trials import EDGE_S, Spikes
from .coverage import MOST_CELLS
from .schedule import Schedule

_MAY_BE_CROPPED = ("tables", *OWN_ARRAYS, "neo", "NIX")
"""Formats in which people save only the spikes around their trials, so that only the repeats can tell."""
_USUAL_RANK = 20
"""The usual long silence of a recording is its 20th longest."""
_STEADY_S = (0.05, 0.5)
"""The least that the usual long silence counts as, and the most at which firing is steady."""
_UNRECORDED = 20
"""Amid steady firing, a silence this many times the usual long one was not recorded."""
_LEAST_SPIKES, _LEAST_FOR_STEADY = 100, 500
_FEW_UNITS, _INHIBITED_S = 10, 10.0
"""Fewer units than this may all be silenced by a stimulus, for up to so long."""
_SHORTEST_DROPOUT, _FEWEST_MISSED, _MOST_DROPOUTS = 4, 50, 100
"""In trials; in spikes; and how many of the longest silences are looked at."""
_LEAST_SURPRISE = 25.0
"""Minus the log of the chance of such a silence, for cells that are sometimes silent elsewhere too."""


def with_silences(contents: Contents, remarks: list[str]) -> Contents:
    """The contents with a probe's units unobserved wherever they fall silent together for longer than cells could.

    That is a pause that left no mark, data that were blanked, or the part of a raw file that was not sorted.
    """
    if contents.format in _MAY_BE_CROPPED:
        return contents
    spikes, own = contents.spikes, dict(contents.unit_spans_s)
    labels = contents.unit_labels.get("probe", {}) if contents.format != "NWB" else {}  # its may each be a tetrode
    probes = np.array([labels.get(unit, "") for unit in contents.units])
    for probe, places in rows_by_key(probes).items():
        units = [contents.units[place] for place in places.tolist()]
        times_s = spikes.times_s if len(units) == len(probes) else spikes.times_s[look_up(probes == probe, spikes.unit)]
        stated_s = spikes.times_s[None, [0, -1]] if contents.spans_s is None else contents.spans_s
        if own.keys() >= set(units):
            distinct = {id(own[unit]): own[unit] for unit in units}.values()
            stated_s = spans_without(stated_s, spans_without(None, touching_joined(np.concatenate([*distinct]))))
        gaps_s, silent, margin_s = _gaps(times_s, stated_s, len(units), contents.clock == "sorter")
        if not silent.any():
            continue
        listed = [f"{start:.6g} to {stop:.6g} s" for start, stop in np.clip(gaps_s[silent], *stated_s.flat[[0, -1]])]
        remarks.append(
            f"No unit{f' of {probe}' * bool(probe)} has any spike from {some(listed, 4)}. That time counts as not "
            "recorded, or not sorted. --keep-silent keeps it."
        )
        silent[[0, -1]] |= contents.spans_s is None
        gaps_s = gaps_s[silent] + [margin_s, -margin_s]
        shared_s = spans_without(None, gaps_s)
        own |= {unit: spans_without(own[unit], gaps_s) if unit in own else shared_s for unit in units}
    return replace(contents, unit_spans_s=own)


def _gaps(times_s: np.ndarray, stated_s: np.ndarray, units: int, sorter: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """(gap, 2) the time before the first spike, the long gaps and the time after the last; which of them hold too
    much of the stated spans; and the usual long silence. Firing must be steady, but for the ends of a sorting.
    """
    nothing = np.empty((0, 2)), np.empty(0, bool), 0.0
    if len(times_s) < _LEAST_SPIKES:
        return nothing
    pieces = range(0, len(times_s) - 1, STEP)
    before = np.concatenate([n + np.flatnonzero(np.diff(times_s[n : n + STEP + 1]) > _STEADY_S[0]) for n in pieces])
    gaps_s = np.c_[times_s[before], times_s[before + 1]]
    longest_s = np.sort(np.r_[np.diff(gaps_s).ravel(), np.full(_USUAL_RANK, _STEADY_S[0])])[::-1]
    if (usual_s := longest_s[_USUAL_RANK - 1]) <= _STEADY_S[1] and len(times_s) >= _LEAST_FOR_STEADY:
        limit_s = _UNRECORDED * usual_s
    elif sorter:
        limit_s = clocks.longest_silence_s(usual_s := longest_s[0], (times_s[-1] - times_s[0]) / (len(times_s) - 1))
    else:
        return nothing
    inner_s = gaps_s[np.diff(gaps_s).ravel() > max(limit_s, _INHIBITED_S * (units < _FEW_UNITS))]
    gaps_s = np.r_[[[-np.inf, times_s[0]]], inner_s, [[times_s[-1], np.inf]]]
    within_s = np.clip(stated_s, gaps_s[:, None, :1], gaps_s[:, None, 1:])
    return gaps_s, np.diff(within_s).sum((1, 2)) > limit_s, usual_s


def without_dropouts(schedule: Schedule, spikes: Spikes, remarks: list[str]) -> Schedule:
    """A settled schedule, less each stretch of trials without any spike in which there should have been many.

    That is judged from the other repeats of the same stimuli, so a block that silences the cells stays.
    The trial on either side goes too, since the spikes may stop or start again in the middle of it.
    """
    counts = np.diff(spikes.times_s.searchsorted(_spans_s(schedule))).ravel()
    runs = np.flatnonzero(np.diff(np.r_[0, counts == 0, 0])).reshape(-1, 2)
    runs = runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_DROPOUT]
    if not len(runs):
        return schedule
    kind, kept = _kinds(schedule), np.ones(len(counts), bool)
    for start, stop in runs[np.argsort(runs[:, 0] - runs[:, 1])[:_MOST_DROPOUTS]].tolist():
        varied = len(set(kind[start:stop].tolist())) >= 10  # so those that were played only here are like the rest
        if _is_dropout(counts, kind, start, stop, varied):
            kept[stretch := slice(max(start - 1, 0), stop + 1)] = False
            remarks.append(
                f"No unit has a spike from {schedule.onset_s[start]:.9g} to {schedule.onset_s[stop - 1]:.9g} s, where "
                "those stimuli otherwise draw many. It counts as not recorded, and trials "
                f"{schedule.number[stretch][0]} to {schedule.number[stretch][-1]} were left out. "
                "--keep-silent keeps them."
            )
    return schedule[kept] if kept.any() else schedule


def with_lost_units(schedule: Schedule, units: tuple[str, ...], spikes: Spikes, remarks: list[str]) -> Schedule:
    """A settled schedule with each unit missing in any dropout before its first spike or after its last."""
    spans_s, count = _spans_s(schedule), len(schedule)
    if count <= 2 * _SHORTEST_DROPOUT or count * len(units) > MOST_CELLS:
        return schedule
    starts = spans_s[:, 0].searchsorted(_first_spikes_s(spikes.times_s, spikes.unit, len(units)), "right") - 1
    stops = spans_s[:, 0].searchsorted(_first_spikes_s(spikes.times_s[::-1], spikes.unit[::-1], len(units)), "right")
    silent = np.maximum(starts, count - stops)
    if not (suspect := (silent >= _SHORTEST_DROPOUT) & (stops > starts + 1)).any():
        return schedule
    suspect &= count_each(spikes.unit, len(units)) * silent >= _FEWEST_MISSED / 2 * (stops - starts)
    rows, kind, lost = np.flatnonzero(suspect[spikes.unit]), _kinds(schedule), []
    present = schedule.recorded & np.ones(len(units), bool)
    for unit, its_rows in rows_by_key(spikes.unit[rows]).items():
        counts = np.diff(spikes.times_s[rows[its_rows]].searchsorted(spans_s)).ravel()
        start, stop = max(int(starts[unit]), 0), int(stops[unit])
        if present[:start, unit].any() and _is_dropout(counts[:stop], kind[:stop], 0, start):
            present[: start + 1, unit] = False
            lost.append(f"{units[unit]} until trial {schedule.number[start]}")
        if present[stop:, unit].any() and _is_dropout(counts[start:], kind[start:], stop - start, count - start):
            present[stop - 1 :, unit] = False
            lost.append(f"{units[unit]} from trial {schedule.number[stop - 1]}")
    if not lost:
        return schedule
    remarks.append(
        "These units have no spike at one end of the recording, where those stimuli otherwise draw many from them, and "
        f"count as missing there: {some(lost)}. --keep-silent counts them as silent."
    )
    return replace(schedule, recorded=present)


def _first_spikes_s(times_s: np.ndarray, unit: np.ndarray, units: int) -> np.ndarray:
    """Each unit's first time, or NaN. Most are found in the first few spikes, so the rest are seldom read."""
    first_s = np.full(units, np.nan)
    for start in range(0, len(unit), STEP):
        if not (unseen := np.isnan(first_s)).any():
            break
        rows = start + np.flatnonzero(unseen[unit[start : start + STEP]])[::-1]
        first_s[unit[rows]] = times_s[rows]
    return first_s


def _spans_s(schedule: Schedule) -> np.ndarray:
    """(trial, 2) from each onset to about the next."""
    stops_s = np.minimum(np.fmax(schedule.duration_s, clocks.pace_s(schedule.onset_s)), schedule.observed_s[:, 1])
    return np.c_[schedule.onset_s, schedule.onset_s + stops_s] - EDGE_S


def _kinds(schedule: Schedule) -> np.ndarray:
    """(trial,) numbers from 0, equal for repeats of one stimulus under the same conditions."""
    kinds: dict[tuple[str, int], int] = {}
    played = zip(schedule.stimulus, map(id, schedule.conditions), strict=True)
    return np.array([kinds.setdefault(key, len(kinds)) for key in played])


def _is_dropout(counts: np.ndarray, kind: np.ndarray, start: int, stop: int, varied: bool = False) -> bool:
    """Whether these silent trials should have had many spikes. If `varied`, one with no repeat is like the rest."""
    others = np.r_[:start, stop : len(counts)]
    sums = np.array([np.bincount(kind[others], w, kind.max() + 1) for w in (counts[others] == 0, counts[others], None)])
    silences, totals, repeats = np.where(sums[2] > 0, sums, sums.sum(1, keepdims=True) * varied)[:, kind[start:stop]]
    surprise = -np.log((silences + 1) / (repeats + 1)).sum()
    usually_answered = surprise >= (stop - start) / 4 and (surprise >= _LEAST_SURPRISE or not silences.any())
    missed = (totals / np.maximum(repeats, 1)).sum()
    return bool(stop - start >= _SHORTEST_DROPOUT and usually_answered and missed >= _FEWEST_MISSED)
