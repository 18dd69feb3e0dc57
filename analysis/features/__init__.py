"""From stimuli to the rows of the model and their features."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, no_progress
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import FRAME_S, Stimuli
from . import images, movies, sounds
from .image_files import Frame
from .rows import Rows
from .threads import in_threads
from .timed import EARLIER as EARLIER
from .timed import traces_of

_BATCH = 64
_NEEDED = {
    "sound": (sounds.DESCRIPTORS, "ears"),
    "image": (images.DESCRIPTORS, "frame"),
    "movie": (movies.DESCRIPTORS, "film"),
}
"""The descriptors that will do, and one that release 0.1.0 lacked: without it, files at hand are described again."""


def describe(stimuli: Stimuli, progress: Progress = no_progress, like: Stimuli | None = None) -> Stimuli:
    """Read the stimuli's files, and compute all that an experiment needs of them.

    Parameters
    ----------
    stimuli : Stimuli
        They are not changed.
    progress : callable, optional
        Called with the share done, from 0 to 1, and a line of text.
    like : Stimuli, optional
        A described pool that these are to join. Images are then cut as its images were, if they lose nothing by it.

    Returns
    -------
    Stimuli
        The same stimuli with their `descriptors`, or the very object if it has them. An experiment describes its
        stimuli itself; do it beforehand to share the work between several experiments.
    """
    if stimuli.kind not in _NEEDED or not len(stimuli):
        return stimuli
    needed, newest = _NEEDED[stimuli.kind]
    described = all(name in stimuli.descriptors for name in needed)
    if lacking := [name for name, medium in zip(stimuli.ids, stimuli.media, strict=True) if medium is None]:
        if described:
            return stimuli
        raise InputError(f"These stimuli have no {stimuli.kind} file: {some(lacking)}. Give every stimulus its file.")
    if like is not None and like.frame_rate_hz and not stimuli.frame_rate_hz:
        stimuli = replace(stimuli, frame_rate_hz=like.frame_rate_hz)
    frame = images.frame_of(stimuli)
    if like is not None and (wanted := images.frame_of(like)) and wanted != frame and wanted.holds(_paths(stimuli)):
        frame = wanted
    elif described and newest in stimuli.descriptors:
        return stimuli
    frame = frame or (Frame.of(_paths(stimuli)) if stimuli.kind == "image" else None)
    stimuli = replace(stimuli, descriptors=_descriptors(stimuli, frame, progress))
    if not described and like is None:
        _check_told_apart(stimuli)
    return stimuli


def _descriptors(stimuli: Stimuli, frame: Frame | None, progress: Progress) -> dict[str, list[np.ndarray]]:
    def batch(first: int) -> dict[str, list[np.ndarray]]:
        paths = [Path(str(medium)) for medium in stimuli.media[first : first + size] if stimuli.kind != "sound"]
        if stimuli.kind == "movie":
            return movies.describe_movies(paths, stimuli.frame_rate_hz)
        if frame:
            return images.describe_images(paths, frame)
        with reading:  # two threads that read small files at once are slower than one
            read = [stimuli.sound(at) for at in range(first, min(first + size, len(stimuli)))]
        return sounds.describe_sounds(read)

    reading = Lock()
    size, each = (1, map) if stimuli.kind == "movie" else (_BATCH, in_threads)
    found: dict[str, list[np.ndarray]] = {}
    progress(0.0, text := f"Computing the features of {len(stimuli):,} {stimuli.kind}s")
    for done, described in enumerate(each(batch, range(0, len(stimuli), size)), 1):
        progress(min(done * size / len(stimuli), 1.0), text)
        for name, arrays in described.items():
            found.setdefault(name, []).extend(arrays)
    return found


def joined(pool: Stimuli, more: Stimuli) -> Stimuli:
    """A described pool followed by more stimuli. If those do not fit its frame, all its images are described anew."""
    more = describe(more, like=pool).with_feature_sets_of(pool)
    whole = pool.with_feature_sets_of(more).extended(more)
    if not len(more) or images.frame_of(more) == images.frame_of(pool) or None in whole.media:
        return whole
    return describe(replace(whole, descriptors={}))


def changing_s(stimuli: Stimuli) -> np.ndarray:
    """`durations_s`, or zeros if the sounds are steady, as tones and noises are. Up to 50 long ones are looked at."""
    lengths_s = durations_s(stimuli)
    if stimuli.kind != "sound":
        return lengths_s
    long = np.flatnonzero(lengths_s > 0.5 * lengths_s.max(initial=0))
    levels = describe(stimuli).descriptors.get("spectrogram", ())
    steady = [sounds.is_steady(levels[position]) for position in long[:: len(long) // 50 + 1]]
    return lengths_s * (sum(steady) < 0.9 * len(steady))


def durations_s(stimuli: Stimuli) -> np.ndarray:
    """(stimulus,) for sounds, movies and traces; empty for stimuli that do not run in time."""
    if traces := traces_of(stimuli):
        return (FRAME_S * np.max([list(map(len, arrays)) for arrays in traces.values()], axis=0)).round(9)
    if stimuli.kind not in ("sound", "movie"):
        return np.empty(0)
    return np.concatenate([np.empty(0), *describe(stimuli).descriptors["duration_s"]])


def rows_of(stimuli: Stimuli, segment_s: float) -> Rows:
    """The stimuli themselves or, with a `segment_s`, the whole segments of each: at least one."""
    if not segment_s:
        return Rows(stimuli.ids, np.arange(len(stimuli)), np.zeros(len(stimuli)), segmented=False)
    counts = np.maximum((durations_s(stimuli) / segment_s + 1e-6).astype(int), 1)
    stimulus = np.repeat(np.arange(len(stimuli)), counts)
    start_s = (np.arange(len(stimulus)) - (np.cumsum(counts) - counts)[stimulus]) * segment_s
    labels = {at: f"@{round(at, 6):g}" for at in np.unique(start_s).tolist()}
    ids = tuple(stimuli.ids[s] + labels[at] for s, at in zip(stimulus.tolist(), start_s.tolist(), strict=True))
    return Rows(ids, stimulus, start_s, segmented=True, segment_s=segment_s)


def _paths(stimuli: Stimuli) -> list[Path]:
    return [Path(str(path)) for path in stimuli.media]


def _check_told_apart(stimuli: Stimuli) -> None:
    """Refuse a pool in which most of the files that differ have the same features, and nothing else describes them."""
    if stimuli.parameters or stimuli.features:
        return
    seen = ("spectrogram", "ears") if stimuli.kind == "sound" else ("thumbnail", images.TO_SCALE, "film")
    columns = [stimuli.descriptors[name] for name in seen if name in stimuli.descriptors]
    alike: dict[bytes, list[int]] = {}
    for position, arrays in enumerate(zip(*columns, strict=True)):
        alike.setdefault(hashlib.sha1(b"".join(array.tobytes() for array in arrays)).digest(), []).append(position)
        if 2 * len(alike) > len(stimuli):
            return
    files = [{_digest(stimuli.media[position]): position for position in group} for group in alike.values()]
    if sum(map(len, files)) > max(2 * len(alike), 3):
        names = [stimuli.ids[position] for position in max(files, key=len).values()]
        raise InputError(
            f"These {stimuli.kind}s differ, but not in anything that the built-in features see: {some(names)}. "
            "Add a column for what varies to the stimulus table, or give your own features."
        )


def _digest(medium: Path | Sound | None) -> bytes:
    content = medium.samples.tobytes() if isinstance(medium, Sound) else Path(str(medium)).read_bytes()
    return hashlib.sha1(content).digest()
