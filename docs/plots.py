"""Draws the benchmarks' plots from the tables on their own pages: python docs/plots.py"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from isoresponse.app.charts import Bars, Chart, Layer, Line, Points, save_chart

DOCS = Path(__file__).parent
RECORDINGS = {
    "ferret-tones": "Ferret cortex",
    "finch-field-l": "Finch field L",
    "finch-mld": "Finch MLd",
    "macaque-it-shapes": "Macaque IT",
    "macaque-v4-cowley": "Macaque V4",
    "retina-gratings": "Retina",
}
Table = dict[str, dict[str, str]]


def table(page: str, heading: str, keys: int = 1) -> Table:
    """A page's first table with this column, by row and column. A row is named by its first `keys` entries."""
    text = (DOCS / "benchmarks" / f"{page}.md").read_text("utf-8").replace("`", "")
    for found in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = ([entry.strip() for entry in line.split("|")[1:-1]] for line in found.splitlines())
        if heading in header:
            return {" ".join(row[:keys]): dict(zip(header, row, strict=True)) for row in rows}
    raise LookupError(f"benchmarks/{page}.md has no table with the column {heading!r}.")


def numbers(entry: str) -> list[float]:
    """The numbers in an entry, or one NaN if it has none."""
    return [float(number) for number in re.findall(r"\d+\.?\d*", entry)] or [np.nan]


def curves(x: list[float], series: dict[str, list[float]]) -> list[Layer]:
    return [
        kind(x, y, name=name if kind is Line else "", colour=colour)
        for colour, (name, y) in enumerate(series.items())
        for kind in (Line, Points)
    ]


def bars(series: dict[str, list[float]]) -> list[Layer]:
    width = 0.8 / len(series)
    return [
        Bars(np.arange(len(y)) - 0.4 + width * (colour + 0.5), y, name=name, colour=colour, width=0.9 * width)
        for colour, (name, y) in enumerate(series.items())
    ]


def columns(rows: list[dict[str, str]], names: dict[str, str]) -> dict[str, list[float]]:
    """The first number of each row, for each column in `names`, under the name that the legend gives it."""
    return {name: [numbers(row[column])[0] for row in rows] for column, name in names.items()}


def guidance() -> Chart:
    plans = ("Guided", "Sobol, our model", "Sobol, scikit-learn")
    row, trials = table("guidance", "Guided", keys=2)["grating map"], [50.0, 100.0, 200.0]
    return Chart(
        curves(trials, {plan: numbers(row[plan]) for plan in plans}),
        title="Mapping a simulated cell in four parameters",
        x="Trials",
        y="Share of the tuning explained",
        x_ticks={count: f"{count:g}" for count in trials},
        y_range=(0, 1),
    )


def model() -> Chart:
    rows = {name: row for name, row in table("model", "Encoder").items() if name != "Mean"}
    return Chart(
        bars(columns([*rows.values()], {"Ours": "isoresponse", "Encoder": "Encoder", "SVR": "The thesis's SVR"})),
        title="Predicting distances between unplayed stimuli",
        y="Pair score",
        x_ticks=[RECORDINGS[name] for name in rows],
        y_range=(0, 1),
    )


def calibration() -> Chart:
    rows, designs = table("calibration", "Tuned, found"), ["2 × 20", "12 × 10", "64 × 10"]
    found = {
        order.capitalize(): [numbers(rows[f"{design}, {order}"]["Tuned, found"])[0] for design in designs]
        for order in ("shuffled", "fixed cycle", "blocked")
    }
    return Chart(
        bars(found),
        title="The order of play decides how many tuned cells are found",
        x="Stimuli × repeats",
        y="Tuned cells found (%)",
        x_ticks=designs,
        y_range=(0, 100),
    )


def iso_test() -> Chart:
    names = {"Confirmed within 100 trials": "Within 100 trials", "Within 200": "Within 200 trials"}
    return Chart(
        bars(columns([*table("iso-test", "Within 200").values()], names)),
        title="Confirming true matches of a simulated cell",
        x="The response, and the parts of the window that are compared",
        y="Tests confirmed (%)",
        x_ticks=["One count", "3 parts", "10 parts", "3, drifting, adapting"],
        y_range=(0, 100),
    )


def localisation() -> Chart:
    rows, names = table("localisation", "SNR (dB)"), {"best": "The default model", "winner-take-all": "The thesis's"}
    levels = [*rows["best"]][1:]
    correct = {name: [float(rows[method][level]) for level in levels] for method, name in names.items()}
    return Chart(
        curves([float(level) for level in levels], correct),
        title="Finding one of 12 directions in noise",
        x="Signal-to-noise ratio (dB)",
        y="Correct (%)",
        y_range=(0, 104),
    )


def reconstruction() -> Chart:
    rows = [row for name, row in table("reconstruction", "Bits").items() if name.isdigit()]
    names = {"network (default)": "The default method", "thesis": "The thesis's", "Input": "Not restored"}
    return Chart(
        curves([float(row["Bits"]) for row in rows], columns(rows, names)),
        title="Restoring quantised speech",
        x="Bits",
        y="Intelligibility (STOI)",
        y_range=(0, 1.04),
    )


def charts() -> Iterator[tuple[str, Chart]]:
    for draw in (guidance, model, calibration, iso_test, localisation, reconstruction):
        yield draw.__name__.replace("_", "-"), draw()


if __name__ == "__main__":
    for name, chart in charts():
        save_chart(chart, path := DOCS / "images" / f"benchmark-{name}.png", (7.0, 3.3))
        with Image.open(path) as drawn:
            small = drawn.convert("RGB").reduce(2).quantize(64)
        small.save(path, optimize=True)
