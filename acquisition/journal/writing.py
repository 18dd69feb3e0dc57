"""Writing an experiment file. Whatever a method stores is on disk when it returns, or it raises and stores nothing."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..conditions import Conditions
from ..errors import InputError
from ..files.saving import atomic
from ..iso_plans import plans_to_json
from ..progress import Progress, no_progress
from ..recording import Recording
from ..sources.base import Play, TrialKey
from ..stimuli import Stimuli
from ..trials import Spikes, Trial
from .lock import WriterLock
from .log import LogEntry, LogKind
from .reading import PARTIAL_COPY, TRIAL_COLUMNS, JournalReader
from .safekeeping import Checkpoints, cannot_store, checkpoint, create, free_name, identity
from .schema import MOST_UNITS, CannotStore, connect, migrate, readable, side_file
from .stimulus_rows import Fingerprint, StimulusRows, read_fingerprints


class Played(NamedTuple):
    """A stimulus that the rig said it played."""

    stimulus: str
    time: float
    random: bool
    conditions: Mapping[str, str] = Conditions()
    onset_s: float | None = None
    """On the rig's own clock."""


class Journal(JournalReader):
    """The one writer of an experiment file, which is made if it does not exist. Use it from one thread at a time.

    If the file is moved, replaced or deleted meanwhile, all that it held goes into a new one, and `path` changes.

    Parameters
    ----------
    path : path
        A file of an older format is brought up to date.
    """

    def __init__(self, path: Path | str) -> None:
        path = Path(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a name for the experiment file, such as {path / 'day1.isor'}.")
        self._lock = threading.RLock()
        self._unsaved: list[LogEntry] = []
        self._last_order: tuple[tuple[str, ...], np.ndarray] | None = None
        self._closed = False
        with ExitStack() as undo:
            undo.enter_context(self._open(path))
            with readable(path):
                self.units = self._units()
                self.trial_count, self.log_length = self._length("trials"), self._length("log")
            self._positions = {name: position for position, name in enumerate(self.units)}
            self._stored_stimuli = super().stimuli()
            if self._partial_copy():
                self.save({"remarks": list(dict.fromkeys([*self.state("remarks", []), PARTIAL_COPY]))})
            undo.pop_all()

    def _open(self, path: Path) -> ExitStack:
        """Take the file, making it if need be. What is returned, and kept as `_release`, lets go of it."""
        if path.exists() and path.stat().st_size:
            alone = not side_file(path, "wal").exists()
            connect(path).close()
        else:
            alone = True
            with suppress(OSError):  # taking the lock explains it
                path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            undo.callback(WriterLock(path).release)
            if not (path.exists() and path.stat().st_size):
                create(path.resolve())
            super().__init__(path)
            undo.callback(self._database.close)
            with readable(path):
                for pragma in ("synchronous = FULL", "fullfsync = ON", "wal_autocheckpoint = 16384"):
                    self._database.execute(f"PRAGMA {pragma}")
            try:
                migrate(self._database)
            except sqlite3.Error as error:
                raise cannot_store(path, error) from error
            self._alone, self._marked, self._real = alone, False, path.resolve()
            self._checkpoints = undo.enter_context(closing(Checkpoints(path, self._lock)))
            self._identity, self._mark = identity(self._real), self._place()
            self._release = undo.pop_all()
        return self._release

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                with suppress(CannotStore):
                    self.flush()
                with self._lock, suppress(sqlite3.Error):
                    if self.state("writing"):
                        self._database.execute("DELETE FROM state WHERE name = 'writing'")
                    checkpoint(self._database)
            finally:
                self._release.close()

    def stimuli(self, start: int = 0) -> Stimuli:
        return super().stimuli(start) if start else self._stored_stimuli

    def fingerprints(self, start: int = 0) -> dict[str, Fingerprint]:
        """The hashes of the stimulus files from this position on, by stimulus."""
        with readable(self.path):
            return read_fingerprints(self._database, start)

    def rows_for(self, stimuli: Stimuli) -> StimulusRows:
        """Prepare to `save` the stored stimuli with more of them, or with other features. Any thread may call this."""
        return StimulusRows.of(stimuli, self._stored_stimuli, self.path.resolve().parent)

    def save(
        self, state: Mapping[str, Any], stimuli: StimulusRows | None = None, log: tuple[LogKind, str] | None = None
    ) -> None:
        """Store values of state, stimuli and a line of the log, all or none."""
        with self._writing(*([self._entry(*log)] if log else [])):
            self._put(state)
            if stimuli:
                stimuli.write(self._database)
        if stimuli:
            self._stored_stimuli = stimuli.stimuli

    def add_points(self, points: Mapping[str, Mapping[str, Any] | None]) -> None:
        """Store more stimuli of a space, by id. Each has its values in its own row, so no other is rewritten."""
        stored = self._stored_stimuli
        grown = stored.with_points(points)
        rows = [(at, grown.ids[at], _details(parameters=grown.point(at))) for at in range(len(stored), len(grown))]
        with self._writing():
            self._database.executemany("INSERT INTO stimuli (position, id, details) VALUES (?, ?, ?)", rows)
        self._stored_stimuli = grown

    def jot(self, kind: LogKind, text: str = "", stimulus: str = "", random: bool = False) -> None:
        """Add a line to the log, from any thread and with no wait. It goes to disk with the next write or `flush`."""
        self._unsaved.append(self._entry(kind, text, stimulus, random))

    def flush(self, older_than_s: float = -np.inf) -> None:
        with self._lock:
            self._follow_name()
        if self._unsaved and time.time() - self._unsaved[0].time > older_than_s:
            self.save({})

    def aligned(self, trial: Trial) -> Trial:
        """A trial as it would be read back: over the stored units followed by any new ones. Nothing is stored."""
        if trial.units is self.units or trial.units == self.units:
            return replace(trial, units=self.units)
        units = self.units
        if self._last_order and self._last_order[0] == trial.units:
            order = self._last_order[1]
        else:
            new = {name: None for name in trial.units if name not in self._positions}
            units += tuple(new)
            if len(units) > MOST_UNITS:
                raise InputError(f"An experiment holds up to {MOST_UNITS:,} units. Keep each unit's id between trials.")
            positions = self._positions | {name: len(self.units) + i for i, name in enumerate(new)}
            order = np.array([positions[name] for name in trial.units], np.int32)
            self._last_order = None if new else (trial.units, order)
        return trial.over(units, order, trial.spikes and Spikes(trial.spikes.times_s, order[trial.spikes.unit]))

    def append(
        self,
        trial: Trial,
        key: TrialKey | None = None,
        *,
        observed_assumed: bool = False,
        announced: bool = False,
        state: Mapping[str, Any] | None = None,
        edge_s: float | None = None,
    ) -> Trial:
        """Store a trial, with all the spikes that it carries, and return it as it would be read back.

        `observed_assumed` marks a span that the rig did not state. An `announced` trial is in the log already.
        `edge_s` is when the edge came that it was paired with by timing.
        """
        trial = trial if trial.units is self.units else self.aligned(trial)
        new, spikes = list(enumerate(trial.units[len(self.units) :], len(self.units))), trial.spikes
        entry = self._entry("played", "", trial.stimulus, trial.random)
        row = (
            *(self.trial_count, *(key or (None, None)), entry.time, observed_assumed, trial.stimulus),
            *(None if t is None else float(t) for t in (trial.onset_s, *(trial.observed_s or (None, None)))),
            *(None if trial.duration_s is None else float(trial.duration_s), bool(trial.random), len(trial.units)),
            None if trial.recorded is None else np.packbits(trial.recorded).tobytes(),
            spikes and np.asarray(spikes.times_s, "<f8").tobytes(),
            spikes and spikes.unit.astype("<u2").tobytes(),
            None if trial.values is None else np.asarray(trial.values, "<f8").tobytes(),
            _details(conditions=trial.conditions or None, edge_s=edge_s, original_onset_s=trial.original_onset_s),
        )
        with self._writing(*([] if announced else [entry])):
            self._put(state or {})
            if new:
                self._database.executemany("INSERT INTO units VALUES (?, ?)", new)
            self._database.execute(_APPEND, row)
            if key and announced:
                self.mark(key, None)
            if edge_s is not None:
                self._database.execute("DELETE FROM edges WHERE time = ?", [edge_s])
        self.trial_count += 1
        if new:
            self.units = self._unit_lists[len(trial.units)] = trial.units
            self._positions.update((name, position) for position, name in new)
        return trial

    def _fill(self, recording: Recording, progress: Progress) -> None:
        """Store a whole recording in this empty file, with one wait for the disk."""
        self.units = tuple(recording.units)
        self._positions = {name: position for position, name in enumerate(self.units)}
        with self._writing(*recording.log):
            self._database.executemany("INSERT INTO units VALUES (?, ?)", enumerate(self.units))
            self.save(state_of(recording), self.rows_for(recording.stimuli))
            for position, trial in enumerate(recording.trials):
                progress(position / len(recording.trials), "Writing the trials")
                self.append(trial, announced=True)

    def find(self, key: TrialKey) -> tuple[Trial, bool] | None:
        """The trial stored under a key, and whether its observed span was assumed."""
        query = f"SELECT observed_assumed, {TRIAL_COLUMNS}, details FROM trials WHERE run = ? AND id = ?"
        with readable(self.path):
            row = self._database.execute(query, key).fetchone()
            return row and (self._trial(row[1:]), bool(row[0]))

    def announce(
        self,
        play: Play,
        random: bool,
        conditions: Mapping[str, str] | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> Played:
        """Store that a stimulus was played, before its trial has closed."""
        entry = self._entry("played", "", play.stimulus, random)
        played = Played(play.stimulus, entry.time, random, Conditions.of(conditions), play.onset_s)
        times = {name: getattr(play, name) for name in PLAY_DETAILS if getattr(play, name) not in (None, -np.inf)}
        with self._writing(entry):
            self._put(state or {})
            row = (*play.key, *played[:3], _details(conditions=conditions or None, **times))
            self._database.execute("INSERT INTO played VALUES (?, ?, ?, ?, ?, NULL, ?, 0)", row)
        return played

    def announcement(self, key: TrialKey) -> Played | None:
        with readable(self.path):
            query = "SELECT stimulus, time, random, details FROM played WHERE run = ? AND id = ?"
            if not (row := self._database.execute(query, key).fetchone()):
                return None
            details = json.loads(row[3] or "{}")
            conditions = Conditions.of(details.get("conditions"))
            return Played(row[0], row[1], bool(row[2]), conditions, details.get("onset_s"))

    def last_id(self, run: str) -> int | None:
        """That of a run's latest play or, if it announces none, of its latest trial."""
        with readable(self.path):
            queries = (
                f"SELECT id FROM {table} WHERE run = ? ORDER BY time DESC LIMIT 1" for table in ("played", "trials")
            )
            return next(
                (number for query in queries for (number,) in self._database.execute(query, [run]).fetchall()), None
            )

    def runs(self) -> set[str]:
        """Those that have announced a play."""
        with readable(self.path):
            return {run for (run,) in self._database.execute("SELECT DISTINCT run FROM played")}

    def unclosed(self) -> dict[TrialKey, str]:
        """The stimuli announced that have neither a trial nor a reason why not."""
        query = "SELECT run, id, played.stimulus FROM played LEFT JOIN trials USING (run, id) "
        with readable(self.path):
            rows = self._database.execute(query + "WHERE position IS NULL AND lost IS NULL ORDER BY played.time")
            return {TrialKey(run, number): stimulus for run, number, stimulus in rows}

    def lose(self, key: TrialKey | None, stimulus: str, problem: str) -> None:
        """Store why a stimulus that was played gave no trial."""
        with self._writing(self._entry("lost", problem, stimulus)):
            if key:
                self.mark(key, problem)

    def mark(self, key: TrialKey, reason: str | None, *, held: bool = False) -> None:
        """Store why a play has no trial under its key. One that is `held` back may yet get one."""
        with self._writing():
            self._database.execute(
                "UPDATE played SET lost = ?, held = ? WHERE run = ? AND id = ?", (reason, held, *key)
            )

    def keep_edge(self, edge_s: float, trial: Trial | None) -> None:
        """Store an edge that no play has, with the spikes around it, so that it can be paired later."""
        row: tuple[Any, ...] = (None,) * 6
        if trial and trial.spikes and trial.observed_s:
            recorded = np.ones(len(trial.units), bool) if trial.recorded is None else trial.recorded
            units = json.dumps(list(compress(trial.units, recorded)))
            unit = (recorded.cumsum() - 1)[trial.spikes.unit].astype("<u2")
            row = (
                trial.onset_s,
                *trial.observed_s,
                units,
                trial.spikes.times_s.astype("<f8").tobytes(),
                unit.tobytes(),
            )
        with self._writing():
            self._database.execute("REPLACE INTO edges VALUES (?, ?, ?, ?, ?, ?, ?)", (edge_s, *row))

    def lost_count(self) -> int:
        with readable(self.path):
            return self._database.execute("SELECT count(*) FROM log WHERE kind = 'lost'").fetchone()[0]

    def highest_id(self, run: str | None = None) -> int:
        """The highest id used in one run, or in any; 0 if none."""
        where, values = ("", []) if run is None else ("WHERE run = ?", [run])
        with readable(self.path):
            queries = (f"SELECT max(id) FROM {table} {where}" for table in ("trials", "played"))
            return max(self._database.execute(query, values).fetchone()[0] or 0 for query in queries)

    def _entry(self, kind: LogKind, text: str, stimulus: str = "", random: bool = False) -> LogEntry:
        return LogEntry(time.time(), self.trial_count, kind, text, stimulus, bool(random))

    def _length(self, table: str) -> int:
        return self._database.execute(f"SELECT coalesce(max(position) + 1, 0) FROM {table}").fetchone()[0]

    def _put(self, state: Mapping[str, Any]) -> None:
        for name, value in state.items():
            self._database.execute("REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value, default=sorted)))

    @contextmanager
    def _writing(self, *entries: LogEntry) -> Iterator[None]:
        if self._database.in_transaction:  # a part of a larger write
            yield
            return
        with self._lock:
            self._follow_name()
            jotted = self._unsaved[:]
            lines = [(position, *entry) for position, entry in enumerate([*jotted, *entries], self.log_length)]
            try:
                with self._database:
                    self._database.execute("BEGIN IMMEDIATE")
                    yield
                    self._put({} if self._marked else {"writing": self._mark})
                    self._database.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?)", lines)
            except sqlite3.OperationalError as error:
                raise cannot_store(self.path, error) from error
            self.log_length += len(lines)
            del self._unsaved[: len(jotted)]
            # The file itself says that it is open before it can lack anything, so that a copy of it alone knows.
            self._marked = self._marked or checkpoint(self._database)
            self._checkpoints.soon()
            with suppress(CannotStore):  # the next write or flush says so
                self._follow_name()

    def _follow_name(self) -> None:
        """If the file is no longer under its name, carry on in a whole copy. The open one can still be read."""
        if (now := identity(self._real)) == self._identity:
            return
        old, database, release, kept = self._real, self._database, self._release, self._identity
        try:
            create(new := free_name(old), database)
            self._open(new)
        except InputError as error:
            raise CannotStore(f"{old} has been moved or deleted, and no new file can be made. {error}") from error
        with release, suppress(sqlite3.Error):  # wherever the old file is now, it says where the rest is
            database.execute("REPLACE INTO state VALUES ('continued_in', ?)", [json.dumps(str(new))])
            database.execute("DELETE FROM state WHERE name = 'writing'")
            checkpoint(database)
        if now[0] != kept[0] and now[1] == kept[1]:  # or its log would be taken for that of another file
            for kind in ("wal", "shm"):
                with suppress(OSError):
                    side_file(old, kind).unlink()
        self.jot("warning", f"{old} was moved, replaced or deleted. The run goes on in {new}, which has every trial.")


_APPEND = (
    f"INSERT INTO trials (position, run, id, time, observed_assumed, {TRIAL_COLUMNS}, details) VALUES (?{', ?' * 16})"
)
PLAY_DETAILS = ("at_s", "timing", "onset_s", "chosen_s", "reach_s")


def _details(**values: Any) -> str | None:
    given = {name: value for name, value in values.items() if value is not None}
    return json.dumps(given) if given else None


def state_of(recording: Recording) -> dict[str, Any]:
    """What `Journal.save` must be given of a recording, besides its stimuli."""
    labels = {label: dict(texts) for label, texts in recording.unit_labels.items()}
    names = ("name", "simulated", "remarks", "excluded_trials", "excluded_units")
    state = {"settings": dict(recording.settings), "unit_labels": labels, "tests": plans_to_json(recording.tests)}
    return state | {name: getattr(recording, name) for name in names}


def write_recording(recording: Recording, path: Path | str, progress: Progress = no_progress) -> None:
    """Write a new experiment file, whole or not at all.

    Parameters
    ----------
    recording : Recording
        Each trial is stored with all the spikes that it carries.
    path : path
        It must not exist.
    progress : callable, optional
        Takes the share done and a text.
    """
    if Path(path).exists():
        raise InputError(f"{path} exists already. Give a new name.")
    trials = recording.trials
    if len(trials) > 1 and trials[0].spikes and trials[0].spikes is trials[1].spikes:
        raise InputError("These trials share the spikes of the whole recording. Cut each down with `Trial.cropped`.")
    with atomic(path) as draft, Journal(draft) as journal:
        journal._fill(recording, progress)
