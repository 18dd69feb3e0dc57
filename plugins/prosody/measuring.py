"""From recordings to their features, by way of turns that the user can correct."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress, part
from ..audio import AudioSource, Sounds, open_all, open_audio
from .activity import HANGOVER_S, SUBJECT, Turn, find_turns, relabelled
from .corrections import TurnsFile
from .features import FEATURES, SEGMENT_S, segment_edges, segment_features
from .interviewer import quieter
from .textgrid import write_textgrid
from .tracking.pitch import PITCH_RANGE_HZ
from .tracking.tracks import Tracks, track

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("file", *FEATURES, "start_s", "stop_s", "note", "snr_db", "interviewer_s")


@dataclass(frozen=True)
class Settings:
    """How recordings are measured.

    Parameters
    ----------
    segment_s : float
        The length of a segment.
    hangover_s : float
        Shorter pauses do not end an utterance.
    interviewer_db : float, optional
        Speech this far below the subject's is left out; infinity keeps all. By default it must
        also be in another voice.
    channel : int, optional
        Counted from 1; by default the mean of all.
    pitch_range_hz : tuple of float
        The lowest and highest pitch to look for.
    """

    segment_s: float = SEGMENT_S
    hangover_s: float = HANGOVER_S
    interviewer_db: float | None = None
    channel: int | None = None
    pitch_range_hz: tuple[float, float] = PITCH_RANGE_HZ


DEFAULTS = Settings()


@dataclass(frozen=True, eq=False)
class Prosody:
    """One recording's tracks and turns. Correcting it gives a new one, and reads no sound again."""

    tracks: Tracks
    turns: list[Turn]
    settings: Settings = DEFAULTS
    corrected: bool = False
    file: TurnsFile | None = None
    """Where corrections are kept, unless the sound is only in memory."""

    @property
    def edges_s(self) -> list[float]:
        """Where the segments begin, and the last one ends."""
        return segment_edges(self.turns, self.tracks.audio.duration_s, self.settings.segment_s)

    def relabelled(self, start_s: float, stop_s: float, who: str) -> Prosody:
        """A copy in which a span, in seconds, belongs to the "subject", the "interviewer" or "silence"."""
        span = max(start_s, 0.0), min(stop_s, self.tracks.audio.duration_s)
        return replace(self, turns=relabelled(self.turns, *span, who), corrected=True)

    def automatic(self) -> Prosody:
        """Without any corrections."""
        turns = find_turns(self.tracks, self.settings.hangover_s, self.settings.interviewer_db)
        return replace(self, turns=turns, corrected=False)

    def with_settings(self, settings: Settings, progress: Progress = no_progress) -> Prosody:
        """Measured in another way, keeping corrected turns. The sound is read again only if it has to be."""
        tracks = self.tracks
        if (settings.channel, settings.pitch_range_hz) != (self.settings.channel, self.settings.pitch_range_hz):
            tracks = track(
                tracks.audio, channel=settings.channel, pitch_range_hz=settings.pitch_range_hz, progress=progress
            )
        changed = replace(self, tracks=tracks, settings=settings)
        return changed if self.corrected else changed.automatic()

    def rows(self) -> list[dict]:
        """The `COLUMNS` of each segment."""
        audio = self.tracks.audio
        name = str(audio.source) if isinstance(audio.source, Path) else audio.name
        rows = segment_features(self.tracks, self.turns, self.edges_s)
        saved = "saved or corrected turns" if self.corrected else self._doubt()
        return [{**row, "file": name, "note": "; ".join(filter(None, (row["note"], saved)))} for row in rows]

    def _doubt(self) -> str:
        """A remark on quieter speech that was kept for want of evidence that it is somebody else's."""
        if self.settings.interviewer_db is not None or any(turn.who != SUBJECT for turn in self.turns):
            return ""
        spans = np.reshape([turn[:2] for turn in self.turns], (-1, 2))
        kept_s = np.diff(spans[quieter(self.tracks, spans)]).sum()
        return f"{kept_s:.1f} s of the recording are much quieter, and were kept as the same voice" if kept_s else ""

    def table(self) -> pd.DataFrame:
        """A row for each segment. What cannot be measured is NaN, and `note` says why."""
        return features_table(self.rows())

    def track_table(self) -> pd.DataFrame:
        """`time_s`, `power_db` (of full scale), `pitch_hz` and `aperiodicity`, every 5 ms."""
        import pandas as pd

        tracks = self.tracks
        columns = {"time_s": tracks.times_s, "power_db": tracks.power_db, "pitch_hz": tracks.pitch_hz}
        return pd.DataFrame({**columns, "aperiodicity": tracks.aperiodicity}, dtype=float).round(3)

    def write_textgrid(self, path: Path | str) -> None:
        """Export the turns, utterances and gaps for Praat."""
        write_textgrid(path, self.turns, self.tracks.audio.duration_s)

    def save_turns(self) -> Path:
        """Keep corrections beside the recording, where every later analysis finds them. With none, remove that file.

        A file that was made elsewhere, or changed since it was read, is refused and left as it is.
        """
        if self.file is None:
            raise InputError("This sound has no file to keep its turns beside. Export a TextGrid instead.")
        (self.file.write if self.corrected else self.file.clear)(self.turns)
        return self.file.path


def analyse(source: AudioSource, settings: Settings = DEFAULTS, progress: Progress = no_progress) -> Prosody:
    """Track one recording, and find who speaks when, or take the turns that are saved beside it.

    Parameters
    ----------
    source : path, Sound or Audio
        A sound file, or a sound in memory.
    settings : Settings
        How to measure.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Prosody
        Tracks every 5 ms, and turns in seconds.
    """
    audio = open_audio(source)
    file = TurnsFile(audio.source, audio.duration_s) if isinstance(audio.source, Path) else None
    tracks = track(audio, channel=settings.channel, pitch_range_hz=settings.pitch_range_hz, progress=progress)
    if file and file.turns is not None:
        return Prosody(tracks, file.turns, settings, True, file)
    return Prosody(tracks, [], settings, False, file).automatic()


def measure(
    sources: Sounds,
    settings: Settings = DEFAULTS,
    progress: Progress = no_progress,
    each: Callable[[Prosody], object] | None = None,
) -> pd.DataFrame:
    """The features of any number of recordings.

    The other parameters are those of `analyse`.

    Parameters
    ----------
    sources : path, sound or list of them
        Files, folders or sounds in memory.
    each : callable, optional
        Given every recording's `Prosody` in turn.

    Returns
    -------
    DataFrame
        A row for each segment, with NaN for what cannot be measured.
    """
    audios = open_all(sources)
    rows, done, total_s = [], 0.0, sum(audio.duration_s for audio in audios)
    for audio in audios:
        prosody = analyse(audio, settings, part(progress, done, done := done + audio.duration_s / total_s))
        rows += prosody.rows()
        if each:
            each(prosody)
    return features_table(rows)


def features_table(rows: list[dict]) -> pd.DataFrame:
    """`Prosody.rows`, of any number of recordings, as one table."""
    import pandas as pd

    return pd.DataFrame(rows, columns=list(COLUMNS))
