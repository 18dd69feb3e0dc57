"""What all panels share: the latest word from the loop, and what the user has selected."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from PyQt6.QtCore import QObject, Qt, QTimer, pyqtSignal

from ..live import messages as m
from .jobs import Job
from .notices import Notice, tell
from .widgets import one_shot

if TYPE_CHECKING:
    from ...acquisition.journal.log import LogEntry
    from ...analysis.snapshot import CellScores, CellSnapshot, Raster
    from ...analysis.tuning.summary import CellTuning
    from ..live.client import LoopProcess

Value = TypeVar("Value")
_TONES: dict[str, Any] = {"info": "good", "warning": "warning", "error": "bad"}


class Empty(Exception):
    """Raised by `Panel.refresh` when there is nothing to show. The text says why, and what to do about it."""


@dataclass(frozen=True)
class Cells:
    """The selected cell or group, and into how many sets its stimuli are divided; with 0 the data decide."""

    units: tuple[str, ...] = ()
    sets: int = 0

    @property
    def name(self) -> str:
        return " + ".join(self.units) if len(self.units) <= 2 else f"{len(self.units)} cells"


@dataclass(frozen=True)
class Selection:
    """The selected stimuli, as ids, and the positions of the model's selected rows, which may be their segments."""

    stimuli: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()


