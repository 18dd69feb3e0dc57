"""Excerpts spread evenly over a collection of sounds, as spectrograms. Only the excerpts are ever read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import FRAME_S
from ..audio import SYNTHESISED, Audio, Sounds, measure_levels, open_all, open_audio
from ..audio.spectra import framed, periodic_hann
from .settings import PATCH_FRAMES, Settings

EXCERPT_PATCHES = 1000
"""Twice the longest coherence interval."""
_EXCERPT_FRAMES = EXCERPT_PATCHES + PATCH_FRAMES - 1
_SHORTEST_FRAMES = PATCH_FRAMES + 10
_LEAD_IN_FRAMES = 60
_HELD_OUT_EVERY = 5
_SHUFFLES, _GRAIN_S = 2, 0.025
_Place = tuple[Audio, int]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Spectrograms (frame, channel) of unbroken excerpts. Each has unit RMS, so that loud files do not dominate."""

    training: list[np.ndarray]
    held_out: list[np.ndarray]
    """Empty if there was too little sound to set any aside."""
    shuffled: tuple[list[np.ndarray], ...] = ()
    """The held-out excerpts, twice over, each time with their moments in another order."""
    remarks: tuple[str, ...] = ()


def read_corpus(
    sounds: Sounds, settings: Settings, held_out: Sounds | None = None, progress: Progress = no_progress
) -> Corpus:
    """Read up to `settings.patches` patches for training, and as many for testing.

    Without `held_out`, every fifth file is set aside; of fewer than five files, every fifth excerpt, or the last.
    """
    notes: dict[str, dict[str, None]] = {}
    training = _open(sounds, settings, notes, part(progress, 0, 0.1))
    if held_out is None:
        training, testing = _split(training)
    else:
        testing = _open(held_out, settings, notes, part(progress, 0.1, 0.2))
        if shared := _sources(training) & _sources(testing):
            raise InputError(f"{len(shared)} of the held-out sounds are also training sounds. Keep the two apart.")
    excerpts = _read(training, settings, notes, part(progress, 0.2, 0.4))[0]
    if not excerpts and held_out is None:
        excerpts, testing = _read(testing, settings, notes, no_progress)[0], []
    if not excerpts:
        raise InputError(f"There is only silence to learn from in {some(notes['silent'], 4)}. Check the recordings.")
    others, *shuffles = _read(testing, settings, notes, part(progress, 0.4, 1), _SHUFFLES)
    wording = {
        "synthesised": "Synthesised speech, not recordings",
        "short": f"Left out, as shorter than {_SHORTEST_FRAMES * FRAME_S:g} s",
        "silent": "Silent stretches were left out of",
        "clipped": "Clipped, and used as they are",
        "narrow": f"Sampled too slowly to hold anything near {settings.high_hz:g} Hz",
    }
    return Corpus(
        excerpts, others, tuple(shuffles), tuple(f"{wording[kind]}: {some(names, 2)}." for kind, names in notes.items())
    )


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
    aside = slice(max(min(_HELD_OUT_EVERY, len(training)) - 1, 1), None, _HELD_OUT_EVERY)
    testing = training[aside]
    del training[aside]
    return training, testing


def _read(
    files: list[list[_Place]], settings: Settings, notes: dict, progress: Progress, shuffles: int = 0
) -> list[list[np.ndarray]]:
    """The excerpts as they are, and then in each of the `shuffles`."""
    versions: list[list[np.ndarray]] = [[] for _ in range(1 + shuffles)]
    wanted, rng = settings.patches, np.random.default_rng(settings.seed)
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
        sound = audio.read((start - lead_in) * FRAME_S, stop * FRAME_S)
        spectrograms = settings.spectrograms([sound, *(shuffled(sound, rng) for _ in range(shuffles))])
        for excerpts, whole in zip(versions, spectrograms, strict=True):
            frames = whole[lead_in : lead_in + stop - start]
            excerpts.append(frames / np.sqrt(np.mean(frames**2)))
        wanted -= len(versions[0][-1]) - PATCH_FRAMES + 1
        if wanted < 2:
            break
    return versions


def shuffled(sound: Sound, rng: np.random.Generator) -> Sound:
    """A mono sound's overlapping 25 ms grains in random order: the same spectrum and levels, and nothing that lasts."""
    hop, length = round(_GRAIN_S * sound.rate_hz / 2), len(sound.samples)
    grains = framed(np.resize(sound.samples - sound.samples.mean(), (length // hop + 3) * hop), 2 * hop, hop)
    grains = rng.permutation(grains) * np.sqrt(periodic_hann(2 * hop), dtype=np.float32)
    return Sound((grains[1:, :hop] + grains[:-1, hop:]).ravel()[:length], sound.rate_hz)


def _evenly(files: list[list[_Place]]) -> Iterator[_Place]:
    """One excerpt from each file in turn. However early this is stopped, what came is spread over the whole."""
    turns = zip_longest(*([*_spread(file[:-1]), file[-1]] for file in _spread(files)))
    return (place for turn in turns for place in turn if place)


def _spread(items: list) -> list:
    """The items in an order whose every beginning covers the list evenly, by steps of the golden ratio."""
    points = np.arange(len(items)) * (5**0.5 - 1) / 2 % 1
    return [items[rank] for rank in points.argsort().argsort()]
