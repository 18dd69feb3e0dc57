"""The renderer for files. Charts are laid out once as plain shapes, and those become SVG, PDF or PNG."""

from .axes import Row, Subplot, lay_out
from .shapes import Drawing
from .svg import as_svg

__all__ = ["Drawing", "Row", "Subplot", "as_svg", "lay_out"]
