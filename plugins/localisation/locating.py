"""The direction of a recording over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, no_progress, part
from ..audio import AudioSource, check_audio, open_audio
from .heads import evenly, wrapped
from .models.frames import RATE_HZ, SPAN, STEP, STEP_S, step_count, steps_in
from .models.localiser import EARS, METHODS, Heard, Localiser
from .models.trust import NEAR_DEG, answers, doubted

if TYPE_CHECKING:
    import pandas as pd

_WINDOWS_AT_ONCE = 600
_MOST_NAMED, _MOST_KEPT = 7, 72


@dataclass(frozen=True, eq=False)
class Bearings:
    """Where a recording comes from, in windows of the model's averaging time that are 50 ms apart."""

    method: str
    duration_s: float
    azimuths_deg: np.ndarray
    """The directions of `probabilities`."""
    times_s: np.ndarray
    """The middle of each window."""
    probabilities: np.ndarray
    """(window, direction). NaN where it is silent, or where the model has no direction that fits."""
    azimuth_deg: np.ndarray
    """The answer in each window, with +90 on the right, or NaN."""
    confidence: np.ndarray
    """The probability that the talker is within 15° of the answer."""
    remarks: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """The direction as a number, or the main ones of a talker who moves, in a sentence."""
        left = np.isfinite(self.confidence)
        if not (answered := left.sum()):
            return "No direction was found."
        places = []
        while len(places) < _MOST_NAMED and left.any():
            counts = np.bincount(self.azimuth_deg[left].round().astype(int) % 360, minlength=360)
            commonest = sum(np.roll(counts, shift) * (6 - abs(shift)) for shift in range(-5, 6))
            offsets = wrapped(self.azimuth_deg - (centre := np.argmax(commonest)))
            near = left & (np.abs(offsets) <= NEAR_DEG)
            if places and near.sum() < 0.08 * answered:
                break
            places.append(
                f"{wrapped(round(centre + np.median(offsets[near]))):.0f}° "
                f"({near.sum() / answered:.0%} of the time, confidence {self.confidence[near].mean():.2f})"
            )
            left &= ~near
        doubt = "" if np.nanmedian(self.confidence) > 0.9 else " This is unsure."
        return f"Direction: {', '.join(places)}.{doubt}"

    def table(self) -> pd.DataFrame:
        """`time_s`, `azimuth_deg` and `confidence`."""
        import pandas as pd

        confidence = self.confidence.astype(float).round(4)
        return pd.DataFrame({"time_s": self.times_s, "azimuth_deg": self.azimuth_deg, "confidence": confidence})


def locate(
    model: Localiser,
    recording: AudioSource,
    *,
    ear: str | None = None,
    method: str | None = None,
    progress: Progress = no_progress,
) -> Bearings:
    """Apply a model to a recording of any length that was made through its head.

    Parameters
    ----------
    model : Localiser
        From `train` or `Localiser.load`.
    recording : path, Sound or Audio
        At 16 kHz or more. Stereo has the left ear first.
    ear : {"left", "right"}, optional
        Which ear a mono recording is, or which of two to use alone.
    method : str, optional
        One of `METHODS`; by default the best for those ears.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Bearings
        A direction and a confidence every 50 ms.
    """
    from scipy.special import softmax

    audio, steps = open_audio(recording, RATE_HZ, mono=False), steps_in(model.averaging_s)
    if audio.source_channels > 2:
        raise InputError(f"{audio.name} has {audio.source_channels} channels. Export the two ears as a stereo file.")
    if audio.source_rate_hz < RATE_HZ:
        raise InputError(f"{audio.name} is sampled at {audio.source_rate_hz} Hz. The cues need 16 kHz or more.")
    if ear is None and audio.source_channels == 1:
        raise InputError(f"{audio.name} is mono. Say which ear it is, left or right: they give mirrored answers.")
    if ear is not None:
        check_choice("ear", ear, EARS)
    ears, finest = ((0, 1), "best") if ear is None else ((EARS.index(ear),), f"better-{ear}")
    method = method or finest
    check_choice("method" if ear is None else f"method for the {ear} ear", method, (ear, finest) if ear else METHODS)
    levels = check_audio(audio, (SPAN + (steps - 1) * STEP) / RATE_HZ, part(progress, 0, 0.1))

    count, directions = step_count(len(audio)) - steps + 1, model.directions_of(method)
    kept = directions if len(directions) <= _MOST_KEPT else evenly(_MOST_KEPT)
    gather = np.eye(len(kept), dtype=np.float32)[np.abs(wrapped(kept - directions[:, None])).argmin(1)]
    probabilities, found = np.full((count, len(kept)), np.nan, np.float32), np.full((2, count), np.nan)
    heard = headless = 0
    for first in range(0, count, _WINDOWS_AT_ONCE):
        progress(0.1 + 0.9 * first / count, f"Locating {audio.name}")
        samples = audio.samples(first * STEP, (first + _WINDOWS_AT_ONCE + steps - 2) * STEP + SPAN).T
        samples = samples[list(ears)] if audio.source_channels == 2 else samples
        sound = Heard.of(samples - samples.mean(1, keepdims=True), (method, finest), ears)
        assert sound.cues is not None
        evidence, sounding = model.evidence(sound), sound.cues.heard(steps)
        logs = {name: evidence[name].logs(model.trust[name]) for name in {method, finest}}
        plain = sounding & (logs[finest].argmax(1) == logs[finest].shape[1] - 1)
        usable = sounding & ~plain
        misfit = evidence[finest].signs[usable, 1] if finest == "best" else np.zeros(usable.sum())
        shares = doubted(softmax(logs[method], 1)[usable, : len(directions)], directions, misfit)
        windows = first + np.flatnonzero(usable)
        probabilities[windows], found[:, windows] = shares @ gather, answers(shares, directions)
        heard, headless = heard + sounding.sum(), headless + plain.sum()
    if not heard:
        raise InputError(f"{audio.name} has no sound at one ear. Check the recording, or choose the other ear alone.")
    remarks = [levels.remark] if levels.remark else []
    if headless > heard / 2:
        probabilities[:], found[:] = np.nan, np.nan
        remarks.append(f"it does not sound recorded through {model.head}, so no direction is given")
    if ear and len(model.directions_of("best")) < _MOST_KEPT:  # one ear cannot show that a talker is between them
        found[1] /= 2
    if not model.calibrated:
        remarks.append(
            f"this model is of an earlier kind, which knows only {len(directions)} directions: train it again"
        )
    times_s = (np.arange(count) + (steps - 1) / 2) * STEP_S + SPAN / RATE_HZ / 2
    return Bearings(method, audio.duration_s, kept, times_s.round(4), probabilities, found[0], found[1], tuple(remarks))
