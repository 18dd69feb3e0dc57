"""The trials that a report rests on: where they came from, their checksum, and the copy that is kept of them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....acquisition.iso_plans import plans_to_json
from ....acquisition.journal import write_recording
from ....acquisition.progress import Progress
from ....acquisition.recording import Recording
from ....acquisition.trials import Span, Spikes, Trial

if TYPE_CHECKING:
    from ....analysis import Experiment

COPY = "trials.isor"


@dataclass(frozen=True)
class Provenance:
    """Where a report's trials came from."""

    path: Path | None = None
    """A recording that will not change, so that the report need not keep a copy of its trials."""
    choices: Mapping[str, Any] = field(default_factory=dict)
    checksum: str = ""
    stamp: Any = None
    """See `ResultFolder.stamp`."""


def checksum_of(recording: Recording) -> str:
    """It changes with any spike, trial, stimulus, label, exclusion or note, wherever the files are."""
    digest, stimuli = hashlib.sha256(), recording.stimuli

    def add(*values: Any) -> None:
        for value in values:
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
                digest.update(b"%d:" % value.size)
                digest.update(np.ascontiguousarray(value).data.cast("B") if value.size else b"")
            else:
                digest.update(json.dumps(value, default=lambda value: np.asarray(value).tolist()).encode())

    add(recording.units, {name: dict(texts) for name, texts in recording.unit_labels.items()}, recording.log)
    add(dict(recording.settings), sorted(recording.excluded_trials), sorted(recording.excluded_units))
    add(*plans_to_json(recording.tests))
    add(stimuli.ids, stimuli.groups, [*stimuli.parameters, *stimuli.features], *stimuli.parameters.values())
    add(*(array for arrays in stimuli.features.values() for array in arrays))
    for medium in stimuli.media:
        if isinstance(medium, Path):
            digest.update(medium.read_bytes() if medium.is_file() else b"")
        elif medium:
            add(medium.rate_hz, medium.samples)
    add(
        [
            (trial.stimulus, trial.onset_s, trial.observed_s, trial.duration_s, trial.random)
            for trial in recording.trials
        ]
    )
    spikes = units = None
    for trial in recording.trials:
        digest.update(b"trial")
        if trial.values is not None:
            add(trial.values)
        if trial.conditions:
            add(sorted(trial.conditions.items()))
        if trial.recorded is not None:
            add(trial.recorded)
        if trial.units is not units and trial.units != units:
            add(trial.units)
        if trial.spikes and trial.spikes is not spikes:
            add(trial.spikes.times_s, trial.spikes.unit.astype(np.int32))
        spikes, units = trial.spikes, trial.units
    return digest.hexdigest()[:32]


def write_copy(experiment: Experiment, path: Path, progress: Progress, margin_s: float = 0.0) -> None:
    """An experiment file with the trials as they stand now: what the report looks at of each, and `margin_s` more."""
    from ....analysis.response_window import BASELINE_S, proposal_reach_s

    start, stop = experiment.data.index.span_s
    span_s = min(start - margin_s, -BASELINE_S), max(stop + margin_s, proposal_reach_s(experiment.trials))
    trials = [_cut(trial, span_s) for trial in experiment.trials]
    write_recording(replace(experiment.recording(), trials=trials), path, progress)


def _cut(trial: Trial, span_s: Span) -> Trial:
    """Unlike `Trial.cropped`, this leaves each time exactly as it is, and claims no span for a trial that has none."""
    if trial.spikes is None:
        return trial
    first, last = trial.spikes.times_s.searchsorted(np.add(span_s, trial.onset_s) + np.array([-1e-6, 1e-6]))
    seen = trial.observed_s and (max(trial.observed_s[0], span_s[0]), min(trial.observed_s[1], span_s[1]))
    return replace(
        trial, spikes=Spikes(trial.spikes.times_s[first:last], trial.spikes.unit[first:last]), observed_s=seen
    )
