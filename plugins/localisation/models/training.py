"""Training the localisation models on speech rendered through a head."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ....acquisition.errors import InputError
from ....acquisition.progress import Progress, no_progress, part
from ...audio import Sounds
from ..heads import Head, circle, evenly, wrapped
from ..rendering import at_ears, diffuse_field
from ..sofa import read_head
from ..speech import Speech, read_speech
from . import mismatch
from .cues import SIZE, Cues
from .frames import RATE_HZ, SPAN, STEP, steps_in
from .interaural import InterauralModel
from .localiser import BETTER_METHODS, METHODS, Heard, Localiser
from .spectral import SpectralModel
from .thesis import EarSvm
from .trust import Evidence, fit_trust

SNRS_DB = (None, 40.0, 20.0, 5.0)
"""What a model for recordings of unknown quality is trained on. None is no noise."""
_RESPONSE_S, _PROBE_S = 0.010, 576.0
"""The probe's seconds are shared among its directions."""
_TRIALS = 720


@dataclass(frozen=True, eq=False)
class Scene:
    """A head at 16 kHz with responses cut to the thesis's 10 ms, and the directions in use."""

    head: Head
    azimuths_deg: np.ndarray
    continuous: bool = False
    """Whether the better models are to know the directions between those too."""

    @classmethod
    def of(cls, head: Head | Path | str | None, azimuths_deg: np.ndarray) -> Scene:
        head = read_head(head)
        head.ring(azimuths_deg)  # refuses directions that were not measured
        head = head.only(np.abs(head.elevations_deg) <= 25)
        return cls(head.resampled(RATE_HZ).trimmed(_RESPONSE_S), azimuths_deg)

    def all_round(self) -> Scene:
        """The continuous scene, if the head was measured densely enough for one."""
        try:
            self.head.ring(circle(72) + 2.5)
        except InputError:
            return self
        return replace(self, continuous=True)

    @property
    def probed_deg(self) -> np.ndarray:
        """The spectral models' directions."""
        return circle(72) if self.continuous else self.azimuths_deg

    @cached_property
    def ring(self) -> Head:
        """The interaural model's directions. At high frequencies, a few degrees are a large turn of phase."""
        return self.head.ring(evenly(360) if self.continuous else self.azimuths_deg)

    def listen(
        self,
        streams: Sequence[np.ndarray],
        snr_db: float | None,
        methods: Collection[str],
        rng: np.random.Generator,
        progress: Progress,
    ) -> list[Heard]:
        """Each stream from its own direction."""
        heard = []
        for stream, azimuth in zip(streams, self.azimuths_deg, strict=True):
            progress(len(heard) / len(streams), f"Rendering speech from {azimuth:g}°")
            heard.append(Heard.of(at_ears(stream, self.head, azimuth, snr_db, rng), methods))
        return heard

    def lesson(
        self,
        streams: Sequence[np.ndarray],
        snr_db: float | None,
        methods: Collection[str],
        rng: np.random.Generator,
        progress: Progress,
    ) -> Lesson:
        """What `methods` learn from, at one noise level."""
        heard = self.listen(streams, snr_db, methods, rng, part(progress, 0, 0.8))
        if not set(methods) & set(BETTER_METHODS):
            return Lesson(heard, [])
        length = round(min(_PROBE_S / len(self.probed_deg), 48) * RATE_HZ / len(streams))
        probe = np.concatenate([stream[:length] for stream in streams])
        seed, probes = rng.integers(2**32), []
        for azimuth in self.probed_deg:
            progress(0.8 + 0.2 * len(probes) / len(self.probed_deg), f"Comparing directions: {azimuth:g}°")
            probes.append(Cues.of(at_ears(probe, self.head, azimuth, snr_db, np.random.default_rng(seed))))
        return Lesson(heard, [*probes, Cues.of(np.stack([probe, probe]))])

    def interaural(self) -> InterauralModel:
        responses = self.ring.responses
        no_head = np.broadcast_to(np.eye(1, responses.shape[-1]), (1, *responses.shape[1:]))
        return InterauralModel.of(np.concatenate([responses, no_head]), diffuse_field(self.head, SIZE))


