import pytest
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtWidgets import QMessageBox

from isoresponse.acquisition import load_stimuli
from isoresponse.app.live import messages as m
from isoresponse.app.plugin.panel import report_sections
from isoresponse.plugins.coherence import load_ensembles, save_ensembles


@pytest.fixture
def panel(open_panel):
    return open_panel("coherence")


@pytest.fixture
def opened(panel, ensembles, tmp_path, settle):
    save_ensembles(ensembles, tmp_path / "a.npz")
    panel.open(tmp_path / "a.npz")
    settle()
    return panel


def test_filters_emerge_and_cancelling_keeps_the_earlier_ones(opened, speech, qtbot, settle):
    panel = opened
    panel.sounds.open(speech)
    settle()
    panel.form.put(filters=20, passes=1000, band=(250.0, 8000.0))
    panel.buttons["learn"].click()
    qtbot.waitUntil(lambda: panel.gallery.tiles.chart.title.startswith("Learning over 250 ms"), timeout=120_000)
    assert panel.gallery.objective.chart.layers and not panel.buttons["save"].isEnabled()
    panel.job_bar.cancel()
    settle()
    assert list(panel.ensembles) == [0.01, 0.05] and panel.gallery.tiles.chart.title.startswith("Most coherent")
    panel.form.put(passes=2)
    panel.buttons["learn"].click()
    settle()
    assert list(panel.ensembles) == [0.25] and len(panel.gallery.ensemble) == 20
    assert all(plot.chart.layers for plot in panel.analyses) and "too slowly" in panel.remarks.text()


def test_a_clicked_filter_is_corrected_counted_guarded_and_saved(opened, qtbot, settle, tmp_path, monkeypatch):
    gallery = opened.gallery
    frame = gallery.tiles.projection().frame
    place = QPointF(frame.left() + 0.15 * frame.width(), frame.top() + 0.75 * frame.height())
    qtbot.mouseClick(gallery.tiles.viewport(), Qt.MouseButton.LeftButton, pos=place.toPoint())
    assert gallery.detail.chart.title.startswith("Filter 12")
    shape = "noisy" if gallery.ensemble.classes[11] != "noisy" else "temporal"

    def percentage():
        settle()
        return next(layer.y[1] for layer in opened.analyses[2].chart.layers if layer.name == shape)

    before = percentage()
    gallery.shape.fields["shape"].put(shape)
    assert percentage() == pytest.approx(before + 100 / 12)
    monkeypatch.setattr(QMessageBox, "exec", lambda *_: QMessageBox.StandardButton.Cancel)
    opened.open(tmp_path / "a.npz")
    assert percentage() > before
    opened.save(tmp_path / "b.npz")
    settle()
    assert load_ensembles(tmp_path / "b.npz")[0].corrections == {11: shape}


def test_filters_reach_the_experiment_and_its_report(opened, speech, settle):
    sent = []
    assert not opened.buttons["features"].isEnabled()
    opened.session.send = sent.append
    opened.session.publish(m.Catalogue(load_stimuli(speech), None, {}, ()))
    settle()
    opened.buttons["report"].click()
    opened.buttons["features"].click()
    settle()
    assert sent[0].name == "temporal coherence" and [array.shape for array in sent[0].arrays] == [(400, 12)] * 5
    assert "Shapes" in report_sections(opened.session)[0].charts
