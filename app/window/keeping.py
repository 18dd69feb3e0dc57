"""Saving the work done on a recording that has no experiment file of its own."""

from pathlib import Path

from PyQt6.QtWidgets import QWidget

from ...acquisition.errors import InputError
from ...acquisition.files.names import file_name
from ..live import messages as m
from ..ui import JobBar, Session, ask_save, tell
from ..wording import listed
from .dialogs import Sheet, run_dialog

_SAVE = "isoresponse.app.window.export_jobs:save_work"


class Work:
    """Knows what has changed since the experiment was opened or last saved."""

    def __init__(self, window: QWidget, session: Session) -> None:
        self._window, self._session = window, session
        self.file: Path | None = None
        """Where it was last saved."""
        self._kept: dict[str, object] = {}

    def begin(self) -> None:
        """Take the experiment that has just opened as the starting point."""
        self.file, self._kept = None, self._state()

    def unsaved(self) -> str:
        """What closing would lose, as in "exclusions and notes"; or nothing."""
        status = self._session.status
        if not status or status.file or status.mode != "opened":
            return ""
        return listed([name for name, value in self._state().items() if value != self._kept.get(name)])

    def save(self) -> bool:
        """Write an experiment file, asking where the first time, and wait for it. False if none was written."""
        status = self._session.need(m.Status)
        path = self.file or ask_save(self._window, "Save as an experiment file", f"{file_name(status.name)}.isor")
        if not path:
            return False
        if path.exists() and (path != self.file or path.with_name(f"{path.name}-wal").exists()):
            self.file = None
            raise InputError(
                f"{path.name} may hold trials that exist nowhere else, so it is kept. Save under a new name."
            )
        state, bar = self._state(), JobBar(cancellable=False)
        sheet = Sheet(self._window, "Saving", bar, reject="Cancel")
        job = bar.follow(self._session.compute("Saving", _SAVE, path, done=lambda _: sheet.accept()))
        job.shows_errors = False
        job.failed.connect(sheet.reject)
        if not run_dialog(sheet) or job.active:
            job.cancel()
            return False
        self.file, self._kept = path, state
        tell(f"Saved {path}.")
        return True

    def _state(self) -> dict[str, object]:
        status = self._session.need(m.Status)
        opened_at = self._session.loop_started
        return {
            "exclusions": (status.excluded_trials, status.excluded_units),
            "notes": sum(entry.kind == "note" and entry.time >= opened_at for entry in self._session.log),
            "tests": status.tests,
            "analysis settings": dict(status.settings),
            "features or stimuli": status.stimuli_version,
        }
