"""Charts laid out as plain shapes, which become SVG or PDF many times faster than a matplotlib figure would."""

from .axes import Row, Subplot, lay_out
from .shapes import Drawing
from .svg import as_svg

__all__ = ["Drawing", "Row", "Subplot", "as_svg", "lay_out"]
