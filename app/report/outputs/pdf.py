"""A document as a PDF on A4 pages, with bookmarks, links and text that can be searched."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from reportlab.lib.pagesizes import A4

from ....acquisition.progress import Progress, no_progress
from ...charts import LIGHT
from ...charts.drawing import shapes
from ...charts.drawing.axes import WIDTH
from ...charts.drawing.pdf import new_canvas, paint
from ...charts.drawing.shapes import Shape, TextShape
from ...charts.drawing.text import printable, shortened, width_of, wrapped
from ..document import Block, Document, Facts, Figure, Paragraph, Section, Table

_LEFT, _TOP, _HEIGHT = (A4[0] - WIDTH) / 2, 40.0, A4[1] - 84
_BODY, _SMALL, _LEADING = 8.5, 6.8, 1.4
_PADDING = 7.0
_MOST_FOLDED_ROWS = 100
_MOST_LINES_IN_ROW = 60


def write_pdf(document: Document, path: Path, progress: Progress = no_progress) -> None:
    pages = _Pages(document, path)
    total, done = sum(1 + len(section.pages) for section in document.sections), 0
    pages.text(document.title, 17, bold=True)
    pages.text(document.subtitle, _BODY, LIGHT.muted)
    if document.banner:
        pages.text(document.banner, _BODY + 1, LIGHT.warning, bold=True)
    for section in document.sections:
        for level, part in ((0, section), *((1, page) for page in section.pages)):
            progress(done / total, "Writing the PDF")
            pages.section(part, level)
            done += 1
        if section.pages:
            pages.turn()
    pages.save()


class _Pages:
    """Sets blocks one under another, and turns the page when the next would not fit."""

    def __init__(self, document: Document, path: Path) -> None:
        self._canvas = new_canvas(str(path))
        self._canvas.setTitle(printable(document.title))
        self._canvas.setAuthor("")
        self._footer = " · ".join(filter(None, (document.banner, document.title)))
        self._y = 0.0
        self._held: list[tuple[Sequence[Shape], float]] | None = None
        """What is to go on a page of its own, with how far down."""

    def section(self, section: Section, level: int) -> None:
        first = section.blocks[0] if section.blocks else None
        if level:
            self.turn()
        self._room(40 + (first.drawing.height + 40 if isinstance(first, Figure) else 110))
        self._y += 10 * bool(self._y)
        self._canvas.bookmarkHorizontal(section.id, 0, self._page_y(self._y - 10))
        self._canvas.addOutlineEntry(printable(section.title), section.id, level, closed=True)
        self._held = [] if level else None
        self.text(section.title, 12, bold=True)
        for block in section.blocks:
            self._block(block)
        if self._held is not None:
            self._fit(self._held)
            self._held = None

    def text(self, text: str, size: float, colour: str = LIGHT.ink, bold: bool = False, after: float = 5) -> None:
        for line in wrapped(text, size, WIDTH, bold):
            self._put([TextShape(0, size, line, size, colour, bold=bold)], size * _LEADING)
        self._y += after

    def turn(self) -> None:
        """End this page, unless it is empty."""
        if self._y:
            footer = TextShape(0, 0, shortened(self._footer, _SMALL, WIDTH - 30), _SMALL, LIGHT.muted)
            page = TextShape(WIDTH, 0, str(self._canvas.getPageNumber()), _SMALL, LIGHT.muted, "end")
            paint(self._canvas, [footer, page], _LEFT, 26)
            self._canvas.showPage()
            self._y = 0.0

    def save(self) -> None:
        self.turn()
        self._canvas.save()

    def _block(self, block: Block) -> None:
        match block:
            case Paragraph():
                if block.lead:
                    self._room(40)
                    self.text(block.lead, _BODY, bold=True, after=1)
                size = _SMALL if block.tone == "muted" else _BODY
                self.text(block.text, size, LIGHT.of(block.tone or "ink"))
            case Facts():
                self._facts(block)
            case Figure():
                self._room(block.drawing.height + 6 + _SMALL * _LEADING * len(wrapped(block.caption, _SMALL, WIDTH)))
                self._put(block.drawing.shapes, block.drawing.height + 5)
                self.text(block.caption, _SMALL, LIGHT.muted, after=8)
            case Table():
                self._table(block)

    def _facts(self, facts: Facts) -> None:
        room = WIDTH / facts.across
        for first in range(0, len(facts.values), facts.across):
            line, most = list[Shape](), 1
            for at, (name, value) in enumerate(facts.values[first : first + facts.across]):
                line.append(TextShape(at * room, 7, shortened(name, _SMALL, room - 6), _SMALL, LIGHT.muted))
                texts = wrapped(value, _BODY, room - 6)[:_MOST_LINES_IN_ROW]
                line += [TextShape(at * room, 17.5 + 11 * down, text, _BODY) for down, text in enumerate(texts)]
                most = max(most, len(texts))
            self._put(line, 12 + 11 * most)
        self._y += 5

    def _table(self, table: Table) -> None:
        count = min(len(table), _MOST_FOLDED_ROWS) if table.folded else len(table)
        size, widths = _fitted(table, count)
        head = _row(table, None, size, widths)
        self._room(70)
        if table.caption:
            cut = f": the first {count:,} rows" if count < len(table) else ""
            self.text(table.caption + cut, _BODY, bold=True, after=2)
        self._put(*head)
        for position in range(count):
            row, height = _row(table, position, size, widths)
            if self._room(height * (3 if position == count - 3 else 1)):  # no page begins with a lone last row
                self._put(*head)
            links = table.columns[0].links
            if links and links[position] and "/" not in links[position]:
                area = (_LEFT, self._page_y(self._y + height), _LEFT + widths[0], self._page_y(self._y))
                self._canvas.linkAbsolute("", links[position], area, thickness=0)
            self._put(row, height)
        self._y += 8

    def _put(self, drawn: Sequence[Shape], height: float) -> None:
        self._room(height)
        if self._held is None:
            paint(self._canvas, drawn, _LEFT, self._page_y(self._y))
        else:
            self._held.append((drawn, self._y))
        self._y += height

    def _fit(self, held: list[tuple[Sequence[Shape], float]]) -> None:
        """Paint a page's shapes, a little smaller if they would run over."""
        scale = min(_HEIGHT / self._y, 1.0)
        self._canvas.saveState()
        self._canvas.transform(scale, 0, 0, scale, _LEFT, self._page_y(0))
        for drawn, y in held:
            paint(self._canvas, drawn, 0, -y)
        self._canvas.restoreState()

    def _room(self, height: float) -> bool:
        """Turn the page if so much does not fit, and say whether it was turned."""
        if full := self._held is None and self._y + height > _HEIGHT:
            self.turn()
        return full

    def _page_y(self, y: float) -> float:
        return A4[1] - _TOP - y


