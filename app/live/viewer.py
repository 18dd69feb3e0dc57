"""The worker that makes what the window shows: snapshots first, then the next suggestions and the log."""

import contextlib
import time
from collections import OrderedDict
from queue import SimpleQueue
from typing import Any

from ...acquisition import InputError
from ...analysis import Experiment
from ...analysis.snapshot import CellSnapshot
from . import messages as m
from . import steering
from .channel import Channel
from .faults import explain
from .jobs import outcome_of
from .mirror import Inbox, Mirror, basis_of
from .notices import Notices

UPCOMING = 5
REFRESH_S = 0.25
"""Trials bring a new snapshot at most this often. A new selection or a change by the user brings one at once."""
LONGEST_REST_S = 1.0
KEPT_SNAPSHOTS = 12


class Viewer:
    """Does one short piece of work at a time, the most urgent first, so that a new selection never waits long."""

    def __init__(self, channel: Channel, inbox: Inbox, mirror: Mirror) -> None:
        self._channel, self._inbox, self._mirror = channel, inbox, mirror
        self._notices = Notices(channel.send)
        self._log_sent: int = inbox.wait_for(int)
        self._status: m.Status = inbox.wait_for(m.Status)
        """The one that the experiment was last brought up to."""
        self._experiment: Experiment | None = None
        self._edition = 0
        self._rest_until = 0.0
        self._catalogued: Any = None
        self._shown: tuple[m.Select | None, int] = (None, 0)
        self._suggested: Any = None
        self._snapshots: OrderedDict[m.Select, tuple[int, CellSnapshot]] = OrderedDict()
        self._tried_ahead: set[tuple[int, str]] = set()

    def serve(self) -> None:
        while True:
            try:
                worked = self._step()
            except Exception as error:
                self._notices.report(error, "The view could not be brought up to date. ")
                self._inbox.take(1.0)
                continue
            behind = self._inbox.latest[m.Status] is not self._status
            self._inbox.take(0.0 if worked else max(0.0, self._rest_until - time.monotonic()) if behind else None)

    def _step(self) -> bool:
        selection: m.Select = self._inbox.wait_for(m.Select)
        latest: m.Status = self._inbox.latest[m.Status]
        experiment = self._experiment
        steered = steering.to_json(latest.guidance) != steering.to_json(self._status.guidance)
        steered |= latest.guidance.skipped != self._status.guidance.skipped
        unknown = experiment is not None and not set(selection.units).issubset(experiment.units)
        due = basis_of(latest) != basis_of(self._status) or steered or unknown
        if experiment is None or (due and latest is not self._status):
            self._follow(latest)
        elif selection.units and (selection is not self._shown[0] or self._edition != self._shown[1]):
            self._show(experiment, selection)
        elif self._inbox.jobs:
            experiment.log = tuple(self._mirror.log)
            self._channel.send(outcome_of(self._inbox.jobs.pop(0), experiment))
        elif (self._edition, self._status.guidance) != self._suggested:
            self._suggest(experiment)
        elif latest is not self._status and time.monotonic() >= self._rest_until:
            self._follow(latest)
        else:
            return self._work_ahead(experiment, selection)
        return True

    def _follow(self, status: m.Status) -> None:
        start, old = time.monotonic(), self._status
        experiment = self._mirror.follow(status, self._inbox.watching())
        if self._experiment is None or (status.trials, basis_of(status)) != (old.trials, basis_of(old)):
            self._edition += 1
            self._rest_until = start + REFRESH_S
            self._tried_ahead.clear()
        self._experiment, self._status = experiment, status
        if (catalogue := (status.stimuli_version, experiment.rows.ids)) != self._catalogued:
            self._catalogued = catalogue
            self._snapshots.clear()
            self._channel.send(
                m.Catalogue(experiment.stimuli, experiment.rows, experiment.unit_labels, experiment.remarks)
            )
        self._mirror.read_log(status)
        if entries := tuple(self._mirror.log[self._log_sent :]):
            self._log_sent += len(entries)
            self._channel.send(m.Logged(entries))

    def _show(self, experiment: Experiment, selection: m.Select) -> None:
        self._shown, start = (selection, self._edition), time.process_time()
        try:
            shown = m.Shown(selection, self._snapshot(experiment, selection))
        except Exception as error:
            shown = m.Shown(selection, None, self._problem(error))
        self._channel.send(shown, latest=True)
        self._rest_after(start)

    def _snapshot(self, experiment: Experiment, selection: m.Select) -> CellSnapshot:
        edition, snapshot = self._snapshots.get(selection, (None, None))
        if snapshot is None or edition != self._edition:
            snapshot = experiment.snapshot(list(selection.units), sets=selection.sets, previous=snapshot)
        self._snapshots[selection] = self._edition, snapshot
        self._snapshots.move_to_end(selection)
        if len(self._snapshots) > KEPT_SNAPSHOTS:
            self._snapshots.popitem(last=False)
        return snapshot

    def _suggest(self, experiment: Experiment) -> None:
        self._suggested, start = (self._edition, self._status.guidance), time.process_time()
        try:
            upcoming = m.Upcoming(tuple(steering.suggest(experiment, self._status.guidance, UPCOMING)))
        except Exception as error:
            upcoming = m.Upcoming((), self._problem(error))
        self._channel.send(upcoming, latest=True)
        self._rest_after(start)

    def _work_ahead(self, experiment: Experiment, selection: m.Select) -> bool:
        """Prepare a neighbour's snapshot, unless trials are coming in that would outdate it."""
        last_trial_time = self._inbox.latest[m.Status].last_trial_time
        if last_trial_time and time.time() - last_trial_time < 1:
            return False
        for unit in selection.ahead[: KEPT_SNAPSHOTS // 2]:
            if (selection.sets, unit) not in self._tried_ahead:
                self._tried_ahead.add((selection.sets, unit))
                with contextlib.suppress(Exception):  # it is reported if the cell is ever selected
                    self._snapshot(experiment, m.Select((unit,), selection.sets))
                return True
        self._tried_ahead.clear()
        return False

    def _rest_after(self, start: float) -> None:
        """Leave the processor to the rig and the window for twice as long as a piece of work took."""
        rest_s = min(2 * (time.process_time() - start), LONGEST_REST_S)
        self._rest_until = max(self._rest_until, time.monotonic() + rest_s)

    def _problem(self, error: Exception) -> str:
        if not isinstance(error, InputError):
            self._notices.report(error)
        return explain(error)[0]


def main(channel: Channel, queue: SimpleQueue[Any]) -> None:
    inbox = Inbox(queue)
    with contextlib.closing(Mirror(inbox.wait_for(m.Origin))) as mirror:
        if m.Status not in inbox.latest:
            with contextlib.suppress(InputError):  # the loop meets the same, and says so
                mirror.prepare(inbox.watching())
        Viewer(channel, inbox, mirror).serve()
