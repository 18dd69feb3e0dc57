"""Writing an experiment file. Whatever a method stores is on disk when it returns, or it raises and stores nothing."""

import json
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.saving import atomic
from ..progress import Progress, no_progress
from ..recording import Recording
from ..sources.base import TrialKey
from ..stimuli import Stimuli
from ..trials import Spikes, Trial
from .lock import WriterLock
from .log import LogEntry, LogKind
from .reading import TRIAL_COLUMNS, JournalReader
from .schema import MOST_UNITS, SCHEMA, CannotStore, connect, readable
from .stimulus_rows import Fingerprint, StimulusRows, read_fingerprints

CHECKPOINT_S = 2.0


class Played(NamedTuple):
    """A stimulus that the rig said it played."""

    stimulus: str
    time: float
    random: bool


class Journal(JournalReader):
    """The one writer of an experiment file, which is made if it does not exist. Use it from one thread at a time."""

    def __init__(self, path: Path | str) -> None:
        path = Path(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a name for the experiment file, such as {path / 'day1.isor'}.")
        if fresh := not path.exists() or not path.stat().st_size:
            with suppress(OSError):  # taking the lock explains it
                path.parent.mkdir(parents=True, exist_ok=True)
        else:
            connect(path).close()
        with ExitStack() as undo:
            undo.callback(WriterLock(path).release)
            if fresh and not (path.exists() and path.stat().st_size):
                _create(path.resolve())
            super().__init__(path)
            undo.callback(self._database.close)
            with readable(path):
                for pragma in ("synchronous = FULL", "fullfsync = ON", "wal_autocheckpoint = 16384"):
                    self._database.execute(f"PRAGMA {pragma}")
                self.units = self._units()
                self.trial_count, self.log_length = self._length("trials"), self._length("log")
            self._positions = {name: position for position, name in enumerate(self.units)}
            self._last_order: tuple[tuple[str, ...], np.ndarray] | None = None
            self._unsaved: list[LogEntry] = []
            self._stored_stimuli = super().stimuli()
            self._closing = threading.Event()
            checkpoints = threading.Thread(target=self._checkpoint, args=(connect(path),), daemon=True)
            checkpoints.start()
            undo.callback(checkpoints.join)
            self._release = undo.pop_all()

    def close(self) -> None:
        if not self._closing.is_set():
            with self._release, suppress(CannotStore):
                self._closing.set()
                self.flush()

    def stimuli(self, start: int = 0) -> Stimuli:
        return super().stimuli(start) if start else self._stored_stimuli

    def fingerprints(self) -> dict[str, Fingerprint]:
        """The hashes of the stimulus files, by stimulus."""
        with readable(self.path):
            return read_fingerprints(self._database)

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

    def jot(self, kind: LogKind, text: str = "", stimulus: str = "", random: bool = False) -> None:
        """Add a line to the log, from any thread and with no wait. It goes to disk with the next write or `flush`."""
        self._unsaved.append(self._entry(kind, text, stimulus, random))

    def flush(self, older_than_s: float = -np.inf) -> None:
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
    ) -> Trial:
        """Store a trial, with all the spikes that it carries, and return it as it would be read back.

        `observed_assumed` marks a span that the rig did not state. An `announced` trial is in the log already.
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
        )
        with self._writing(*([] if announced else [entry])):
            self._put(state or {})
            if new:
                self._database.executemany("INSERT INTO units VALUES (?, ?)", new)
            self._database.execute(_APPEND, row)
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
        query = f"SELECT observed_assumed, {TRIAL_COLUMNS} FROM trials WHERE run = ? AND id = ?"
        with readable(self.path):
            row = self._database.execute(query, key).fetchone()
            return row and (self._trial(row[1:]), bool(row[0]))

    def announce(self, key: TrialKey, stimulus: str, random: bool, state: Mapping[str, Any] | None = None) -> Played:
        """Store that a stimulus was played, before its trial has closed."""
        entry = self._entry("played", "", stimulus, random)
        played = Played(stimulus, entry.time, random)
        with self._writing(entry):
            self._put(state or {})
            self._database.execute("INSERT INTO played VALUES (?, ?, ?, ?, ?, NULL)", (*key, *played))
        return played

    def announcement(self, key: TrialKey) -> Played | None:
        with readable(self.path):
            query = "SELECT stimulus, time, random FROM played WHERE run = ? AND id = ?"
            row = self._database.execute(query, key).fetchone()
            return row and Played(row[0], row[1], bool(row[2]))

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
                self._database.execute("UPDATE played SET lost = ? WHERE run = ? AND id = ?", (problem, *key))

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
        jotted = self._unsaved[:]
        lines = [(position, *entry) for position, entry in enumerate([*jotted, *entries], self.log_length)]
        try:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                yield
                self._database.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?)", lines)
        except sqlite3.OperationalError as error:
            raise _cannot_store(self.path, error) from error
        self.log_length += len(lines)
        del self._unsaved[: len(jotted)]

    def _checkpoint(self, database: sqlite3.Connection) -> None:
        """Fold SQLite's write-ahead log into the file from here, since a commit that did so would hold up a rig."""
        with closing(database):
            while not self._closing.wait(CHECKPOINT_S):
                with suppress(sqlite3.Error):  # the next write reports a failing disk
                    database.execute("PRAGMA wal_checkpoint(PASSIVE)")


_APPEND = f"INSERT INTO trials (position, run, id, time, observed_assumed, {TRIAL_COLUMNS}) VALUES (?{', ?' * 15})"


def state_of(recording: Recording) -> dict[str, Any]:
    """What `Journal.save` must be given of a recording, besides its stimuli."""
    labels = {label: dict(texts) for label, texts in recording.unit_labels.items()}
    names = ("name", "simulated", "remarks", "excluded_trials", "excluded_units")
    return {"settings": dict(recording.settings), "unit_labels": labels} | {n: getattr(recording, n) for n in names}


def write_recording(recording: Recording, path: Path | str, progress: Progress = no_progress) -> None:
    """Write a new experiment file, whole or not at all. Each trial is stored with all the spikes that it carries."""
    if Path(path).exists():
        raise InputError(f"{path} exists already. Give a new name.")
    trials = recording.trials
    if len(trials) > 1 and trials[0].spikes and trials[0].spikes is trials[1].spikes:
        raise InputError("These trials share the spikes of the whole recording. Cut each down with `Trial.cropped`.")
    with atomic(path) as draft, Journal(draft) as journal:
        journal._fill(recording, progress)


def _create(path: Path) -> None:
    """Put a whole, empty experiment file in place, so that a crash never leaves half of one."""
    if (orphan := path.with_name(f"{path.name}-wal")).exists() and orphan.stat().st_size:
        raise InputError(
            f"{orphan} holds the last trials of an earlier {path.name} that has been moved or deleted. "
            "Move it along with that file, or delete it too."
        )
    try:
        with atomic(path) as draft, closing(sqlite3.connect(draft)) as database:
            database.executescript(f"BEGIN; {SCHEMA} COMMIT; PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise _cannot_store(path, error) from error
    if sys.platform != "win32":
        with suppress(OSError), ExitStack() as stack:  # some network file systems cannot sync a folder
            stack.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
            os.fsync(folder)


def _cannot_store(path: Path, error: sqlite3.Error) -> CannotStore:
    return CannotStore(f"Cannot write to {path} ({error}). What was stored is safe. Free some space or check the disk.")