def _fitted(table: Table, count: int) -> tuple[float, np.ndarray]:
    """A size of type, and widths at which the columns fill the page. Only the widest columns have to wrap."""
    titles = [max((width_of(word, 1, True) for word in column.title.split()), default=0) for column in table.columns]
    texts = [max((width_of(text[:200], 1) for text in column.texts[:count]), default=0) for column in table.columns]
    natural = np.maximum(titles, texts) + 0.01
    room = max(WIDTH - _PADDING * len(natural), len(natural))
    size = float(np.clip(room / (np.minimum(natural, 14).sum() or 1), 4.5, _SMALL))
    widths, ordered = natural * size, np.sort(natural * size)
    if widths.sum() > room:
        shares = (room - (np.cumsum(ordered) - ordered)) / np.arange(len(ordered), 0, -1)
        widths = np.minimum(widths, shares[np.argmax(shares < ordered)])
    return size, widths + _PADDING + (room - widths.sum()) / max(len(widths), 1)


def _row(table: Table, position: int | None, size: float, widths: np.ndarray) -> tuple[list[Shape], float]:
    """One row or, with no `position`, the titles; and its height."""
    drawn, left, most, head = list[Shape](), 0.0, 1, position is None
    for column, width in zip(table.columns, widths.tolist(), strict=True):
        text = column.title if position is None else column.texts[position]
        tone = column.tones[position] if column.tones and position is not None else ""
        linked = position is not None and column.links and column.links[position]
        colour, lines = LIGHT.of(tone or ("accent" if linked else "ink")), wrapped(text, size, width - _PADDING, head)
        x, anchor = (left, "start") if column.numbers is None else (left + width - _PADDING, "end")
        for down, line in enumerate(lines[:_MOST_LINES_IN_ROW]):
            drawn.append(TextShape(x, 1.5 + size * (1 + 1.25 * down), line, size, colour, anchor, bold=head))
        left, most = left + width, max(most, len(lines[:_MOST_LINES_IN_ROW]))
    height = 3.5 + size * 1.25 * most
    rule = shapes.Path(
        np.array([(0, height), (WIDTH, height)]), LIGHT.ink if head else LIGHT.border, 0.5 if head else 0.3
    )
    return [*drawn, rule], height
