"""What both kinds of export keep beside their tables: settings, exclusions, stimulus files and feature arrays."""

from __future__ import annotations

import json
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..conditions import condition_levels
from ..errors import InputError
from ..files.names import distinct_file_names
from ..files.saving import drafting
from ..formats.arrays import damaged
from ..iso_plans import plans_from_json, plans_to_json
from ..progress import Progress
from ..recording import Recording
from ..sounds import Sound
from ..stimuli import Stimuli

VERSION = 1


def check_free(path: Path) -> None:
    """Refuse to write over anything but an empty folder."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{path} already exists, and an export overwrites nothing. Choose another name.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path` once the block has succeeded, unless it stays empty."""
    path = path.resolve()
    with drafting(path) as draft:
        draft.mkdir()
        try:
            yield draft
            if path.is_dir():
                for item in list(draft.iterdir()):
                    item.rename(path / item.name)
            elif any(draft.iterdir()):
                draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_media(stimuli: Stimuli, folder: Path, progress: Progress) -> list[str | None]:
    """Put each stimulus's file in a folder, under a name that every system allows. None where there is no file."""
    stems = distinct_file_names(stimuli.ids)
    names: list[str | None] = []
    for stem, medium in zip(stems, stimuli.media, strict=False):
        progress(len(names) / len(stems), "Copying the stimuli")
        names.append(name := medium and stem + (medium.suffix if isinstance(medium, Path) else ".wav"))
        if name:
            folder.mkdir(exist_ok=True)
            if isinstance(medium, Sound):
                import soundfile

                subtype = "DOUBLE" if medium.samples.dtype == np.float64 else "FLOAT"
                soundfile.write(folder / name, medium.samples, medium.rate_hz, subtype)
            elif medium:
                shutil.copyfile(medium, folder / name)
    return names


def describe_export(
    recording: Recording, files: list[str | None], with_descriptors: bool
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The details as JSON values, and the arrays that they name."""
    stimuli, arrays, sets = recording.stimuli, {}, []
    for role in ("features", "descriptors") if with_descriptors else ("features",):
        for name, column in getattr(stimuli, role).items():
            key = f"{role}_{len(sets) + 1}"
            arrays[key] = np.concatenate([np.ravel(array) for array in column])
            sets.append({"role": role, "name": name, "array": key, "shapes": [np.shape(array) for array in column]})
    details = {
        "version": VERSION,
        "name": recording.name,
        "simulated": recording.simulated,
        "settings": dict(recording.settings),
        "units": recording.units,
        "excluded_units": sorted(recording.excluded_units),
        "remarks": recording.remarks,
        "log": [entry._asdict() for entry in recording.log],
        "tests": plans_to_json(recording.tests),
        "stimuli": stimuli.ids,
        "kind": stimuli.kind,
        "files": files,
        "categories": [name for name, column in stimuli.parameters.items() if column.dtype.kind != "f"],
        "conditions": list(condition_levels(trial.conditions for trial in recording.trials)),
        "numbered_units": recording.numbered_units,
        "arrays": sets,
        **stimuli.extras(),
    }
    return details, arrays


def as_json(details: dict[str, Any]) -> str:
    return json.dumps(details, ensure_ascii=False, default=lambda value: value.tolist())


@contextmanager
def reading_details(text: str | bytes, path: Path) -> Iterator[dict[str, Any]]:
    """Yield the details. Whatever turns out to be wrong with them is reported as damage to `path`."""
    try:
        details = json.loads(text)
        if details["version"] > VERSION:
            raise InputError(f"{path} was written by a newer isoresponse. Update to open it.")
        yield details
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError, OSError) as error:
        raise damaged(path, f"its details cannot be read ({type(error).__name__}: {error})") from error


def restored(recording: Recording, details: dict[str, Any]) -> Recording:
    """A recording with the name, settings, exclusions, log and tests that were exported."""
    from ..journal import LogEntry

    return replace(
        recording,
        name=str(details["name"]),
        simulated=bool(details.get("simulated")),
        numbered_units=bool(details.get("numbered_units")),
        settings={name: tuple(v) if isinstance(v, list) else v for name, v in details["settings"].items()},
        excluded_units=frozenset(details["excluded_units"]) & frozenset(recording.units) | recording.excluded_units,
        remarks=tuple(dict.fromkeys((*map(str, details["remarks"]), *recording.remarks))),
        log=tuple(LogEntry(**entry) for entry in details["log"]),
        tests=plans_from_json(details.get("tests", ())),
    )


def restored_stimuli(
    stimuli: Stimuli, details: dict[str, Any], folder: Path, array: Callable[[str], np.ndarray]
) -> Stimuli:
    """Stimuli with the feature arrays that were exported and, if they have none yet, their files in `folder`."""
    found: dict[str, dict[str, Any]] = {"features": {}, "descriptors": {}}
    for entry in details["arrays"]:
        ends = np.cumsum([math.prod(shape) for shape in entry["shapes"]])
        pieces = np.split(np.array(array(Path(entry["array"]).name)), ends[:-1])
        found[entry["role"]][entry["name"]] = [
            p.reshape(shape) for p, shape in zip(pieces, entry["shapes"], strict=True)
        ]
    if not stimuli.media and details["kind"] in ("sound", "image", "movie"):
        paths = [name and folder.absolute() / Path(name).name for name in details["files"]]
        media = tuple(path if path and path.is_file() else None for path in paths)
        stimuli = replace(stimuli, kind=details["kind"], media=media)
    stimuli = replace(stimuli, features=found["features"] | dict(stimuli.features), descriptors=found["descriptors"])
    return stimuli.with_extras(details)
