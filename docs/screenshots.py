"""Makes the manual's pictures of the window, by going through the demos and the walk-throughs on simulated cells.

    python docs/screenshots.py [first] [panels] [auditory] [visual] [offline]

All five take about ten minutes. The two days at the rig use the default ports of `serve` and of its sources.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

os.environ |= {"QT_QPA_PLATFORM": "offscreen", "QT_SCALE_FACTOR": "1.25"}

import pypdfium2
from PIL import Image, ImageQt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QWidget

from isoresponse.app.live import messages as m
from isoresponse.app.window.application import main_window
from isoresponse.app.window.importing import ImportDialog
from isoresponse.app.window.main import MainWindow
from isoresponse.app.window.options import change_options
from isoresponse.app.window.preferences import Preferences
from isoresponse.app.window.rig import SetupDialog
from isoresponse.app.window.workspace import LAYOUTS, Split

DOCS = Path(__file__).resolve().parent
COMMAND = [sys.executable, "-c", "from isoresponse.app.cli import main; main()"]


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The run did not get as far as the picture needs.")
        QTest.qWait(100)


def write(picture: Image.Image, name: str) -> None:
    small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE)
    small.save(DOCS / "images" / f"{name}.png", optimize=True)


def save(widget: QWidget | None, name: str) -> None:
    assert widget
    QTest.qWait(4000)  # panels draw what follows from a selection a moment later
    write(ImageQt.fromqpixmap(widget.grab()), name)


def isoresponse(*words: str) -> None:
    subprocess.run([*COMMAND, *words], check=True)


@contextmanager
def rehearsal(*words: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([*COMMAND, "rehearse", *words]) as process:
        try:
            yield process
        finally:
            process.terminate()


def panel(window: MainWindow, name: str) -> Any:
    dock = window.workspace().reveal(name)
    until(lambda: dock.panel)
    return dock.panel


def select(window: MainWindow, unit: str) -> None:
    window.session.select_cells([unit])
    until(lambda: window.session.get(m.Shown))


def scored(window: MainWindow, trials: int) -> None:
    """Wait until every cell is scored and described, on nearly so many trials."""
    session = window.session

    def ready() -> bool:
        scores, tunings = session.get(m.Scores), session.get(m.Tunings)
        if not (session.status and scores and tunings) or min(scores.trials, tunings.trials) < 0.9 * trials:
            return False
        return len(scores.cells) == len(session.status.units) and session.need(m.Scoring).share == 1

    until(ready)


def play_to(window: MainWindow, trials: int) -> None:
    window.session.send(m.Pause(False))
    until(lambda: window.session.status and window.session.status.trials >= trials)
    window.session.send(m.Pause())
    scored(window, trials)


def set_up(stimuli: str, file: str, source: str) -> SetupDialog:
    dialog = SetupDialog()
    dialog.files.put(stimuli=Path(stimuli), file=Path(file))
    dialog.source.show_source(source)
    dialog.files.changed.emit()
    dialog.show()
    until(dialog.found.text)
    return dialog


def connect(window: MainWindow, dialog: SetupDialog) -> None:
    dialog.accept()
    window.session.close(wait=True)
    window.experiments.start(dialog.start())
    until(lambda: window.session.status)


def imported(window: MainWindow, dialog: ImportDialog, name: str) -> None:
    until(lambda: dialog.preview and not dialog.preview.problem)
    save(dialog, name)
    dialog.accept()
    window.experiments.open(dialog.path, dialog.choices())
    until(lambda: window.session.status)


def run_test(window: MainWindow, name: str) -> None:
    test = panel(window, "iso-test")
    until(test.propose.isEnabled)
    test.propose.click()
    until(test.start.isVisible)
    test.start.click()
    window.session.send(m.Pause(False))
    until(test.copy.isVisible)
    print(test.headline.text())
    save(window.workspace().docks["iso-test"], name)


def first(window: MainWindow) -> None:
    """The README's picture: the visual demo, with the map above the tuning curves."""
    maps_and_curves = Split(False, ((50, "response-map"), (50, "tuning")))
    with patch.dict(LAYOUTS, Recording=Split(True, ((80, maps_and_curves), (20, "next")))):
        window.experiments.start(m.StartDemo(200, visual=True))
        scored(window, 200)
    window.tour.hide()
    until(lambda: "200 trials" in panel(window, "response-map").words.text())
    save(window.centralWidget(), "window")


