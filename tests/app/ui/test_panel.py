import io
import sys
import threading

import numpy as np
import pytest
from PyQt6.QtCore import Qt

from isoresponse.acquisition import InputError, Sound
from isoresponse.app.live import messages as m
from isoresponse.app.ui import Cells, Check, Choice, Empty, Form, Label, Number, Panel, Session, play, run_job
from isoresponse.app.ui.jobs import cancel_jobs
from isoresponse.app.ui.playback import stereo_bytes


class Counting(Panel):
    id = title = help = "counting"
    watches = (Cells,)

    def __init__(self, session):
        super().__init__(session)
        self.drawn = []

    def refresh(self):
        self.drawn.append(self.session.cells.units)
        if self.session.cells.units == ("none",):
            raise Empty("Nothing here.")
        if self.session.cells.units == ("faulty",):
            raise KeyError("oops")


@pytest.fixture
def panel(qtbot):
    made = Counting(Session())
    qtbot.addWidget(made)
    return made


def test_a_hidden_panel_draws_late_and_bursts_are_merged(qtbot, panel):
    panel.session.select_cells(["a"])
    qtbot.wait(5)
    assert panel.drawn == []
    panel.show()
    for unit in "bcd":
        panel.session.select_cells([unit])
    qtbot.waitUntil(lambda: len(panel.drawn) > 1)
    assert panel.drawn == [("a",), ("d",)]


def test_a_failing_panel_says_so_once_and_recovers(qtbot, panel, notices):
    panel.show()
    for unit, text in (("faulty", "oops"), ("none", "Nothing here."), ("faulty", "oops")):
        panel.session.select_cells([unit])
        qtbot.waitUntil(lambda text=text: text in panel.empty.text() and panel.empty.isVisible())
    assert len(notices) == 1
    assert "KeyError" in notices[0].details
    panel.session.select_cells(["fine"])
    qtbot.waitUntil(lambda: not panel.empty.isVisible())


def test_a_snapshot_of_an_earlier_selection_is_dropped():
    session = Session()
    session.receive(m.Status("opened", "day", None, 1, ("a", "b"), {}))
    session.select_cells(["a"])
    session.receive(m.Shown(m.Select(("a",)), "snapshot of a"))
    assert session.snapshot() == "snapshot of a"
    session.select_cells(["b"])
    session.receive(m.Shown(m.Select(("a",)), "late snapshot of a"))
    with pytest.raises(Empty, match="Fitting b"):
        session.snapshot()


def test_a_job_runs_elsewhere_and_answers_here(qtbot, panel):
    answers = []
    panel.run(
        "Adding",
        lambda a, b: (a + b, threading.get_ident()),
        1,
        b=2,
        done=lambda r: answers.extend([*r, threading.get_ident()]),
    )
    qtbot.waitUntil(lambda: bool(answers))
    assert answers[0] == 3
    assert answers[1] != answers[2] == threading.get_ident()


def test_a_cancelled_job_stops_and_gives_nothing(qtbot):
    def endless(progress):
        while True:
            progress(0.5, "going")

    job = run_job("Endless", endless)
    with qtbot.waitSignal(job.progressed):
        pass
    with qtbot.assertNotEmitted(job.done), qtbot.assertNotEmitted(job.failed, wait=20):
        cancel_jobs()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("job")]


def test_bad_input_is_shown_in_the_panel_that_asked(qtbot, panel, notices):
    def refuse():
        raise InputError("Choose another file.")

    panel.show()
    with qtbot.waitSignal(panel.run("Reading", refuse).failed):
        pass
    assert panel.job_bar.isVisible()
    assert panel.job_bar.label.text() == "Choose another file."
    assert not notices


def test_a_form_reads_and_sets_by_name(qtbot):
    form = Form(
        bits=("Bits", Number(4, 1, 16)),
        snr=("Noise", Number(0, 0, 60, "dB", 1, blank="none")),
        way=("Way", Choice({(1, 2): "pair", None: "nothing"}, (1, 2))),
        loud=("", Check("Loud")),
    )
    qtbot.addWidget(form)
    assert form.values() == {"bits": 4, "snr": None, "way": (1, 2), "loud": False}
    with qtbot.assertNotEmitted(form.changed):
        form.put(bits=8, snr=2.5, way=None)
    with qtbot.waitSignal(form.changed):
        form.fields["loud"].click()
    assert form.values() == {"bits": 8, "snr": 2.5, "way": None, "loud": True}


def test_names_stay_text(qtbot):
    assert Label("<b>u1</b>").textFormat() == Qt.TextFormat.PlainText


def test_without_audio_libraries_playing_says_why(monkeypatch, notices):
    monkeypatch.setitem(sys.modules, "PyQt6.QtMultimedia", None)
    assert not play(Sound(np.zeros(10), 8000))
    assert "audio libraries" in notices[0].text


def test_played_samples_keep_their_level_and_never_clip():
    import soundfile

    for peak, expected in ((0.25, 0.25), (4.0, 1.0)):
        raw = io.BytesIO(stereo_bytes(Sound(np.array([peak, -peak / 2]), 8000)))
        heard, _ = soundfile.read(raw, format="RAW", subtype="PCM_16", channels=2, samplerate=8000)
        assert heard == pytest.approx(np.array([[1, 1], [-0.5, -0.5]]) * expected, abs=1e-4)
