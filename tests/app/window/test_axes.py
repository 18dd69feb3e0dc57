"""The Axes panel draws each parameter's curve, and prints the margin and how the table was read."""

import numpy as np

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment


def test_parameters_are_curves_with_their_effects_and_the_margin(bench, rng):
    direction, laser = (column.ravel() for column in np.meshgrid(np.arange(0.0, 360, 30), [0.0, 1]))
    table = {"index": np.arange(24.0), "direction_deg": direction, "laser": laser}
    experiment = Experiment(Stimuli(tuple(f"s{k}" for k in range(24)), parameters=table), margin=0.25)
    for k in rng.permutation(np.tile(np.arange(24), 15)):
        experiment.add(Trial.of_values(f"s{k}", {"u": rng.poisson(22 + 20 * np.cos(np.radians(direction[k] - 90)))}))
    loop = bench(experiment)
    loop.score(verdict="done", pair_score=0.8)
    panel = loop.panel("axes")
    chart = panel.plots[0].chart
    assert chart.title.startswith("direction · effect 9")
    assert abs(chart.layers[1].x[np.argmax(chart.layers[1].y)] - 90) < 15
    assert all(part in panel.note.toolTip() + panel.note.text() for part in ("under 25%", "every 360", "index only"))
    panel.kind.setCurrentIndex(1)
    panel.redraw()
    loop.settle()
    assert panel.plots[0].chart.title.startswith("laser") and list(panel.plots[0].chart.x_ticks) == ["0", "1"]
