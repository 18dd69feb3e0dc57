import numpy as np
import pytest
from PyQt6.QtCore import Qt

from isoresponse.acquisition import load
from isoresponse.analysis.protocols import PROTOCOLS, Comparison, compare
from isoresponse.app.charts.comparison import VIEWS, Focus
from isoresponse.app.live.messages import Shown, StartOpened
from isoresponse.app.ui import Session
from isoresponse.app.window.panels.compare import ComparePanel


def test_every_view_draws_the_tables_numbers_under_every_protocol(folder):
    comparison = compare(load(folder), methods="strf,blind", protocols=list(PROTOCOLS), splits=2)
    for protocol in PROTOCOLS:
        for name, view in VIEWS.items():
            charts = view.charts(Focus.of(comparison, protocol, "strf", "u5"))
            assert charts[-1].layers, (protocol, name)
    rows = comparison.tables["methods"].query("method == 'strf' and protocol == 'folds'")
    focus = Focus.of(comparison)
    assert VIEWS["scores"].charts(focus)[0].layers[-1].x["strf"] == pytest.approx(rows["pair_score"].mean())
    assert VIEWS["prediction"].charts(focus)[0].layers[2].y["folds"] == pytest.approx(rows["regression_error"].mean())
    areas = VIEWS["cells"].charts(focus)
    assert [chart.title for chart in areas] == ["A1; all features", "IC; all features"] and areas[0].layers[
        0
    ].values.sum(0) == pytest.approx(1)


@pytest.mark.parametrize("options", [{"units": "u5"}, {"units": "u5", "selective": 0.01}])
def test_with_nothing_scored_every_view_says_so(folder, options):
    focus = Focus.of(compare(load(folder), **options))
    assert all(view.charts(focus)[0].message for view in VIEWS.values())


def test_the_panel_compares_cancels_draws_and_feeds_the_embedding(qtbot, folder):
    def press(button):
        qtbot.waitUntil(button.isEnabled)
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    session = Session()
    panel = ComparePanel(session)
    qtbot.addWidget(panel)
    panel.show()
    assert not panel.start_button.isEnabled()
    session.open(StartOpened(folder))
    try:
        panel.methods.put(("strf", "euclidean"))
        press(panel.start_button)
        panel.job_bar.cancel()
        press(panel.start_button)
        qtbot.waitUntil(panel.table.isVisible)
        assert session.get(Comparison).plan.methods == ("strf", "euclidean") and len(panel.table.shown()) == 6
        for view in VIEWS:
            panel.view.put(view)
            qtbot.waitUntil(lambda view=view: panel.plots[0].accessibleName() == f"methods-{view}-1")
            panel.grab()
            assert not panel.empty.text() and bool(panel.plots[0].chart.layers) == (view != "groups")
        panel.plots[0].picked.emit(["02"])
        assert session.cells.units == ("02",)
        panel.method.put("euclidean")
        press(panel.show_button)
        qtbot.waitUntil(lambda: session.method == "euclidean")
        assert np.linalg.matrix_rank(session.get(Shown).snapshot.coordinates) == 2
    finally:
        session.close(wait=True)
    qtbot.waitUntil(lambda: "Open a recording" in panel.empty.text())
