import numpy as np
import pandas as pd
import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtGui import QColor

from isoresponse.app.charts.colours import scale_colours
from isoresponse.app.ui import Bars, Image, Line, Plot, Points, Span, theme

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def plot(qtbot):
    made = Plot(lasso=True)
    qtbot.addWidget(made)
    made.resize(400, 300)
    made.show()
    return made


def pixel(plot, x, y):
    to = plot.projection()
    return QPoint(round(to.x(x)[0]), round(to.y(y)[0]))


def colour_at(plot, x, y):
    return plot.grab().toImage().pixelColor(pixel(plot, x, y))


def drag(qtbot, plot, *places):
    qtbot.mousePress(plot.viewport(), LEFT, pos=pixel(plot, *places[0]))
    for place in places[1:]:
        qtbot.mouseMove(plot.viewport(), pixel(plot, *place))
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=pixel(plot, *places[-1]))


@pytest.mark.parametrize("axes", [{}, {"y_down": True}, {"log_x": True, "log_y": True}, {"equal": True}])
def test_marks_are_painted_and_picked_where_their_values_say(qtbot, plot, axes):
    plot.draw(Points([1, 5, 90], [2, 70, 9], ids=["a", "b", "c"], colour=1, size=9), x="x", y="y", **axes)
    assert colour_at(plot, 5, 70) == QColor(theme().of(1))
    assert (pixel(plot, 5, 70).y() > pixel(plot, 1, 2).y()) == ("y_down" in axes)
    with qtbot.waitSignal(plot.picked) as picked, qtbot.waitSignal(plot.clicked) as clicked:
        qtbot.mouseClick(plot.viewport(), LEFT, pos=pixel(plot, 5, 70))
    assert picked.args == [["b"]]
    assert clicked.args == pytest.approx([5, 70], abs=0.9)


def test_a_ring_is_round_and_hollow(plot):
    plot.draw(Points([0], [0], symbol="ring", size=30, colour=1), x="x", y="y")
    image, centre = plot.grab().toImage(), pixel(plot, 0, 0)
    paper = image.pixelColor(centre + QPoint(40, 0))
    inked = [step for step in range(20) if image.pixelColor(centre + QPoint(step, step)) != paper]
    assert inked and set(inked) <= {8, 9, 10, 11}


def test_thousands_of_marks_land_where_a_few_would(plot, rng):
    x, y = np.r_[rng.uniform(0, 0.4, (2, 5000)).T, [(0.8, 0.7)]].T
    plot.draw(Points(x, y, colour=1), x="x", y="y", x_range=(0, 1), y_range=(0, 1))
    assert colour_at(plot, 0.8, 0.7) == colour_at(plot, 0.2, 0.2) == QColor(theme().of(1)) != colour_at(plot, 0.8, 0.67)


def test_an_image_starts_at_low_x_and_low_y_and_leaves_nan_blank(plot):
    plot.draw(Image(np.array([[0.0, 1.0], [np.nan, 1.0]]), (10, 20), (0, 2)), x="x", y="y")
    lowest, highest = (QColor(*map(int, scale_colours("sequential")[end])) for end in (0, -1))
    assert (colour_at(plot, 12, 0.5), colour_at(plot, 18, 0.5)) == (lowest, highest)
    assert colour_at(plot, 12, 1.5) not in (lowest, highest)


def test_every_bar_keeps_a_name_however_long(plot):
    plot.draw(Bars(range(4), [1, 2, 3, 4]), x_ticks=[f"{letter} is a parameter with a long name" for letter in "abcd"])
    plot.projection()
    assert [text[0] for _, text in plot._axes["x"].marks] == list("abcd")


def test_a_lasso_catches_what_it_encloses(qtbot, plot, rng):
    x, y = rng.uniform(0, 10, (2, 200))
    plot.draw(Points(x, y, ids=range(200)), x="x", y="y", x_range=(0, 10), y_range=(0, 10))
    with qtbot.waitSignal(plot.picked) as picked:
        drag(qtbot, plot, (0.01, 0.01), (9.99, 0.01), (0.01, 9.99))
    clear = (np.abs(x + y - 10) > 0.2) & (np.minimum(x, y) > 0.1)
    assert np.array_equal(np.isin(range(200), picked.args[0])[clear], (x + y < 10)[clear])


def test_hovering_names_the_mark(qtbot, plot):
    plot.draw(Bars([0, 1], [3, 4], ids=["left", "right"]), x="x", y="y")
    with qtbot.waitSignal(plot.hovered) as hovered:
        qtbot.mouseMove(plot.viewport(), pixel(plot, 1, 2))
    assert hovered.args == ["right"]


def test_dragging_an_edge_moves_only_that_edge(qtbot, plot):
    plot.draw(Span(2, 4, movable=True), Line([0, 10], [0, 1]), x="x", y="y")
    with qtbot.waitSignal(plot.span_moved) as moved:
        drag(qtbot, plot, (4, 0.5), (6, 0.5), (7, 0.5))
    assert moved.args == [2, pytest.approx(7, abs=0.05)]


def test_zoom_holds_the_pivot_and_outlasts_new_data_but_not_new_axes(plot):
    plot.draw(Line([0, 10], [0, 10]), x="Time (s)", y="y")
    before = pixel(plot, 8, 3)
    plot.move_view(QPointF(before), 0.5)
    zoomed = plot.view("x")
    assert np.ptp(zoomed) == pytest.approx(5.5)
    assert (pixel(plot, 8, 3) - before).manhattanLength() < 6
    plot.draw(Line([0, 20], [0, 10]), x="Time (s)", y="y")
    assert plot.view("x") == zoomed
    plot.draw(Line([0, 20], [0, 10]), x="Trials", y="y")
    assert plot.view("x") == (-1, 21)


def test_a_long_line_keeps_its_one_spike(plot):
    y = np.zeros(200_000)
    y[123_456] = 1
    plot.draw(Line(np.arange(len(y)), y, colour="bad"), x="x", y="y")
    image, place = plot.grab().toImage(), pixel(plot, 123_456, 0.5)
    assert any(
        image.pixelColor(place + QPoint(step, 0)) != image.pixelColor(place + QPoint(9, 0)) for step in (-1, 0, 1)
    )


def test_odd_numbers_are_drawn_without_a_fault(plot, notices, rng):
    odd = [[], [np.nan], [0.0], [np.inf, 1], [1e-300, 2e-300], [1e300, -1e300], [1, 1 + 2e-16], [-1, -2], [5.0] * 3]
    for _ in range(60):
        x = odd[rng.integers(len(odd))]
        y = rng.choice([0, np.nan, 1e18, -3], len(x))
        layer = [Line, Points, Bars][rng.integers(3)](x, y, name="<b>")
        plot.draw(layer, x="x", y="y", log_x=rng.random() < 0.3, equal=rng.random() < 0.3)
        plot.grab()
    assert not notices


def test_export_writes_what_is_on_show(qtbot, plot, tmp_path, monkeypatch, notices):
    monkeypatch.setattr("isoresponse.app.ui.plot.widget.ask_save", lambda parent, title, name: tmp_path / name)
    plot.draw(Line([1, 2], [3, 4], name="cell"), x="Time (s)", y="Rate (spikes/s)")
    plot.export(".csv")
    qtbot.waitUntil(lambda: bool(notices))
    assert pd.read_csv(tmp_path / "plot.csv")["Rate (spikes/s)"].tolist() == [3, 4]
