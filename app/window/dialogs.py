"""The window's small dialogs."""

from collections.abc import Iterable
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import QDialog, QDialogButtonBox, QMessageBox, QVBoxLayout, QWidget

from ..live import messages as m
from ..ui import Check, Choice, Column, Form, JobBar, Label, Number, Session, Table, Text, button, row

_MOUSE = {
    "Zoom a plot": "Wheel",
    "Pan a plot": "Drag, or Shift+drag",
    "Show all of a plot": "Double click",
    "Export a plot or a table": "Right click",
}


def run_dialog(dialog: QDialog) -> bool:
    """Show a dialog until the user answers. It can be read until control is back in the event loop."""
    try:
        return bool(dialog.exec())
    finally:
        dialog.deleteLater()


def ask(parent: QWidget, question: str, detail: str, *answers: str) -> str | None:
    """The answer that the user chose, or None for Cancel."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "isoresponse", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {box.addButton(answer, QMessageBox.ButtonRole.AcceptRole): answer for answer in answers}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    run_dialog(box)
    return next((answer for choice, answer in buttons.items() if choice is box.clickedButton()), None)


class Sheet(QDialog):
    """Widgets one above another, over a Close button or, with `accept`, that button and Cancel."""

    def __init__(self, parent: QWidget, title: str, *widgets: QWidget, accept: str = "", reject: str = "Close") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(340)
        buttons = QDialogButtonBox()
        buttons.addButton("Cancel" if accept else reject, QDialogButtonBox.ButtonRole.RejectRole)
        if accept and (primary := buttons.addButton(accept, QDialogButtonBox.ButtonRole.AcceptRole)):
            primary.setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        for widget in (*widgets, buttons):
            layout.addWidget(widget)


def show_shortcuts(parent: QWidget, actions: Iterable[QAction]) -> None:
    """List every key, and what the mouse does."""
    keys = {
        action.text().replace("&", "").rstrip("…"): action.shortcut().toString(
            action.shortcut().SequenceFormat.NativeText
        )
        for action in actions
        if not action.shortcut().isEmpty()
    }
    table = Table("shortcuts", sortable=False)
    table.fill([Column("To", [*keys, *_MOUSE]), Column("Press", [*keys.values(), *_MOUSE.values()])])
    sheet = Sheet(parent, "Keys and mouse", table)
    sheet.resize(480, 620)
    run_dialog(sheet)


class SettingsDialog(Sheet):
    """The analysis settings. Changing them refits from the stored trials, and can be undone."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        from ...analysis.features.timed import runs_in_time
        from ...analysis.responses.distances import DISTANCES

        settings = session.need(m.Status).settings
        self.form = form = Form(
            start=("Window from", Number(0, -60, 600, "s", 3, 0.005), "The response window, from onset."),
            stop=("to", Number(0, -60, 600, "s", 3, 0.005)),
            bin_width=("Bin", Number(0, 0, 600, "s", 4, 0.001, "automatic"), "The width of a response bin."),
            segment=("Segment", Number(0, 0, 600, "s", 3, 0.01, "whole sounds"), "Long sounds are modelled in pieces."),
            distance=("Distance", Choice(DISTANCES), "How two responses are compared."),
            random_share=("Random trials", Number(0, 0, 100, "%"), "Marked trials against which guidance is checked."),
            margin=(
                "Invariant within",
                Number(20, 1, 99, "%"),
                "The largest change in rate that counts as invariance.",
            ),
            pooled=("Pooled conditions", Text(hint="none"), "Names, with commas. Their levels are treated as one."),
            borrow=("", Check("Borrow from other cells"), "For predictions and guidance; never for verdicts."),
        )
        start, stop = settings.get("window") or (0, 0)
        form.put(start=start, stop=stop, random_share=100 * settings["random_share"])
        form.put(**{name: settings[name] for name in ("bin_width", "segment", "distance")})
        form.put(margin=100 * settings["margin"], pooled=", ".join(settings["pooled"]), borrow=settings["borrow"])
        timed, running = bool(settings.get("window")), runs_in_time(session.need(m.Catalogue).stimuli)
        form.reveal(start=timed, stop=timed, bin_width=timed, segment=timed and running)
        self._session, self._before, self._job = session, form.values(), JobBar()
        propose = button("Propose a window", self._propose, "From the pooled spikes, without looking at the stimuli.")
        propose.setEnabled(timed)
        note = Label("Every cell is refitted from the stored trials. Undo takes it back.", "muted", wrap=True)
        super().__init__(parent, "Analysis settings", form, row(None, propose), self._job, note, accept="Refit")
        self.finished.connect(self._job.cancel)

    def changes(self) -> dict[str, Any]:
        """The settings that the user changed, named as in `analysis.Settings`."""
        now = self.form.values()
        changed = {name: value for name, value in now.items() if value != self._before[name]}
        if {changed.pop("start", None), changed.pop("stop", None)} != {None}:
            changed["window"] = (now["start"], now["stop"])
        if "segment" in changed:
            changed["segment"] = now["segment"] or 0
        changed |= {name: now[name] / 100 for name in ("random_share", "margin") if name in changed}
        if "pooled" in changed:
            changed["pooled"] = tuple(filter(None, map(str.strip, now["pooled"].split(","))))
        return changed

    def _propose(self) -> None:
        function = "isoresponse.app.window.export_jobs:proposed_window"
        self._job.follow(self._session.compute("Looking at the spikes", function, done=self._take))

    def _take(self, window: tuple[float, float]) -> None:
        self.form.put(start=window[0], stop=window[1])
