"""The prosody figures, for the panel and the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...app.charts import Area, Band, Bars, Chart, Colour, Image, Labels, Layer, Line, Points
from .activity import INTERVIEWER
from .features import FEATURES, LOCALITY, gaps, steady, utterances
from .measuring import Prosody
from .study import Comparison
from .tracking.pitch import FRAME_S, RATE_HZ

if TYPE_CHECKING:
    import pandas as pd

_TIME = "Time (s)"
_MOST_POINTS = 3000


def turn_layers(prosody: Prosody) -> list[Layer]:
    """Utterances, gaps and the interviewer, as shading for a waveform (figure 6.1)."""
    others = np.array([turn[:2] for turn in prosody.turns if turn.who == INTERVIEWER]).reshape(-1, 2)
    kinds: tuple[tuple[str, np.ndarray, Colour], ...] = (
        ("utterance", utterances(prosody.turns), 2),
        ("gap", gaps(prosody.turns), 1),
        (INTERVIEWER, others, "muted"),
    )
    reach, layers = 1.05 * prosody.tracks.levels.peak, []
    for name, spans, colour in kinds:
        x = np.column_stack([spans, spans[:, ::-1], np.full(len(spans), np.nan)]).ravel()
        y = np.tile([-reach, -reach, reach, reach, np.nan], len(spans))
        layers.append(Area(x, y, name=name, colour=colour, opacity=0.25))
    return layers


def turn_chart(prosody: Prosody, span_s: tuple[float, float]) -> Chart:
    """The turns over the signal's envelope (figure 6.1)."""
    times_s, size = _in_view(prosody, np.sqrt(2 * prosody.tracks.power), span_s, np.fmax)
    layers = [*turn_layers(prosody), Band(times_s, -size, size, opacity=1.0)]
    return Chart(layers, x=_TIME, y="Amplitude", x_range=span_s)


def track_charts(prosody: Prosody, span_s: tuple[float, float]) -> tuple[Chart, Chart]:
    """Power and pitch (figure 6.2), in as much detail as `span_s` needs."""
    power_db = prosody.tracks.power_db
    top = float(power_db.max())
    times_s, pitch_hz = _in_view(prosody, prosody.tracks.pitch_hz, span_s)
    pitch = [Points(times_s, pitch_hz, size=2.5, colour=3)]
    unvoiced = "" if np.isfinite(prosody.tracks.pitch_hz).any() else "No voiced speech."
    power = Line(*_in_view(prosody, power_db, span_s, np.fmax), width=1)
    return (
        Chart([power], x=_TIME, y="Power (dB)", x_range=span_s, y_range=(top - 60, top + 3)),
        Chart(pitch, x=_TIME, y="Pitch (Hz)", x_range=span_s, message=unvoiced),
    )


def cycle_charts(prosody: Prosody, time_s: float) -> tuple[Chart, Chart]:
    """The five steady cycles nearest to a time, within their phoneme, and then aligned (figure 6.3)."""
    from scipy.interpolate import CubicSpline

    cycles = prosody.tracks.cycles
    if not len(firsts := np.flatnonzero(steady(cycles))):
        return Chart(message="No five steady cycles in a row."), Chart(message=" ")
    first = firsts[np.abs(cycles["start_s"][firsts] - time_s).argmin()]
    chosen = cycles[first : first + LOCALITY]
    margin_s = 2 * chosen["period_s"][0]
    start = max(int((chosen["start_s"][0] - margin_s) * RATE_HZ), 0)
    samples = prosody.tracks.samples(start, int((chosen["start_s"][-1] + 1.5 * margin_s) * RATE_HZ))
    times_s = (start + np.arange(len(samples))) / RATE_HZ
    wave, around, aligned = CubicSpline(times_s, samples), [Line(times_s, samples, colour="muted", width=1)], []
    for colour, (start_s, period_s, _, _) in enumerate(chosen.tolist()):
        since_s = np.linspace(0, period_s, 200)
        around.append(Line(start_s + since_s, wave(start_s + since_s), colour=colour))
        aligned.append(Line(1000 * since_s, wave(start_s + since_s), colour=colour))
    return (
        Chart(around, x=_TIME, y="Amplitude", title=f"Five cycles at {1 / chosen['period_s'].mean():.0f} Hz"),
        Chart(aligned, x="Time in the cycle (ms)", y="Amplitude", title="Aligned"),
    )


