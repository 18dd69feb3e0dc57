"""The worker that makes what the window shows: snapshots first, then the next suggestions and the log."""

import contextlib
import time
from collections import OrderedDict
from queue import SimpleQueue
from typing import Any

from ....acquisition import InputError
from ....analysis import Experiment
from ....analysis.geometry.snapshots import completed, sketch_of
from ....analysis.model.base import ResponseModel
from ....analysis.snapshot import CellSnapshot
from ...faults import explain
from .. import messages as m
from .. import steering
from ..ipc.channel import Channel
from ..snapshot_cache import KEPT_SNAPSHOTS
from ..throttling import Notices
from .inbox import Inbox
from .jobs import outcome_of
from .rasters import Rasters
from .replica import Replica

UPCOMING = 5
FIRST_SELECTION_S = 0.3
"""How long to wait for the window to select a first cell, which should not have to queue behind the suggestions."""
REFRESH_S = 0.25
"""Trials bring a new snapshot at most this often. A new selection or a change by the user brings one at once."""
LONGEST_REST_S = 1.0
SETTLE_S = 0.7
FULL_S = 3.0
"""Snapshots are quick ones, but for a full one once a selection has stood for `SETTLE_S`, and then this often."""
AHEAD_S = 5.0
"""While trials come in, the neighbours' snapshots are made anew this often."""


