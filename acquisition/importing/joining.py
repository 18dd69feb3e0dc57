"""Several recordings as one, and any recording's trials on one clock."""

from __future__ import annotations

import filecmp
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cells import natural_key
from ..errors import InputError, some
from ..formats.contents import look_up, positions_in, told_apart
from ..formats.parts import end_to_end
from ..recording import Recording
from ..stimuli import Stimuli
from ..trials import EDGE_S, Span, Spikes, Trial
from .coverage import check_size


def join(recordings: Sequence[Recording], *, same_units: bool = True) -> Recording:
    """Recordings of the same stimuli, one after another. A unit is missing from the recordings that lack it.

    With `same_units`, one id is one unit throughout; otherwise each id gains its recording's name.
    """
    if not recordings:
        raise InputError("There is nothing to join. Give at least one recording.")
    names = told_apart(recording.name for recording in recordings)
    if not same_units:
        recordings = [_prefixed(recording, name) for recording, name in zip(recordings, names, strict=True)]
    if len({trial.spikes is None for recording in recordings for trial in recording.trials}) > 1:
        raise InputError("Some of these recordings have spike times and others one value a trial. Join only one kind.")
    units = tuple(sorted({unit for recording in recordings for unit in recording.units}, key=natural_key))
    trials, labels, excluded, remarks = [], {}, set(), []
    for recording, name in zip(recordings, names, strict=True):
        excluded |= {len(trials) + position for position in recording.excluded_trials}
        trials += recording.trials
        remarks += [f"{name}: {remark}" for remark in recording.remarks]
        for label, by_unit in recording.unit_labels.items():
            labels.setdefault(label, {}).update(by_unit)
    if absent := [unit for unit in units if not all(unit in recording.units for recording in recordings)]:
        remarks.append(f"These units count as missing in the recordings that lack them: {some(absent)}.")
    whole = Recording(
        _all_stimuli([recording.stimuli for recording in recordings], names),
        units,
        trials,
        " + ".join(names),
        labels,
        recordings[0].settings,
        frozenset(excluded),
        frozenset().union(*(recording.excluded_units for recording in recordings)),
        tuple(remarks),
    )
    return on_one_clock(whole)


def on_one_clock(recording: Recording) -> Recording:
    """The same recording, with trials that all share its `units` and one `Spikes`.

    Onsets stay as they are if they allow it. Trials whose spikes would overlap are moved apart by whole seconds.
    """
    units, trials = recording.units, list(recording.trials)
    check_size(len(trials), len(units))
    places = {id(own): positions_in(units, own) for own in {id(t.units): t.units for t in trials}.values()}
    if any((found < 0).any() for found in places.values()):
        raise InputError("A trial has a unit that is not among the recording's units. List every unit.")
    if trials and trials[0].spikes is not None:
        window = recording.settings.get("window")
        trials = [trial if trial.observed_s else replace(trial, observed_s=_assumed(trial, window)) for trial in trials]
        trials = _sharing_spikes(trials, places)
    return replace(recording, trials=[_widened(trial, units, places[id(trial.units)]) for trial in trials])


