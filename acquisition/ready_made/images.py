"""Still gratings and Gabor patches on a mean grey."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..space import Parameter
from .base import ReadyMade, Values, fixed

_CONVENTION = (
    "x_deg runs right and y_deg up from the centre. At orientation_deg 0 the stripes are horizontal, and they turn "
    "anticlockwise; at phase_deg 0 a bright one is in the middle. contrast is Michelson's, about a background of half "
    "the greatest luminance. A pixel is 255 luminance^(1/gamma): leave gamma at 1 for a linearised display."
)
_EDGE = 0.2
"""The outer share of a grating's radius, over which it fades."""
_LIMITS = {
    "contrast < 0 or contrast > 1": "has a contrast outside 0 to 1",
    "sf_cpd > px_per_deg / 4": "has under 4 pixels to a cycle",
    "min(size_deg, gamma) <= 0": "has no size, or no gamma",
    "abs(x_deg) > width_deg / 2 or abs(y_deg) > height_deg / 2": "is centred outside the image",
    "min(width_deg, height_deg) * px_per_deg < 8": "has under 8 pixels to a side",
    "max(width_deg, height_deg) * px_per_deg > 4096": "has over 4096 pixels to a side",
}


def _patch(window: Callable[[np.ndarray], np.ndarray], values: Values) -> np.ndarray:
    """`window` takes the distance from the centre, as a share of half of `size_deg`."""

    def axis(length_deg: float) -> np.ndarray:
        count = round(length_deg * values["px_per_deg"])
        return ((np.arange(count) - (count - 1) / 2) / values["px_per_deg"]).astype(np.float32)

    x, y = axis(values["width_deg"]) - values["x_deg"], axis(values["height_deg"])[::-1, None] - values["y_deg"]
    turn, phase = np.radians([values["orientation_deg"], values["phase_deg"]], dtype=np.float32)
    stripes = np.cos(2 * np.pi * values["sf_cpd"] * (y * np.cos(turn) - x * np.sin(turn)) + phase)
    luminance = 0.5 + 0.5 * values["contrast"] * stripes * window(np.hypot(x, y) / (values["size_deg"] / 2))
    return np.floor(255 * luminance.clip(0, 1) ** (1 / values["gamma"]) + 0.501).astype(np.uint8)


def _parameters(place: tuple[Parameter, Parameter], size: Parameter, contrast: Parameter) -> tuple[Parameter, ...]:
    return (
        *place,
        Parameter("orientation_deg", 0, 180, "circular", "°"),
        Parameter("sf_cpd", 0.25, 4, "log", "cycles/°"),
        size,
        contrast,
        fixed("phase_deg", 0, "°"),
        fixed("width_deg", 24, "°"),
        fixed("height_deg", 24, "°"),
        fixed("px_per_deg", 20),
        fixed("gamma", 1),
    )


GRATING = ReadyMade(
    "grating",
    f"Sine gratings in a disc size_deg across, which fades over the outer fifth of its radius. {_CONVENTION}",
    _parameters(
        (fixed("x_deg", 0, "°"), fixed("y_deg", 0, "°")),
        Parameter("size_deg", 1, 20, "log", "°"),
        Parameter("contrast", 0.05, 1, "log"),
    ),
    partial(_patch, lambda radius: np.sin(np.pi / 2 * ((1 - radius) / _EDGE).clip(0, 1)) ** 2),
    {"contrast": 0},
    _LIMITS,
    "image",
)
GABOR = ReadyMade(
    "gabor",
    f"Gabor patches, whose Gaussian window is size_deg wide at half its height. {_CONVENTION}",
    _parameters(
        (Parameter("x_deg", -8, 8, unit="°"), Parameter("y_deg", -8, 8, unit="°")),
        fixed("size_deg", 3, "°"),
        fixed("contrast", 1),
    ),
    partial(_patch, lambda radius: 0.5 ** (radius**2).clip(0, 30)),
    {"contrast": 0},
    _LIMITS,
    "image",
)