def group_chart(comparison: Comparison, feature: str) -> Chart:
    """Each group's mean and standard error over its speakers, with a bar over pairs that differ (figure 6.4)."""
    speakers, groups = comparison.tables["speakers"].dropna(subset=feature), comparison.groups
    if speakers.empty:
        return Chart(title=FEATURES[feature], message="It could not be measured.")
    layers: list[Layer] = []
    for place, group in enumerate(groups):
        members = speakers.loc[speakers["group"] == group]
        if len(values := members[feature].to_numpy()):
            mean, error = values.mean(), values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
            across = place - 0.08 + np.linspace(-0.12, 0.12, len(values))
            layers.append(Points(across, values, size=5, colour=place, opacity=0.6, ids=list(members["speaker"])))
            layers.append(Points([place + 0.2], [mean], low=[mean - error], high=[mean + error], colour="ink", size=6))
    pairs, effect = comparison.tables["pairs"], comparison.tables["effects"].set_index("feature").loc[feature]
    differing = pairs.loc[(pairs["feature"] == feature) & pairs["significant"]]
    top, step = speakers[feature].max(), 0.08 * np.ptp(speakers[feature])
    for level, pair in enumerate(zip(differing["group"], differing["other"], strict=True), 1):
        layers.append(Line([groups.index(group) for group in pair], [top + level * step] * 2, colour="ink"))
    title = FEATURES[feature] + (f", p = {effect['p_corrected']:.2g}" if effect["test"] else "")
    return Chart(layers, title=title, y=" ", x_ticks=groups, x_range=(-0.5, len(groups) - 0.5))


def feature_correlation_chart(comparison: Comparison) -> Chart:
    """Spearman's ρ among the features (table 6.2)."""
    return _correlations(comparison.tables["correlations"], "other", list(FEATURES)[1:], "Among features")


def rating_chart(comparison: Comparison, group: str) -> Chart:
    """Spearman's ρ between features and ratings, in one group or in all (table 6.3)."""
    rows = comparison.tables["ratings"].loc[comparison.tables["ratings"]["group"] == group]
    if rows.empty:
        return Chart(message="There are no ratings. Add columns of numbers to the table.")
    return _correlations(rows, "rating", list(dict.fromkeys(rows["rating"])), f"Against ratings: {group}")


def classification_chart(comparison: Comparison) -> Chart:
    """The accuracy of each vote, beside its chance level (table 6.4)."""
    table = comparison.tables["classification"]
    places, accuracy, chance = (
        np.arange(len(table)),
        100 * table["accuracy"].to_numpy(),
        100 * table["chance"].to_numpy(),
    )
    layers = [
        Bars(places - 0.15, accuracy, width=0.4, name="majority vote"),
        Labels(places - 0.15, accuracy, [f"{value:.0f}" for value in accuracy]),
        Points(places + 0.2, chance, low=chance, high=100 * table["chance_95"], colour="ink", name="chance, up to 95%"),
    ]
    names = list(table["groups"]) if len(table) == 1 else [*table["groups"][:-1], "all groups"]
    return Chart(layers, y="Accuracy (%)", y_range=(0, 110), x_range=(-0.6, len(table) - 0.4), x_ticks=names)


def _correlations(rows: pd.DataFrame, across: str, names: list[str], title: str) -> Chart:
    features = list(dict.fromkeys(rows["feature"]))
    x, y = (
        np.array([names.index(name) for name in rows[across]]),
        np.array([features.index(name) for name in rows["feature"]]),
    )
    values = np.full((len(features), len(names)), np.nan)
    values[y, x] = rows["rho"]
    texts = [
        "" if np.isnan(rho) else f"{rho:.2f}{'*' * (p < 0.05)}" for rho, p in zip(rows["rho"], rows["p"], strict=True)
    ]
    layers = [Image(values, scale="diverging", limits=(-2.0, 2.0)), Labels(x, y + 0.25, texts)]
    return Chart(
        layers, x_ticks=names, y_ticks=features, y_down=True, title=f"{title} (Spearman; * p < 0.05, uncorrected)"
    )


def _in_view(
    prosody: Prosody, values: np.ndarray, span_s: tuple[float, float], pick: np.ufunc | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A track within a span, thinned to what a screen can show: by `pick` among neighbours, or by skipping."""
    first = int(np.clip(span_s[0] / FRAME_S, 0, len(prosody.tracks.power) - 1))
    values = values[first : max(int(span_s[1] / FRAME_S) + 2, first + 1)]
    starts = np.arange(0, len(values), -(-len(values) // _MOST_POINTS))
    return (first + starts) * FRAME_S, values[starts] if pick is None else pick.reduceat(values, starts)
