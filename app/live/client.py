"""The window's handle on a live loop."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ...acquisition import InputError
from ...acquisition.journal.schema import connect
from ..faults import explain
from ..mapped_files import remove_abandoned
from . import messages as m
from .ipc.channel import CLOSED, Channel, dial
from .ipc.discovery import find_loop
from .ipc.process import GRACE_S, ChildProcess, Priority, start_worker
from .snapshot_cache import SnapshotCache
from .spare import PRIORITIES, end_spares, take_spare

STOP_S = 20.0

_LATEST_ONLY = (m.Status, m.Working, m.Upcoming, m.Shown, m.Scores, m.Scoring, m.Responses, m.Tests)
_MOST_RESTARTS = 3
_PRIORITY_BESIDE_RIG: dict[str, Priority] = {"snapshots": "low", "scores": "idle"}


class LoopProcess:
    """Starts or joins a loop, with one worker for snapshots and another for scores. No method waits for any of them.

    `wake`, if given, is called from any thread when `poll` has something new, so it should only post an event.
    """

    def __init__(self, start: m.Start, wake: Callable[[], None] | None = None) -> None:
        self.start = start
        self.status: m.Status | None = None
        """The latest, whether polled yet or not."""
        self._wake = wake
        self._lock = threading.RLock()
        self._updates: list[m.Update] = []
        self._origin: m.JournalLocation | None = None
        self._selection = m.Select(())
        self._snapshots = SnapshotCache()
        self._log_length = self._restarts = 0
        self._workers: dict[str, ChildProcess] = {}
        self._jobs: dict[str, ChildProcess | None] = {}
        self._over = False
        self._closer: threading.Thread | None = None
        self._hung_up = threading.Event()
        self._child: ChildProcess | None = None
        with self._lock:
            self._loop = self._connect(start)
            self._loop.start()
            for name in ("snapshots", "scores"):
                self._start_worker(name)
        end_spares()

    @property
    def pid(self) -> int | None:
        """The loop's process id, if this handle started it."""
        return self._child.process.pid if self._child else None

    def send(self, command: m.Command) -> None:
        """Queue a command. Any may be sent while the loop is still loading."""
        with self._lock:
            if self._over:
                if isinstance(command, m.RunJob):
                    self._post(m.JobFailed(command.id, "No experiment is open."))
            elif isinstance(command, m.Select):
                self._selection = command
                self._updates = [update for update in self._updates if not isinstance(update, m.Shown)]
                for child in self._workers.values():
                    child.channel.send(command, latest=True)
                if shown := self._snapshots.find(command, self.status):
                    self._post(shown)
            elif isinstance(command, m.RunJob):
                self._start_job(command)
            elif isinstance(command, m.CancelJob):
                self._end_job(m.JobFailed(command.id, "Cancelled.", cancelled=True))
            else:
                self._loop.send(command)

    def poll(self) -> list[m.Update]:
        """The updates since the last call, in order. Of those that replace each other, only the newest is kept."""
        with self._lock:
            updates, self._updates = self._updates, []
        return updates

    def close(self, *, keep_running: bool = False, wait: bool = False) -> None:
        """Stop the loop and all workers. With `keep_running`, a rig's loop carries on, and can be joined again.

        The stopping happens in a thread, which Python waits for at exit; `wait` waits for it now.
        """
        with self._lock:
            self._wake = None
            if not self._closer:
                rig = self.status.mode == "rig" if self.status else isinstance(self.start, m.StartRig)
                unseen = not self._child and not self.status  # nobody can have meant to stop a loop not yet shown
                self._shut_down(stop=not (unseen or (keep_running and rig)))
        if wait and self._closer:
            self._closer.join()

    def _connect(self, start: m.Start) -> Channel:
        """To the rig's loop that is running on the start's file, or else to a new loop."""
        rig = isinstance(start, m.StartRig)
        file = start.file if rig else start.path if isinstance(start, m.StartOpened) else None
        if file and (running := find_loop(file)):
            if rig:
                self._post(m.Notice(f"Joined the loop that was running on {file}. It keeps its settings.", "warning"))
            return dial(running.port, running.key, self._from_loop)
        spare = None if rig else take_spare("loop", self._from_loop)
        self._child = spare or ChildProcess(f"{__package__}.loop.main:main", self._from_loop, "loop", detached=rig)
        self._child.channel.send(start)
        return self._child.channel

    def _start_worker(self, name: str) -> None:
        beside_rig = isinstance(self.start, m.StartRig) or not self._child
        priority, deliver = (_PRIORITY_BESIDE_RIG if beside_rig else PRIORITIES)[name], partial(self._from_worker, name)
        spare = None if beside_rig else take_spare(name, deliver)
        self._workers[name] = worker = spare or start_worker(name, deliver, priority)
        worker.tell(self._selection, self._origin, self.status, self._log_length)

    def _start_job(self, job: m.RunJob) -> None:
        deliver = partial(self._from_job, job.id)
        child = None if job.brief else start_worker("jobs", deliver, "low", self._origin, self.status)
        self._jobs[job.id] = child
        try:
            (child or self._workers["snapshots"]).channel.send(job)
        except Exception as error:  # it cannot be pickled
            self._end_job(m.JobFailed(job.id, *explain(error)))

    def _end_job(self, outcome: m.JobDone | m.JobFailed) -> None:
        if outcome.id in self._jobs:
            self._post(outcome)
            if child := self._jobs.pop(outcome.id):
                child.channel.close()
                threading.Thread(target=child.end, args=(GRACE_S,), daemon=False).start()

    def _from_loop(self, message: Any) -> None:
        if message is CLOSED:
            self._hung_up.set()
        with self._lock:
            if self._over:
                return
            if message is CLOSED:
                kept = f" Its trials are safe in {self.status.file}." if self.status and self.status.file else ""
                details = self._child.last_words() if self._child else ""
                message = m.Ended(f"The loop ended unexpectedly.{kept}", details)
            if isinstance(message, m.JournalLocation | m.Status):
                waiting = [child for child in self._jobs.values() if child and not self.status]
                for child in (*self._workers.values(), *waiting):
                    child.channel.send(message, latest=True)
            if isinstance(message, m.JournalLocation):
                self._origin = message
                return
            if isinstance(message, m.Status):
                self.status = message
            if isinstance(message, m.Ended):
                self._shut_down(stop=True)
            self._post(message)

    def _from_worker(self, name: str, message: Any) -> None:
        with self._lock:
            if self._over:
                return
            if message is CLOSED:
                self._replace_worker(name)
            elif isinstance(message, m.Prepared):
                self._snapshots.keep(message)
                if message.shown.selection == self._selection:
                    self._post(message.shown)
            elif isinstance(message, m.JobProgress | m.JobDone | m.JobFailed):
                self._from_job(message.id, message)
            else:
                self._log_length += len(message.entries) if isinstance(message, m.Logged) else 0
                self._post(message)

    def _replace_worker(self, name: str) -> None:
        details = self._workers[name].last_words()
        self._workers[name].end()
        for job in [job for job, child in self._jobs.items() if not child and name == "snapshots"]:
            self._end_job(m.JobFailed(job, "The worker ended unexpectedly.", details))
        self._restarts += 1
        again = self._restarts <= _MOST_RESTARTS
        what, then = name, "is starting again" if again else "stays off"
        self._post(m.Notice(f"The worker for {what} ended and {then}. No trial is affected.", details=details))
        if again:
            self._start_worker(name)

    def _from_job(self, job: str, message: Any) -> None:
        with self._lock:
            if job not in self._jobs:
                return
            if message is CLOSED:
                details = child.last_words() if (child := self._jobs[job]) else ""
                message = m.JobFailed(job, "The job's process ended unexpectedly, perhaps for lack of memory.", details)
            elif isinstance(message, m.Notice):
                message = m.JobFailed(job, message.text, message.details)
            if isinstance(message, m.JobProgress):
                self._post(message)
            else:
                self._end_job(message)

    def _post(self, update: m.Update) -> None:
        was_empty = not self._updates
        if isinstance(update, _LATEST_ONLY):
            stale = [i for i, old in enumerate(self._updates) if type(old) is type(update)]
            if stale and isinstance(update, m.Status):  # it keeps its place, ahead of what rests on it
                self._updates[stale[0]] = update
                return
            if stale:
                del self._updates[stale[0]]
        self._updates.append(update)
        if was_empty and self._wake:
            self._wake()

    def _shut_down(self, *, stop: bool) -> None:
        self._over = True
        for job in list(self._jobs):
            self._end_job(m.JobFailed(job, "Cancelled.", cancelled=True))
        self._closer = threading.Thread(target=self._release, args=(stop,), daemon=False)
        self._closer.start()

    def _release(self, stop: bool) -> None:
        if stop:
            self._loop.send(m.Stop())
        for child in self._workers.values():
            child.end()
        if stop:
            self._hung_up.wait(STOP_S if self.status else GRACE_S)
        self._loop.close(wait_s=GRACE_S)
        if self._child and stop:
            self._child.end(GRACE_S)
        elif self._child:
            self._child.release()
        if stop and self.status and self.status.file:
            with suppress(InputError):  # the last to close a file removes SQLite's own, and a killed worker cannot
                connect(self.status.file).close()
        remove_abandoned()
