"""The File menu's exports. They run in other processes, so a live run goes on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...acquisition.errors import InputError
from ...acquisition.files.names import file_name
from ...acquisition.files.saving import atomic
from ..live import messages as m
from ..ui import Job, ask_empty_folder, ask_save, tell

if TYPE_CHECKING:
    from .main import MainWindow

_WORK = "isoresponse.app.window.export_jobs"


class Exports:
    """Each asks where to write, and shows its progress in the status bar."""

    def __init__(self, window: MainWindow) -> None:
        self._window, self._session = window, window.session

    def report(self) -> None:
        from ...analysis.protocols import Comparison
        from ..plugin.panel import report_sections

        if folder := self._new_folder("report"):
            session = self._session
            parts = {
                "sections": report_sections(session),
                "comparison": session.get(Comparison),
                "sets": session.cells.sets,
            }
            job = self._run("Writing the report", "isoresponse.app.report:write_report", folder, **parts)
            job.done.connect(lambda: setattr(self._window.experiments, "reported", parts["sections"]))

    def distances(self) -> None:
        """Those of the selected group, or of all cells if only one is selected."""
        units = self._session.cells.units
        if path := ask_save(self._window, "Export the distances", f"{self._name()} distances.h5"):
            function = "isoresponse.app.report:write_rdms"
            self._run("Writing the distances", function, path, units=units if len(units) > 1 else None)

    def scores(self) -> None:
        if path := ask_save(self._window, "Export the scores", f"{self._name()} cells.csv"):
            self._run("Scoring the cells", f"{_WORK}:write_scores", path)

    def tables(self) -> None:
        if folder := self._new_folder("tables"):
            self._run("Writing the tables", f"{_WORK}:write_tables", folder)

    def nwb(self) -> None:
        if path := ask_save(self._window, "Export the trials", f"{self._name()}.nwb"):
            self._run("Writing NWB", f"{_WORK}:write_nwb", path)

    def picture(self) -> None:
        picture = self._window.grab()
        if path := ask_save(self._window, "Export a picture of the window", f"{self._name()}.png"):
            with atomic(path) as draft:
                if not picture.save(str(draft), "PNG"):
                    raise InputError(f"Cannot write {path}. Choose another place.")
            tell(f"Saved {path}.")

    def _name(self) -> str:
        status = self._session.get(m.Status)
        return file_name(status.name if status else "isoresponse")

    def _new_folder(self, what: str) -> Path | None:
        return ask_empty_folder(self._window, f"Choose a folder for the {what}", f"{self._name()} {what}")

    def _run(self, title: str, function: str, path: Path, **options: Any) -> Job:
        job = self._session.compute(title, function, path, done=lambda made: tell(f"Saved {made or path}."), **options)
        self._window.status_bar.follow(job)
        return job
