"""Where an axis is marked, and with what, on the screen and in files."""

from math import ceil, floor, log10

import numpy as np

from .layers import Chart

_MOST_DECADES = 30

Ticks = list[tuple[float, str]]
"""Each place along an axis, as `Chart.scaled` gives it, with its text."""


def ticks_of(chart: Chart, axis: str, view: tuple[float, float], most: int, most_named: float) -> Ticks:
    """About `most` round numbers within the view, or those named places that leave room for `most_named`."""
    low, high = view
    if (named := chart.ticks(axis)) is not None:
        places = chart.scaled(axis, list(named))
        seen = [(place, str(text)) for place, text in zip(places, named.values(), strict=True) if low <= place <= high]
        kept, gap = list[tuple[float, str]](), (high - low) / max(most_named, 1)
        for tick in sorted(seen):
            if not kept or tick[0] - kept[-1][0] >= gap:
                kept.append(tick)
        return kept
    if not getattr(chart, axis):
        return []
    if not (chart.log_x if axis == "x" else chart.log_y):
        return round_ticks(low, high, most)
    low, high = np.clip(view, -_MOST_DECADES, _MOST_DECADES).tolist()
    for leads in ((1, 2, 5), (1, 3), (1,)):
        values = [lead * 10.0**power for power in range(floor(low), ceil(high) + 1) for lead in leads]
        found = [(log10(value), f"{value:g}") for value in values if low <= log10(value) <= high]
        if len(found) <= most + 2:
            break
    if len(found) < 2:
        return [(log10(value), text) for value, text in round_ticks(10**low, 10**high, most) if value > 0]
    return found[:: ceil(len(found) / max(most + 2, 2))]


def round_ticks(low: float, high: float, most: int) -> Ticks:
    """Multiples of 1, 2 or 5 times a power of ten."""
    if not high > low:
        return [(low, f"{low:.3g}")]
    power = floor(log10((high - low) / max(most, 2)))
    step = 0.0
    for step in (lead * 10.0**power for lead in (10, 5, 2, 1)):
        if floor(high / step + 1e-9) - ceil(low / step - 1e-9) + 1 >= max(most * 0.55, min(most + 1, 3)):
            break
    values = np.arange(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1) * step
    decimals = max(-floor(log10(step) + 1e-9), 0)
    largest = max(np.abs(values).max(initial=0), step)
    form = f"z.{decimals}f" if 1e-3 <= largest < 1e6 else f"z.{max(floor(log10(largest / step)) + 2, 3)}g"
    return [(value, f"{value:{form}}".replace("-", "−")) for value in values.tolist()]
