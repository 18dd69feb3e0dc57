"""A small editor of a space's ranges and rules."""

from __future__ import annotations

from pathlib import Path

from PyQt6.QtWidgets import QDialog, QHeaderView, QPlainTextEdit, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from ....acquisition import InputError, Parameter, Space
from ....acquisition.ready_made import RENDER, renderer_name
from ....acquisition.space import SCALES, parameter_of
from ....acquisition.space_files import write_space
from ...live.spaces import ready_made, ready_made_names, renderer_of
from ...ui import Choice, Form, Label, ask_save, button, row

_COLUMNS = ("Parameter", "Low", "High", "Scale", "Unit", "Step", "Levels (a|b)")
_SCALE = _COLUMNS.index("Scale")
_BY_THE_RIG = (
    "The rig's script gets each stimulus's values, and presents it. Give the same low and high to hold one fixed."
)


class SpaceEditor(QDialog):
    """Once accepted, `file` is the table that was saved."""

    def __init__(self, parent: QWidget | None = None, space: Space | None = None, file: Path | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Ranges of stimuli")
        self.file = file
        makers = {"": "The rig, from the values"} | {name: f"isoresponse: {name}" for name in ready_made_names()}
        self.form = Form(maker=("Stimuli are made by", Choice(makers), "A ready-made space brings its own parameters."))
        self.about, self.problem = Label(tone="muted", wrap=True), Label(tone="bad", wrap=True)
        self.table = QTableWidget(0, len(_COLUMNS))
        self.table.setHorizontalHeaderLabels(_COLUMNS)
        across, down = self.table.horizontalHeader(), self.table.verticalHeader()
        assert across is not None and down is not None
        across.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        down.hide()
        self.rules = QPlainTextEdit()
        self.rules.setPlaceholderText("One to a line, such as: hz > 16000 and level_db > 70")
        self.rules.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        self.save_button = button("Save…", self.accept, primary=True)
        self._row_buttons = row(
            button("Add a parameter", self._add),
            button("Remove", lambda: self.table.removeRow(self.table.currentRow())),
            None,
        )
        layout = QVBoxLayout(self)
        for widget in (self.form, self.about, self.table, self._row_buttons, Label("Never play where", "heading")):
            layout.addWidget(widget, widget is self.table)
        for widget in (self.rules, self.problem, row(None, button("Cancel", self.reject), self.save_button)):
            layout.addWidget(widget)
        self.resize(820, 620)
        self._show(space)
        self.form.changed.connect(self._change_maker)

    def space(self) -> Space:
        """What the fields say. Bad input raises `InputError`."""
        parameters = [self._parameter(line) for line in range(self.table.rowCount()) if any(self._texts(line))]
        if maker := self.form["maker"]:
            parameters.append(Parameter(RENDER, levels=(maker,)))
        space = Space(parameters, [line.strip() for line in self.rules.toPlainText().splitlines() if line.strip()])
        renderer_of(space)
        return space

    def accept(self) -> None:
        self.save_button.setFocus()  # which ends the editing of a cell
        try:
            space = self.space()
            if file := ask_save(self, "Save the ranges", f"{self.file.stem if self.file else 'space'}.csv"):
                write_space(space, file)
                self.file = file
                super().accept()
        except InputError as error:
            self.problem.say(str(error))

    def _change_maker(self) -> None:
        try:
            self._show(ready_made(self.form["maker"]).space if self.form["maker"] else None)
        except InputError as error:
            self.problem.say(str(error))

    def _show(self, space: Space | None) -> None:
        maker = space and renderer_name(space)
        self.form.put(maker=maker or "")
        self.about.say(ready_made(maker).description if maker else _BY_THE_RIG)
        self.problem.say("")
        self._row_buttons.setVisible(not maker)
        self.table.setRowCount(0)
        for parameter in space.parameters if space else (None, None):
            if not (parameter and parameter.name == RENDER):
                self._add(parameter)
        self.rules.setPlainText("\n".join(space.exclude) if space else "")

    def _add(self, parameter: Parameter | None = None) -> None:
        self.table.insertRow(line := self.table.rowCount())
        self.table.setCellWidget(line, _SCALE, Choice(SCALES, parameter and parameter.scale))
        if parameter:
            low, high, step = (
                "" if parameter.levels or number is None else f"{number:.15g}"
                for number in (parameter.low, parameter.high, parameter.step)
            )
            for place, text in enumerate(
                (parameter.name, low, high, "", parameter.unit, step, "|".join(parameter.levels))
            ):
                self.table.setItem(line, place, QTableWidgetItem(text))

    def _texts(self, line: int) -> list[str]:
        items = (self.table.item(line, place) for place in range(len(_COLUMNS)))
        return [item.text().strip() if item else "" for item in items]

    def _parameter(self, line: int) -> Parameter:
        name, low, high, _, unit, step, levels = self._texts(line)
        scale = self.table.cellWidget(line, _SCALE)
        assert isinstance(scale, Choice)
        cells = {"parameter": name, "low": low, "high": high, "unit": unit, "step": step, "levels": levels}
        return parameter_of({key: text for key, text in cells.items() if text} | {"scale": scale.get()})
