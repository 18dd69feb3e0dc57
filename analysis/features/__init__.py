"""From stimuli to the rows of the model and their features."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, no_progress
from ...acquisition.stimuli import Stimuli
from . import images, sounds
from .given import EARLIER as EARLIER
from .rows import Rows

_BATCH = 64


def describe(stimuli: Stimuli, progress: Progress = no_progress) -> Stimuli:
    """Read the stimuli's files, and compute all that an experiment needs of them.

    Parameters
    ----------
    stimuli : Stimuli
        They are not changed.
    progress : callable, optional
        Called with the share done, from 0 to 1, and a line of text.

    Returns
    -------
    Stimuli
        The same stimuli with their `descriptors`, or the very object if it has them. An experiment describes its
        stimuli itself; do it beforehand to share the work between several experiments.
    """
    needed = {"sound": sounds.DESCRIPTORS, "image": images.DESCRIPTORS}.get(stimuli.kind, ())
    if all(name in stimuli.descriptors for name in needed):
        return stimuli
    if lacking := [name for name, medium in zip(stimuli.ids, stimuli.media, strict=True) if medium is None]:
        raise InputError(f"These stimuli have no {stimuli.kind} file: {some(lacking)}. Give every stimulus its file.")
    found: dict[str, list[np.ndarray]] = {name: [] for name in needed}
    for first in range(0, len(stimuli), _BATCH):
        progress(first / len(stimuli), f"Computing the features of {len(stimuli):,} {stimuli.kind}s")
        if stimuli.kind == "sound":
            batch = sounds.describe_sounds([stimuli.sound(i) for i in range(first, min(first + _BATCH, len(stimuli)))])
        else:
            batch = images.describe_images([Path(str(path)) for path in stimuli.media[first : first + _BATCH]])
        for name, arrays in batch.items():
            found[name] += arrays
    return replace(stimuli, descriptors={**stimuli.descriptors, **found})


def durations_s(stimuli: Stimuli) -> np.ndarray:
    """(stimulus,) for sounds; empty for other stimuli."""
    if stimuli.kind != "sound":
        return np.empty(0)
    return np.concatenate([np.empty(0), *describe(stimuli).descriptors["duration_s"]])


def rows_of(stimuli: Stimuli, segment_s: float) -> Rows:
    """The stimuli themselves or, with a `segment_s`, the whole segments of each sound: at least one."""
    if not segment_s:
        return Rows(stimuli.ids, np.arange(len(stimuli)), np.zeros(len(stimuli)), segmented=False)
    counts = np.maximum((durations_s(stimuli) / segment_s + 1e-6).astype(int), 1)
    stimulus = np.repeat(np.arange(len(stimuli)), counts)
    start_s = (np.arange(len(stimulus)) - (np.cumsum(counts) - counts)[stimulus]) * segment_s
    labels = {at: f"@{round(at, 6):g}" for at in np.unique(start_s).tolist()}
    ids = tuple(stimuli.ids[s] + labels[at] for s, at in zip(stimulus.tolist(), start_s.tolist(), strict=True))
    return Rows(ids, stimulus, start_s, segmented=True, segment_s=segment_s)
