"""The experiments of Kliper (2013), chapter 4, on the user's own recordings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, named, no_progress, part, steps
from ...acquisition.sounds import Sound
from ..audio import Sounds, check_audio, open_all, open_audio
from .codebook import LEVEL, MOST_MINUTES, SHORTEST_S, Codebook, Condition
from .degradation import BITS, Degradation
from .diagnosis import level_frames, speech_level
from .methods import BASELINES, DEFAULT, METHODS, prepare
from .restoring import restore, restored_pieces
from .scores import score

if TYPE_CHECKING:
    import pandas as pd

SIZES_MINUTES = (1.0, 3.0, 5.0, 10.0)
TEST_S = 60.0
DEGRADED = "degraded"
"""Stands in a sweep's `method` column for the input, which has no `minutes`."""
_RATE_HZ = 16_000


@dataclass(frozen=True, eq=False)
class Split:
    """One speaker's recordings, joined in order at 16 kHz and scaled to a peak of 1: a `test`, and what came before."""

    earlier: np.ndarray
    test: Sound
    minutes: list[float]
    """The codebook sizes that `earlier` allows."""

    @classmethod
    def of(cls, sources: Sounds, minutes: Sequence[float] = SIZES_MINUTES, test_s: float = TEST_S) -> Split:
        """The test follows the largest codebook. With too little speech, it is the last quarter at most."""
        if not minutes or not all(0.1 <= size <= MOST_MINUTES for size in minutes):
            raise InputError(f"Give codebook sizes from 0.1 to {MOST_MINUTES:g} minutes.")
        if not 1 <= test_s <= 600:
            raise InputError(f"The test cannot last {test_s:g} s. Use from 1 to 600.")
        parts, room = [], round((60 * max(minutes) + test_s) * _RATE_HZ)
        for audio in open_all(sources):
            if room > 0:
                parts.append(open_audio(audio, _RATE_HZ).samples(0, room))
                room -= len(parts[-1])
        joined = np.concatenate(parts)
        joined /= check_audio(open_audio(Sound(joined, _RATE_HZ), name="The speech"), 2 * SHORTEST_S).peak
        held = round(test_s * _RATE_HZ) if room <= 0 else min(round(test_s * _RATE_HZ), len(joined) // 4)
        test = Sound(joined[-held:], _RATE_HZ)
        check_audio(open_audio(test, name="The end of the speech, which is the test,"), 1)
        available = (len(joined) - held) / _RATE_HZ / 60
        return cls(joined[:-held], test, sorted({min(float(size), available) for size in minutes}))

    def codebook(self, minutes: float) -> Codebook:
        """From the first so many minutes."""
        return Codebook.of(Sound(self.earlier[: round(60 * minutes * _RATE_HZ)], _RATE_HZ), minutes)


def self_similarity(
    speaker: Sounds,
    others: Sounds | None = None,
    minutes: Sequence[float] = SIZES_MINUTES,
    test_s: float = TEST_S,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Table 4.1: rebuild clean speech, keeping its phase, from the nearest patches of other clean speech.

    The columns are `source`, `minutes`, `stoi` and `fwsnr_db`. The source "self" is the speaker's earlier speech,
    and "diversified" takes an equal share of each recording in `others`.

    The other parameters are those of `sweep`.

    Parameters
    ----------
    others : path, sound or list of them, optional
        Other speakers.

    Returns
    -------
    DataFrame
        A row for each source and size.
    """
    import pandas as pd

    split = Split.of(speaker, minutes, test_s)
    runs = [("self", size) for size in split.minutes]
    voices = [] if others is None else open_all(others)
    if voices:
        available = sum(voice.duration_s for voice in voices) / 60
        runs += [("diversified", size) for size in sorted({min(size, max(available, 0.1)) for size in split.minutes})]
    condition = Condition(Degradation(), speech_level(level_frames(split.test.samples, _RATE_HZ)) / LEVEL, _RATE_HZ)
    rows = []
    for (source, size), share in steps(runs, progress):
        step = named(share, f"{source.capitalize()}, {size:.3g} min")
        codebook = split.codebook(size) if source == "self" else Codebook.of(voices, size, part(step, 0, 0.1))
        restorer = prepare(codebook, condition, "thesis", part(step, 0.1, 0.2))
        pieces = restored_pieces(open_audio(split.test), restorer, 0.0, Degradation(), part(step, 0.2, 1))
        scores = score(split.test, Sound(np.concatenate(list(pieces)), _RATE_HZ))
        rows.append({"source": source, "minutes": size, **asdict(scores)})
    return pd.DataFrame(rows)


def sweep(
    speaker: Sounds,
    bits: Sequence[int] = BITS,
    minutes: Sequence[float] = SIZES_MINUTES,
    methods: Sequence[str] = (DEFAULT,),
    test_s: float = TEST_S,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Figure 4.5A: quantise held-out speech to each number of `bits`, and restore it from codebooks of each size.

    The columns are `method`, `minutes`, `bits`, `stoi` and `fwsnr_db`. Rows of the method `DEGRADED` score the input.

    Parameters
    ----------
    speaker : path, sound or list of them
        Clean recordings of one speaker, which are joined in order.
    bits : sequence of int
        Each from 1 to 8.
    minutes : sequence of float
        The sizes of codebook.
    methods : sequence of str
        Names from `METHODS`.
    test_s : float
        How much speech is held out.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    DataFrame
        A row for each method, size and number of bits.
    """
    import pandas as pd

    for method in methods:
        check_choice("method", method, METHODS)
    degradations = {depth: Degradation.quantisation(depth) for depth in sorted(bits)}
    if not degradations:
        raise InputError("Give at least one number of bits.")
    split = Split.of(speaker, minutes, test_s)
    settings = [(DEGRADED, np.nan)]
    settings += [(m, size) for m in dict.fromkeys(methods) for size in ([np.nan] if m in BASELINES else split.minutes)]
    runs, rows = list(product(settings, degradations)), []
    for ((method, size), depth), share in steps(runs, progress):
        step = named(share, f"{METHODS.get(method, 'Input')}, {depth} bits")
        step(0, "")
        result = Sound(degradations[depth].apply(split.test.samples), _RATE_HZ)
        if method != DEGRADED and np.ptp(result.samples):  # One bit can leave nothing at all.
            result = restore(result, None if np.isnan(size) else split.codebook(size), depth, method, None, step).audio
        rows.append({"method": method, "minutes": size, "bits": depth, **asdict(score(split.test, result))})
    return pd.DataFrame(rows)
