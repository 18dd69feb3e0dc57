"""Export to NWB: standard units and trials for any reader, and the details that make it load back the same."""

from __future__ import annotations

import re
import uuid
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import optional_import
from ..files.saving import atomic
from ..formats.arrays import open_hdf5, values_of
from ..formats.contents import STEP, count_each, told_apart, touching_joined
from ..formats.nwb import columns_of, ragged
from ..importing.schedule import Schedule
from ..importing.tabular.columns import trial_details
from ..importing.tabular.trials import ORIGINAL
from ..progress import Progress, no_progress, part
from ..recording import Recording
from ..stimuli import Stimuli
from ..trials import Spikes, Trial
from . import details as kept
from .subject import Subject
from .tables import condition_columns, exportable, trial_columns

_DETAILS = "isoresponse"
_MEANINGS = {
    "start_time": "The stimulus's onset, in seconds.",
    "stop_time": "The stimulus's end or, where that is unknown, the end of what was observed before the next onset.",
    "stimulus": "The id of the stimulus that was played.",
    "duration_s": "The stimulus's duration, in seconds; NaN where unknown.",
    "observed_start_s": "The start of the span in which spikes were kept, in seconds from onset.",
    "observed_stop_s": "The end of the span in which spikes were kept, in seconds from onset.",
    "onset_s": "The stimulus's onset, in seconds.",
    "original_onset_s": "The onset as it was recorded, before the trials were moved apart on one clock, in seconds.",
    "random": "True where the stimulus was a random choice, not a guided one.",
    "excluded": "True where the user left the trial out of the analysis.",
    "recorded": "For each row of the units table, whether that unit was recorded.",
    "response": "For each row of the units table, its count or amplitude. The trial's times only give its order.",
    "unit_name": "The unit's id.",
    "spike_times": "The unit's spike times, in seconds.",
    "obs_intervals": "The spans in which the unit was observed, in seconds.",
}


