from pathlib import Path

from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import QApplication

from isoresponse.app.ui import Number, PathField


def test_scrolling_past_a_number_leaves_it_as_it_is(qtbot):
    qtbot.addWidget(number := Number(5, 0, 10))
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    turn = QWheelEvent(QPointF(), QPointF(), QPoint(), QPoint(0, 120), *keys, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(number, turn)
    assert number.get() == 5


def test_a_path_may_be_pasted_in_quotes_or_start_with_a_tilde(qtbot):
    qtbot.addWidget(field := PathField())
    field.put('"day 1.isor"')
    assert field.get() == Path("day 1.isor")
    field.put("~lock.csv")
    assert field.get().name == "~lock.csv"
