from dataclasses import replace

import numpy as np
from PyQt6.QtCore import QUrl

from isoresponse.acquisition import export, load
from isoresponse.app.live import messages as m
from isoresponse.app.plugin.panel import PluginPanel
from isoresponse.app.ui import tell
from isoresponse.app.window.help.tour import STEPS

PATIENCE_MS = 60_000


def test_work_on_a_recording_is_saved_on_closing_and_comes_back(qtbot, window, tones, tmp_path, monkeypatch):
    session, questions, answers = window.session, [], iter(["Save", "Open my work"])
    monkeypatch.setattr(
        "isoresponse.app.window.lifecycle.ask", lambda _, text, *a: questions.append(text) or next(answers)
    )
    monkeypatch.setattr("isoresponse.app.window.keeping.ask_save", lambda *_: tmp_path / "work.isor")
    export(tones.recording(), tmp_path / "day")
    window.experiments.open(tmp_path / "day")
    qtbot.waitUntil(lambda: bool(session.get(m.Catalogue)), timeout=PATIENCE_MS)
    assert not window.experiments.work.unsaved()
    features = [m.AddFeatures(name, np.arange(24.0)[:, None]) for name in ("kept", "dropped")]
    for command in (m.AddNote("lost the cell"), m.Exclude((3,), ("flat",)), *features, m.RemoveFeatures("dropped")):
        session.send(command)
    qtbot.waitUntil(lambda: any("Remove the features" in entry.text for entry in session.log), timeout=PATIENCE_MS)
    assert window.experiments.close() and "exclusions, notes and features" in questions[0]
    saved = load(tmp_path / "work.isor")
    assert (saved.excluded_trials, saved.excluded_units, list(saved.stimuli.features)) == ({3}, {"flat"}, ["kept"])
    assert "lost the cell" in [entry.text for entry in saved.log] and len(saved.trials) == len(tones.trials)
    window.experiments.open(tmp_path / "day")
    assert session.loop.start.path == tmp_path / "work.isor"


def test_saving_never_replaces_another_experiment_file(window, bench, tones, tmp_path, monkeypatch, notices):
    (other := tmp_path / "run.isor").write_bytes(b"trials")
    monkeypatch.setattr("isoresponse.app.window.keeping.ask_save", lambda *_: other)
    bench(tones, "opened")
    assert not window.experiments.save() and other.read_bytes() == b"trials" and "new name" in notices[-1].text


def test_quitting_asks_before_a_plugin_loses_its_work(window, monkeypatch):
    questions = []
    monkeypatch.setattr("isoresponse.app.window.main.ask", lambda _, text, *answers: questions.append(text))
    window.reveal("plugin coherence")
    window.findChild(PluginPanel).unsaved = "the trained filters"
    assert not window.close() and window.isVisible() and "the trained filters" in questions[0]


def test_a_notice_covers_nothing_and_an_error_goes_with_its_cause(qtbot, window, bench, tones):
    loop = bench(tones)
    before = window.pages.geometry()
    tell("The window is outside the data.", "bad")
    qtbot.waitUntil(window.banner.isVisible)
    loop.settle()
    assert window.pages.geometry() == before and window.status_bar.isAncestorOf(window.banner)
    loop.session.receive(replace(loop.session.status, trials=999))
    assert window.banner.isVisible()
    loop.session.receive(replace(loop.session.status, excluded_trials=frozenset({1})))
    assert not window.banner.isVisible() and window.status_bar.settings.isVisible()


def test_the_tour_brings_up_each_panel_and_only_the_demo_has_one(window, bench, chirps):
    loop = bench(chirps)
    for name, text in STEPS[1:]:
        window.tour.onward.click()
        loop.settle()
        assert window.workspace().docks[name].in_view() and window.tour.text.text() == text
    bench(chirps, "opened")
    assert not window.tour.isVisible()


def test_the_manual_opens_searches_and_follows_links(window):
    window.menus.actions["glossary"].trigger()
    manual = window.manual
    assert "Iso-response set" in manual.page.toPlainText()
    manual.follow(QUrl("guides/window.md#keys-and-mouse"))
    assert manual.page.textCursor().block().text() == "Keys and mouse"
    document = manual.page.document()
    pictures = [QUrl(form.toImageFormat().name()) for form in document.allFormats() if form.isImageFormat()]
    shown = [document.resource(document.ResourceType.ImageResource, url) for url in pictures if url.isLocalFile()]
    assert {picture.width() for picture in shown} == {700 * manual.devicePixelRatioF()}
    manual.search.put("peri-stimulus time histogram: the mean")
    rows = [row for row in range(manual.pages.count()) if not manual.pages.isRowHidden(row)]
    assert [manual.pages.item(row).text() for row in rows] == ["Glossary"]
