"""From sounds to ensembles of filters, for one coherence interval or a sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, named, no_progress, part, steps
from ...acquisition.stimuli import FRAME_S
from ..audio import Sounds
from .ascent import ascend
from .corpus import read_corpus
from .ensemble import Ensemble, interval_name
from .objective import coherence
from .persistence import activation_times
from .settings import INTERVALS_S, PATCH_FRAMES, Settings, lags_of
from .shapes import measure_shapes
from .whitening import Whitened, whiten

GLIMPSED_FILTERS = 60
_PATCHES_PER_DIMENSION = 20
_CHANCE_SPREADS, _LEAST_GAIN = 3.5, 0.15
_PREPARING_PASSES = 10
"""Reading and whitening take about as long as so many passes."""


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Learning under way: the first few filters, and the objective so far."""

    interval_s: float
    filters: np.ndarray
    objective: np.ndarray


def learn(
    sounds: Sounds,
    interval_s: float = 0.25,
    settings: Settings | None = None,
    held_out: Sounds | None = None,
    progress: Progress = no_progress,
) -> Ensemble:
    """Learn filters that maximise equation 4 of Carlin and Elhilali under the constraints of their equation 6.

    The other parameters are those of `sweep`.

    Parameters
    ----------
    interval_s : float
        The coherence interval, from 0.005 to 2.5 s.

    Returns
    -------
    Ensemble
        Its `filters` are (filter, lag, channel), with lags 5 ms apart.
    """
    return sweep(sounds, [interval_s], settings, held_out, progress)[0]


def sweep(
    sounds: Sounds,
    intervals_s: Sequence[float] = INTERVALS_S,
    settings: Settings | None = None,
    held_out: Sounds | None = None,
    progress: Progress = no_progress,
    show: Callable[[Glimpse | Ensemble], object] | None = None,
) -> list[Ensemble]:
    """Learn an ensemble for each interval, in the order given, from the same patches and the same random start.

    Parameters
    ----------
    sounds : path, sound or list of them
        Files, folders or sounds in memory.
    intervals_s : sequence of float
        One that is longer than every sound is left out with a remark, or refused if it is the first.
    settings : Settings, optional
        The size of the problem, and the spectrogram.
    held_out : path, sound or list of them, optional
        Sounds to test on; by default every fifth file.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.
    show : callable, optional
        Given a `Glimpse` after each pass, and each `Ensemble` as it is finished.

    Returns
    -------
    list of Ensemble
        One for each interval.
    """
    settings, all_lags = settings or Settings(), list(dict.fromkeys(map(lags_of, intervals_s)))
    if not all_lags:
        raise InputError("Give at least one coherence interval.")
    prepared = _PREPARING_PASSES / (_PREPARING_PASSES + settings.passes * len(all_lags))
    corpus = read_corpus(sounds, settings, held_out, part(progress, 0, 0.3 * prepared))
    usable, remarks = _fitting_intervals(all_lags, max(map(len, corpus.training)))
    training = _whitened(corpus.training, settings, part(progress, 0.3 * prepared, 0.85 * prepared))
    versions = [corpus.held_out, *corpus.shuffled] if corpus.held_out else []
    testing = [
        training.applied(frames, step) for frames, step in steps(versions, part(progress, 0.85 * prepared, prepared))
    ]
    remarks = (*corpus.remarks, *remarks, *_cautions(training, testing))
    ensembles = []
    start = np.random.default_rng(settings.seed).standard_normal((len(training.basis), settings.filters))
    for lags, step in steps(usable, part(progress, prepared, 1)):
        interval_s, objective, weights = round(lags * FRAME_S, 6), [], start
        shown = named(step, f"Coherence over {interval_name(interval_s)}")
        for weights, value in ascend(
            training.patches, training.runs, start, lags, settings.passes, settings.batch, shown
        ):
            objective.append(value)
            if show:
                show(Glimpse(interval_s, training.filters(weights[:, :GLIMPSED_FILTERS]), np.array(objective)))
        ensemble = _measured(weights, interval_s, np.array(objective), training, testing, settings)
        chance = (
            f"Over {ensemble.name}, most filters are no more coherent on this sound than on the same sound shuffled."
        )
        doubts = (chance,) * bool(testing and ensemble.beats_shuffled.mean() < 0.5)
        ensembles.append(replace(ensemble, remarks=remarks + doubts))
        if show:
            show(ensembles[-1])
    return ensembles


