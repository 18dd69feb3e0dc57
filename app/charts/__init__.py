"""Charts as plain data, without Qt: the window draws them, and `save_chart` writes them as figures or numbers."""

from .colours import DARK, LIGHT, Colour, Theme
from .layers import Area, Band, Bars, Chart, Image, Labels, Layer, Line, Pictures, Points, Rule, Span
from .saving import CHART_ENDINGS, save_chart

__all__ = [
    "CHART_ENDINGS",
    "DARK",
    "LIGHT",
    "Area",
    "Band",
    "Bars",
    "Chart",
    "Colour",
    "Image",
    "Labels",
    "Layer",
    "Line",
    "Pictures",
    "Points",
    "Rule",
    "Span",
    "Theme",
    "save_chart",
]
