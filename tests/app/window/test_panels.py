from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt

from isoresponse.app.charts import Area, Image, Labels, Pictures, Points, Span
from isoresponse.app.live import messages as m
from isoresponse.app.ui import Plot
from isoresponse.app.window.options import change_options
from isoresponse.app.window.panels import PANELS
from isoresponse.app.window.panels.cell.pinned import pin

LEFT = Qt.MouseButton.LeftButton
GOOD = {"verdict": "done", "pair_score": 0.6}


def pixel(plot, x, y):
    to = plot.projection()
    return QPoint(round(to.x(x)[0]), round(to.y(y)[0]))


def layers(plot, kind):
    return [layer for layer in plot.chart.layers if isinstance(layer, kind)]


@pytest.mark.parametrize("name", ["chirps", "tones"])
def test_every_panel_draws_or_says_why_not(bench, request, name):
    loop = bench(request.getfixturevalue(name))
    loop.describe()
    pin(loop.session, loop.experiment.units[:2])
    loop.session.select_rows([2])
    empty = set()
    for kind in PANELS:
        panel = loop.panel(kind.id)
        assert panel.help
        assert not panel.grab().isNull()
        empty |= {kind.id} if panel.empty.text() else set()
        for plot in panel.findChildren(Plot):
            assert not plot.isVisible() or plot.chart.layers or plot.chart.message
    assert empty <= {"cell-map", "iso-test", "new-stimuli", "response-map"}
    assert ("response-map" in empty) == (not loop.experiment.stimuli.parameters)


def test_only_a_cell_that_beats_chance_gets_a_confident_picture(bench, chirps):
    loop = bench(chirps)
    embeddings, axes = loop.panel("embeddings"), loop.panel("axes")
    learned = embeddings.plots["learned"]
    assert "Not scored" in embeddings.caution.text()
    assert axes.caution.isVisible() and not layers(learned, Area | Span)
    loop.score(**GOOD)
    assert layers(learned, Area | Span) and not axes.caution.isVisible()
    assert {(layer.colour, layer.symbol) for layer in layers(learned, Points)} == {
        (colour, symbol) for colour in ("low", "high") for symbol in ("disc", "ring")
    }
    loop.score(verdict="no better than chance", pair_score=0.01)
    assert {layer.colour for layer in learned.chart.layers} == {"muted"}
    assert "No better than chance" in axes.empty.text()
    loop.window.menus.actions["draw_chance"].trigger()
    loop.settle()
    assert not axes.empty.text() and axes.caution.isVisible()


def test_counts_give_a_one_dimensional_metric_and_contours_that_follow_frequency(bench, tones):
    loop = bench(tones)
    loop.score(**GOOD)
    chart = loop.panel("embeddings").plots["learned"].chart
    assert "one-dimensional" in chart.title and chart.y == "Stimuli (count)"
    plot = loop.panel("response-map").plots[0]
    field = layers(plot, Image)[0].values
    assert plot.chart.log_x and not plot.chart.log_y
    assert np.ptp(np.nanmean(field, axis=0)) > 10 * np.ptp(np.nanmean(field, axis=1))


def test_an_empty_score_says_why(bench, tones):
    loop = bench(tones)
    loop.score(reasons=dict.fromkeys(("response_r", "p_value"), "Too few stimuli."))
    assert loop.panel("cells").table.model().index(0, 3).data(Qt.ItemDataRole.ToolTipRole) == "<p>Too few stimuli.</p>"
    assert loop.panel("trust").table.model().index(0, 1).data() == "Too few stimuli."
    assert "Too few stimuli." in loop.panel("embeddings").caution.text()


def test_the_last_cell_is_never_shown_under_the_new_name(qtbot, bench, chirps):
    loop = bench(chirps)
    panel, (first, second) = loop.panel("embeddings"), chirps.units[:2]
    loop.answers = False
    loop.window.menus.actions["next cell"].trigger()
    assert loop.session.cells.units == (second,)

    def blank():
        assert panel.subject == first or not panel.plots["learned"].isVisible()
        return panel.subject == second

    assert not blank()
    qtbot.waitUntil(blank)
    assert second in panel.empty.text()
    assert loop.panel("distances").subject == second


def test_a_cell_under_the_pointer_is_fitted_ahead(qtbot, bench, chirps):
    loop = bench(chirps)
    table = loop.panel("cells").table
    qtbot.mouseMove(table.viewport(), table.visualRect(table.model().index(5, 0)).center())
    qtbot.waitUntil(lambda: loop.sent[-1].ahead == chirps.units[5:6])
    assert loop.session.cells.units == chirps.units[:1]


