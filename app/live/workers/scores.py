"""The worker that cross-validates and describes every cell, in whatever processor time is left over."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

from ....acquisition.progress import Cancelled
from ....analysis import Experiment, assess
from ....analysis.evaluation.assessment import first_scores
from ....analysis.snapshot import CellScores
from ....analysis.tuning.summary import CellTuning, Describer
from ...charts.cell.overview import strength
from .. import messages as m
from ..ipc.channel import Channel
from ..throttling import Notices, throttled
from .inbox import Inbox
from .replica import Replica

LEAST_REST_S = 1.0
SEND_S = 0.5
"""What is ready is sent this often."""
FIRST_SCREEN = 24
"""So many of the best cells so far are described while the others are still being scored."""
MOST_AHEAD = 8
"""So many of the selected cells go ahead of the rest."""


class Listener:
    """What the window, or a rig's loop, has been told."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.status: m.Status | None = None
        """That of the last round that ran to its end, unless another has been broken off since."""
        self.settings: Any = None
        self.scores = m.Scores((), 0)
        self.tunings: dict[str, CellTuning] = {}


class Round:
    """One scoring of every cell. Nothing is described for a listener that selects no cells.

    If the listener's scores are outdated, each is replaced as soon as the quick pass has it, and the selected cells
    go first, whenever they are selected. Otherwise all are replaced at the end.
    """

    def __init__(self, listener: Listener, inbox: Inbox, experiment: Experiment, status: m.Status) -> None:
        self._listener, self._inbox, self._experiment, self._status = listener, inbox, experiment, status
        self._announced = not listener.status or _revised(status, listener.status)
        self._hurried = not listener.status or _outdated(status, listener.status)
        self._show = throttled(lambda share, text: listener.channel.send(m.Scoring(share, text), latest=True), 0.25)
        self._watch = inbox.watching(lambda: _revised(inbox.latest[m.Status], status))
        self._describer = Describer(experiment)
        self._scores: dict[str, CellScores] = {}
        self._unsent: dict[str, CellTuning] = {}
        self._selection: m.Select | None = None
        self._due = 0.0
        if listener.settings != status.settings:
            listener.settings, listener.scores, listener.tunings = status.settings, m.Scores((), 0), {}
        self._older = {cell.unit: cell for cell in listener.scores.after(status.trials).cells}

    def run(self) -> None:
        self._listener.status = None
        ready = self._take if self._hurried else None
        self._take(assess(self._experiment, progress=self._progress, ready=ready, tuning=False), provisional=False)

    def _progress(self, share: float, text: str) -> None:
        self._serve_selection()
        if self._announced:
            self._show(share, text)

    def _serve_selection(self) -> None:
        self._watch(0, "")
        if (selection := self._inbox.latest.get(m.Select)) == self._selection:
            return
        self._selection = selection
        if self._hurried and (unscored := [unit for unit in self._selected() if unit not in self._scores]):
            self._scores |= {cell.unit: cell for cell in first_scores(self._experiment, unscored)}
            self._send_scores(provisional=True)
        else:
            self._describe(self._selected())
            self._send_tunings()

    def _selected(self) -> list[str]:
        known = set(self._experiment.units) - self._status.excluded_units
        return [unit for unit in self._selection.units[:MOST_AHEAD] if unit in known] if self._selection else []

    def _take(self, cells: list[CellScores], provisional: bool = True) -> None:
        whole = not provisional or len(cells) >= len(self._experiment.data.unit_positions())
        if not whole and time.monotonic() < self._due:
            return
        self._watch(0, "")
        if whole:
            self._older, self._scores = {}, {}
        self._scores |= {cell.unit: cell for cell in cells}
        self._send_scores(provisional)
        best_first = sorted(cells, key=strength, reverse=True) if self._selection else []
        for done, cell in enumerate(best_first if whole else best_first[:FIRST_SCREEN]):
            self._serve_selection()
            self._describe([cell.unit])
            if time.monotonic() >= self._due:
                self._send_tunings()
                if self._announced and whole:
                    self._show(done / len(cells), f"Describing cells: {done} of {len(cells)}")
        self._send_tunings()

    def _on_show(self, unit: str) -> CellScores | None:
        """While q-values may yet fall, a tuned cell is not put back to "too little data"."""
        new, old = self._scores.get(unit), self._older.get(unit)
        return old if not new or (old and old.tuned and new.verdict == "too little data") else new

    def _send_scores(self, provisional: bool) -> None:
        """After the descriptions that they would contradict, so that a cell which was on show always stays so."""
        listener, cells = self._listener, tuple(filter(None, map(self._on_show, self._experiment.units)))
        told = listener.tunings
        self._describe(self._selected())
        self._describe(cell.unit for cell in cells if cell.unit in told and told[cell.unit].tuned != cell.tuned)
        self._send_tunings()
        listener.scores = m.Scores(cells, self._status.trials, provisional)
        listener.channel.send(listener.scores, latest=True)

    def _describe(self, units: Iterable[str]) -> None:
        cells = [cell for unit in units if unit in self._scores and (cell := self._on_show(unit))]
        for cell in self._describer.of(cells, self._watch):
            if cell is not self._listener.tunings.get(cell.unit):
                self._unsent[cell.unit] = cell

    def _send_tunings(self) -> None:
        listener, unsent, self._unsent = self._listener, self._unsent, {}
        if unsent:
            segment_s = self._experiment.rows.segment_s
            listener.channel.send(m.Tunings(unsent, self._status.trials, segment_s, more=bool(listener.tunings)))
            listener.tunings |= unsent
        self._due = time.monotonic() + SEND_S


def main(channel: Channel, queue: SimpleQueue[Any]) -> None:
    import scipy.linalg
    import scipy.special  # noqa: F401 (now, while the loop is still loading)

    inbox, notices, listener = Inbox(queue), Notices(channel.send), Listener(channel)
    if sys.platform == "linux" and inbox.wait_for(m.Status).mode == "rig":
        with contextlib.suppress(OSError):  # however nice it is, a process otherwise finishes its slice first
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.closing(Replica(inbox.wait_for(m.JournalLocation))) as replica:
        while True:
            status, scored = inbox.wait_for(m.Status), listener.status
            if not status.trials or (scored and (status.trials, status.basis) == (scored.trials, scored.basis)):
                inbox.take(None)
                continue
            start = time.process_time()
            try:
                Round(listener, inbox, replica.follow(status, inbox.watching()), status).run()
            except Cancelled:
                continue
            except Exception as error:
                notices.report(error, "The cells could not be scored. ")
            channel.send(m.Scoring(1.0, ""), latest=True)
            listener.status, until = status, time.monotonic() + max(LEAST_REST_S, time.process_time() - start)
            while (left_s := until - time.monotonic()) > 0 and not _outdated(inbox.latest[m.Status], status):
                inbox.take(left_s)


def _revised(now: m.Status, then: m.Status) -> bool:
    """Whether the user has changed which responses count, or how. More stimuli or features undo no verdict."""
    return any(getattr(now, name) != getattr(then, name) for name in ("settings", "excluded_trials", "excluded_units"))


def _outdated(now: m.Status, then: m.Status) -> bool:
    return _revised(now, then) or now.trials > 1.5 * then.trials + 10
