"""The overview, the Tuning panel and pinned cells."""

from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt

from isoresponse.analysis.snapshot import CellScores
from isoresponse.app.charts import Labels, Points
from isoresponse.app.charts.cell.overview import tally
from isoresponse.app.live import messages as m

TUNED = "<b>tuned</b>"


def means(plot):
    return next(layer for layer in plot.chart.layers if isinstance(layer, Points))


def test_the_first_screen_says_which_cells_are_tuned_and_to_what(qtbot, window, bench, tones):
    loop = bench(tones, "opened")
    loop.describe()
    docks = window.workspace().docks
    overview, tuning = docks["overview"].panel, docks["tuning"].panel
    assert overview.isVisible() and overview.tally.text().startswith("1 of 2 tuned")
    texts = {text for layer in overview.plot.chart.layers if isinstance(layer, Labels) for text in layer.texts}
    assert {TUNED, "≥ 32 kHz", "flat"} <= texts
    assert tuning.isVisible() and tuning.sentence.text().startswith("Best at 32 kHz or above")
    assert (tuning.plots[0].chart.x, tuning.plots[0].chart.log_x) == ("Frequency (kHz)", True)
    qtbot.mouseClick(overview.plot.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(170, 40))
    loop.settle()
    assert loop.session.cells.units == ("flat",) and tuning.sentence.text().startswith("Not")


def test_the_best_cell_is_selected_until_the_user_picks_one(bench, tones):
    loop = bench(tones, "rig")

    def score(**prediction):
        cells = [
            CellScores(u, 9, 9, "done", response_r=r) for u, r in zip(tones.units, prediction.values(), strict=True)
        ]
        loop.session.receive(m.Scores(tuple(cells), 96))
        return loop.session.cells.units

    assert score(first=0.2, second=0.6) == score(first=0.65, second=0.6) == ("flat",)
    assert score(first=0.9, second=0.6) == (TUNED,)
    loop.session.select_cells([TUNED])
    assert score(first=0.1, second=0.9) == (TUNED,)


def test_a_thousand_cells_sort_by_depth_and_only_those_in_view_are_drawn(window, bench, tones):
    loop, units = bench(tones, "opened"), tuple(f"u{number}" for number in range(1000))
    loop.session.receive(replace(loop.session.status, units=units))
    loop.session.receive(m.Catalogue(tones.stimuli, tones.rows, {"y_um": {u: u[1:] for u in units}}, ()))
    overview, loop.answers = loop.panel("overview"), False
    overview.order.put("depth")
    loop.session.select_cells(["u500"])
    loop.settle()
    names = [text for layer in overview.plot.chart.layers for text in getattr(layer, "texts", ()) if text in units]
    assert overview.units == list(units[::-1]) and "u500" in names and len(names) < 50
    window.step_cell(1)
    assert loop.session.cells.units == ("u499",)


def test_the_tally_counts_the_time_until_most_are_done():
    cells = [CellScores("u", 9, 9, "still improving", trials_needed=n) for n in (60, 120, 600, 99_000)]
    cells += [CellScores("u", 9, 9, "done", trials_needed=0), CellScores("u", 9, 9, "no better than chance")]
    assert tally(cells, 6, 2.0, since=120) == "5 of 6 tuned, 1 done, about 4 minutes left"
    assert tally(cells, 2000, 2.0) == "5 tuned so far, with 6 of 2,000 scored"


def test_a_slice_can_be_chosen(bench, tones):
    loop = bench(tones, "opened")
    loop.describe()
    tuning = loop.panel("tuning")
    tuning.held[0].put(("frequency_hz", 1000.0))
    loop.settle()
    assert tuning.plots[1].chart.title == "Level at 1 kHz"
    assert means(tuning.plots[1]).y == pytest.approx(tones.responses(TUNED).mean[[2, 10, 18], 0])


def test_pinned_cells_stand_side_by_side_on_one_scale(window, bench, tones):
    loop = bench(tones, "opened")
    loop.describe()
    for unit in tones.units:
        loop.session.select_cells([unit])
        loop.panel("tuning").pin.click()
    loop.settle()
    pinned = window.workspace().docks["pinned"].panel
    first, second = (plot.chart for plot in pinned.plots[:2])
    assert pinned.isVisible() and (first.title, second.title) == tones.units and first.view("y") == second.view("y")
    pinned.view.put("learned")
    loop.settle()
    assert "dimension" in pinned.plots[0].chart.x.lower()


def test_held_out_stimuli_are_ringed(bench, tones):
    loop = bench(tones)
    panel = loop.panel("embeddings")
    panel.held_out.put(True)
    loop.settle()
    rings = [next(layer for layer in plot.chart.layers if layer.name == "held out") for plot in panel.plots.values()]
    assert [np.size(ring.x) for ring in rings] == [4, 4, 4]


def test_a_layout_saved_before_there_was_an_overview_gains_it(window, bench, tones, monkeypatch):
    loop, workspace = bench(tones), window.workspace()
    window.toggle_panel("next")
    for name in ("overview", "tuning"):
        workspace.docks[name].setObjectName("unknown")
        workspace.docks[name].hide()
    window.use_layout("Analysis")
    for name in ("overview", "tuning"):
        workspace.docks[name].setObjectName(name)
    window.use_layout("Recording")
    loop.settle()
    assert [workspace.docks[name].in_view() for name in ("overview", "tuning", "next")] == [True, True, False]


def test_a_cell_is_drawn_before_it_is_fitted_and_stays_while_others_are_described(bench, tones):
    loop = bench(tones, "opened")
    loop.describe()
    session, loop.answers = loop.session, False
    tuning, responses, flat = loop.panel("tuning"), loop.panel("responses"), session.tuning("flat")
    session.receive(m.Tunings({TUNED: session.tuning(TUNED)}, 96, more=True))
    session.select_cells(["flat"])
    session.receive(m.Responses((TUNED,), tones.snapshot(TUNED).raster))
    assert not session.get(m.Responses)
    session.receive(m.Responses(("flat",), tones.snapshot("flat").raster))
    loop.settle()
    assert not session.get(m.Shown) and tuning.sentence.text() == flat.sentence and responses.subject == "flat"
    assert sorted(means(responses.trials).y) == sorted(trial.values[1] for trial in tones.trials)
