from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image as Pillow
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtGui import QPolygonF
from scipy.spatial.distance import pdist, squareform

from isoresponse.acquisition import InputError, Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.snapshot import CellScores, Embedding
from isoresponse.app.charts import (
    DARK,
    LIGHT,
    Area,
    Band,
    Bars,
    Chart,
    Image,
    Labels,
    Line,
    Pictures,
    Points,
    Rule,
    Span,
    save_chart,
)
from isoresponse.app.charts.distances import distance_charts, distance_rows
from isoresponse.app.charts.drawing import as_svg, lay_out
from isoresponse.app.charts.embeddings import embedding_chart
from isoresponse.app.charts.responses import ResponseCharts
from isoresponse.app.charts.sets import gallery_chart
from isoresponse.app.charts.smoothing import spread
from isoresponse.app.charts.stimuli import Gallery
from isoresponse.app.charts.trust import trust_of

EVERY_LAYER = Chart(
    [
        Image(np.array([[1.0, 2], [3, np.nan]]), (0, 4), (0, 2), name="level"),
        Area([0, 1, 1, np.nan], [0, 0, 1, np.nan]),
        Band([0, 1], [0, 0], [1, 1]),
        Span(1, 2),
        Rule(y=1),
        Line([0, 1], [1, 2], name="=$a$ <b>"),
        Points([1], [1], low=[0], high=[2], ids=["c1"]),
        Bars([2], [1]),
        Labels([1], [1], ["here"]),
        Pictures([3], [1], [np.zeros((4, 4, 3), np.uint8)]),
    ],
    x="Time (s)",
    y="Rate (spikes/s)",
)


@pytest.fixture(scope="module")
def experiment():
    """A simulated cell that fires `size` spikes at 25 ms, for stimuli that are played unequally often."""
    size = np.arange(12.0)
    made = Experiment(Stimuli(tuple(f"s{i}" for i in range(12)), parameters={"size": size}), window=(0, 0.1))
    for position in [*range(10), 3, 3, 7]:
        made.add(Trial.of_spikes(f"s{position}", {"u": np.full(position, 0.025)}, observed_s=(-0.1, 0.2)))
    return made


def test_figures_are_written_with_their_text_as_text(tmp_path):
    for ending in ("png", "svg", "PDF"):
        save_chart(EVERY_LAYER, tmp_path / f"chart.{ending}")
    assert Pillow.open(tmp_path / "chart.png").size == (1650, 1200)
    assert (tmp_path / "chart.PDF").read_bytes().startswith(b"%PDF")
    assert {"=$a$ <b>", "Time (s)", "level", "here"} <= set(
        ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    )
    with pytest.raises(InputError, match="svg"):
        save_chart(EVERY_LAYER, tmp_path / "chart.doc")


def test_an_exported_plot_is_the_drawing_that_the_report_would_have(tmp_path):
    save_chart(EVERY_LAYER, tmp_path / "chart.svg", (3, 2), text_pt=6.5)
    assert (tmp_path / "chart.svg").read_text("utf-8") == as_svg(lay_out([(138, [EVERY_LAYER])], 210, margin=3))


def test_the_numbers_are_written_under_the_names_of_the_axes(tmp_path):
    save_chart(EVERY_LAYER, tmp_path / "chart.csv")
    table = pd.read_csv(tmp_path / "chart.csv").set_index("series")
    assert table.loc["'=$a$ <b>", "Rate (spikes/s)"].tolist() == [1, 2]
    cells = table.loc["level", ["Time (s)", "Rate (spikes/s)", "value"]].dropna()
    assert cells.to_numpy().tolist() == [[1, 0.5, 1], [3, 0.5, 2], [1, 1.5, 3]]


