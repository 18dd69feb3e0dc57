"""The localisation figures, for the panel and the command line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...app.charts import Band, Bars, Chart, Image, Labels, Layer, Line, Points, Rule
from .experiments import Evaluation
from .heads import Head, circle
from .locating import Bearings
from .models.frames import RATE_HZ
from .models.localiser import EARS, METHODS

if TYPE_CHECKING:
    import pandas as pd

_ACCURACY = "Accuracy (%)"
_MOST_COLUMNS = 2000


def condition(snr_db: float | None) -> str:
    """A noise level in words."""
    return "no noise" if snr_db is None else f"{snr_db:g} dB SNR"


def head_chart(head: Head, ear: int) -> Chart:
    """One ear's gain by direction and frequency (figure 5.1), at the nearest measured direction to every 5°."""
    nearest = [head.angles_from(azimuth).argmin() for azimuth in circle(72)]
    size = max(head.responses.shape[-1], 1024)
    shown = np.fft.rfftfreq(size, 1 / head.rate_hz) <= RATE_HZ
    gain_db = 20 * np.log10(np.abs(np.fft.rfft(head.responses[nearest], size))[..., shown] + 1e-9)
    limits = float(gain_db.max() - 50), float(gain_db.max())
    top_khz = min(head.rate_hz / 2, RATE_HZ) / 1000
    image = Image(gain_db[:, ear].T, (-182.5, 177.5), (0, top_khz), limits=limits, name="Gain (dB)")
    title = f"{head.name}, {EARS[ear]} ear"
    return Chart([image], x="Azimuth (°, right is positive)", y="Frequency (kHz)", title=title)


def accuracy_chart(result: Evaluation) -> Chart:
    """Each method's accuracy."""
    percent, places = 100 * np.array(list(result.accuracy.values())), np.arange(len(result.accuracy))
    layers = [
        *(
            Bars([at], [percent[at]], name=method, colour=METHODS.index(method))
            for at, method in enumerate(result.accuracy)
        ),
        Labels(places, percent, [f"{value:.1f}" for value in percent]),
        Rule(y=100 / len(result.azimuths_deg), name="chance"),
    ]
    title = f"With {condition(result.snr_db)}, {result.averaging_s:g} s"
    return Chart(layers, y=_ACCURACY, y_range=(0, 110), title=title)


def confusion_chart(result: Evaluation, method: str) -> Chart:
    """What one method answered for each true direction (figure 5.6)."""
    edges, ticks = _edges(result.azimuths_deg), _ticks(result.azimuths_deg)
    image = Image(100 * result.confusions[method].T, edges, edges, limits=(0, 100), name="%")
    title = f"{method}: {result.accuracy[method]:.1%}"
    return Chart([image], x="True azimuth (°)", y="Answer (°)", title=title, x_ticks=ticks, y_ticks=ticks)


def snr_chart(results: Sequence[Evaluation], averaging_s: float) -> Chart:
    """Accuracy against SNR at one averaging time (figure 5.5 H)."""
    chosen = [result for result in results if result.averaging_s == averaging_s]
    chosen.sort(key=lambda result: np.inf if result.snr_db is None else result.snr_db)
    ticks = ["clean" if result.snr_db is None else f"{result.snr_db:g}" for result in chosen]
    layers = _curves(np.arange(len(chosen)), chosen)
    return Chart(
        layers, x="SNR (dB)", y=_ACCURACY, x_ticks=ticks, y_range=(0, 103), title=f"Averaging {averaging_s:g} s"
    )


def averaging_chart(results: Sequence[Evaluation], snr_db: float | None) -> Chart:
    """Accuracy against averaging time at one SNR (figure 5.5 A to G)."""
    chosen = sorted((result for result in results if result.snr_db == snr_db), key=lambda result: result.averaging_s)
    layers = _curves(np.array([result.averaging_s for result in chosen]), chosen)
    return Chart(layers, x="Averaging time (s)", y=_ACCURACY, y_range=(0, 103), title=f"With {condition(snr_db)}")