class Session(QObject):
    """Holds the latest value of each kind: every `live.messages.Update`, `Cells` and `Selection`.

    Any other immutable value may be shared through `publish`. All are dropped when the experiment closes.
    """

    changed = pyqtSignal(object)
    """The kind of value that changed. `Status` and `Catalogue` also change when the experiment closes."""
    wanted = pyqtSignal(str)
    """The id of a panel that should come to the front."""
    _woken = pyqtSignal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.loop: LoopProcess | None = None
        self.loop_started = 0.0
        """When, as from `time.time`."""
        self.log: list[LogEntry] = []
        """Every entry so far. Watch `Logged`."""
        self.cells_chosen = False
        """Until the user selects a cell, the window keeps the best one selected."""
        self.method = ""
        """The name of the method whose snapshot is on show, or empty for the online model."""
        self._values: dict[type, Any] = {}
        self._online: m.Shown | None = None
        self._grown: m.Catalogue | None = None
        """A space's newest catalogue. It waits for its snapshot, so that the panels never lack one that fits."""
        self._scores: dict[str, CellScores] = {}
        self._jobs: dict[str, Job] = {}
        self._drawings: dict[Callable[[], None], None] = {}
        self._drawer = one_shot(self, self._draw_next)
        self._woken.connect(self._poll, Qt.ConnectionType.QueuedConnection)  # pyright: ignore[reportCallIssue]

    def get(self, kind: type[Value]) -> Value | None:
        """The latest value of a kind, if there is one."""
        return self._values.get(kind)

    def need(self, kind: type[Value], reason: str = "") -> Value:
        """The latest value of a kind; if there is none, raise `Empty`."""
        if kind not in self._values:
            raise Empty(reason or ("Loading…" if self.loop else "Open a recording, or start the demo."))
        return self._values[kind]

    def publish(self, value: object) -> None:
        """Share a value in place of the last of its kind."""
        self._values[type(value)] = value
        self.changed.emit(type(value))

    def forget(self, kind: type) -> None:
        """Drop the value of a kind."""
        if self._values.pop(kind, None) is not None:
            self.changed.emit(kind)

    @property
    def status(self) -> m.Status | None:
        return self.get(m.Status)

    @property
    def cells(self) -> Cells:
        return self.get(Cells) or Cells()

    @property
    def selection(self) -> Selection:
        return self.get(Selection) or Selection()

    def units(self) -> tuple[str, ...]:
        """Every cell; if there is none, raise `Empty`."""
        if not (units := self.need(m.Status).units):
            raise Empty("No cells yet. They appear with their first trial.")
        return units

    def selected_units(self) -> tuple[str, ...]:
        """Likewise the selected ones."""
        if not (self.units() and self.cells.units):
            raise Empty("Select a cell.")
        return self.cells.units

    def snapshot(self) -> CellSnapshot:
        """The snapshot of the selected cells, never of earlier ones; if there is none, raise `Empty`. Watch `Shown`."""
        self.selected_units()
        shown = self.need(m.Shown, f"Fitting {self.cells.name}…")
        if shown.snapshot is None:
            raise Empty(shown.problem)
        return shown.snapshot

    def raster(self) -> Raster:
        """The selected cells' single trials, which come before their snapshot. Watch `Responses` and `Shown`."""
        early = self.get(m.Responses)
        return early.raster if early else self.snapshot().raster

    def scores(self, unit: str) -> CellScores | None:
        """One cell's latest scores. Watch `Scores`."""
        return self._scores.get(unit)

    def tuning(self, unit: str) -> CellTuning | None:
        """What a scored cell does, if the `Catalogue` has the rows that this names. Watch `Tunings` too."""
        tunings, catalogue = self.get(m.Tunings), self.get(m.Catalogue)
        if not tunings or not catalogue or not self.scores(unit) or tunings.segment_s != catalogue.rows.segment_s:
            return None
        cell = tunings.cells.get(unit)
        return cell if cell and all(row < len(catalogue.rows) for row, _ in cell.best_rows + cell.worst_rows) else None

    def select_cells(self, units: Iterable[str], sets: int | None = None, ahead: tuple[str, ...] = ()) -> None:
        """Select a cell or a group everywhere.

        Parameters
        ----------
        units : iterable of str
        sets : int, optional
            How many sets, or 0 to let the data decide; by default as before.
        ahead : tuple of str
            Cells that are likely to be selected next, and are fitted in idle time.
        """
        self.cells_chosen = True
        cells = Cells(tuple(units), self.cells.sets if sets is None else sets)
        if cells != self.cells:
            self._online, self.method = None, ""
            self._values[Cells] = cells
            self._values.pop(m.Shown, None)
            self._values.pop(m.Responses, None)
            self.send(m.Select(cells.units, cells.sets, ahead))
            self.changed.emit(Cells)
            self.changed.emit(m.Shown)

    def expect_cell(self, unit: str) -> None:
        """Have a cell fitted in idle time, since the user is about to select it."""
        if self.cells.units != (unit,):
            self.send(m.Select(self.cells.units, self.cells.sets, (unit,)))

    def select_rows(self, rows: Iterable[int]) -> None:
        """Select rows of the model, and so their stimuli, everywhere."""
        if catalogue := self.get(m.Catalogue):
            rows = tuple(int(row) for row in rows if row < len(catalogue.rows))
            positions = dict.fromkeys(catalogue.rows.stimulus[list(rows)].tolist())
            self.publish(Selection(tuple(catalogue.stimuli.ids[position] for position in positions), rows))

    def select_stimuli(self, stimuli: Iterable[str]) -> None:
        """Select stimuli by id, with all their segments, everywhere."""
        if catalogue := self.get(m.Catalogue):
            known, owners = catalogue.stimuli.positions, catalogue.rows.stimulus
            spans = (
                owners.searchsorted((known[stimulus], known[stimulus] + 1)) for stimulus in stimuli if stimulus in known
            )
            self.select_rows(row for span in spans for row in range(*span))

    def show_method(self, name: str | None, snapshot: CellSnapshot | None = None) -> None:
        """Show another method's snapshot of the selected cells until they change; with None, the online model's."""
        if name and snapshot and set(snapshot.units) == set(self.cells.units):
            self.method = name
            self.publish(m.Shown(m.Select(self.cells.units, self.cells.sets), snapshot))
        elif self.method:
            self.method = ""
            self._show(self._online)

    def send(self, command: m.Command) -> None:
        """Send a command to the loop, if there is one."""
        if self.loop:
            self.loop.send(command)

    def compute(
        self,
        title: str,
        function: str | Callable[..., Any],
        *args: Any,
        done: Callable[[Any], object] | None = None,
        brief: bool = False,
        **keywords: Any,
    ) -> Job:
        """Run `function(experiment, *args, progress=..., **keywords)` in a worker, on a copy of the experiment.

        Parameters
        ----------
        title : str
            Shown while it runs.
        function : callable or str
            It must be importable without Qt. A string names it as "module:function".
        *args, **keywords
            The function's own arguments, handed on as they are.
        done : callable, optional
            Is given the result, in the window's thread.
        brief : bool
            As for `live.messages.RunJob`.

        Returns
        -------
        Job
            To follow or cancel the work.
        """
        job, command = Job(title, done), m.RunJob(function, args, keywords, brief)
        job.stop = lambda: self.send(m.CancelJob(command.id))
        self._jobs[command.id] = job
        if self.loop:
            self.loop.send(command)
        else:
            QTimer.singleShot(0, lambda: self.receive(m.JobFailed(command.id, "No experiment is open.")))
        return job

    def open(self, start: m.Start) -> None:
        """Close the present experiment, and start a loop."""
        from ..live.client import LoopProcess

        self.close()
        self.loop_started, self.cells_chosen = time.time(), False
        self.loop = LoopProcess(start, self._woken.emit)
        self.changed.emit(m.Status)

    def close(self, keep_running: bool = False, wait: bool = False) -> None:
        """Stop the loop, or with `keep_running` leave a rig's running, and forget everything about the experiment."""
        loop, self.loop = self.loop, None
        if loop:
            loop.close(keep_running=keep_running, wait=wait)
        for job in list(self._jobs.values()):
            job.cancel()
        kinds = dict.fromkeys((m.Status, m.Catalogue, *self._values))
        self._values, self._jobs, self._scores, self.log, self._online, self.method = {}, {}, {}, [], None, ""
        self._grown = None
        for kind in kinds:
            self.changed.emit(kind)

    def receive(self, update: m.Update) -> None:
        """Take in one update from the loop."""
        match update:
            case m.Notice():
                tell(update.text, _TONES[update.level], update.details)
            case m.JobProgress() | m.JobDone() | m.JobFailed():
                self._follow_job(update)
            case m.Shown():
                if (update.selection.units, update.selection.sets) == (self.cells.units, self.cells.sets):
                    if self._grown and (not update.snapshot or len(update.snapshot.rows) == len(self._grown.rows)):
                        self._take_catalogue(self._grown)
                    self._online = update
                    if not self.method:
                        self._show(update)
            case m.Catalogue() if update.stimuli.space and self._online and self._online.snapshot:
                self._grown = update
            case m.Catalogue():
                self._take_catalogue(update)
            case m.Responses():
                if update.units == self.cells.units and not self.get(m.Shown):
                    if self._grown:
                        self._take_catalogue(self._grown)
                    self.publish(update)
            case m.Tunings(more=True) if earlier := self.get(m.Tunings):
                self.publish(replace(update, cells={**earlier.cells, **update.cells}))
            case m.Scores():
                self._take_scores(update)
            case m.Status():
                before = self.status
                self.publish(update)
                if before and before.basis != update.basis:  # another method's snapshot is never refitted
                    self.show_method(None)
                if (scores := self.get(m.Scores)) and len(scores.after(update.trials).cells) < len(scores.cells):
                    self._take_scores(scores)
            case m.Logged():
                self.log += update.entries
                self.publish(update)
            case _:
                self.publish(update)

    def draw_soon(self, drawing: Callable[[], None]) -> None:
        """Queue a panel's drawing. They run one at a time, so that keys and clicks are served in between."""
        self._drawings[drawing] = None
        self._drawer.start(0)

    def _draw_next(self) -> None:
        if self._drawings:
            drawing = next(iter(self._drawings))
            del self._drawings[drawing]
            self._drawer.start(0)
            drawing()

    def _poll(self) -> None:
        loop = self.loop
        for update in loop.poll() if loop else ():
            if self.loop is loop:
                self.receive(update)

    def _show(self, shown: m.Shown | None) -> None:
        self._values.pop(m.Responses, None)
        if shown:
            self.publish(shown)
        else:
            self.forget(m.Shown)

    def _take_scores(self, scores: m.Scores) -> None:
        scores = scores.after(self.status.trials if self.status else 0)
        self._scores = {cell.unit: cell for cell in scores.cells}
        self.publish(scores)

    def _take_catalogue(self, catalogue: m.Catalogue) -> None:
        before, self._grown = self.get(m.Catalogue), None
        self.publish(catalogue)
        self.show_method(None)
        if before and before.rows.ids != catalogue.rows.ids[: len(before.rows)]:  # rows have moved: nothing fits them
            self._online, self.method = None, ""
            self._show(None)
            self.select_stimuli(self.selection.stimuli)

    def _follow_job(self, update: m.JobProgress | m.JobDone | m.JobFailed) -> None:
        if not (job := self._jobs.get(update.id)):
            return
        if isinstance(update, m.JobProgress):
            job.advance(update.share, update.text)
            return
        del self._jobs[update.id]
        if isinstance(update, m.JobDone):
            job.succeed(update.result)
        elif update.cancelled:
            job.cancel()
        else:
            job.fail(Notice(update.text, "bad", update.details))
