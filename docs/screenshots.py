"""Makes the pictures in docs/images from the simulated demo: python docs/screenshots.py"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ |= {"QT_QPA_PLATFORM": "offscreen", "QT_SCALE_FACTOR": "1.5"}

from PyQt6.QtTest import QTest

from isoresponse.app.live import messages as m
from isoresponse.app.window.application import main_window
from isoresponse.app.window.main import MainWindow
from isoresponse.app.window.options import change_options
from isoresponse.app.window.preferences import Preferences

FOLDER = Path(__file__).parent / "images"
TRIALS = 1200


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The demo did not get as far as the picture needs.")
        QTest.qWait(50)


def save(window: MainWindow, name: str) -> None:
    QTest.qWait(2500)  # for the sets' stability, which follows a moment after the rest
    window.banner.hide()
    window.grab().save(str(FOLDER / f"{name}.png"))


def take_pictures(window: MainWindow) -> None:
    session = window.session
    window.resize(1366, 768)
    window.show()
    window.experiments.start(m.StartDemo(TRIALS, trials_per_s=200))
    until(lambda: (scores := session.get(m.Scores)) and scores.trials == TRIALS)
    until(
        lambda: (
            session.get(m.Tunings) and session.need(m.Tunings).trials == TRIALS and session.need(m.Scoring).share == 1
        )
    )
    session.send(m.SetPace(10))
    session.select_cells(["mid-high"])
    until(lambda: session.get(m.Shown))
    save(window, "window")

    window.switch_theme()
    window.use_layout("Analysis")
    window.tour.hide()
    for name in ("sets", "embeddings"):
        window.reveal(name)
    change_options(session, thumbnails=True, partition="sets")
    until(lambda: session.get(m.Shown))
    session.select_rows([int(session.snapshot().predicted.mean(axis=1).argmax())])
    save(window, "analysis")

    window.switch_theme()
    session.select_cells(["none-fast"])
    session.select_rows([])
    change_options(session, thumbnails=False)
    for name in ("responses", "cells"):
        window.workspace().reveal(name)
    until(lambda: session.get(m.Shown))
    save(window, "chance")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["ISORESPONSE_HOME"] = home
        with main_window(Preferences(theme="light")) as window:
            take_pictures(window)
