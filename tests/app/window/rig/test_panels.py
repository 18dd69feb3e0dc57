import time

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import QInputDialog, QPushButton, QWidget

from isoresponse.acquisition.journal.log import LogEntry
from isoresponse.acquisition.sources.base import Link
from isoresponse.analysis.drift import find_flags, trial_rates
from isoresponse.app.live import messages as m
from isoresponse.app.window.bars import ToolBar
from isoresponse.app.window.rig import LogPanel, ProbePanel, RigPanel, StabilityPanel, StimulusCheckPanel, actions


def test_each_key_sends_its_command(qtbot, loop):
    qtbot.addWidget(window := QWidget())
    window.addActions(actions(loop.session, window))
    with qtbot.waitActive(window):
        window.show()
    loop.play(3, u=10)
    loop.session.select_cells(["u"])
    loop.sent.clear()
    qtbot.keyClicks(window, "spbxt")
    qtbot.keyClick(window, "z", Qt.KeyboardModifier.ControlModifier)
    assert loop.sent == [m.Skip("b"), m.Pin(("b",)), m.Ban(("b",)), m.Exclude(units=("u",)), m.Exclude((2,))]

    loop.report(guidance=m.GuidanceState(banned=frozenset("d")), excluded_trials=frozenset({2}), undo="Exclude trial 3")
    loop.session.select_stimuli(["d"])
    loop.sent.clear()
    qtbot.keyClicks(window, "sbt")
    qtbot.keyClick(window, "z", Qt.KeyboardModifier.ControlModifier)
    qtbot.keyClick(window, "n")
    dialog = window.findChild(QInputDialog)
    dialog.setTextValue(" woke up ")
    dialog.accept()
    assert loop.sent == [m.Skip("b"), m.Ban(("d",), False), m.Exclude((1,)), m.Undo(), m.AddNote("woke up")]


@pytest.mark.parametrize(
    ("link", "counts", "spikes", "cell"),
    [
        (Link("live", "12 units"), {"u": 0, "v": 3}, "12 units", "Recorded but silent"),
        (Link("live", "12 units"), {"v": 3}, "12 units", "Not recorded"),
        (Link("lost", "No answer"), {"u": 0}, "Link lost. No answer", "Unknown while the link is down"),
        (None, {"u": 4}, "Sent by the rig", "Active (4)"),
    ],
)
def test_a_silent_cell_is_told_from_a_dead_link(loop, shown, link, counts, spikes, cell):
    loop.session.select_cells(["u"])
    loop.report(link=link, last_counts=counts, last_trial_time=time.time(), lost=2, last_problem="No edge.")
    lines = {name: line.text() for name, line in shown(RigPanel).lines.items()}
    assert lines["Spikes"].startswith(spikes)
    assert lines["Cell"].startswith(cell)
    assert (lines["Trials"], lines["Last loss"]) == ("0 stored, 2 missing.", "No edge.")


def test_a_typed_window_edge_refits_and_showing_one_does_not(qtbot, loop, shown):
    field = shown(RigPanel).window_form.fields["stop"]
    assert (field.value(), loop.sent) == (100, [])
    field.selectAll()
    qtbot.keyClicks(field, "250")
    qtbot.keyClick(field, Qt.Key.Key_Return)
    assert loop.sent == [m.ChangeSettings({"window": (0.0, 0.25)})]


def test_the_log_takes_notes_and_shows_the_newest_first(qtbot, loop, shown):
    entries = [LogEntry(0.0, 1, kind, "<b>") for kind in ("note", "suggested", "lost")]
    loop.session.receive(m.Logged(tuple(entries)))
    panel = shown(LogPanel)
    assert panel.table.shown() == [2, 0]
    panel.view.put("notes")
    qtbot.waitUntil(lambda: panel.table.shown() == [0])
    qtbot.keyClicks(panel.note, "deeper")
    qtbot.keyClick(panel.note, Qt.Key.Key_Return)
    assert loop.sent == [m.AddNote("deeper")]


