"""The rate of frames that do not carry their own: those of some movies, and of the user's features."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError
from ..movies import untimed_frames
from ..recording import Recording
from ..stimuli import FRAME_S, Stimuli, held
from .feature_files import OWN_FEATURES
from .idle_choices import refuse

_MOST_VALUES = 2**29
_LONG_S = 1.0
_LEAST_FRAMES = 50
_USUAL_HZ = (10, 15, 20, 24, 25, 30, 40, 50, 60, 75, 85, 100, 120, 144, 200, 240, 250, 500, 1000, 2000, 5000, 10_000)


def with_own_trace(
    stimuli: Stimuli, traces: Mapping[str, np.ndarray], durations_s: np.ndarray, choices: Choices, remarks: list[str]
) -> Stimuli:
    """A lone stimulus with its course, if nothing else describes it and the spikes' file holds one that fills it."""
    trials = len(durations_s)
    traces = {name: trace for name, trace in traces.items() if len(trace) >= _LEAST_FRAMES and len(trace) != trials}
    if len(stimuli) != 1 or stimuli.kind != "parameters" or stimuli.features or choices.features or len(traces) != 1:
        return stimuli
    ((name, trace),) = traces.items()
    rates_hz = [choices.frame_rate] if choices.frame_rate else _USUAL_HZ
    fits = [hz for hz in rates_hz if (np.abs(len(trace) / hz - durations_s) < 0.01 * durations_s).all()]
    whole_session = (
        trials > 1 and not len(trace) % trials and (trace.reshape(trials, -1) == trace[: len(trace) // trials]).all()
    )
    if not fits or whole_session or not np.isfinite(trace).all():
        remarks.append(f"If {name} is the stimulus's course, give the --duration and --frame-rate that fit it.")
        return stimuli
    remarks.append(
        f"{name} was read as the stimulus's course, at {fits[0]:g} frames a second, at which it fills a trial. "
        "--features gives another."
    )
    frames = trace.astype(float)[:, None]
    steps = frames if choices.frame_rate else held(frames, np.arange(1, len(frames) + 1) / fits[0])
    return stimuli.with_features(OWN_FEATURES, [steps])


def with_frame_rate(recording: Recording, choices: Choices) -> Recording:
    """The recording with its movies' rate, and its own features on the steps of `FRAME_S`."""
    stimuli, rate_hz = recording.stimuli, choices.frame_rate
    traces = [array for array in stimuli.features.get(OWN_FEATURES, ()) if array.ndim == 2]
    if rate_hz and not traces and stimuli.kind == "parameters":  # (stimulus, frame), of one channel
        traces = [array[:, None] for array in stimuli.features.get(OWN_FEATURES, ())]
    if stimuli.kind != "movie" and not traces:
        refuse(choices, ["frame_rate"], "There are no movies, and no features of shape (stimulus, frame, channel)")
        return recording
    remarks = list(recording.remarks)
    if stimuli.kind == "movie" and not (rate_hz or stimuli.frame_rate_hz or stimuli.descriptors):
        frames = [untimed_frames(path) if isinstance(path, Path) else 0 for path in stimuli.media]
        rate_hz = _filling_rate_hz(recording, frames, "movies", remarks) if any(frames) else None
    elif stimuli.kind == "parameters" and not rate_hz:
        shares = [
            len(traces[stimuli.index(t.stimulus)]) * FRAME_S / t.duration_s
            for t in recording.trials
            if t.duration_s and t.duration_s >= _LONG_S
        ]
        if shares and not 0.34 < np.median(shares) < 2.4:  # far from what the usual step gives
            rate_hz = _filling_rate_hz(recording, [len(array) for array in traces], "features", remarks)
        elif shares and abs(np.median(shares) - 1) > 0.1:
            remarks.append(
                f"The features are taken to have a frame every 5 ms, so they last {np.median(shares):.0%} of their "
                "trials. --frame-rate gives another rate."
            )
    if rate_hz and stimuli.kind == "movie":
        stimuli = replace(stimuli, frame_rate_hz=rate_hz, descriptors={})
    if rate_hz and traces and (choices.frame_rate or stimuli.kind != "movie"):
        if sum(array.size for array in traces) / rate_hz / FRAME_S > _MOST_VALUES:
            raise InputError(f"At {rate_hz:g} frames a second the features pass 2 GB. Give fewer channels.")
        stepped = [held(array, np.arange(1, len(array) + 1) / rate_hz) for array in traces]
        stimuli = stimuli.with_features(OWN_FEATURES, stepped)
    return replace(recording, stimuli=stimuli, remarks=tuple(remarks))


def _filling_rate_hz(recording: Recording, frames: list[int], what: str, remarks: list[str]) -> float:
    """The rate at which each stimulus's frames fill its trials, if that is one whole number."""
    counts = np.array([(frames[recording.stimuli.index(t.stimulus)], t.duration_s or np.nan) for t in recording.trials])
    rates_hz = (counts[:, 0] / counts[:, 1])[counts[:, 0] > 1]
    if not len(rates_hz) or not (np.abs(rates_hz / max(np.rint(rates_hz[0]), 1) - 1) < 0.002).all():
        raise NeedsChoices(f"The {what} do not say how long their frames last. Give their rate with --frame-rate.")
    remarks.append(
        f"The {what} are taken to run at {rates_hz[0]:.0f} frames a second, at which they fill their trials. "
        "--frame-rate gives another rate."
    )
    return float(np.rint(rates_hz[0]))
