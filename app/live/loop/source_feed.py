"""Trials that close after they were played: from a source, or from the rig itself."""

import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from ....acquisition import InputError
from ....acquisition.journal import CannotStore
from ....acquisition.sources.base import Delivery, Link, Source, TrialKey
from ...faults import explain
from .run import Run

MARGIN_S = 0.2
"""Spikes are kept this far on both sides of the onset and the response window."""
PATIENCE_S = 60.0
"""A play whose trial has not come this long after its window counts as missing. The trial is still taken if it does."""


class SourceFeed:
    """Carries plays to the source, if there is one, and its trials to the run. Hold the run's lock."""

    def __init__(self, run: Run, source: Source | None) -> None:
        self.run, self.source = run, source
        self.disk_problem = ""
        """Why closed trials are waiting in memory, if any are."""
        self._waiting: deque[Delivery] = deque()
        self._told: TrialKey | None = None
        self._fault = ""
        self._own_run = uuid.uuid4().hex
        self.follow_model()

    def take_up_unclosed(self) -> None:
        """Settle the plays that an earlier loop left open. A source's spikes are gone; a rig may yet send its own."""
        run = self.run
        for key, stimulus in run.journal.unclosed().items():
            if self.source:
                run.lose(key, "The loop stopped before the trial had closed.", stimulus)
            elif played := run.journal.announcement(key):
                run.expect(key, played._replace(time=time.time()))

    def follow_model(self) -> None:
        """Give the source the stimuli and the span in force."""
        if not self.source:
            return
        start_s, stop_s = self.run.model.experiment.data.span_s()
        first_s, last_s = self.run.observed_s or (0, 0)  # never less than so far, so that a narrowing can be undone
        span_s = min(min(start_s, 0) - MARGIN_S, first_s), max(round(max(stop_s, 0) + MARGIN_S, 9), last_s)
        self.source.follow(self.run.stimuli, span_s)
        self._note_available()

    def played(self, key: TrialKey, stimulus: str) -> None:
        if not self.run.is_new(key, stimulus):
            return
        if self.source and key != self._told:  # first, since the time of arrival pairs it with its trigger
            self._told = key
            with self._tolerant():
                self.source.played(key, stimulus)
        self.run.announce(key, stimulus)

    def play(self, stimulus: str) -> None:
        """Have a source that presents stimuli itself play one, and take its trial."""
        if self.source:
            self.source.played(TrialKey(self._own_run, self.run.trials + self.run.lost + 1), stimulus)
            self.poll()

    def poll(self) -> None:
        """Store what has closed. If the disk refuses, keep it and try again the next time."""
        if self.source:
            with self._tolerant():
                self._waiting.extend(self.source.poll())
                self._fault = ""
        try:
            while self._waiting:
                self._take(self._waiting[0])
                self._waiting.popleft()
                self._note_available()
            self._give_up_on_old()
            self.disk_problem = ""
        except CannotStore as error:
            self.disk_problem = str(error)
            self.run.notices.report(error)

    def link(self) -> Link | None:
        if not self._fault:
            with self._tolerant():
                return self.source and self.source.link()
        return Link("lost", self._fault)

    def close(self) -> None:
        if self._waiting:
            self.run.notices.warn(f"{len(self._waiting)} trials could not be stored. {self.disk_problem}")
        if self.source:
            self.source.close()

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fault = explain(error)[0]
            self.run.notices.report(error, "The source failed, and is being tried again. ")

    def _take(self, delivery: Delivery) -> None:
        key, trial = delivery.key, delivery.trial
        if trial is None:
            if not (key and self.run.journal.find(key)):
                self.run.lose(key, delivery.problem)
            return
        try:
            assert self.source
            start_s, stop_s = self.source.span_s
            self.run.store(trial.cropped(start_s, max(stop_s, (trial.duration_s or 0) + MARGIN_S)), key)
        except CannotStore:
            raise
        except InputError as error:
            self.run.lose(key, str(error), trial.stimulus)
        except Exception as error:
            self.run.notices.report(error)
            self.run.lose(key, explain(error)[0], trial.stimulus)

    def _note_available(self) -> None:
        if self.source and (available := self.source.available()) is not None:
            self.run.allow(available)

    def _give_up_on_old(self) -> None:
        while self.run.pending:
            key, played = next(iter(self.run.pending.items()))
            if time.time() - played.time < PATIENCE_S + self.run.model.experiment.data.span_s(played.stimulus)[1]:
                return
            whence = "from the source" if self.source else 'from the rig, and no source is connected. Send "trial"'
            self.run.lose(key, f"The rig played {played.stimulus!r}, but no spikes came {whence}.")
