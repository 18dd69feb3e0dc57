"""A look at what a file holds, and at the trials that the choices so far would make of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from .choices import Choices, NeedsChoices, PathLike
from .condition_index import ConditionIndex
from .conditions import condition_levels
from .errors import InputError, some
from .formats.contents import QUALITY, Contents, Events, count_each, positions_in
from .formats.detect import identify, read_contents
from .importing.assembling import with_files_in
from .importing.idle_choices import FOR_ARRAYS, IdleChoices, sparing
from .loading import choices_for, load_with, whole_recording
from .recording import Recording

_FEW_CHANGES = 3
_READING = (
    *("sample_rate", "spike_unit", "time_unit", "part", "sort", "probe", "sync_is_signal", "offset", "duration"),
    *FOR_ARRAYS,
)
"""The choices that bear on how files are read."""


@dataclass(frozen=True, eq=False)
class Inspection:
    """What `inspect` found."""

    format: str
    units: Mapping[str, int]
    """Each unit's spikes, noise included. With one value a trial, the sum of its values."""
    quality: Mapping[str, str]
    events: Mapping[str, Events] = field(default_factory=dict)
    channels: Mapping[str, Events] = field(default_factory=dict)
    """Everything that can give onsets, by the name that the ``onset`` choice takes."""
    recording: Recording | None = None
    problem: InputError | None = None
    """Why there is no `recording`."""
    remarks: tuple[str, ...] = ()
    parts: int = 1
    arrays: Mapping[str, str] = field(default_factory=dict)
    """The shape of each array, in a lab's own files."""
    evident_onset: str | None = None
    """The channel that gives the onsets there, unless another is chosen."""

    def counts(self) -> dict[str, Any]:
        """The spikes of each unit, the events of each channel, and the numbers of trials and stimuli."""
        events = {name: len(channel) for name, channel in self.events.items()}
        trials = len(self.recording.trials) if self.recording else events.get("trials", 0)
        stimuli = len(self.recording.stimuli) if self.recording else 0
        return {"units": dict(self.units), "events": events, "trials": trials, "stimuli": stimuli}


