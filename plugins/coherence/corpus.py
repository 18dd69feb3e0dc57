"""Excerpts spread evenly over a collection of sounds, as spectrograms. Only the excerpts are ever read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.stimuli import FRAME_S
from ..audio import SYNTHESISED, Audio, Sounds, measure_levels, open_all, open_audio
from .settings import PATCH_FRAMES, Settings

EXCERPT_PATCHES = 1000
"""Twice the longest coherence interval."""
_EXCERPT_FRAMES = EXCERPT_PATCHES + PATCH_FRAMES - 1
_SHORTEST_FRAMES = PATCH_FRAMES + 10
_LEAD_IN_FRAMES = 60
_HELD_OUT_EVERY = 5
_Place = tuple[Audio, int]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Spectrograms (frame, channel) of unbroken excerpts. Each has unit RMS, so that loud files do not dominate."""

    training: list[np.ndarray]
    held_out: list[np.ndarray]
    """Empty if there was too little sound to set any aside."""
    remarks: tuple[str, ...] = ()


def read_corpus(
    sounds: Sounds, settings: Settings, held_out: Sounds | None = None, progress: Progress = no_progress
) -> Corpus:
    """Read up to `settings.patches` patches for training, and as many for testing.

    Without `held_out`, every fifth file is set aside; of fewer than five files, every fifth excerpt.
    """
    notes: dict[str, dict[str, None]] = {}
    training = _open(sounds, settings, notes, part(progress, 0, 0.1))
    if held_out is None:
        training, testing = _split(training)
    else:
        testing = _open(held_out, settings, notes, part(progress, 0.1, 0.2))
        if shared := _sources(training) & _sources(testing):
            raise InputError(f"{len(shared)} of the held-out sounds are also training sounds. Keep the two apart.")
    excerpts = _read(training, settings, notes, part(progress, 0.2, 0.6))
    if not excerpts:
        raise InputError(f"There is only silence to learn from in {some(notes['silent'], 4)}. Check the recordings.")
    others = _read(testing, settings, notes, part(progress, 0.6, 1))
    wording = {
        "synthesised": "Synthesised speech, not recordings",
        "short": f"Left out, as shorter than {_SHORTEST_FRAMES * FRAME_S:g} s",
        "silent": "Silent stretches were left out of",
        "clipped": "Clipped, and used as they are",
        "narrow": f"Sampled too slowly to hold anything near {settings.high_hz:g} Hz",
    }
    return Corpus(excerpts, others, tuple(f"{wording[kind]}: {some(names, 2)}." for kind, names in notes.items()))


def _open(sounds: Sounds, settings: Settings, notes: dict, progress: Progress) -> list[list[_Place]]:
    """For each usable file, where its excerpts start, in frames."""
    files = []
    for audio in open_all(sounds, settings.rate_hz, progress):
        starts = range(0, int(audio.duration_s / FRAME_S + 1e-6) - _SHORTEST_FRAMES + 1, _EXCERPT_FRAMES)
        if audio.name.startswith(SYNTHESISED):
            notes.setdefault("synthesised", {})[audio.name] = None
        if starts:
            files.append([(audio, start) for start in starts])
        if not starts or audio.source_rate_hz < 2 * settings.high_hz:
            notes.setdefault("narrow" if starts else "short", {})[audio.name] = None
    if not files:
        raise InputError(
            f"No sound lasts {_SHORTEST_FRAMES * FRAME_S:g} s or more, and a filter alone covers "
            f"{PATCH_FRAMES * FRAME_S:g} s. Use longer sounds, such as speech or song."
        )
    return files


def _sources(files: list[list[_Place]]) -> set[object]:
    sources = (file[0][0].source for file in files)
    return {source.resolve() if isinstance(source, Path) else source for source in sources}


def _split(files: list[list[_Place]]) -> tuple[list[list[_Place]], list[list[_Place]]]:
    by_file = len(files) >= _HELD_OUT_EVERY
    training = list(files) if by_file else [[place] for file in files for place in file]
    aside = slice(_HELD_OUT_EVERY - 1, None, _HELD_OUT_EVERY)
    testing = training[aside]
    del training[aside]
    return training, testing


def _read(files: list[list[_Place]], settings: Settings, notes: dict, progress: Progress) -> list[np.ndarray]:
    excerpts, wanted = [], settings.patches
    for audio, start in _evenly(files):
        progress(1 - wanted / settings.patches, f"Reading {audio.name}")
        stop = start + min(_EXCERPT_FRAMES, wanted + PATCH_FRAMES - 1)
        excerpt = open_audio(audio).read(start * FRAME_S, stop * FRAME_S)
        levels = measure_levels(excerpt)
        if levels.remark:
            notes.setdefault("silent" if levels.silent else "clipped", {})[audio.name] = None
        if levels.silent:
            continue
        lead_in = min(start, _LEAD_IN_FRAMES)
        frames = settings.spectrograms([audio.read((start - lead_in) * FRAME_S, stop * FRAME_S)])[0]
        frames = frames[lead_in : lead_in + stop - start]
        excerpts.append(frames / np.sqrt(np.mean(frames**2)))
        wanted -= len(frames) - PATCH_FRAMES + 1
        if wanted < 2:
            break
    return excerpts


def _evenly(files: list[list[_Place]]) -> Iterator[_Place]:
    """One excerpt from each file in turn. However early this is stopped, what came is spread over the whole."""
    turns = zip_longest(*([*_spread(file[:-1]), file[-1]] for file in _spread(files)))
    return (place for turn in turns for place in turn if place)


def _spread(items: list) -> list:
    """The items in an order whose every beginning covers the list evenly, by steps of the golden ratio."""
    points = np.arange(len(items)) * (5**0.5 - 1) / 2 % 1
    return [items[rank] for rank in points.argsort().argsort()]
