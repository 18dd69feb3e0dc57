"""The paper's figures as charts, for the panel, the command and the report."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path

import numpy as np

from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress
from ...acquisition.stimuli import FRAME_S
from ...app.charts import Chart, Colour, Image, Layer, Line, Points, save_chart
from ...app.plugin import ReportSection
from .ensemble import Ensemble, all_remarks, by_interval, interval_name, summary
from .persistence import most_persistent
from .shapes import SHAPES

TILES_ACROSS, TILES = 10, 60
_GAP = 2
_INTERVAL = "Coherence interval (ms)"


def tiles_chart(filters: np.ndarray, title: str, outlined: Sequence[int] = ()) -> Chart:
    """Up to `TILES` filters, each scaled to its own peak. Tile i is centred on (i % 10, -(i // 10))."""
    filters = filters[:TILES]
    rows, across = ceil(len(filters) / TILES_ACROSS), min(len(filters), TILES_ACROSS)
    tiles = np.full((rows * across, *filters.shape[1:]), np.nan, np.float32)
    tiles[: len(filters)] = filters / np.abs(filters).max((1, 2), keepdims=True)
    tiles = np.pad(tiles, ((0, 0), (_GAP, _GAP), (_GAP, _GAP)), constant_values=np.nan)
    values = np.vstack(
        [np.hstack(row.transpose(0, 2, 1)) for row in tiles.reshape(rows, across, *tiles.shape[1:])[::-1]]
    )
    image = Image(
        values, (-0.5, across - 0.5), (0.5 - rows, 0.5), scale="diverging", limits=(-1, 1), name="of each peak"
    )
    square = 0.48 * np.array([(-1, 1, 1, -1, -1), (-1, -1, 1, 1, -1)])
    frames = [
        Line(square[0] + i % TILES_ACROSS, square[1] - i // TILES_ACROSS, colour="ink", width=2) for i in outlined
    ]
    return Chart([image, *frames], title=title)


def filter_chart(ensemble: Ensemble, position: int) -> Chart:
    """One filter, scaled to its peak."""
    settings, weights = ensemble.settings, ensemble.filters[position]
    lags_ms = (-500 * FRAME_S, (len(weights) - 0.5) * 1000 * FRAME_S)
    band_hz = (settings.low_hz, settings.low_hz * 2 ** (weights.shape[1] / settings.channels_per_octave))
    image = Image(weights.T / np.abs(weights).max(), lags_ms, band_hz, scale="diverging", limits=(-1, 1))
    title = f"Filter {position + 1}: {ensemble.classes[position]}"
    return Chart([image], x="Lag (ms)", y="Frequency (Hz)", log_y=True, title=title, legend=False)


def objective_chart(objectives: Mapping[float, np.ndarray]) -> Chart:
    """Equation 4 in each pass, for each interval."""
    lines = [
        (Line if len(values) > 1 else Points)(
            np.arange(len(values)) + 1, values, name=interval_name(key), colour=colour
        )
        for colour, (key, values) in enumerate(sorted(objectives.items()))
    ]
    return Chart(lines, x="Pass", y="Objective", log_y=len(lines) > 1)


def analysis_charts(ensembles: Sequence[Ensemble]) -> dict[str, Chart]:
    """The paper's figures 2, 4 and 5, and spectral bandwidths, by name."""
    ensembles = by_interval(ensembles)
    ticks, places = [f"{ensemble.interval_s * 1000:g}" for ensemble in ensembles], np.arange(len(ensembles))

    def quartiles(samples: list[np.ndarray], name: str, colour: Colour = 0) -> list[Layer]:
        low, middle, high = np.array([np.percentile(x if len(x) else np.nan, (25, 50, 75)) for x in samples]).T
        if np.isnan(middle).all():
            return []
        return [
            Line(places, middle, colour=colour),
            Points(places, middle, low=low, high=high, name=name, colour=colour),
        ]

    def spread(samples: list[np.ndarray], title: str, y: str, *others: Layer) -> Chart:
        if not (layers := quartiles(samples, "median and quartiles")):
            tested = any(np.isfinite(ensemble.activation_s).any() for ensemble in ensembles)
            why = "Hardly any filter beats shuffled sound." if tested else "There was too little sound to hold any out."
            return Chart(title=title, message=why)
        return Chart([*layers, *others], x=_INTERVAL, y=y, x_ticks=ticks, title=title)

    shares = []
    for colour, shape in enumerate(SHAPES):
        percent = [ensemble.percent(shape) for ensemble in ensembles]
        shares += [Line(places, percent, colour=colour), Points(places, percent, colour=colour, name=shape)]
    temporal_ms = [1000 * ensemble.shapes.temporal_s for ensemble in ensembles]
    spectral = [ensemble.shapes.spectral_octaves for ensemble in ensembles]
    active_ms = [1000 * ensemble.persistent_s for ensemble in ensembles]
    chance_ms = [1000 * most_persistent(ensemble.shuffled_activation_s) for ensemble in ensembles]
    chance = quartiles(chance_ms, "on shuffled sound", "muted")
    return {
        "temporal-bandwidth": spread(temporal_ms, "Temporal bandwidth", "At 10 dB (ms)"),
        "spectral-bandwidth": spread(spectral, "Spectral bandwidth", "At 10 dB (octaves)"),
        "shapes": Chart(shares, x=_INTERVAL, y="Filters (%)", x_ticks=ticks, title="Shapes"),
        "activation": spread(active_ms, "The most persistent 5%, on held-out sound", "Median activation (ms)", *chance),
    }


def all_charts(ensembles: Sequence[Ensemble]) -> dict[str, Chart]:
    """Every figure, by a name that suits a file."""
    tiles = {
        f"filters-{ensemble.interval_s * 1000:g}ms": tiles_chart(
            ensemble.filters, f"The most coherent filters over {ensemble.name}"
        )
        for ensemble in by_interval(ensembles)
    }
    objective = objective_chart({ensemble.interval_s: ensemble.objective for ensemble in ensembles})
    return tiles | {"objective": objective} | analysis_charts(ensembles)


def write_results(ensembles: Sequence[Ensemble], folder: Path | str, progress: Progress = no_progress) -> None:
    """Write `filters.csv`, `summary.csv` and every figure as PDF."""
    import pandas as pd

    write_csv(pd.concat([ensemble.table() for ensemble in by_interval(ensembles)]), Path(folder, "filters.csv"))
    write_csv(summary(ensembles), Path(folder, "summary.csv"))
    charts = all_charts(ensembles)
    for done, (name, chart) in enumerate(charts.items()):
        progress(done / len(charts), "Writing figures")
        save_chart(chart, Path(folder, f"{name}.pdf"))


def report_section(ensembles: Sequence[Ensemble]) -> ReportSection:
    """The figures and the summary, for the experiment's report."""
    corrected = sum(len(ensemble.corrections) for ensemble in ensembles)
    text = (
        f"{len(ensembles[0])} filters were learned for each coherence interval, by the method of Carlin and Elhilali. "
        f"Shape classes were assigned by rules{f', and {corrected} by the user' if corrected else ''}."
    )
    charts = {chart.title or "The objective in each pass": chart for chart in all_charts(ensembles).values()}
    by_measure = (
        summary(ensembles).iloc[:, 1:].T.set_axis([ensemble.name for ensemble in by_interval(ensembles)], axis=1)
    )
    tables = {"Summary by coherence interval": by_measure.round(3).rename_axis("measure").reset_index()}
    return ReportSection("Temporal coherence", (text, *all_remarks(ensembles)), charts, tables)