def _fitting_intervals(all_lags: list[int], frames: int) -> tuple[list[int], list[str]]:
    too_long = [lags for lags in all_lags if lags + PATCH_FRAMES > frames]
    names = some([interval_name(lags * FRAME_S) for lags in too_long])
    reason = f"the longest excerpt lasts {frames * FRAME_S:g} s, of which a filter covers {PATCH_FRAMES * FRAME_S:g} s"
    if all_lags[0] in too_long:
        raise InputError(f"Coherence over {names} cannot be learned: {reason}. Shorten it, or use longer sounds.")
    return [lags for lags in all_lags if lags not in too_long], [f"Left out {names}: {reason}."] * bool(too_long)


def _whitened(spectrograms: list[np.ndarray], settings: Settings, progress: Progress) -> Whitened:
    count = sum(len(frames) - PATCH_FRAMES + 1 for frames in spectrograms)
    training = whiten(spectrograms, PATCH_FRAMES, min(settings.kept_dimensions, count // 2), progress)
    if (most := len(training.basis)) < settings.filters:
        raise InputError(
            f"These sounds ({count:,} patches) vary enough for {most} uncorrelated filters, not {settings.filters}. "
            "Ask for fewer filters, or use more sound, or more varied sound."
        )
    return training


def _cautions(training: Whitened, testing: list[Whitened]) -> list[str]:
    count, dimensions = training.patches.shape
    few = f"{count:,} patches are few for {dimensions} dimensions: expect noisy filters. More sound would help."
    none = "There was too little sound to hold any out, so no filter could be tested, and all count as noisy."
    return [few] * (count < _PATCHES_PER_DIMENSION * dimensions) + [none] * (not testing)


def _measured(
    weights: np.ndarray,
    interval_s: float,
    objective: np.ndarray,
    training: Whitened,
    testing: list[Whitened],
    settings: Settings,
) -> Ensemble:
    lags = lags_of(interval_s)
    terms = coherence(training.patches @ weights, training.runs, lags)
    order = np.argsort(-terms)
    filters = training.filters(weights[:, order])
    signs = np.where(filters.max((1, 2)) >= -filters.min((1, 2)), 1, -1).astype(np.float32)
    weights, filters = weights[:, order] * signs, filters * signs[:, None, None]
    held_out, activation_s = np.full((2, 3, len(order)), np.nan)
    for version, sound in enumerate(testing):
        responses = sound.patches @ weights
        held_out[version] = coherence(responses, sound.runs, lags) / np.mean(responses**2, 0, dtype=float) ** 2
        activation_s[version] = activation_times(responses, sound.runs)
    return Ensemble(
        interval_s,
        settings,
        filters,
        offsets=training.offsets @ weights,
        objective=objective,
        coherence=terms[order],
        held_out_coherence=held_out[0],
        activation_s=activation_s[0],
        shuffled_coherence=held_out[1:].mean(0),
        shuffled_activation_s=activation_s[1],
        beats_shuffled=_beats_chance(*np.log(held_out + 1e-12)),
        shapes=measure_shapes(filters, settings.channels_per_octave),
    )


def _beats_chance(found: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which filters' log coherence exceeds that on two shuffles, by more than the shuffles differ from each other."""
    spread = 1.28 * np.median(np.abs(first - second))  # the standard deviation of the excess, if it were chance
    return found - (first + second) / 2 > np.maximum(_CHANCE_SPREADS * spread, _LEAST_GAIN)
