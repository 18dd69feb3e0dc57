"""The answers to a rig's requests."""

import base64
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ....acquisition import InputError
from ....acquisition.simulated.cells import REHEARSED, has_simulated_cells
from ....analysis import Suggestion
from .. import steering
from ..messages import GuidanceState
from ..rig_server.protocol import (
    FetchRequest,
    NextRequest,
    NoteRequest,
    PlayedRequest,
    Request,
    SitesRequest,
    StatusRequest,
    TestRequest,
    TrialRequest,
)
from ..rig_server.server import Finished, Later
from .points import StimulusFiles
from .source_feed import SourceFeed
from .watches.budget import BudgetWatch
from .watches.iso_tests import IsoTestWatch
from .watches.scores import ScoreWatch

WAIT_SHARE = 0.8
"""Of the deadline, for the model. The rest is for waking up and replying."""


class RigRequests:
    """Serves the requests of any number of clients, each on its own thread."""

    def __init__(self, feed: SourceFeed, scores: ScoreWatch, budget: BudgetWatch, tests: IsoTestWatch) -> None:
        self._tests = tests
        self._feed, self._run, self._scores, self._budget = feed, feed.run, scores, budget
        self._files = StimulusFiles(feed.run.stimuli, feed.run.journal.path)
        self._last_asked: NextRequest | None = None
        self._offered: list[Suggestion] = []
        self._rehearsed = any(entry.text == REHEARSED for entry in feed.run.journal.log())

    def answer(self, request: Request) -> dict[str, Any]:
        """The fields of a request's reply. A request that raises has changed nothing."""
        run = self._run
        match request:
            case NextRequest():
                return self._next(request)
            case StatusRequest():
                test = self._tests.described()
                with run.lock:
                    return self._status(request) | {"test": test}
            case TestRequest():
                return {"test": self._tests.answer(request)}
            case FetchRequest(stimulus):
                name, content = run.made_file(stimulus)
                return {"name": name, "data": base64.b64encode(content).decode()}
            case SitesRequest(sites):
                with run.lock:
                    self._feed.place(sites)
                return {}
            case NoteRequest(text, note_id):
                with run.lock:
                    run.note(text, note_id)
                    self._rehearsed |= text == REHEARSED
                return {}
            case PlayedRequest(play, conditions):
                with run.lock:
                    self._feed.played(play, conditions)
                reply = self._warning()
            case TrialRequest(key, trial, onset_s):
                run.model.settle(run.deadline_s)  # so that a flood of trials cannot run far ahead of the model
                with run.lock:
                    run.take_trial(trial, key, onset_s)
                    reply = {"trials": run.trials}
        self._offered = []
        asked, self._last_asked = self._last_asked, None  # read once, since another client's thread may clear it
        if asked:  # the rig will ask again, so start on the answer while this reply is on its way
            with suppress(InputError):  # the goal has changed, and its `next` will be refused
                run.model.suggestions(self._guidance(asked))
        return reply

    def _warning(self) -> dict[str, Any]:
        advice = self._run.advice
        return {"warning": f"Trials are being held back unlabelled. {advice}"} if advice else {}

    def _next(self, request: NextRequest) -> dict[str, Any]:
        run, start = self._run, time.monotonic()
        guidance = self._guidance(request)
        for stimulus in request.allowed or ():
            run.stimuli.index(stimulus)
        if request.units and run.journal.units:
            run.check_units(request.units)
            if run.model.experiment.excluded_units.issuperset(request.units):
                raise InputError('Each of those "units" is excluded. Name another, or leave the field out.')
        if finished := self._budget.check():
            raise Finished(f"The run has finished. {finished}")
        if run.paused:
            raise Later("The loop is paused.")
        if self._feed.disk_problem:
            raise Later(self._feed.disk_problem)
        self._budget.begin()
        due = start + WAIT_SHARE * run.deadline_s
        chosen = run.choose(guidance, max(0.0, due - time.monotonic()), self._budget.within(request.count or 1))
        replies = [self._described(suggestion) for suggestion in chosen]
        if source := self._feed.source:
            if hold_s := source.hold_s(due - time.monotonic()):
                time.sleep(hold_s)
            for suggestion in chosen if chosen != self._offered else ():
                source.offered(suggestion.stimulus)
        self._offered, self._last_asked = chosen, None if request.allowed or request.count else request
        return replies[0] | ({"batch": replies} if request.count else {}) | self._warning()

    def _guidance(self, request: NextRequest) -> GuidanceState:
        run = self._run
        units = request.units if run.journal.units else None  # the rig may name its cells before their first trial
        guidance = replace(old := run.guidance, units=units or old.units, allowed=request.allowed or old.allowed)
        return steering.overridden(
            guidance, run.stimuli, request.goal, request.reference, request.level, request.in_turn
        )

    def _status(self, request: StatusRequest) -> dict[str, Any]:
        run, link = self._run, self._feed.link()
        return {
            "trials": run.trials,
            "next_id": 1 + (run.highest_id if request.run is None else run.journal.highest_id(request.run)),
            "units": len(run.journal.units),
            "stimuli": len(run.stimuli),
            "pending": len(run.pending),
            "lost": run.lost,
            "held": run.held,
            **self._scores.counts(run.model.experiment.excluded_units),
            "paused": run.paused,
            "finished": self._budget.check() or None,
            "space": run.stimuli.space and run.stimuli.space.to_data(),
            "simulated": self._rehearsed or has_simulated_cells(run.journal.units),
            "goal": run.guidance.goal,
            "window": run.model.experiment.settings.window,
            "link": link and link.state,
            "link_detail": link and link.detail,
            "experiment_file": str(run.journal.path),
        } | self._warning()

    def _described(self, suggestion: Suggestion) -> dict[str, Any]:
        """A suggestion with the stimulus's parameters, or None if it has none, and its file if it has one."""
        stimuli, stimulus = self._run.stimuli, suggestion.stimulus
        reply = {"stimulus": stimulus, "reason": suggestion.reason, "random": bool(suggestion.random)}
        reply["parameters"] = stimuli.point(stimuli.index(stimulus))
        if file := self._files.of(stimuli, stimulus):
            reply["file"] = str(file.absolute())
        if stimulus in stimuli.recipes:
            reply["made"] = True
        return reply

        return reply
