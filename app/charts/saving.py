"""Writing a chart as a figure or as its numbers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import check_choice
from ...acquisition.files.saving import atomic, write_csv
from .layers import Chart, Image

if TYPE_CHECKING:
    import pandas as pd

CHART_ENDINGS = (".png", ".svg", ".pdf", ".csv")


def save_chart(chart: Chart, path: Path | str, size_in: tuple[float, float] = (5.5, 4.0)) -> None:
    """Write a PNG, an SVG or a PDF with editable text, or the numbers as CSV, as the path's ending says."""
    ending = Path(path).suffix.lower()
    check_choice("kind of figure", ending, CHART_ENDINGS)
    if ending == ".csv":
        write_csv(chart_numbers(chart), path)
        return
    from .figure import write_figure

    with atomic(path) as draft:
        write_figure(chart, draft, size_in)


def chart_numbers(chart: Chart) -> pd.DataFrame:
    """One row for each mark, with the columns named as the axes are."""
    import pandas as pd

    parts = []
    for layer in chart.layers:
        columns = _image_numbers(chart, layer) if isinstance(layer, Image) else layer.numbers()
        if columns:
            series = layer.name or type(layer).__name__.lower()
            parts.append(
                pd.DataFrame({"series": series} | {name: np.ravel(column) for name, column in columns.items()})
            )
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["series", "x", "y"])
    for axis in "xy":
        if (ticks := chart.ticks(axis)) and axis in table:
            table[f"{axis} label"] = table[axis].map(ticks.get)
    x, y = chart.x or "x", chart.y or "y"
    if x == y:
        x, y = f"{x}, x", f"{y}, y"
    return table.rename(columns={"x": x, "y": y, "y_low": f"{y}, low", "y_high": f"{y}, high"})


def cell_edges(chart: Chart, image: Image, axis: str, per_cell: int = 1) -> np.ndarray:
    """The edges of an image's cells along an axis, with each cell divided into `per_cell`."""
    spaced = np.geomspace if (chart.log_x if axis == "x" else chart.log_y) else np.linspace
    start, stop = image.extent(axis)
    return spaced(start, stop, image.values.shape[1 if axis == "x" else 0] * per_cell + 1)


def _image_numbers(chart: Chart, image: Image) -> dict[str, np.ndarray]:
    x, y = np.meshgrid(*(cell_edges(chart, image, axis, 2)[1::2] for axis in "xy"))
    if image.values.ndim == 2:
        return {"x": x, "y": y, "value": image.values}
    return {"x": x, "y": y} | dict(zip(("red", "green", "blue"), np.moveaxis(image.values, -1, 0), strict=True))
