"""What reaches the two ears from a source in one direction, in diffuse pink noise (thesis section 5.2.1.2)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.files.names import distinct_file_names
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import Stimuli
from ..audio import AudioSource, check_audio, open_audio, write_sound
from ..audio.spectra import framed
from .heads import Head, wrapped
from .sofa import read_head

MOST_SAMPLES = 30_000_000
"""For each ear, over a whole rendered set: ten minutes at 48 kHz."""
_PINK_FROM_HZ = 20.0
_NOISE_FILTER_S = 0.128


def render(
    sound: AudioSource,
    azimuth_deg: float,
    head: Head | None = None,
    *,
    elevation_deg: float = 0.0,
    snr_db: float | None = None,
    seed: int = 0,
) -> Sound:
    """A sound as the two ears receive it, with the head's own gain.

    Parameters
    ----------
    sound : path, Sound or Audio
        A sound file, or a sound in memory.
    azimuth_deg : float
        0 is ahead and +90 on the right.
    head : Head, optional
        By default MIT KEMAR.
    elevation_deg : float
        Up is positive.
    snr_db : float, optional
        The source over diffuse pink noise, both summed over the two ears. None is no noise.
    seed : int
        Fixes all that is drawn at random.

    Returns
    -------
    Sound
        Shaped (time, 2), left first, at the sound's own rate.
    """
    audio = open_audio(sound)
    _check_length(len(audio))
    check_audio(audio, 0.001)
    head = read_head(head).resampled(audio.rate_hz).trimmed()
    ears = at_ears(audio.read().samples, head, azimuth_deg, snr_db, np.random.default_rng(seed), elevation_deg)
    return Sound(np.ascontiguousarray(ears.T), audio.rate_hz)


def render_stimuli(
    sounds: Sequence[AudioSource],
    azimuths_deg: Sequence[float] | np.ndarray,
    head: Head | None = None,
    *,
    elevation_deg: float = 0.0,
    snr_db: float | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Stimuli:
    """Every sound from every direction, with `azimuth` as a parameter and the sound's name as the group.

    If any would clip, all are turned down by one gain, so that level differences between directions stay true.

    The other parameters are those of `render`.

    Parameters
    ----------
    sounds : sequence of paths or sounds
        Each is mixed to mono.
    azimuths_deg : array_like, shape (direction,)
        0 is ahead and +90 on the right.

    Returns
    -------
    Stimuli
        Stereo sounds, direction after direction for each sound.
    """
    audios, head = [open_audio(sound) for sound in sounds], read_head(head)
    azimuths = list(dict.fromkeys(wrapped(azimuths_deg).round(3).tolist()))
    if not audios or not azimuths:
        raise InputError("There is nothing to render. Choose at least one sound and one direction.")
    _check_length(sum(map(len, audios)) * len(azimuths))
    heads = {rate: head.resampled(rate).trimmed() for rate in {audio.rate_hz for audio in audios}}
    suffix = (f"_el{elevation_deg:+g}" if elevation_deg else "") + ("" if snr_db is None else f"_snr{snr_db:g}")
    stems = (re.sub(r"[^\w-]+", "_", re.sub(r"\.\w{3,4}$", "", audio.name)).strip("-_")[:80] for audio in audios)
    names = distinct_file_names(stem or "sound" for stem in stems)
    rng, ids, groups, media = np.random.default_rng(seed), [], [], []
    for audio, name in zip(audios, names, strict=True):
        check_audio(audio, 0.001)
        samples = audio.read().samples
        for azimuth in azimuths:
            progress(len(ids) / (len(audios) * len(azimuths)), f"Rendering {audio.name}")
            ears = at_ears(samples, heads[audio.rate_hz], azimuth, snr_db, rng, elevation_deg)
            media.append(Sound(np.ascontiguousarray(ears.T), audio.rate_hz))
            ids.append(f"{name}_az{azimuth:+g}{suffix}")
            groups.append(name)
    gain = min(1.0, 0.99 / max(float(np.abs(sound.samples).max()) for sound in media))
    for sound in media:
        np.multiply(sound.samples, gain, out=sound.samples)
    parameters = {"azimuth": np.tile(azimuths, len(audios))}
    if elevation_deg:
        parameters["elevation"] = np.full(len(ids), float(elevation_deg))
    if snr_db is not None:
        parameters["snr_db"] = np.full(len(ids), float(snr_db))
    return Stimuli(tuple(ids), "sound", tuple(media), parameters, tuple(groups))


def write_stimuli(stimuli: Stimuli, folder: Path | str, progress: Progress = no_progress) -> None:
    """Write rendered stimuli in the table format, as `stimuli.csv` and a WAV file for each under `stimuli/`."""
    import pandas as pd

    table, names = Path(folder, "stimuli.csv"), [f"{name}.wav" for name in stimuli.ids]
    if taken := [path for path in (table, *(Path(folder, "stimuli", name) for name in names)) if path.exists()]:
        raise InputError(f"{taken[0]} exists, and may belong to an experiment. Choose a new folder.")
    for position, name in enumerate(names):
        progress(position / len(names), f"Writing {name}")
        write_sound(Path(folder, "stimuli", name), stimuli.sound(position))
    write_csv(
        pd.DataFrame({"stimulus": stimuli.ids, "file": names, "group": stimuli.groups, **stimuli.parameters}), table
    )


def at_ears(
    samples: np.ndarray,
    head: Head,
    azimuth_deg: float,
    snr_db: float | None,
    rng: np.random.Generator,
    elevation_deg: float = 0.0,
) -> np.ndarray:
    """(ear, time) from mono `samples` at the head's own rate."""
    ears = filtered(samples[None], head.response(azimuth_deg, elevation_deg)[:, None])
    if snr_db is None:
        return ears
    if not -60 <= snr_db <= 200:
        raise InputError(f"An SNR of {snr_db:g} dB cannot be used. Choose from -60 to 200 dB, or no noise.")
    noise = diffuse_noise(head, ears.shape[1], rng, (azimuth_deg, elevation_deg))
    return ears + noise * np.float32(ears.std() / noise.std() * 10 ** (-snr_db / 20))


