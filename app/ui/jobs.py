"""Work that runs away from the window, with progress, and can be cancelled."""

import threading
import time
from collections.abc import Callable
from typing import Any

from PyQt6.QtCore import QObject, Qt, pyqtSignal
from PyQt6.QtWidgets import QHBoxLayout, QProgressBar, QSizePolicy, QWidget

from ...acquisition.progress import Cancelled
from .notices import Notice, explain, tell
from .widgets import Label, button

_PROGRESS_EVERY_S = 0.05
running: set["Job"] = set()


class Job(QObject):
    """A piece of work under way. Its signals arrive in the window's thread, and none but `ended` after `cancel`."""

    progressed = pyqtSignal(float, str)
    done = pyqtSignal(object)
    failed = pyqtSignal(str)
    ended = pyqtSignal()

    def __init__(self, title: str, done: Callable[[Any], object] | None = None) -> None:
        super().__init__()
        self.title = title
        self.stop: Callable[[], object] = lambda: None
        """Tells whatever does the work to give up."""
        self.shows_errors = False
        """Set by whoever shows this job's bad input in place of the window's banner."""
        if done:
            self.done.connect(done)
        running.add(self)

    @property
    def active(self) -> bool:
        return self in running

    def cancel(self) -> None:
        """Stop the work and drop its result."""
        if self._end():
            self.stop()

    def advance(self, share: float, text: str) -> None:
        if self.active:
            self.progressed.emit(share, text)

    def succeed(self, result: object) -> None:
        if self._end():
            self.done.emit(result)

    def fail(self, notice: Notice) -> None:
        if self._end():
            self.failed.emit(notice.text)
            if notice.details or not self.shows_errors:
                tell(notice.text, notice.tone, notice.details)

    def _end(self) -> bool:
        if not self.active:
            return False
        running.discard(self)
        self.ended.emit()
        return True


class _Worker(QObject):
    """Runs a job's function in a thread, and carries word of it back."""

    call = pyqtSignal(object)

    def __init__(self, job: Job, work: Callable[[Callable[[float, str], None]], object]) -> None:
        super().__init__()
        self._job, self._work, self._told = job, work, 0.0
        self._cancelled = threading.Event()
        job.stop = self._cancelled.set
        self.call.connect(self._call, Qt.ConnectionType.QueuedConnection)  # pyright: ignore[reportCallIssue]
        self.runner = threading.Thread(target=self._run, name=f"job: {job.title}", daemon=True)
        _workers.add(self)
        self.runner.start()

    def _call(self, function: Callable[[], None]) -> None:
        function()

    def _progress(self, share: float, text: str) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if time.monotonic() - self._told > _PROGRESS_EVERY_S:
            self._told = time.monotonic()
            self.call.emit(lambda: self._job.advance(share, text))

    def _run(self) -> None:
        try:
            result = self._work(self._progress)
            self.call.emit(lambda: self._job.succeed(result))
        except Cancelled:
            self.call.emit(self._job.cancel)
        except Exception as error:
            notice = explain(error)
            self.call.emit(lambda: self._job.fail(notice))
        self.call.emit(self._retire)

    def _retire(self) -> None:
        self.runner.join()
        _workers.discard(self)


_workers: set[_Worker] = set()


def run_job(
    title: str, function: Callable[..., Any], *args: Any, done: Callable[[Any], object] | None = None, **keywords: Any
) -> Job:
    """Run `function(*args, **keywords)` in a thread. Errors are shown to the user.

    Parameters
    ----------
    title : str
        Shown while it runs.
    function : callable
        It must not touch widgets. If it has a `progress` parameter, it is given a `Progress`, through which it
        is also cancelled.
    *args, **keywords
        The function's own arguments, handed on as they are.
    done : callable, optional
        Is given the result, in the window's thread.

    Returns
    -------
    Job
        To follow or cancel the work.
    """
    from inspect import signature

    job, reports = Job(title, done), "progress" in signature(function).parameters
    _Worker(job, lambda progress: function(*args, **keywords, **({"progress": progress} if reports else {})))
    return job


def cancel_jobs(wait_s: float = 5.0) -> None:
    """Cancel every job, and give their threads a moment to end."""
    for job in list(running):
        job.cancel()
    deadline = time.monotonic() + wait_s
    for worker in list(_workers):
        worker.runner.join(max(0.0, deadline - time.monotonic()))


class JobBar(QWidget):
    """The progress of one job at a time with a Cancel button, then its error if it fails. Otherwise hidden."""

    def __init__(self, cancellable: bool = True) -> None:
        super().__init__()
        self.job: Job | None = None
        self.label = Label(wrap=True)
        self._bar = QProgressBar()
        self._bar.setTextVisible(False)
        self._bar.setFixedWidth(120)
        self._button = button("Cancel", self.cancel)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.label, 1)
        layout.addWidget(self._bar)
        layout.addWidget(self._button)
        self._button.setVisible(cancellable)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.hide()

    def follow(self, job: Job) -> Job:
        """Show this job, cancelling the one before."""
        self.cancel()
        self.job, job.shows_errors = job, True
        job.progressed.connect(self._advance)
        job.ended.connect(self.hide)
        job.failed.connect(self.show_error)
        self._button.setText("Cancel")
        self._advance(0.0, "")
        self._bar.show()
        self.setVisible(job.active)
        return job

    def cancel(self) -> None:
        """Cancel the job on show, or dismiss its error."""
        if self.job:
            self.job.cancel()
        self.hide()

    def drop_error(self) -> None:
        """Dismiss an error, whose cause may be gone, but leave a job that is under way."""
        if not (self.job and self.job.active):
            self.hide()

    def show_error(self, text: str) -> None:
        self.label.say(text, "bad")
        self._button.setText("Dismiss")
        self._bar.hide()
        self.show()

    def _advance(self, share: float, text: str) -> None:
        self.label.say(text or (f"{self.job.title}…" if self.job else ""), "muted")
        self._bar.setRange(0, 1000)
        self._bar.setValue(round(share * 1000))
