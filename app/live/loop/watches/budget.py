"""Ending a run at its budget of trials or minutes, or when its cells are done."""

import time
from dataclasses import asdict

from .....analysis import Budget
from ... import messages as m
from ...steering import budget_in_words
from ..run import Run
from .drift import DriftWatch
from .iso_tests import IsoTestWatch
from .scores import ScoreWatch

_GONE_TRIALS = 50
"""A run does not wait for a cell that has been lost or unrecorded for so many trials."""


class BudgetWatch:
    """The budget outlasts a restart. Its minutes count from the first stimulus asked for after it was set."""

    def __init__(self, run: Run, scores: ScoreWatch, tests: IsoTestWatch, drift: DriftWatch) -> None:
        self._run, self._scores, self._tests, self._drift = run, scores, tests, drift
        self.budget = Budget(**run.journal.state("budget", {}))
        self.finished = ""
        """Why no more is suggested, once that is so."""
        self._began: float | None = run.journal.state("budget_began")

    def set(self, budget: Budget) -> None:
        """Hold the run's lock."""
        line = ("guidance", f"The run stops {budget_in_words(budget)}.")
        self._run.journal.save({"budget": asdict(budget), "budget_began": None}, log=line)
        self.budget, self.finished, self._began = budget, "", None

    def begin(self) -> None:
        if self.budget.minutes and self._began is None:
            with self._run.lock:
                self._run.journal.save({"budget_began": (now := time.time())})
                self._began = now

    def within(self, count: int) -> int:
        """As many of `count` further trials as the budget leaves, and at least one."""
        return max(min(count, trials - self._trials), 1) if (trials := self.budget.trials) else count

    @property
    def _trials(self) -> int:
        return self._run.trials + len(self._run.pending) + self._run.held

    def check(self) -> str:
        """`finished`, brought up to date."""
        run, budget = self._run, self.budget
        if self.finished or budget == Budget():
            return self.finished
        excluded = run.model.experiment.excluded_units.union(
            unit
            for unit, flag in self._drift.flags.items()
            if flag.kind != "drift" and run.trials - flag.trial >= _GONE_TRIALS
        )
        chosen = [unit for unit in run.guidance.units or run.journal.units if unit not in excluded]
        elapsed_s = time.time() - self._began if self._began else 0.0
        verdicts = self._scores.verdicts() if budget.when_done and not self._tests.unfinished else {}
        if reason := budget.spent(self._trials, elapsed_s, verdicts, chosen):
            with run.lock:
                if budget is self.budget and not self.finished:
                    self.finished = reason
                    run.journal.jot("run", f"Finished. {reason}")
                    run.notices.tell(m.Notice(f"The run has finished. {reason}", "info"))
        return self.finished