def polar_chart(angles: pd.DataFrame, target_deg: float) -> Chart:
    """Accuracy as the radius, at each reference's direction, seen from above with the nose up (figure 5.4)."""

    def place(azimuths_deg: object, radii: object) -> tuple[np.ndarray, np.ndarray]:
        turned = np.radians(np.asarray(azimuths_deg, float))
        return np.asarray(radii) * np.sin(turned), np.asarray(radii) * np.cos(turned)

    half, spokes = np.linspace(0, -180, 61), np.arange(0, -181, -30)
    layers: list[Layer] = [
        *(Line(*place(half, ring), colour="muted", width=0.6, dashed=ring == 50) for ring in (50, 75, 100)),
        *(Line(*place(spoke, [0, 100]), colour="muted", width=0.6, opacity=0.5) for spoke in spokes),
        Labels(place(spokes, 117)[0], place(spokes, 112)[1] - 7, [f"{spoke}°" for spoke in spokes], colour="muted"),
        Labels([17] * 3, [43, 68, 93], ["50%", "75%", "100%"], colour="muted"),
        Line(*place(target_deg, [0, 105]), colour="ink", width=2.5),
    ]
    for colour, ear in enumerate(EARS):
        rows = angles.loc[(angles["target_deg"] == target_deg) & (angles["ear"] == ear)]
        marks = place(rows["reference_deg"], 100 * rows["accuracy"])
        layers += [Line(*marks, name=ear, colour=colour), Points(*marks, size=4, colour=colour)]
    title = f"Target at {target_deg + 0:g}°"
    return Chart(layers, title=title, equal=True, x_range=(-135, 35), y_range=(-125, 125))


def bearing_charts(bearings: Bearings) -> tuple[Chart, Chart]:
    """The probability of each direction over time, and the confidence in the likeliest."""
    times_s, stride = bearings.times_s, -(-len(bearings.times_s) // _MOST_COLUMNS)
    if np.isnan(bearings.confidence).all():
        return Chart(message=f"No direction: {'; '.join(bearings.remarks)}."), Chart(message=" ")
    starts = np.arange(0, len(times_s), stride)
    answered = np.add.reduceat(np.isfinite(bearings.confidence), starts).astype(float)
    answered[answered == 0] = np.nan
    shares = np.add.reduceat(np.nan_to_num(bearings.probabilities), starts) / answered[:, None]
    sure = np.add.reduceat(np.nan_to_num(bearings.confidence), starts) / answered
    image = Image(shares.T, (times_s[0] - 0.025, times_s[-1] + 0.025), _edges(bearings.azimuths_deg), limits=(0, 1))
    answers = Points(times_s[starts], bearings.azimuth_deg[starts], size=2.5, colour=1)
    title = f"The answer, over the probability of each direction ({bearings.method})"
    ticks = _ticks(bearings.azimuths_deg)
    trace = [Band(times_s[starts], 0 * sure, sure), Line(times_s[starts], sure)]
    return (
        Chart(
            [image, answers],
            x="Time (s)",
            y="Azimuth (°)",
            y_ticks=ticks,
            x_range=(0, bearings.duration_s),
            title=title,
        ),
        Chart(trace, x="Time (s)", y="Confidence", x_range=(0, bearings.duration_s), y_range=(0, 1.05)),
    )


def _edges(azimuths_deg: np.ndarray) -> tuple[float, float]:
    half = 180 / len(azimuths_deg)
    return azimuths_deg[0] - half, azimuths_deg[-1] + half


def _ticks(azimuths_deg: np.ndarray) -> dict[float, str]:
    return {float(azimuth): f"{azimuth:.0f}" for azimuth in azimuths_deg[:: -(-len(azimuths_deg) // 6)]}


def _curves(x: np.ndarray, results: Sequence[Evaluation]) -> list[Layer]:
    layers: list[Layer] = [Rule(y=100 / len(results[0].azimuths_deg), name="chance")]
    for method in results[0].accuracy:
        percent, colour = [100 * result.accuracy[method] for result in results], METHODS.index(method)
        layers += [Line(x, percent, name=method, colour=colour), Points(x, percent, size=5, colour=colour)]
    return layers
