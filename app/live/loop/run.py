"""The path of a trial: checked, put on disk, and only then given to the model."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ....acquisition import InputError, Stimuli, Trial
from ....acquisition.journal import CannotStore, Journal
from ....acquisition.journal.writing import Played
from ....acquisition.sources.base import TrialKey
from ....acquisition.trials import Span
from ....analysis import Experiment, Suggestion
from .. import messages as m
from .. import steering
from ..settings import settings_of
from ..throttling import Notices
from .file_watch import FileWatch
from .model_thread import ModelThread

LONGEST_NOTE = 10_000
STRAY_S = 5.0
"""A trial with most of its spikes this far outside its span is on another clock, or not in seconds."""


class Run:
    """A journal and a model kept in step, and the guidance in force. Only its methods change it, under `lock`.

    `choose` needs no lock, so that neither a slow disk nor a slow model can make it miss its deadline.
    """

    def __init__(
        self, journal: Journal, experiment: Experiment, notices: Notices, allowance: int | None = None
    ) -> None:
        self.journal, self.notices = journal, notices
        self.model = ModelThread(experiment, lambda error: notices.report(error, "The model skipped a step. "))
        self.lock = threading.RLock()
        self.guidance = steering.from_json(journal.state("guidance", {}))
        self.deadline_s: float = journal.state("deadline_s", m.DEFAULT_DEADLINE_S)
        self.allowance = allowance
        """How many more stimuli may be played before the loop pauses. None: no limit."""
        self.pending: dict[TrialKey, Played] = {}
        self.trials = len(experiment.trials)
        self.last_trial: Trial | None = experiment.trials[-1] if self.trials else None
        self.last_trial_time: float | None = None
        self.lost, self.late, self.last_problem = journal.lost_count(), 0, ""
        self.highest_id = journal.highest_id()
        self.observed_s: Span | None = None
        self.measure_span(experiment.trials, experiment.excluded_trials)
        self._files = FileWatch(experiment.stimuli, journal.fingerprints())
        self._offers: deque[Suggestion] = deque(maxlen=2)
        self._offered_at = -1
        self._plays = 0
        self._stepping = False
        self._skipped_until: dict[str, int] = {}
        self._rng = np.random.default_rng()

    @property
    def stimuli(self) -> Stimuli:
        return self.model.experiment.stimuli

    @property
    def paused(self) -> bool:
        return self.allowance == 0

    def choose(self, guidance: m.GuidanceState, deadline_s: float | None = None) -> Suggestion:
        """The stimulus to play next: the model's answer or, failing that in time, a marked random choice."""
        answer = self.model.suggestion(guidance)
        try:
            suggestion = answer.result(deadline_s)
        except InputError:
            raise
        except (TimeoutError, CancelledError):
            answer.cancel()
            suggestion = steering.without_model(self.stimuli, guidance, "the model missed the deadline", self._rng)
            self.late += 1
        except Exception as error:
            self.notices.report(error, "The guidance failed, so a stimulus was drawn at random. ")
            suggestion = steering.without_model(self.stimuli, guidance, "the guidance failed", self._rng)
        if self._offered_at != self._plays or suggestion not in tuple(self._offers)[-1:]:
            self._offers.append(suggestion)
            self._offered_at = self._plays
            self.journal.jot("suggested", suggestion.reason, suggestion.stimulus, suggestion.random)
        return suggestion

    def store(self, trial: Trial, key: TrialKey | None = None, *, from_rig: bool = False) -> None:
        """Put a trial on disk and hand it to the model. One that is there already is left as it is."""
        if key and (stored := self.journal.find(key)):
            if from_rig and not _same(*stored, self.journal.aligned(trial)):
                raise _key_in_use(key, "with other content")
            return
        announced = key and (self.pending.get(key) or self.journal.announcement(key))
        if key and announced and announced.stimulus != trial.stimulus:
            raise _key_in_use(key, f"as a play of {announced.stimulus!r}")
        experiment = self.model.experiment
        self.stimuli.index(trial.stimulus)
        assumed = trial.spikes is not None and trial.observed_s is None
        trial = replace(
            self.journal.aligned(trial),
            observed_s=_assumed_span(experiment, trial) if assumed else trial.observed_s,
            random=announced.random if announced else self._was_random(trial.stimulus),
        )
        if from_rig:
            _check_clock(trial)
        experiment.data.check(trial)
        state = {} if announced else self._state_after(trial.stimulus)
        trial = self.journal.append(trial, key, observed_assumed=assumed, announced=bool(announced), state=state)
        if not announced:
            self._count_play(key, trial.stimulus)
        self._close(key)
        self.trials, self.last_trial, self.last_trial_time = self.trials + 1, trial, time.time()
        self.observed_s = _common(self.observed_s, trial.observed_s)
        self.model.add(trial)
        if self.trials == 1:  # which may have fixed the window
            try:
                self.journal.save({"settings": self.model.ask(settings_of)})
            except CannotStore as error:  # the trial is stored, and a caller that tried again would store it twice
                self.notices.report(error, "The response window was not saved. ")

    def is_new(self, key: TrialKey, stimulus: str) -> bool:
        """Whether a play is not yet on disk. A key that is there with another stimulus is refused."""
        self.stimuli.index(stimulus)
        stored = self.journal.announcement(key) or (self.journal.find(key) or [None])[0]
        if stored and stored.stimulus != stimulus:
            raise _key_in_use(key, f"as a play of {stored.stimulus!r}")
        return not stored

    def announce(self, key: TrialKey, stimulus: str) -> None:
        """Put on disk that a stimulus was played, whose trial is still to come."""
        played = self.journal.announce(key, stimulus, self._was_random(stimulus), self._state_after(stimulus))
        self._count_play(key, stimulus)
        self.expect(key, played)

    def expect(self, key: TrialKey, played: Played) -> None:
        self.pending[key] = played
        self._show_pending()

    def lose(self, key: TrialKey | None, problem: str, stimulus: str = "") -> None:
        """Record that a play gave no trial."""
        stimulus = self.pending[key].stimulus if key and key in self.pending else stimulus
        self.journal.lose(key, stimulus, problem)
        self._close(key)
        self.lost, self.last_problem = self.lost + 1, problem
        self.notices.warn(f"A trial is missing. {problem}")

    def steer(self, command: m.SetGoal | m.Pin | m.Ban) -> None:
        guidance, text = steering.steered(self.guidance, command, self.stimuli)
        self.journal.save({"guidance": steering.to_json(guidance)}, log=("guidance", text))
        self.guidance = guidance

    def pause(self, paused: bool = True) -> None:
        changed, self.allowance, self._stepping = paused != self.paused, 0 if paused else None, False
        if changed:
            self.journal.jot("run", "Paused." if paused else "Carried on.")
            with contextlib.suppress(CannotStore):  # a full disk is a good reason to pause
                self.journal.flush()

    def step(self) -> None:
        """Pause after one more trial. Steps in a row add up."""
        self.allowance, self._stepping = 1 + (self.allowance or 0) * self._stepping, True

    def set_deadline(self, deadline_s: float) -> None:
        check_deadline(deadline_s)
        self.journal.save({"deadline_s": deadline_s}, log=("guidance", f"Deadline: {deadline_s:g} s."))
        self.deadline_s = deadline_s

    def allow(self, stimuli: Iterable[str]) -> None:
        """Suggest only these, which are all that the source can still play."""
        self.guidance = replace(self.guidance, allowed=tuple(stimuli))

    def note(self, text: str) -> None:
        if not 0 < len(text.strip()) <= LONGEST_NOTE:
            raise InputError(f"A note needs 1 to {LONGEST_NOTE:,} characters.")
        self.journal.save({}, log=("note", text.strip()))

    def skip(self, stimulus: str) -> None:
        self.stimuli.index(stimulus)
        self.journal.save(self._state_after(stimulus), log=("guidance", f"Skipped: {stimulus}."))
        self._skipped_until[stimulus] = self._plays + m.SKIP_TRIALS
        self.guidance = replace(
            steering.without_pin(self.guidance, stimulus), skipped=self.guidance.skipped | {stimulus}
        )

    def measure_span(self, trials: Sequence[Trial], excluded: frozenset[int]) -> None:
        """Find anew the span that all these trials observed."""
        spans = {trial.observed_s for position, trial in enumerate(trials) if position not in excluded}
        self.observed_s = reduce(_common, spans, None)

    def stimuli_changed(self) -> None:
        self._files.add(self.stimuli, self.journal.fingerprints())

    def close(self) -> None:
        self.model.close()
        with self.lock:
            self.journal.close()

    def _was_random(self, stimulus: str) -> bool:
        return next((offer.random for offer in tuple(self._offers)[::-1] if offer.stimulus == stimulus), False)

    def _state_after(self, stimulus: str) -> dict[str, Any]:
        """What must be stored along with a play, so that a crash cannot leave a used pin behind."""
        guidance = steering.without_pin(self.guidance, stimulus)
        return {} if guidance is self.guidance else {"guidance": steering.to_json(guidance)}

    def _count_play(self, key: TrialKey | None, stimulus: str) -> None:
        self._plays += 1
        self.highest_id = max(self.highest_id, key.id if key else 0)
        self._offers = deque((offer for offer in tuple(self._offers) if offer.stimulus != stimulus), maxlen=2)
        self.guidance = steering.without_pin(self.guidance, stimulus)
        if self.guidance.skipped:
            skipped = frozenset(name for name in self.guidance.skipped if self._skipped_until[name] > self._plays)
            self.guidance = replace(self.guidance, skipped=skipped)
        if self.allowance:
            self.allowance -= 1
        if self._files.has_changed(stimulus):
            text = f"The file of {stimulus!r} has changed or gone, and the model still has the old one. Put it back."
            self.journal.jot("warning", text, stimulus)
            self.notices.warn(text)

    def _close(self, key: TrialKey | None) -> None:
        if key and self.pending.pop(key, None):
            self._show_pending()

    def _show_pending(self) -> None:
        self.guidance = replace(self.guidance, pending=tuple(played.stimulus for played in self.pending.values()))


