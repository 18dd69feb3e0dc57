from PyQt6.QtWidgets import QApplication

from isoresponse.app.charts import Band
from isoresponse.app.live import messages as m


def test_a_test_is_proposed_started_and_followed_to_its_end(window, qtbot):
    session = window.session
    window.experiments.start(m.StartDemo(trials=120, trials_per_s=float("inf")))
    qtbot.waitUntil(lambda: bool(session.status and session.status.paused and session.get(m.Catalogue)))
    session.select_cells(["mid-high"])
    panel = window.workspace().reveal("iso-test").panel
    qtbot.waitUntil(lambda: "Propose" in panel.empty.text() and panel.propose.isEnabled())
    panel.propose.click()
    qtbot.waitUntil(panel.start.isVisible)
    assert "True matches need about" in panel.details.text()
    assert not session.status.tests

    panel.start.click()
    qtbot.waitUntil(panel.stop.isVisible)
    assert session.status.guidance.goal == "iso"
    session.send(m.SetGoal("drive"))
    qtbot.waitUntil(panel.resume.isVisible)
    panel.resume.click()
    session.send(m.SetPace(100))
    session.send(m.Pause(False))
    qtbot.waitUntil(lambda: panel.copy.isVisible() and session.status.guidance.goal == "map")
    session.send(m.Pause())
    qtbot.waitUntil(lambda: any(entry.text.startswith("Test 1: ") for entry in session.log))
    (result,) = session.get(m.Tests).results
    assert panel.headline.text().startswith(f"Test 1: {result.outcome} after {result.trials} trials.")
    ended = next(entry for entry in session.log if entry.text.startswith("Test 1: "))
    assert ended.trials < 120 + result.trials + 50
    assert sum(isinstance(layer, Band) for layer in panel.course.chart.layers) == 3
    panel.copy.click()
    assert QApplication.clipboard().text().startswith("For mid-high, we predicted")
