"""Watching every cell for drift and loss, with or without a window."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from typing import Any

from .....acquisition.errors import some
from .....acquisition.progress import Cancelled
from .....acquisition.sites import sites_in
from .....analysis import Experiment
from .....analysis.drift import Flag, TrialRates, find_flags, trial_rates
from .....analysis.probe import find_shifts, near_trials
from ... import messages as m
from ...ipc.process import release_free_memory
from ..run import Run

REST_S = 2.0
"""New trials are judged at most this often, and for at most a tenth of the time."""
_COMPANY_TRIALS = 10
"""A cell on a probe is warned of so many trials late, in case its neighbours follow and the probe has shifted."""
_RELEASE_TRIALS = 500
_BATCH = 100
"""So many trials are counted at a time on the model's thread, which a rig may be waiting for."""


class DriftWatch:
    """Counts only the new trials' spikes, and judges them on a thread of its own.

    If it `warns`, each cell's drift or loss, or each shift of a probe, is told and logged once, even across restarts.
    """

    def __init__(self, run: Run, *, warns: bool) -> None:
        if warns:
            import_module("scipy.sparse")  # now, and not while a rig waits for the interpreter
        self.flags: dict[str, Flag] = {}
        self._run, self._warns = run, warns
        self._told = {tuple(pair) for pair in run.journal.state("flagged", [])}
        self._shifts: list[tuple[str, int]] = run.journal.state("shifts", [])
        self._since: dict[str, int] = {}
        """How many trials there were when each flag that is still untold was raised."""
        self._rates: TrialRates | None = None
        self._thread = ThreadPoolExecutor(1, "drift")
        self._work: Future[None] | None = None
        self._judged: tuple[int, Any] = (0, None)
        self._due, self._released = 0.0, 0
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
            self.flags = find_flags(rates := self._counted(trials), excluded_trials, self._progress)
            if self._warns:
                self._warn(rates, excluded_trials, excluded_units)
        except Cancelled:
            pass
        except Exception as error:
            self._run.notices.report(error, "The cells could not be checked for drift. ")
        if trials >= self._released + _RELEASE_TRIALS:
            self._released = trials
            release_free_memory()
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

    def _warn(self, rates: TrialRates, excluded_trials: frozenset[int], excluded_units: frozenset[str]) -> None:
        flags = {
            unit: flag for unit, flag in self.flags.items() if unit not in excluded_units and flag.kind != "unrecorded"
        }
        new = {unit: flag for unit, flag in flags.items() if (unit, flag.kind) not in self._told}
        self._since = {unit: self._since.get(unit, rates.stop) for unit in new}
        if not new:
            return
        with self._run.lock:
            sites = sites_in(self._run.journal.state("unit_labels", {}))
        ripe = {unit for unit in new if unit not in sites or rates.stop >= self._since[unit] + _COMPANY_TRIALS}
        lines, told, near = [], set(), 2 * near_trials(rates.stop)
        for shift in find_shifts(rates, flags, sites, excluded_trials):
            known = any(probe == shift.probe and abs(trial - shift.trial) <= near for probe, trial in self._shifts)
            if not known and ripe.isdisjoint(shift.units):
                continue
            if not known:
                lines.append(shift.text)
                self._shifts.append((shift.probe, shift.trial))
            told.update(shift.units)
        alone = sorted((unit for unit in new if unit in ripe - told), key=lambda unit: new[unit].kind != "lost")
        others = alone if lines else alone[1:]
        lines += [new[unit].warning(unit) for unit in alone]
        if lines:
            more = f" Also flagged: {some(others, 3)}." if others else ""
            self._run.notices.tell(m.Notice(lines[0] + more, "warning"))
        if told or alone:
            self._told.update((unit, flags[unit].kind) for unit in (*told, *alone))
            with self._run.lock:
                for line in lines:
                    self._run.journal.jot("warning", line)
                self._run.journal.save({"flagged": self._told, "shifts": self._shifts})

    def _progress(self, share: float, text: str) -> None:
        if self._closing:
            raise Cancelled
