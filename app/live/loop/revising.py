"""Changes to what the model rests on: exclusions, the window, stimuli and features. None holds up a trial."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....acquisition import InputError, Stimuli, load, load_stimuli, read_features
from ....acquisition.errors import check_choice, some
from ....acquisition.journal.log import LogKind
from ....acquisition.journal.stimulus_rows import StimulusRows
from ....acquisition.progress import Cancelled, Progress
from ....analysis import Experiment, describe
from ....analysis.features import EARLIER
from ....analysis.features.network import NETWORK, network_features
from ...faults import explain
from ...wording import stretches
from .. import messages as m
from ..settings import given, settings_of
from ..sharing import share_basis
from ..throttling import throttled
from .source_feed import SourceFeed
from .undo import Change, History

MOST_IN_PLACE = 200
"""Up to so many trials are taken out of the serving model directly; more go by way of a refit."""

Revision = (
    m.ChangeSettings
    | m.Exclude
    | m.Undo
    | m.Redo
    | m.AddStimuli
    | m.AddFeatures
    | m.AddNetworkFeatures
    | m.LoadFeatures
    | m.RemoveFeatures
    | m.UsePopulation
)


class Reviser:
    """Carries out revisions in order, on a thread of its own.

    A refit builds a second experiment from the stored trials while the first goes on serving the rig. It then catches
    up, is put on disk, and takes over. If it fails at any point, nothing has changed.
    """

    def __init__(self, feed: SourceFeed, tell: Callable[[m.Update], None], shared: Path) -> None:
        self._feed, self._run, self._tell, self._shared = feed, feed.run, tell, shared
        experiment = self._run.model.experiment
        self.history = History.from_json(self._run.journal.state("history", []))
        self.excluded_trials, self.excluded_units = experiment.excluded_trials, experiment.excluded_units
        self.population: str = self._run.journal.state("population", "")
        self.features_version = 0
        self._queue: deque[Revision] = deque()
        """Each stays here until it has been carried out."""
        self._closing = False
        self._show: Progress | None = None
        self._thread = ThreadPoolExecutor(1, "revisions")

    def submit(self, revision: Revision) -> None:
        self._queue.append(revision)
        self._thread.submit(self._work)

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def close(self) -> None:
        """Finish the exclusions that are queued, and drop the refits."""
        self._closing = True
        self._thread.shutdown()

    def _work(self) -> None:
        try:
            self._revise(self._queue[0])
        except Cancelled:
            pass
        except Exception as error:
            text, details = explain(error)
            self._tell(m.Notice(f"{text} Nothing was changed.", details=details))
        self._queue.popleft()
        if self._show:
            self._show = None
            self._tell(m.Working(1.0, ""))

    def _revise(self, revision: Revision) -> None:
        stimuli = self._run.stimuli
        match revision:
            case m.AddStimuli() | m.AddFeatures() | m.LoadFeatures() | m.UsePopulation(Path()) if stimuli.space:
                raise InputError("A space makes its own stimuli, and their parameters are their only features.")
            case m.Exclude():
                self._do(self._exclusion(revision))
            case m.ChangeSettings(changes):
                self._do(self._new_settings(changes))
            case m.Undo():
                change, history = self.history.undo()
                self._apply(change.backward, history, f"Undone: {change.label}")
            case m.Redo():
                change, history = self.history.redo()
                self._apply(change.forward, history, f"Redone: {change.label}")
            case m.AddStimuli(more, hold):
                added = more if isinstance(more, Stimuli) else load_stimuli(more)
                added = describe(added, self._progress)
                with self._run.holding(added.ids if hold else ()):
                    self._add_stimuli(added)
                if not set(self._run.guidance.allowed or added.ids).issuperset(added.ids):
                    text = "The new stimuli get predictions, but a demo or a replay can play only its own."
                    self._tell(m.Notice(text, "info"))
            case m.AddFeatures(name, arrays):
                self._refit(f"Use the features {name!r}", stimuli=stimuli.with_features(name, arrays))
            case m.AddNetworkFeatures():
                arrays = network_features(stimuli, progress=self._progress)
                self._refit(f"Use the features {NETWORK!r}", stimuli=stimuli.with_features(NETWORK, arrays))
            case m.LoadFeatures(path):
                self._refit(f"Use the features in {Path(path).name}", stimuli=read_features(path, stimuli))
            case m.RemoveFeatures(name) if name != EARLIER:
                check_choice("feature set", name, stimuli.features)
                others = {other: arrays for other, arrays in stimuli.features.items() if other != name}
                self._refit(f"Remove the features {name!r}", stimuli=replace(stimuli, features=others))
            case m.UsePopulation(None) | m.RemoveFeatures():
                others = {name: arrays for name, arrays in stimuli.features.items() if name != EARLIER}
                self._refit("Start new cells afresh", stimuli=replace(stimuli, features=others), population="")
            case m.UsePopulation(path):
                earlier = load(path, progress=self._progress)
                text = f"Start new cells from those of {earlier.name}"
                self._refit(text, edit=lambda fresh: fresh.use_population(earlier), population=earlier.name)

    def _add_stimuli(self, added: Stimuli) -> None:
        """No trial is replayed. The longer basis is made while the old one serves, so trials wait only for the disk."""
        run, old = self._run, self._run.model.experiment.basis
        basis = old.followed_by(added)
        for name in old.parts():
            getattr(basis, name)
        to_store = run.journal.rows_for(basis.stimuli)
        if not basis.stimuli.fitted:
            share_basis(self._shared, basis, self.features_version)
        with run.lock:
            if run.model.experiment.basis is old:
                run.journal.save({}, to_store, ("settings", f"Add {len(added)} stimuli."))
                run.model.apply(lambda experiment: experiment.set_basis(basis))
                run.watch_files(len(old.stimuli))
                self._feed.follow_model()
                return
        self._add_stimuli(added)  # a first trial has settled the bins meanwhile

    def _exclusion(self, command: m.Exclude) -> Change | None:
        count = self._run.trials
        if beyond := [trial for trial in command.trials if not 0 <= trial < count]:
            raise InputError(f"There is no trial {beyond[0] + 1}. Choose from the {count} so far.")
        self._run.check_units(command.units)
        trials = sorted({int(trial) for trial in command.trials if (trial in self.excluded_trials) != command.excluded})
        units = sorted({unit for unit in command.units if (unit in self.excluded_units) != command.excluded})
        named = [_listed("trial", stretches(trials), len(trials)), _listed("cell", units, len(units))]
        label = f"{'Exclude' if command.excluded else 'Include'} {' and '.join(filter(None, named))}"
        forward = {"trials": trials, "units": units, "excluded": command.excluded}
        return Change(label, forward, forward | {"excluded": not command.excluded}) if trials or units else None

    def _new_settings(self, changes: Mapping[str, Any]) -> Change | None:
        old = self._run.model.ask(settings_of)
        if not (changes := {name: value for name, value in given(changes).items() if value != old[name]}):
            return None
        label = "Set " + ", ".join(_setting(name, value) for name, value in changes.items())
        return Change(label, {"settings": changes}, {"settings": old})

    def _do(self, change: Change | None) -> None:
        if change:
            self._apply(change.forward, self.history.after(change), change.label)

    def _apply(self, step: Mapping[str, Any], history: History, text: str) -> None:
        if "settings" in step:
            self._refit(text, settings=step["settings"], history=history)
            return
        run, experiment = self._run, self._run.model.experiment
        combine = frozenset.union if step["excluded"] else frozenset.difference
        trials, units = combine(self.excluded_trials, step["trials"]), combine(self.excluded_units, step["units"])
        if len(step["trials"]) > MOST_IN_PLACE:
            self._refit(text, excluded=(trials, units), history=history)
            return
        run.model.ask(lambda model: [model.data.check(model.trials[back]) for back in self.excluded_trials - trials])
        with run.lock:
            self._commit(("exclusion", f"{text}."), history, trials, units)
            run.model.change(lambda model: model.set_excluded(trials, units))
        run.measure_span(experiment.trials, trials)

    def _refit(
        self,
        text: str,
        *,
        settings: Mapping[str, Any] | None = None,
        stimuli: Stimuli | None = None,
        edit: Callable[[Experiment], None] | None = None,
        population: str | None = None,
        excluded: tuple[frozenset[int], frozenset[str]] | None = None,
        history: History | None = None,
    ) -> None:
        run = self._run
        self._progress(0.0, "Refitting")
        trials, units = excluded or (self.excluded_trials, self.excluded_units)
        recording = run.model.ask(Experiment.recording)
        recording = replace(recording, stimuli=stimuli or run.stimuli, excluded_trials=trials, excluded_units=units)
        fresh = Experiment.of(recording, self._progress, basis=run.model.experiment.basis, **given(settings or {}))
        if edit:
            edit(fresh)
        fresh.warm_up()
        rows = run.journal.rows_for(fresh.stimuli) if stimuli or edit else None
        share_basis(self._shared, fresh.basis, self.features_version + bool(rows))
        while self._catch_up(fresh) > 1:
            self._progress(0.99, "Refitting")
        population = self.population if population is None else population
        with run.lock:
            self._catch_up(fresh)
            line = ("exclusion" if excluded else "settings", f"{text}.")
            more = {"settings": settings_of(fresh), "population": population}
            more |= {"window_open": False} if "window" in (settings or {}) else {}
            self._commit(line, history or self.history, trials, units, more, rows)
            run.model.exchange(fresh)
            self.population = population
            if rows:
                self.features_version += 1
            self._feed.follow_model()
        run.measure_span(fresh.trials, trials)

    def _commit(
        self,
        line: tuple[LogKind, str],
        history: History,
        trials: frozenset[int],
        units: frozenset[str],
        more: Mapping[str, Any] | None = None,
        rows: StimulusRows | None = None,
    ) -> None:
        state = {"history": history.to_json(), "excluded_trials": trials, "excluded_units": units, **(more or {})}
        self._run.journal.save(state, rows, line)
        self.history, self.excluded_trials, self.excluded_units = history, trials, units

    def _catch_up(self, fresh: Experiment) -> int:
        newer = self._run.model.ask(lambda experiment: list(experiment.trials[len(fresh.trials) :]))
        if fresh.stimuli.space and (points := self._run.stimuli.points(len(fresh.stimuli))):
            fresh.add_points(points)
        for trial in newer:
            fresh.add(trial)
        return len(newer)

    def _progress(self, share: float, text: str) -> None:
        current, following = self._queue[0], self._queue[1] if len(self._queue) > 1 else None
        overtaken = (
            isinstance(current, m.ChangeSettings)
            and isinstance(following, m.ChangeSettings)
            and following.changes.keys() >= current.changes.keys()
        )
        if overtaken or (self._closing and not isinstance(current, m.Exclude | m.Undo | m.Redo)):
            raise Cancelled
        self._show = self._show or throttled(lambda share, text: self._tell(m.Working(share, text)))
        self._show(share, text)


def _listed(noun: str, names: list[str], count: int) -> str:
    return f"{noun}{'s' * (count > 1)} {some(names, 6)}" if count else ""


def _setting(name: str, value: Any) -> str:
    if name == "window":
        return f"the window to {value[0]:g} to {value[1]:g} s"
    return f"the {name.replace('_', ' ')} to {value}"
