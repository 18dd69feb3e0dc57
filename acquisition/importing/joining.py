"""Several recordings as one, and any recording's trials on one clock."""

from __future__ import annotations

import filecmp
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..choices import NeedsChoices
from ..errors import InputError, some
from ..formats.contents import look_up, positions_in, told_apart, unit_ids
from ..formats.parts import end_to_end
from ..recording import Recording
from ..stimuli import Stimuli
from ..tables.values import name_key
from ..trials import EDGE_S, Span, Spikes, Trial
from .coverage import check_size

_FIXED_LABELS = ("area", "animal", "subject", "probe", "hemisphere")
"""What cannot differ between two recordings of one cell."""


def join(recordings: Sequence[Recording], *, same_units: bool | None = None) -> Recording:
    """Recordings of the same stimuli, one after another. A unit is missing from the recordings that lack it.

    Parameters
    ----------
    recordings : sequence of Recording
        All with spike times, or all with values.
    same_units : bool, optional
        Whether one id is one unit throughout. Otherwise each id gains its recording's name, as in ``day1/3``.
        By default it is, but where ids only number the units, or their labels disagree, this must be given.

    Returns
    -------
    Recording
        With the first one's settings, and all trials on one clock.
    """
    if not recordings:
        raise InputError("There is nothing to join. Give at least one recording.")
    names = told_apart(recording.name for recording in recordings)
    if same_units is None:
        _check_shared_ids(recordings, names)
    elif not same_units:
        recordings = [_prefixed(recording, name) for recording, name in zip(recordings, names, strict=True)]
    if len({trial.spikes is None for recording in recordings for trial in recording.trials}) > 1:
        raise InputError("Some of these recordings have spike times and others one value a trial. Join only one kind.")
    units = unit_ids(unit for recording in recordings for unit in recording.units)
    trials, labels, excluded, remarks, tests = [], {}, set(), [], []
    for recording, name in zip(recordings, names, strict=True):
        excluded |= {len(trials) + position for position in recording.excluded_trials}
        if recording.tests:
            places = dict(enumerate(range(len(trials), len(trials) + len(recording.trials))))
            tests += [plan.stopped(len(places)).moved(places) for plan in recording.tests]
        trials += recording.trials
        remarks += [f"{name}: {remark}" for remark in recording.remarks]
        for label, by_unit in recording.unit_labels.items():
            labels.setdefault(label, {}).update(by_unit)
    if any(recording.settings and recording.settings != recordings[0].settings for recording in recordings):
        remarks.append(f"The recordings' stored settings differ. Those of {names[0]} are used.")
    in_all = set(units).intersection(*(recording.units for recording in recordings))
    if absent := [unit for unit in units if unit not in in_all]:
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
        simulated=any(recording.simulated for recording in recordings),
        numbered_units=same_units is not False and any(recording.numbered_units for recording in recordings),
        tests=tuple(tests),
    )
    return on_one_clock(whole)


def _check_shared_ids(recordings: Sequence[Recording], names: list[str]) -> None:
    """Refuse to take one id for one cell where that is more likely chance."""
    counts, places = Counter(unit for recording in recordings for unit in recording.units), {}
    for recording, name in zip(recordings, names, strict=True):
        shared = [unit for unit in recording.units if counts[unit] > 1]
        reason = f"The ids in {name} only number its units, so others share {some(shared, 3)} by chance"
        doubt = bool(shared) and recording.numbered_units
        for label, by_unit in recording.unit_labels.items():
            for unit, text in by_unit.items() if name_key(label) in _FIXED_LABELS else ():
                if text and places.setdefault((name_key(label), unit), text) != text:
                    doubt, reason = True, f"Unit {unit} has another {label} in {name} than before"
        if doubt:
            raise NeedsChoices(
                f"{reason}. Give --joined-units separate, or --joined-units same if one id is one cell in all these "
                "recordings. For join() in Python, that is same_units."
            )


def on_one_clock(recording: Recording) -> Recording:
    """The same recording, with trials that all share its `units` and one `Spikes`.

    Onsets stay as they are if they allow it. Trials whose spikes would overlap are moved apart by whole seconds, and
    keep their `original_onset_s`.
    """
    units, trials = recording.units, list(recording.trials)
    check_size(len(trials), len(units))
    places = {id(listed): positions_in(units, listed) for listed in {id(t.units): t.units for t in trials}.values()}
    if any((found < 0).any() for found in places.values()):
        raise InputError("A trial has a unit that is not among the recording's units. List every unit.")
    if not trials or trials[0].spikes is None:
        return replace(recording, trials=[trial.over(units, places[id(trial.units)], None) for trial in trials])
    spans_s = [trial.observed_s or _assumed(trial, recording.settings.get("window")) for trial in trials]
    spikes, onsets_s = _one_spikes(trials, np.array(spans_s, float), places)
    trials = [
        trial.over(units, places[id(trial.units)], spikes, observed_s=span_s, **_moved(trial, onset_s))
        for trial, onset_s, span_s in zip(trials, onsets_s.tolist(), spans_s, strict=True)
    ]
    return replace(recording, trials=trials)


