"""Export to the table format."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..conditions import condition_levels
from ..errors import InputError, some
from ..files.saving import write_csv
from ..formats.arrays import read_npy
from ..formats.contents import STEP, look_up, positions_in
from ..importing.joining import on_one_clock
from ..importing.tabular.trials import ORIGINAL, RESERVED
from ..progress import Progress, no_progress, part
from ..recording import Recording
from ..tables.reading import find_table
from ..tables.values import is_total, name_key, tidied, whole_numbers
from ..trials import Spikes
from .details import (
    as_json,
    check_free,
    describe_export,
    new_folder,
    reading_details,
    restored,
    restored_stimuli,
    write_media,
)

DETAILS = "isoresponse.json"
_STIMULUS_COLUMNS = ("stimulus", "file", "group", "excluded")


def export_tables(recording: Recording, folder: Path | str, *, progress: Progress = no_progress) -> None:
    """Write a recording as a new folder in the table format, with its stimulus files."""
    folder = Path(folder)
    check_free(folder)
    _check_names(recording)
    recording = exportable(recording)
    stimuli, units, labels = recording.stimuli, recording.units, recording.unit_labels
    with new_folder(folder) as draft:
        files = write_media(stimuli, draft / "stimuli", part(progress, 0, 0.2))
        known = {"file": files} if files and all(files) else {}
        groups = {"group": stimuli.groups} if stimuli.groups else {}
        _write({"stimulus": stimuli.ids} | known | groups | dict(stimuli.parameters), draft / "stimuli.csv")
        columns = {
            name: [by_unit.get(unit, "") for unit in units]
            for name, by_unit in labels.items()
            if name_key(name) != "unit"
        }
        _write({"unit": units} | columns, draft / "units.csv")
        trials, recorded = trial_columns(recording)
        trials |= condition_columns(recording)
        if (spikes := recording.trials[0].spikes) is None:
            rows = {name: np.repeat(column, len(units)) for name, column in trials.items()}
            keys = {"unit": np.tile(np.array(units, object), len(recorded)), "stimulus": rows.pop("stimulus")}
            values = np.where(recorded, np.array([trial.values for trial in recording.trials], float), np.nan).ravel()
            numbers = np.repeat(np.arange(len(recorded)) + 1, len(units))
            _write(keys | {"trial": numbers, "value": values} | rows, draft / "responses.csv")
        else:
            _write(trials | {"trial": np.arange(len(recorded)) + 1}, draft / "trials.csv")
            _write_spikes(spikes, units, draft / "spikes.csv", part(progress, 0.2, 1))
            if not recorded.all():
                trial, unit = np.nonzero(~recorded)
                _write({"unit": np.array(units, object)[unit], "trial": trial + 1}, draft / "missing.csv")
        details, arrays = describe_export(recording, files, with_descriptors=not all(files))
        (draft / DETAILS).write_text(as_json(details), encoding="utf-8")
        for name, values in arrays.items():
            np.save(draft / f"{name}.npy", values)


def exportable(recording: Recording) -> Recording:
    """The recording on one clock, if it has anything to export."""
    if not recording.trials or not recording.units:
        raise InputError(f"{recording.name} has no trials or no units yet, so there is nothing to export.")
    return on_one_clock(recording)


def trial_columns(recording: Recording) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns of the table of trials, and (trial, unit) where a unit was recorded."""
    trials = recording.trials
    columns = {"stimulus": np.array([trial.stimulus for trial in trials], object)}
    optional = {
        "duration_s": np.array([trial.duration_s or np.nan for trial in trials], float),
        "random": np.array([trial.random for trial in trials], int),
        "excluded": np.isin(np.arange(len(trials)), list(recording.excluded_trials)).astype(int),
    }
    if trials[0].spikes is not None or any(trial.onset_s for trial in trials):
        columns["onset_s"] = np.array([trial.onset_s for trial in trials], float)
    if trials[0].spikes is not None:
        start_s, stop_s = np.array([trial.observed_s for trial in trials], float).T
        columns |= {"observed_start_s": start_s, "observed_stop_s": stop_s}
        if any(trial.original_onset_s is not None for trial in trials):
            originals_s = np.array([trial.original_onset_s for trial in trials], float)
            columns[ORIGINAL] = np.where(np.isnan(originals_s), columns["onset_s"], originals_s)
    everyone = np.ones(len(recording.units), bool)
    recorded = np.array([everyone if trial.recorded is None else trial.recorded for trial in trials])
    return columns | {name: column for name, column in optional.items() if (column > 0).any()}, recorded


