"""Whether a trial that a rig sent is in seconds, and whether it has been sent before."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....acquisition import InputError, Trial
from ....acquisition.sources.base import without_point
from ....acquisition.trials import Span
from ....analysis import Experiment

_STRAY_S = 5.0
"""A trial with most of its spikes this far outside the response window is on another clock, or not in seconds."""
_OVERRUN_S = 0.5
"""The same, outside a span that the rig says it observed."""
_LONG_S = 10.0


def assumed_span(experiment: Experiment, trial: Trial) -> Span:
    """The response window, which a first trial's duration may be about to fix."""
    open_window = experiment.settings.window is None
    return (0.0, trial.duration_s) if open_window and trial.duration_s else experiment.data.span_s(trial.stimulus)


def check_seconds(trial: Trial, experiment: Experiment, elapsed_s: float) -> None:
    """Refuse times that cannot be seconds from onset. `elapsed_s` have passed since the last trial, or the start."""
    if not trial.spikes:
        return
    needed_s = max(map(abs, experiment.data.span_s(trial.stimulus)))
    claimed_s = max(trial.duration_s or 0.0, *map(abs, trial.observed_s or (0.0,)))
    impossible = claimed_s > max(_LONG_S, 20 * needed_s, 2 * elapsed_s)
    if impossible or (experiment.settings.window and claimed_s > max(_LONG_S, 900 * needed_s)):
        raise InputError(
            f'By its "observed" or "duration", this trial lasted {claimed_s:g} s. It came {elapsed_s:.3g} s after the '
            f"last, and the response window needs {needed_s:g} s. Give all times in seconds, not milliseconds."
        )
    (start_s, stop_s), times_s = trial.observed_s or assumed_span(experiment, trial), trial.spikes.times_s
    slack_s = _OVERRUN_S + 2 * (stop_s - start_s) if trial.observed_s else _STRAY_S
    first, last = times_s.searchsorted((min(start_s, 0) - min(slack_s, _STRAY_S), stop_s + min(slack_s, _STRAY_S)))
    if 2 * (last - first) < len(times_s):
        raise InputError(
            f"The spikes, from {times_s[0]:g} to {times_s[-1]:g}, lie far outside {start_s:g} to {stop_s:g} s. "
            'Give seconds from the trial\'s onset, and in "observed" the span that they were collected in.'
        )


def same_trial(stored: Trial, observed_assumed: bool, sent: Trial) -> bool:
    spans = (stored.observed_s, None) if observed_assumed else (stored.observed_s,)
    return (
        all(
            getattr(stored, name) == getattr(sent, name) for name in ("stimulus", "duration_s", "onset_s", "conditions")
        )
        and sent.observed_s in spans
        and all(np.array_equal(a, b) for a, b in zip(_content(stored), _content(sent), strict=True))
    )


def is_unique(trial: Trial) -> bool:
    """Whether no second presentation could give just this, as it could give the same counts, or no spike again."""
    if trial.onset_s:
        return True
    return bool(len(trial.spikes.times_s) if trial.spikes else np.nan_to_num(np.asarray(trial.values) % 1).any())


def _content(trial: Trial) -> tuple[np.ndarray, ...]:
    """The recorded units and their responses, in an order that does not depend on how they were sent."""
    recorded = np.arange(len(trial.units)) if trial.recorded is None else np.flatnonzero(trial.recorded)
    if trial.spikes is None:
        return recorded, np.asarray(trial.values)[recorded], np.array([-1])
    order = np.lexsort((trial.spikes.unit, trial.spikes.times_s))
    return recorded, trial.spikes.times_s[order], trial.spikes.unit[order]


def with_known_spellings(trial: Trial, known: Sequence[str]) -> Trial:
    """The trial with a unit ``2.0`` as ``2``, or the reverse, if only that is known. One that lists both has two."""
    if trial.units == known or not (new := set(trial.units).difference(known)):
        return trial
    absent = {without_point(unit): unit for unit in sorted(set(known).difference(trial.units))}
    units = tuple(absent.pop(without_point(unit), unit) if unit in new else unit for unit in trial.units)
    return replace(trial, units=units)
