"""Speech for training and testing: who speaks, keeping the two sides apart, and dealing it out to directions."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, no_progress, part
from ..audio import Audio, Sounds, open_all
from ..audio.levels import SILENT_SWING
from .models.frames import RATE_HZ

MOST_SPEECH_S = 155.0 * 12
"""As much as the thesis trained twelve directions on. Of a larger set, the same share of every recording is used."""
_PIECE_S, _LEAST_PER_DIRECTION_S = 3.0, 10.0
_LIBRISPEECH = re.compile(r"[FM]?(\d{1,4})-\d{3,6}-\d{4}")


@dataclass(frozen=True, eq=False)
class Speech:
    """Sentence-long pieces at 16 kHz, speaker after speaker, from recordings that were each scaled to unit variance."""

    pieces: tuple[np.ndarray, ...]
    speakers: frozenset[str]
    """Those who are known by name."""
    fingerprints: dict[bytes, str]
    """The recordings' names, by a hash of how they begin."""

    @property
    def duration_s(self) -> float:
        return sum(map(len, self.pieces)) / RATE_HZ

    def dealt(self, directions: int, least_s: float) -> list[np.ndarray]:
        """One stream for each direction. No two share a piece, unless that would leave them too short."""
        if self.duration_s < least_s:
            raise InputError(
                f"There are only {self.duration_s:.1f} s of speech on one side. Give at least {least_s:g} s."
            )
        wanted = min(max(least_s, _LEAST_PER_DIRECTION_S), self.duration_s) * RATE_HZ
        hands = directions
        while hands > 1 and min(sum(map(len, self.pieces[hand::hands])) for hand in range(hands)) < wanted:
            hands -= 1
        streams = [np.concatenate(self.pieces[hand::hands]) for hand in range(hands)]
        return [streams[direction % hands] for direction in range(directions)]


@dataclass(frozen=True)
class _Recording:
    audio: Audio
    speaker: str = ""
    split: str = ""


def read_speech(source: Sounds | Speech, seed: int = 0, progress: Progress = no_progress) -> Speech:
    """Read files, folders or sounds. From a folder whose `speakers.csv` has a `split`, all of it is still read."""
    return source if isinstance(source, Speech) else _speech(_recordings(source), seed, progress)


