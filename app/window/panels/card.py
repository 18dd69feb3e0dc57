"""The card that follows the pointer over a stimulus."""

from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QCursor, QPixmap
from PyQt6.QtWidgets import QFrame, QHBoxLayout, QLabel, QWidget

from ...charts.stimuli import response_in_words
from ...ui import Empty, Label, Session, column
from ...ui.plot.painting import qt_image
from ..options import gallery


class Card(QFrame):
    """A stimulus's picture, name and parameters, and the selected cell's response to it."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__(panel)
        self.setObjectName("card")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._panel = panel
        self.picture, self.name, self.facts = QLabel(), Label(tone="heading"), Label()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 8, 8, 8)
        layout.setSizeConstraint(QHBoxLayout.SizeConstraint.SetFixedSize)
        layout.addWidget(self.picture)
        layout.addWidget(column(self.name, self.facts))
        self.hide()

    def show_row(self, session: Session, row: int | None) -> None:
        """Show a row beside the pointer, within the panel; with None, hide."""
        self.hide()
        try:
            pictures, snapshot = gallery(session), session.snapshot()
        except Empty:
            return
        if row is None or row >= min(len(pictures.rows), len(snapshot.rows)):
            return
        self.picture.setVisible(pictures.has_pictures)
        if pictures.has_pictures:
            self.picture.setPixmap(QPixmap.fromImage(qt_image(pictures.thumbnail(row))))
        self.name.say(pictures.name(row)[:60])
        self.facts.say("\n".join([*response_in_words(snapshot, row), *(fact[:60] for fact in pictures.facts(row)[:3])]))
        self.show()
        self.adjustSize()
        pointer, room = self._panel.mapFromGlobal(QCursor.pos()), self._panel.size()
        right = pointer.x() + 16 + self.width() <= room.width()
        x = pointer.x() + 16 if right else max(pointer.x() - 16 - self.width(), 0)
        self.move(QPoint(x, max(0, min(pointer.y() + 12, room.height() - self.height()))))
        self.raise_()
