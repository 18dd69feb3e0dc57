"""Timestamped notes, among whatever else happened."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from PyQt6.QtGui import QResizeEvent

from ...charts import Colour
from ...live import messages as m
from ...ui import Choice, Column, Empty, Panel, Session, Table, Text, row
from .keys import add_note

if TYPE_CHECKING:
    from ....acquisition.journal.log import LogEntry

_VIEWS = {"events": "Events", "notes": "Notes", "all": "All"}
_TONES: dict[str, Colour] = {"lost": "warning", "warning": "warning", "note": "accent"}
MOST_SHOWN = 2000


class LogPanel(Panel):
    id = "log"
    title = "Log"
    help = "Notes and events, newest first. N writes a note from anywhere."
    watches = (m.Logged, m.Catalogue)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.note, self.view, self.table = (
            Text(hint="Type a note, then Enter"),
            Choice(_VIEWS),
            Table("log", sortable=False),
        )
        self.table.setWordWrap(True)
        self.table.setVerticalScrollMode(Table.ScrollMode.ScrollPerPixel)
        if bar := self.table.verticalScrollBar():
            bar.valueChanged.connect(self._wrap)
        self.note.returnPressed.connect(self._add)
        self.view.changed.connect(self._start_again)
        self._controls = row(self.note, self.view)
        self.add_controls(self._controls)
        self.add(self.table, 1)
        self._log, self._read = session.log, 0
        self._lines: list[tuple[int, LogEntry, str]] = []

    def refresh(self) -> None:
        self._controls.setEnabled(bool(self.session.status))
        self.session.need(m.Status)
        if self.session.log is not self._log:
            self._log, self._read, self._lines = self.session.log, 0, []
        new = [(at, self._log[at]) for at in range(self._read, len(self._log)) if self._wanted(self._log[at])]
        self._read = len(self._log)
        if new:
            stamped = [(at, entry, _clock(entry.time)) for at, entry in reversed(new[-MOST_SHOWN:])]
            self._lines = (stamped + self._lines)[:MOST_SHOWN]
            self._fill()
        if not self._lines:
            raise Empty("Nothing yet. Write a note above, or press N.")
        self.set_subject(f"newest {MOST_SHOWN:,}" if len(self._lines) == MOST_SHOWN else "")

    def _fill(self) -> None:
        keys, entries, times = zip(*self._lines, strict=True)
        texts = [": ".join(filter(None, (entry.stimulus, entry.text))) for entry in entries]
        columns = [
            Column("Time", times),
            Column("What", texts, colours=[_TONES.get(entry.kind) for entry in entries]),
            Column("Trials", [entry.trials for entry in entries], ",.0f", "How many had been stored by then."),
            Column("Kind", [entry.kind for entry in entries]),
        ]
        self.table.fill(columns, keys)
        self._wrap()

    def resizeEvent(self, a0: QResizeEvent | None) -> None:
        self._wrap()

    def _wrap(self) -> None:
        """Give the text the room that is left, and the lines in view as much height as their reasons need."""
        self.table.setColumnWidth(1, max(self.width() - self.table.columnWidth(0) - 32, 120))
        first = max(self.table.rowAt(0), 0)
        for line in range(first, min(first + 50, len(self._lines))):
            self.table.resizeRowToContents(line)

    def _wanted(self, entry: LogEntry) -> bool:
        view = self.view.get()
        return entry.kind == "note" or view == "all" or (view == "events" and entry.kind not in ("suggested", "played"))

    def _start_again(self) -> None:
        self._read, self._lines = 0, []
        self.redraw()

    def _add(self) -> None:
        add_note(self.session, self.note.get())
        self.note.clear()
        self.note.clearFocus()  # so that single keys steer the rig again


def _clock(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", then)