def _sharing_spikes(trials: list[Trial], places: dict[int, np.ndarray]) -> list[Trial]:
    """The trials with one `Spikes`, whose units are numbered as `places` says for each trial's own units."""
    groups: dict[int, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(id(trial.spikes), []).append(trial)
    hulls = np.array([_hull(group) for group in groups.values()])
    shifts = np.zeros(len(groups))
    if (hulls[1:, 0] < hulls[:-1, 1]).any():
        shifts = end_to_end(hulls) + np.ceil(max(0, -hulls[0, 0]))
    times_s, unit = [], []
    for (first, *_), hull, shift in zip(groups.values(), hulls, shifts, strict=True):
        own = replace(first, onset_s=0.0).between(*(hull if len(groups) > 1 else (-np.inf, np.inf)))
        times_s.append(own.times_s + shift)
        unit.append(look_up(places[id(first.units)], own.unit))
    spikes = Spikes.sorted(np.concatenate(times_s), np.concatenate(unit))
    moved = dict(zip(groups, shifts.tolist(), strict=True))
    return [replace(trial, spikes=spikes, onset_s=trial.onset_s + moved[id(trial.spikes)]) for trial in trials]


def _assumed(trial: Trial, window: Sequence[float] | None) -> Span:
    """The span of a trial that states none: the response window, or else its duration and its spikes."""
    if window:
        return float(window[0]), float(window[1])
    times_s = trial.between(-np.inf, np.inf).times_s
    return float(times_s.min(initial=0)), float(max(times_s.max(initial=0) + 1e-3, trial.duration_s or 0))


def _hull(group: list[Trial]) -> Span:
    """The time that trials with the same spikes observed. A lone trial keeps all of its spikes."""
    edges_s = np.array([np.add(trial.observed_s or (0, 0), trial.onset_s) for trial in group]).ravel()
    if len(group) == 1 and group[0].spikes is not None and len(times_s := group[0].spikes.times_s):
        edges_s = np.r_[edges_s, times_s[0], times_s[-1] + 2 * EDGE_S]
    return edges_s.min(), edges_s.max()


def _widened(trial: Trial, units: tuple[str, ...], places: np.ndarray) -> Trial:
    recorded, values = np.zeros(len(units), bool), None
    recorded[places] = True if trial.recorded is None else trial.recorded
    if trial.values is not None:
        values = np.full(len(units), np.nan)
        values[places] = trial.values
    return replace(trial, units=units, values=values, recorded=None if recorded.all() else recorded)


def _prefixed(recording: Recording, name: str) -> Recording:
    own = {id(t.units): t.units for t in recording.trials}
    renamed = {key: tuple(f"{name}/{unit}" for unit in units) for key, units in own.items()}
    return replace(
        recording,
        units=tuple(f"{name}/{unit}" for unit in recording.units),
        trials=[replace(trial, units=renamed[id(trial.units)]) for trial in recording.trials],
        unit_labels={k: {f"{name}/{u}": text for u, text in v.items()} for k, v in recording.unit_labels.items()},
        excluded_units=frozenset(f"{name}/{unit}" for unit in recording.excluded_units),
    )


def _all_stimuli(sets: list[Stimuli], names: list[str]) -> Stimuli:
    """Every stimulus once. One id must be one stimulus in all the recordings."""
    whole = sets[0]
    for more, name in zip(sets[1:], names[1:], strict=True):
        old = positions_in(whole.ids, more.ids)
        shared = np.flatnonzero(old >= 0)
        if not len(shared):
            raise InputError(f"{name} shares no stimulus id with {names[0]}. Join only recordings of the same stimuli.")
        differ = np.full(len(shared), whole.kind != more.kind)
        for key in whole.parameters.keys() & more.parameters.keys():
            differ |= whole.parameters[key][old[shared]].astype(str) != more.parameters[key][shared].astype(str)
        if whole.kind == more.kind and whole.media and more.media:
            differ |= [_other_file(whole.media[old[row]], more.media[row]) for row in shared]
        if differ.any():
            ids = some([more.ids[row] for row in shared[differ]])
            raise InputError(f"The stimuli {ids} are not the same in {name} as before. Give each its own id.")
        if len(new := np.flatnonzero(old < 0)):
            whole = whole.extended(_subset(more, new))
    return whole


def _other_file(one: object, other: object) -> bool:
    return (
        isinstance(one, Path)
        and isinstance(other, Path)
        and one != other
        and not filecmp.cmp(one, other, shallow=False)
    )


def _subset(stimuli: Stimuli, rows: np.ndarray) -> Stimuli:
    def pick(values: Sequence) -> tuple:
        return tuple(values[row] for row in rows) if len(values) else ()

    return Stimuli(
        pick(stimuli.ids),
        stimuli.kind,
        pick(stimuli.media),
        {name: column[rows] for name, column in stimuli.parameters.items()},
        pick(stimuli.groups),
        {name: pick(arrays) for name, arrays in stimuli.features.items()},
        {name: pick(arrays) for name, arrays in stimuli.descriptors.items()},
    )
