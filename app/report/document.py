"""The report as plain data, from which both the page and the PDF are made. No text in it is ever markup."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..charts import LIGHT
from ..charts.drawing import Drawing, as_svg
from ..charts.drawing.shapes import Shape, TextShape
from ..wording import number

if TYPE_CHECKING:
    import pandas as pd

Tone = Literal["", "good", "warning", "bad", "muted"]
EMPTY = "–"
MOST_ROWS = 2000


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = ""
    lead: str = ""
    """A small heading above it."""


@dataclass(frozen=True)
class Facts:
    """Values under their names, `across` to a line."""

    values: Sequence[tuple[str, str]]
    across: int = 4


@dataclass(frozen=True, eq=False)
class Figure:
    drawing: Drawing
    svg: str
    caption: str
    file: str
    """The editable copy, relative to the report's folder."""

    @classmethod
    def saved(cls, drawing: Drawing, caption: str, folder: Path, name: str, banner: str = "") -> Figure:
        """A figure, once its editable copy is in the folder. That copy may travel alone, so it bears the `banner`."""
        path, note = folder / "figures" / f"{name}.svg", TextShape(0, drawing.height + 10, banner, 7, LIGHT.warning)
        whole = Drawing(drawing.width, drawing.height + 14, [*drawing.shapes, note]) if banner else drawing
        path.parent.mkdir(parents=True, exist_ok=True)
        light, known = drawing.lightened(), dict[Shape, str]()
        path.write_text(as_svg(whole, known), "utf-8")
        return cls(light, as_svg(light, known), caption, f"figures/{name}.svg")


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    texts: Sequence[str]
    numbers: Sequence[float | None] | None = None
    """What a column of numbers is sorted by."""
    help: str = ""
    links: Sequence[str] | None = None
    """For each row, the id of a section, or a relative path with a slash in it, or nothing."""
    tones: Sequence[Tone] | None = None

    @classmethod
    def of_numbers(cls, title: str, values: Sequence[Any], form: str, help: str = "") -> Column:
        """None and NaN are left empty."""
        numbers = [None if value is None or value != value else float(value) for value in values]
        return cls(title, [EMPTY if value is None else number(value, form) for value in numbers], numbers, help)


@dataclass(frozen=True, eq=False)
class Table:
    columns: Sequence[Column]
    caption: str = ""
    folded: bool = False
    """It is long and seldom read: closed on the page, and cut short in the PDF."""

    def __len__(self) -> int:
        return len(self.columns[0].texts) if self.columns else 0

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, caption: str = "") -> Table:
        """Its first `MOST_ROWS` rows."""
        columns = []
        for title, column in frame.head(MOST_ROWS).items():
            values = [None if absent else value for value, absent in zip(column.tolist(), column.isna(), strict=True)]
            known = [value for value in values if value is not None]
            if all(isinstance(value, Real) and not isinstance(value, bool) for value in known):
                whole = all(isinstance(value, Integral) for value in known)
                plain = all(not value or 0.01 <= abs(value) < 100 for value in known)
                columns.append(Column.of_numbers(str(title), values, ",.0f" if whole else ".3f" if plain else ".4g"))
            else:
                columns.append(Column(str(title), [EMPTY if value is None else str(value) for value in values]))
        cut = f" (the first {MOST_ROWS:,} of {len(frame):,} rows)" if len(frame) > MOST_ROWS else ""
        return cls(columns, caption + cut)


Block = Paragraph | Facts | Figure | Table


@dataclass(frozen=True, eq=False)
class Section:
    id: str
    title: str
    blocks: Sequence[Block]
    pages: Sequence[Section] = ()
    """Parts that each get a page of their own, after the blocks."""


@dataclass(frozen=True, eq=False)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    banner: str = ""
    """What no reader may miss, such as that the data are simulated. It stands on every page."""
