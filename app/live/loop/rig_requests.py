"""The answers to a rig's requests."""

import time
from dataclasses import replace
from typing import Any

from ....acquisition import InputError
from .. import steering
from ..messages import GuidanceState
from ..rig_server.protocol import NextRequest, PlayedRequest, Request, StatusRequest, TrialRequest
from ..rig_server.server import Later
from .source_feed import SourceFeed

WAIT_SHARE = 0.8
"""Of the deadline, for the model. The rest is for waking up and replying."""


class RigRequests:
    """Serves the requests of any number of clients, each on its own thread."""

    def __init__(self, feed: SourceFeed) -> None:
        self._feed, self._run = feed, feed.run
        self._last_asked: NextRequest | None = None

    def answer(self, request: Request) -> dict[str, Any]:
        """The fields of a request's reply. A request that raises has changed nothing."""
        run = self._run
        match request:
            case NextRequest():
                return self._next(request)
            case StatusRequest():
                with run.lock:
                    return self._status(request)
            case PlayedRequest(key, stimulus):
                with run.lock:
                    self._feed.played(key, stimulus)
                reply = {}
            case TrialRequest(key, trial):
                run.model.settle(run.deadline_s)  # so that a flood of trials cannot run far ahead of the model
                with run.lock:
                    run.store(trial, key, from_rig=True)
                    reply = {"trials": run.trials}
        asked, self._last_asked = self._last_asked, None  # read once, since another client's thread may clear it
        if asked:  # the rig will ask again, so start on the answer while this reply is on its way
            run.model.suggestion(self._guidance(asked))
        return reply

    def _next(self, request: NextRequest) -> dict[str, Any]:
        run, start = self._run, time.monotonic()
        guidance = self._guidance(request)
        steering.check_goal(guidance, run.stimuli)
        for stimulus in set(request.allowed or ()).difference(run.stimuli.positions):
            run.stimuli.index(stimulus)
        if request.units and run.journal.units:
            steering.check_units(request.units, run.journal.units)
            if run.model.experiment.excluded_units.issuperset(request.units):
                raise InputError('Each of those "units" is excluded. Name another, or leave the field out.')
        if run.paused:
            raise Later("The loop is paused.")
        if self._feed.disk_problem:
            raise Later(self._feed.disk_problem)
        due = start + WAIT_SHARE * run.deadline_s
        suggestion = run.choose(guidance, max(0.0, due - time.monotonic()))
        if self._feed.source and (hold_s := self._feed.source.hold_s(due - time.monotonic())):
            time.sleep(hold_s)
        self._last_asked = None if request.allowed else request
        return {"stimulus": suggestion.stimulus, "reason": suggestion.reason, "random": bool(suggestion.random)}

    def _guidance(self, request: NextRequest) -> GuidanceState:
        guidance = self._run.guidance
        changes = {name: value for name, value in vars(request).items() if value is not None}
        if not self._run.journal.units:  # the rig may name its cells before their first trial
            changes.pop("units", None)
        return replace(guidance, **changes) if changes else guidance

    def _status(self, request: StatusRequest) -> dict[str, Any]:
        run, link = self._run, self._feed.link()
        return {
            "trials": run.trials,
            "next_id": 1 + (run.highest_id if request.run is None else run.journal.highest_id(request.run)),
            "units": len(run.journal.units),
            "stimuli": len(run.stimuli),
            "pending": len(run.pending),
            "lost": run.lost,
            "paused": run.paused,
            "goal": run.guidance.goal,
            "window": run.model.experiment.settings.window,
            "link": link and link.state,
            "link_detail": link and link.detail,
        }
