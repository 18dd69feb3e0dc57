"""The contour that a report draws of a cell in a space."""

import numpy as np

from isoresponse.acquisition import Parameter, Space, Trial
from isoresponse.acquisition.journal.log import LogEntry
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages, steering
from isoresponse.app.report.sections.figures import Figures


def test_it_is_at_the_last_level_that_was_traced():
    experiment, rng = Experiment(Space([Parameter("x", 0, 1), Parameter("y", 0, 1)]), ["u"]), np.random.default_rng(0)
    for _ in range(30):
        made = experiment.suggest()
        experiment.add(Trial.of_values(made.stimulus, {"u": rng.poisson(1 + 20 * made.parameters["x"])}))
    for goal, level in ("boundary", 9.0), ("boundary", 4.5), ("map", None):
        command = messages.SetGoal(goal, ("u",), None, level, False)
        _, text = steering.steered(messages.GuidanceState(), command, experiment.stimuli)
        experiment.log += (LogEntry(0.0, 30, "guidance", text),)
    chart = Figures(experiment)._response_map(experiment.snapshot("u"), ["x", "y"])
    assert chart.title.startswith("Contour at 4.5,")
