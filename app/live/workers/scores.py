"""The worker that cross-validates and describes every cell, in whatever processor time is left over."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

from ....acquisition.progress import Cancelled
from ....analysis import assess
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


class Round:
    """One scoring of every cell. The selected ones go first, whenever they are selected.

    `told` holds the descriptions that the window has. Nothing is described for a listener that selects no cells.
    In a `first` round there are no older scores to show, so the cells are sent as they are ready.
    """

    def __init__(
        self,
        channel: Channel,
        inbox: Inbox,
        replica: Replica,
        status: m.Status,
        told: dict[str, CellTuning],
        first: bool,
    ) -> None:
        self._channel, self._inbox, self._trials, self._told, self._first = channel, inbox, status.trials, told, first
        self._watch = inbox.watching(lambda: inbox.latest[m.Status].basis != status.basis)
        self._show = throttled(lambda share, text: channel.send(m.Scoring(share, text), latest=True), 0.25)
        self._experiment = replica.follow(status, self._watch)
        self._describer = Describer(self._experiment)
        self._scores: dict[str, CellScores] = {}
        self._unsent: dict[str, CellTuning] = {}
        self._selection: m.Select | None = None
        self._replacing, self._due = first, 0.0

    def run(self, outgrown: bool) -> None:
        """If the older scores are `outgrown`, the quick pass replaces them."""
        ready = self._take if self._first or outgrown else None
        self._take(assess(self._experiment, progress=self._progress, ready=ready, tuning=False), provisional=False)

    def _progress(self, share: float, text: str) -> None:
        self._serve_selection()
        if self._first:
            self._show(share, text)

    def _serve_selection(self) -> None:
        self._watch(0, "")
        if (selection := self._inbox.latest.get(m.Select)) == self._selection:
            return
        self._selection = selection
        if self._first and (unscored := [unit for unit in self._selected() if unit not in self._scores]):
            self._scores |= {cell.unit: cell for cell in first_scores(self._experiment, unscored)}
            self._send_scores(provisional=True)
        else:
            self._describe(self._selected())
            self._send_tunings()

    def _selected(self) -> list[str]:
        known = set(self._experiment.units) - self._experiment.excluded_units
        return [unit for unit in self._selection.units[:MOST_AHEAD] if unit in known] if self._selection else []

    def _take(self, cells: list[CellScores], provisional: bool = True) -> None:
        whole = not provisional or len(cells) >= len(self._experiment.data.unit_positions())
        if not whole and not (self._first and time.monotonic() >= self._due):
            return
        self._watch(0, "")
        self._scores = {cell.unit: cell for cell in cells} | ({} if whole else self._ahead_of(cells))
        self._send_scores(provisional)
        best_first = sorted(cells, key=strength, reverse=True) if self._selection else []
        for done, cell in enumerate(best_first if whole else best_first[:FIRST_SCREEN]):
            self._serve_selection()
            self._describe([cell.unit])
            if time.monotonic() >= self._due:
                self._send_tunings()
                if self._first and whole:
                    self._show(done / len(cells), f"Describing cells: {done} of {len(cells)}")
        self._send_tunings()

    def _ahead_of(self, cells: list[CellScores]) -> dict[str, CellScores]:
        scored = {cell.unit for cell in cells}
        return {unit: cell for unit, cell in self._scores.items() if unit not in scored}

    def _send_scores(self, provisional: bool) -> None:
        """After the descriptions that they would contradict, so that a cell which was on show always stays so."""
        told = self._told
        changed = [unit for unit, cell in self._scores.items() if unit in told and told[unit].tuned != cell.tuned]
        self._describe([*self._selected(), *changed])
        self._send_tunings()
        self._channel.send(m.Scores(tuple(self._scores.values()), self._trials, provisional), latest=True)

    def _describe(self, units: Iterable[str]) -> None:
        for cell in self._describer.of([self._scores[unit] for unit in units if unit in self._scores], self._watch):
            if cell is not self._told.get(cell.unit):
                self._told[cell.unit] = self._unsent[cell.unit] = cell

    def _send_tunings(self) -> None:
        if self._unsent:
            segment_s = self._experiment.rows.segment_s
            self._channel.send(m.Tunings(self._unsent, self._trials, segment_s, more=not self._replacing))
            self._unsent, self._replacing = {}, False
        self._due = time.monotonic() + SEND_S


def main(channel: Channel, queue: SimpleQueue[Any]) -> None:
    inbox, notices, scored = Inbox(queue), Notices(channel.send), None
    told: dict[str, CellTuning] = {}
    if sys.platform == "linux" and inbox.wait_for(m.Status).mode == "rig":
        with contextlib.suppress(OSError):  # however nice it is, a process otherwise finishes its slice first
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.closing(Replica(inbox.wait_for(m.JournalLocation))) as replica:
        while True:
            status: m.Status = inbox.wait_for(m.Status)
            if (status.trials, status.basis) == scored or not status.trials:
                inbox.take(None)
                continue
            start = time.process_time()
            try:
                if first := scored is None or scored[1] != status.basis:
                    told.clear()
                Round(channel, inbox, replica, status, told, first).run(not scored or status.trials > 1.5 * scored[0])
            except Cancelled:
                scored = None
                continue
            except Exception as error:
                notices.report(error, "The cells could not be scored. ")
            channel.send(m.Scoring(1.0, ""), latest=True)
            scored = status.trials, status.basis
            until = time.monotonic() + max(LEAST_REST_S, time.process_time() - start)
            while (left_s := until - time.monotonic()) > 0 and not _outdated(inbox, status):
                inbox.take(left_s)


def _outdated(inbox: Inbox, status: m.Status) -> bool:
    """Whether the user has changed the model since `status`, or the trials have grown by half."""
    latest: m.Status = inbox.latest[m.Status]
    return latest.basis != status.basis or latest.trials > 1.5 * status.trials + 10
