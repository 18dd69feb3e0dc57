"""The axes of a cell's metric, in the stimulus's own terms."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .layers import Bars, Chart, Image, Range, Rule

if TYPE_CHECKING:
    from ...analysis.snapshot import CellSnapshot, Direction

KINDS = {
    "sensitive": "Changing a stimulus in these ways changes the response.",
    "invariant": "The played stimuli varied in these ways, and the data exclude an effect.",
    "untested": "The data can neither show nor exclude an effect of these.",
}
FREQUENCY = "Frequency (kHz)"


def direction_chart(direction: Direction) -> Chart:
    """A direction's signed weights over time and frequency, over the image, or by parameter."""
    pattern = direction.pattern / (np.abs(direction.pattern).max(initial=0) or 1)
    title = direction.name[:1].upper() + direction.name[1:]
    title += f" · {direction.share:.0%} of the metric" if direction.kind == "sensitive" else ""
    if direction.space == "parameter":
        bars = [Bars(np.arange(len(pattern)), pattern), Rule(y=0, colour="faint")]
        return Chart(bars, title=title, x_ticks=direction.labels or None, y="Weight (a.u.)", y_range=(-1.05, 1.05))
    if direction.times_s is None or direction.frequencies_hz is None:
        image = Image(pattern, (0, 1), (0, 1), name="weight", scale="diverging")
        return Chart([image], title=title, x="x (image widths)", y="y (image heights)", y_down=True, equal=True)
    times, frequencies = outer_edges(direction.times_s), frequency_edges(direction.frequencies_hz)
    image = Image(pattern, times, frequencies, name="weight", scale="diverging")
    return Chart([image], title=title, x="Time (s)", y=FREQUENCY, log_y=True)


def outer_edges(centres: np.ndarray) -> Range:
    """The ends of evenly spaced cells."""
    half = float(np.ptp(centres)) / max(len(centres) - 1, 1) / 2 or 0.5
    return float(centres[0]) - half, float(centres[-1]) + half


def frequency_edges(centres_hz: np.ndarray) -> Range:
    """The ends, in kHz, of channels that are evenly spaced in octaves."""
    low, high = outer_edges(np.log2(centres_hz / 1000))
    return 2**low, 2**high


def leanings(snapshot: CellSnapshot) -> str:
    """The feature sets that a metric rests on, with their shares, the largest first; or nothing."""
    weights = sorted(snapshot.feature_weights.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {weight:.0%}" for name, weight in weights if weight >= 0.005)
