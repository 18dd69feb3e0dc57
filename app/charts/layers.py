"""What a chart is made of. A layer with a `name` is listed in the legend, and NaN is never drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .colours import Colour, Scale, scale_colours

Range = tuple[float, float]
Ticks = Sequence[str] | Mapping[float, str]
"""Names for the positions 0, 1, 2 and so on, or for given positions."""


@dataclass(frozen=True, eq=False)
class Layer:
    """What all layers share.

    Parameters
    ----------
    name : str
        Its entry in the legend. Layers of one name share an entry.
    colour : Colour
        A place in the theme's series, from 0, or a role such as "muted".
    opacity : float
        From 0 to 1.
    """

    _: KW_ONLY
    name: str = ""
    colour: Colour = 0
    opacity: float = 1.0

    def numbers(self) -> dict[str, Any]:
        """The layer as table columns. Those whose names start with x or y lie along that axis."""
        return {}

    def extent(self, axis: str) -> np.ndarray:
        """The values along "x" or "y" that must be in view."""
        columns = [np.ravel(values) for name, values in self.numbers().items() if name.startswith(axis)]
        return np.concatenate([np.empty(0), *columns])


@dataclass(frozen=True, eq=False)
class _Series(Layer):
    x: ArrayLike
    y: ArrayLike

    def numbers(self) -> dict[str, Any]:
        return {"x": self.x, "y": self.y}


@dataclass(frozen=True, eq=False)
class _Estimates(_Series):
    _: KW_ONLY
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    """With `low`, the ends of error bars along y."""
    ids: Sequence[Any] | np.ndarray | None = None
    """One for each mark. Marks that have them can be hovered over, clicked and lassoed."""

    def numbers(self) -> dict[str, Any]:
        columns = {"id": self.ids, "x": self.x, "y": self.y, "y_low": self.low, "y_high": self.high}
        return {name: values for name, values in columns.items() if values is not None}


@dataclass(frozen=True, eq=False)
class Line(_Series):
    """A curve, broken at NaN.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        In the units of the chart's axes.
    width : float
        In pixels.
    dashed : bool
    """

    _: KW_ONLY
    width: float = 1.5
    dashed: bool = False

    @classmethod
    def steps(
        cls,
        edges: ArrayLike,
        heights: ArrayLike,
        *,
        name: str = "",
        colour: Colour = 0,
        opacity: float = 1.0,
        width: float = 1.5,
        dashed: bool = False,
    ) -> Line:
        """The outline of a histogram.

        Parameters
        ----------
        edges : array_like, shape (n + 1,)
        heights : array_like, shape (n,)
        name, colour, opacity, width, dashed
            As for `Line`.
        """
        x, y = np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)
        return cls(x, y, name=name, colour=colour, opacity=opacity, width=width, dashed=dashed)


@dataclass(frozen=True, eq=False)
class Points(_Estimates):
    """Marks of `size` pixels: discs, rings or the ticks of a raster.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        In the units of the chart's axes.
    low, high : array_like, shape (n,), optional
        The ends of error bars along y.
    ids : sequence, length n, optional
        Marks that have them can be hovered over, clicked and lassoed.
    size : float
        In pixels.
    symbol : {"disc", "ring", "tick"}
    """

    _: KW_ONLY
    size: float = 7.0
    symbol: Literal["disc", "ring", "tick"] = "disc"


@dataclass(frozen=True, eq=False)
class Bars(_Estimates):
    """Bars from 0 to y, centred on x. Name them with the chart's `x_ticks`.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        In the units of the chart's axes.
    low, high : array_like, shape (n,), optional
        The ends of error bars along y.
    ids : sequence, length n, optional
        Marks that have them can be hovered over, clicked and lassoed.
    width : float
        In the units of x.
    """

    _: KW_ONLY
    width: float = 0.8

    def extent(self, axis: str) -> np.ndarray:
        values = super().extent(axis)
        return np.append(values, 0.0) if axis == "y" else np.append(values - self.width / 2, values + self.width / 2)


@dataclass(frozen=True, eq=False)
class Band(Layer):
    """The area between two curves, such as an interval.

    Parameters
    ----------
    x, low, high : array_like, shape (n,)
        The places along x, and the two curves' values of y.
    """

    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    _: KW_ONLY
    opacity: float = 0.2

    def numbers(self) -> dict[str, Any]:
        return {"x": self.x, "y_low": self.low, "y_high": self.high}


@dataclass(frozen=True, eq=False)
class Area(_Series):
    """Filled polygons in the background, parted by NaN. One that lies inside another is a hole.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        In the units of the chart's axes.
    """

    _: KW_ONLY
    opacity: float = 0.13


@dataclass(frozen=True, eq=False)
class Rule(Layer):
    """A dashed line right across the chart, at one x or one y.

    Parameters
    ----------
    x, y : float, optional
        Give one of them.
    """

    x: float | None = None
    y: float | None = None
    _: KW_ONLY
    colour: Colour = "muted"

    def numbers(self) -> dict[str, Any]:
        return {"x": [self.x]} if self.y is None else {"y": [self.y]}


@dataclass(frozen=True, eq=False)
class Span(Layer):
    """A shaded stretch of the x axis. In the window, the user can drag the edges of a `movable` one.

    Parameters
    ----------
    start, stop : float
        In the units of x.
    movable : bool
    """

    start: float
    stop: float
    _: KW_ONLY
    colour: Colour = "accent"
    opacity: float = 0.1
    movable: bool = False

    def numbers(self) -> dict[str, Any]:
        return {"x": [self.start, self.stop]}


@dataclass(frozen=True, eq=False)
class Labels(_Series):
    """Short texts, centred just above their places.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        In the units of the chart's axes.
    texts : sequence of str, length n
    """

    texts: Sequence[str]
    _: KW_ONLY
    colour: Colour = "ink"

    def numbers(self) -> dict[str, Any]:
        return {"id": self.texts, "x": self.x, "y": self.y}


@dataclass(frozen=True, eq=False)
class Pictures(_Estimates):
    """Thumbnails, of which as many are drawn as there is room for.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        In the units of the chart's axes.
    pictures : sequence of ndarray, each of shape (height, width, 3)
        uint8, from the top left.
    size : float
        Their width in pixels.
    frames : sequence of Colour, length n, optional
        A colour for each, in place of the layer's.
    """

    pictures: Sequence[np.ndarray]
    _: KW_ONLY
    size: float = 28.0
    frames: Sequence[Colour] | None = None

    def frame(self, position: int) -> Colour:
        return self.colour if self.frames is None else self.frames[position]

    def uncrowded(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The positions of those to draw, given where they fall in pixels. Earlier ones are preferred."""
        free, kept = np.isfinite(x + y), []
        while free.any():
            kept.append(first := int(free.argmax()))
            free &= np.maximum(np.abs(x - x[first]), np.abs(y - y[first])) > self.size + 2
        return np.array(kept, int)


