"""Which folder each recording's results go in, so that a batch can grow and never replaces another recording's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...acquisition.errors import InputError, some
from ...acquisition.files.names import distinct_file_names
from ...acquisition.files.result_folder import ResultFolder
from .summaries import SUMMARY_FILES, summary_folder
from .tasks import Task, recorded_in

_KINDS = Task.__subclasses__()


def holds_batch(folder: Path) -> bool:
    """Whether a folder has the results of several recordings, each in a folder of its own."""
    return any(summary_folder(kind, folder).names() for kind in _KINDS)


def results_in(folder: Path) -> dict[str, Path]:
    """For each folder of results in a folder, the recording that they are of."""
    inside = sorted(path for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []
    found = ((path.name, recorded_in(ResultFolder(path, kind.owner))) for path in inside for kind in _KINDS)
    return {name: made_of[0] for name, made_of in found if made_of}


def folder_names(task: Task, paths: Sequence[Path], folder: Path) -> list[str]:
    """A name for each recording's folder: the one that it has already, or else one that is free."""
    recordings, held = [task.recording_of(path) for path in paths], results_in(folder)
    alone = [made_of[0] for kind in _KINDS if (made_of := recorded_in(ResultFolder(folder, kind.owner)))]
    if alone and not set(alone) <= set(recordings):
        raise InputError(
            f"{folder} holds the results of {alone[0]}. Give that recording too, or choose another folder."
        )
    wanted, given = _names(paths), set(recordings)
    others = {name.casefold(): recording for name, recording in held.items() if recording not in given}
    named = {recording: name for name, recording in held.items()}
    names = [named.pop(recording, None) for recording in recordings]
    new = [name for name, had in zip(wanted, names, strict=True) if had is None]
    if clashes := [name for name in new if name.casefold() in others]:
        raise InputError(
            f"{folder} holds the results of other recordings under the names {some(clashes, 4)}, such as "
            f"{others[clashes[0].casefold()]}. Nothing was overwritten. Give those too, or choose another folder. "
            "If the recordings were only moved, delete their old results."
        )
    free = iter(distinct_file_names(new, (*SUMMARY_FILES, *held)))
    return [name or next(free) for name in names]


def make_room(task: Task, paths: Sequence[Path], names: Sequence[str], folder: Path) -> None:
    """Move the results of one recording, which a first call wrote in the folder itself, into their own folder."""
    for kind in _KINDS:
        if made_of := recorded_in(results := ResultFolder(folder, kind.owner)):
            results.move_to(folder / names[[task.recording_of(path) for path in paths].index(made_of[0])])


def _names(paths: Sequence[Path]) -> list[str]:
    """Each recording's name, with as many of the folders above it as it takes to tell it from the others."""
    names = [path.stem if path.is_file() else path.name for path in paths]
    for level in range(3):
        counts = Counter(name.casefold() for name in names)
        names = [
            f"{path.parents[level].name}-{name}" if counts[name.casefold()] > 1 and level < len(path.parents) else name
            for name, path in zip(names, paths, strict=True)
        ]
    return distinct_file_names(names, SUMMARY_FILES)
