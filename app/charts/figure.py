"""Drawing a chart with matplotlib, for files."""

from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.patches import Polygon

from .colours import LIGHT, scale_colours
from .layers import Area, Band, Bars, Chart, Image, Labels, Layer, Line, Pictures, Points, Rule, Span
from .saving import cell_edges

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
"""Text stays editable, and a dollar sign in a name stays a dollar sign."""

_POINTS_PER_PIXEL = 0.75
_MOST_VECTOR_MARKS = 50_000
_style_lock = Lock()  # matplotlib's settings are global


def write_figure(chart: Chart, path: Path, size_in: tuple[float, float]) -> None:
    """Write one chart as a figure, in the format that the path's ending names."""
    with _style_lock, mpl.rc_context(STYLE):
        figure = Figure(size_in, layout="constrained")
        draw_chart(chart, figure.add_subplot())
        figure.savefig(path, dpi=300)


def draw_chart(chart: Chart, axes: Axes) -> None:
    """Draw a chart on matplotlib axes, in the light theme."""
    axes.set_title(chart.title, loc="left")
    if chart.message:
        axes.set_axis_off()
        axes.text(0.5, 0.5, chart.message, ha="center", va="center", wrap=True, color=LIGHT.muted)
        return
    for layer in chart.layers:
        _draw_layer(chart, layer, axes)
    for name, axis, label, log, spine in (
        ("x", axes.xaxis, chart.x, chart.log_x, "bottom"),
        ("y", axes.yaxis, chart.y, chart.log_y, "left"),
    ):
        view, ticks = np.array(chart.view(name)), chart.ticks(name)
        axes.set(**{f"{name}scale": "log" if log else "linear", f"{name}label": label})
        axes.set(**{f"{name}lim": 10**view if log else view})
        if log:
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("{x:g}" if view[1] - view[0] < 1 else "")
        if ticks:
            shown = list(ticks)[:: len(ticks) // 30 + 1]
            slanted = name == "x" and sum(len(ticks[place]) for place in shown) > 50
            axis.set_ticks(shown, [ticks[p] for p in shown], **({"rotation": 40, "ha": "right"} if slanted else {}))
        elif not label:
            axis.set_visible(False)
            axes.spines[spine].set_visible(False)
    if chart.y_down:
        axes.invert_yaxis()
    if chart.equal:
        axes.set_aspect("equal")
    for layer in chart.layers:
        if isinstance(layer, Pictures):
            _draw_pictures(layer, axes)
    handles, names = axes.get_legend_handles_labels()
    if chart.legend and names:
        by_name = dict(zip(names, handles, strict=True))
        axes.legend(by_name.values(), by_name, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _draw_layer(chart: Chart, layer: Layer, axes: Axes) -> None:
    colour = LIGHT.of(layer.colour)
    style: dict[str, Any] = {"color": colour, "alpha": layer.opacity, "label": layer.name or None}
    match layer:
        case Line():
            axes.plot(layer.x, layer.y, "--" if layer.dashed else "-", lw=layer.width * _POINTS_PER_PIXEL, **style)
        case Points(symbol="tick"):
            line = axes.bbox.height * 72 / axes.figure.dpi / float(np.ptp(chart.view("y")))
            size, dense = (
                min(layer.size * _POINTS_PER_PIXEL, max(line * 0.9, 0.5)),
                np.size(layer.x) > _MOST_VECTOR_MARKS,
            )
            axes.plot(layer.x, layer.y, "|", ms=size, mew=min(size, 0.8), ls="", rasterized=dense, **style)
        case Points():
            fill = "none" if layer.symbol == "ring" else colour
            axes.plot(layer.x, layer.y, "o", ms=layer.size * _POINTS_PER_PIXEL, mfc=fill, mew=0.8, ls="", **style)
        case Bars():
            axes.bar(layer.x, layer.y, layer.width, **style)
        case Band():
            axes.fill_between(layer.x, layer.low, layer.high, lw=0, **style)
        case Area():
            _draw_area(layer, axes, style)
        case Rule(x=x) if x is not None:
            axes.axvline(x, ls="--", lw=0.8, **style)
        case Rule(y=y) if y is not None:
            axes.axhline(y, ls="--", lw=0.8, **style)
        case Span():
            axes.axvspan(layer.start, layer.stop, lw=0, **style)
        case Labels():
            for x, y, text in zip(np.ravel(layer.x), np.ravel(layer.y), layer.texts, strict=True):
                axes.annotate(text, (x, y), (0, 4), textcoords="offset points", ha="center", color=colour)
        case Image():
            _draw_image(chart, layer, axes)
    if isinstance(layer, Points | Bars) and layer.low is not None and layer.high is not None:
        axes.vlines(layer.x, layer.low, layer.high, LIGHT.ink if isinstance(layer, Bars) else colour, lw=0.9)


def _draw_pictures(layer: Pictures, axes: Axes) -> None:
    """Called once the axes have their limits, which decide how many pictures there is room for."""
    places = np.column_stack([layer.x, layer.y])
    axes.apply_aspect()
    x, y = axes.transData.transform(places).T * 72 / axes.figure.dpi / _POINTS_PER_PIXEL
    for position in layer.uncrowded(x, y):
        picture, frame = layer.pictures[position], {"edgecolor": LIGHT.of(layer.frame(position))}
        box = OffsetImage(picture, zoom=layer.size * _POINTS_PER_PIXEL / picture.shape[1])
        axes.add_artist(AnnotationBbox(box, tuple(places[position]), pad=0.05, bboxprops=frame))


def _draw_area(area: Area, axes: Axes, style: dict[str, Any]) -> None:
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path as Outline

    corners = np.column_stack([area.x, area.y])
    rings = [ring[np.isfinite(ring[:, 0])] for ring in np.split(corners, np.flatnonzero(np.isnan(corners[:, 0])))]
    outlines = [Polygon(ring).get_path() for ring in rings if len(ring) > 2]
    axes.add_patch(PathPatch(Outline.make_compound_path(*outlines), lw=0, **style))


def _draw_image(chart: Chart, image: Image, axes: Axes) -> None:
    edges = [cell_edges(chart, image, axis) for axis in "xy"]
    if image.values.ndim == 3:
        axes.pcolormesh(*edges, image.values, rasterized=True)
        return
    low, high = image.value_range()
    colours = ListedColormap(scale_colours(image.scale) / 255)
    mesh = axes.pcolormesh(*edges, image.values, cmap=colours, vmin=low, vmax=high, rasterized=True)
    if image.name and chart.legend:
        axes.figure.colorbar(mesh, ax=axes, label=image.name)
