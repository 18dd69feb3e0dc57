"""A cell's response over two parameters, with one iso-response contour and its uncertainty."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.quantities import Quantity, rounded
from .layers import Chart, Image, Layer, Line, Points
from .smoothing import outlines

if TYPE_CHECKING:
    from ...analysis import Contour, Experiment

_MOST_DOTS = 600


def response_map_chart(contour: Contour, experiment: Experiment | None, name: str, top: float | None = None) -> Chart:
    """The contour is solid, and the edges of its 95% band are dashed. Dots are the `experiment`'s latest trials."""
    x, y = map(Quantity.of, contour.parameters)
    across, up = x.shown(contour.x), y.shown(contour.y)
    limits = min(0.0, float(np.nanmin(contour.mean))), top or max(0.0, float(np.nanmax(contour.mean)))
    layers: list[Layer] = [Image(contour.mean, (across[0], across[-1]), (up[0], up[-1]), name=name, limits=limits)]
    if experiment:
        stimuli = experiment.stimuli
        played = [stimuli.positions[trial.stimulus] for trial in experiment.trials[-_MOST_DOTS:]]
        places = (q.shown(stimuli.parameters[q.parameter.name][played]) for q in (x, y))
        layers.append(Points(*places, size=2.5, colour="white", opacity=0.45))
    for field, edge in ((contour.low, True), (contour.high, True), (contour.mean, False)):
        line = outlines(across, up, field, contour.level)
        layers.append(Line(*line, colour="white", width=1.0 if edge else 2.0, dashed=edge))
    return Chart(layers, x=x.title, y=y.title, log_x=x.log, log_y=y.log)


def contour_in_words(contour: Contour, experiment: Experiment, unit: str) -> str:
    """Its level, and where the other parameters are held."""
    quantities = {p.name: Quantity.of(p) for p in experiment.model.parameters if not p.fixed}
    held = [f"{q.name} {q.text(contour.through[name])}" for name, q in quantities.items() if name in contour.through]
    level = f"{rounded(contour.level, 3)} {unit}".strip()
    crossed = np.nanmin(contour.mean) < contour.level < np.nanmax(contour.mean)
    text = f"Contour at {level}" if crossed else f"The expected response does not cross {level}"
    return text + (f", with {', '.join(held)}." if held else ".")
