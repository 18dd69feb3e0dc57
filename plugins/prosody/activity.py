"""Who speaks when: the turns of the subject and of the interviewer (section 6.2.4)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...acquisition.errors import InputError, check_choice
from .detection import speech_spans
from .interviewer import other_voice, quieter
from .tracking.tracks import Tracks

SUBJECT, INTERVIEWER, SILENCE = LABELS = ("subject", "interviewer", "silence")
HANGOVER_S = 0.2


class Turn(NamedTuple):
    """A stretch of speech by the subject or the interviewer."""

    start_s: float
    stop_s: float
    who: str = SUBJECT


def find_turns(tracks: Tracks, hangover_s: float = HANGOVER_S, interviewer_db: float | None = None) -> list[Turn]:
    """The stretches of speech, in order.

    A stretch is the interviewer's if it lies more than `interviewer_db` below the subject's usual level; infinity
    leaves nobody out. By default it must be one of a clearly quieter group, and in another voice.
    """
    if not 0 <= hangover_s <= 3 or (interviewer_db is not None and not interviewer_db > 0):
        raise InputError("Give a hangover from 0 to 3 s, and an interviewer's level above 0 dB.")
    if tracks.levels.silent:
        return []
    spans = speech_spans(tracks, hangover_s)
    left_out = quieter(tracks, spans, interviewer_db)
    if interviewer_db is None:
        left_out = other_voice(tracks, spans, left_out)
    return [
        Turn(start, stop, INTERVIEWER if out else SUBJECT)
        for (start, stop), out in zip(spans.tolist(), left_out, strict=True)
    ]


def relabelled(turns: Iterable[Turn], start_s: float, stop_s: float, who: str) -> list[Turn]:
    """The turns after giving a span to the subject, the interviewer or silence."""
    check_choice("label", who, LABELS)
    if not 0 <= start_s < stop_s < np.inf:
        raise InputError(f"The span from {start_s:g} to {stop_s:g} s is empty. Let it stop after it starts.")
    changed = [] if who == SILENCE else [Turn(start_s, stop_s, who)]
    for turn in turns:
        changed += [turn._replace(stop_s=min(turn.stop_s, start_s)), turn._replace(start_s=max(turn.start_s, stop_s))]
    return tidied(changed)


def tidied(turns: Iterable[Turn]) -> list[Turn]:
    """In order, without empty turns, and with one speaker's touching turns joined. Overlaps are refused."""
    tidy: list[Turn] = []
    for turn in sorted(given for given in turns if given.stop_s > given.start_s):
        check_choice("speaker", turn.who, (SUBJECT, INTERVIEWER))
        pause_s = turn.start_s - tidy[-1].stop_s if tidy else np.inf
        if pause_s < -1e-6:
            raise InputError(f"Two turns overlap at {turn.start_s:g} s. Let one stop before the next starts.")
        if pause_s < 1e-6 and tidy[-1].who == turn.who:
            turn = tidy.pop()._replace(stop_s=turn.stop_s)
        tidy.append(turn)
    return tidy
