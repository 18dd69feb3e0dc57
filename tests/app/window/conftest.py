from dataclasses import asdict

import numpy as np
import pytest
from PyQt6.QtCore import QEvent, QTimer
from PyQt6.QtWidgets import QApplication

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment, assess, cell_tunings
from isoresponse.analysis.snapshot import CellScores
from isoresponse.app.live import messages as m
from isoresponse.app.live.workers.jobs import outcome_of
from isoresponse.app.ui.garbage import collector_paused
from isoresponse.app.window.main import MainWindow
from isoresponse.app.window.preferences import Preferences


@pytest.fixture
def notices(notices):
    """A fault of ours among them fails the test, unless it is taken out."""
    yield notices
    faults = {notice.details for notice in notices if notice.details and notice.tone == "bad"}
    assert not faults, "\n".join(faults)


@pytest.fixture
def window(qtbot, notices):
    with collector_paused():
        made = MainWindow(Preferences())
        made.resize(1366, 768)
        made.show()
        made.activateWindow()
        yield made
        loop = made.session.loop
        made.quit_now()
        if loop:
            loop.close(wait=True)
        made.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture(scope="session")
def chirps():
    """150 trials of the simulated rig, which leave half of its sounds unplayed."""
    rig = SimulatedRig()
    experiment = Experiment(rig.stimuli, rig.units)
    for stimulus in rig.stimuli.ids[::2]:
        experiment.add(rig.trial(stimulus))
    return experiment


@pytest.fixture(scope="session")
def tones():
    """Simulated counts over frequency and level. The first cell follows frequency, and the second nothing."""
    frequency, level = (grid.ravel() for grid in np.meshgrid(250 * 2.0 ** np.arange(8), [30.0, 50, 70]))
    stimuli = Stimuli(tuple(f"t{i}" for i in range(24)), parameters={"frequency_hz": frequency, "level_db": level})
    experiment, rng = Experiment(stimuli), np.random.default_rng(0)
    for position in np.tile(np.arange(24), 4):
        counts = {"<b>tuned</b>": rng.poisson(frequency[position] ** 0.5), "flat": rng.poisson(5)}
        experiment.add(Trial.of_values(stimuli.ids[position], counts))
    return experiment


class Bench:
    """Stands in for the loop's processes: it keeps the commands, and answers a selection from a real experiment."""

    def __init__(self, window, experiment, mode):
        self.window, self.session, self.experiment = window, window.session, experiment
        self.start, self.sent, self.answers, self.kept_running = m.StartDemo(), [], True, None
        self.mode = mode

    def begin(self):
        experiment = self.experiment
        self.session.receive(
            m.Status(self.mode, "day 1", None, len(experiment.trials), experiment.units, asdict(experiment.settings))
        )
        self.session.receive(m.Catalogue(experiment.stimuli, experiment.rows, {}, ()))
        self.session.receive(m.Upcoming(tuple(experiment.suggest_batch(3, "map"))))

    def send(self, command):
        self.sent.append(command)
        if isinstance(command, m.RunJob) and command.brief:
            QTimer.singleShot(0, lambda: self.session.receive(outcome_of(command, self.experiment)))
        if isinstance(command, m.Select) and command.units and self.answers:
            shown = m.Shown(command, self.experiment.snapshot(list(command.units), sets=command.sets))
            QTimer.singleShot(0, lambda: self.session.loop is self and self.session.receive(shown))

    def close(self, keep_running=False, wait=False):
        self.kept_running, self.awaited = keep_running, wait

    def score(self, **details):
        cells = tuple(CellScores(unit, 9, 9, **details) for unit in self.experiment.units)
        self.session.receive(m.Scores(cells, len(self.experiment.trials)))
        self.settle()

    def describe(self):
        """Score and describe the cells for real."""
        scores, trials = assess(self.experiment), len(self.experiment.trials)
        self.session.receive(m.Scores(tuple(scores), trials))
        self.session.receive(
            m.Tunings({cell.unit: cell for cell in cell_tunings(self.experiment, scores=scores)}, trials)
        )
        self.settle()

    def panel(self, name):
        panel = self.window.workspace().reveal(name).panel
        self.settle()
        return panel

    @staticmethod
    def settle():
        for _ in range(25):
            QApplication.processEvents()


@pytest.fixture
def bench(window, monkeypatch):
    """Open an experiment in the window without starting a process."""

    def open_one(experiment, mode="demo"):
        made = Bench(window, experiment, mode)
        monkeypatch.setattr("isoresponse.app.live.client.LoopProcess", lambda start, wake: made)
        window.experiments.demo()
        made.begin()
        made.settle()
        return made

    return open_one
