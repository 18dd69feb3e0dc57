import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import QPointF
from PyQt6.QtWidgets import QPushButton

from isoresponse.acquisition.sounds import Sound
from isoresponse.app.ui.jobs import running
from isoresponse.plugins.audio import example_speech, write_sound
from isoresponse.plugins.audio.widgets import SoundPicker, SoundView
from isoresponse.plugins.audio.widgets import view as view_module


def press(widget, text):
    next(button for button in widget.findChildren(QPushButton) if button.text() == text).click()


@pytest.fixture
def settle(qtbot):
    return lambda: qtbot.waitUntil(lambda: not running, timeout=60_000)


def test_the_picker_lists_folders_marks_examples_and_forgets_after_a_failure(qtbot, settle, tmp_path):
    for name in "ab":
        write_sound(tmp_path / f"{name}.wav", Sound(np.zeros(100), 8000))
    picker = SoundPicker(example=lambda: example_speech(1, 0.3))
    qtbot.addWidget(picker)
    press(picker, "Try an example")
    settle()
    assert picker.synthesised and "Synthesised" in picker.label.text()
    picker.open(tmp_path)
    settle()
    assert [path.name for path in picker.sources] == ["a.wav", "b.wav"] and not picker.synthesised
    picker.open(tmp_path / "absent")
    settle()
    assert not picker.sources and "does not exist" in picker.label.text()


def test_views_zoom_together_and_play_and_export_what_they_show(qtbot, settle, tmp_path, monkeypatch, rng):
    sound, played = Sound(rng.uniform(-1, 1, (80_000, 2)).astype(np.float32), 8000), []
    monkeypatch.setattr(view_module, "play", played.append)
    monkeypatch.setattr(view_module, "ask_save", lambda *_: tmp_path / "out.wav")
    views = SoundView("One"), SoundView("Two", waveform=False)
    views[0].share_time(views[1])
    for view in views:
        qtbot.addWidget(view)
        view.show()
        view.show_sound(sound)
    settle()
    views[0].spectrogram.move_view(QPointF(200, 50), 0.1)
    assert views[1].span_s == views[0].span_s
    qtbot.waitUntil(lambda: np.ptp(views[1].spectrogram.chart.layers[0].x) < 1.1, timeout=60_000)
    press(views[1], "Play")
    press(views[0], "Export…")
    settle()
    assert played[0].duration_s == pytest.approx(1, abs=0.001)
    assert np.array_equal(soundfile.read(tmp_path / "out.wav", dtype="float32")[0], sound.samples)


def test_a_view_says_what_is_wrong_with_a_sound(qtbot, settle, tmp_path):
    view = SoundView()
    qtbot.addWidget(view)
    view.show()
    view.show_sound(Sound(np.zeros(1), 8000))
    settle()
    view.grab()
    assert "silent" in view.label.text() and view.spectrogram.chart.has_image
    (tmp_path / "text.wav").write_text("not a sound")
    view.show_sound(tmp_path / "text.wav")
    settle()
    assert view.audio is None and "cannot be read" in view.spectrogram.chart.message
