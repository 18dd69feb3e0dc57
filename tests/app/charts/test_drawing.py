import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image as Pillow
from PyQt6.QtGui import QImage, QPainter
from PyQt6.QtSvg import QSvgRenderer

from isoresponse.app.charts import LIGHT, Band, Bars, Chart, Image, Labels, Line, Points, Rule, Span
from isoresponse.app.charts.drawing import as_svg, lay_out
from isoresponse.app.charts.drawing.png import as_png
from isoresponse.app.charts.drawing.text import width_of, wrapped
from isoresponse.app.charts.ticks import round_ticks, ticks_of
from isoresponse.app.report.document import Document, Figure, Section
from isoresponse.app.report.outputs.pdf import write_pdf

UNIT = {"x_range": (0, 1), "y_range": (0, 1)}


@pytest.fixture(params=["svg", "pdf", "png"])
def render(request, program, tmp_path, qapp):
    """A chart's axes as (y, x, 3) pixels, drawn by Qt, by Poppler or as our PNG. A grey span marks their extent."""

    def draw(*layers, **details):
        chart = Chart([*layers, Span(0, 1, colour="ink", opacity=0.1)], **UNIT | details)
        drawing = lay_out([(200, [chart])], 200).lightened()
        if request.param == "pdf":
            write_pdf(Document("", "", [Section("a", "", [Figure(drawing, "", "", "")])]), tmp_path / "a.pdf")
            picture = program("pdftoppm", "-r", 144, "-H", 800, "-png", tmp_path / "a.pdf")
        elif request.param == "png":
            picture = as_png(replace(drawing, scale=144 / 300))
        else:
            image = QImage(400, 400, QImage.Format.Format_RGB888)
            image.fill(0xFFFFFF)
            with QPainter(image) as painter:
                QSvgRenderer(as_svg(drawing).encode()).render(painter)
            image.save(str(tmp_path / "a.png"))
            picture = (tmp_path / "a.png").read_bytes()
        pixels = np.asarray(Pillow.open(io.BytesIO(picture)).convert("RGB"), int)
        inked = pixels.sum(2) < 750
        return pixels[inked.sum(1) > 300][:, inked.sum(0) > 300]

    return draw


def centre_of(pixels, colour):
    """Where a colour of the theme lies, from the bottom left, in shares of the axes."""
    y, x = np.nonzero(np.abs(pixels - list(bytes.fromhex(LIGHT.of(colour)[1:]))).max(2) < 40)
    return (x.mean() + 0.5) / pixels.shape[1], 1 - (y.mean() + 0.5) / pixels.shape[0]


def test_marks_land_where_their_values_say(render):
    pixels = render(
        Points([0.1, 0.3, np.nan], [0.9, 0.7, 0.1], colour=0, size=12),
        Bars([0.7], [0.4], width=0.1, colour=1),
        Line([0.5, 0.9, np.nan, 0.1], [0.6, 0.6, np.nan, 0.1], colour=2, width=4),
        Band([0.1, 0.3], [0.1, 0.1], [0.3, 0.3], colour=3, opacity=1),
    )
    found = [centre_of(pixels, colour) for colour in range(4)]
    np.testing.assert_allclose(found, [(0.2, 0.8), (0.7, 0.2), (0.7, 0.6), (0.2, 0.2)], atol=0.012)


def test_many_rings_and_ticks_do_not_drift(render):
    x = np.linspace(0.2, 0.4, 300)
    for symbol in ("ring", "tick"):
        pixels = render(Points(x, np.full(300, 0.75), symbol=symbol, size=12))
        np.testing.assert_allclose(centre_of(pixels, 0), (0.3, 0.75), atol=0.012)


@pytest.mark.parametrize("y_down", [False, True])
def test_images_and_crowded_rasters_are_the_right_way_up(render, rng, y_down):
    corner = Image(np.array([[0, 1.0], [1, 1]]), (0, 1), (0, 1), scale="grey")
    for layer in (corner, Points(*rng.uniform(0, 0.5, (2, 4000)), symbol="tick", colour="ink")):
        y, x = np.nonzero((pixels := render(layer, y_down=y_down)).max(2) < 120)
        centre = x.mean() / pixels.shape[1], y.mean() / pixels.shape[0]
        np.testing.assert_allclose(centre, (0.25, 0.25 if y_down else 0.75), atol=0.03)


def test_any_numbers_and_texts_give_well_formed_svg(rng):
    texts = ["", "<&\"'>", "a\x00\ud800\n", "long " * 60, "x" * 500]
    for _ in range(120):
        count = rng.choice([0, 1, 2, 30])
        x, y = rng.normal(size=(2, count)) * rng.choice([0, 1e-12, 1, 1e9]) + rng.choice([0, 1e6])
        y[: rng.integers(2)] = rng.choice([np.nan, np.inf])
        name, title, label = (texts[i] for i in rng.integers(len(texts), size=3))
        layers = [Line(x, y), Points(x, y, low=y - 1, high=y + 1), Bars(x, y, name=name), Band(x, y, y + 1), Rule(y=0)]
        layers += [Labels(x, y, [name] * count), Image(np.outer([1, 2], np.r_[1, x]), name=name)]
        log_x, log_y, equal, named = rng.random(4) < 0.3
        chosen = [layer for layer in layers if rng.random() < 0.5]
        details = {"log_x": log_x, "log_y": log_y, "equal": equal, "x_ticks": texts if named else None}
        svg = as_svg(lay_out([(120, [Chart(chosen, x=label, y=name, title=title, **details)] * 3)]))
        assert ElementTree.fromstring(svg.encode()).tag.endswith("svg")
        assert "'" not in svg and '"nan"' not in svg


def test_ticks_are_round_inside_the_view_and_say_their_value(rng):
    for low, span in zip(rng.normal(size=300) * 10, 10 ** rng.uniform(-2, 4, 300), strict=True):
        ticks = round_ticks(low, low + span, 5)
        values = [float(text.replace("−", "-")) for _, text in ticks]
        assert 2 <= len(ticks) <= 8 and low - 1e-9 <= values[0] and values[-1] <= low + span + 1e-9
        assert values == pytest.approx([place for place, _ in ticks], abs=span * 1e-6)


def test_named_ticks_never_crowd_however_unevenly_they_lie():
    chart = Chart(y_ticks={0: "a", 1: "b", 2: "c", 50: "d", 100: "e"})
    assert [text for _, text in ticks_of(chart, "y", (0, 100), 5, 10)] == ["a", "d", "e"]


def test_wrapping_fits_and_loses_no_letter():
    text = "Some words, then " + "W" * 900 + " and\nanother line"
    lines = wrapped(text, 8, 100)
    assert max(width_of(line, 8) for line in lines) <= 100 and "".join(lines).replace(" ", "") == "".join(text.split())
