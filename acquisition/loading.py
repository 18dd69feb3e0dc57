"""Opening a recording, whatever holds it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from . import exporting
from .choices import Choices, NeedsChoices, PathLike
from .errors import InputError, some
from .formats.contents import Contents
from .formats.detect import OWN_ARRAYS, identify, read_contents
from .formats.layouts.lists import ARRAY_ENDINGS
from .formats.unit_columns import excluded_units
from .importing.aligning.after_sorting import with_live_trials
from .importing.aligning.latency_drift import with_drift_remark
from .importing.aligning.probes import aligned, recorded_at_once
from .importing.assembling import assemble, with_files_in
from .importing.feature_files import OWN_FEATURES, find_features, read_features
from .importing.frame_rates import with_frame_rate
from .importing.idle_choices import only, refuse, sparing
from .importing.joining import join
from .importing.saved_choices import carried_over, read_choices
from .importing.stimulus_files import load_stimuli, unlisted_files
from .importing.tabular.responses import read_responses
from .journal import is_journal, read_recording
from .progress import Progress, no_progress, steps
from .recording import Recording
from .stimuli import Stimuli
from .tables.reading import find_table

Reader = Callable[..., Contents]
_SUMMARY = re.compile(r"(total|sum|mean|average|avg|median|count|all|overall)( .*|:)?", re.IGNORECASE)


def load(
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
    progress: Progress = no_progress,
) -> Recording:
    """Read a recording. Each keyword is an option of the commands too, and a field of `Choices`.

    Parameters
    ----------
    source : path, neo.Block, neo.Segment, or a list of them
        A file or folder in any format that can be opened. The recordings in a list are joined, unless
        they are sortings with one set of `events` or `trials`: those are probes that were recorded at once.
    stimuli : path, optional
        A stimulus table, or a folder of sounds or images.
    trials : path, optional
        A table of ``stimulus`` and ``onset_s``, in place of events; or the experiment file of the live run, whose
        trials are then placed by the recorded edges.
    features : path, optional
        A table of features with the stimuli's ids, or an array of shape (stimulus, feature) or
        (stimulus, frame, channel).
    frame_rate : float, optional
        Frames a second, of the movies or of such features. Features otherwise have a frame every 5 ms.
    events : path, optional
        Another recording, table or list that holds the events.
    onset : str, optional
        The event channel or table that gives the onsets, as `inspect` names it.
    onset_codes, codes : str or sequence, optional
        Only these codes are onsets, or stimuli: ``"3,10-20,start*"``. In `codes`, ``{}`` marks the id in a text.
    stimulus : str, optional
        What names the stimulus: ``COLUMN[+COLUMN]``, ``lines 2-9`` or ``CHANNEL[:COLUMN]``.
    pairing : {"before", "after"}, optional
        Whether a code on another channel comes before or after its onset.
    playlist : path, optional
        A table or list of the stimuli in the order played.
    skip_onsets, skip_rows : sequence of int, optional
        Onsets that were no trial, and playlist rows that got no pulse, counted from 1.
    trust_order : bool, optional
        Follow the playlist although the pulses are uneven.
    sync_is_signal : bool, optional
        Use a TTL line although it looks like a probe's 1 Hz sync wave.
    duration : float, optional
        Each trial's duration, in seconds.
    sample_rate : float, optional
        In Hz, where the file does not say.
    time_unit, spike_unit : {"s", "ms", "us", "samples"}, optional
        The units that onsets and spike times are really in.
    offset : float, optional
        Seconds to add to each onset, to put it on the spikes' clock.
    part : int, optional
        Use only this part, from 1, of a recording in parts.
    keep_noise : bool, optional
        Keep the units that are labelled as noise.
    keep_silent : bool, optional
        Count as silent what is otherwise taken as not recorded: a stretch of trials in which no unit has a spike, and
        a unit's trials before its first spike or after its last.
    sort : str, optional
        The offline sort of a TDT block, or the folder name of the sortings to use in a run that has several.
    probe : str or sequence of str, optional
        The stream that each sorting came from, such as ``"imec0"``; or which of a run's sorted probes to use.
    variable, axes : str, optional
        The array that holds the spikes, or a pattern with ``*``, and its axes, such as ``"unit,stimulus,trial"``.
    unit_ids, trial_ids : str, optional
        Where `variable` is one list of all spikes, the arrays that give each one's unit and trial.
    raster_bin, raster_start : float, optional
        The width of a raster's bins, and the time from onset at which its trials start, in seconds.
    join : path or sequence of paths, optional
        More recordings of these stimuli.
    joined_units : {"same", "separate"}, optional
        Whether one id in joined recordings is one unit.
    choices : path, optional
        A file from `save_choices`. The other keywords override it.
    progress : callable, optional
        Called with the share that is done, from 0 to 1, and a few words.

    Returns
    -------
    Recording
        With all times in seconds. Its `remarks` list whatever was left out or repaired.

    Raises
    ------
    InputError
        For bad input. Its subclass `NeedsChoices` says which keyword would settle the matter.
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "progress")}
    first, *others = source if isinstance(source, list | tuple) and source else [source]
    typed = [name for name, value in given.items() if value is not None]
    return sparing(lambda usable: load_with(first, usable, others, progress), choices_for(first, given), typed)


