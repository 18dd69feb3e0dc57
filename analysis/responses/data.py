"""The trials of an experiment, counted into the rows of its stimuli. Nothing here fits anything."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ...acquisition.condition_index import ConditionIndex
from ...acquisition.errors import InputError, some
from ...acquisition.stimuli import Stimuli
from ...acquisition.trials import Span, Trial
from ..features.rows import Rows
from ..settings import Settings, default_window
from .cell import CellResponses, responses_of
from .counts import CountTable
from .distances import check_distance
from .sums import Presentations, Sums
from .trial_index import TrialIndex, UnitTrials
from .units import UnitIndex

Units = str | Iterable[str]
"""One unit, or several that are treated as a group."""

MOST_ROWS = 200_000
_SLACK_S = 1e-6
_BATCH_COUNTS = 1 << 19


class TrialFacts(NamedTuple):
    """Each is (trial,), and as in `Trial`. The onsets are those at which they were played."""

    onset_s: np.ndarray
    random: np.ndarray
    observed_s: np.ndarray
    """(trial, 2) NaN where it is not given."""


class ResponseData:
    """Trials, exclusions and units, with the sums and the index that are kept from them.

    Conditions are never pooled unasked: the sums, and by default a unit's trials, are of the reference levels alone.
    `durations_s` are the stimuli's, if they are sounds. `revision` rises with every change.
    """

    def __init__(
        self, stimuli: Stimuli, rows: Rows, durations_s: np.ndarray, units: Iterable[str], settings: Settings
    ) -> None:
        check_size(rows)
        self.stimuli, self.rows, self._durations_s = stimuli, rows, durations_s
        self.settings = settings.with_window(settings.window) if settings.window else settings
        self.trials: list[Trial] = []
        """Every trial added, excluded or not. Do not change the list."""
        self.excluded_trials: frozenset[int] = frozenset()
        self.excluded_units: frozenset[str] = frozenset()
        self.revision = 0
        self.conditions = ConditionIndex(settings.pooled)
        self._unit_index = UnitIndex(units)
        self._played, self._facts = np.empty(0, int), np.empty((0, 4))
        self._recount()
        self._changed()

    @property
    def units(self) -> tuple[str, ...]:
        """In the order in which they appeared."""
        return self._unit_index.units

    def span_s(self, stimulus: str | None = None) -> Span:
        """The span from onset that a trial of this stimulus, or of the longest, must observe."""
        return self._span_s(self._settled(None), stimulus)

    def check(self, trial: Trial) -> None:
        """Raise what `add` would raise, and change nothing."""
        self.stimuli.index(trial.stimulus)
        if (trial.spikes is None) == (trial.values is None):
            raise InputError(f"A trial of {trial.stimulus!r} must have either spikes or values.")
        self._unit_index.check(trial)
        if not self.trials:
            settings = self._settled(trial)
            check_distance(settings.distance, spikes=trial.values is None, bins=settings.bins if trial.spikes else 1)
        elif (trial.spikes is None) != (self.trials[0].spikes is None):
            had, has = ("values", "spike times") if trial.spikes else ("spike times", "values")
            raise InputError(f"This trial has {has}, but the experiment's trials have {had}. Send {had}.")
        if trial.spikes is not None and trial.observed_s is not None:
            settings = self.settings if self.trials else self._settled(trial)
            (start, stop), (first, last) = self._span_s(settings, trial.stimulus), trial.observed_s
            if start < first - _SLACK_S or stop > last + _SLACK_S:
                raise InputError(
                    f"The response window, {start:g} to {stop:g} s from onset, is outside the data: a trial of "
                    f"{trial.stimulus!r} observed only {first:.6g} to {last:.6g} s. Choose a window inside that span."
                )

    def add(self, trials: Iterable[Trial]) -> None:
        """Count trials, at a cost that does not grow with those so far. The first of all settles an open window."""
        first, anew = len(self.trials), False
        try:
            for trial in trials:
                if len(self.trials) not in self.excluded_trials:
                    self.check(trial)
                self._unit_index.columns(trial)
                if not self.trials:
                    self.settings = self._settled(trial)
                self.trials.append(trial)
                anew |= self.conditions.add(trial.conditions) or len(self.trials) == 1
        finally:  # those before one that is refused are kept
            if anew:
                self._recount()
            elif first < len(self.trials):
                self._count(range(first, len(self.trials)))
            self.revision += len(self.trials) - first

    def columns(self, trial: Trial) -> np.ndarray:
        """The positions in `units` of an added trial's units."""
        return self._unit_index.columns(trial)

    def counts(self, position: int) -> bool:
        """Whether the trial at this position is in the sums."""
        return position not in self.excluded_trials and self.conditions.is_reference(position)

    def set_stimuli(self, stimuli: Stimuli, rows: Rows, durations_s: np.ndarray) -> None:
        """Take stimuli and rows that begin with the present ones. No trial is counted again."""
        check_size(rows)
        self.stimuli, self.rows, self._durations_s = stimuli, rows, durations_s
        self.sums = self.sums.grown(rows)
        self._make_index()
        self._changed()

    def set_excluded(self, trials: Collection[int] | None = None, units: Collection[str] | None = None) -> None:
        """Replace the excluded trials, as positions in `trials`, or the excluded units."""
        trials = self.excluded_trials if trials is None else frozenset(int(position) for position in trials)
        if unknown := sorted(position for position in trials if not 0 <= position < len(self.trials)):
            raise InputError(f"There are {len(self.trials)} trials, counted from 0, so none is at {some(unknown)}.")
        for position in self.excluded_trials - trials:
            self.check(self.trials[position])
        if units is not None:
            self.excluded_units = frozenset(self.units[cell] for cell in (self.unit_positions(units) if units else ()))
        changed, self.excluded_trials = trials ^ self.excluded_trials, trials
        if changed and self.sums.edges_s is None:
            self._recount()  # amplitudes cannot be taken out of a sum exactly
        else:
            for sign, positions in ((-1, changed & trials), (1, changed - trials)):
                for _, shown, columns in self._batches(filter(self.conditions.is_reference, sorted(positions))):
                    self.sums.add(shown, columns, sign)
        self._changed()

    def unit_positions(self, units: Units | None = None) -> list[int]:
        """The positions in `units` of one unit, of several, or by default of all that are not excluded."""
        if units is None and not self.excluded_units:
            return list(range(len(self.units)))
        if units is None:
            return [cell for cell, unit in enumerate(self.units) if unit not in self.excluded_units]
        return self._unit_index.find(units)

    def rows_for(self, subset: Sequence[str] | Sequence[int]) -> np.ndarray:
        """The positions of the rows of some stimuli. Rows' own ids and positions stand for themselves."""
        every, named, rows = range(len(self.rows)), None, []
        for item in [subset] if isinstance(subset, str) else subset:
            if not isinstance(item, str):
                if item not in every:
                    raise InputError(f"There are {len(every)} rows, counted from 0, so none is at {item}.")
                rows.append(item)
            elif item in self.stimuli.positions:
                rows += every[self.sums.rows_of(self.stimuli.positions[item])]
            else:
                named = named or dict(zip(self.rows.ids, every, strict=True))
                rows.append(named[item] if item in named else self.stimuli.index(item))
        return np.array(rows, int)

    def under(self, conditions: Mapping[str, object] | None = None) -> np.ndarray:
        """(trial,) those at some conditions' levels, and at the reference level of the others."""
        return self.conditions.under(conditions)

    def counted(self, trials: np.ndarray | None = None) -> np.ndarray:
        """(trial,) those that a mask marks, by default those `under` the reference levels, less the excluded."""
        wanted, marked = np.zeros(len(self.trials), bool), self.under() if trials is None else trials
        wanted[: len(marked)] = marked
        wanted[[position for position in self.excluded_trials if position < len(wanted)]] = False  # some may be to come
        return wanted

    def unit_trials(self, unit: str, trials: np.ndarray | None = None) -> UnitTrials:
        """The trials that recorded a unit, with its spikes in `index.span_s`.

        They are those that a (trial,) mask marks, by default those `under` the reference levels, less the excluded.
        """
        return self.index.unit(self.unit_positions(unit)[0], self.counted(trials))

    def responses(self, unit: str, trials: np.ndarray | None = None) -> CellResponses:
        """A unit's single responses in its `unit_trials`."""
        return responses_of(self.unit_trials(unit, trials), self.played(), self.rows, self.sums.edges_s)

    def binned(self, unit: str, trials: np.ndarray | None = None) -> CellResponses:
        """The same without spike times, which is several times as quick."""
        if self.sums.edges_s is None:
            return self.responses(unit, trials)
        return self._table.unit(self.unit_positions(unit)[0], self.counted(trials))

    def played(self) -> np.ndarray:
        """(trial,) the position of each trial's stimulus."""
        if len(self._played) < len(self.trials):
            more = [self.stimuli.positions[trial.stimulus] for trial in self.trials[len(self._played) :]]
            self._played = np.r_[self._played, more]
        return self._played

    def facts(self) -> TrialFacts:
        """Of every trial, as arrays."""
        if more := self.trials[len(self._facts) :]:
            rows = [(trial.played_s, trial.random, *(trial.observed_s or (np.nan, np.nan))) for trial in more]
            self._facts = np.vstack([self._facts, np.array(rows, float)])
        return TrialFacts(self._facts[:, 0], self._facts[:, 1] > 0, self._facts[:, 2:])

    def _settled(self, trial: Trial | None) -> Settings:
        """The settings as they would be if this trial came first."""
        if trial is not None and trial.spikes is None:
            return replace(self.settings, window=None, bin_width=None, segment=0.0)
        if self.settings.window:
            return self.settings
        lengths_s = self._durations_s
        duration_s = lengths_s[self.stimuli.index(trial.stimulus)] if trial and len(lengths_s) else None
        return self.settings.with_window(default_window(trial, duration_s, float(lengths_s.max(initial=0))))

    def _span_s(self, settings: Settings, stimulus: str | None) -> Span:
        start, stop = settings.span_s
        if not self.rows.segmented:
            return start, stop
        rows = slice(None) if stimulus is None else self.sums.rows_of(self.stimuli.index(stimulus))
        return start, stop + float(self.rows.start_s[rows].max())

    def _recount(self) -> None:
        amplitudes = bool(self.trials) and self.trials[0].spikes is None
        if amplitudes and self.rows.segmented:
            self.rows = Rows(self.stimuli.ids, np.arange(len(self.stimuli)), np.zeros(len(self.stimuli)), False)
        self.sums = Sums(self.rows, None if amplitudes else self._settled(None).bin_edges_s, len(self.units))
        self._table = CountTable(self.sums.bins)
        self._count(range(len(self.trials)))
        self._make_index()

    def _make_index(self) -> None:
        edges_s = self.sums.edges_s
        start, stop = self.settings.span_s if edges_s is None else (edges_s[0], edges_s[-1] + self.rows.start_s.max())
        margin_s = float(np.clip(stop - start, 0.1, 0.5))
        span_s = (min(start, 0) - margin_s, stop + margin_s)
        if not hasattr(self, "index") or self.index.span_s != span_s:
            self.index = TrialIndex(self.trials, self._unit_index.columns, span_s)

    def _count(self, positions: range) -> None:
        self.sums.make_room(len(self.units))
        for batch, shown, columns in self._batches(positions):
            if self.sums.edges_s is not None:
                self._table.add(np.array(batch), shown, columns, len(self.units))
            if not all(counted := [self.counts(position) for position in batch]):
                shown = Presentations(*(part[np.array(counted)[shown.trial]] for part in shown))
            self.sums.add(shown, columns)

    def _batches(self, positions: Iterable[int]) -> Iterator[tuple[list[int], Presentations, np.ndarray | slice]]:
        """Runs of trials that name the same units, with their columns. Excluded ones that do not fit are left out."""
        trials, known, amplitudes = self.trials, self.stimuli.positions, self.sums.edges_s is None
        fitting = (at for at in positions if trials[at].stimulus in known and (trials[at].spikes is None) == amplitudes)
        size = _BATCH_COUNTS * len(self.stimuli) // (len(self.rows) * self.sums.bins * max(len(self.units), 64)) + 1
        for _, run in groupby(fitting, lambda at: (at // size, trials[at].units)):
            batch = list(run)
            chosen = [trials[at] for at in batch]
            shown = self.sums.presented(chosen, np.array([known[trial.stimulus] for trial in chosen]))
            yield batch, shown, self._unit_index.index(chosen[0])

    def _changed(self) -> None:
        self.sums.make_room(len(self.units))
        self.revision += 1


def check_size(rows: Rows) -> None:
    if len(rows) > MOST_ROWS:
        raise InputError(f"{len(rows):,} stimuli or segments are past the limit of {MOST_ROWS:,}. Use fewer.")
