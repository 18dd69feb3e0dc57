"""What a loop computes once for all its workers, and leaves in its private folder."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import fields, replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...acquisition import InputError, Recording, Stimuli
from ..mapped_files import Draft, read_mapped, write_mapped

if TYPE_CHECKING:
    from ...analysis.model.stimulus_basis import StimulusBasis


def share_recording(folder: Path, recording: Recording) -> Recording:
    """Leave a recording for `shared_recording`, and return that, so that the caller's copy can go."""
    try:
        write_mapped(folder / "stimuli", bare := replace(recording.stimuli, descriptors={}))
        with closing(Draft(folder / "descriptors")) as draft:
            draft.finish({name: _packed(arrays, draft) for name, arrays in recording.stimuli.descriptors.items()})
        write_mapped(folder / "recording", replace(recording, stimuli=Stimuli(())))
    except OSError as error:
        raise InputError(
            f"The temporary folder {folder.parent} cannot hold a working copy of the recording ({error.strerror}). "
            "Free some space there, or set the environment variable TMPDIR to another folder."
        ) from error
    return shared_recording(folder, bare)


def shared_recording(folder: Path, bare: Stimuli | None = None) -> Recording:
    """`bare` are its stimuli without their descriptors, if they are at hand."""
    return replace(read_mapped(folder / "recording"), stimuli=_shared_stimuli(folder, bare))


def share_basis(folder: Path, basis: StimulusBasis, features_version: int) -> None:
    """Leave a basis, with its maps, for `take_basis` in place of any earlier. If that fails, each makes its own."""
    from ...analysis.features.room import room_from

    if basis.stimuli.space:
        return
    for earlier in folder.glob("basis-*"):
        with suppress(OSError):
            earlier.unlink()
    _ = basis.features  # first, or the cues that their fit samples would take up room in the file
    with suppress(OSError), closing(Draft(file := _basis_file(folder, basis, features_version))) as draft:
        with room_from(draft.empty):
            _ = basis.feature_maps, basis.spaces
        draft.finish(basis.parts())
        basis.use_parts(read_mapped(file))


def take_basis(folder: Path, basis: StimulusBasis, features_version: int) -> None:
    """Give a basis that has not made its maps the loop's, if that has the same stimuli, features and bins."""
    if not basis.stimuli.space and "feature_maps" not in basis.parts():
        with suppress(OSError):
            basis.use_parts(read_mapped(_basis_file(folder, basis, features_version)))


class _SharedStimuli(Stimuli):
    """Sent to another process as the name of their folder. Any that are made from them are sent whole."""

    def __reduce__(self) -> tuple[Any, ...]:
        if folder := vars(self).get("folder"):
            return _shared_stimuli, (folder,)
        return Stimuli, tuple(getattr(self, field.name) for field in fields(self))


def _shared_stimuli(folder: Path, bare: Stimuli | None = None) -> Stimuli:
    descriptors = {name: _unpacked(*parts) for name, parts in read_mapped(folder / "descriptors").items()}
    stimuli = object.__new__(_SharedStimuli)
    vars(stimuli).update(vars(bare or read_mapped(folder / "stimuli")), descriptors=descriptors, folder=folder)
    return stimuli


def _packed(arrays: Sequence[np.ndarray], draft: Draft) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    values = draft.empty((sum(array.size for array in arrays),), np.result_type(*{array.dtype for array in arrays}))
    return np.concatenate(arrays, axis=None, out=values), [array.shape for array in arrays]


def _unpacked(values: np.ndarray, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    edges = np.cumsum([0, *map(prod, shapes)]).tolist()
    return [values[start:stop].reshape(shape) for start, stop, shape in zip(edges, edges[1:], shapes, strict=False)]


def _basis_file(folder: Path, basis: StimulusBasis, features_version: int) -> Path:
    edges_s = None if basis.bin_edges_s is None else basis.bin_edges_s.tolist()
    facts = features_version, len(basis.stimuli), basis.fitted, float(basis.rows.segment_s), edges_s
    return folder / f"basis-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"
