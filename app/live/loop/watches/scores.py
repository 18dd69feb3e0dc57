"""How many cells are tuned and done, for a rig's `status` and for a budget, with or without a window."""

from dataclasses import replace
from typing import Any

from ... import messages as m
from ...ipc.channel import CLOSED
from ...ipc.process import ChildProcess, start_worker
from ...throttling import Notices

LEAST_TRIALS = 50


class ScoreWatch:
    """Starts a worker that scores the cells in idle time, once a rig has asked and there are trials enough."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._wanted = False
        self._worker: ChildProcess | None = None
        self._scores: m.Scores | None = None
        self._sent: m.Status | None = None

    def counts(self, excluded_units: frozenset[str]) -> dict[str, int | None]:
        """None for each until the cells have first been scored."""
        self._wanted = True
        if not (scores := self._scores):
            return dict.fromkeys(("tuned", "done", "scored_trials"))
        cells = [cell for cell in scores.cells if cell.unit not in excluded_units]
        done = sum(cell.verdict == "done" or cell.trials_needed == 0 for cell in cells)
        return {"tuned": sum(cell.tuned for cell in cells), "done": done, "scored_trials": scores.trials}

    def verdicts(self) -> dict[str, str]:
        """The latest of each scored cell, unless provisional. One that needs no trials is done, predicted or not."""
        self._wanted, scores = True, self._scores
        cells = scores.cells if scores and not scores.provisional else ()
        return {cell.unit: "done" if cell.trials_needed == 0 else cell.verdict for cell in cells}

    def follow(self, origin: m.JournalLocation, status: m.Status) -> None:
        if not self._worker and self._wanted and status.trials >= LEAST_TRIALS:
            self._worker = start_worker("scores", self._hear, "idle", origin)
        if self._worker and status is not self._sent:
            if self._scores and self._sent and status.basis != self._sent.basis:  # as with a new response window
                self._scores = replace(self._scores, provisional=True)
            self._sent = status
            self._worker.channel.send(status, latest=True)

    def close(self) -> None:
        self._wanted = False
        if self._worker:
            self._worker.end()

    def _hear(self, message: Any) -> None:
        if isinstance(message, m.Scores):
            self._scores = message
        elif isinstance(message, m.Notice):
            self._notices.tell(message)
        elif message is CLOSED and self._wanted:
            self._scores = None
            self._notices.warn("The worker that counts tuned cells for `status` has ended. No trial is affected.")