class SnapshotWorker:
    """Does one short piece of work at a time, the most urgent first, so that a new selection never waits long."""

    def __init__(self, channel: Channel, inbox: Inbox, replica: Replica, rasters: Rasters) -> None:
        self._channel, self._inbox, self._replica, self._rasters = channel, inbox, replica, rasters
        self._notices = Notices(channel.send)
        self._log_sent: int = inbox.wait_for(int)
        self._status: m.Status = inbox.wait_for(m.Status)
        """The one that the experiment was last brought up to."""
        self._experiment: Experiment | None = None
        self._edition = 0
        self._rest_until = 0.0
        self._catalogued: Any = None
        self._shown: tuple[m.Select | None, int] = (None, 0)
        self._full: tuple[m.Select | None, int] = (None, 0)
        self._full_due = 0.0
        self._suggested: Any = None
        self._tests: tuple[Any, ...] = ()
        self._snapshots: OrderedDict[m.Select, tuple[int, CellSnapshot]] = OrderedDict()
        self._ahead: dict[m.Select, tuple[int, float]] = {}

    def serve(self) -> None:
        while True:
            try:
                worked = self._step()
            except Exception as error:
                self._notices.report(error, "The view could not be brought up to date. ")
                self._inbox.take(1.0)
                continue
            dues = [self._rest_until] * (self._inbox.latest[m.Status] is not self._status)
            dues += [self._full_due] * self._lacks_full
            self._inbox.take(0.0 if worked else max(0.0, min(dues) - time.monotonic()) if dues else None)

    def _step(self) -> bool:
        selection: m.Select = self._inbox.wait_for(m.Select)
        latest: m.Status = self._inbox.latest[m.Status]
        experiment = self._experiment
        steered = steering.to_json(latest.guidance) != steering.to_json(self._status.guidance)
        steered |= latest.guidance.skipped != self._status.guidance.skipped or latest.tests != self._status.tests
        unknown = experiment is not None and not set(selection.units).issubset(experiment.units)
        due = latest.basis != self._status.basis or steered or unknown
        if experiment is None or (due and latest is not self._status):
            self._follow(latest)
            if experiment is None and latest.trials and not selection.units:
                self._inbox.take(FIRST_SELECTION_S)
        elif selection.units and (selection is not self._shown[0] or self._edition != self._shown[1]):
            self._show(experiment.model, selection)
        elif self._inbox.jobs:
            experiment.log = tuple(self._replica.log)
            self._channel.send(outcome_of(self._inbox.jobs.pop(0), experiment))
        elif (self._edition, self._status.guidance) != self._suggested:
            self._suggest(experiment)
        elif latest is not self._status and time.monotonic() >= self._rest_until:
            self._follow(latest)
        elif self._work_ahead(experiment, selection):
            pass
        elif self._lacks_full and time.monotonic() >= self._full_due:
            self._show(experiment.model, selection)
        else:
            return False
        return True

    @property
    def _lacks_full(self) -> bool:
        selection = self._inbox.latest[m.Select]
        return bool(selection.units) and self._full != (selection, self._edition)

    def _follow(self, status: m.Status) -> None:
        start, old = time.monotonic(), self._status
        grown = status.trials > old.trials > 0 and (status.basis, status.units) == (old.basis, old.units)
        grown &= not status.in_space
        earlier = self._experiment.model if self._experiment and grown else None
        experiment = self._rasters.after(lambda: self._replica.follow(status, self._inbox.watching()))
        if earlier:
            self._prepare(experiment.model, earlier)
        catalogue = status.stimuli_version, experiment.rows.ids, experiment.unit_labels
        if catalogue != self._catalogued or (status.trials, status.basis) != (old.trials, old.basis):
            self._edition += 1
            self._rest_until = max(self._rest_until, start + REFRESH_S)
        if status.basis != old.basis:
            self._ahead.clear()
            self._full_due = start + SETTLE_S
        self._experiment, self._status = experiment, status
        if catalogue != self._catalogued:
            self._catalogued = catalogue
            if not status.in_space:  # new points move no row, and the embeddings should go on lying as they did
                self._snapshots.clear()
            self._channel.send(
                m.Catalogue(experiment.stimuli, experiment.rows, experiment.unit_labels, experiment.remarks)
            )
        if (tests := tuple(test.result() for test in experiment.tests)) != self._tests:
            self._tests = tests
            self._channel.send(m.Tests(tests), latest=True)
        self._replica.read_log(status)
        if entries := tuple(self._replica.log[self._log_sent :]):
            self._log_sent += len(entries)
            self._channel.send(m.Logged(entries))

    def _prepare(self, model: ResponseModel, earlier: ResponseModel) -> None:
        """Do the long part of the next fit, breaking off to show any new selection from the `earlier` one."""

        def pause(*_: object) -> None:
            self._inbox.take()
            if (latest := self._inbox.latest[m.Select]).units and latest is not self._shown[0]:
                self._show(earlier, latest)

        start, units = time.process_time(), self._inbox.latest[m.Select].units
        if units:
            with contextlib.suppress(Exception):  # it comes up again in the fit itself, and is shown there
                model.prepare(model.data.unit_positions(units[0])[0], pause)
        self._rest_after(start)

    def _show(self, model: ResponseModel, selection: m.Select) -> None:
        if selection is not self._shown[0]:
            self._full_due = time.monotonic() + SETTLE_S
            self._rasters.send(selection)
        quick = time.monotonic() < self._full_due
        self._shown, start = (selection, self._edition), time.process_time()
        try:
            shown = m.Shown(selection, self._snapshot(model, selection, quick))
        except Exception as error:
            shown = m.Shown(selection, None, self._problem(error))
        if not quick:
            self._full, self._full_due = self._shown, time.monotonic() + FULL_S
        self._ahead[selection] = self._edition, time.monotonic()
        self._send(shown)
        self._rest_after(start)

    def _send(self, shown: m.Shown) -> None:
        prepared = m.Prepared(shown, self._status.trials, self._status.basis)
        self._channel.send(prepared, latest=shown.selection is self._shown[0])

    def _snapshot(self, model: ResponseModel, selection: m.Select, quick: bool = True) -> CellSnapshot:
        edition, snapshot = self._snapshots.get(selection, (None, None))
        if snapshot is None or edition != self._edition or not quick:
            sketch = sketch_of(model, selection.units, snapshot)
            if snapshot is None and selection is self._shown[0]:  # the window has nothing of this cell yet
                self._send(m.Shown(selection, sketch))
            snapshot = completed(model, sketch, selection.sets, snapshot, quick)
        self._snapshots[selection] = self._edition, snapshot
        self._snapshots.move_to_end(selection)
        if len(self._snapshots) > KEPT_SNAPSHOTS:
            self._ahead.pop(self._snapshots.popitem(last=False)[0], None)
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
        """Prepare a neighbour's snapshot, unless it has a current or a recent one."""
        for unit in selection.ahead[: KEPT_SNAPSHOTS // 2]:
            neighbour = m.Select((unit,), selection.sets)
            edition, made = self._ahead.get(neighbour, (None, -AHEAD_S))
            if edition != self._edition and time.monotonic() - made >= AHEAD_S:
                self._ahead[neighbour] = self._edition, time.monotonic()
                with contextlib.suppress(Exception):  # it is reported if the cell is ever selected
                    self._send(m.Shown(neighbour, self._snapshot(experiment.model, neighbour)))
                return True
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
    import scipy.linalg  # noqa: F401 (now, while the loop is still loading)

    rasters = Rasters(channel, queue)
    inbox = Inbox(rasters.passed_on)
    with contextlib.closing(Replica(inbox.wait_for(m.JournalLocation))) as replica:
        if m.Status not in inbox.latest:
            with contextlib.suppress(InputError):  # the loop meets the same, and says so
                rasters.after(lambda: replica.prepare(inbox.watching()))
        SnapshotWorker(channel, inbox, replica, rasters).serve()
