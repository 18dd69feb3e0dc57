"""The cases of `everything.py` that go through the window, drawn off screen unless QT_QPA_PLATFORM says otherwise."""

import time
from contextlib import contextmanager
from pathlib import Path

from everything_inputs import RECORDINGS, WINDOW
from everything_steps import case, extra, step

WITH_A_JOB = ("cell-map",)
CHOOSING_S = 2.0
"""How long the start page is on show before anything is opened."""


class Driver:
    """Works a window, and notes the longest that its thread computes without serving events."""

    def __init__(self, window):
        self.window, self.session, self.faults = window, window.session, []
        self._longest_s = self._last_s = 0.0

    def tick(self):
        now_s = time.thread_time()
        self._longest_s, self._last_s = max(self._longest_s, now_s - self._last_s), now_s

    def until(self, condition):
        from PyQt6.QtWidgets import QApplication

        while not condition():
            assert not self.faults and not self.window.start_page.problem.text(), self.faults or "it did not open"
            QApplication.processEvents()
            self.tick()
            time.sleep(0.005)

    def settle(self):
        """Let queued drawings run."""
        turns = iter(range(15))
        self.until(lambda: next(turns, None) is None)

    def finish_jobs(self):
        from isoresponse.app.ui.jobs import running

        self.settle()
        while running:
            self.until(lambda: not running)
            self.settle()

    @contextmanager
    def doing(self, name):
        with step(name) as details:
            self._longest_s, self._last_s = 0.0, time.thread_time()
            yield
            self.tick()
            self.settle()
            details.note = f"frozen for {self._longest_s * 1e3:.0f} ms"

    def panel(self, name):
        with self.doing(f"show {name}"):
            return self.window.workspace().reveal(name).panel


@contextmanager
def driving():
    from isoresponse.app.ui.notices import listeners
    from isoresponse.app.window.application import get_ready, main_window
    from isoresponse.app.window.preferences import Preferences

    with main_window(Preferences()) as window:
        driver = Driver(window)
        listeners.append(lambda notice: notice.tone == "bad" and driver.faults.append(notice))
        window.resize(1366, 768)
        window.show()
        get_ready()  # as the application does while its start page waits for a choice
        ready = time.monotonic() + CHOOSING_S
        driver.until(lambda: time.monotonic() > ready)
        yield driver
        assert not driver.faults, driver.faults
        window.session.close(wait=True)


@case("window/recording", "recording", *RECORDINGS)
def recording(inputs):
    from isoresponse.app.live import messages as m

    with driving() as driver:
        window, session = driver.window, driver.session
        with driver.doing("open, until a cell is drawn"):
            window.experiments.start(m.StartOpened(inputs.tables, settings={"window": WINDOW}))
            driver.until(lambda: session.get(m.Shown))
        with driver.doing("score every cell"):
            driver.until(lambda: (scores := session.get(m.Scores)) and len(scores.cells) == inputs.shape.units)
        if not extra():
            return
        with driver.doing("select another cell"):
            session.select_cells(["u3" if session.cells.units == ("u2",) else "u2"])
            driver.until(lambda: session.get(m.Shown))
        for name in [name for name, dock in window.workspace().docks.items() if not dock.offer.plugin]:
            if not window.workspace().docks[name].in_view():
                driver.panel(name)
            if name in WITH_A_JOB:
                with driver.doing(f"work out {name}"):
                    driver.finish_jobs()
        window.reset_layout()
        driver.settle()
        with driver.doing("select every stimulus"):
            session.select_stimuli(session.get(m.Catalogue).stimuli.ids)
        with driver.doing("change the theme"):
            window.switch_theme()
        with driver.doing("make 20 stimuli"):
            count = session.status.stimulus_count
            session.send(m.MakeStimuli("drive", ("u0",), folder=Path("made").resolve()))
            driver.until(lambda: session.status.stimulus_count > count)
        with driver.doing("exclude a trial"):
            shown = session.get(m.Shown)
            session.send(m.Exclude((0,)))
            driver.until(lambda: session.status.excluded_trials and session.get(m.Shown) is not shown)


@case("window/import", "vendor", "small", "usual", "spikes")
def importing(inputs):
    from isoresponse.app.window.importing import ImportDialog

    with driving() as driver, driver.doing("read a phy folder into the dialog"):
        dialog = ImportDialog(inputs.vendor / "phy", driver.window)
        dialog.show()
        driver.finish_jobs()


@case("window/demo", "", "usual")
def demo(inputs):
    from isoresponse.app.live import messages as m

    with driving() as driver:
        session = driver.session
        with driver.doing("start, until a cell is drawn"):
            driver.window.experiments.start(m.StartDemo())
            driver.until(lambda: session.get(m.Shown) and session.status.trials)
        with driver.doing("the first 100 trials, at 10 a second"):
            driver.until(lambda: session.status.trials >= 100)
        with driver.doing("export the report meanwhile"):
            job = session.compute("Report", "isoresponse.app.report:write_report", Path("report").resolve())
            driver.until(lambda: not job.active)


@case("window/audio", "speech", "small", "usual", "hour")
def audio(inputs):
    """The commands time the work itself, so at an hour the panels only open and draw the sound."""
    with driving() as driver:
        driver.window.use_layout("Audio")

        def do(name, action, *arguments, **keywords):
            with driver.doing(name):
                action(*arguments, **keywords)
                driver.finish_jobs()

        do("prosody: measure", driver.panel("plugin prosody").recording.picker.open, inputs.long)
        restoring = driver.panel("plugin reconstruction").restoring
        do("reconstruction: open", restoring.sound.open, inputs.damaged)
        coherence = driver.panel("plugin coherence")
        do("coherence: open", coherence.sounds.open, inputs.corpus)
        localisation = driver.panel("plugin localisation")
        localisation.tabs.setCurrentWidget(localisation.locating)
        do("localisation: open", localisation.locating.recording.open, inputs.ears)
        if inputs.size == "small":
            driver.panel("plugin coherence").form.put(filters=50)
            do("coherence: learn 50 filters", coherence.buttons["learn"].click)
            driver.panel("plugin reconstruction")
            do("reconstruction: open good speech", restoring.good.open, inputs.train)
            do("reconstruction: restore", restoring.restore_button.click)
