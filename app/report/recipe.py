"""The settings file, from which `analyze` makes the same report again."""

from __future__ import annotations

import hashlib
import json
import platform
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, fields, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.importing.choices import Choices
from ...acquisition.journal import write_recording
from ...acquisition.progress import Progress
from ...acquisition.recording import Recording
from ...acquisition.trials import Span, Spikes, Trial

if TYPE_CHECKING:
    from ...analysis import Experiment

FILE = "settings.json"
COPY = "trials.isor"
FORMAT, VERSION = "isoresponse report settings", 1
_MOST_BYTES = 10_000_000
_PROPOSAL_S = (-0.2, 1.0)
"""Where `propose_window` looks."""


@dataclass(frozen=True)
class Origin:
    """Where a report's trials came from."""

    path: Path | None = None
    """A recording that will not change, so that the report need not keep a copy of its trials."""
    choices: Mapping[str, Any] = field(default_factory=dict)
    checksum: str = ""
    stamp: Any = None
    """See `ResultFolder.stamp`."""


@dataclass(frozen=True)
class Recipe:
    """All that decides a report's numbers."""

    recording: Path
    choices: dict[str, Any] = field(default_factory=dict)
    """The keywords of `load`."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The keywords of `Experiment.of`."""
    sets: int = 3
    comparison: dict[str, Any] | None = None
    """The keywords of `compare`, if the methods are compared."""
    checksum: str = ""
    """That of the recording when the report was made."""

    def write(self, path: Path) -> None:
        content = {"format": FORMAT, "version": VERSION, **asdict(self), "made_with": versions()}
        path.write_text(json.dumps(content, indent=2, default=str) + "\n", "utf-8")

    @classmethod
    def read(cls, path: Path) -> Recipe:
        """From a settings file. A relative path in it counts from the file's own folder."""
        from ...analysis import Settings
        from ...analysis.protocols import Plan
        from ...analysis.views import MOST_SETS

        try:
            if path.stat().st_size > _MOST_BYTES:
                raise ValueError(f"it is larger than {_MOST_BYTES // 10**6} MB")
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise ValueError("it is of another format")
            if content["version"] > VERSION:
                raise ValueError("a newer isoresponse wrote it")
            recipe = cls(**{one.name: content[one.name] for one in fields(cls) if one.name in content})
            Settings(**recipe.settings)  # each of these refuses a bad value
            Choices.of(recipe.choices)
            Plan(**recipe.comparison or {})
            if type(recipe.sets) is not int or not 1 <= recipe.sets <= MOST_SETS:
                raise ValueError(f"sets must be a whole number from 1 to {MOST_SETS}")
            if not isinstance(recipe.choices, dict) or not isinstance(recipe.comparison, dict | None):
                raise ValueError("choices and comparison must be names with their values")
            return replace(recipe, recording=path.parent / recipe.recording)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
            raise InputError(
                f"{path} cannot be used as a report's settings: {str(cause).rstrip('.')}. "
                f"Give a recording, or the {FILE} that lies beside a report."
            ) from error


def one_thread() -> AbstractContextManager[Any]:
    """Inside it, sums run in one order, so that the numbers are the same on any number of cores."""
    from threadpoolctl import threadpool_limits

    import_module("scipy.linalg")  # only a library that is loaded can be limited
    return threadpool_limits(1)


def versions() -> dict[str, str]:
    """Of the programs that the numbers depend on."""
    packages = {"isoresponse": "isoresponse", "NumPy": "numpy", "SciPy": "scipy", "scikit-learn": "scikit-learn"}
    return {name: version(package) for name, package in packages.items()} | {"Python": platform.python_version()}


def absolute_choices(choices: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords of `load` that mean the same from any folder."""
    found, kinds = dict(choices), {one.name: one.metadata["kind"] for one in fields(Choices)}
    for name, value in choices.items():
        if kinds.get(name) == "paths":
            found[name] = [str(Path(path).absolute()) for path in value]
        elif name == "choices" or kinds.get(name) == "path":
            found[name] = str(Path(value).absolute())
    return found


def checksum_of(recording: Recording) -> str:
    """It changes with any spike, trial, stimulus, label, exclusion or note, wherever the files are."""
    digest, stimuli = hashlib.sha256(), recording.stimuli

    def add(*values: Any) -> None:
        for value in values:
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
                digest.update(b"%d:" % value.size)
                digest.update(np.ascontiguousarray(value).data.cast("B") if value.size else b"")
            else:
                digest.update(json.dumps(value, default=lambda one: np.asarray(one).tolist()).encode())

    add(recording.units, {name: dict(texts) for name, texts in recording.unit_labels.items()}, recording.log)
    add(dict(recording.settings), sorted(recording.excluded_trials), sorted(recording.excluded_units))
    add(stimuli.ids, stimuli.groups, [*stimuli.parameters, *stimuli.features], *stimuli.parameters.values())
    add(*(array for arrays in stimuli.features.values() for array in arrays))
    for medium in stimuli.media:
        if isinstance(medium, Path):
            digest.update(medium.read_bytes() if medium.is_file() else b"")
        elif medium:
            add(medium.rate_hz, medium.samples)
    spikes = units = None
    for trial in recording.trials:
        add([trial.stimulus, trial.onset_s, trial.observed_s, trial.duration_s, trial.random])
        add(trial.values, trial.recorded, None if trial.units == units else trial.units)
        if trial.spikes and trial.spikes is not spikes:
            add(trial.spikes.times_s, trial.spikes.unit.astype(np.int32))
        spikes, units = trial.spikes, trial.units
    return digest.hexdigest()[:32]


def write_copy(experiment: Experiment, path: Path, progress: Progress) -> None:
    """An experiment file with the trials as they stand now, and as much of each as the report looks at."""
    start, stop = experiment.index.span_s
    span_s = min(start, _PROPOSAL_S[0]), max(stop, _PROPOSAL_S[1])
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
