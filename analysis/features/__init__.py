"""From stimuli to the rows of the model and their features."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.progress import Progress, no_progress
from ...acquisition.stimuli import Stimuli
from ...acquisition.trials import Span
from ..snapshot import Rows
from . import images, sounds
from .design import Design
from .parameters import parameter_view

EARLIER = "earlier cells"
"""The feature set that holds an earlier experiment's predictions, which cells borrow from."""
MOST_FEATURELESS = 512
MOST_SOUND_BINS = 1_000_000
"""The most rows × bins for sounds: 1.6 GB of cues."""
_BATCH = 64


def describe(stimuli: Stimuli, progress: Progress = no_progress) -> None:
    """Fill `stimuli.descriptors`, unless that is done. They are all that an experiment needs of the files."""
    needed = {"sound": sounds.DESCRIPTORS, "image": images.DESCRIPTORS}.get(stimuli.kind, ())
    if all(name in stimuli.descriptors for name in needed):
        return
    if lacking := [name for name, medium in zip(stimuli.ids, stimuli.media, strict=True) if medium is None]:
        raise InputError(f"These stimuli have no {stimuli.kind} file: {some(lacking)}. Give every stimulus its file.")
    found: dict[str, list[np.ndarray]] = {name: [] for name in needed}
    for first in range(0, len(stimuli), _BATCH):
        progress(first / len(stimuli), f"Computing the features of {len(stimuli):,} {stimuli.kind}s")
        if stimuli.kind == "sound":
            batch = sounds.describe_sounds([stimuli.sound(i) for i in range(first, min(first + _BATCH, len(stimuli)))])
        else:
            batch = images.describe_images([Path(str(path)) for path in stimuli.media[first : first + _BATCH]])
        for name, arrays in batch.items():
            found[name] += arrays
    stimuli.descriptors.update(found)


def durations_s(stimuli: Stimuli) -> np.ndarray:
    """(stimulus,) for sounds; empty for other stimuli."""
    describe(stimuli)
    return np.concatenate([np.empty(0), *stimuli.descriptors.get("duration_s", ())])


def rows_of(stimuli: Stimuli, segment_s: float) -> Rows:
    """The stimuli themselves or, with a `segment_s`, the whole segments of each sound: at least one."""
    if not segment_s:
        return Rows(stimuli.ids, np.arange(len(stimuli)), np.zeros(len(stimuli)), segmented=False)
    counts = np.maximum((durations_s(stimuli) / segment_s + 1e-6).astype(int), 1)
    stimulus = np.repeat(np.arange(len(stimuli)), counts)
    start_s = (np.arange(len(stimulus)) - (np.cumsum(counts) - counts)[stimulus]) * segment_s
    ids = tuple(f"{stimuli.ids[s]}@{round(at, 6):g}" for s, at in zip(stimulus, start_s.tolist(), strict=True))
    return Rows(ids, stimulus, start_s, segmented=True)


def design_of(stimuli: Stimuli, rows: Rows, bin_edges_s: np.ndarray | None) -> Design:
    """Every feature set of the rows. `bin_edges_s` is None where responses are amplitudes, without times."""
    describe(stimuli)
    feature_sets: dict[str, np.ndarray] = {}
    cues = times_s = frequencies_hz = None
    stop_s = durations_s(stimuli).max(initial=0) or (1.0 if bin_edges_s is None else bin_edges_s[-1])
    span_s = (0.0, stop_s)
    if bin_edges_s is not None:
        span_s = (bin_edges_s[0] - sounds.LEAD_IN_S, bin_edges_s[-1])
        span_s = span_s if rows.segmented else (0.0, min(stop_s, bin_edges_s[-1]))
    if stimuli.kind == "image":
        feature_sets = images.image_views(stimuli.descriptors)
    elif stimuli.kind == "sound":
        spectrograms = sounds.Spectrograms(stimuli.descriptors["spectrogram"])
        patches, times_s = spectrograms.patches(rows, span_s)
        frequencies_hz = spectrograms.frequencies_hz
        feature_sets = {"cepstrum": sounds.row_cepstra(stimuli.descriptors["spectrum"], rows), "spectrogram": patches}
        if bin_edges_s is not None:
            if len(rows) * (len(bin_edges_s) - 1) > MOST_SOUND_BINS:
                raise InputError(
                    f"{len(rows):,} sounds or segments with {len(bin_edges_s) - 1} bins each are past the limit of "
                    f"{MOST_SOUND_BINS:,} bins in all. Use wider bins or fewer sounds."
                )
            cues = spectrograms.cues(rows, bin_edges_s)
    table, columns = parameter_view(stimuli.parameters, len(stimuli))
    if columns:
        feature_sets["parameters"] = table[rows.stimulus]
    for name, arrays in stimuli.features.items():
        if name == EARLIER:
            continue
        own = sounds.Timeline(arrays).patches(rows, span_s, 4)[0] if arrays[0].ndim == 2 else np.stack(arrays)
        feature_sets[f"{name} (given)" if name in feature_sets else name] = (
            own if arrays[0].ndim == 2 else own[rows.stimulus]
        )
    if not feature_sets:
        feature_sets["identity"] = _identity(len(stimuli))
    feature_sets = {name: view.reshape(len(rows), -1) for name, view in feature_sets.items()}
    earlier = (
        _earlier(stimuli.features[EARLIER], rows, span_s, bin_edges_s, cues) if EARLIER in stimuli.features else None
    )
    return Design(feature_sets, cues, columns, times_s, frequencies_hz, earlier)


def _earlier(
    arrays: Sequence[np.ndarray], rows: Rows, span_s: Span, bin_edges_s: np.ndarray | None, cues: np.ndarray | None
) -> np.ndarray:
    if arrays[0].ndim == 1:
        own = np.stack(arrays)[rows.stimulus, None]
    elif bin_edges_s is None:
        own = sounds.Timeline(arrays).patches(rows, span_s, 1)[0]
    else:
        own = sounds.Timeline(arrays).patches(rows, (bin_edges_s[0], bin_edges_s[-1]), len(bin_edges_s) - 1)[0]
    return own.mean(1) if cues is None else own[:, np.arange(cues.shape[1]) * own.shape[1] // cues.shape[1]]


def _identity(count: int) -> np.ndarray:
    if count > MOST_FEATURELESS:
        raise InputError(
            f"Nothing tells these {count:,} stimuli apart but their ids, which works for at most {MOST_FEATURELESS}. "
            "Give them sounds, images, parameters or a feature matrix."
        )
    return np.eye(count)