def diffuse_noise(
    head: Head, length: int, rng: np.random.Generator, without: tuple[float, float] | None = None
) -> np.ndarray:
    """(ear, time): independent pink noises from all round the horizontal plane, except the direction `without`.

    Their sum is Gaussian, so two noises mixed to have its spectra and coherence are the same thing at far less cost.
    """
    size = 1 << int(np.ceil(np.log2(max(_NOISE_FILTER_S * head.rate_hz, 2 * head.responses.shape[-1]))))
    hz = np.fft.rfftfreq(size, 1 / head.rate_hz)
    powers, axes = np.linalg.eigh(diffuse_field(head, size, without))
    pink = (hz >= _PINK_FROM_HZ) / np.maximum(hz, _PINK_FROM_HZ)
    root = (axes * np.sqrt(powers.clip(0) * pink[:, None])[:, None]) @ axes.conj().transpose(0, 2, 1)
    mixers = np.fft.fftshift(np.fft.irfft(root.transpose(1, 2, 0)), -1)
    return filtered(rng.standard_normal((2, length + size), np.float32), mixers)[:, size : size + length]


def diffuse_field(head: Head, size: int, without: tuple[float, float] | None = None) -> np.ndarray:
    """The covariance between the ears, (frequency, 2, 2), of white noises from all round the horizontal plane."""
    ring = head.horizontal()
    others = np.ones(len(ring.responses), bool) if without is None else ring.angles_from(*without) > 1
    if not others.any():
        raise InputError(f"{head.name} has only one direction, so it cannot give diffuse noise. Choose another head.")
    spectra = np.fft.rfft(ring.responses[others], size).transpose(2, 1, 0)
    return spectra @ spectra.conj().transpose(0, 2, 1) / others.sum()


def filtered(inputs: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Convolve (input, time) with (output, input, tap) and sum over inputs, by overlap-save in single precision."""
    from scipy import fft

    taps = filters.shape[-1]
    size = 1 << int(np.ceil(np.log2(8 * taps)))
    step, length = size - taps + 1, inputs.shape[1] + taps - 1
    padded = np.pad(inputs.astype(np.float32, copy=False), ((0, 0), (taps - 1, size + taps)))
    blocks = np.asarray(fft.rfft(framed(padded, size, step)))
    gains = np.fft.rfft(filters, size).astype(np.complex64)[:, :, None]
    mixed = gains[:, 0] * blocks[0]
    for source in range(1, len(inputs)):
        mixed += gains[:, source] * blocks[source]
    return np.asarray(fft.irfft(mixed))[..., taps - 1 :].reshape(len(filters), -1)[:, :length]


def _check_length(samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(
            f"Rendering would make {samples:,} samples for each ear, over the limit of {MOST_SAMPLES:,} (ten minutes "
            "at 48 kHz). Use shorter or fewer sounds, or fewer directions."
        )
