"""The live loop, which the window and `serve` share."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, Literal

import numpy as np

from ....acquisition import InputError, Trial
from ....acquisition.journal import CannotStore
from ....acquisition.sources.readings import LATEST_EDGE_S
from ....acquisition.sources.spec import check_timing
from ....analysis import Budget
from ...faults import explain
from .. import messages as m
from ..rig_server.server import RigServer
from ..settings import settings_of
from .revising import Reviser, Revision
from .rig_requests import RigRequests
from .source_feed import SourceFeed
from .watches.budget import BudgetWatch
from .watches.drift import DriftWatch
from .watches.iso_tests import IsoTestWatch
from .watches.making import Making
from .watches.scores import ScoreWatch
from .watches.window import WindowWatch

TICK_S = 0.01
STATUS_S = 0.05
Mode = Literal["demo", "opened", "replay", "rig"]
_MODES: dict[type, Mode] = {m.StartDemo: "demo", m.StartOpened: "opened", m.StartReplay: "replay", m.StartRig: "rig"}


class LiveLoop:
    """Takes commands, polls the source and, in a demo or a replay, plays the trials. See `startup.open_loop`."""

    def __init__(
        self,
        start: m.Start,
        origin: m.JournalLocation,
        feed: SourceFeed,
        tell: Callable[[m.Update | m.JournalLocation], None],
        server: RigServer | None,
    ) -> None:
        self.mode: Mode = (mode := _MODES[type(start)])
        self.origin, self.feed, self.run, self.server = origin, feed, feed.run, server
        self.trials_per_s = start.trials_per_s if isinstance(start, m.StartDemo | m.StartReplay) else None
        rig = start if isinstance(start, m.StartRig) else None
        if mode != "opened":
            feed.take_up_unclosed()
        self._tell, self._kept = tell, origin.journal.parent != origin.shared
        self._reviser = Reviser(feed, tell, origin.shared)
        self.making = Making(self.run, self._reviser, resumed=mode == "rig")
        if rig and rig.make is not None:
            self.making.set(m.MakeStimuli(count=rig.make, every=rig.make) if rig.make else None)
        self._drift = DriftWatch(self.run, warns=mode != "opened")
        self._window = WindowWatch(self.run, self._reviser)
        self._due = 0.0
        self._counted: tuple[Trial | None, Mapping[str, float]] = (None, {})
        self._sent: m.Status | None = None
        self._scores = ScoreWatch(self.run.notices)
        self._tests = IsoTestWatch(self.run, rig and rig.test)
        self._budget = BudgetWatch(self.run, self._scores, self._tests, self._drift)
        if rig and rig.budget:
            self._budget.set(rig.budget)
        if server:
            self.run.model.fit_aside()
            refused = "A request from the rig was refused. "
            requests = RigRequests(feed, self._scores, self._budget, self._tests)
            server.start(requests.answer, lambda error: self.run.notices.report(error, refused))

    def serve(self, inbox: SimpleQueue[Any]) -> None:
        """Run until `Stop` comes. No other command, and no fault in any part, ends it."""
        status_due = 0.0
        while True:
            try:
                if time.monotonic() >= status_due:
                    status_due = time.monotonic() + STATUS_S
                    self.publish()
                self.tick()
            except Exception as error:
                self.run.notices.report(error)
            with contextlib.suppress(Empty):
                command = inbox.get(timeout=self._idle_s())
                if isinstance(command, m.Stop):
                    return
                self.handle(command)
                status_due = 0.0

    def handle(self, command: m.Command) -> None:
        """Carry out a command, or say why not."""
        try:
            if isinstance(command, Revision):
                self._reviser.submit(command)
            else:
                self._obey(command)
        except Exception as error:
            text, details = explain(error)
            self._tell(m.Notice(text, details=details))

    def tick(self) -> None:
        run = self.run
        with run.lock:
            self.feed.poll()
            run.journal.flush(older_than_s=1.0)
        self._drift.tick(self._reviser.excluded_trials, self._reviser.excluded_units)
        if self.mode != "opened":
            self._budget.check()
            self._tests.check()
        if self.mode == "rig":
            self._window.check()
        if self.trials_per_s and self._playing() and time.monotonic() >= self._due:
            self._due = max(self._due + 1 / self.trials_per_s, time.monotonic())
            try:
                self.play()
            except InputError as error:
                with run.lock:
                    run.pause()
                self._tell(m.Notice(str(error), "info"))

    def play(self) -> None:
        """Play the next suggestion on the simulated rig or the replay."""
        if self.run.guidance.allowed == ():
            raise InputError("The replay has used every recorded trial.")
        self._budget.begin()
        (suggestion,) = self.run.choose(self.run.guidance)
        with self.run.lock:
            self.feed.play(suggestion.stimulus)

    def publish(self) -> None:
        if (file := self.run.journal.path) != self.origin.journal:
            text = f"{self.origin.journal} was moved or deleted. The run goes on in {file}, which has every trial."
            self.origin = replace(self.origin, journal=file)
            self._tell(self.origin)
            self._tell(m.Notice(text, "warning"))
        if (status := self.status()) != self._sent:
            self._sent = status
            self._tell(status)
        self.making.follow(self.origin, self.status)
        self._scores.follow(self.origin, self._sent or status)

    def status(self) -> m.Status:
        run, reviser, server = self.run, self._reviser, self.server
        with run.lock:
            experiment = run.model.experiment
            return m.Status(
                self.mode,
                experiment.name,
                run.journal.path if self._kept else None,
                run.trials,
                run.journal.units if len(run.journal.units) > len(experiment.units) else tuple(experiment.units),
                settings_of(experiment),
                run.guidance,
                run.paused or bool(self._budget.finished),
                reviser.excluded_trials,
                reviser.excluded_units,
                undo=reviser.history.undo_label,
                redo=reviser.history.redo_label,
                observed_s=run.observed_s,
                link=self.feed.link(),
                address=server and server.address,
                clients=server.clients if server else 0,
                last_request_time=server and server.last_request_time,
                last_trial_time=run.last_trial_time,
                last_stimulus=run.last_trial and run.last_trial.stimulus,
                last_counts=self._last_counts(),
                lost=run.lost,
                held=run.held,
                advice=run.advice,
                last_problem=run.last_problem,
                late=run.late,
                deadline_s=run.deadline_s,
                trials_per_s=self.trials_per_s,
                population=reviser.population,
                log_length=run.journal.log_length,
                stimulus_count=len(run.stimuli),
                in_space=bool(run.stimuli.space),
                budget=self._budget.budget,
                finished=self._budget.finished,
                making=self.making.order,
                making_state=self.making.state,
                features_version=reviser.features_version,
                flags=self._drift.flags,
                tests=self._tests.plans,
            )

    def close(self) -> None:
        """Stop serving, let the trials that are still open close, and close the file."""
        run, source = self.run, self.feed.source
        with contextlib.closing(run), contextlib.closing(self.feed):
            if self.server:
                self.server.close()
            until = time.monotonic() + (min(source.span_s[1] + LATEST_EDGE_S + 0.5, 12) if source else 0)
            if source:
                source.stop()
            while True:
                with run.lock:
                    self.feed.poll(last=(last := not run.pending or time.monotonic() > until))
                if last:
                    break
                time.sleep(TICK_S)
            self.making.close()
            self._reviser.close()
            self._drift.close()
            self._scores.close()
            if self.mode == "rig":
                run.journal.jot("run", "Stopped.")
                with contextlib.suppress(CannotStore):
                    run.journal.flush()
                self.publish()

    def _obey(self, command: m.Command) -> None:
        run = self.run
        if isinstance(command, m.Skip) and command.stimulus is None:
            command = m.Skip(run.kept(run.model.suggestions(run.guidance).result())[0].stimulus)
        with run.lock:
            if self._budget.finished and command in (m.Pause(False), m.Step()):
                self._budget.set(Budget())
            match command:
                case m.Pause() | m.Step() | m.SetPace() | m.SetBudget() if self.mode == "opened":
                    raise InputError("This recording is only open for viewing. Replay it to play its trials.")
                case m.Pause(paused):
                    run.pause(paused)
                case m.Step():
                    run.step()
                    self._due = 0.0
                case m.SetPace(trials_per_s):
                    if self.mode == "rig" or not 0 < trials_per_s <= math.inf:
                        raise InputError("Only a demo or a replay has a pace, which must be above 0 trials a second.")
                    self.trials_per_s, self._due = trials_per_s, 0.0
                case m.SetBudget(budget):
                    self._budget.set(budget)
                case m.SetDeadline(deadline_s):
                    run.set_deadline(deadline_s)
                case m.SetGoal(units=units):
                    run.check_units(units)
                    run.steer(command)
                case m.Pin() | m.Ban():
                    run.steer(command)
                case m.StartTest(plan):
                    self._tests.start(plan)
                case m.StopTest():
                    self._tests.stop()
                case m.Skip(str(stimulus)):
                    run.skip(stimulus)
                case m.SetTiming(timing):
                    self.feed.declare(check_timing(timing))
                case m.MakeStimuli():
                    self.making.set(command)
                case m.StopMaking():
                    self.making.set(None)
                case m.AddNote(text):
                    run.note(text)
                case _:
                    raise TypeError(f"the loop has no command {command!r}")

    def _playing(self) -> bool:
        return not (self.run.paused or self._budget.finished or self.feed.disk_problem)

    def _idle_s(self) -> float:
        if self.trials_per_s and self._playing():
            return min(STATUS_S, max(0.0, self._due - time.monotonic()))
        return TICK_S if self.mode == "rig" and self.feed.source else STATUS_S

    def _last_counts(self) -> Mapping[str, float]:
        trial = self.run.last_trial
        if trial and trial is not self._counted[0]:
            counts = trial.values
            if trial.spikes:
                span = trial.observed_s or self.run.model.experiment.data.span_s(trial.stimulus)
                counts = np.bincount(trial.between(*span).unit, minlength=len(trial.units))
            found = dict(zip(trial.units, np.asarray(counts).tolist(), strict=True))
            for absent in () if trial.recorded is None else np.flatnonzero(~trial.recorded):
                del found[trial.units[absent]]
            self._counted = trial, found
        return self._counted[1]