def condition_columns(recording: Recording) -> dict[str, np.ndarray]:
    """Each condition's level in each trial, or nothing where it is not known."""
    levels = [trial.conditions for trial in recording.trials]
    return {name: np.array([given.get(name, "") for given in levels], object) for name in condition_levels(levels)}


def with_table_details(recording: Recording, folder: Path, own_stimuli: bool) -> Recording:
    """A recording read from tables, with what an export kept beside them. Edits to the tables win."""
    path = folder / DETAILS
    if not path.is_file():
        return recording
    with reading_details(path.read_bytes(), path) as details:
        stimuli = recording.stimuli
        if own_stimuli and (table := find_table(folder, "stimuli")):
            if list(stimuli.ids) == details["stimuli"]:
                stimuli = restored_stimuli(
                    stimuli, details, folder / "stimuli", lambda key: read_npy(folder / f"{key}.npy")
                )
            elif details["arrays"]:
                raise InputError(
                    f"{table} no longer lists the stimuli whose features were exported. "
                    f"Undo the edit, or delete {DETAILS}."
                )
        units = tuple(details["units"])
        if units != recording.units and sorted(units) == sorted(recording.units):
            recording = _reordered(recording, units)
        return restored(replace(recording, stimuli=stimuli), details)


def exported_columns(folder: Path, role: str) -> list[str] | None:
    """The columns that are "categories" or "conditions", whatever they look like. None if the folder is no export."""
    if not (path := folder / DETAILS).is_file():
        return None
    with reading_details(path.read_bytes(), path) as details:
        return [str(name) for name in details.get(role, ())]


def _reordered(recording: Recording, units: tuple[str, ...]) -> Recording:
    places, spikes = positions_in(units, recording.units), recording.trials[0].spikes
    spikes = spikes and Spikes(spikes.times_s, look_up(places, spikes.unit))
    return replace(recording, units=units, trials=[trial.over(units, places, spikes) for trial in recording.trials])


def _check_names(recording: Recording) -> None:
    """Refuse what a table cannot keep, rather than write one that loads as something else."""
    if odd := [
        repr(n) for n in (*recording.units, *recording.stimuli.ids) if not n or tidied(n) != n or {*n} & {*"\r\n\0"}
    ]:
        raise InputError(f"A table cannot keep the ids {some(odd)} exactly as they are. Export to a .nwb file instead.")
    odd = [unit for unit, plain in zip(recording.units, whole_numbers(recording.units), strict=True) if unit != plain]
    if odd := odd + [name for name in (*recording.units, *recording.stimuli.ids) if is_total(name)]:
        raise InputError(f"A table would not read the ids {some(odd)} back as they are. Export to a .nwb file instead.")
    conditions = list(condition_levels(trial.conditions for trial in recording.trials))
    keys = Counter(map(name_key, (*conditions, *RESERVED, "unit", "value", "")))
    clash = [name for name in conditions if keys[name_key(name)] > 1 or tidied(name) != name]
    clash += [name for name in recording.stimuli.parameters if name_key(name) in _STIMULUS_COLUMNS]
    if clash:
        raise InputError(f"The table format reserves the column names {some(clash)}. Export to a .nwb file instead.")


def _write(columns: dict[str, Any], path: Path) -> None:
    import pandas as pd

    write_csv(
        pd.DataFrame(
            {name: np.asarray(c, object) if isinstance(c, list | tuple) else c for name, c in columns.items()}
        ),
        path,
    )


def _write_spikes(spikes: Spikes, units: tuple[str, ...], path: Path, progress: Progress) -> None:
    """Each id is quoted and guarded once, by `write_csv`, which would be too slow for each of millions of rows."""
    _write({"unit": units, "time_s": [""] * len(units)}, path)
    header, *starts = path.read_text(encoding="utf-8").split("\n")
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header + "\n")
        for first in range(0, len(spikes.unit), STEP):
            progress(first / len(spikes.unit), "Writing the spikes")
            rows = zip(
                spikes.unit[first : first + STEP].tolist(), spikes.times_s[first : first + STEP].tolist(), strict=True
            )
            file.write("".join([f"{starts[unit]}{time_s!r}\n" for unit, time_s in rows]))