def test_drifted_trials_are_offered_for_exclusion_and_the_stretch_can_be_dragged(qtbot, loop, shown):
    loop.play(100, steady=40, u=80)
    loop.play(100, steady=40, u=20)
    loop.session.select_cells(["u"])
    loop.report(flags=find_flags(trial_rates(loop.experiment)))
    loop.session.receive(m.Shown(m.Select(("u",)), loop.experiment.snapshot("u")))
    panel = shown(StabilityPanel)
    qtbot.waitUntil(lambda: "fell to" in panel.verdict.text())
    assert panel.table.shown() == ["u", "steady"]
    panel.exclude.click()
    assert loop.sent[-1].trials[0] == pytest.approx(100, abs=5)
    assert loop.sent[-1].trials[-1] == 199
    panel.gain.span_moved.emit(10.4, 12.6)
    qtbot.waitUntil(lambda: panel.trials["first"] == 11)
    panel.include.click()
    assert loop.sent[-1] == m.Exclude((10, 11), excluded=False)


def test_a_finding_of_the_stimulus_check_selects_its_stimulus(qtbot, loop, shown):
    panel = shown(StimulusCheckPanel)
    qtbot.waitUntil(lambda: "2 with a duplicate" in panel.summary.text())
    panel.table.selectRow(1)
    assert loop.session.selection.stimuli == ("d",)


def test_held_trials_show_their_advice_and_can_be_settled(loop, shown):
    loop.report(lost=5, held=4, advice="Say when.")
    panel = shown(RigPanel)
    assert panel.lines["Trials"].text() == "0 stored, 1 missing, 4 held back unlabelled."
    assert panel.lines["Last loss"].text() == "Say when." and panel.settle.isVisible()
    panel.settle.findChildren(QPushButton)[1].click()
    assert loop.sent == [m.SetTiming("end")]


def test_a_range_of_depths_selects_a_group(loop, shown, qtbot):
    panel = shown(ProbePanel)
    loop.play(20, u=20, v=40, w=10, x=10)
    labels = {"y_um": {"u": "0", "v": "200", "w": "400", "x": "200"}, "probe": dict(zip("uvwx", "aaab", strict=True))}
    loop.session.receive(m.Catalogue(loop.experiment.stimuli, loop.experiment.rows, labels, ()))
    qtbot.waitUntil(lambda: bool(loop.jobs))
    job = loop.jobs.pop()
    loop.session.receive(m.JobDone(job.id, job.function(loop.experiment, *job.arguments)))
    qtbot.waitUntil(lambda: panel.response.chart.has_image)
    panel.response.clicked.emit(0, 390)
    assert loop.session.cells.units == ("w",)
    panel.response.clicked.emit(0, 170)
    assert (loop.session.cells.units, panel.range.values()) == (("v", "w"), {"low": 200, "high": 400})
    panel.range.put(low=0, high=250)
    panel.select.click()
    assert loop.session.cells.units == ("u", "v")
    loop.session.select_cells(["x"])
    qtbot.waitUntil(lambda: panel.probe.get() == "b")


@pytest.mark.parametrize(
    ("link", "clients", "said"),
    [
        (Link("live"), 1, "live"),
        (None, 1, "live"),
        (Link("live"), 0, "waiting for the script"),
        (Link("lost"), 1, "link lost"),
        (Link("waiting"), 1, "waiting for spikes"),
        (Link("live", "", "Not saving."), 1, "check the raw recording"),
    ],
)
def test_the_tool_bar_says_live_only_when_it_is(loop, qtbot, link, clients, said):
    qtbot.addWidget(bar := ToolBar(loop.session, {name: QAction() for name in ("pause", "step", "replay")}, []))
    loop.report(link=link, clients=clients)
    assert (bar.link.text(), "live" in bar.facts.text()) == (said, False)


def test_clearing_the_bans_lets_no_held_stimulus_through(loop, shown):
    panel = shown(RigPanel)
    loop.report(guidance=m.GuidanceState(banned=frozenset("cd"), unreviewed=frozenset("d")))
    panel.refresh()
    panel.clear.click()
    assert (panel.lines["Banned"].text(), loop.sent[-1]) == ("c", m.Ban(("c",), False))
