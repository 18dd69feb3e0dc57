"""A space in the window: its editor, its map, the goal's level and the budget."""

from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtWidgets import QTableWidgetItem

from isoresponse.acquisition import Parameter, Space, Trial
from isoresponse.acquisition.ready_made import TONE
from isoresponse.analysis import Budget, Experiment
from isoresponse.app.charts import Line
from isoresponse.app.live import messages as m
from isoresponse.app.live.loop.startup import play_through
from isoresponse.app.live.workers.response_maps import GridRun, response_maps
from isoresponse.app.window.rig import SetupDialog, keys, space_editor


@pytest.fixture(scope="module")
def visual():
    return play_through(m.StartDemo(150, visual=True))


def test_the_demo_finds_the_field_beside_a_grid_of_as_many_trials(visual):
    grid = GridRun(0, visual.settings.window)
    (guided, _, truth), text = grid.beside(visual, 20.0, None)
    assert len(grid.experiment.trials) == 150 and "150 trials each" in text
    assert grid.agreement(visual) > 0.85
    drawn, true = ([layer for layer in chart.layers if isinstance(layer, Line)][-1] for chart in (guided, truth))
    assert np.nanmean([drawn.x, drawn.y], 1) == pytest.approx(np.nanmean([true.x, true.y], 1), abs=1)
    assert [layer.dashed for layer in guided.layers if isinstance(layer, Line)] == [True, True, False]
    assert "does not cross 500 spikes/s" in response_maps(visual, visual.units[0], 500, None, False)[1]


def test_the_map_follows_the_level_of_the_goal(bench, visual):
    made = bench(visual, "rig")
    made.score(verdict="still improving")
    form = made.panel("next").form
    made.session.receive(replace(made.session.status, guidance=m.GuidanceState("boundary")))
    made.settle()
    form.fields["level"].put(25)
    form.fields["level"].editingFinished.emit()
    assert made.sent[-1] == m.SetGoal("boundary", level=25.0)
    made.session.receive(replace(made.session.status, guidance=m.GuidanceState("boundary", level=25.0)))
    panel = made.panel("response-map")
    assert panel.view.count() == 1  # no average over the other parameters, whose values guidance chose
    assert panel.words.text().startswith("Contour at 25 spikes/s, with orientation")
    made.session.receive(replace(made.session.status, guidance=m.GuidanceState("boundary", level=15.0)))
    made.settle()
    assert panel.words.text().startswith("Contour at 15 spikes/s")


def test_a_new_point_waits_for_its_snapshot_and_can_be_skipped_but_not_banned(bench, visual):
    experiment = visual.rebuilt()
    made = bench(experiment, "rig")
    session, panel, before = made.session, made.panel("responses"), len(experiment.stimuli)
    session.receive(m.Upcoming((replace(experiment.suggest_batch(1, keep=False)[0], stimulus="p9999"),)))
    keys.ban(session)
    keys.skip(session)
    assert [sent for sent in made.sent if isinstance(sent, m.Ban | m.Skip)] == [m.Skip(None)]
    experiment.add_points({"mine": experiment.stimuli.point(0) | {"x_deg": 0.5}})
    session.receive(m.Catalogue(experiment.stimuli, experiment.rows, {}, ()))
    made.settle()
    assert not panel.empty.text() and len(session.need(m.Catalogue).stimuli) == before
    session.receive(m.Shown(m.Select(session.cells.units), experiment.snapshot(list(session.cells.units), quick=True)))
    made.settle()
    assert not panel.empty.text() and len(session.need(m.Catalogue).stimuli) == before + 1


def test_a_rendered_tone_has_a_picture_and_can_be_heard_and_a_blank_is_named(qtbot, bench, monkeypatch):
    experiment, heard = Experiment(TONE.space, window=(0, 0.1)), []
    point = {parameter.name: parameter.high for parameter in TONE.parameters} | {"hz": 4000.0, "render": "tone"}
    experiment.add_points({"mine": point, "blank": None})
    for stimulus in ("mine", "blank", "blank"):
        experiment.add(Trial.of_spikes(stimulus, {"u": [0.01]}))
    monkeypatch.setattr("isoresponse.app.window.options.play", heard.append)
    made = bench(experiment, "rig")
    made.session.select_stimuli(["mine"])
    panel = made.panel("stimulus")
    panel.play.click()
    qtbot.waitUntil(lambda: bool(heard and panel.picture.chart.layers))
    image, samples = panel.picture.chart.layers[0], heard[0].samples.ravel()
    assert np.abs(np.fft.rfft(samples)).argmax() / heard[0].duration_s == pytest.approx(4000, abs=20)
    share = (image.values.mean(1).argmax() + 0.5) / len(image.values)
    assert image.y[0] * (image.y[1] / image.y[0]) ** share == pytest.approx(4, rel=0.1)
    assert list(made.panel("responses").trials.chart.y_ticks.values()) == ["4", "blank"]


def test_the_rig_panel_sets_a_budget(bench, tones):
    made = bench(tones, "rig")
    form = made.panel("rig").budget
    form.fields["trials"].put(500)
    form.fields["when_done"].click()
    assert made.sent[-1] == m.SetBudget(Budget(500, None, True))


def test_ranges_typed_in_the_editor_become_the_stimuli_of_the_setup(qtbot, tmp_path, monkeypatch):
    def fill(editor):
        for line, texts in enumerate([("hz", "500", "32000", "", "Hz"), ("ear", "", "", "", "", "", "left|right")]):
            for place, text in enumerate(texts):
                editor.table.setItem(line, place, QTableWidgetItem(text))
        editor.table.cellWidget(0, 3).put("log")
        editor.rules.setPlainText("khz > 16")
        editor.save_button.click()
        assert "names 'khz'" in editor.problem.text() and not editor.result()
        editor.rules.setPlainText("hz > 16000 and ear = left")
        editor.save_button.click()
        return editor.result()

    monkeypatch.setattr(space_editor, "ask_save", lambda *_: tmp_path / "mine.csv")
    monkeypatch.setattr(space_editor.SpaceEditor, "exec", fill)
    qtbot.addWidget(dialog := SetupDialog())
    dialog.ranges.click()
    qtbot.waitUntil(lambda: "Ranges of hz, ear" in dialog.found.text(), timeout=60_000)
    parameters = Parameter("hz", 500, 32000, "log", "Hz"), Parameter("ear", levels=("left", "right"))
    space = Space(parameters, "hz > 16000 and ear = left")
    assert Space.read(dialog.files["stimuli"]) == space
    qtbot.addWidget(again := space_editor.SpaceEditor(None, space))
    assert again.space() == space


def test_a_test_s_new_points_may_be_heard_of_before_the_stimuli(bench, visual):
    made = bench(visual, "rig")
    panel, ahead = made.panel("iso-test"), visual.rebuilt()
    result = ahead.start_test(ahead.units[0]).result()
    assert len(ahead.stimuli) > len(visual.stimuli)
    made.session.receive(m.Tests((result,)))
    made.settle()
    assert "Adding" in panel.empty.text()