def choices_for(source: Any, given: dict[str, Any]) -> Choices:
    """The keywords of `load` as `Choices`."""
    given = {name: value for name, value in given.items() if value is not None}
    saved = read_choices(given.pop("choices"), source).given() if "choices" in given else {}
    return Choices.of(saved | given)


def load_with(
    source: Any, choices: Choices, others: list[Any], progress: Progress = no_progress, read: Reader = read_contents
) -> Recording:
    """`load`, through a reader that may remember what it has read."""
    sources = [source, *others, *choices.join]
    if len(sources) == 1:
        refuse(choices, ["joined_units"], "There is nothing to join")
        return _load_one(source, choices, progress, read)
    paths = [Path(given).resolve() for given in sources if _is_path(given)]
    if len(set(paths)) < len(paths):
        raise InputError("One recording is given twice, which would count its trials twice. Give each once.")
    if recorded_at_once(sources, choices, read):
        return _load_one(source, choices, progress, read, sources[1:])
    origin, recordings = Path(source) if _is_path(source) else Path(), []
    for number, (joined, step) in enumerate(steps(sources, progress)):
        its_choices = carried_over(choices, origin, joined if _is_path(source) else None) if number else choices
        attempt = partial(_load_one, joined, progress=step, read=read)
        recordings.append(sparing(attempt, its_choices, ()) if number else attempt(its_choices))
    return join(recordings, same_units={"same": True, "separate": False}.get(choices.joined_units or ""))


def whole_recording(source: Any, choices: Choices) -> Recording | None:
    """The recording, if the source holds finished trials and so has no events to choose from."""
    if _is_path(source) and is_journal(source):
        return _as_stored(_intact(read_recording(source), source), choices)
    kind, place = identify(source)
    if kind == "NWB" and not (choices.onset or choices.trials) and (recording := exporting.read_nwb_export(place)):
        return _as_stored(recording, choices)
    if kind != "tables" or not find_table(place, "responses"):
        return None
    if find_table(place, "spikes"):
        raise InputError(f"{place} has both spikes and responses. Keep only the table to use.")
    only(choices, ("stimuli", "stimulus", "duration"), f"{place} has one value for each trial, and no clock")
    choices = with_files_in(place, choices)
    conditions = exporting.exported_columns(place, "conditions") or ()
    return _finished(read_responses(place, _stimuli(place, choices), choices, conditions), place, choices)


def _load_one(source: Any, choices: Choices, progress: Progress, read: Reader, probes: Sequence[Any] = ()) -> Recording:
    """One recording, with the spikes of any further `probes`."""
    progress(0.0, "Reading the recording")
    if recording := whole_recording(source, choices):
        return recording
    kind, place = identify(source)
    live = bool(choices.trials) and is_journal(choices.trials or "")
    choices = choices if live else with_files_in(place, choices)
    if kind == "tables" and not (choices.trials or choices.events):
        raise NeedsChoices(f"{place} has no trials.csv. Add it, or give the onsets with --trials or --events.")
    stimuli, contents = _stimuli(place, choices), read(source, choices)
    progress(0.8, "Finding the trials")
    events = read(choices.events, choices, events=True) if choices.events else None
    spiking = [contents, *(read(probe, choices) for probe in probes)]
    contents, events = aligned(spiking, [source, *probes], events, choices)
    if isinstance(place, Path):
        name = place.resolve().name if place.is_dir() else place.stem
    else:
        name = place.name or "recording"
    folder = place if kind == "tables" and not (probes or live) else None
    exported = exporting.exported_columns(folder, "conditions") if folder else None
    if live:
        recording = _intact(with_live_trials(contents, events, choices, name), choices.trials)
    else:
        recording = assemble(contents, events, stimuli, choices, name, folder, exported)
    if contents.clock != "invented" and (choices.events or contents.streams or (choices.trials and not folder)):
        recording = with_drift_remark(recording, contents)
    if any(probe.clock == "sorter" or probe.sorting for probe in spiking) or _only_numbered(kind, recording.units):
        recording = replace(recording, numbered_units=True)
    silent = contents.silent_units()
    empty = [unit for unit in recording.units if unit in silent]
    if empty and exported is None:
        recording = replace(recording, remarks=(*recording.remarks, f"These units have no spikes: {some(empty)}."))
    return _finished(recording, folder, choices)


