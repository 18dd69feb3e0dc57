"""Where units lie on their probes. Sites are kept as unit labels, so they go wherever labels do."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple


class Site(NamedTuple):
    """Where a unit lies. Each field is the unit label of the same name, and None where it is unknown.

    Attributes
    ----------
    probe : str or None
        The probe's name, in a recording with several.
    peak_channel : int or None
        The channel on which the unit's spike is largest, counted from 0 on its probe.
    x_um, y_um : float or None
        Micrometres across the probe, and along it from the tip upwards.
    """

    probe: str | None = None
    peak_channel: int | None = None
    x_um: float | None = None
    y_um: float | None = None


def site_labels(sites: Mapping[str, Site]) -> dict[str, dict[str, str]]:
    """The unit labels that hold these sites."""
    labels: dict[str, dict[str, str]] = {name: {} for name in Site._fields}
    for unit, site in sites.items():
        for name, value in site._asdict().items():
            if isinstance(value, str):
                labels[name][unit] = value
            elif value is not None and math.isfinite(value):
                labels[name][unit] = f"{round(float(value), 1):.10g}"
    return {name: by_unit for name, by_unit in labels.items() if by_unit}


def sites_in(labels: Mapping[str, Mapping[str, str]]) -> dict[str, Site]:
    """The site of each unit whose labels give a channel or a position."""
    probes, channels, across, along = (labels.get(name, {}) for name in Site._fields)
    sites = {}
    for unit in {**channels, **along, **across}:
        channel, x_um, y_um = (_number(texts.get(unit, "")) for texts in (channels, across, along))
        if (channel, x_um, y_um) != (None, None, None):
            sites[unit] = Site(probes.get(unit) or None, None if channel is None else round(channel), x_um, y_um)
    return sites


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
