"""The online experiment: trials go in, and metrics and suggestions come out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from ..acquisition.errors import InputError, some
from ..acquisition.iso_plans import IsoPlan
from ..acquisition.progress import Progress, no_progress, part
from ..acquisition.recording import Recording
from ..acquisition.space import Space
from ..acquisition.stimuli import BLANK, Stimuli
from ..acquisition.trials import Span, Trial
from .embedding import squared_distances
from .equivalence.planning import Request
from .equivalence.register import IsoTests, proposed
from .equivalence.running import IsoTest
from .features import EARLIER, changing_s, describe, durations_s, rows_of
from .features.design import Design
from .features.rows import Rows
from .geometry.matches import Match, matches
from .guidance.contour import Contour, contour_of
from .guidance.domain import first_stimuli
from .guidance.following import Guide
from .guidance.suggesting import Suggestion, aim_of, suggestions
from .model.base import ResponseModel
from .model.fitting import CellModels
from .model.metric import Metric
from .model.predicting import Prediction, predicted
from .model.stimulus_basis import StimulusBasis
from .responses.cell import CellResponses
from .responses.corrected import measured_matrix
from .responses.data import ResponseData, Units
from .responses.distances import SPIKE_METRICS, raw_distances
from .settings import Settings
from .snapshot import CellSnapshot
from .synthesis.making import Maker

if TYPE_CHECKING:
    from ..acquisition.journal.log import LogEntry
    from .model.saved import SavedMetrics

    Asked = Sequence[str] | Mapping[str, Any] | Stimuli
    Levels = Mapping[str, object] | None

MOST_MATRIX_ROWS = 20_000


class Experiment:
    """Learns a metric for each cell from trials in any order, and says what to play next.

    Adding a trial only updates sums. A metric is solved when it is asked for, and kept until the data change.
    Wherever a method takes `units`, give one unit's id or a list, which is treated as a group.

    Parameters
    ----------
    stimuli : Stimuli or Space
        The candidates, played or not; or ranges of parameters, in which each suggestion may be a new stimulus.
    units : iterable of str
        The units known beforehand. Trials may bring more.
    window : (float, float), optional
        The response window, in seconds or `quantities`, from the onset of a stimulus or segment. By default the first
        trial decides it.
    bin_width : float, optional
        In seconds or `quantities`. By default 10 ms, or a twentieth of a window over 0.3 s.
    segment : float, optional
        The length in seconds of the segments that sounds are cut into; 0 keeps them whole.
    distance : str
        The response distance that is learned.
    random_share : float
        The share of suggestions that are marked random choices, from 0 to 1.
    seed : int
        Decides those choices, and the folds of the scores.
    blank_share : float
        The share of suggestions that are blanks. A list must then have a stimulus with the id "blank".
    repeat_share : float
        In a space, the share of suggestions that repeat an earlier stimulus exactly.
    borrow : bool
        Whether predictions and guidance may draw on other cells. Verdicts and effects never do.
    pooled : list of str
        The conditions whose levels are treated as one. Of any other, the model is that of the reference level.
    margin : float
        The largest change in rate, as a share, that still counts as invariance.

    Attributes
    ----------
    data : ResponseData
        The trials, exclusions and units.
    basis : StimulusBasis
        The features and feature maps of the rows.
    guide : Guide
        What guidance keeps between suggestions.
    tests : IsoTests
        Every iso-response test that was started, in order. `tests.running` is the one under way, if any, and
        `tests.stop()` ends it.
    maker : Maker
        Makes new sounds and images without adding them.
    """

    def __init__(
        self,
        stimuli: Stimuli | Space,
        units: Iterable[str] = (),
        window: Span | None = None,
        bin_width: float | None = None,
        *,
        segment: float | None = None,
        distance: str = Settings.distance,
        random_share: float = Settings.random_share,
        seed: int = Settings.seed,
        blank_share: float = Settings.blank_share,
        repeat_share: float = Settings.repeat_share,
        borrow: bool = Settings.borrow,
        pooled: Sequence[str] = (),
        margin: float = Settings.margin,
    ) -> None:
        settings = Settings(window, bin_width, segment, distance, random_share, seed, blank_share, repeat_share)
        settings = replace(settings, borrow=borrow, pooled=pooled, margin=margin)
        stimuli = first_stimuli(stimuli, seed) if isinstance(stimuli, Space) else stimuli
        if blank_share and not stimuli.space and BLANK not in stimuli.positions:
            raise InputError(f"A share of blanks needs a stimulus with the id {BLANK!r}. List one, or leave it out.")
        if not len(stimuli):
            raise InputError("An experiment needs stimuli, and there are none. Give a stimulus table or a folder.")
        stimuli = describe(stimuli)
        lengths_s = durations_s(stimuli)
        settings = settings.for_sounds(changing_s(stimuli))
        self.data = ResponseData(stimuli, rows_of(stimuli, settings.segment or 0), lengths_s, units, settings)
        self.name, self.simulated = "experiment", False
        self.remarks: tuple[str, ...] = ()
        self.log: tuple[LogEntry, ...] = ()
        self.unit_labels: Mapping[str, Mapping[str, str]] = {}
        self.basis = StimulusBasis(stimuli, self.rows, self.data.sums.edges_s)
        self.guide = Guide(self.data)
        self.tests = IsoTests(self.data)
        self.maker = Maker(self.guide.ranker)
        self._model: ResponseModel | None = None

    @classmethod
    def of(
        cls,
        recording: Recording,
        progress: Progress = no_progress,
        *,
        window: Span | None = None,
        bin_width: float | None = None,
        segment: float | None = None,
        distance: str | None = None,
        random_share: float | None = None,
        seed: int | None = None,
        blank_share: float | None = None,
        repeat_share: float | None = None,
        borrow: bool | None = None,
        pooled: Sequence[str] | None = None,
        margin: float | None = None,
        basis: StimulusBasis | None = None,
    ) -> Experiment:
        """An experiment with all of a recording's trials and exclusions.

        Parameters
        ----------
        recording : Recording
            As `load` returns it.
        progress : callable, optional
            Is given the share done and a line of text, and may raise `Cancelled`.
        window, bin_width, segment, distance, random_share, seed, blank_share, repeat_share, borrow, pooled, margin
            As for `Experiment`. Those left out are the recording's stored ones, or else the defaults.
        basis : StimulusBasis, optional
            That of another experiment with the very same stimuli, whose features are then not computed again.
        """
        from .response_window import settings_for

        given = {"window": window, "bin_width": bin_width, "segment": segment, "distance": distance}
        given |= {"random_share": random_share, "seed": seed, "blank_share": blank_share, "repeat_share": repeat_share}
        given |= {"borrow": borrow, "pooled": pooled, "margin": margin}
        recording = replace(recording, stimuli=describe(recording.stimuli, part(progress, 0, 0.7)))
        experiment = cls(recording.stimuli, recording.units, **settings_for(recording, given))
        experiment.name, experiment.remarks = recording.name, recording.remarks
        experiment.simulated = recording.simulated
        experiment.unit_labels, experiment.log = recording.unit_labels, recording.log
        data = experiment.data
        data.excluded_trials, data.excluded_units = recording.excluded_trials, recording.excluded_units
        experiment._add(recording.trials[:1])  # it settles the rows and the window that the rest are checked against
        for first in range(1, len(recording.trials), 500):
            progress(0.7 + 0.3 * first / len(recording.trials), "Adding trials")
            experiment._add(recording.trials[first : first + 500])
        named = {name for trial in recording.trials for name in trial.conditions} if pooled else ()
        if recording.trials and (
            unknown := [name for name in experiment.settings.pooled if pooled and name not in named]
        ):
            raise InputError(f"No trial has the condition {some(unknown)}, so it cannot be pooled. Check its name.")
        experiment.basis.take_work_of(basis)
        experiment.tests.restore(recording.tests)
        return experiment

    @property
    def stimuli(self) -> Stimuli:
        return self.data.stimuli

    @property
    def rows(self) -> Rows:
        """The stimuli or, where sounds are cut up, their segments."""
        return self.data.rows

    @property
    def units(self) -> tuple[str, ...]:
        """In the order in which they appeared."""
        return self.data.units

    @property
    def trials(self) -> list[Trial]:
        """Every trial added, excluded or not. Do not change the list."""
        return self.data.trials

    @property
    def settings(self) -> Settings:
        return self.data.settings

    @property
    def excluded_trials(self) -> frozenset[int]:
        return self.data.excluded_trials

    @property
    def excluded_units(self) -> frozenset[str]:
        return self.data.excluded_units

    @property
    def design(self) -> Design:
        """The features of the rows."""
        return self.basis.design

    @property
    def model(self) -> ResponseModel:
        """The model of all the trials so far. Each change to them makes a new one."""
        if self._model is None or self._model.revision != self.data.revision:
            self._model = CellModels(self.data, self.basis)
        return self._model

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
            simulated=self.simulated,
            tests=self.tests.plans,
        )

    def rebuilt(self, **settings: Any) -> Experiment:
        """A new experiment from the same trials and exclusions, with any of the `settings` of `of` changed."""
        experiment = Experiment.of(self.recording(), basis=self.basis, **settings)
        experiment.data.revision += self.data.revision
        return experiment

    def alone(self) -> Experiment:
        """The same with `borrow` off and nothing fitted yet, sharing the trials so far. Add to neither meanwhile."""
        view = copy(self)
        view.data = copy(self.data)
        view.data.settings = replace(self.settings, borrow=False)
        return view

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def add(self, trial: Trial) -> None:
        """Update every cell that a trial recorded, at a cost that does not grow with the trials so far.

        Parameters
        ----------
        trial : Trial
            Of one of the stimuli. All trials have spikes, or all have values.
        """
        self._add([trial])

    def _add(self, trials: Sequence[Trial]) -> None:
        self.data.add(trials)
        if len(self.trials) == 1:  # the first trial may have settled the bins
            earlier, self.basis = self.basis, StimulusBasis(self.stimuli, self.rows, self.data.sums.edges_s)
            self.basis.take_work_of(earlier)

    def add_stimuli(self, more: Stimuli) -> None:
        """Append candidates.

        Parameters
        ----------
        more : Stimuli
            Of the same kind as the present ones, with new ids. Where they lack a feature set, they stand at its mean.
        """
        self.set_basis(self.basis.followed_by(more))

    def create_stimuli(
        self,
        goal: str,
        units: Units | None = None,
        count: int = 20,
        *,
        folder: Path | str,
        reference: str | None = None,
        banned: Collection[str] = (),
        progress: Progress = no_progress,
    ) -> list[str]:
        """Make new sounds or images from the pool's, within its limits, and append them as candidates.

        Parameters
        ----------
        goal : {"drive", "iso"}
            Stimuli that may evoke more than any so far, or metamers of the `reference`.
        units : str or list of str, optional
            By default all that are not excluded.
        count : int
            From 1 to 200. Fewer are made if too few candidates stay within the limits.
        folder : path
            Where the files go. None that is there is replaced.
        reference : str, optional
            The stimulus whose response "iso" matches.
        banned : collection of str, optional
            These are no parents, and set no limits.
        progress : callable, optional
            Is given the share done and a line of text, and may raise `Cancelled`.

        Returns
        -------
        list of str
            The new ids, most promising first. `stimuli.recipes` says how each was made.
        """
        made = self.maker.make(self.model, goal, units, count, folder, reference, banned, progress)
        self.add_stimuli(made)
        return list(made.ids)

    def add_points(self, points: Mapping[str, Mapping[str, Any] | None]) -> None:
        """In a space, append stimuli of your own choosing. `suggest` appends its own.

        Parameters
        ----------
        points : mapping
            From each new id to its value of every parameter, or to None for a blank.
        """
        stimuli = self.stimuli.with_points(points)
        self.data.set_stimuli(stimuli, rows := rows_of(stimuli, 0), np.empty(0))
        self.basis = StimulusBasis(stimuli, rows, self.data.sums.edges_s)

    def add_features(self, name: str, features: Sequence[np.ndarray] | np.ndarray) -> None:
        """Add a feature set, or replace the one of that name.

        Parameters
        ----------
        name : str
        features : array, shape (stimulus, feature), or list of arrays
            For each stimulus a vector or, for sounds, (frame, channel) with a frame every 5 ms.
        """
        self.set_basis(StimulusBasis(self.stimuli.with_features(name, features), self.rows, self.data.sums.edges_s))

    def use_population(self, recording: Recording) -> None:
        """Let cells start from those of an earlier recording.

        Parameters
        ----------
        recording : Recording
            With trials, and stimuli of the same kind.
        """
        from .model.transfer import earlier_features, with_both_pools

        joint = Experiment.of(with_both_pools(recording, self.stimuli), distance="chi2")
        self.add_features(EARLIER, earlier_features(joint.model, recording))

    def set_excluded(self, trials: Collection[int] | None = None, units: Collection[str] | None = None) -> None:
        """Replace the exclusions. Nothing is deleted.

        Parameters
        ----------
        trials : collection of int, optional
            Positions in `trials`, from 0. By default they stay as they are.
        units : collection of str, optional
            Likewise for units, by id.
        """
        self.data.set_excluded(trials, units)

    def warm_up(self) -> None:
        """Import and compute now whatever the first trial and the first suggestion would wait for."""
        import scipy.linalg
        import scipy.special  # noqa: F401

        for goal in ("map", "boundary"):
            self.suggest_batch(2, goal, keep=False)
        _ = self.basis.surrogate, self.basis.spaces
        if self.settings.distance in SPIKE_METRICS:
            spikes = np.arange(2)
            raw_distances(self.settings.distance, CellResponses(spikes, spikes, np.eye(2), spikes, spikes / 9, 1.0))

    @overload
    def predict(
        self, units: Units, stimuli: Asked, interval: Literal[False] = ..., *, conditions: Levels = ...
    ) -> np.ndarray: ...

    @overload
    def predict(
        self, units: Units, stimuli: Asked, interval: Literal[True], *, conditions: Levels = ...
    ) -> Prediction: ...

    def predict(self, units: Units, stimuli: Asked, interval: bool = False, *, conditions: Levels = None) -> Any:
        """Expected responses, in spikes/s over the window or in the units of the trials' values.

        Parameters
        ----------
        units : str or list of str
            For a group, it is the mean over the cells.
        stimuli : list of str, dict of arrays, or Stimuli
            Ids in the pool; or each parameter's values at some points; or new stimuli of the pool's kind.
        interval : bool
            Also give the 95% interval of the true mean response.
        conditions : dict, optional
            Levels by name, such as ``{"laser": "on"}``. Those left out are at their reference level.

        Returns
        -------
        array, shape (stimulus,), or Prediction
            With `interval`, three such arrays: ``mean, low, high``.
        """
        model = self.model
        if conditions and not np.array_equal(trials := self.data.under(conditions), self.data.under()):
            model = model.limited(trials)
        found = predicted(model, self.data.unit_positions(units), stimuli, interval)
        return Prediction(*found) if interval else found[0]

    def matches(
        self, units: Units, reference: str, count: int = 3, allowed: Collection[str] | None = None
    ) -> list[Match]:
        """The stimuli that are expected to lie nearest a reference in response, nearest first.

        Parameters
        ----------
        units : str or list of str
        reference : str
            A stimulus's id.
        count : int
        allowed : collection of str, optional
            The stimuli to choose from, by default all. Distances are shares of the root mean square over these.
        """
        names = self.stimuli.ids if allowed is None else [allowed] if isinstance(allowed, str) else allowed
        choices = np.array([self.stimuli.index(name) for name in names], int)
        return matches(self.model, self.data.unit_positions(units), self.stimuli.index(reference), count, choices)

    def contour(
        self,
        unit: str,
        level: float | None = None,
        plane: Sequence[str] | None = None,
        through: Mapping[str, Any] | None = None,
    ) -> Contour:
        """Where a cell's response crosses a level, with the uncertainty, on a grid over two parameters.

        Parameters
        ----------
        unit : str
        level : float, optional
            In the units of `predict`. By default half way from the plane's lowest allowed response to its highest.
        plane : (str, str), optional
            The parameters along x and y. By default the two that change the response most.
        through : dict, optional
            Values of the other parameters. By default those of the best stimulus played.
        """
        return contour_of(self.model, self.data.unit_positions(unit)[0], level, plane, through)

    def propose_test(
        self,
        units: Units,
        reference: str | None = None,
        matches: Sequence[str] | int = 3,
        *,
        controls: Sequence[str] | int | None = None,
        margin: float = 0.5,
        most_trials: int | None = None,
        allowed: Collection[str] | None = None,
        banned: Collection[str] = (),
        held_back: bool = False,
    ) -> IsoPlan:
        """What `start_test` would freeze, with its `trials_needed`. Nothing is changed. Start it with `start_plan`."""
        return proposed(
            self, units, Request(reference, matches, controls, margin, most_trials, allowed, banned), held_back
        )

    def start_plan(self, plan: IsoPlan) -> IsoTest:
        """Start the test that `propose_test` gave."""
        return self.tests.start(plan, self)

    def start_test(
        self,
        units: Units,
        reference: str | None = None,
        matches: Sequence[str] | int = 3,
        *,
        controls: Sequence[str] | int | None = None,
        margin: float = 0.5,
        most_trials: int | None = None,
        allowed: Collection[str] | None = None,
        banned: Collection[str] = (),
        held_back: bool = False,
    ) -> IsoTest:
        """Freeze a prediction of iso-responses, and test it on the trials to come. `suggest("iso")` then serves it.

        A test that is still running is stopped.

        Parameters
        ----------
        units : str or list of str
        reference : str, optional
            By default a stimulus that drives the cells and has good matches.
        matches : list of str, or int
            The stimuli that should evoke the reference's response, or how many to choose.
        controls : list of str, or int, optional
            Likewise those that differ physically as much, but should not. By default one for every two matches.
        margin : float
            The distance from the reference within which a match must lie, as a share of the controls' distance.
        most_trials : int, optional
            After so many the test ends undecided. By default about three times as many as it should need.
        allowed, banned : collection of str, optional
            Stimuli are chosen among the first, by default all, and not among the second.
        held_back : bool
            Predict from the first third of each stimulus's repeats so far, and test at once on the rest.
        """
        request = Request(reference, matches, controls, margin, most_trials, allowed, banned)
        return self.start_plan(proposed(self, units, request, held_back))

    def saved_metrics(self, units: Units | None = None) -> SavedMetrics:
        """The metrics of some units, by default all, in a form that places new stimuli and can be written to a file."""
        from .model.saved import SavedMetrics

        return SavedMetrics.of(self.model, self.data.unit_positions(units))

    def metrics(self, units: Units | None = None) -> list[Metric]:
        """The metric of each unit, by default of all that are not excluded. It is quicker than one at a time."""
        return self.model.metrics(self.data.unit_positions(units))

    def metric(self, unit: str) -> Metric:
        """One cell's φ, A and axes."""
        return self.metrics(unit)[0]

    def coordinates(self, units: Units) -> np.ndarray:
        """Points whose squared distances are the learned ones. A group's metric is the sum of its cells'.

        Returns
        -------
        array, shape (row, dimension)
        """
        return np.hstack([metric.coordinates for metric in self.metrics(units)])

    def predicted_distances(self, units: Units, subset: Sequence[str] | Sequence[int] | None = None) -> np.ndarray:
        """The learned squared distances, on the scale of χ².

        Parameters
        ----------
        units : str or list of str
        subset : list of str or of int, optional
            Stimuli's ids, or rows' positions. By default all the rows.

        Returns
        -------
        array, shape (row, row)
        """
        rows = np.arange(len(self.rows)) if subset is None else self.data.rows_for(subset)
        if len(rows) > MOST_MATRIX_ROWS:
            raise InputError(f"Distances among {len(rows):,} rows would not fit in memory. Give a subset.")
        return squared_distances(self.coordinates(units)[rows])

    def measured_distances(self, unit: str) -> np.ndarray:
        """The squared distances between a cell's responses.

        χ² has its noise subtracted, so few repeats do not inflate it, and alike responses scatter around 0.

        Returns
        -------
        array, shape (row, row)
            NaN for unplayed rows.
        """
        return measured_matrix(self.settings.distance, self.responses(unit), len(self.rows))

    def responses(self, unit: str) -> CellResponses:
        """A unit's single responses."""
        return self.data.responses(unit)

    def suggest(
        self,
        goal: str = "map",
        units: Units | None = None,
        allowed: Collection[str] | None = None,
        *,
        banned: Collection[str] = (),
        pinned: Sequence[str] = (),
        pending: Sequence[str] = (),
        reference: str | None = None,
        level: float | None = None,
        in_turn: bool = False,
    ) -> Suggestion:
        """The best stimulus to play next.

        Parameters
        ----------
        goal : {"map", "drive", "boundary", "iso"}
        units : str or list of str, optional
            By default all that are not excluded.
        allowed, banned : collection of str, optional
            The suggestion is among the first, by default all the stimuli, and not among the second.
        pinned : list of str, optional
            These come first, in this order.
        pending : list of str, optional
            Stimuli that were played, but whose trials are not added yet.
        reference : str, optional
            The stimulus that "iso" seeks matches to; by default the last test's. While that runs, "iso" serves it.
        level : float, optional
            The response whose contour "boundary" traces, in the units of `predict`. By default half way to the peak.
        in_turn : bool
            Serve one tuned cell at a time, and move on when it is settled.

        Returns
        -------
        Suggestion
            In a space its stimulus is appended to `stimuli`, unless it is a repeat.
        """
        limits = {"banned": banned, "pinned": pinned, "pending": pending}
        (made,) = self.suggest_batch(
            1, goal, units, allowed, reference=reference, level=level, in_turn=in_turn, **limits
        )
        return made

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
        level: float | None = None,
        in_turn: bool = False,
        keep: bool = True,
    ) -> list[Suggestion]:
        """The next `count` stimuli, each chosen as if those before it had been played.

        Unless `keep` is false, a space's new points are appended to `stimuli`. The rest is as for `suggest`.
        """
        if goal == "iso" and reference is None and self.tests:
            reference = (self.tests.latest or self.tests[-1]).reference
        aim = aim_of(self.data, goal, units, reference, level, in_turn)
        batch = self.tests.suggestions(count, reference, allowed, banned, pinned, pending) if goal == "iso" else []
        if not batch or len(batch) < count:
            if served := [made.stimulus for made in batch]:
                pinned, pending = (), [*pending, *served]
            batch += suggestions(self.model, self.guide, aim, count - len(batch), allowed, banned, pinned, pending)
        known = self.stimuli.positions
        if keep and (new := {made.stimulus: made.parameters for made in batch if made.stimulus not in known}):
            self.add_points(new)
        return batch

    def snapshot(
        self, units: Units, sets: int = 0, previous: CellSnapshot | None = None, quick: bool = False
    ) -> CellSnapshot:
        """All there is to show of a cell or group.

        Parameters
        ----------
        units : str or list of str
        sets : int
            Into how many sets all the stimuli are divided. By default the data decide, and may leave stimuli out.
        previous : CellSnapshot, optional
            The embeddings are turned to lie as its do.
        quick : bool
            Skip the refits behind the partitions' checks, and keep those of `previous` if its sets are much the same.
        """
        from .geometry.snapshots import snapshot_of

        return snapshot_of(self.model, units, sets, previous, quick)

    def set_basis(self, basis: StimulusBasis) -> None:
        """Take a basis that was made from this one's, such as on another thread, with its stimuli."""
        _ = basis.features  # refuses unusable stimuli before anything changes
        self.data.set_stimuli(basis.stimuli, basis.rows, durations_s(basis.stimuli))
        self.basis = basis
