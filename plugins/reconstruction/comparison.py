"""One sound as clean, degraded and restored, with its scores."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...acquisition.progress import Progress, no_progress, part
from ..audio import Audio, AudioSource, open_audio
from .codebook import Codebook
from .degradation import Degradation
from .methods import DEFAULT
from .restoring import degrade, restore
from .scores import Scores, score

_MOST_IN_MEMORY = 10_000_000


@dataclass(eq=False)
class Comparison:
    """`sounds` and `scores` by state. Long sounds are in temporary files, which last as long as this object."""

    sounds: dict[str, Audio] = field(default_factory=dict)
    scores: dict[str, Scores] = field(default_factory=dict)
    degradation: Degradation = field(default_factory=Degradation)
    notes: tuple[str, ...] = ()
    gain: float = 1.0
    """By which the restored sound was turned down."""


def compare(
    source: AudioSource,
    codebook: Codebook | None,
    degradation: Degradation | None = None,
    method: str = DEFAULT,
    progress: Progress = no_progress,
) -> Comparison:
    """Restore a sound, or degrade a clean one, restore it and score both.

    The other parameters are those of `restore`.

    Parameters
    ----------
    degradation : Degradation, optional
        With it, `source` is taken as clean.

    Returns
    -------
    Comparison
        The sounds and their scores, by state.
    """
    result, audio, folder = Comparison(), open_audio(source, mono=False), None
    if len(audio) * audio.source_channels > _MOST_IN_MEMORY:
        folder = Path(tempfile.mkdtemp(prefix="isoresponse-"))
        weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    sounds, stem = result.sounds, Path(audio.name).stem
    places = {state: folder and folder / f"{state}.wav" for state in ("clean", "degraded", "restored")}
    sounds["degraded"] = audio
    if degradation:
        clean = degrade(audio, Degradation(), places["clean"], part(progress, 0, 0.03))
        sounds["clean"] = replace(clean, name=audio.name)
        sounds["degraded"] = degrade(audio, degradation, places["degraded"], part(progress, 0.03, 0.06))
    restoration = restore(
        sounds["degraded"], codebook, None, method, places["restored"], part(progress, 0.06, 0.8), degradation
    )
    sounds["restored"] = replace(restoration.audio, name=f"{stem} restored")
    result.gain = restoration.gain
    result.degradation, result.notes = (
        restoration.degradation,
        (*(codebook.overlap(audio.source) if codebook else ()), *restoration.notes),
    )
    for state, start in (("degraded", 0.8), ("restored", 0.9)) if degradation else ():
        result.scores[state] = score(sounds["clean"], sounds[state], part(progress, start, start + 0.1))
    return result
