"""Watching every cell for drift and loss, with or without a window."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ....acquisition.errors import some
from ....acquisition.progress import Cancelled
from ....analysis import Experiment
from ....analysis.drift import Flag, TrialRates, find_flags, trial_rates
from .. import messages as m
from .run import Run

REST_S = 2.0
"""New trials are judged at most this often, and for at most a tenth of the time."""
_BATCH = 100
"""So many trials are counted at a time on the model's thread, which a rig may be waiting for."""


class DriftMonitor:
    """Counts only the new trials' spikes, and judges them on a thread of its own.

    If it `warns`, each cell's drift or loss is told and logged once, even across restarts.
    """

    def __init__(self, run: Run, *, warns: bool) -> None:
        self.flags: dict[str, Flag] = {}
        self._run, self._warns = run, warns
        self._told = {tuple(pair) for pair in run.journal.state("flagged", [])}
        self._rates: TrialRates | None = None
        self._thread = ThreadPoolExecutor(1, "drift")
        self._work: Future[None] | None = None
        self._judged: tuple[int, Any] = (0, None)
        self._due = 0.0
        self._closing = False

    def tick(self, excluded_trials: frozenset[int], excluded_units: frozenset[str]) -> None:
        """Begin judging, if there is something new to judge."""
        trials, basis = self._run.trials, (excluded_trials, self._run.model.experiment.settings)
        if not trials or (self._work and not self._work.done()):
            return
        if basis != self._judged[1] or (trials > self._judged[0] and time.monotonic() >= self._due):
            self._judged = trials, basis
            self._work = self._thread.submit(self._judge, trials, excluded_trials, excluded_units)

    def close(self) -> None:
        self._closing = True
        self._thread.shutdown()

    def _judge(self, trials: int, excluded_trials: frozenset[int], excluded_units: frozenset[str]) -> None:
        start = time.monotonic()
        try:
            self.flags = find_flags(self._counted(trials), excluded_trials, self._progress)
            if self._warns:
                self._warn(excluded_units)
        except Cancelled:
            pass
        except Exception as error:
            self._run.notices.report(error, "The cells could not be checked for drift. ")
        self._due = time.monotonic() + max(REST_S, 10 * (time.monotonic() - start))

    def _counted(self, trials: int) -> TrialRates:
        def more(experiment: Experiment) -> TrialRates:
            if parts and parts[0].window_s != experiment.settings.window:
                parts.clear()
            return trial_rates(experiment.data, parts[-1].stop if parts else 0, _BATCH)

        parts = [self._rates] if self._rates else []
        while True:
            self._progress(0.0, "")
            parts.append(part := self._run.model.ask(more))
            if part.stop >= trials or part.stop == part.first:
                self._rates = TrialRates.joined(parts)
                return self._rates

    def _warn(self, excluded_units: frozenset[str]) -> None:
        new = [
            (unit, flag)
            for unit, flag in sorted(self.flags.items(), key=lambda item: item[1].kind != "lost")
            if (unit, flag.kind) not in self._told and unit not in excluded_units and flag.kind != "unrecorded"
        ]
        if not new:
            return
        lines = [f"{unit} may be {'lost' if flag.kind == 'lost' else 'drifting'}. {flag.text}" for unit, flag in new]
        more = f" Also flagged: {some([unit for unit, _ in new[1:]], 3)}." if new[1:] else ""
        self._run.notices.tell(m.Notice(lines[0] + more, "warning"))
        self._told.update((unit, flag.kind) for unit, flag in new)
        with self._run.lock:
            for line in lines:
                self._run.journal.jot("warning", line)
            self._run.journal.save({"flagged": self._told})

    def _progress(self, share: float, text: str) -> None:
        if self._closing:
            raise Cancelled