@pytest.mark.parametrize("theme", [LIGHT, DARK])
def test_text_has_enough_contrast(theme):
    def luminance(colour):
        channels = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
        return np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ (
            0.2126,
            0.7152,
            0.0722,
        )

    for role in ("ink", "muted", "accent", "good", "warning", "bad"):
        darker, lighter = sorted((luminance(theme.of(role)), luminance(theme.paper)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_rasters_and_psths_hold_every_spike_in_its_place(experiment):
    charts = ResponseCharts(experiment.snapshot("u").raster, experiment.stimuli, "response", chosen=[3])
    assert charts.played.tolist() == list(range(9, -1, -1))
    _, others, selected = charts.raster().layers
    assert np.bincount(np.append(others.y, selected.y)).tolist() == [9, 8, 7, 7, 6, 5, 4, 3, 3, 3, 2, 1]
    assert set(selected.y) == {7, 8, 9}
    for line, spikes in zip(charts.psth().layers, (58 / 13, 3), strict=True):
        assert np.trapezoid(line.y, line.x) == pytest.approx(spikes)
        assert line.x[line.y.argmax()] <= 0.025 < line.x[line.y.argmax() + 1]
    image = charts.heat_map().layers[0]
    assert image.values.mean(axis=1) * np.ptp(image.x) == pytest.approx(charts.played)


def test_what_was_not_recorded_is_not_drawn_as_silence():
    experiment = Experiment(Stimuli(("short", "long"), parameters={"size": np.arange(2.0)}), window=(0, 0.1))
    for stimulus, stop_s in (("short", 0.1), ("long", 0.2)):
        steady = np.arange(0.0005, stop_s, 0.001)
        experiment.add(Trial.of_spikes(stimulus, {"u": steady}, observed_s=(0, stop_s)))
    charts = ResponseCharts(experiment.snapshot("u").raster, experiment.stimuli)
    assert charts.psth().x_range == (0, 0.2)
    assert charts.psth().layers[0].y == pytest.approx(1000)
    assert np.isnan(charts.heat_map().layers[0].values).mean(axis=1).tolist() == [0.5, 0]
    assert charts.raster().layers[0].name == "not recorded"


def test_distances_are_those_between_the_coordinates(experiment):
    snapshot = experiment.snapshot("u")
    rows = distance_rows(snapshot, snapshot.partitions["high-low"])
    assert sorted(rows) == list(range(10))
    learned = distance_charts(snapshot, rows)[1].layers[0].values
    assert learned == pytest.approx(squareform(pdist(snapshot.coordinates[rows], "sqeuclidean")), abs=1e-5)


def test_each_region_holds_its_own_set(experiment, rng):
    snapshot, labels = experiment.snapshot("u"), np.repeat([0, 1], 6)
    places = rng.normal(0, 0.1, (12, 2)) + labels[:, None] * 3
    snapshot = replace(snapshot, embeddings={"learned": Embedding(places, np.array([0.6, 0.3]))})
    chart = embedding_chart(snapshot, "learned", replace(snapshot.partitions["high-low"], labels=labels), "shown")
    for label, area in enumerate(chart.layers[:2]):
        outline = QPolygonF(map(QPointF, area.x[:-1], area.y[:-1]))
        inside = [outline.containsPoint(QPointF(*place), Qt.FillRule.OddEvenFill) for place in places]
        assert np.array_equal(inside, labels == label)


def test_spreading_matches_a_plain_sum_of_gaussians(rng):
    x, y = np.linspace(0, 1, 11), np.linspace(0, 2, 6)
    places, weights = np.column_stack([rng.choice(x, 20), rng.choice(y, 20)]), rng.random((20, 1))
    plain = sum(
        w * np.exp(-((x - a) ** 2) / 0.02 - (y[:, None] - b) ** 2 / 0.18)
        for (a, b), w in zip(places, weights, strict=True)
    )
    assert spread(places, weights, x, y, (0.1, 0.3))[0] == pytest.approx(plain)


def test_a_group_is_trusted_only_if_one_of_its_cells_is():
    good, chance = (CellScores("u", 9, 9, verdict) for verdict in ("done", "no better than chance"))
    groups = ([good, chance], [chance, None], [chance, chance], [None])
    assert [trust_of(cells).level for cells in groups] == ["shown", "unproven", "chance", "unproven"]


def test_sets_are_drawn_over_the_parameter_that_tells_them_apart(rng):
    place, other = (grid.ravel() for grid in np.meshgrid(np.arange(13.0), np.arange(4.0)))
    experiment = Experiment(Stimuli(tuple(map(str, range(52))), parameters={"other": other, "place": place}))
    for k in np.tile(np.arange(52), 6):
        rate = 1 + (20 + 3 * other[k]) * np.exp(-((place[k] - 6) ** 2) / 8)
        experiment.add(Trial.of_values(str(k), {"u": rng.poisson(rate)}))
    snapshot, gallery = experiment.snapshot("u"), Gallery(experiment.stimuli, experiment.rows, 0)
    assert gallery_chart(snapshot, snapshot.partitions["high-low"], gallery).x == "Place"