def split_speech(
    train: Sounds | Speech,
    test: Sounds | Speech | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> tuple[Speech, Speech]:
    """Training and test speech that share no speaker, as far as can be known, and no recording.

    Speakers are named by a `speakers.csv` (`file`, `speaker`, optional `split`) beside the sounds or in the folder
    above, or by LibriSpeech's file names. With no `test`, or the same folder twice, `train` is divided: by `split`,
    or else by holding out a quarter of the speakers.
    """
    first, second = part(progress, 0, 0.75), part(progress, 0.75, 1)
    if isinstance(train, Path | str) and isinstance(test, Path | str) and Path(train).resolve() == Path(test).resolve():
        test = None
    if test is not None:
        sides = read_speech(train, seed, first), read_speech(test, seed, second)
    elif isinstance(train, Speech):
        raise InputError("Speech that has been read cannot be divided. Give the test speech too.")
    else:
        kept, held_out = _divided(_recordings(train), seed)
        sides = _speech(kept, seed, first), _speech(held_out, seed, second)
    if shared := sorted(sides[0].speakers & sides[1].speakers):
        raise InputError(f"These speakers are in both training and test: {some(shared)}. Keep each on one side.")
    if shared := [name for key, name in sides[1].fingerprints.items() if key in sides[0].fingerprints]:
        raise InputError(
            f"These test recordings are in the training speech too: {some(shared)}. Keep each on one side."
        )
    return sides


def _recordings(source: Sounds) -> list[_Recording]:
    found, tables = [], {}
    for audio in open_all(source, RATE_HZ):
        known = _speaker_of(audio.source.resolve(), tables) if isinstance(audio.source, Path) else ()
        found.append(_Recording(audio, *known))
    return found


def _speaker_of(path: Path, tables: dict[Path, dict[str, tuple[str, str]]]) -> tuple[str, str]:
    for folder in path.parents[:2]:
        if folder not in tables:
            tables[folder] = _speaker_table(folder / "speakers.csv")
        for key in (path.relative_to(folder).as_posix(), path.name):
            if key.casefold() in tables[folder]:
                return tables[folder][key.casefold()]
    named = _LIBRISPEECH.fullmatch(path.stem)
    return named[1] if named else "", ""


def _speaker_table(path: Path) -> dict[str, tuple[str, str]]:
    if not path.is_file():
        return {}
    from ...acquisition.tables.reading import read_table

    table = read_table(path, required=("file", "speaker"), text=("file", "speaker", "split"))
    rows = zip(table["file"], table["speaker"], table["split"] if "split" in table else [""] * len(table), strict=True)
    return {file.replace("\\", "/").casefold(): (who.casefold(), split.casefold()) for file, who, split in rows}


def _divided(recordings: list[_Recording], seed: int) -> tuple[list[_Recording], list[_Recording]]:
    if unknown := [recording.audio.name for recording in recordings if not recording.speaker]:
        raise InputError(
            f"The speakers of {some(unknown, 3)} are not known, so training and test cannot be kept apart. Give a "
            "separate test folder, or add a speakers.csv with the columns file and speaker."
        )
    if {recording.split for recording in recordings} >= {"train", "test"}:
        return [r for r in recordings if r.split == "train"], [r for r in recordings if r.split == "test"]
    speakers = sorted({recording.speaker for recording in recordings})
    if len(speakers) < 2:
        raise InputError("All this speech is by one speaker. Add another, to test on.")
    held_out = set(np.random.default_rng(seed).permutation(speakers)[::4])
    return [r for r in recordings if r.speaker not in held_out], [r for r in recordings if r.speaker in held_out]


def _speech(recordings: list[_Recording], seed: int, progress: Progress) -> Speech:
    rng = np.random.default_rng(seed)
    share = MOST_SPEECH_S / max(sum(recording.audio.duration_s for recording in recordings), MOST_SPEECH_S)
    speakers = [recording.speaker or f"\0{position}" for position, recording in enumerate(recordings)]
    turns = dict(zip(dict.fromkeys(speakers), rng.permutation(len(set(speakers))), strict=True))
    pieces, fingerprints, owed_s = [], {}, 0.0
    for done, position in enumerate(np.argsort([turns[speaker] for speaker in speakers], kind="stable")):
        audio = recordings[position].audio
        progress(done / len(recordings), f"Reading {audio.name}")
        owed_s += share * audio.duration_s
        samples = audio.read(0, max(owed_s, _PIECE_S)).samples
        if np.ptp(samples) < SILENT_SWING:
            raise InputError(f"{audio.name} is silent. Check the recording, or leave it out.")
        beginning = samples[: round(_PIECE_S * RATE_HZ)]
        fingerprints[hashlib.sha256(beginning.tobytes() if beginning.any() else samples.tobytes()).digest()] = (
            audio.name
        )
        if owed_s > 0:
            owed_s -= len(samples) / RATE_HZ
            pieces += _cut((samples - samples.mean()) / samples.std())
    return Speech(tuple(pieces), frozenset(recording.speaker for recording in recordings) - {""}, fingerprints)


def _cut(samples: np.ndarray) -> list[np.ndarray]:
    """Pieces of about three seconds, cut at quiet moments and faded, since clicks at the joins would ease the task."""
    block, count = RATE_HZ // 100, max(round(len(samples) / RATE_HZ / _PIECE_S), 1)
    power = np.square(samples[: len(samples) // block * block]).reshape(-1, block).sum(1)
    earliest = np.arange(1, count) * len(power) // count - 25
    pieces = np.split(
        samples, [(first + power[first : first + 50].argmin()) * block + block // 2 for first in earliest]
    )
    for piece in pieces:
        fade = np.sin(np.linspace(0, np.pi / 2, min(block // 2, len(piece)))) ** 2
        piece[: len(fade)] *= fade
        piece[::-1][: len(fade)] *= fade
    return pieces
