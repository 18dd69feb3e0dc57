"""Finding sound files, reading them in pieces at any sample rate, and writing them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import gcd
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.files.saving import atomic
from ...acquisition.progress import Progress, no_progress, steps
from ...acquisition.sounds import SOUND_ENDINGS, Sound
from .outputs import check_ending

if TYPE_CHECKING:
    import soundfile

LONGEST_S = 24 * 3600
RATES_HZ = (1_000, 1_000_000)
_RESAMPLER_REACH = 10
"""How far `resample_poly` looks to each side, in samples at the lower of the two rates."""
_BLOCK_VALUES = 1 << 22
_SUBTYPES = {".wav": "FLOAT", ".aif": "FLOAT", ".aiff": "FLOAT", ".flac": "PCM_24"}


@dataclass(frozen=True, eq=False)
class Piece:
    """A stretch of a longer sound, with margins. The cores of successive pieces make up the whole exactly."""

    sound: Sound
    start: int
    """Where the first sample of `sound`, margin included, stands in the whole."""
    core: slice
    """The samples of `sound` that are not margin."""
    done: float
    """The share of the whole that is done with this piece."""


@dataclass(frozen=True, eq=False)
class Audio:
    """A file or a sound in memory, delivered at `rate_hz` as float32. It holds no open file, and can be pickled."""

    source: Path | Sound
    name: str
    rate_hz: int
    mono: bool
    source_rate_hz: int
    source_length: int
    source_channels: int

    def __len__(self) -> int:
        """The number of samples at `rate_hz`."""
        return -(-self.source_length * self.rate_hz // self.source_rate_hz)

    @property
    def duration_s(self) -> float:
        return self.source_length / self.source_rate_hz

    def read(self, start_s: float = 0.0, stop_s: float | None = None) -> Sound:
        """A span, or all of it: (time,) if `mono`, else (time, channel)."""
        stop = len(self) if stop_s is None else round(stop_s * self.rate_hz)
        return Sound(self.samples(round(start_s * self.rate_hz), stop), self.rate_hz)

    def samples(self, start: int, stop: int) -> np.ndarray:
        """The samples from `start` to `stop` that exist: the same as if the whole had been resampled and cut."""
        start = min(max(start, 0), len(self))
        stop = min(max(stop, start), len(self))
        if self.rate_hz == self.source_rate_hz:
            return self._source_samples(start, stop)
        common = gcd(self.rate_hz, self.source_rate_hz)
        up, down = self.rate_hz // common, self.source_rate_hz // common
        reach = _RESAMPLER_REACH // min(up, down) + 1
        first, last = max(start // up - reach, 0), -(-stop // up) + reach
        span = Sound(self._source_samples(first * down, last * down), self.source_rate_hz)
        return span.resampled(self.rate_hz).samples[start - first * up : stop - first * up]

    def pieces(self, piece_s: float = 30.0, margin_s: float = 0.0) -> Iterator[Piece]:
        """The whole in order, in cores of `piece_s`, each with up to `margin_s` of its neighbours on either side."""
        length, margin = max(round(piece_s * self.rate_hz), 1), round(margin_s * self.rate_hz)
        for start in range(0, len(self), length):
            first, stop = max(start - margin, 0), min(start + length, len(self))
            sound = Sound(self.samples(first, stop + margin), self.rate_hz)
            yield Piece(sound, first, slice(start - first, stop - first), stop / len(self))

    def _source_samples(self, start: int, stop: int) -> np.ndarray:
        stop = min(stop, self.source_length)
        if isinstance(self.source, Sound):
            samples = self._mixed(self.source.channels()[start:stop].astype(np.float32))
        else:
            with _reading(self.source) as file:
                file.seek(start)
                step = _BLOCK_VALUES // self.source_channels
                counts = [min(step, stop - at) for at in range(start, stop, step)] or [0]
                samples = np.concatenate([self._mixed(file.read(n, "float32", always_2d=True)) for n in counts])
        if len(samples) < stop - start:
            raise InputError(f"{self.name} is shorter than its header says. Copy or export it again.")
        if not np.isfinite(samples).all():
            raise InputError(f"{self.name} has samples that are not numbers. Export it again.")
        return samples

    def _mixed(self, samples: np.ndarray) -> np.ndarray:
        if not self.mono:
            return samples
        return samples[:, 0] if samples.shape[1] == 1 else samples.mean(1)


AudioSource = Path | str | Sound | Audio
Sounds = AudioSource | Iterable[AudioSource]
"""A folder, a file or a sound in memory, or several of them."""


def open_audio(source: AudioSource, rate_hz: int | None = None, mono: bool = True, name: str = "") -> Audio:
    """Open a sound without reading its samples.

    Parameters
    ----------
    source : path, Sound or Audio
        A sound file, or a sound in memory.
    rate_hz : int, optional
        The sample rate to deliver; by default the sound's own.
    mono : bool
        Average the channels, so that samples are (time,) and not (time, channel).
    name : str
        What messages call it; by default the file's name.

    Returns
    -------
    Audio
        It reads samples as float32, with full scale at 1.
    """
    if isinstance(source, Audio):
        return replace(source, name=name or source.name, rate_hz=rate_hz or source.source_rate_hz, mono=mono)
    if isinstance(source, Sound):
        name, source_hz, (length, channels) = name or "The sound", source.rate_hz, source.channels().shape
    else:
        source = Path(source)
        with _reading(source) as file:
            name, source_hz, length, channels = name or source.name, file.samplerate, file.frames, file.channels
    if not length:
        raise InputError(f"{name} has no samples. Export it again, or leave it out.")
    if not RATES_HZ[0] <= source_hz <= RATES_HZ[1]:
        raise InputError(f"{name} has a sample rate of {source_hz} Hz. Resample it to between 1 kHz and 1 MHz.")
    if length > LONGEST_S * source_hz:
        raise InputError(f"{name} is longer than {LONGEST_S // 3600} hours, or its header is damaged. Split it.")
    return Audio(source, name, rate_hz or source_hz, mono, source_hz, length, channels)


def open_all(sounds: Sounds, rate_hz: int | None = None, progress: Progress = no_progress) -> list[Audio]:
    """Open sounds, files and the files in folders as `open_audio` does: mono, in the order given, and then by name."""
    given = [sounds] if isinstance(sounds, AudioSource) else sounds
    sources = [found for item in given for found in (find_sounds(item) if isinstance(item, Path | str) else [item])]
    if not sources:
        raise InputError("No recordings were given. Choose sound files, or a folder of them.")
    return [open_audio(source, rate_hz) for source, _ in steps(sources, progress, "Opening sounds")]


def find_sounds(places: Path | str | Iterable[Path | str]) -> list[Path]:
    """The files given, and the sounds in and under the folders given, sorted, each once. Hidden files are left out."""
    found: list[Path] = []
    for place in map(Path, [places] if isinstance(places, Path | str) else places):
        if not place.exists():
            raise InputError(f"{place} does not exist. Check the name and the folder.")
        inside = [place] if place.is_file() else sorted(p for p in place.rglob("*") if _is_sound(p, place))
        if not inside:
            raise InputError(f"There are no sounds in {place}. Choose a folder with {some(SOUND_ENDINGS)} files.")
        found += inside
    return list(dict.fromkeys(found))


@contextmanager
def sound_writer(path: Path | str, rate_hz: int, channels: int = 1) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends samples. The file appears once the block has succeeded.

    WAV and AIFF hold floats, so that nothing is rounded or clipped. FLAC holds 24 bits, and refuses what would clip.

    Parameters
    ----------
    path : path
        A name that ends in .wav, .aif, .aiff or .flac.
    rate_hz : int
        The sample rate.
    channels : int
        Appended samples are (time, channel), or (time,) for one.
    """
    import soundfile

    path = Path(path)
    check_ending(path, "a sound", *_SUBTYPES)
    subtype = _SUBTYPES[path.suffix.lower()]

    def append(samples: np.ndarray) -> None:
        if subtype != "FLOAT" and np.abs(samples).max(initial=0) > 1:
            raise InputError(f"The sound passes full scale and would be clipped in {path.name}. Save it as WAV.")
        file.write(samples)

    kind = "AIFF" if path.suffix.lower() == ".aif" else None
    try:
        with atomic(path) as draft, soundfile.SoundFile(draft, "w", rate_hz, channels, subtype, format=kind) as file:
            yield append
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot write {path}: {error.error_string} Choose another place or format.") from error


def write_sound(path: Path | str, sound: Sound) -> None:
    """Write a whole sound, with full scale at 1, as `sound_writer` does."""
    with sound_writer(path, sound.rate_hz, sound.channels().shape[1]) as append:
        append(sound.samples)


def _is_sound(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return path.suffix.lower() in SOUND_ENDINGS and not hidden and path.is_file()


@contextmanager
def _reading(path: Path) -> Iterator[soundfile.SoundFile]:
    import soundfile

    if not path.is_file():
        raise InputError(f"There is no sound file at {path}. Check the name and the folder.")
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except (soundfile.SoundFileError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a sound ({error}). Save it as WAV or FLAC.") from error
