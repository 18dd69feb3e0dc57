"""Seeded random actions during a real live run. ISORESPONSE_STRESS=8 runs eight long sequences in place of one."""

import os
import random
import threading
from collections import Counter

import numpy as np
import psutil
import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt, QTimer
from PyQt6.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QFileDialog, QPushButton

from isoresponse.acquisition import export, load
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.ui import Plot, Table, jobs
from isoresponse.app.ui.garbage import collect_due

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
            self.panel: 3,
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
            self.control(dialog)
            dialog.accept() if self.random.random() < 0.5 and not isinstance(dialog, QFileDialog) else dialog.reject()

    def one(self, kind, within=None):
        found = [
            widget for widget in (within or self.window).findChildren(kind) if widget.isVisible() and widget.isEnabled()
        ]
        return self.random.choice(found) if found else None

    def menu(self):
        actions = [action for action in self.window.actions() if action.text().replace("&", "") not in STARTING]
        self.random.choice([action for action in actions if action.isEnabled() and action.isVisible()]).trigger()

    def mouse(self):
        if plot := self.one(Plot):
            path = [QPoint(self.random.randrange(plot.width()), self.random.randrange(plot.height())) for _ in range(4)]
            self.qtbot.mouseMove(plot.viewport(), path[0])
            self.qtbot.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=path[0])
            for place in path[: self.random.choice((0, 4))]:
                self.qtbot.mouseMove(plot.viewport(), place)
            self.qtbot.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=path[0])
            plot.move_view(QPointF(path[1]), self.random.choice((0.1, 1, 3)))

    def control(self, dialog=None):
        """Plugins' panels are opened and closed, but their long computations are left to their own tests."""
        docks = [dock for dock in self.window.workspace().docks.values() if dock.in_view() and not dock.offer.plugin]
        if not (within := dialog or (docks and self.random.choice(docks))) or isinstance(dialog, QFileDialog):
            return
        control = self.one((QAbstractButton, QComboBox), within)
        if isinstance(control, QComboBox):
            self.qtbot.keyClick(control, self.random.choice((Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_End)))
        elif control is not None and not (dialog and isinstance(control, QPushButton)):
            control.click()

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


@pytest.mark.parametrize("seed", range(SEEDS or 1))
def test_random_actions_during_a_live_run(qtbot, window, notices, tones, tmp_path, monkeypatch, seed):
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
        monkeypatch.setattr("isoresponse.app.window.exporting.ask_save", lambda _, title, name: tmp_path / name)

    window.experiments.start(m.StartDemo(2000, file, seed, trials_per_s=30))
    monkey.act(10)
    until(lambda: bool(session.status and session.status.trials > 10 and session.get(m.Shown)))
    monkey.act(400 if SEEDS else 120)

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
    starts = [m.StartOpened(tmp_path / "tones"), m.StartReplay(tmp_path / "tones"), m.StartOpened(file), m.StartDemo()]
    for start in monkey.random.sample(starts, 4 if SEEDS else 1):
        window.experiments.start(start)
        if SEEDS and monkey.random.random() < 0.7:
            until(lambda: session.get(m.Catalogue) is not None or session.loop is None)
        monkey.act(100 if SEEDS else 15)
        if monkey.random.random() < 0.3:
            window.experiments.close()
            monkey.act(10)
    window.quit_now()

    assert not window.isVisible() and not jobs.running
    assert set(monkey.done) >= {"menu", "mouse", "control", "panel", "dialog"}
    until(lambda: set(threading.enumerate()) <= threads)
    until(lambda: set(psutil.Process().children(recursive=True)) <= children)
