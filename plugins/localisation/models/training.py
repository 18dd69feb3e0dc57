"""Training the localisation models on speech rendered through a head."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ....acquisition.errors import InputError
from ....acquisition.progress import Progress, no_progress, part
from ...audio import Sounds
from ..heads import Head, circle
from ..rendering import at_ears, diffuse_field
from ..sofa import read_head
from ..speech import Speech, read_speech
from .cues import SIZE, Cues
from .frames import RATE_HZ, steps_in
from .interaural import InterauralModel
from .localiser import BETTER_METHODS, METHODS, Heard, Localiser
from .spectral import SpectralModel
from .thesis import EarSvm

SNRS_DB = (None, 40.0, 20.0, 5.0)
"""What a model for recordings of unknown quality is trained on. None is no noise."""
_RESPONSE_S, _PROBE_S = 0.010, 48.0


@dataclass(frozen=True, eq=False)
class Scene:
    """A head at 16 kHz with responses cut to the thesis's 10 ms, and the directions in use."""

    head: Head
    azimuths_deg: np.ndarray

    @classmethod
    def of(cls, head: Head | Path | str | None, azimuths_deg: np.ndarray) -> Scene:
        head = read_head(head)
        head.ring(azimuths_deg)  # refuses directions that were not measured
        head = head.only(np.abs(head.elevations_deg) <= 25)
        return cls(head.resampled(RATE_HZ).trimmed(_RESPONSE_S), azimuths_deg)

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
        probe = np.concatenate([stream[: round(_PROBE_S * RATE_HZ / len(streams))] for stream in streams])
        seed, probes = rng.integers(2**32), []
        for azimuth in self.azimuths_deg:
            progress(0.8 + 0.2 * len(probes) / len(streams), f"Comparing directions: {azimuth:g}°")
            probes.append(Cues.of(at_ears(probe, self.head, azimuth, snr_db, np.random.default_rng(seed))))
        return Lesson(heard, [*probes, Cues.of(np.stack([probe, probe]))])

    def interaural(self) -> InterauralModel:
        responses = self.head.ring(self.azimuths_deg).responses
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
        How many directions, evenly spaced all round, from 2 to 72.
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
    scene, rng = Scene.of(head, circle(directions)), np.random.default_rng(seed)
    streams = read_speech(speech, seed, part(progress, 0, 0.1)).dealt(directions, least_speech_s(averaging_s))
    lessons, edges = [], np.linspace(0.1, 0.7, len(snrs_db) + 1)
    for snr_db, start, stop in zip(snrs_db, edges, edges[1:], strict=False):
        methods = BETTER_METHODS if lessons else METHODS
        lessons.append(scene.lesson(streams, snr_db, methods, rng, part(progress, start, stop)))
    return fit(scene, lessons, averaging_s, True, part(progress, 0.7, 1))


def least_speech_s(averaging_s: float) -> float:
    """How much speech a direction needs, so that a last part can be held out."""
    steps_in(averaging_s)
    return 2 * averaging_s + 1


def fit(scene: Scene, lessons: list[Lesson], averaging_s: float, confidence: bool, progress: Progress) -> Localiser:
    """Fit the models, and weigh their evidence by how it fares on the last speakers when those are left out.

    The SVMs' decisions need no weighing, so without `confidence` they are fitted only once.
    """
    steps = steps_in(averaging_s)
    parts = [[_held_out(heard, steps, confidence) for heard in lesson.heard] for lesson in lessons]
    early = [Lesson([pair[0] for pair in pairs], lesson.probes) for pairs, lesson in zip(parts, lessons, strict=True)]
    draft = _fit(scene, early, averaging_s, part(progress, 0, 0.4))
    found = [(direction, draft.evidence(pair[1])) for pairs in parts for direction, pair in enumerate(pairs)]
    trust = {}
    for method in found[0][1]:
        cases = [
            (direction, evidence[method][::2, : len(scene.azimuths_deg)])
            for direction, evidence in found
            if method in evidence
        ]
        truth = np.concatenate([np.full(len(kinds), direction) for direction, kinds in cases])
        trust[method] = _trust(np.concatenate([kinds for _, kinds in cases]), truth)
    return replace(_fit(scene, lessons, averaging_s, part(progress, 0.4, 1)), trust=trust)


def _held_out(heard: Heard, steps: int, with_patterns: bool) -> tuple[Heard, Heard]:
    """The first three quarters and the rest. Streams take speakers in turn, so the parts have different ones."""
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
    spectral = tuple(
        SpectralModel.fit([(shifts[:, ears], [shapes[:, ears] for shapes in examples]) for shifts, examples in levels])
        for ears in (0, 1, slice(None))
    )
    return Localiser(scene.head.name, scene.azimuths_deg, averaging_s, svms, spectral, scene.interaural())


def _trust(evidence: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Positive factors for the kinds in (window, direction, kind) that make the true directions likeliest."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    evidence = evidence.astype(float) - evidence[np.arange(len(truth)), truth][:, None]
    scale = evidence.std((0, 1)) + 1e-9
    evidence /= scale

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(evidence @ factors, 1)
        surprise = -logs[np.arange(len(truth)), truth].sum() + 0.01 * factors @ factors
        return surprise, np.tensordot(np.exp(logs), evidence) + 0.02 * factors

    return minimize(loss, np.ones(len(scale)), jac=True, bounds=[(1e-3, None)] * len(scale)).x / scale
