"""Simulated cells in designs that are not neat grids are described and drawn."""

import re

import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment, assess, cell_tunings
from isoresponse.app.charts.cell.overview import Grid, leading_view, overview_chart
from isoresponse.app.charts.cell.tuning import cell_charts, figures_of
from isoresponse.app.charts.drawing import as_svg, lay_out
from isoresponse.app.charts.stimuli import Gallery
from isoresponse.app.report.sections.findings import Findings

_SCATTERED = np.random.default_rng(0).random((3, 300))
_SIZES = np.r_[np.arange(1.0, 10), np.nan]
DESIGNS = {
    "scattered": (
        dict(zip(("x_deg", "y_deg", "z"), 10 * _SCATTERED, strict=True)),
        1 + 30 * np.exp(-20 * ((_SCATTERED[0] - 0.3) ** 2 + (_SCATTERED[1] - 0.6) ** 2)),
        r"x (2.[89]|3|3.[12])°, 3.[5-9]° wide",
    ),
    "with a blank": (
        {"size_deg": _SIZES},
        np.nan_to_num(2 + 30 * np.exp(-((_SIZES - 4) ** 2) / 4), nan=2),
        r"size (3.9|4|4.1)°",
    ),
    "two stimuli": ({"level_db": np.array([30.0, 70])}, np.array([2.0, 20]), "Rises with level"),
    "categories": (
        {"odour": np.array(list("abcabc")), "side": np.array(list("lllrrr"))},
        np.tile([2.0, 20, 2], 2),
        "odour b",
    ),
    "half a circle": ({"azimuth_deg": np.linspace(-90, 90, 9)}, 25 - np.abs(np.arange(9.0) - 4) * 5.5, "azimuth"),
    "only names": ({}, np.array([2.0, 3, 30, 2, 4]), "Best stimulus s2"),
}


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_any_design_gets_its_sentence_and_charts(rng, design, signed):
    parameters, rates, expected = DESIGNS[design]
    experiment = Experiment(Stimuli(tuple(f"s{number}" for number in range(len(rates))), parameters=parameters))
    for at in np.concatenate([rng.permutation(len(rates)) for _ in range(max(120 // len(rates), 1))]):
        response = rng.normal(rates[at] - 10, 2) if signed else rng.poisson(rates[at])
        experiment.add(Trial.of_values(f"s{at}", {"u": response, "silent": 0}))
    scores, gallery = assess(experiment), Gallery(experiment.stimuli, experiment.rows)
    findings = Findings(experiment, scores, cell_tunings(experiment, scores=scores))
    cells = findings.tunings
    assert re.search(expected, cells["u"].sentence) and findings.frame["sentence"].tolist() == [
        c.sentence for c in cells.values()
    ]
    charts = [chart for cell in cells.values() for chart in cell_charts(cell, gallery, "Response", (200, 200))]
    charts.append(overview_chart(list(cells), cells, leading_view(list(cells.values()), False), gallery, Grid(300)))
    assert "nan" not in as_svg(lay_out([(120, [chart]) for chart in charts])) + str(figures_of(cells["u"]))
    assert all(curves.held.startswith("near") for curves in cells["u"].curves) or design != "scattered"
