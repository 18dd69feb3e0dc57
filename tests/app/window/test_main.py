import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PyQt6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PyQt6.QtGui import QDropEvent
from PyQt6.QtWidgets import QApplication, QPushButton, QScrollArea

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.ui import theme
from isoresponse.app.window import display_check
from isoresponse.app.window.application import errors_shown
from isoresponse.app.window.dialogs import SettingsDialog
from isoresponse.app.window.docks import Dock, Offer
from isoresponse.app.window.main import MainWindow
from isoresponse.app.window.preferences import Preferences


def in_view(window):
    return {name for name, dock in window.workspace().docks.items() if dock.in_view()}


def answer(text):
    """Press a button of the next dialog."""

    def press():
        buttons = QApplication.activeModalWidget().findChildren(QPushButton)
        next(choice for choice in buttons if choice.text().replace("&", "") == text).click()

    QTimer.singleShot(0, press)


def test_layouts_fit_a_small_screen_and_build_only_what_they_show(window, bench, chirps):
    loop = bench(chirps)
    assert in_view(window) == {"overview", "stimulus", "tuning", "responses", "next", "rig"}
    assert {name for name, dock in window.workspace().docks.items() if dock.panel} == in_view(window)
    for name in ("Recording", "Analysis"):
        window.use_layout(name)
        loop.settle()
        assert (window.width(), window.height()) == (1366, 768)
        for dock in map(window.workspace().docks.get, in_view(window)):
            assert not dock.findChild(QScrollArea).horizontalScrollBar().isVisible(), dock.objectName()


def test_layout_and_theme_are_remembered_and_can_be_reset(qtbot, window, bench, tones):
    loop = bench(tones)
    window.toggle_panel("stimulus")
    window.toggle_panel("distances")
    window.switch_theme()
    loop.settle()
    arranged, chosen = in_view(window), theme().name
    assert "distances" in arranged and "stimulus" not in arranged
    window.close()
    again = MainWindow(Preferences.read())
    qtbot.addWidget(again)
    again.show()
    again.session.receive(m.Status("demo", "another", None, 0, (), {}))
    again.use_layout("Recording")
    loop.settle()
    assert (in_view(again), theme().name) == (arranged, chosen)
    again.reset_layout()
    loop.settle()
    assert {"stimulus", "tuning"} <= in_view(again)


@pytest.mark.parametrize(
    "text", ["{", "[]", json.dumps({"layouts": {"Audio": "é?", "x": 1}, "recent": {"a": 2}, "theme": 3})]
)
def test_damaged_preferences_give_defaults(qtbot, text):
    Path(os.environ["ISORESPONSE_HOME"], "window.json").write_text(text)
    window = MainWindow(Preferences.read())
    qtbot.addWidget(window)
    window.use_layout("Audio")
    assert not window.preferences.recent
    assert any(not dock.isHidden() for dock in window.workspace().docks.values())


def test_plots_follow_the_theme_there_and_back(window, bench, tones):
    plot = bench(tones).panel("embeddings").plots["learned"]
    for _ in range(2):
        window.switch_theme()
        assert plot.grab().toImage().pixelColor(plot.width() - 2, plot.height() - 2).name() == theme().paper


def test_keys_run_the_loop_and_none_is_taken_twice(qtbot, window, bench, tones):
    loop = bench(tones)
    for key in (Qt.Key.Key_Space, Qt.Key.Key_Period):
        qtbot.keyClick(window, key)
    assert loop.sent[-2:] == [m.Pause(True), m.Step()]
    keys = [key.toString() for action in window.actions() for key in action.shortcuts()]
    assert len(keys) == len(set(keys))


def test_menus_send_features_and_earlier_cells(window, bench, tones, monkeypatch, tmp_path):
    loop = bench(tones)
    monkeypatch.setattr("PyQt6.QtWidgets.QFileDialog.getOpenFileName", lambda *_: (str(tmp_path), ""))
    for name in ("features", "population file", "stimuli file"):
        window.menus.actions[name].trigger()
    assert loop.sent[-3:-1] == [m.LoadFeatures(tmp_path), m.UsePopulation(tmp_path)]
    assert loop.sent[-1].stimuli == tmp_path and not window.menus.actions["network"].isEnabled()


