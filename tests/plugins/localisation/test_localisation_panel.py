import numpy as np
import pytest

from isoresponse.acquisition.sounds import Sound
from isoresponse.analysis import Experiment
from isoresponse.app.live.messages import Catalogue
from isoresponse.plugins.localisation import render, render_stimuli


@pytest.fixture
def panel(open_panel):
    return open_panel("localisation")


def test_rendered_sounds_join_the_experiment_with_their_azimuth(panel, settle, rng, monkeypatch):
    tab, sent, burst = panel.rendering, [], Sound(0.1 * rng.normal(size=1600), 16000)
    experiment = Experiment(render_stimuli([burst], [5, 10]), window=(0, 0.1))
    panel.session.publish(Catalogue(experiment.stimuli, experiment.rows, {}, ()))
    monkeypatch.setattr(panel.session, "send", sent.append)
    tab.picker.put([burst])
    tab.set_form.put(directions=4)
    tab.send_button.click()
    settle()
    experiment.add_stimuli(sent[0].stimuli)
    assert experiment.stimuli.parameters["azimuth"].tolist() == [5, 10, -180, -90, 0, 90]
    assert "from 60°" in tab.view.label.text()
    tab.form.fields["elevation"].put(40)
    settle()
    assert (tab.view.audio, "not measured" in tab.previewing.label.text()) == (None, True)


def test_an_experiment_is_drawn_with_what_it_was_run_on(panel, settle, qtbot, voices):
    tab = panel.experiments
    panel.tabs.setCurrentWidget(tab)
    tab.train.put(voices[:2])
    tab.test.put(voices[5:], synthesised=True)
    tab.form.put(directions=2, snr_db=30)
    tab.run_button.click()
    settle()
    qtbot.waitUntil(lambda: "synthesised speech, 30 dB" in tab.caption.text())
    assert tab.plots["confusions"][1].chart.layers[0].values.sum(0) == pytest.approx([100, 100])


def test_a_saved_model_locates_a_recording(panel, settle, model, voices, tmp_path):
    tab = panel.locating
    panel.tabs.setCurrentWidget(tab)
    model.save(tmp_path / "model.npz")
    tab.open(tmp_path / "model.npz")
    tab.recording.put([Sound(render(voices[4], -90).samples[:, 0], 16000)])
    settle()
    assert (tab.bearings, "which ear" in tab.applying.label.text()) == (None, True)
    tab.how.fields["ear"].put("left")
    settle()
    assert np.nanmedian(tab.bearings.azimuth_deg) == pytest.approx(-90, abs=10) and tab.directions.chart.has_image
    tab.recording.put([render(voices[4], 40)])
    tab.how.fields["ear"].put(None)
    settle()
    assert "Direction: 40°" in tab.answer.text()
    assert list(tab.view.waveform.chart.y_ticks.values()) == ["left", "right"]
