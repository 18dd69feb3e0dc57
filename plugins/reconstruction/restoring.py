"""Degrading and restoring whole sounds, of any length, piece by piece."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.sounds import Sound
from ..audio import Audio, AudioSource, check_audio, open_audio, sound_writer
from ..audio.levels import check_duration
from ..audio.outputs import check_not_input
from .codebook import RATES_HZ, Codebook
from .degradation import Degradation
from .diagnosis import diagnose
from .methods import BASELINES, DEFAULT, METHODS, Restorer, baseline, prepare

SHORTEST_S = 0.05
_PIECE_SAMPLES = 500_000
_SPOOLED_BYTES = 50_000_000
_PAD_BLOCKS = 16
_RIPPLED_SHARE = 0.5
"""Where it is only a guess which samples were clipped, the whole correction overshoots, and can do harm."""
_PEAK = 10 ** (-1 / 20)
"""A decibel below full scale leaves room for what resampling and compression add to the peaks."""


@dataclass(frozen=True, eq=False)
class Restoration:
    """The restored sound, in memory or in its file; the `degradation` undone; and what the user should know."""

    audio: Audio
    degradation: Degradation
    notes: tuple[str, ...]
    gain: float = 1.0
    """The factor by which it was turned down, so that its restored peaks stay within full scale."""


def degrade(
    source: AudioSource, degradation: Degradation, out: Path | str | None = None, progress: Progress = no_progress
) -> Audio:
    """Bring a clean sound's peak to full scale, then degrade it, as in the thesis.

    The other parameters are those of `restore`.

    Parameters
    ----------
    degradation : Degradation
        With full scale at 1.

    Returns
    -------
    Audio
        At the source's rate, with its channels.
    """
    audio = open_audio(source, mono=False)
    check_not_input(out, [audio.source])
    peak = check_audio(audio, SHORTEST_S, part(progress, 0, 0.5)).peak

    def pieces() -> Iterator[np.ndarray]:
        for piece in audio.pieces(_PIECE_SAMPLES / audio.rate_hz):
            yield degradation.apply(piece.sound.samples / peak)
            progress(0.5 + piece.done / 2, f"Degrading {audio.name}")

    return _deliver(pieces(), audio, "degraded", out)


def restore(
    source: AudioSource,
    codebook: Codebook | None = None,
    bits: int | None = None,
    method: str = DEFAULT,
    out: Path | str | None = None,
    progress: Progress = no_progress,
    known: Degradation | None = None,
) -> Restoration:
    """Restore quantised or clipped speech, at its own sample rate, each channel on its own.

    Parameters
    ----------
    source : path, Sound or Audio
        A sound file, or a sound in memory.
    codebook : Codebook or None
        The good recordings. The two baselines need none.
    bits : int, optional
        A hint for samples that have strayed from their levels; see `diagnose`.
    method : str
        One of `METHODS`.
    out : path, optional
        A file for the result, which is then never whole in memory.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.
    known : Degradation, optional
        The damage, which is otherwise read from the samples.

    Returns
    -------
    Restoration
        The sound, the damage that was found, notes, and the `gain` applied if its peaks passed full scale.
    """
    check_choice("method", method, METHODS)
    audio = open_audio(source, mono=False)
    check_not_input(out, [audio.source])
    check_duration(audio, SHORTEST_S)
    if not RATES_HZ[0] <= audio.rate_hz <= RATES_HZ[1]:
        raise InputError(f"{audio.name} is sampled at {audio.rate_hz} Hz. Speech from 4 to 96 kHz can be restored.")
    found = diagnose(audio, bits, known, part(progress, 0, 0.05))
    ready = 0.05 + 0.95 / (1 + audio.duration_s / 600)
    if method in BASELINES:
        restorer, ready = baseline(method, found.degradation, audio.rate_hz), 0.05
    elif codebook is None:
        raise InputError(f"The {method} method needs a codebook. Give a folder of good recordings of speech.")
    else:
        ready = min(ready, 0.2 if method in ("thesis", "learned") else 0.9)
        restorer = prepare(codebook, codebook.condition_like(found, audio.rate_hz), method, part(progress, 0.05, ready))
    share = _RIPPLED_SHARE if found.rippled else 1.0
    pieces = restored_pieces(audio, restorer, found.centre, found.degradation, part(progress, ready, 1), share)
    if not found.degradation.limits:  # A sample within half a step past full scale may as well be at it.
        reach = 1 + found.degradation.step / 2 + 1e-6
        pieces = (np.where(np.abs(piece) <= reach, piece.clip(-1, 1), piece) for piece in pieces)
    # The gain is known only at the end, so a long sound waits on disk.
    with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
        peak = count = 0
        for piece in pieces:
            np.save(spool, piece)
            peak, count = max(peak, float(np.abs(piece).max())), count + 1
        gain = _PEAK / peak if peak > 1 else 1.0
        spool.seek(0)
        restored = _deliver((np.load(spool) * gain for _ in range(count)), audio, "restored", out)
    quieter = f"The restored peaks passed full scale, so a gain of {20 * np.log10(gain):.1f} dB was applied."
    return Restoration(restored, found.degradation, found.notes + restorer.notes + (quieter,) * (gain < 1), gain)


def restored_pieces(
    audio: Audio, restorer: Restorer, centre: float, degradation: Degradation, progress: Progress, share: float = 1.0
) -> Iterator[np.ndarray]:
    """Successive (time, channel) pieces of `audio`, restored as measured from `centre` in the degradation's units.

    Only a `share` of the correction is made.
    """
    block, pad = restorer.block, _PAD_BLOCKS * restorer.block
    block_s, unit = block / audio.rate_hz, degradation.unit
    progress(0, f"Restoring {audio.name}")
    for piece in audio.pieces(_PIECE_SAMPLES // block * block_s, np.ceil(restorer.margin_s / block_s) * block_s):
        channels = (piece.sound.channels().T.clip(degradation.low, degradation.high) - centre) / unit
        padded = np.pad(channels, ((0, 0), (pad, pad + -channels.shape[1] % block)))
        restored = [restorer(channel, piece.start)[pad:][piece.core] for channel in padded]
        yield share * (np.column_stack(restored) * unit + centre) + (1 - share) * piece.sound.channels()[piece.core]
        progress(piece.done, f"Restoring {audio.name}")


def _deliver(pieces: Iterable[np.ndarray], like: Audio, state: str, out: Path | str | None) -> Audio:
    name = f"{Path(like.name).stem} {state}"
    if out is None:
        samples = np.concatenate(list(pieces))
        return open_audio(Sound(samples, like.rate_hz), mono=like.source_channels == 1, name=name)
    with sound_writer(out, like.rate_hz, like.source_channels) as append:
        for piece in pieces:
            append(piece)
    return open_audio(out, mono=like.source_channels == 1, name=name)
