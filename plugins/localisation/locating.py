"""The direction of a recording over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, no_progress, part
from ..audio import AudioSource, check_audio, open_audio
from .models.frames import RATE_HZ, SPAN, STEP, STEP_S, step_count, steps_in
from .models.localiser import EARS, METHODS, Heard, Localiser

if TYPE_CHECKING:
    import pandas as pd

_WINDOWS_AT_ONCE = 600


@dataclass(frozen=True, eq=False)
class Bearings:
    """Where a recording comes from, in windows of the model's averaging time that are 50 ms apart."""

    method: str
    duration_s: float
    azimuths_deg: np.ndarray
    times_s: np.ndarray
    """The middle of each window."""
    probabilities: np.ndarray
    """(window, direction). NaN where it is silent, or fits sound that passed no head better than any direction."""
    remarks: tuple[str, ...] = ()

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the answer, scaled on training speakers that were left out."""
        return self.probabilities.max(1)

    @property
    def azimuth_deg(self) -> np.ndarray:
        """The likeliest direction in each window, with +90 on the right, or NaN."""
        return np.where(np.isnan(self.confidence), np.nan, self.azimuths_deg[self.probabilities.argmax(1)])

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

    count, directions = step_count(len(audio)) - steps + 1, len(model.azimuths_deg)
    probabilities, heard, headless = np.empty((count, directions), np.float32), 0, 0
    for first in range(0, count, _WINDOWS_AT_ONCE):
        progress(0.1 + 0.9 * first / count, f"Locating {audio.name}")
        samples = audio.samples(first * STEP, (first + _WINDOWS_AT_ONCE + steps - 2) * STEP + SPAN).T
        samples = samples[list(ears)] if audio.source_channels == 2 else samples
        sound = Heard.of(samples - samples.mean(1, keepdims=True), (method, finest), ears)
        assert sound.cues is not None
        scores, sounding = model.scores(sound), sound.cues.heard(steps)
        plain = sounding & (scores[finest].argmax(1) == directions)
        shares = softmax(scores[method], 1)[:, :directions]
        probabilities[first : first + _WINDOWS_AT_ONCE] = np.where((sounding & ~plain)[:, None], shares, np.nan)
        heard, headless = heard + sounding.sum(), headless + plain.sum()
    if not heard:
        raise InputError(f"{audio.name} has no sound at one ear. Check the recording, or choose the other ear alone.")
    remarks = [levels.remark] if levels.remark else []
    if headless > heard / 2:
        probabilities[:] = np.nan
        remarks.append(f"it does not sound recorded through {model.head}, so no direction is given")
    times_s = (np.arange(count) + (steps - 1) / 2) * STEP_S + SPAN / RATE_HZ / 2
    return Bearings(method, audio.duration_s, model.azimuths_deg, times_s.round(4), probabilities, tuple(remarks))