def _only_numbered(kind: str, units: tuple[str, ...]) -> bool:
    """Whether the ids are no more than places in the file, or a variable's name. Typed ids and electrodes are more."""
    numbers = all(re.fullmatch(r"(unit|cell|cluster|spiketrain)?[ _#]*\d+", unit, re.IGNORECASE) for unit in units)
    return (kind in ("NWB", "NIX", "neo", *OWN_ARRAYS) and numbers) or (kind in OWN_ARRAYS and len(units) == 1)


def _stimuli(place: Any, choices: Choices) -> Stimuli | None:
    if not choices.stimuli:
        return None
    home = place if isinstance(place, Path) and place.is_dir() else None
    folder_features = find_features(home) if home and not choices.features else None
    in_order = folder_features is not None and folder_features.suffix in ARRAY_ENDINGS
    if home and in_order and not _own_stimuli(home, choices):
        raise InputError(
            f"{folder_features} follows the order of that folder's own stimuli. "
            "If it fits these too, give it as --features."
        )
    categories = exporting.exported_columns(Path(choices.stimuli), "categories") or ()
    return load_stimuli(choices.stimuli, choices.features or folder_features, categories=categories, home=home)


def _finished(recording: Recording, folder: Path | None, choices: Choices) -> Recording:
    features = choices.features or (folder and not choices.stimuli and find_features(folder))
    if features and OWN_FEATURES not in recording.stimuli.features:
        recording = replace(recording, stimuli=read_features(features, recording.stimuli))
    remarks = list(recording.remarks)
    if choices.stimuli and (place := Path(choices.stimuli)).is_dir() and find_table(place, "stimuli"):
        remarks += unlisted_files(recording.stimuli, place / "stimuli")
    if folder and not (folder / exporting.DETAILS).is_file():
        played = {trial.stimulus for trial in recording.trials}
        last = [*recording.units, *(name for name in recording.stimuli.ids[-2:] if name not in played)]
        if summaries := [name for name in last if _SUMMARY.fullmatch(name)]:
            remarks.append(f"{some(summaries)} was read as an id. If that row sums up the others, delete it.")
        for names in (recording.units, recording.stimuli.ids):
            spellings = Counter(name.casefold() for name in names)
            if twins := [name for name in names if spellings[name.casefold()] > 1]:
                remarks.append(f"These ids differ only in letter case, and were kept apart: {some(twins)}.")
    recording = replace(recording, remarks=tuple(remarks), excluded_units=excluded_units(recording.unit_labels))
    if folder:
        recording = exporting.with_table_details(recording, folder, _own_stimuli(folder, choices))
    exported = folder and (folder / exporting.DETAILS).is_file() and not (choices.features or choices.frame_rate)
    return recording if exported else with_frame_rate(recording, choices)


def _own_stimuli(folder: Path, choices: Choices) -> bool:
    """Whether the stimuli are the folder's own, and not another list."""
    places = (folder, folder / "stimuli", find_table(folder, "stimuli"))
    return not choices.stimuli or Path(choices.stimuli).resolve() in [place.resolve() for place in places if place]


def _intact(recording: Recording, file: object) -> Recording:
    if lost := {trial.stimulus for trial in recording.trials} - recording.stimuli.positions.keys():
        raise InputError(f"{file} is damaged: it has trials of {some(lost, 3)}, but not those stimuli. Use a backup.")
    return recording


def _as_stored(recording: Recording, choices: Choices) -> Recording:
    only(choices, (), f"{recording.name} already holds its trials and stimuli")
    if not choices.features:
        refuse(choices, ["frame_rate"], f"{recording.name} already holds its stimuli's frames")
        return recording
    return with_frame_rate(replace(recording, stimuli=read_features(choices.features, recording.stimuli)), choices)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
