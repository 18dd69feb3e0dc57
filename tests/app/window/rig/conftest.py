from dataclasses import asdict, replace

import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment, Suggestion
from isoresponse.app.live import messages as m
from isoresponse.app.ui import Session
from isoresponse.app.ui.jobs import cancel_jobs
from isoresponse.app.ui.notices import listeners


class Loop:
    """Stands where the loop's process does: it keeps commands, and has a real experiment."""

    def __init__(self, session):
        self.session, self.sent, self.jobs, self.told = session, [], [], []
        self.experiment = Experiment(
            Stimuli(tuple("abcd"), parameters={"x": np.array([0.0, 1, 2, 2])}), window=(0, 0.1)
        )
        self.status = m.Status("rig", "day", None, 0, (), {}, address=("127.0.0.1", 5890), observed_s=(-0.2, 0.3))
        self._rng = np.random.default_rng(0)

    def send(self, command):
        (self.jobs if isinstance(command, m.RunJob) else self.sent).append(command)

    def play(self, count, **rates_hz):
        for stimulus in self._rng.choice(list("abcd"), count):
            spikes = {unit: self._rng.uniform(-0.2, 0.3, self._rng.poisson(hz / 2)) for unit, hz in rates_hz.items()}
            self.experiment.add(Trial.of_spikes(str(stimulus), spikes, observed_s=(-0.2, 0.3)))
        self.report()

    def report(self, **changes):
        found = {"trials": len(self.experiment.trials), "units": self.experiment.units}
        self.status = replace(self.status, settings=asdict(self.experiment.settings), **found | changes)
        self.session.receive(self.status)

    def close(self, **options):
        pass


@pytest.fixture
def loop(qapp):
    session = Session()
    session.loop = made = Loop(session)
    listeners.append(made.told.append)
    made.report()
    session.receive(m.Catalogue(made.experiment.stimuli, made.experiment.rows, {}, ()))
    session.receive(m.Upcoming(tuple(Suggestion(stimulus, "", "map", False) for stimulus in "bc")))
    yield made
    session.close()
    cancel_jobs()
    listeners.remove(made.told.append)
    assert not [notice for notice in made.told if notice.details]


@pytest.fixture
def shown(qtbot, loop):
    def show(kind):
        qtbot.addWidget(panel := kind(loop.session))
        panel.resize(800, 320)
        panel.show()
        return panel

    return show