def check_deadline(deadline_s: float) -> None:
    if not 0.001 <= deadline_s <= 60:
        raise InputError(f"A deadline of {deadline_s:g} s cannot be used. Give one from 0.001 to 60 s.")


def _assumed_span(experiment: Experiment, trial: Trial) -> Span:
    """The response window, which a first trial's duration may be about to fix."""
    open_window = experiment.settings.window is None
    return (0.0, trial.duration_s) if open_window and trial.duration_s else experiment.data.span_s(trial.stimulus)


def _common(a: Span | None, b: Span | None) -> Span | None:
    return (max(a[0], b[0]), min(a[1], b[1])) if a and b else a or b


def _key_in_use(key: TrialKey, how: str) -> InputError:
    return InputError(
        f'The id {key.id} is already stored {how}. Give each trial its own "id", and each start of the script its '
        'own "run".'
    )


def _check_clock(trial: Trial) -> None:
    if trial.spikes and trial.observed_s:
        (start_s, stop_s), times_s = trial.observed_s, trial.spikes.times_s
        first, last = times_s.searchsorted((min(start_s, 0) - STRAY_S, stop_s + STRAY_S))
        if 2 * (last - first) < len(times_s):
            raise InputError(
                f"The spikes, from {times_s[0]:g} to {times_s[-1]:g}, lie far outside {start_s:g} to {stop_s:g} s. "
                'Give seconds from the trial\'s onset, and in "observed" the span that they were collected in.'
            )


def _same(stored: Trial, observed_assumed: bool, sent: Trial) -> bool:
    spans = (stored.observed_s, None) if observed_assumed else (stored.observed_s,)
    return (
        (stored.stimulus, stored.duration_s) == (sent.stimulus, sent.duration_s)
        and sent.observed_s in spans
        and all(np.array_equal(a, b) for a, b in zip(_content(stored), _content(sent), strict=True))
    )


def _content(trial: Trial) -> tuple[np.ndarray, ...]:
    """The recorded units and their responses, in an order that does not depend on how they were sent."""
    recorded = np.arange(len(trial.units)) if trial.recorded is None else np.flatnonzero(trial.recorded)
    if trial.spikes is None:
        return recorded, np.asarray(trial.values)[recorded], np.array([-1])
    order = np.lexsort((trial.spikes.unit, trial.spikes.times_s))
    return recorded, trial.spikes.times_s[order], trial.spikes.unit[order]
