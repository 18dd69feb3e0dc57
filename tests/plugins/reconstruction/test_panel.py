import pytest
from PyQt6.QtCore import Qt

from isoresponse.plugins.audio import write_sound
from isoresponse.plugins.reconstruction import Degradation, degrade, examples
from isoresponse.plugins.reconstruction.panel import experiments


@pytest.fixture
def panel(open_panel, brief):
    return open_panel("reconstruction")


def test_the_example_runs_by_itself_and_is_marked(panel, settle):
    tab = panel.restoring
    tab.sound.try_example(examples.utterance)
    settle()
    assert all("Synthesised" in view.label.text() for view in tab.views.values())
    assert tab.comparison.scores["restored"].stoi > tab.comparison.scores["degraded"].stoi
    assert tab.scores["restored"].text() == str(tab.comparison.scores["restored"])
    before, after = (abs(tab.differences[state].chart.layers[0].values).mean() for state in ("degraded", "restored"))
    assert after < before and not panel.unsaved


def test_restoring_a_file_then_saving_and_loading_the_codebook(panel, qtbot, settle, clean, good, tmp_path):
    tab = panel.restoring
    degrade(clean, Degradation.quantisation(3), tmp_path / "in.wav")
    tab.sound.open(tmp_path / "in.wav")
    tab.good.open(good)
    settle()
    qtbot.mouseClick(tab.restore_button, Qt.MouseButton.LeftButton)
    settle()
    assert "3 bits" in tab.status.text()
    assert tab.views["clean"].audio is None
    assert tab.views["restored"].audio.duration_s == clean.duration_s
    assert panel.unsaved == "the trained codebook"
    tab.save(tmp_path / "my.codebook")
    settle()
    assert not panel.unsaved
    tab.good.put([])
    assert tab.codebook is None
    tab.load(tmp_path / "my.codebook")
    settle()
    assert "trained for 1 condition" in tab.good.label.text()
    assert len(tab.codebook.fits) == 1


def test_a_sound_from_the_codebook_is_called_unfair(panel, settle, good):
    tab = panel.restoring
    tab.sound.put([good / "0.wav"])
    tab.good.put(sorted(good.iterdir()))
    tab.form.put(damage="level")
    tab.restore()
    settle()
    assert "no fair test" in tab.status.text()
    assert "clipped at -0.1 and 0.1" in tab.status.text()


def test_a_clean_sound_taken_for_degraded_is_explained(panel, qtbot, clean, tmp_path):
    tab = panel.restoring
    write_sound(tmp_path / "clean.wav", clean)
    tab.sound.put([tmp_path / "clean.wav"])
    tab.form.put(method="subtraction")
    tab.restore()
    with qtbot.waitSignal(tab.job_bar.job.failed, timeout=60_000) as failure:
        pass
    assert "degrade it first" in failure.args[0]


@pytest.mark.parametrize(("kind", "rows"), [("sweep", 16), ("similarity", 2)])
def test_the_experiments_fill_the_table_and_plots(panel, qtbot, settle, monkeypatch, kind, rows):
    monkeypatch.setattr(experiments, "_EXAMPLE_MINUTES", (0.1, 0.15))
    tab = panel.experiments
    panel.tabs.setCurrentWidget(tab)
    tab.speaker.put(examples.one_voice(1, 12.0), synthesised=True)
    tab.form.put(kind=kind, method="subtraction")
    qtbot.mouseClick(tab.run_button, Qt.MouseButton.LeftButton)
    settle()
    assert tab.table.total() == rows
    assert all("synthesised" in chart.title for chart in tab.section.charts.values())
