"""The experiments' tables as charts, and the difference between two spectrograms."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...app.charts import Chart, Colour, Image, Layer, Line, Points
from ..audio.overview import Overview
from .experiments import DEGRADED

if TYPE_CHECKING:
    import pandas as pd

SCORES = {"stoi": "STOI", "fwsnr_db": "Weighted segmental SNR (dB)"}
_RANGE_DB, _MOST_CHANGE_DB = 80, 40.0


def difference_chart(sound: Overview, reference: Overview, title: str, gain: float = 1.0) -> Chart:
    """What a sound has more, and less, than a reference over the same span (figure 4.1), before its `gain`."""
    floor_db = reference.levels_db.max() - _RANGE_DB
    change_db = np.maximum(sound.levels_db - 20 * np.log10(gain), floor_db) - np.maximum(reference.levels_db, floor_db)
    limits = -_MOST_CHANGE_DB, _MOST_CHANGE_DB
    image = Image(change_db, sound.span_s, (0.0, sound.top_hz / 1000), scale="diverging", limits=limits, name="dB")
    return Chart([image], x="Time (s)", y="Frequency (kHz)", title=title)


def similarity_chart(table: pd.DataFrame, score: str, title: str = "") -> Chart:
    """One of `SCORES` against codebook size, for each source."""
    layers: list[Layer] = []
    for colour, (source, rows) in enumerate(table.groupby("source", sort=False)):
        layers += _curve(rows, "minutes", score, str(source), colour)
    return Chart(layers, x="Codebook (minutes)", y=SCORES[score], title=title)


def sweep_chart(table: pd.DataFrame, score: str, title: str = "") -> Chart:
    """One of `SCORES` against bits, for the input and for each method and codebook size."""
    layers: list[Layer] = []
    for number, (_, rows) in enumerate(table.groupby(["method", "minutes"], sort=False, dropna=False)):
        method, minutes = rows.iloc[0][["method", "minutes"]]
        name = method if np.isnan(minutes) else f"{method}, {minutes:.3g} min"
        layers += _curve(rows, "bits", score, name, "muted" if method == DEGRADED else number - 1)
    return Chart(layers, x="Bits", y=SCORES[score], title=title, x_ticks={bits: str(bits) for bits in table["bits"]})


def _curve(rows: pd.DataFrame, x: str, y: str, name: str, colour: Colour) -> list[Layer]:
    xs, ys = rows[x].to_numpy(), rows[y].to_numpy()
    return [Line(xs, ys, name=name, colour=colour), Points(xs, ys, colour=colour, size=5)]
