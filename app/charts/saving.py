"""Writing a chart as a figure or as its numbers."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import check_choice
from ...acquisition.files.saving import atomic, write_csv
from .layers import Chart, Image

if TYPE_CHECKING:
    import pandas as pd

CHART_ENDINGS = (".png", ".svg", ".pdf", ".csv")
_MARGIN = 3.0


def save_chart(chart: Chart, path: Path | str, size_in: tuple[float, float] = (5.5, 4.0), text_pt: float = 9.0) -> None:
    """Write a chart as a figure, drawn as in the report, or as its numbers.

    Parameters
    ----------
    chart : Chart
    path : path
        Its ending chooses the format: ".svg" or ".pdf", with editable text, ".png" at 300 dpi, or ".csv".
    size_in : (float, float)
        The figure's width and height, in inches.
    text_pt : float
        The size of the axes' names, in points. Other text, lines and marks keep their proportion to it.
    """
    ending = Path(path).suffix.lower()
    check_choice("kind of figure", ending, CHART_ENDINGS)
    if ending == ".csv":
        write_csv(chart_numbers(chart), path)
        return
    from .drawing import as_svg, lay_out
    from .drawing.axes import TEXT_PT
    from .drawing.pdf import as_pdf
    from .drawing.png import as_png

    scale = text_pt / TEXT_PT
    width, height = (72 * side / scale for side in size_in)
    drawing = replace(lay_out([(height - 2 * _MARGIN, [chart])], width - 2 * _MARGIN, _MARGIN), scale=scale)
    content = as_svg(drawing).encode() if ending == ".svg" else (as_pdf if ending == ".pdf" else as_png)(drawing)
    with atomic(path) as draft:
        draft.write_bytes(content)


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


def _cell_centres(chart: Chart, image: Image, axis: str) -> np.ndarray:
    spaced = np.geomspace if (chart.log_x if axis == "x" else chart.log_y) else np.linspace
    start, stop = image.extent(axis)
    return spaced(start, stop, image.values.shape[1 if axis == "x" else 0] * 2 + 1)[1::2]


def _image_numbers(chart: Chart, image: Image) -> dict[str, np.ndarray]:
    x, y = np.meshgrid(*(_cell_centres(chart, image, axis) for axis in "xy"))
    if image.values.ndim == 2:
        return {"x": x, "y": y, "value": image.values}
    return {"x": x, "y": y} | dict(zip(("red", "green", "blue"), np.moveaxis(image.values, -1, 0), strict=True))
