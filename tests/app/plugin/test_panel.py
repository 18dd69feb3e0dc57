import threading

import numpy as np
import pytest

from isoresponse.acquisition import Stimuli
from isoresponse.acquisition.errors import InputError
from isoresponse.app.live import messages as m
from isoresponse.app.plugin import ReportSection
from isoresponse.app.plugin.panel import PluginPanel, load_panel, report_sections
from isoresponse.app.ui import Session, notices
from isoresponse.app.ui.jobs import cancel_jobs

PANEL = "from isoresponse.app.plugin.panel import PluginPanel\nclass LabPanel(PluginPanel):\n"


@pytest.fixture
def panel(qtbot):
    made = PluginPanel(Session())
    qtbot.addWidget(made)
    made.sent = []
    made.session.send = made.sent.append
    return made


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_package", "absent_package"),
        ("LabPanel = 3", "not a PluginPanel"),
        (PANEL + " def __init__(self, session): raise SystemExit('gone')", "gone"),
        (PANEL + " def refresh(self): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_says_why_in_its_panel_and_in_a_notice(install, qtbot, monkeypatch, code, cause):
    told = []
    monkeypatch.setattr(notices, "listeners", [told.append])
    panel = load_panel(install(code), Session())
    qtbot.addWidget(panel)
    panel.show()
    assert panel.id == "lab" and panel.empty.isVisible()
    assert cause in panel.empty.text()
    assert len(told) == 1 and cause in told[0].text


def test_contributions_are_checked_before_they_are_sent(panel):
    with pytest.raises(InputError, match="no experiment"):
        panel.add_features("mine", np.ones((2, 1)))
    panel.session.publish(m.Catalogue(Stimuli(("a", "b")), None, {}, ()))
    with pytest.raises(InputError, match="3 rows for 2"):
        panel.add_features("mine", np.ones((3, 1)))
    with pytest.raises(InputError, match="more than once"):
        panel.add_stimuli(Stimuli(("b",)))
    panel.add_features("mine", np.ones((2, 1)))
    panel.add_stimuli(Stimuli(("c",)))
    assert [type(command) for command in panel.sent] == [m.AddFeatures, m.AddStimuli]


def test_a_report_section_replaces_its_namesake_and_goes_with_the_experiment(panel):
    panel.session.publish(m.Catalogue(Stimuli(("a",)), None, {}, ()))
    for title, text in (("One", "old"), ("Two", "other"), ("One", "new")):
        panel.add_to_report(ReportSection(title, [text]))
    assert [section.paragraphs for section in report_sections(panel.session)] == [["new"], ["other"]]
    panel.session.close()
    assert report_sections(panel.session) == []


def test_partial_results_reach_the_windows_thread_and_stop_at_cancel(panel, qtbot):
    seen, cancelled = [], threading.Event()

    def work(show):
        show("before")
        cancelled.wait(10)
        show("after")

    job = panel.run_showing("Working", work, show=lambda value: seen.append((value, threading.current_thread())))
    qtbot.waitUntil(lambda: bool(seen))
    job.cancel()
    cancelled.set()
    cancel_jobs()
    qtbot.wait(10)
    assert seen == [("before", threading.main_thread())]