def export_nwb(
    recording: Recording,
    path: Path | str,
    *,
    overwrite: bool = False,
    subject: Subject | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write a recording as an NWB file. Its stimulus files go in a new folder beside it, ``NAME_stimuli``."""
    path, pynwb = Path(path), optional_import("pynwb", "nwb", "Writing NWB")
    if not overwrite:
        kept.check_free(path)
    folders = (path.with_name(f"{path.stem}_stimuli{f'_{number}' * (number > 1)}") for number in count(1))
    beside = next(folder for folder in folders if not folder.exists())
    recording = exportable(recording)
    started = datetime.fromtimestamp(recording.log[0].time, UTC) if recording.log else None
    file = pynwb.NWBFile(
        f"{recording.name}, exported by isoresponse." + ("" if started else " The start time is that of the export."),
        str(uuid.uuid4()),
        started or datetime.now(UTC),
        experiment_description=f"Responses of {len(recording.units)} units to {len(recording.stimuli)} stimuli.",
        keywords=["sensory electrophysiology", *["simulated"] * recording.simulated],
    )
    if subject:
        file.subject = pynwb.file.Subject(
            subject_id=subject.id,
            species=subject.species,
            sex=subject.sex,
            age=subject.age,
            description="The animal that was recorded.",
        )
    columns, recorded = trial_columns(recording)
    units = _unit_columns(recording, columns, recorded)
    if spikes := recording.trials[0].spikes:
        file.units = _table(pynwb, partial(pynwb.misc.Units, resolution=_resolution_s(spikes)), "units", units)
    else:  # NWB's own table is for spike times
        file.add_analysis(_table(pynwb, pynwb.core.DynamicTable, "units", units))
    file.trials = _table(pynwb, pynwb.epoch.TimeIntervals, "trials", _trial_columns(recording, columns, recorded))
    stimuli = recording.stimuli
    with atomic(path) as draft, kept.new_folder(beside) as folder:
        details, arrays = kept.describe_export(
            recording, kept.write_media(stimuli, folder, part(progress, 0, 0.5)), True
        )
        details |= {
            "folder": beside.name,
            "groups": stimuli.groups,
            "levels": condition_columns(recording),
            "parameters": dict(stimuli.parameters),
            "labels": {name: dict(by_unit) for name, by_unit in recording.unit_labels.items()},
        }
        file.add_scratch(kept.as_json(details), name=_DETAILS, description="Stimuli, settings and notes, as JSON.")
        for name, values in arrays.items():
            file.add_scratch(values, name=name, description=f"Arrays for the stimuli, laid out as {_DETAILS} says.")
        progress(0.5, "Writing the NWB file")
        with pynwb.NWBHDF5IO(draft, "w") as writer:
            writer.write(file)


def read_nwb_export(path: Path) -> Recording | None:
    """The recording in an NWB file that `export_nwb` wrote; None for any other."""
    with open_hdf5(path) as file:
        try:
            text = file[f"scratch/{_DETAILS}"][()]
        except (KeyError, OSError, RuntimeError):
            return None
        with kept.reading_details(text, path) as details:
            parameters = {
                name: np.array(values, str if name in details["categories"] else float)
                for name, values in details["parameters"].items()
            }
            plain = Stimuli(tuple(details["stimuli"]), parameters=parameters, groups=tuple(details["groups"]))
            folder = path.with_name(Path(details["folder"]).name)
            stimuli = kept.restored_stimuli(plain, details, folder, lambda key: values_of(file["scratch"][key]))
            units, table = tuple(details["units"]), file["intervals/trials"]
            columns = columns_of(table, path) | {"stimulus": table["stimulus"].asstr()[()]}
            trials = _trials(file, units, columns, details.get("levels", {}), path)
            excluded = frozenset(np.flatnonzero(columns.get("excluded", ())).tolist())
            return kept.restored(
                Recording(stimuli, units, trials, unit_labels=details["labels"], excluded_trials=excluded), details
            )


def _trials(
    file: Any, units: tuple[str, ...], columns: dict[str, np.ndarray], levels: dict[str, list[str]], path: Path
) -> list[Trial]:
    table = file["intervals/trials"]
    recorded = values_of(table["recorded"]) if "recorded" in table else None
    random = columns["random"] > 0 if "random" in columns else None
    ids, known = columns["stimulus"], {name: columns.get(name) for name in ("duration_s", ORIGINAL)}
    texts = {name: np.array(column, object) for name, column in levels.items()}
    known |= trial_details(texts, ids, str, [], conditions=texts)
    schedule = Schedule.of(ids, columns["start_time"], random=random, recorded=recorded, **known)
    if "response" in table:
        schedule.onset_s[:] = columns.get("onset_s", 0)
        return schedule.trials(units, values_of(table["response"]))
    schedule.observed_s[:] = np.c_[columns["observed_start_s"], columns["observed_stop_s"]]
    return schedule.trials(units, Spikes.of_trains(ragged(file["units"], "spike_times", path)))


def _unit_columns(recording: Recording, trials: dict[str, np.ndarray], recorded: np.ndarray) -> dict[str, Any]:
    units, spikes = recording.units, recording.trials[0].spikes
    columns: dict[str, Any] = {"unit_name": np.array(units, object)}
    if spikes is not None:
        order = np.argsort(spikes.unit.astype(np.min_scalar_type(len(units))), kind="stable")
        columns["spike_times"] = (spikes.times_s[order], count_each(spikes.unit, len(units)).cumsum())
        spans_s = trials["onset_s"][:, None] + np.c_[trials["observed_start_s"], trials["observed_stop_s"]]
        keys = [bits.tobytes() for bits in np.packbits(recorded, 0).T]
        shared = {key: place for place, key in enumerate(keys)}
        found = {key: _observed(spans_s, trials["onset_s"], recorded[:, place]) for key, place in shared.items()}
        seen = [found[key] for key in keys]
        columns["obs_intervals"] = (np.concatenate(seen), np.cumsum([len(intervals) for intervals in seen]))
    labels = {
        name: np.array([by_unit.get(u, "") for u in units], object) for name, by_unit in recording.unit_labels.items()
    }
    return columns | _named(labels)


def _resolution_s(spikes: Spikes) -> float:
    """The least time between two spikes, which stands in for the clock's step. At most a millisecond."""
    steps_s = np.diff(spikes.times_s[:STEP]).round(9)
    return float(steps_s[steps_s > 0].min(initial=0.001))


def _observed(spans_s: np.ndarray, onsets_s: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """One unit's observation intervals. They stop short of each trial in which it was not recorded."""
    missed = np.sort(onsets_s[~recorded])
    spans_s, onsets_s = spans_s[recorded], onsets_s[recorded]
    following = missed.searchsorted(onsets_s)
    starts_s = np.where(np.r_[-np.inf, missed][following] >= spans_s[:, 0], onsets_s, spans_s[:, 0])
    stops_s = np.minimum(spans_s[:, 1], np.r_[missed, np.inf][following])
    return touching_joined(np.c_[starts_s, stops_s]) if len(onsets_s) else spans_s


def _trial_columns(recording: Recording, columns: dict[str, np.ndarray], recorded: np.ndarray) -> dict[str, Any]:
    stimuli = recording.stimuli
    columns = {name: column > 0 if name in ("random", "excluded") else column for name, column in columns.items()}
    onsets_s = columns.pop("onset_s") if recording.response_kind == "spikes" else np.arange(len(recorded), dtype=float)
    lengths_s = np.minimum(columns.get("observed_stop_s", 1.0), np.diff(onsets_s, append=np.inf))
    if "duration_s" in columns:
        lengths_s = np.where(columns["duration_s"] > 0, columns["duration_s"], lengths_s)
    if recording.trials[0].spikes is None:
        columns["response"] = np.where(recorded, np.array([trial.values for trial in recording.trials], float), np.nan)
    elif not recorded.all():
        columns["recorded"] = recorded
    rows = [stimuli.index(name) for name in columns["stimulus"]]
    parameters = {n: c[rows] if c.dtype.kind == "f" else c[rows].astype(object) for n, c in stimuli.parameters.items()}
    return (
        {"start_time": onsets_s, "stop_time": onsets_s + lengths_s}
        | columns
        | _named(parameters, condition_columns(recording))
    )


def _named(*tables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The user's columns, under names that NWB allows and does not use itself."""
    taken = re.compile(
        rf"{'|'.join(_MEANINGS)}|id|name|description|columns|colnames|tags|timeseries|fields|children|parent|resolution|electrode.*|waveform.*|.*_index|"
    )
    names = (re.sub(r"\W", "_", name) for table in tables for name in table)
    columns = [column for table in tables for column in table.values()]
    return dict(zip(told_apart(f"{n}_" if taken.fullmatch(n) else n for n in names), columns, strict=True))


def _table(pynwb: Any, kind: Any, name: str, columns: dict[str, Any]) -> Any:
    """A whole table at once, since pynwb takes milliseconds for each row that is added."""
    built = []
    for key, column in columns.items():
        values, ends = column if isinstance(column, tuple) else (column, None)
        values = values.tolist() if values.dtype == object else values
        built.append(data := pynwb.core.VectorData(name=key, description=_MEANINGS.get(key, key), data=values))
        if ends is not None:
            built.append(pynwb.core.VectorIndex(name=f"{key}_index", data=ends.astype(np.uint64), target=data))
    return kind(name=name, description=f"The {name} of the recording.", id=np.arange(len(built[0])), columns=built)