def _moved(trial: Trial, onset_s: float) -> dict[str, float]:
    """The changes that put a trial at another onset, and keep the one that was recorded."""
    first_move = trial.original_onset_s is None and onset_s != trial.onset_s
    return {"onset_s": onset_s} | ({"original_onset_s": trial.onset_s} if first_move else {})


def _one_spikes(trials: list[Trial], spans_s: np.ndarray, places: dict[int, np.ndarray]) -> tuple[Spikes, np.ndarray]:
    """All the trials' spikes, numbered as `places` says for each trial's own units, and the onsets on their clock."""
    numbers: dict[int, int] = {}
    group = np.array([numbers.setdefault(id(trial.spikes), len(numbers)) for trial in trials])
    _, firsts, sizes = np.unique(group, return_index=True, return_counts=True)
    onsets_s = np.array([trial.onset_s for trial in trials], float)
    hulls = np.tile([np.inf, -np.inf], (len(firsts), 1))
    np.minimum.at(hulls[:, 0], group, onsets_s + spans_s[:, 0])
    np.maximum.at(hulls[:, 1], group, onsets_s + spans_s[:, 1])
    times_s, unit = [], []
    for first, size, hull in zip(firsts.tolist(), sizes.tolist(), hulls, strict=True):
        spikes = trials[first].spikes or Spikes.of_trains([])
        if size > 1 and len(firsts) > 1:
            spikes = replace(trials[first], onset_s=0.0).between(*hull)
        elif len(spikes.times_s):  # a lone trial keeps all of its spikes
            hull[:] = min(hull[0], spikes.times_s[0]), max(hull[1], spikes.times_s[-1] + 2 * EDGE_S)
        times_s.append(spikes.times_s)
        unit.append(look_up(places[id(trials[first].units)], spikes.unit))
    shifts = np.zeros(len(firsts))
    if (hulls[1:, 0] < hulls[:-1, 1]).any():
        shifts = end_to_end(hulls) + np.ceil(max(0, -hulls[0, 0]))
    moved_s = shifts.repeat([len(piece) for piece in times_s])
    moved_s += np.concatenate(times_s)
    return Spikes.sorted(moved_s, np.concatenate(unit)), onsets_s + shifts[group]


def _assumed(trial: Trial, window: Sequence[float] | None) -> Span:
    """The span of a trial that states none: the response window, or else its duration and its spikes."""
    if window:
        return float(window[0]), float(window[1])
    times_s = trial.between(-np.inf, np.inf).times_s
    return float(times_s.min(initial=0)), float(max(times_s.max(initial=0) + 1e-3, trial.duration_s or 0))


def _prefixed(recording: Recording, name: str) -> Recording:
    unit_lists = {id(t.units): t.units for t in recording.trials}
    renamed = {key: tuple(f"{name}/{unit}" for unit in units) for key, units in unit_lists.items()}
    return replace(
        recording,
        units=tuple(f"{name}/{unit}" for unit in recording.units),
        trials=[replace(trial, units=renamed[id(trial.units)]) for trial in recording.trials],
        unit_labels={k: {f"{name}/{u}": text for u, text in v.items()} for k, v in recording.unit_labels.items()},
        excluded_units=frozenset(f"{name}/{unit}" for unit in recording.excluded_units),
        tests=tuple(replace(plan, units=tuple(f"{name}/{unit}" for unit in plan.units)) for plan in recording.tests),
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
        for key in whole.features.keys() & more.features.keys():
            differ |= [
                not np.array_equal(whole.features[key][int(old[row])], more.features[key][int(row)], True)
                for row in shared
            ]
        if whole.kind == more.kind and whole.media and more.media:
            differ |= [_other_file(whole.media[old[row]], more.media[row]) for row in shared]
        if differ.any():
            ids = some([more.ids[row] for row in shared[differ]])
            raise InputError(f"The stimuli {ids} are not the same in {name} as before. Give each its own id.")
        if len(new := np.flatnonzero(old < 0)):
            whole = whole.extended(more.subset(new))
    return whole


def _other_file(first: object, other: object) -> bool:
    return (
        isinstance(first, Path)
        and isinstance(other, Path)
        and first != other
        and not filecmp.cmp(first, other, shallow=False)
    )
