"""Seeded random actions during a real live run. ISORESPONSE_STRESS=8 runs eight long sequences in place of one."""

import os
import random
import threading
from collections import Counter
from itertools import count

import numpy as np
import psutil
import pytest
from PyQt6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PyQt6.QtGui import QHelpEvent, QWheelEvent
from PyQt6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
)

from isoresponse.acquisition import Space, export, load
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.ui import Plot, Table, jobs
from isoresponse.app.ui.garbage import collect_due
from isoresponse.app.window.importing import ImportDialog
from isoresponse.app.window.rig.space_editor import SpaceEditor

SEEDS = int(os.environ.get("ISORESPONSE_STRESS", 0))
STARTING = {
    "Start the demo",
    "Start the visual demo",
    "Close",
    "Quit",
    "Replay with guidance",
    "Import this one differently…",
    "Connect to a rig…",
}
TEXTS = ("", "0", "-1", "2", "0.05", "40", "1e9", "nan", "hz", "a|b", "hz > 1 and", "pair > 0.1", "<b>é{0}&", "0,1 0.2")
NEWER = ("overview", "tuning", "pinned", "response-map", "iso-test", "new-stimuli", "embeddings", "probe")


class Monkey:
    """Does what a user can do, in no sensible order."""

    def __init__(self, qtbot, window, seed):
        self.qtbot, self.window, self.random, self.done = qtbot, window, random.Random(seed), Counter()
        self.answerer = QTimer(window)
        self.answerer.timeout.connect(self.answer)
        self.answerer.start(15)

    def act(self, count):
        kinds = {
            self.menu: 8,
            self.mouse: 5,
            self.control: 4,
            self.panel: 2,
            self.visit: 3,
            self.rows: 2,
            self.cancel: 1,
            self.move: 1,
        }
        for kind in self.random.choices(list(kinds), list(kinds.values()), k=count):
            kind()
            self.done[kind.__name__] += 1
            collect_due()
            self.qtbot.wait(self.random.choice((0, 0, 1, 5, 30)))

    def answer(self):
        if popup := QApplication.activePopupWidget():
            popup.close()
        elif isinstance(dialog := QApplication.activeModalWidget(), QDialog):
            self.done["dialog"] += 1
            for _ in range(3):
                self.control(dialog, press=False)
            dialog.accept() if self.random.random() < 0.5 and not isinstance(dialog, QFileDialog) else dialog.reject()

    def one(self, kind, within=None):
        found = [
            widget for widget in (within or self.window).findChildren(kind) if widget.isVisible() and widget.isEnabled()
        ]
        return self.random.choice(found) if found else None

    def menu(self):
        actions = [action for action in self.window.actions() if action.text().replace("&", "") not in STARTING]
        self.random.choice([action for action in actions if action.isEnabled() and action.isVisible()]).trigger()

    def mouse(self, within=None):
        if plot := self.one(Plot, within):
            path = [QPoint(self.random.randrange(plot.width()), self.random.randrange(plot.height())) for _ in range(4)]
            keys = self.random.choice((Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier))
            turn, at = QPoint(0, self.random.choice((-240, 120))), QPointF(path[2])
            wheel = QWheelEvent(
                at, at, QPoint(), turn, Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
            )
            for event in (wheel, QHelpEvent(QEvent.Type.ToolTip, path[3], path[3])):
                QApplication.sendEvent(plot.viewport(), event)
            self.qtbot.mouseMove(plot.viewport(), path[0])
            self.qtbot.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, keys, path[0])
            for place in path[: self.random.choice((0, 4))]:
                self.qtbot.mouseMove(plot.viewport(), place)
            self.qtbot.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, keys, path[0])
            plot.move_view(QPointF(path[1]), self.random.choice((0.1, 1, 3)))

    def control(self, within=None, press=True):
        """Plugins' panels are opened and closed, but their long computations are left to their own tests."""
        docks = [dock for dock in self.window.workspace().docks.values() if dock.in_view() and not dock.offer.plugin]
        if not (within := within or (docks and self.random.choice(docks))) or isinstance(within, QFileDialog):
            return
        text = self.random.choice(TEXTS)
        match control := self.one(
            (QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit, QListWidget, QTableWidget), within
        ):
            case QComboBox():
                self.qtbot.keyClick(control, self.random.choice((Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_End)))
            case QLineEdit():
                control.selectAll()
                control.insert(text)
                self.qtbot.keyClick(control, Qt.Key.Key_Return if press else Qt.Key.Key_Tab)
            case QPlainTextEdit() if not control.isReadOnly():
                control.setPlainText(text)
            case QListWidget():
                place = QPoint(self.random.randrange(control.width()), self.random.randrange(control.height()))
                self.qtbot.mouseClick(control.viewport(), Qt.MouseButton.LeftButton, pos=place)
            case QTableWidget() if control.rowCount():
                control.setCurrentCell(*map(self.random.randrange, (control.rowCount(), control.columnCount())))
                control.setItem(control.currentRow(), control.currentColumn(), QTableWidgetItem(text))
            case QAbstractButton() if press or not isinstance(control, QPushButton):
                control.click()

    def use(self, widget, count):
        """Stay with one panel or dialog for a while, bringing it back whenever an action closes it."""
        for _ in range(count):
            widget.show()
            self.random.choice((self.control, self.control, self.mouse))(widget)
            self.qtbot.wait(self.random.choice((0, 1, 20)))

    def visit(self):
        self.window.reveal(name := self.random.choice(NEWER))
        self.use(self.window.workspace().docks[name].panel, 4)

    def panel(self):
        self.window.toggle_panel(self.random.choice(list(self.window.workspace().docks)))

    def rows(self):
        if (table := self.one(Table)) and table.model().rowCount():
            table.header.setSortIndicator(self.random.randrange(4), self.random.choice(list(Qt.SortOrder)))
            table.selectAll() if self.random.random() < 0.2 else table.selectRow(
                self.random.randrange(len(table.shown()))
            )

    def cancel(self):
        for job in list(jobs.running):
            job.cancel()

    def move(self):
        self.window.resize(self.random.randrange(500, 1500), self.random.randrange(350, 900))
        if (dock := self.random.choice(list(self.window.workspace().docks.values()))).in_view():
            dock.setFloating(not dock.isFloating())


