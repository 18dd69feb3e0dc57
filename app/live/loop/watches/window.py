"""Seeing that a live run's response window takes in the response."""

import numpy as np

from .....acquisition.trials import Span
from .....analysis.response_window import misses, propose_window, with_late_response
from ... import messages as m
from ..revising import Reviser
from ..run import Run

FIRST_LOOK, LAST_LOOK = 20, 160
"""The window is judged whenever the trials have doubled, between these counts."""


class WindowWatch:
    """A window that nobody chose is lengthened, as it would be in a recording. Of any other, the user is told once."""

    def __init__(self, run: Run, reviser: Reviser) -> None:
        self._run, self._reviser, self._due = run, reviser, max(FIRST_LOOK, 2 * run.trials)
        self._lengthened: Span | None = None

    def check(self) -> None:
        run, experiment = self._run, self._run.model.experiment
        if not self._due <= min(len(experiment.trials), LAST_LOOK) or self._reviser.busy:
            return
        trials = [experiment.trials[at] for at in range(self._due) if at not in experiment.excluded_trials]
        self._due *= 2
        if not trials or experiment.rows.segmented or not (window := experiment.settings.window):
            return
        with run.lock:
            is_open = run.journal.state("window_open", False) or window == self._lengthened
        stops_s = [trial.observed_s[1] for trial in experiment.trials if trial.observed_s] or [window[1]]
        surely_seen_s = min(stops_s) - np.ptp(stops_s)  # a later trial that observed less would be refused
        stop_s = round(float(min(with_late_response(trials, window)[1], surely_seen_s)), 6)
        if is_open and not experiment.tests and stop_s > window[1] + 1e-6:
            self._lengthened = window[0], stop_s
            self._reviser.submit(m.ChangeSettings({"window": self._lengthened}))
            text = f"The cells respond after {window[1]:g} s too, so the response window now ends at {stop_s:g} s."
            run.notices.tell(m.Notice(text, "info"))
        elif (response := propose_window(trials)) and misses(window, response):
            self._due = 2 * LAST_LOOK
            run.notices.warn(
                f"The cells respond from {response[0]:g} to {response[1]:g} s, which is mostly outside the response "
                f"window of {window[0]:g} to {window[1]:g} s. Change it under Experiment > Analysis settings."
            )