def test_settings_send_only_what_changed(window, bench, chirps):
    dialog = SettingsDialog(window, bench(chirps).session)
    assert dialog.changes() == {}
    dialog.form.put(stop=0.15, random_share=20)
    assert dialog.changes() == {"window": (0, 0.15), "random_share": 0.2}


@pytest.mark.parametrize(("choice", "kept"), [("Cancel", None), ("Leave it running", True), ("Stop the loop", False)])
def test_closing_at_the_rig_asks_first(window, bench, tones, choice, kept):
    loop = bench(tones, "rig")
    answer(choice)
    window.close()
    assert loop.kept_running is kept
    assert kept is None or loop.awaited is not kept  # or the day's next protocol finds the port still taken
    assert window.isVisible() == (choice == "Cancel")


def test_a_failed_opening_is_explained_on_the_start_page(window, bench, tones):
    loop = bench(tones)
    loop.session.receive(m.Ended("trials.csv has no column <onset_s>."))
    assert window.start_page.problem.isVisible()
    assert window.start_page.problem.text() == "trials.csv has no column <onset_s>."
    assert not window.menus.actions["report"].isEnabled()


def test_a_dropped_folder_is_opened(qtbot, window, tmp_path, monkeypatch):
    started, data = [], QMimeData()
    monkeypatch.setattr(window.experiments, "start", started.append)
    data.setUrls([QUrl.fromLocalFile(str(tmp_path))])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, *keys))
    qtbot.waitUntil(lambda: started == [m.StartOpened(tmp_path.resolve())])


def test_an_uncaught_error_is_shown_and_stops_nothing(qtbot, window, notices):
    with errors_shown():
        QTimer.singleShot(0, lambda: 1 / 0)
        qtbot.waitUntil(window.banner.isVisible)
    assert "ZeroDivisionError" in window.banner.label.text()
    assert "Traceback" in notices.pop().details


def test_a_panel_that_cannot_be_built_is_reported(qtbot, window, notices):
    dock = Dock(Offer("broken", "Broken", lambda session: {}["missing"]), window.session)
    qtbot.addWidget(dock)
    dock.show()
    dock.follow_view()
    assert "The panel Broken could not be opened" in notices.pop().text


linux = pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display")


@linux
def test_without_a_display_the_command_says_so(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    status, _, errors = cli()
    assert status == 2 and "no display" in errors


@linux
def test_a_missing_library_is_named_with_its_package(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-platform")
    monkeypatch.setattr(display_check, "_missing_libraries", lambda: ["libxcb-icccm.so.4", "libxkbcommon-x11.so.0"])
    assert display_check.check().endswith("sudo apt install libxcb-icccm4 libxkbcommon-x11-0")


def test_a_missing_path_is_one_message(cli, tmp_path):
    status, _, errors = cli(tmp_path / "day9")
    assert status == 2 and "day9 does not exist" in errors


def test_the_status_bar_says_how_many_trials_are_modelled(window, bench, rng):
    experiment = Experiment(Stimuli(tuple("abcdef"), parameters={"size": np.arange(6.0)}))
    for number in range(120):
        conditions = {"correct": int(number // 6 % 4 > 0)}
        experiment.add(Trial.of_values("abcdef"[number % 6], {"u": rng.poisson(3 + number % 6)}, conditions=conditions))
    bench(experiment).describe()
    assert "only the 30 of 120 trials with correct 0" in window.statusBar().settings.text()


def test_the_start_page_waits_for_no_analysis_and_no_plotting():
    heavy = {"isoresponse.analysis", "pyqtgraph", "scipy"}
    code = f"import sys, isoresponse.app.window.application; sys.exit(str({heavy} & set(sys.modules) or '') or 0)"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