def panels(window: MainWindow) -> None:
    """The guide to the window."""
    session = window.session
    window.experiments.start(m.StartDemo(900, trials_per_s=200))
    scored(window, 900)
    session.send(m.SetPace(10))
    select(window, "mid-high")
    save(window.centralWidget(), "recording")

    window.switch_theme()
    window.use_layout("Analysis")
    window.tour.hide()
    for name in ("sets", "embeddings"):
        window.reveal(name)
    change_options(session, thumbnails=True, partition="sets")
    until(lambda: session.get(m.Shown))
    session.select_rows([int(session.snapshot().predicted.mean(axis=1).argmax())])
    save(window.centralWidget(), "analysis")

    window.switch_theme()
    session.select_rows([])
    change_options(session, thumbnails=False)
    for name in ("responses", "cells"):
        window.reveal(name)
    select(window, "none-fast")
    save(window.centralWidget(), "chance")


def auditory(window: MainWindow) -> None:
    isoresponse("space", "tone", "tones.csv")
    isoresponse("rehearse", "--write-stimuli", "chirps")
    wire = "--source", "open-ephys", "--interval", "0.3", "--trials", "5000"
    dialog = set_up("tones.csv", "tones.isor", "open-ephys")
    dialog.check_button.click()
    with rehearsal(*wire):
        until(dialog.start_button.isEnabled)
    save(dialog, "auditory-check")

    connect(window, dialog)
    with rehearsal(*wire):
        play_to(window, 250)
        select(window, "simulated/mid-low/1")
        save(window.centralWidget(), "auditory-tones")
        select(window, "simulated/ctx-twin/8")
        save(window.workspace().reveal("response-map"), "auditory-map")

    connect(window, set_up("chirps", "chirps.isor", "open-ephys"))
    with rehearsal(*wire):
        play_to(window, 150)
        select(window, cell := "simulated/ctx-sweep/5")
        (new := panel(window, "new-stimuli")).make.click()
        until(new.allow_held.isVisible)
        until(new.list.count)
        new.list.setCurrentRow(0)
        save(window.workspace().docks["new-stimuli"], "auditory-new")
        new.allow_held.click()
        window.session.send(m.SetGoal("drive", (cell,)))
        play_to(window, 230)
        run_test(window, "auditory-test")


def visual(window: MainWindow) -> None:
    isoresponse("serve", "--clients", ".")
    dialog = set_up("gratings.csv", "visual.isor", source := "spikeglx?bit=1")
    dialog.model.put(own=True, start=20, stop=120)
    connect(window, dialog)
    with rehearsal("--source", source, "--laser", "--save", "raw", "--trials", "600", "--interval", "0.3") as rig:
        play_to(window, 590)
        select(window, "imec0/AP0")
        window.reveal("probe")
        save(window.centralWidget(), "visual-live")
        window.session.send(m.Pause(False))
        until(lambda: rig.poll() is not None)
    window.session.close(wait=True)

    (sorted_run := ImportDialog("raw/day_g0")).show()
    sorted_run.form.fields["trials"].put("visual.isor")
    imported(window, sorted_run, "visual-import")
    scored(window, 600)
    select(window, "imec0/3")
    save(window.centralWidget(), "visual-sorted")
    isoresponse("analyze", "raw/day_g0", "--trials", "visual.isor", "--out", "results")
    print(Path("results/conditions.csv").read_text("utf-8"))
    write(pypdfium2.PdfDocument("results/report.pdf")[0].render(1.6).to_pil(), "visual-report")


def offline(window: MainWindow) -> None:
    (script,) = re.findall(r"```python\n(.*?)```", (DOCS / "walkthroughs/offline.md").read_text("utf-8"), re.DOTALL)
    subprocess.run([sys.executable, "-c", script], check=True)
    (dialog := ImportDialog("mouse12.mat")).show()
    until(lambda: dialog.preview)
    dialog.form.fields["spike_unit"].put("ms")
    until(lambda: dialog.preview)
    dialog.form.fields["named_by"].put("trials.freq_hz+trials.level_db")
    imported(window, dialog, "offline-import")
    window.session.send(m.ChangeSettings({"window": (0.0, 0.08)}))
    QTest.qWait(5000)
    scored(window, 900)
    select(window, "2")
    save(window.centralWidget(), "offline-tuning")
    run_test(window, "offline-test")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (first, panels, auditory, visual, offline)}
    for part in [parts[name] for name in sys.argv[1:] or parts]:
        with tempfile.TemporaryDirectory(prefix="day-") as folder, chdir(folder):
            os.environ["ISORESPONSE_HOME"] = str(Path(folder) / "home")
            with main_window(Preferences(theme="light")) as window:
                window.resize(1366, 768)
                window.show()
                try:
                    part(window)
                finally:
                    window.session.close(wait=True)
