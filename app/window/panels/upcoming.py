"""The goal, and the next stimuli with their reasons."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PyQt6.QtCore import QModelIndex, QRect, QSize, Qt
from PyQt6.QtGui import QFont, QFontMetrics, QPainter
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QStyledItemDelegate, QStyleOptionViewItem

from ...live import messages as m
from ...ui import Cells, Check, Choice, Empty, Form, Number, Panel, Selection, Session, plain_tip
from ...ui.plot.axes import small_font
from ...ui.plot.painting import qt_image
from ...ui.theme import qt_colour
from ..options import gallery, pick_rows

if TYPE_CHECKING:
    import numpy as np

    from ....analysis import Suggestion

GOALS = {
    "map": ("Map the metric", "Learn the whole metric in the fewest trials."),
    "drive": ("Drive the cells", "Find the stimuli that evoke the strongest response."),
    "boundary": ("Trace a contour", "Play stimuli near the border between responses above and below a level."),
    "iso": ("Seek matches", "Play stimuli that should match a chosen one. The Test panel decides whether they do."),
}
_PICTURE, _PAD, _SCROLL_BAR = 40, 5, 10


def _reason(suggestion: Suggestion) -> str:
    return suggestion.reason.removeprefix(f"{suggestion.stimulus}: ")


class _Lines(QStyledItemDelegate):
    """Paints a suggestion as its picture, its id and the reason."""

    def __init__(self, view: QListWidget) -> None:
        super().__init__(view)
        self._view = view
        self.entries: list[tuple[Suggestion, np.ndarray | None, bool]] = []

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        """Tall enough for the whole reason."""
        if index.row() >= len(self.entries):
            return QSize()
        suggestion, picture, _ = self.entries[index.row()]
        width = self._view.width() - _SCROLL_BAR - 2 * _PAD - (0 if picture is None else _PICTURE + 8)
        small = QFontMetrics(small_font(option.font))
        reason = small.boundingRect(0, 0, max(width, 60), 0, Qt.TextFlag.TextWordWrap, _reason(suggestion))
        return QSize(100, max(_PICTURE, option.fontMetrics.height() + reason.height()) + 2 * _PAD)

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        if not painter or index.row() >= len(self.entries):
            return
        suggestion, picture, selected = self.entries[index.row()]
        painter.save()
        if selected or not index.row():
            painter.fillRect(option.rect, qt_colour("accent", 0.2 if selected else 0.07))
        box = option.rect.adjusted(_PAD, _PAD, -_PAD, -_PAD)
        if picture is not None:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRect(box.left(), box.top() + 1, _PICTURE, _PICTURE), qt_image(picture))
            box.setLeft(box.left() + _PICTURE + 8)
        bold = QFont(option.font)
        bold.setWeight(QFont.Weight.DemiBold)
        painter.setFont(bold)
        painter.setPen(qt_colour("ink"))
        name = suggestion.stimulus + (" (random)" if suggestion.random else "")
        painter.drawText(box, 0, painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, box.width()))
        box.setTop(box.top() + painter.fontMetrics().height())
        painter.setFont(small_font(option.font))
        painter.setPen(qt_colour("muted"))
        painter.drawText(box, Qt.TextFlag.TextWordWrap, _reason(suggestion))
        painter.restore()


class NextPanel(Panel):
    id = "next"
    title = "Next"
    help = "What to play, and why."
    watches = (m.Upcoming, m.Status, m.Catalogue, Cells, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        goals = Choice({goal: name for goal, (name, _) in GOALS.items()})
        for place, (_, text) in enumerate(GOALS.values()):
            goals.setItemData(place, text, Qt.ItemDataRole.ToolTipRole)
        self.form = Form(
            goal=("Goal", goals, "\n".join(f"{name}: {text}" for name, text in GOALS.values())),
            units=("For", Choice(), "All cells, or those selected in the table."),
            reference=("Match", Choice(), "The stimulus to match. Select another in any panel, then choose it here."),
            level=(
                "Level",
                Number(0, 0, 1e9, decimals=1, step=1, blank="Half way to the peak"),
                "The response to trace, in spikes/s or in the values' unit. Response map draws its contour.",
            ),
            in_turn=("", Check("Each cell in turn"), "Serve one tuned cell at a time, and move on when it is settled."),
        )
        self._choices = [self.form.fields[name] for name in ("goal", "units", "reference")]
        for field in self._choices:
            field.activated.connect(self._send)
        self.form.fields["level"].editingFinished.connect(self._send_level)
        self.form.fields["in_turn"].clicked.connect(self._send)
        self.list = QListWidget()
        self.list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.lines = _Lines(self.list)
        self.list.setItemDelegate(self.lines)
        self.list.itemPressed.connect(self._press)
        self.add_controls(self.form)
        self.add(self.list, 1)
        self._drawn: tuple[object, ...] = ()
        self._guidance: tuple[object, ...] = ()

    def refresh(self) -> None:
        status = self.session.status
        self.form.setEnabled(bool(status))
        self._show_guidance(status.guidance if status else m.GuidanceState())
        pictures = gallery(self.session)
        upcoming = self.session.need(m.Upcoming, "Choosing…")
        if not upcoming.suggestions:
            raise Empty(upcoming.problem)
        if (state := (upcoming, pictures, self.session.selection)) == self._drawn:
            return
        self._drawn, self.lines.entries = state, []
        while self.list.count() > len(upcoming.suggestions):
            self.list.takeItem(0)
        for place, suggestion in enumerate(upcoming.suggestions):
            known = pictures.has_pictures and suggestion.stimulus in pictures.stimuli.positions
            picture = pictures.thumbnail(pictures.first_row(suggestion.stimulus)) if known else None
            self.lines.entries.append((suggestion, picture, suggestion.stimulus in self.session.selection.stimuli))
            item = self.list.item(place) or QListWidgetItem(self.list)
            item.setText(f"{suggestion.stimulus}: {_reason(suggestion)}")
            item.setToolTip(plain_tip(item.text()))
        self.lines.sizeHintChanged.emit(QModelIndex())

    def _show_guidance(self, guidance: m.GuidanceState) -> None:
        cells, selected = self.session.cells, self.session.selection.stimuli[:1]
        several = len(guidance.units or (self.session.status.units if self.session.status else ())) > 1
        aim = {name: getattr(guidance, name) for name in self.form.fields}
        state = (aim, cells, selected, several)
        if state == self._guidance or any(field.is_open() for field in self._choices):
            return
        self._guidance = state
        targets = {None: "All cells"} | {units: Cells(units).name for units in (guidance.units, cells.units) if units}
        self.form.fields["units"].offer(targets)
        self.form.fields["reference"].offer(filter(None, (guidance.reference, *selected)))
        self.form.put(**aim)
        iso = guidance.goal == "iso"
        self.form.reveal(reference=iso, level=guidance.goal == "boundary", in_turn=several and not iso)

    def _send_level(self) -> None:
        self.form.fields["level"].clearFocus()  # so that single keys steer the rig again
        if (status := self.session.status) and self.form["level"] != status.guidance.level:
            self._send()

    def _send(self) -> None:
        goal, status, reference = self.form["goal"], self.session.status, None
        if goal == "iso" and status:
            in_force = self.form["reference"] if status.guidance.goal == "iso" else None
            upcoming = (suggestion.stimulus for suggestion, _, _ in self.lines.entries)
            choices = (in_force, *self.session.selection.stimuli, status.last_stimulus, *upcoming)
            reference = next(filter(None, choices), None)
        self._guidance = ()
        level, in_turn = self.form["level"] if goal == "boundary" else None, self.form["in_turn"] and goal != "iso"
        self.session.send(m.SetGoal(goal, self.form["units"], reference, level, in_turn))

    def _press(self, item: QListWidgetItem) -> None:
        stimulus = self.lines.entries[self.list.row(item)][0].stimulus
        self.session.select_stimuli([stimulus])
        pick_rows(self.session, list(self.session.selection.rows))