@pytest.fixture
def saving(tmp_path, monkeypatch):
    """Whatever asks where to save is told a new file of the test's."""
    numbers = count()
    for module in ("exporting", "keeping", "rig.space_editor", "importing.dialog"):
        target = f"isoresponse.app.window.{module}.ask_save"
        monkeypatch.setattr(target, lambda _, title, name: tmp_path / f"{next(numbers)} {name}")


@pytest.mark.parametrize("seed", range(SEEDS or 1))
def test_random_actions_in_the_space_editor_the_import_dialog_and_the_manual(
    qtbot, window, tones, tmp_path, saving, seed
):
    monkey, actions = Monkey(qtbot, window, seed), 150 if SEEDS else 30
    monkey.use(editor := SpaceEditor(window), actions)
    editor.form.put(maker="tone")
    editor.form.changed.emit()
    editor.accept()
    assert Space.read(editor.file).names == editor.space().names

    export(tones.recording(), tmp_path / "tones")
    dialog = ImportDialog(tmp_path / "tones", window)
    dialog.more.put(True)
    monkey.use(dialog, actions)
    dialog.show()
    next(button for button in dialog.findChildren(QPushButton) if button.text() == "Start afresh").click()
    qtbot.waitUntil(dialog.import_button.isEnabled)
    assert dialog.status.text().startswith("96 trials of 24 stimuli")
    dialog.reject()

    window.show_manual("index")
    monkey.use(window.manual, actions)
    assert window.manual.page.toPlainText()


@pytest.mark.parametrize("seed", range(SEEDS or 1))
def test_random_actions_during_a_live_run(qtbot, window, notices, tones, tmp_path, monkeypatch, request, seed):
    threads, children = set(threading.enumerate()), set(psutil.Process().children(recursive=True))
    session, monkey, file = window.session, Monkey(qtbot, window, seed), tmp_path / "run.isor"

    def faults():
        return [notice.details for notice in notices if notice.details and notice.tone == "bad"]

    def until(condition):
        qtbot.waitUntil(lambda: bool(faults()) or condition())
        assert not faults()

    export(tones.recording(), tmp_path / "tones")
    if SEEDS:
        monkeypatch.setattr("isoresponse.app.ui.file_dialogs.ask_folder", lambda *_: tmp_path)
        request.getfixturevalue("saving")

    window.experiments.start(m.StartDemo(2000, file, seed, trials_per_s=30))
    monkey.act(10)
    until(lambda: bool(session.status and session.status.trials > 10 and session.get(m.Shown)))
    monkey.act(300 if SEEDS else 90)

    monkey.answerer.stop()
    monkey.cancel()
    session.send(m.Exclude(units=session.status.units, excluded=False))
    session.send(m.Pause())
    until(lambda: session.status.paused)
    session.select_cells(session.status.units[:1])
    session.show_method(None)

    def shows_what_the_file_holds():
        shown, again = session.get(m.Shown), Experiment.of(load(file))
        expected = again.snapshot(list(session.cells.units))
        assert shown and shown.snapshot and shown.snapshot.predicted.shape == expected.predicted.shape
        assert np.array_equal(shown.snapshot.raster.trial, expected.raster.trial)
        assert np.allclose(shown.snapshot.predicted, expected.predicted, rtol=1e-3, atol=1e-3)

    until(lambda: session.get(m.Shown) is not None)
    until(lambda: qtbot.wait(500) or shows_what_the_file_holds())

    monkey.answerer.start()
    starts = [
        m.StartOpened(tmp_path / "tones"),
        m.StartReplay(tmp_path / "tones"),
        m.StartOpened(file),
        m.StartDemo(visual=True),
    ]
    for start in monkey.random.sample(starts, 4 if SEEDS else 1):
        window.experiments.start(start)
        if SEEDS and monkey.random.random() < 0.7:
            until(lambda: session.get(m.Catalogue) is not None or session.loop is None)
        monkey.act(100 if SEEDS else 15)
        if SEEDS and window.menus.actions["save"].isEnabled():
            monkey.answerer.stop()
            assert window.experiments.save() and load(window.experiments.work.file).trials
            monkey.answerer.start()
        if monkey.random.random() < 0.3:
            window.experiments.close()
            monkey.act(10)
    window.quit_now()

    assert not window.isVisible() and not jobs.running
    assert set(monkey.done) >= {"menu", "mouse", "control", "panel", "visit", "dialog"}
    until(lambda: set(threading.enumerate()) <= threads)
    until(lambda: set(psutil.Process().children(recursive=True)) <= children)
