"""One presentation of a stimulus, with the responses to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .conditions import Conditions
from .errors import InputError

EDGE_S = 1e-9
"""A spike this close below an edge counts as on it, so rounding never moves it to the earlier bin."""

Span = tuple[float, float]


def seconds(time: Any) -> Any:
    """Plain seconds from a number, an array or a `quantities` value."""
    if not hasattr(time, "rescale"):
        return time
    try:
        return time.rescale("s").magnitude.astype(float)
    except ValueError as error:
        raise InputError(f"{time!r} is not a time. Give seconds, or a quantity in a unit of time.") from error


@dataclass(frozen=True, eq=False)
class Spikes:
    """Spikes of many units on one clock, in time order. The trials of a recording all share one of these."""

    times_s: np.ndarray
    """(spike,) float64, ascending."""
    unit: np.ndarray
    """(spike,) integer positions in the `units` of the trial or recording that holds them."""

    @classmethod
    def sorted(cls, times_s: np.ndarray, unit: np.ndarray) -> Spikes:
        """From spikes in any order."""
        times_s = np.asarray(times_s, float)
        if (times_s[1:] >= times_s[:-1]).all():
            return cls(times_s, unit)
        order = np.argsort(times_s, kind="stable")
        return cls(times_s[order], unit[order])

    @classmethod
    def of_trains(cls, trains: list[Any]) -> Spikes:
        """From one sequence of times in seconds for each unit."""
        unit = np.repeat(np.arange(len(trains), dtype=np.int32), [len(train) for train in trains])
        return cls.sorted(np.concatenate([np.empty(0), *trains]), unit)


@dataclass(frozen=True, eq=False)
class Trial:
    """A stimulus and either the spikes or one value for each unit. Unrecorded is not silent: see `recorded`."""

    stimulus: str
    units: tuple[str, ...]
    """What `spikes.unit`, `values` and `recorded` refer to. Trials that share this very tuple are added fastest."""
    spikes: Spikes | None = None
    values: np.ndarray | None = None
    """(unit,) a count or any other amplitude, in place of spikes."""
    recorded: np.ndarray | None = None
    """(unit,) False where the unit was not recorded. None: all were."""
    onset_s: float = 0.0
    """The stimulus's onset on the clock of `spikes`."""
    observed_s: Span | None = None
    """The span from onset in which spikes would have been seen. None: whatever the response window is."""
    duration_s: float | None = None
    random: bool = False
    """The stimulus was a marked random choice, not a guided one."""
    conditions: Mapping[str, str] = field(default_factory=Conditions)
    """The level of each condition, such as ``{"laser": "on"}``. Numbers and truth values become text."""
    original_onset_s: float | None = None
    """The onset as it was recorded, if `join` or an export had to move this trial on a shared clock."""

    def __post_init__(self) -> None:
        if type(self.conditions) is not Conditions:
            object.__setattr__(self, "conditions", Conditions.of(self.conditions))

    @property
    def played_s(self) -> float:
        """The onset as it was recorded, which tells how far apart trials really were."""
        return self.onset_s if self.original_onset_s is None else self.original_onset_s

    @classmethod
    def of_spikes(
        cls,
        stimulus: str,
        spikes: Mapping[str, Any],
        *,
        observed_s: Span | None = None,
        onset_s: float = 0.0,
        duration_s: float | None = None,
        random: bool = False,
        conditions: Mapping[str, Any] | None = None,
    ) -> Trial:
        """A trial from each recorded unit's spike times.

        Parameters
        ----------
        stimulus : str
            The stimulus's id.
        spikes : mapping
            For each recorded unit, its spike times, of shape (spike,), in seconds or as `quantities`. They count from
            onset unless `onset_s` is given.
        observed_s : (float, float), optional
            The span from onset in which spikes would have been seen, in seconds.
        onset_s : float
            The stimulus's onset on the clock of `spikes`, in seconds.
        duration_s : float, optional
            How long the stimulus lasted, in seconds.
        random : bool
            Whether the stimulus was a marked random choice.
        conditions : mapping, optional
            The level of each condition, such as ``{"laser": "on"}``.
        """
        found = Spikes.of_trains([seconds(train) for train in spikes.values()])
        if not np.isfinite(found.times_s).all():
            raise InputError(f"A spike time in a trial of {stimulus!r} is not a finite number. Leave it out.")
        levels = Conditions.of(conditions)
        return cls(stimulus, tuple(spikes), found, None, None, onset_s, observed_s, duration_s, random, levels)

    @classmethod
    def of_values(
        cls,
        stimulus: str,
        values: Mapping[str, float],
        *,
        observed_s: Span | None = None,
        onset_s: float = 0.0,
        duration_s: float | None = None,
        random: bool = False,
        conditions: Mapping[str, Any] | None = None,
    ) -> Trial:
        """A trial from one count or amplitude for each unit.

        The other parameters are those of `of_spikes`.

        Parameters
        ----------
        values : mapping
            Each unit's response, in any unit of measurement. NaN means not recorded.
        """
        found = np.array(list(values.values()), float)
        finite = np.isfinite(found)
        recorded, levels = None if finite.all() else finite, Conditions.of(conditions)
        return cls(stimulus, tuple(values), None, found, recorded, onset_s, observed_s, duration_s, random, levels)

    def over(self, units: tuple[str, ...], places: np.ndarray, spikes: Spikes | None, **changes: Any) -> Trial:
        """This trial over other `units`, among which its own stand at `places`, with `spikes` numbered to suit."""
        recorded, values = self.recorded, self.values
        if units != self.units:
            recorded = np.zeros(len(units), bool)
            recorded[places] = True if self.recorded is None else self.recorded
            if self.values is not None:
                values = np.full(len(units), np.nan)
                values[places] = self.values
        recorded = None if recorded is None or recorded.all() else recorded
        return replace(self, units=units, spikes=spikes, values=values, recorded=recorded, **changes)

    def between(self, start_s: float, stop_s: float) -> Spikes:
        """The spikes from `start_s` up to `stop_s`, with times from onset.

        They are rounded to the nanosecond, so that nothing depends on where the trial lies on its clock.
        """
        times_s, unit = _on_own_clock(self, start_s, stop_s)
        return Spikes((times_s - self.onset_s).round(9), unit)

    def cropped(self, start_s: float, stop_s: float) -> Trial:
        """This trial with only the spikes in a span from onset, still on their own clock."""
        if self.spikes is None:
            return self
        seen = self.observed_s or (start_s, stop_s)
        span = (max(start_s, seen[0]), min(stop_s, seen[1]))
        kept = self.between(*span)
        return replace(self, spikes=Spikes(kept.times_s + self.onset_s, kept.unit.copy()), observed_s=span)


def spikes_between(trials: Sequence[Trial], start_s: float, stops_s: Iterable[float]) -> tuple[np.ndarray, ...]:
    """What `between` gives for each of many trials, end to end: each spike's trial, its time and its unit."""
    found = (_on_own_clock(trial, start_s, stop_s) for trial, stop_s in zip(trials, stops_s, strict=False))
    times_s, units = zip(*found, strict=True)
    sizes = list(map(len, units))
    from_onset_s = np.concatenate(times_s) - np.array([trial.onset_s for trial in trials]).repeat(sizes)
    return np.arange(len(trials)).repeat(sizes), from_onset_s.round(9), np.concatenate(units)


def _on_own_clock(trial: Trial, start_s: float, stop_s: float) -> tuple[np.ndarray, np.ndarray]:
    if trial.spikes is None:
        raise InputError(f"A trial of {trial.stimulus!r} has values, not spike times.")
    times_s = trial.spikes.times_s
    first, last = times_s.searchsorted((trial.onset_s + start_s - EDGE_S, trial.onset_s + stop_s - EDGE_S)).tolist()
    return times_s[first:last], trial.spikes.unit[first:last]
