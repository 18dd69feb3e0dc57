"""Trials that close after they were played: from a source, or from the rig itself."""

import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from ....acquisition import InputError, Trial
from ....acquisition.journal import CannotStore
from ....acquisition.sites import Site, site_labels
from ....acquisition.sources.base import Delivery, Link, Play, Source, Timing, TrialKey, Unlabelled, steady_time
from ...faults import explain
from ..messages import Notice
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
        self._waiting: deque[Delivery | Unlabelled] = deque()
        self._told: Play | None = None
        self._earlier_runs = run.journal.runs() - {""}
        self._fault = self._warning = ""
        self._sites: Mapping[str, Site] = {}
        self._followed = run.stimuli
        self._run_name = uuid.uuid4().hex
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
        self._followed = self.run.stimuli
        self.source.follow(self._followed, span_s)
        self._note_available()

    def played(self, play: Play, conditions: Mapping[str, str]) -> None:
        if play.timing is not None and not self.source:
            raise InputError('"timing" is for pairing with a source\'s edges, and there is no source. Give --source.')
        if not self.run.is_new(play, conditions):
            return
        if self.source and not (self._told and self._told.key == play.key):  # a retry must keep the first one's time
            self._told = replace(play, resumed=play.key.run in self._earlier_runs)
            with self._tolerant():
                self._told = self.source.played(self._told)
        self.run.announce(self._told or play, conditions)

    def place(self, sites: Mapping[str, Site]) -> None:
        """Store where units lie, in place of what was known of them."""
        labels = (stored := self.run.journal.state("unit_labels", {})).copy()
        given = site_labels(sites)
        for name in Site._fields:
            kept = {unit: text for unit, text in labels.pop(name, {}).items() if unit not in sites}
            if texts := kept | given.get(name, {}):
                labels[name] = texts
        if labels != stored:
            self.run.journal.save({"unit_labels": labels}, log=("run", f"Sites were given for {len(sites):,} units."))

    def play(self, stimulus: str) -> None:
        """Have a source that presents stimuli itself play one, and take its trial."""
        if self.source:
            self._follow_points()
            key = TrialKey(self._run_name, self.run.trials + self.run.lost + 1)
            self.source.played(Play(key, stimulus, steady_time()))
            self.poll()

    def declare(self, timing: Timing) -> None:
        if not (self.source and self.run.advice):
            raise InputError("No trial of this session is held back. For earlier ones, use `isoresponse pair`.")
        self.run.journal.save({}, log=("run", f"The timing of `played` was given as {timing}."))
        self.source.declare(timing)

    def poll(self, *, last: bool = False) -> None:
        """Store what has closed. If the disk refuses, keep it and try again the next time."""
        if self.source:
            with self._tolerant():
                self._follow_points()
                self._waiting.extend(self.source.finish() if last else self.source.poll())
                self._fault = ""
        try:
            if self._waiting:
                self._note_source()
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
        if self.run.pending:
            text = "plays have no spikes yet. The rig can still send them after a resume"
            self.run.notices.warn(f"{len(self.run.pending)} {text}.")
        if self.run.held:
            text = f"plays are held back unlabelled. To settle them, run: isoresponse pair {self.run.journal.path}"
            self.run.notices.tell(Notice(f"{self.run.held} {text}", "warning"))
        if self.source:
            self.source.close()

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fault = explain(error)[0]
            self.run.notices.report(error, "The source failed, and is being tried again. ")

    def _follow_points(self) -> None:
        if self._followed.space and self._followed is not self.run.stimuli:
            self.follow_model()

    def _take(self, news: Delivery | Unlabelled) -> None:
        run = self.run
        if isinstance(news, Unlabelled):
            run.journal.keep_edge(news.edge_s, news.trial)
        elif news.key and run.journal.find(news.key):
            pass  # the rig has sent this trial itself
        elif news.trial:
            self._store(news.trial, news.key, news.edge_s)
        elif news.key and news.held:
            run.hold(news.key, news.problem)
        elif news.key and not news.problem:
            run.dismiss(news.key)
        else:
            if news.edge_s is not None:
                run.journal.keep_edge(news.edge_s, None)
            run.lose(news.key, news.problem)

    def _store(self, trial: Trial, key: TrialKey | None, edge_s: float | None) -> None:
        try:
            assert self.source
            start_s, stop_s = self.source.span_s
            self.run.store(trial.cropped(start_s, max(stop_s, (trial.duration_s or 0) + MARGIN_S)), key, edge_s)
        except CannotStore:
            raise
        except InputError as error:
            self.run.lose(key, str(error), trial.stimulus)
        except Exception as error:
            self.run.notices.report(error)
            self.run.lose(key, explain(error)[0], trial.stimulus)

    def _note_source(self) -> None:
        """With each trial, keep the source's sites, and tell of any new warning. Between runs it would be idle."""
        if not (self.source and (link := self.link())):
            return
        if (sites := self.source.sites()) and sites is not self._sites:
            self.place(sites)
            self._sites = sites
        if link.state == "live" and link.warning != self._warning:
            self.run.journal.jot("warning", link.warning or "The raw data are being recorded again.")
            if link.warning:
                self.run.notices.tell(Notice(link.warning, "warning"))
            self._warning = link.warning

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
