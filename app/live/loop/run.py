"""The path of a trial: checked, put on disk, and only then given to the model."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ....acquisition import InputError, Stimuli, Trial
from ....acquisition.errors import check_choice
from ....acquisition.journal import CannotStore, Journal
from ....acquisition.journal.writing import Played
from ....acquisition.sources.base import Play, TrialKey
from ....acquisition.trials import Span, Spikes
from ....analysis import Experiment, Suggestion
from .. import messages as m
from .. import steering
from ..settings import settings_of
from ..throttling import Notices
from .file_watch import FileWatch
from .model_thread import ModelThread
from .points import is_listed, with_lasting_ids
from .trial_checks import assumed_span, check_seconds, is_unique, same_trial, with_known_spellings

LONGEST_NOTE = 10_000


class Run:
    """A journal and a model kept in step, and the guidance in force. Only its methods change it, under `lock`.

    `choose` needs no lock, so that neither a slow disk nor a slow model can make it miss its deadline. Only a
    space's new point waits for the disk, since no id may be handed out that a crash could give to another point.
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
        self.late, self.last_problem = 0, ""
        self._lost, self._held_before = journal.lost_count(), journal.held_count()
        self._held: dict[TrialKey, str] = {}
        self._advice = ""
        self._latest: dict[str, int | None] = {}
        self._last_trial_s = time.monotonic()
        self.highest_id = journal.highest_id()
        self.observed_s: Span | None = None
        self.measure_span(experiment.trials, experiment.excluded_trials)
        self._files = FileWatch(experiment.stimuli, journal.fingerprints())
        self.asked: m.GuidanceState | None = None
        """What stimuli were last chosen for, with whatever the rig's request overrode."""
        self._offers: list[Suggestion] = []
        self._offered: tuple[int, list[Suggestion]] = -1, []
        self._levels: set[float | None] = {None}
        """Those that a rig's own requests have named, which the log already has."""
        self._plays = 0
        self._stepping = False
        self._skipped_until: dict[str, int] = {}
        self._rng = np.random.default_rng()

    @property
    def stimuli(self) -> Stimuli:
        """A space's are those on disk, which the model may not have been given yet."""
        stored = self.journal.stimuli()
        return stored if stored.space else self.model.experiment.stimuli

    @property
    def paused(self) -> bool:
        return self.allowance == 0

    @property
    def held(self) -> int:
        """How many plays are held back unlabelled."""
        return self._held_before + len(self._held)

    @property
    def lost(self) -> int:
        """How many plays have no trial, with those that are held back."""
        return self._lost + self.held

    @property
    def advice(self) -> str:
        """What would settle the plays that this loop has held back, if it has any."""
        return self._advice if self._held else ""

    def check_units(self, units: Iterable[str] | None) -> None:
        if units:
            known = dict.fromkeys((*self.model.experiment.units, *self.journal.units))
            for unit in units:
                check_choice("unit", unit, known)

    def choose(self, guidance: m.GuidanceState, deadline_s: float | None = None, count: int = 1) -> list[Suggestion]:
        """The stimuli to play next: the model's answer or, failing that in time, marked random choices."""
        answer = self.model.suggestions(guidance, count)
        try:
            chosen = answer.result(deadline_s)
        except InputError:
            raise
        except (TimeoutError, CancelledError):
            answer.cancel()
            chosen = steering.without_model(self.stimuli, guidance, "the model missed the deadline", self._rng, count)
            self.late += count
        except Exception as error:
            self.notices.report(error, "The guidance failed, so a stimulus was drawn at random. ")
            chosen = steering.without_model(self.stimuli, guidance, "the guidance failed", self._rng, count)
        self.asked, chosen, held = guidance, self.kept(chosen), self.guidance.unreviewed - guidance.banned
        if any(suggestion.stimulus in held for suggestion in chosen):  # it joined the pool during this request
            return self.choose(replace(guidance, banned=guidance.banned | held), deadline_s, count)
        if guidance.level != self.guidance.level and guidance.level not in self._levels:
            self._levels.add(guidance.level)
            self.journal.jot("guidance", f"Goal: boundary, as the rig asked, at {guidance.level:g}.")
        if self._offered != (self._plays, chosen):
            self._offers, self._offered = [*self._offers[-len(self._offered[1]) :], *chosen], (self._plays, chosen)
            for suggestion in chosen:
                self.journal.jot("suggested", suggestion.reason, suggestion.stimulus, suggestion.random)
        return chosen

    def kept(self, chosen: list[Suggestion]) -> list[Suggestion]:
        """The suggestions under their lasting ids, with any new points of a space on disk."""
        if not self.stimuli.space or all(is_listed(suggestion, self.stimuli) for suggestion in chosen):
            return chosen
        with self.lock:
            chosen, new = with_lasting_ids(chosen, self.stimuli)
            if new:
                self.journal.add_points(new)
                self.model.add_points(new)
        return chosen

    def take_trial(self, trial: Trial, key: TrialKey, onset_s: float | None = None) -> None:
        """Store a trial that the rig sent, with its spikes timed from onset. One that is sent again is stored once."""
        self._check_known(trial.stimulus)
        trial = with_known_spellings(trial, self.journal.units)
        stored = self.journal.find(key)
        retry = self._is_retry(key, bool(stored))
        announced = self._announcement(key, trial.stimulus)
        if not stored:
            check_seconds(trial, self.model.experiment, time.monotonic() - self._last_trial_s)
        if announced:
            conditions = {**announced.conditions, **trial.conditions}
            agreed = announced.onset_s is None or onset_s in (None, announced.onset_s)
            if not (agreed and announced.conditions.items() <= conditions.items()):
                raise _key_in_use(key, "as a play with other conditions or another onset")
            trial, onset_s = replace(trial, conditions=conditions), announced.onset_s if onset_s is None else onset_s
        if onset_s:
            spikes = trial.spikes and Spikes(trial.spikes.times_s + onset_s, trial.spikes.unit)
            trial = replace(trial, spikes=spikes, onset_s=onset_s)
        if not stored:
            self.store(trial, key)
        elif not same_trial(*stored, self.journal.aligned(trial)):
            raise _key_in_use(key, "with other content")
        elif not (retry or is_unique(trial)):
            raise _key_in_use(key, "for an earlier trial")

    def store(self, trial: Trial, key: TrialKey | None = None, edge_s: float | None = None) -> None:
        """Put a new trial on disk and hand it to the model."""
        announced = key and self._announcement(key, trial.stimulus)
        self._check_known(trial.stimulus)
        experiment = self.model.experiment
        assumed = trial.spikes is not None and trial.observed_s is None
        trial = replace(
            self.journal.aligned(trial),
            observed_s=assumed_span(experiment, trial) if assumed else trial.observed_s,
            random=announced.random if announced else self._was_random(trial.stimulus),
            conditions=trial.conditions or (announced.conditions if announced else {}),
        )
        experiment.data.check(trial)
        state = {} if announced else self._state_after(trial.stimulus)
        trial = self.journal.append(
            trial, key, observed_assumed=assumed, announced=bool(announced), state=state, edge_s=edge_s
        )
        if not announced:
            self._count_play(key, trial.stimulus)
        self._close(key)
        self.trials, self.last_trial, self.last_trial_time = self.trials + 1, trial, time.time()
        self._last_trial_s = time.monotonic()
        self.observed_s = _common(self.observed_s, trial.observed_s)
        if self.trials == 1 and trial.spikes is None and (experiment.settings.window or experiment.settings.bin_width):
            self.notices.warn("The rig sends values and not spikes, so the response window and bins do not apply.")
        self.model.add(trial)
        if self.trials == 1:  # which may have fixed the window
            try:
                self.journal.save({"settings": self.model.ask(settings_of)})
            except CannotStore as error:  # the trial is stored, and a caller that tried again would store it twice
                self.notices.report(error, "The response window was not saved. ")

    def is_new(self, play: Play, conditions: Mapping[str, str]) -> bool:
        """Whether a play is not yet on disk. Only the last can be sent again, since a script waits for each answer."""
        self._check_known(play.stimulus)
        announced = self.pending.get(play.key) or self.journal.announcement(play.key)
        stored = announced or (self.journal.find(play.key) or [None])[0]
        retry = self._is_retry(play.key, bool(stored))
        if stored and stored.stimulus != play.stimulus:
            raise _key_in_use(play.key, f"as a play of {stored.stimulus!r}")
        if announced and (announced.conditions, announced.onset_s) != (conditions, play.onset_s):
            raise _key_in_use(play.key, "as a play with other conditions or another onset")
        if stored and not retry:
            raise _key_in_use(play.key, "for an earlier play")
        return not stored

    def announce(self, play: Play, conditions: Mapping[str, str]) -> None:
        """Put on disk that a stimulus was played, whose trial is still to come."""
        random, state = self._was_random(play.stimulus), self._state_after(play.stimulus)
        played = self.journal.announce(play, random, conditions, state)
        self._count_play(play.key, play.stimulus)
        self.expect(play.key, played)

    def expect(self, key: TrialKey, played: Played) -> None:
        self.pending[key] = played
        self._show_pending()

    def lose(self, key: TrialKey | None, problem: str, stimulus: str = "") -> None:
        """Record that a play gave no trial."""
        played = key and self.journal.announcement(key)
        self.journal.lose(key, played.stimulus if played else stimulus, problem)
        self._close(key)
        self._lost, self.last_problem = self._lost + 1, problem
        self.notices.warn(f"A trial is missing. {problem}")

    def hold(self, key: TrialKey, advice: str) -> None:
        """Record that a play's edge is not known for now, and tell the user once what would settle it."""
        self.journal.mark(key, advice, held=True)
        if not self._held or next(reversed(self._held)).run != key.run:
            self.journal.jot("warning", text := f"Trials are being held back unlabelled, safe on disk. {advice}")
            self.notices.tell(m.Notice(text, "warning"))
        self._close(key)
        self._held[key] = self.last_problem = self._advice = advice

    def dismiss(self, key: TrialKey) -> None:
        """Record that a play's trial was stored before it was announced, by its code."""
        self.journal.mark(key, "")
        self._close(key)

    def steer(self, command: m.SetGoal | m.Pin | m.Ban) -> None:
        guidance, text = steering.steered(self.guidance, command, self.stimuli)
        self.journal.save({"guidance": steering.to_json(guidance)}, log=("guidance", text))
        self.guidance = guidance

    @contextlib.contextmanager
    def holding(self, stimuli: Sequence[str]) -> Iterator[None]:
        """Ban stimuli for review before the block adds them to the pool. If it fails, they are forgotten."""

        def change(combine: Callable[[frozenset[str], Sequence[str]], frozenset[str]]) -> None:
            with self.lock:
                old = self.guidance
                new = replace(old, banned=combine(old.banned, stimuli), unreviewed=combine(old.unreviewed, stimuli))
                if new != old:
                    self.guidance = new
                    self.journal.save({"guidance": steering.to_json(new)})

        try:
            change(frozenset.union)
            yield
        except BaseException:
            change(frozenset.difference)
            raise

    def made_file(self, stimulus: str) -> tuple[str, bytes]:
        """The name and content of a file that was made for this experiment. No other file is ever read out."""
        with self.lock:  # one that is joining the pool is on disk by the time that this is free
            self.stimuli.index(stimulus)
        if stimulus not in self.stimuli.recipes:
            raise InputError(
                f"Only stimuli that isoresponse made can be fetched. Copy {stimulus!r} to the rig yourself."
            )
        return self._files.read(stimulus)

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

    def note(self, text: str, note_id: str | None = None) -> None:
        """Log a note, unless it is the last one with an id, sent again."""
        if not 0 < len(text.strip()) <= LONGEST_NOTE:
            raise InputError(f"A note needs 1 to {LONGEST_NOTE:,} characters.")
        if note_id is None or self.journal.state("last_note") != [note_id, text]:
            self.journal.save({"last_note": [note_id, text]} if note_id else {}, log=("note", text.strip()))

    def skip(self, stimulus: str) -> None:
        self._check_known(stimulus)
        self.journal.save(self._state_after(stimulus), log=("guidance", f"Skipped: {stimulus}."))
        self._skipped_until[stimulus] = self._plays + m.SKIP_TRIALS
        self.guidance = replace(
            steering.without_pin(self.guidance, stimulus), skipped=self.guidance.skipped | {stimulus}
        )

    def measure_span(self, trials: Sequence[Trial], excluded: frozenset[int]) -> None:
        """Find anew the span that all these trials observed."""
        spans = {trial.observed_s for position, trial in enumerate(trials) if position not in excluded}
        self.observed_s = reduce(_common, spans, None)

    def watch_files(self, start: int) -> None:
        """Those of the stimuli from this position on, which are new."""
        self._files.add(self.stimuli, self.journal.fingerprints(start))

    def close(self) -> None:
        self.model.close()
        with self.lock:
            self.journal.close()

    def _check_known(self, stimulus: str) -> None:
        if self.stimuli.index(stimulus) >= len(self.model.experiment.stimuli):
            self.model.ask(lambda _: None)

    def _is_retry(self, key: TrialKey, known: bool) -> bool:
        """Whether a key is its run's latest. Once an older one has come, the script has begun again, and none is."""
        if key.run not in self._latest:
            self._latest[key.run] = self.journal.last_id(key.run)
        retry = self._latest[key.run] == key.id
        self._latest[key.run] = None if known and not retry else key.id
        return retry

    def _announcement(self, key: TrialKey, stimulus: str) -> Played | None:
        announced = self.pending.get(key) or self.journal.announcement(key)
        if announced and announced.stimulus != stimulus:
            raise _key_in_use(key, f"as a play of {announced.stimulus!r}")
        return announced

    def _was_random(self, stimulus: str) -> bool:
        return next((offer.random for offer in self._offers[::-1] if offer.stimulus == stimulus), False)

    def _state_after(self, stimulus: str) -> dict[str, Any]:
        """What must be stored along with a play, so that a crash cannot leave a used pin behind."""
        guidance = steering.without_pin(self.guidance, stimulus)
        return {} if guidance is self.guidance else {"guidance": steering.to_json(guidance)}

    def _count_play(self, key: TrialKey | None, stimulus: str) -> None:
        self._plays += 1
        self.highest_id = max(self.highest_id, key.id if key else 0)
        self._offers = [offer for offer in self._offers if offer.stimulus != stimulus]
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
        if key and self._held.pop(key, None) == self.last_problem and not self._held:
            self.last_problem = ""
        if key and self.pending.pop(key, None):
            self._show_pending()

    def _show_pending(self) -> None:
        self.guidance = replace(self.guidance, pending=tuple(played.stimulus for played in self.pending.values()))


def check_deadline(deadline_s: float) -> None:
    if not 0.001 <= deadline_s <= 60:
        raise InputError(f"A deadline of {deadline_s:g} s cannot be used. Give one from 0.001 to 60 s.")


def _common(a: Span | None, b: Span | None) -> Span | None:
    return (max(a[0], b[0]), min(a[1], b[1])) if a and b else a or b


def _key_in_use(key: TrialKey, how: str) -> InputError:
    return InputError(
        f'The id {key.id} is already stored {how}. Give each trial its own "id", and each start of the script its '
        'own "run".'
    )
