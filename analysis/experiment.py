"""The online experiment: trials go in, and metrics and suggestions come out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..acquisition.errors import InputError, some
from ..acquisition.progress import Progress, no_progress, part
from ..acquisition.recording import Recording
from ..acquisition.stimuli import Stimuli
from ..acquisition.trials import Span, Trial
from .embedding import squared_distances
from .features import EARLIER, describe, durations_s, rows_of
from .features.design import Design
from .guidance.suggesting import Suggestion, suggestions
from .model.fitting import learn
from .model.metric import Metric
from .model.population import Population
from .model.stimulus_basis import StimulusBasis
from .responses.cell import CellResponses, responses_of
from .responses.corrected import measured_matrix
from .responses.distances import SPIKE_METRICS, check_distance
from .responses.sums import Sums
from .responses.trial_index import TrialIndex, UnitTrials
from .responses.units import UnitIndex
from .settings import Settings, default_window
from .snapshot import CellSnapshot, Rows

if TYPE_CHECKING:
    from ..acquisition.journal.log import LogEntry

    Units = str | Iterable[str]

MOST_ROWS = 200_000
MOST_MATRIX_ROWS = 20_000
_SLACK_S = 1e-6
_MOST_KEPT = 20_000_000
"""Solved metrics are forgotten once their responses are more numbers than this."""


class Experiment:
    """Learns a metric for each cell from trials in any order, and says what to play next.

    `window` and `bin_width` are in seconds or `quantities`; they and the other `settings` are those of `Settings`.
    Adding a trial only updates sums. A metric is solved when it is asked for, and kept until the data change.
    """

    def __init__(
        self,
        stimuli: Stimuli,
        units: Iterable[str] = (),
        window: Span | None = None,
        bin_width: float | None = None,
        **settings: Any,
    ) -> None:
        if not len(stimuli):
            raise InputError("An experiment needs stimuli, and there are none. Give a stimulus table or a folder.")
        self.settings = Settings(window, bin_width, **settings).for_sounds(durations_s(stimuli))
        if self.settings.window:
            self.settings = self.settings.with_window(self.settings.window)
        self.name = "experiment"
        self.remarks: tuple[str, ...] = ()
        self.log: tuple[LogEntry, ...] = ()
        self.unit_labels: Mapping[str, Mapping[str, str]] = {}
        self.trials: list[Trial] = []
        """Every trial added, excluded or not. Do not change the list."""
        self.excluded_trials: frozenset[int] = frozenset()
        self.excluded_units: frozenset[str] = frozenset()
        self.revision = 0
        self._unit_index = UnitIndex(units)
        self._set_stimuli(stimuli)

    @classmethod
    def of(cls, recording: Recording, progress: Progress = no_progress, **settings: Any) -> Experiment:
        """With all the recording's trials and exclusions, and its stored settings wherever none are given."""
        from .response_window import settings_for

        describe(recording.stimuli, part(progress, 0, 0.7))
        experiment = cls(recording.stimuli, recording.units, **settings_for(recording, settings))
        experiment.name, experiment.remarks = recording.name, recording.remarks
        experiment.unit_labels, experiment.log = recording.unit_labels, recording.log
        experiment.excluded_trials, experiment.excluded_units = recording.excluded_trials, recording.excluded_units
        for position, trial in enumerate(recording.trials):
            if position % 200 == 0:
                progress(0.7 + 0.3 * position / len(recording.trials), "Adding trials")
            experiment.add(trial)
        return experiment

    @property
    def units(self) -> tuple[str, ...]:
        """In the order in which they appeared."""
        return self._unit_index.units

    def recording(self) -> Recording:
        """All that this experiment can be rebuilt from."""
        return Recording(
            self.stimuli,
            self.units,
            tuple(self.trials),
            self.name,
            self.unit_labels,
            asdict(self.settings),
            self.excluded_trials,
            self.excluded_units,
            self.remarks,
            self.log,
        )

    def rebuilt(self, **settings: Any) -> Experiment:
        """A new experiment from the same trials and exclusions, with some settings changed."""
        experiment = Experiment.of(self.recording(), **settings)
        experiment.revision += self.revision
        return experiment

    def held(self) -> Experiment:
        """A stand-in for quick snapshots of the present units, to be taken just before more trials are added.

        It goes on fitting only the rows played until now, so it need not wait for their shared work to be done anew.
        """
        self.population.hold()
        held, self._population, self._metrics = copy(self), None, {}
        return held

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

    def add(self, trial: Trial) -> None:
        """Update every cell that the trial recorded, at a cost that does not grow with the trials so far."""
        if len(self.trials) not in self.excluded_trials:
            self.check(trial)
        if not self.trials:
            self.settings = self._settled(trial)
            self.trials.append(trial)
            self._set_stimuli(self.stimuli)
            return
        self.trials.append(trial)
        self._count(len(self.trials) - 1)
        self._changed()

    def add_to(self, sums: Sums, trial: Trial, sign: int = 1) -> None:
        """Count a checked trial in `sums`: this experiment's own, or those of a part of its trials."""
        columns = self._unit_index.index(trial)
        sums.make_room(len(self.units))
        sums.add(trial, self.stimuli.positions[trial.stimulus], columns, sign)

    def add_stimuli(self, more: Stimuli) -> None:
        """Append candidates of the same kind."""
        describe(more)
        if EARLIER in self.stimuli.features and EARLIER not in more.features:
            more = more.with_features(EARLIER, [np.zeros_like(self.stimuli.features[EARLIER][0])] * len(more))
        self._set_stimuli(self.stimuli.extended(more), checked=True)

    def add_features(self, name: str, features: Sequence[np.ndarray] | np.ndarray) -> None:
        """Add a feature set: for each stimulus a vector or, for sounds, (frame, channel) every 5 ms."""
        self._set_stimuli(self.stimuli.with_features(name, features), checked=True)

    def use_population(self, recording: Recording) -> None:
        """Let cells start from those of an earlier recording, whose stimuli are of the same kind."""
        from .model.transfer import earlier_features

        self.add_features(EARLIER, earlier_features(self, recording))

    def set_excluded(self, trials: Collection[int] | None = None, units: Collection[str] | None = None) -> None:
        """Replace the excluded trials, as positions in `trials`, or the excluded units. Nothing is deleted."""
        trials = self.excluded_trials if trials is None else frozenset(int(position) for position in trials)
        if unknown := sorted(position for position in trials if not 0 <= position < len(self.trials)):
            raise InputError(f"There are {len(self.trials)} trials, counted from 0, so none is at {some(unknown)}.")
        for position in self.excluded_trials - trials:
            self.check(self.trials[position])
        if units is not None:
            self.excluded_units = (
                frozenset(self.units[cell] for cell in self.unit_positions(units)) if units else frozenset()
            )
        changed, self.excluded_trials = trials ^ self.excluded_trials, trials
        if changed and self.sums.edges_s is None:
            self._set_stimuli(self.stimuli)  # amplitudes cannot be taken out of a sum exactly
        else:
            for position in changed:
                self.add_to(self.sums, self.trials[position], -1 if position in trials else 1)
        self._changed()

    def warm_up(self) -> None:
        """Import and compute now whatever the first trial and the first suggestion would wait for."""
        for goal in ("map", "boundary"):
            self.suggest_batch(2, goal)
        _ = self.basis.response_surrogate, self.basis.spaces
        if self.settings.distance in SPIKE_METRICS:
            from .responses.distances import raw_distances

            spikes = np.arange(2)
            raw_distances(self.settings.distance, CellResponses(spikes, spikes, np.eye(2), spikes, spikes / 9, 1.0))

    def unit_positions(self, units: Units | None = None) -> list[int]:
        """The positions in `units` of one unit, of several, or by default of all that are not excluded."""
        if units is None:
            return [cell for cell, unit in enumerate(self.units) if unit not in self.excluded_units]
        return self._unit_index.find(units)

    @property
    def basis(self) -> StimulusBasis:
        """The features and maps of the rows."""
        if self._basis is None:
            self._basis = StimulusBasis.of(self.stimuli, self.rows, self.sums.edges_s)
        return self._basis

    @property
    def design(self) -> Design:
        return self.basis.design

    @property
    def population(self) -> Population:
        """What fits cells to all the trials so far."""
        self._population = self._population or self.population_of(self.sums)
        return self._population

    def population_of(self, sums: Sums, usable: np.ndarray | None = None) -> Population:
        """What fits cells to other `sums`, looking only at the `usable` rows."""
        return Population(self.basis.feature_maps, sums, self.units, self.unit_positions(), self.design.earlier, usable)

    def metrics(self, units: Units | None = None) -> list[Metric]:
        """The metric of each unit. Cells that saw the same trials are solved together."""
        cells = self.unit_positions(units)
        if wanted := [cell for cell in cells if cell not in self._metrics]:
            if len(self._metrics) * len(self.rows) * self.sums.bins > _MOST_KEPT:
                self._metrics = {cell: self._metrics[cell] for cell in cells if cell in self._metrics}
            self._metrics |= learn(self, wanted)
        return [self._metrics[cell] for cell in cells]

    def metric(self, unit: str) -> Metric:
        """One cell's φ, A and axes."""
        return self.metrics(unit)[0]

    def coordinates(self, units: Units) -> np.ndarray:
        """(row, dimension) whose squared distances are the learned ones. A group's metric is the sum of its cells'."""
        return np.hstack([metric.coordinates for metric in self.metrics(units)])

    def predicted_distances(self, units: Units, subset: Sequence[str] | Sequence[int] | None = None) -> np.ndarray:
        """(row, row) squared distances, like χ², for a cell or group. `subset` is stimulus ids, or rows' positions."""
        rows = np.arange(len(self.rows)) if subset is None else self.rows_for(subset)
        if len(rows) > MOST_MATRIX_ROWS:
            raise InputError(f"Distances among {len(rows):,} rows would not fit in memory. Give a subset.")
        return squared_distances(self.coordinates(units)[rows])

    def measured_distances(self, unit: str) -> np.ndarray:
        """(row, row) squared distances between a cell's responses; NaN for unplayed rows.

        χ² has its noise subtracted, so few repeats do not inflate it, and alike responses scatter around 0.
        """
        return measured_matrix(self.settings.distance, self.responses(unit), len(self.rows))

    def rows_for(self, subset: Sequence[str] | Sequence[int]) -> np.ndarray:
        """The positions of the rows of some stimuli. Rows' own ids and positions stand for themselves."""
        every, named, rows = range(len(self.rows)), None, []
        for one in [subset] if isinstance(subset, str) else subset:
            if not isinstance(one, str):
                if one not in every:
                    raise InputError(f"There are {len(every)} rows, counted from 0, so none is at {one}.")
                rows.append(one)
            elif one in self.stimuli.positions:
                rows += every[self.sums.rows_of(self.stimuli.positions[one])]
            else:
                named = named or dict(zip(self.rows.ids, every, strict=True))
                rows.append(named[one] if one in named else self.stimuli.index(one))
        return np.array(rows, int)

    def unit_trials(self, unit: str) -> UnitTrials:
        """The trials that recorded a unit, without the excluded ones, with its spikes in `index.span_s`."""
        return self.index.unit(self.unit_positions(unit)[0], self.excluded_trials)

    def responses(self, unit: str) -> CellResponses:
        """A unit's single responses."""
        return responses_of(self.unit_trials(unit), self.played(), self.rows, self.sums.edges_s)

    def played(self) -> np.ndarray:
        """(trial,) the position of each trial's stimulus."""
        if len(self._played) < len(self.trials):
            more = [self.stimuli.positions[trial.stimulus] for trial in self.trials[len(self._played) :]]
            self._played = np.r_[self._played, more]
        return self._played

    def suggest(
        self, goal: str = "map", units: Units | None = None, allowed: Collection[str] | None = None, **options: Any
    ) -> Suggestion:
        """The best stimulus to play next. The arguments are those of `suggest_batch`."""
        return self.suggest_batch(1, goal, units, allowed, **options)[0]

    def suggest_batch(
        self,
        count: int,
        goal: str = "map",
        units: Units | None = None,
        allowed: Collection[str] | None = None,
        *,
        banned: Collection[str] = (),
        pinned: Sequence[str] = (),
        pending: Sequence[str] = (),
        reference: str | None = None,
    ) -> list[Suggestion]:
        """The next `count` stimuli, each chosen as if those before it had been played.

        `goal` is one of `GOALS`, for `units` (by default all); "iso" needs a `reference` stimulus. Suggestions are
        `allowed` and not `banned`, with the `pinned` first. `pending` stimuli were played, but are not added yet.
        """
        return suggestions(self, count, goal, units, allowed, banned, pinned, pending, reference)

    def snapshot(
        self, units: Units, sets: int = 3, previous: CellSnapshot | None = None, quick: bool = False
    ) -> CellSnapshot:
        """All there is to show of a cell or group, with `sets` iso-response sets, oriented as `previous` was.

        A `quick` one skips the refits behind the partitions' stability, and keeps that of `previous` if it has any.
        """
        from .geometry.snapshots import snapshot_of

        return snapshot_of(self, units, sets, previous, quick)

    def _settled(self, trial: Trial | None) -> Settings:
        """The settings as they would be if this trial came first."""
        if trial is not None and trial.spikes is None:
            return replace(self.settings, window=None, bin_width=None, segment=0.0)
        if self.settings.window:
            return self.settings
        lengths_s = durations_s(self.stimuli)
        own_s = lengths_s[self.stimuli.index(trial.stimulus)] if trial and len(lengths_s) else None
        return self.settings.with_window(default_window(trial, own_s, float(lengths_s.max(initial=0))))

    def _span_s(self, settings: Settings, stimulus: str | None) -> Span:
        start, stop = settings.span_s
        if not self.rows.segmented:
            return start, stop
        rows = slice(None) if stimulus is None else self.sums.rows_of(self.stimuli.index(stimulus))
        return start, stop + float(self.rows.start_s[rows].max())

    def _set_stimuli(self, stimuli: Stimuli, checked: bool = False) -> None:
        """Lay out the rows anew and count the trials in them. If `checked`, first make sure of their features."""
        rows: Rows = rows_of(stimuli, self.settings.segment or 0)
        if len(rows) > MOST_ROWS:
            raise InputError(f"{len(rows):,} stimuli or segments are past the limit of {MOST_ROWS:,}. Use fewer.")
        amplitudes = bool(self.trials) and self.trials[0].spikes is None
        edges_s = (
            None if amplitudes else (self.settings if self.settings.window else self._assumed(stimuli)).bin_edges_s
        )
        self._basis = StimulusBasis.of(stimuli, rows, edges_s) if checked else None
        self.stimuli, self.rows = stimuli, rows
        if checked:
            self.sums = self.sums.for_rows(rows)
        else:
            self.sums = Sums(rows, edges_s, len(self.units))
            for position in range(len(self.trials)):
                self._count(position)
        start, stop = self.settings.span_s if edges_s is None else (edges_s[0], edges_s[-1] + rows.start_s.max())
        margin_s = float(np.clip(stop - start, 0.1, 0.5))
        self.index = TrialIndex(self.trials, self._unit_index.columns, (min(start, 0) - margin_s, stop + margin_s))
        self._played = np.empty(0, int)
        self._changed()

    def _count(self, position: int) -> None:
        if position in self.excluded_trials:
            self._unit_index.columns(self.trials[position])
        else:
            self.add_to(self.sums, self.trials[position])

    def _assumed(self, stimuli: Stimuli) -> Settings:
        return self.settings.with_window(default_window(None, None, float(durations_s(stimuli).max(initial=0))))

    def _changed(self) -> None:
        self.sums.make_room(len(self.units))
        self.revision += 1
        self._metrics: dict[int, Metric] = {}
        self._population: Population | None = None