def test_hover_shows_a_stimulus_and_a_click_selects_it_everywhere(qtbot, bench, chirps):
    loop = bench(chirps)
    panel = loop.panel("embeddings")
    plot, places = panel.plots["features"], loop.session.snapshot().embeddings["features"].coordinates
    row = int(places[:, 0].argmax())
    name, place = chirps.stimuli.ids[row], pixel(plot, *places[row])
    qtbot.mouseMove(plot.viewport(), place)
    assert panel._card.isVisible() and panel._card.name.text() == name
    assert loop.panel("stimulus").name.text() == name
    qtbot.mouseClick(plot.viewport(), LEFT, pos=place)
    assert loop.panel("stimuli").table.selected() == [name]
    assert len(layers(panel.plots["learned"], Points)[-1].x) == 1
    change_options(loop.session, thumbnails=True)
    loop.settle()
    assert layers(plot, Pictures)[0].ids[0] == row


def test_dragging_the_window_refits_on_whole_bins(qtbot, bench, chirps):
    loop = bench(chirps)
    plot = loop.panel("responses").psth
    qtbot.mousePress(plot.viewport(), LEFT, pos=pixel(plot, 0.1, 1))
    qtbot.mouseMove(plot.viewport(), pixel(plot, 0.142, 1))
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=pixel(plot, 0.142, 1))
    assert loop.sent[-1] == m.ChangeSettings({"window": (0.0, 0.14)})


@pytest.mark.parametrize("goal", ["drive", "boundary", "iso"])
def test_choosing_a_goal_for_the_selected_cell(qtbot, bench, tones, goal):
    loop = bench(tones)
    loop.session.select_stimuli(["t5"])
    panel = loop.panel("next")
    first = loop.session.get(m.Upcoming).suggestions[0]
    assert panel.list.item(0).text() == f"{first.stimulus}: {first.reason}"
    panel.form.put(goal=goal)
    qtbot.keyClick(panel.form.fields["units"], Qt.Key.Key_Down)
    reference = "t5" if goal == "iso" else None
    assert loop.sent[-1] == m.SetGoal(goal, tones.units[:1], reference)
    loop.session.receive(replace(loop.session.status, guidance=m.GuidanceState(goal, tones.units[:1], reference)))
    loop.settle()
    assert panel.form.fields["reference"].isVisible() == (goal == "iso")


def test_another_method_is_named_until_the_user_goes_back(bench, tones):
    loop = bench(tones)
    loop.session.show_method("SVR", loop.session.snapshot())
    panel = loop.panel("embeddings")
    assert panel.subject.endswith("by SVR")
    panel.back.click()
    loop.settle()
    assert panel.subject == tones.units[0]


def test_too_little_data_is_withdrawn_once_the_trials_have_outgrown_it(bench, tones):
    loop = bench(tones)
    loop.score()
    assert loop.session.scores("flat").verdict == "too little data"
    loop.session.receive(replace(loop.session.status, trials=1000))
    assert loop.session.scores("flat") is None and "Not scored" in loop.panel("embeddings").caution.text()


def test_an_excluded_cell_gets_no_picture_of_its_metric(bench, tones):
    loop = bench(tones)
    loop.session.select_cells(["flat"])
    loop.session.receive(replace(loop.session.status, excluded_units=frozenset({"flat"})))
    assert "Excluded" in loop.panel("response-map").empty.text()


def test_contours_are_labelled_and_their_axes_have_units(bench, tones):
    loop = bench(tones)
    loop.score(**GOOD)
    plot = loop.panel("response-map").plots[0]
    assert (plot.chart.x, plot.chart.y, plot.chart.log_x) == ("Frequency (kHz)", "Level (dB)", True)
    on_light, on_dark = layers(plot, Labels)
    for labels in (on_light, on_dark):  # the simulated rate is the root of the frequency
        assert [float(text) for text in labels.texts] == pytest.approx((1000 * labels.x) ** 0.5, rel=0.25)
    assert min(on_light.x) > max(on_dark.x) and on_dark.colour == "white" != on_light.colour


def test_embeddings_are_coloured_by_a_parameter(bench, tones):
    loop = bench(tones)
    panel = loop.panel("embeddings")
    panel.colour.put("parameter level_db")
    loop.settle()
    levels = tones.stimuli.parameters["level_db"]
    found = {layer.name: set(levels[layer.ids]) for layer in layers(panel.plots["learned"], Points)}
    assert found == {"30": {30}, "50": {50}, "70": {70}} and panel.key.chart.title == "Level (dB)"


def test_another_method_comes_to_the_front_and_gives_way_when_the_stimuli_change(bench, tones):
    loop = bench(tones)
    compare = loop.panel("compare")
    compare._fitted("SVR", tones.snapshot(list(loop.session.cells.units)))
    assert loop.window.workspace().docks["embeddings"].in_view() and loop.session.method == "SVR"
    loop.session.receive(m.Catalogue(tones.stimuli, tones.rows, {}, ()))
    assert not loop.session.method
