"""Writing a recording's or a study's results to a folder."""

from __future__ import annotations

from pathlib import Path

from ...acquisition.errors import InputError
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress
from ...app.charts import Chart, save_chart
from . import charts
from .corrections import TURNS_ENDING
from .features import FEATURES
from .measuring import Prosody
from .statistics import ALL_GROUPS
from .study import Comparison
from .textgrid import read_turns


def comparison_charts(comparison: Comparison) -> dict[str, Chart]:
    """Every figure of a study, by name."""
    figures = {feature: charts.group_chart(comparison, feature) for feature in FEATURES}
    figures["correlations"] = charts.feature_correlation_chart(comparison)
    if len(comparison.tables["ratings"]):
        figures["ratings"] = charts.rating_chart(comparison, ALL_GROUPS)
    return figures | {"classification": charts.classification_chart(comparison)}


def write_comparison(comparison: Comparison, folder: Path | str, progress: Progress = no_progress) -> None:
    """Write a study's tables as CSV and its figures as PNG, all with names that start with `prosody-`."""
    for name, table in comparison.tables.items():
        write_csv(table, Path(folder, f"prosody-{name}.csv"))
    figures = comparison_charts(comparison)
    for done, (name, chart) in enumerate(figures.items()):
        progress(done / len(figures), f"Drawing {name}")
        save_chart(chart, Path(folder, f"prosody-{name}.png"), (4.5, 3.5) if name in FEATURES else (8.0, 4.5))


def write_figures(prosody: Prosody, folder: Path | str, span_s: tuple[float, float]) -> None:
    """Write figures 6.1 to 6.3 for a span of a recording, and the whole recording's tracks as CSV."""
    write_csv(prosody.track_table(), Path(folder, "tracks.csv"))
    over_time = charts.turn_chart(prosody, span_s), *charts.track_charts(prosody, span_s)
    for name, chart in zip(("turns", "power", "pitch"), over_time, strict=True):
        save_chart(chart, Path(folder, f"{name}.png"), (9.0, 2.5))
    for name, chart in zip(("cycles", "aligned"), charts.cycle_charts(prosody, sum(span_s) / 2), strict=True):
        save_chart(chart, Path(folder, f"{name}.png"))


def export_textgrid(prosody: Prosody, folder: Path | str) -> None:
    """Write a recording's TextGrid under its own name. A file that is there already is never replaced."""
    audio = prosody.tracks.audio
    path = Path(folder, Path(audio.name).stem + TURNS_ENDING)
    if not path.exists():
        prosody.write_textgrid(path)
    elif read_turns(path, audio.duration_s) != prosody.turns:
        raise InputError(f"{path} holds other turns, which may be corrections. Remove it, or choose another folder.")
