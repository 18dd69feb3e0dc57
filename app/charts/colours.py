"""The light and dark themes, and the colour scales of images. All stay distinct under colour blindness."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Role = Literal["ink", "muted", "faint", "accent", "good", "warning", "bad", "low", "high", "white"]
Colour = int | Role | tuple[int, int, int]
"""A place in the theme's series, a role, or red, green and blue. "low" and "high" are the extreme sets."""

Scale = Literal["sequential", "diverging", "grey"]


@dataclass(frozen=True)
class Theme:
    """Colours by role, as "#rrggbb". The series follows Okabe and Ito (2008)."""

    name: str
    window: str
    paper: str
    raised: str
    border: str
    ink: str
    muted: str
    faint: str
    accent: str
    selected: str
    good: str
    warning: str
    bad: str
    series: tuple[str, ...]
    white: str = "#ffffff"
    """For lines over images, in either theme."""

    @property
    def low(self) -> str:
        return self.series[0]

    @property
    def high(self) -> str:
        return self.series[1]

    def of(self, colour: Colour) -> str:
        """A `Colour` as "#rrggbb"."""
        if isinstance(colour, tuple):
            return f"#{bytes(colour).hex()}"
        return getattr(self, colour) if isinstance(colour, str) else self.series[colour % len(self.series)]


LIGHT = Theme(
    name="light",
    window="#eef0f3",
    paper="#ffffff",
    raised="#f6f7f9",
    border="#d3d8df",
    ink="#1c2430",
    muted="#5d6877",
    faint="#aab2bd",
    accent="#0b68b3",
    selected="#d7e9f9",
    good="#00795a",
    warning="#9a6200",
    bad="#b8400a",
    series=("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6f00", "#555555"),
)
DARK = Theme(
    name="dark",
    window="#14171c",
    paper="#1e2229",
    raised="#292e37",
    border="#39404b",
    ink="#e4e8ee",
    muted="#9ba5b3",
    faint="#5f6977",
    accent="#62b3f0",
    selected="#26435c",
    good="#3fc9a0",
    warning="#efb847",
    bad="#ff8f5e",
    series=("#56b4e9", "#f5853a", "#22bf93", "#dd8fba", "#f0e442", "#6f86e8", "#b59a5b", "#bbbbbb"),
)

_STOPS = {
    "sequential": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",  # viridis
    "diverging": "08457e 3f8fc5 a9cfe5 f5f5f5 f7bd9c dd6e3c 8c2d04",
    "grey": "000000 ffffff",
}


def _blended(stops: str) -> np.ndarray:
    colours = np.frombuffer(bytes.fromhex(stops), np.uint8).reshape(-1, 3)
    places = np.linspace(0, len(colours) - 1, 256)
    blend = np.column_stack([np.interp(places, range(len(colours)), channel) for channel in colours.T]).astype(np.uint8)
    blend.flags.writeable = False
    return blend


_SCALES = {name: _blended(stops) for name, stops in _STOPS.items()}


def scale_colours(scale: Scale) -> np.ndarray:
    """(256, 3) uint8, from the lowest value to the highest."""
    return _SCALES[scale]
