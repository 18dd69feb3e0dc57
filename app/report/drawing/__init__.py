"""Charts laid out as plain shapes, which become SVG or PDF many times faster than a matplotlib figure would."""

from .axes import Panel, Row, lay_out
from .shapes import Drawing
from .svg import as_svg

__all__ = ["Drawing", "Panel", "Row", "as_svg", "lay_out"]
