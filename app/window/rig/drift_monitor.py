"""Keeps an eye on every cell's stability during a run, whichever panels are in view."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject

from ....acquisition.errors import some
from ....acquisition.progress import Progress
from ...live import messages as m
from ...ui import Job, Session, one_shot, run_job, tell

if TYPE_CHECKING:
    from ....analysis.drift import Flag, TrialRates

_COUNT = "isoresponse.analysis.drift:trial_rates"
_BATCH = 500
_REST_S = 2.0


@dataclass(frozen=True, eq=False)
class DriftReport:
    """Every trial's rates, and the flags that follow from those that were not `excluded`."""

    rates: TrialRates
    excluded: frozenset[int]
    flags: dict[str, Flag]


def watch_of(session: Session) -> Watch:
    """The session's one watch."""
    return session.findChild(Watch) or Watch(session)


class Watch(QObject):
    """Fetches only the new trials' rates from the loop, judges them in a thread, and publishes a `DriftReport`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.wanted = False
        """Set by a panel that is in view. An opened recording is judged only then."""
        self.problem = ""
        self._parts: list[TrialRates] = []
        self._job: Job | None = None
        self._told: set[tuple[str, str]] = set()
        self._rest = one_shot(self, self.step)
        session.changed.connect(self._changed)

    def step(self) -> None:
        """Do what is due, unless something is under way."""
        status, known = self._session.status, self._session.get(DriftReport)
        if not status or not status.trials or (self._job and self._job.active):
            return
        if status.mode == "opened" and not self.wanted:
            return
        if self._parts and self._parts[0].window_s != status.settings.get("window"):
            self._parts = []
        have = self._parts[-1].stop if self._parts else 0
        if have < status.trials and not self._rest.isActive():
            self._follow(self._session.compute("Counting spikes", _COUNT, have, _BATCH, done=self._add, brief=True))
        elif known and self._parts and known.excluded != status.excluded_trials:
            self._judge(status)

    def _changed(self, kind: type) -> None:
        if kind is not m.Status:
            return
        if not self._session.status:
            if self._job:
                self._job.cancel()
            self._rest.stop()
            self._parts, self._told, self.problem = [], set(), ""
        self.step()

    def _add(self, part: TrialRates) -> None:
        status = self._session.status
        if not status or not len(part.stimulus) or (self._parts and part.window_s != self._parts[0].window_s):
            self._rest.start(300)  # the worker has yet to catch up
            return
        self._parts.append(part)
        if len(part.stimulus) == _BATCH and part.stop < status.trials:
            self.step()
        else:
            self._judge(status)

    def _judge(self, status: m.Status) -> None:
        started_s = time.monotonic()

        def done(stability: DriftReport) -> None:
            self._parts, self.problem = [stability.rates], ""
            self._rest.start(round(1000 * max(_REST_S, 10 * (time.monotonic() - started_s))))
            self._session.publish(stability)
            self._warn(stability)
            self.step()

        self._follow(run_job("Looking for drift", _judged, list(self._parts), status.excluded_trials, done=done))

    def _follow(self, job: Job) -> None:
        self._job, job.shows_errors = job, True
        job.failed.connect(self._fail)

    def _fail(self, text: str) -> None:
        self.problem = text
        self._rest.start(60_000)
        self._session.changed.emit(DriftReport)

    def _warn(self, stability: DriftReport) -> None:
        status = self._session.status
        if not status or status.mode == "opened":
            return
        new = [
            (unit, flag)
            for unit, flag in stability.flags.items()
            if (unit, flag.kind) not in self._told and unit not in status.excluded_units and flag.kind != "unrecorded"
        ]
        self._told.update((unit, flag.kind) for unit, flag in new)
        if new:
            (unit, flag), *others = sorted(new, key=lambda one: one[1].kind != "lost")
            what = "lost" if flag.kind == "lost" else "drifting"
            more = f" Also flagged: {some([unit for unit, _ in others], 3)}." if others else ""
            tell(f"{unit} may be {what}. {flag.text}{more} See the Stability panel.", "warning")


def _judged(parts: list[TrialRates], excluded: frozenset[int], progress: Progress) -> DriftReport:
    from ....analysis.drift import TrialRates, find_flags

    rates = TrialRates.joined(parts)
    return DriftReport(rates, excluded, find_flags(rates, excluded, progress))