class Inspector:
    """Tries one set of choices after another on a source, and reads its files again only when it must."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self._read: dict[Any, tuple[Any, Contents]] = {}

    def inspect(self, choices: Choices) -> Inspection:
        """Raises `InputError` if the source cannot be read. What merely keeps it from having trials is `problem`."""
        if whole := whole_recording(self.source, replace(choices, join=(), joined_units=None)):
            whole = load_with(self.source, choices, []) if choices.join or choices.joined_units else whole
            path = Path(self.source)
            kind = "tables" if path.is_dir() else {".nwb": "NWB"}.get(path.suffix.lower(), "experiment file")
            quality = whole.unit_labels.get(QUALITY, {})
            return Inspection(kind, _totals(whole), quality, recording=whole, remarks=whole.remarks)
        contents = self._contents(self.source, choices)
        events = self._contents(choices.events, choices, events=True) if choices.events else contents
        found = Inspection(
            contents.format,
            contents.spike_counts(),
            contents.unit_labels.get(QUALITY, {}),
            events.events,
            events.channels(),
            remarks=tuple(dict.fromkeys((*contents.remarks, *events.remarks))),
            parts=max(contents.parts, events.parts),
            arrays=contents.arrays,
            evident_onset=events.evident[0] or None,
        )
        try:
            recording = load_with(self.source, choices, [], read=self._contents)
        except InputError as problem:
            return replace(found, problem=problem)
        units = _totals(recording) if choices.join else found.units
        return replace(found, units=units, recording=recording, remarks=recording.remarks)

    def _contents(self, source: Any, choices: Choices, *, events: bool = False) -> Contents:
        key = (str(source) if isinstance(source, str | Path) else id(source), events)
        how = [getattr(choices, name) for name in _READING]
        known = self._read.get(key)
        if known is None or known[0] != how:
            known = self._read[key] = how, read_contents(source, choices, events=events)
        return known[1]


def inspect(
    source: Any,
    *,
    stimuli: PathLike | None = None,
    trials: PathLike | None = None,
    features: PathLike | None = None,
    frame_rate: float | None = None,
    events: PathLike | None = None,
    onset: str | None = None,
    onset_codes: str | Sequence[str | int] | None = None,
    stimulus: str | None = None,
    codes: str | Sequence[str | int] | None = None,
    pairing: str | None = None,
    playlist: PathLike | None = None,
    skip_onsets: str | Sequence[int] | None = None,
    skip_rows: str | Sequence[int] | None = None,
    trust_order: bool | None = None,
    sync_is_signal: bool | None = None,
    duration: float | None = None,
    sample_rate: float | None = None,
    time_unit: str | None = None,
    spike_unit: str | None = None,
    offset: float | None = None,
    part: int | None = None,
    keep_noise: bool | None = None,
    keep_silent: bool | None = None,
    sort: str | None = None,
    probe: str | Sequence[str] | None = None,
    variable: str | None = None,
    axes: str | None = None,
    unit_ids: str | None = None,
    trial_ids: str | None = None,
    raster_bin: float | None = None,
    raster_start: float | None = None,
    join: PathLike | Sequence[PathLike] | None = None,
    joined_units: str | None = None,
    choices: PathLike | None = None,
) -> Inspection:
    """List the units and events of anything that `load` reads, and its trials if the choices suffice.

    The parameters are those of `load`, with one source.

    Returns
    -------
    Inspection
        A file that names no trials is no error: `recording` is None, and `problem` says what is lacking.

    Raises
    ------
    InputError
        If the source cannot be read, or trials were asked for and cannot be made.
    """
    given = {name: value for name, value in locals().items() if name != "source" and value is not None}
    inspector = Inspector(source)

    def attempt(chosen: Choices) -> Inspection:
        if (found := inspector.inspect(chosen)).problem:
            asked = with_files_in(identify(source)[1], chosen)
            wanted = asked.trials or asked.onset or asked.stimulus or asked.playlist or asked.join
            faulty = chosen.stimuli and not isinstance(found.problem, NeedsChoices)
            if wanted or faulty or isinstance(found.problem, IdleChoices):
                raise found.problem
        return found

    return sparing(attempt, choices_for(source, given), given)


def conditions_found(recording: Recording) -> list[str]:
    """A line for each condition, with the trials at each of its levels; and one on which would be modelled."""
    lines, index = [], ConditionIndex()
    for trial in recording.trials:
        index.add(trial.conditions)
    for name, levels in condition_levels(trial.conditions for trial in recording.trials).items():
        played = [trial.conditions.get(name) for trial in recording.trials]
        counts, changes = Counter(played), sum(before != after for before, after in pairwise(played))
        listed = [f"{level} ({counts[level]})" for level in levels] + [f"not given ({counts[None]})"] * (None in counts)
        rarely = " It changes so seldom that it is confounded with drift." if 0 < changes <= _FEW_CHANGES else ""
        lines.append(f"Condition {name}: {some(listed)}.{rarely}")
    for name in list(index.levels)[:1]:
        crossing = f" If {name} is part of the stimulus, add +{name} to --stimulus instead."
        lines.append(index.how_to_pool() + crossing * (recording.stimuli.kind == "parameters"))
    return lines


def population_psth(recording: Recording, bins: int = 80, most: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """Bin edges in seconds from onset, and the mean rate of a unit in each bin, over at most so many trials.

    The span is the usual trial with a margin either side. The rate is NaN where no trial observed the bin.
    """
    trials = [trial for trial in recording.trials if trial.spikes is not None]
    gaps_s, durations_s = np.diff([trial.onset_s for trial in trials]), [t.duration_s for t in trials if t.duration_s]
    length_s = 1.25 * np.median(durations_s) if durations_s else min(np.median(gaps_s) if len(gaps_s) else 1.0, 2.0)
    edges_s = np.linspace(-0.25, 1, bins + 1) * max(length_s, 0.1)
    counts, watched = np.zeros(bins), np.zeros(bins)
    for trial in trials[:: -(-len(trials) // most) or 1]:
        start_s, stop_s = trial.observed_s or (-np.inf, np.inf)
        seen = (edges_s[:-1] >= start_s - 1e-9) & (edges_s[1:] <= stop_s + 1e-9)
        spikes = trial.between(edges_s[0], edges_s[-1])
        times_s = spikes.times_s if trial.recorded is None else spikes.times_s[trial.recorded[spikes.unit]]
        counts += seen * np.diff(times_s.searchsorted(edges_s - 1e-9))
        watched += seen * (len(trial.units) if trial.recorded is None else trial.recorded.sum())
    return edges_s, counts / np.where(watched > 0, watched, np.nan) / np.diff(edges_s)


def _totals(recording: Recording) -> dict[str, int]:
    """Each unit's spikes, counting once those that trials share."""
    sums, places, seen = np.zeros(len(recording.units)), {}, set()
    for trial in recording.trials:
        if id(trial.units) not in places:
            places[id(trial.units)] = positions_in(recording.units, trial.units)
        if trial.values is not None:
            sums[places[id(trial.units)]] += np.nan_to_num(trial.values)
        elif trial.spikes is not None and id(trial.spikes) not in seen:
            seen.add(id(trial.spikes))
            sums[places[id(trial.units)]] += count_each(trial.spikes.unit, len(trial.units))
    return {unit: round(total) for unit, total in zip(recording.units, sums.tolist(), strict=True)}