@dataclass(frozen=True, eq=False)
class Lesson:
    """Training speech at one noise level."""

    heard: list[Heard]
    """Different speech from each direction."""
    probes: list[Cues]
    """The same speech from each direction and, last, through no head."""


def train(
    speech: Sounds | Speech,
    head: Head | Path | str | None = None,
    *,
    directions: int = 12,
    averaging_s: float = 1.0,
    snrs_db: Sequence[float | None] = SNRS_DB,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Localiser:
    """Train every method on speech that is rendered through a head from all round.

    Parameters
    ----------
    speech : path, sound or list of them
        Mono speech to train on.
    head : Head or path, optional
        A head or its SOFA file; by default MIT KEMAR.
    directions : int
        How many directions the thesis's SVMs tell apart, from 2 to 72. The other methods know every degree.
    averaging_s : float
        How long each decision listens, from 0 to 10 s.
    snrs_db : sequence of float or None
        The levels of noise to learn; None is no noise. The thesis's SVMs learn only the first.
    seed : int
        Fixes all that is drawn at random.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Localiser
        Ready for `locate`.
    """
    if not 1 <= len(snrs_db) <= 8:
        raise InputError("Give from one to eight SNRs to train on.")
    scene, rng = Scene.of(head, circle(directions)).all_round(), np.random.default_rng(seed)
    streams = read_speech(speech, seed, part(progress, 0, 0.1)).dealt(directions, least_speech_s(averaging_s))
    lessons, edges = [], np.linspace(0.1, 0.55, len(snrs_db) + 1)
    for snr_db, start, stop in zip(snrs_db, edges, edges[1:], strict=False):
        methods = BETTER_METHODS if lessons else METHODS
        lessons.append(scene.lesson(streams, snr_db, methods, rng, part(progress, start, stop)))
    steps = steps_in(averaging_s)
    draft = _fit(scene, _held_out(lessons, steps, True)[0], averaging_s, part(progress, 0.55, 0.6))
    late = np.concatenate([stream[-max(len(stream) // 4, steps * STEP + SPAN) :] for stream in streams])
    trust = _doubts(draft, scene.ring, late, rng, part(progress, 0.6, 0.9))
    return replace(_fit(scene, lessons, averaging_s, part(progress, 0.9, 1)), trust=trust, calibrated=True)


def least_speech_s(averaging_s: float) -> float:
    """How much speech a direction needs, so that a last part can be held out."""
    steps_in(averaging_s)
    return 2 * averaging_s + 1


def fit(scene: Scene, lessons: list[Lesson], averaging_s: float, progress: Progress) -> Localiser:
    """Models for just the conditions of these lessons, with evidence weighed on the last speakers when left out.

    The SVMs' decisions need no weighing, so they are fitted only once.
    """
    early, late = _held_out(lessons, steps_in(averaging_s), False)
    draft = _fit(scene, early, averaging_s, part(progress, 0, 0.4))
    cases = [
        (azimuth, draft.evidence(heard, 2))
        for lesson in late
        for azimuth, heard in zip(scene.azimuths_deg, lesson.heard, strict=True)
    ]
    return replace(_fit(scene, lessons, averaging_s, part(progress, 0.4, 1)), trust=_trust(draft, cases, 1))


def _doubts(
    draft: Localiser, ring: Head, speech: np.ndarray, rng: np.random.Generator, progress: Progress
) -> dict[str, np.ndarray]:
    """Each method's trust, from `speech` that `draft` never heard, in every kind of recording that it may meet."""
    length = steps_in(draft.averaging_s) * STEP + SPAN
    count, cases = min(_TRIALS, 40 * len(speech) // length, 1500 * RATE_HZ // length), []
    for trial in range(count):
        progress(trial / count, "Learning when to doubt")
        start, direction = rng.integers(len(speech) - length + 1), int(rng.integers(len(ring.responses)))
        # What came before lets a room's echo build up.
        samples = speech[max(start - RATE_HZ // 4, 0) : start + length]
        if samples[-length:].any():
            ears = mismatch.recording(samples, ring, direction, mismatch.KINDS[trial % len(mismatch.KINDS)], rng)
            heard = Heard.of(ears[:, -length:], BETTER_METHODS if trial % 5 else METHODS)
            cases.append((ring.azimuths_deg[direction], draft.evidence(heard, 2)))
    return _trust(draft, cases)


def _trust(
    model: Localiser, cases: list[tuple[float, dict[str, Evidence]]], signs: int | None = None
) -> dict[str, np.ndarray]:
    """From each true azimuth and what the methods found for it."""
    trust = {}
    for method in dict.fromkeys(method for _, found in cases for method in found):
        tried = [(azimuth, found[method]) for azimuth, found in cases if method in found]
        true_deg = np.concatenate([np.full(len(evidence.kinds), azimuth) for azimuth, evidence in tried])
        joined = Evidence(*map(np.concatenate, zip(*((found.kinds, found.signs) for _, found in tried), strict=True)))
        trust[method] = fit_trust(joined, model.directions_of(method), true_deg, signs)
    return trust


def _held_out(lessons: list[Lesson], steps: int, with_patterns: bool) -> tuple[list[Lesson], list[Lesson]]:
    """The first three quarters and the rest. Streams take speakers in turn, so the parts have different ones."""
    parts = [[_divided(heard, steps, with_patterns) for heard in lesson.heard] for lesson in lessons]
    early, late = (
        [Lesson([pair[side] for pair in pairs], lesson.probes) for pairs, lesson in zip(parts, lessons, strict=True)]
        for side in (0, 1)
    )
    return early, late


def _divided(heard: Heard, steps: int, with_patterns: bool) -> tuple[Heard, Heard]:
    cues, count = heard.cues, len(heard.cues.shapes if heard.cues else heard.patterns[0])
    cut = count - max(count // 4, steps)
    early, late = (
        Heard(
            heard.ears,
            tuple(patterns[rows] for patterns in heard.patterns if with_patterns),
            cues and Cues(cues.shapes[rows], cues.weights[rows], cues.covariance[rows]),
        )
        for rows in (slice(cut), slice(cut, None))
    )
    return early, late


def _fit(scene: Scene, lessons: list[Lesson], averaging_s: float, progress: Progress) -> Localiser:
    steps, first = steps_in(averaging_s), lessons[0]
    svms = tuple(
        EarSvm.fit([heard.patterns[ear] for heard in first.heard], steps, part(progress, 0.4 * ear, 0.4 * ear + 0.4))
        for ear in range(len(first.heard[0].patterns))
    )
    if not first.probes:
        return Localiser(scene.head.name, scene.azimuths_deg, averaging_s, svms)
    progress(0.8, "Learning how speech varies")
    stride = max(steps // 4, 1)
    levels = [
        (
            np.array([cues.mean_shapes(steps, stride).mean(0) for cues in lesson.probes]),
            [heard.cues.mean_shapes(steps, stride) for heard in lesson.heard if heard.cues],
        )
        for lesson in lessons
    ]
    places = np.abs(wrapped(scene.probed_deg - scene.azimuths_deg[:, None])).argmin(1)
    spectral = tuple(
        SpectralModel.fit(
            [(shifts[:, ears], [shapes[:, ears] for shapes in heard]) for shifts, heard in levels], places
        )
        for ears in (0, 1, slice(None))
    )
    return Localiser(scene.head.name, scene.azimuths_deg, averaging_s, svms, spectral, scene.interaural())