@dataclass(frozen=True, eq=False)
class Image(Layer):
    """A grid of values or of colours. Its `name` labels the colour bar.

    Parameters
    ----------
    values : ndarray, shape (y, x), or uint8 of shape (y, x, 3)
        From low y and low x.
    x, y : (float, float), optional
        The outer edges. By default cells are centred on 0, 1, 2. On a log axis they are even in octaves.
    scale : {"sequential", "diverging", "grey"}
    limits : (float, float), optional
        The values at the ends of the colour scale; by default the least and the greatest.
    """

    values: np.ndarray
    x: Range | None = None
    y: Range | None = None
    _: KW_ONLY
    scale: Scale = "sequential"
    limits: Range | None = None

    def extent(self, axis: str) -> np.ndarray:
        given, count = (self.x, self.values.shape[1]) if axis == "x" else (self.y, self.values.shape[0])
        return np.array(given or (-0.5, count - 0.5), float)

    def value_range(self) -> Range:
        """The values at the ends of the colour scale. A diverging scale is centred on 0."""
        if self.limits:
            return self.limits
        finite = self.values[np.isfinite(self.values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        return (-max(-low, high), max(-low, high)) if self.scale == "diverging" else (low, high)

    def pixels(self) -> np.ndarray:
        """(y, x, 4) uint8, transparent at NaN."""
        if self.values.ndim == 3:
            return np.dstack([self.values, np.full(self.values.shape[:2], 255, np.uint8)])
        low, high = self.value_range()
        table = np.zeros((257, 4), np.uint8)
        table[:256, :3], table[:256, 3] = scale_colours(self.scale), 255
        levels = ((self.values - low) / (high - low) * 255).clip(0, 255) if high > low else self.values * 0 + 127
        return table[np.nan_to_num(levels, nan=256).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Chart:
    """Layers on one pair of axes. An axis with neither a name nor ticks is not drawn.

    Parameters
    ----------
    layers : sequence of Layer
        From the back to the front.
    x, y : str
        The axes' names, with units: "Time (s)".
    title : str
    x_range, y_range : (float, float), optional
        What is in view; by default everything.
    x_ticks, y_ticks : sequence of str, or mapping of float to str, optional
        Names for the positions 0, 1, 2 and so on, or for given positions.
    log_x, log_y : bool
    y_down : bool
        Whether y grows downwards.
    equal : bool
        Whether one unit is as long on both axes.
    legend : bool
    message : str
        Shown in place of the layers: why there is nothing to draw.
    """

    layers: Sequence[Layer] = ()
    _: KW_ONLY
    x: str = ""
    y: str = ""
    title: str = ""
    x_range: Range | None = None
    y_range: Range | None = None
    x_ticks: Ticks | None = None
    y_ticks: Ticks | None = None
    log_x: bool = False
    log_y: bool = False
    y_down: bool = False
    equal: bool = False
    legend: bool = True
    message: str = ""

    @property
    def has_image(self) -> bool:
        return any(isinstance(layer, Image) for layer in self.layers)

    def ticks(self, axis: str) -> dict[float, str] | None:
        """The named positions along "x" or "y", if any."""
        ticks = self.x_ticks if axis == "x" else self.y_ticks
        return None if ticks is None else dict(ticks.items() if isinstance(ticks, Mapping) else enumerate(ticks))

    def scaled(self, axis: str, values: ArrayLike) -> np.ndarray:
        """Values as they are laid out along an axis: their logarithms on a log axis."""
        values = np.asarray(values, float)
        values = np.where(np.abs(values) < 1e30, values, np.nan)
        if self.log_x if axis == "x" else self.log_y:
            return np.log10(np.where(values > 1e-30, values, np.nan))
        return values

    def view(self, axis: str) -> Range:
        """The `scaled` range of an axis that shows everything, with a margin unless an image fills it."""
        given = self.x_range if axis == "x" else self.y_range
        values = self.scaled(
            axis, given or np.concatenate([np.empty(0), *(layer.extent(axis) for layer in self.layers)])
        )
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        if high - low <= max(abs(low) * 1e-9, 1e-30):
            half = abs(low) / 10 if abs(low) > 1e-20 else 0.5
            return low - half, high + half
        roomy = any(isinstance(layer, Pictures | Labels) for layer in self.layers)
        margin = 0.0 if given or self.has_image else (high - low) * (0.12 if roomy else 0.05)
        return low - margin, high + margin
