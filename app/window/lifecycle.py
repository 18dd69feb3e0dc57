"""Opening and closing experiments, with the questions that this may need."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, QTimer, pyqtSignal
from PyQt6.QtWidgets import QWidget

from ...acquisition.errors import InputError
from ..live import messages as m
from ..plugin import ReportSection
from ..ui import Cells, Session, ask_folder, ask_open, report, tell
from ..wording import listed
from .dialogs import ask, run_dialog
from .keeping import Work
from .preferences import Preferences

_CLEARLY_BETTER = 0.15


def path_of(start: m.Start) -> Path | None:
    """The file or folder that a start opens."""
    return start.path if isinstance(start, m.StartOpened | m.StartReplay) else start.file


class Experiments(QObject):
    """Starts and ends the session's loop, and keeps a cell selected."""

    failed = pyqtSignal(str)
    """Why the last experiment ended or never opened. Empty when another starts."""
    opened = pyqtSignal()
    saved = pyqtSignal()

    def __init__(self, window: QWidget, session: Session, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._session, self.preferences = window, session, preferences
        self.work = Work(window, session)
        self.reported: list[ReportSection] = []
        """The plugins' sections that are in a report already."""
        self._loading = False
        self._carried_over: tuple[str, ...] = ()
        session.changed.connect(self._follow)

    def demo(self) -> None:
        self.start(m.StartDemo())

    def ask_file(self) -> None:
        if path := ask_open(self._window, "Open a recording or an experiment file"):
            self.open(path)

    def ask_folder(self) -> None:
        if path := ask_folder(self._window, "Open a recording's folder"):
            self.open(path)

    def open(self, path: Path, choices: Mapping[str, Any] | None = None) -> None:
        """Open a recording or an experiment file, by default with the choices that imported it last time."""
        if not path.exists():
            tell(f"{path} does not exist. Was it moved, or is its drive not connected?", "bad")
            return
        path = path.resolve()
        if choices is None and (saved := Path(self.preferences.saved.get(str(path), ""))).is_file():
            detail = "It has your exclusions, notes, settings and features, and the trials as they were then."
            answer = ask(
                self._window, f"You saved work on {path.name} in {saved}.", detail, "Open my work", "Start afresh"
            )
            if answer is None:
                return
            path = saved if answer == "Open my work" else path
        self.start(m.StartOpened(path, self.preferences.recent.get(str(path), {}) if choices is None else choices))

    def ask_import(self) -> None:
        if path := ask_open(self._window, "Import a recording"):
            self.choose_import(path)

    def choose_import(self, path: Path | None = None) -> None:
        """Ask how to import a file, by default the open one, and open it so."""
        from .importing import ImportDialog

        loop = self._session.loop
        if path := path or (loop and path_of(loop.start)):
            dialog = ImportDialog(path, self._window)
            if run_dialog(dialog):
                self.open(path, dialog.choices())

    def connect_rig(self) -> None:
        from .rig import SetupDialog

        dialog = SetupDialog(self._window)
        if run_dialog(dialog):
            self.start(dialog.start())

    def replay(self) -> None:
        """Play the open recording again from nothing, in the order that guidance chooses."""
        loop, status = self._session.loop, self._session.status
        if loop and status and isinstance(loop.start, m.StartOpened | m.StartReplay):
            cells = self._session.cells
            excluded = status.excluded_trials, status.excluded_units
            if isinstance(loop.start, m.StartReplay):  # its own trials are in another order than the recording's
                excluded = loop.start.excluded
            features = catalogue.stimuli.features if (catalogue := self._session.get(m.Catalogue)) else None
            path, choices = loop.start.path, loop.start.choices
            self.start(m.StartReplay(path, choices, dict(status.settings), excluded=excluded, features=features))
            self._carried_over = cells.units if self._loading else ()

    def start(self, start: m.Start) -> None:
        """Start a loop in place of the present one, unless the user wants to keep that."""
        if self.close():
            self.failed.emit("")
            self._loading, self._carried_over = True, ()
            self._session.open(start)

    def close(self) -> bool:
        """Close the experiment, first asking if that would stop a rig or lose work. False if the user thinks again."""
        status, answer = self._session.status, ""
        if status and status.mode == "rig":
            question = f"The rig is being served, and its {status.trials} trials are safe in {status.file}."
            detail = "If you leave the loop running, the rig carries on, and you can join it again from the start page."
            answer = ask(self._window, question, detail, "Leave it running", "Stop the loop")
        elif unsaved := self.work.unsaved():
            detail = "Saving keeps them with the trials in an experiment file. The recording itself is never changed."
            answer = ask(self._window, f"Your {unsaved} are not saved.", detail, "Save", "Discard them")
            answer = None if answer == "Save" and not self.save() else answer
        if answer is None or not self._may_lose_sections():
            return False
        # The next loop may want this one's port and file, and the start page must not list it as running.
        self._session.close(keep_running=answer == "Leave it running", wait=answer == "Stop the loop")
        return True

    def save(self) -> bool:
        """Save the work on an experiment that has no file, and offer it when its recording is next opened."""
        try:
            if not self.work.save() or not self.work.file:
                return False
        except InputError as error:
            report(error)
            return False
        if (loop := self._session.loop) and isinstance(loop.start, m.StartOpened):
            self.preferences.saved[str(loop.start.path.resolve())] = str(self.work.file.resolve())
        self.preferences.remember(self.work.file, {})
        self.saved.emit()
        return True

    def _may_lose_sections(self) -> bool:
        if not self._session.status:
            return True
        from ..plugin.panel import report_sections

        titles = [f"“{section.title}”" for section in report_sections(self._session) if section not in self.reported]
        detail = "File > Export > Report writes it."
        return not titles or bool(ask(self._window, f"No report has {listed(titles)} yet.", detail, "Discard"))

    def _follow(self, kind: type) -> None:
        session = self._session
        if kind is m.Ended and (ended := session.get(m.Ended)):
            self._end(ended)
        elif kind is m.Status and (status := session.status):
            if self._loading:
                self._loading = False
                self.work.begin()
                self._remember()
                self.opened.emit()
            if status.units and session.get(Cells) is None:
                liveliest = max(status.units, key=lambda unit: status.last_counts.get(unit, 0))
                session.select_cells(self._carried_over or [liveliest])
                session.cells_chosen = bool(self._carried_over)
        elif kind is m.Scores and not session.cells_chosen:
            self._select_best()

    def _select_best(self) -> None:
        """In a run, only a clearly better cell takes over, and none once guidance aims at particular cells."""
        from ..charts.cell.overview import strength

        session, status, scores = self._session, self._session.status, self._session.get(m.Scores)
        if not status or not scores or status.guidance.units:
            return
        best = max(
            (cell for cell in scores.cells if cell.unit not in status.excluded_units), key=strength, default=None
        )
        kind, score = strength(session.scores(session.cells.units[0]) if session.cells.units else None)
        if best and strength(best) > (kind, score + _CLEARLY_BETTER * (status.mode != "opened")):
            session.select_cells([best.unit])
            session.cells_chosen = False

    def _remember(self) -> None:
        if (loop := self._session.loop) and (path := path_of(loop.start)):
            self.preferences.remember(path, dict(getattr(loop.start, "choices", {})))

    def _end(self, ended: m.Ended) -> None:
        path = self._session.loop and path_of(self._session.loop.start)
        self.failed.emit(ended.problem)
        self._session.close()
        if ended.details:
            tell(ended.problem, "bad", ended.details)
        if ended.needs_choices and path:
            self.failed.emit("")
            QTimer.singleShot(0, lambda: self.choose_import(path))
