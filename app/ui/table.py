"""A table that sorts, filters and exports, and stays quick with thousands of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import Any

import numpy as np
from PyQt6.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, Qt, pyqtSignal
from PyQt6.QtGui import QContextMenuEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QHBoxLayout, QHeaderView, QMenu, QTableView, QVBoxLayout, QWidget

from ...acquisition.errors import InputError
from ...acquisition.files.saving import write_csv
from ...acquisition.tables.values import natural_key
from ..charts import Colour
from ..wording import number
from .file_dialogs import ask_save
from .filters import matching
from .forms import Text
from .jobs import run_job
from .notices import tell
from .theme import qt_colour
from .widgets import Label, plain_tip

_Role = Qt.ItemDataRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_GAP = "\N{EN SPACE}"
"""Parts numbers, which are set to the right, from text in the next column."""
_FILTER_HELP = (
    "Type words to find, or comparisons such as: pair > 0.2  verdict = done\n"
    "The start of a column's title names it. Enter selects all the rows that are left."
)


@dataclass(frozen=True, eq=False)
class Column:
    """A heading and its values.

    Parameters
    ----------
    title : str
    values : sequence, length n
    format : str
        Such as ".2f". With one, the values are numbers, and None or NaN is a dash.
    help : str
        The heading's tooltip.
    tips : sequence of str, length n, optional
        Each row's tooltip, such as why its value is empty.
    colours : sequence of Colour or None, length n, optional
    """

    title: str
    values: Sequence[Any] | np.ndarray
    format: str = ""
    help: str = ""
    tips: Sequence[str] | None = None
    colours: Sequence[Colour | None] | None = None

    def array(self) -> np.ndarray:
        """The values as floats or as text."""
        return np.array(self.values, float if self.format else str)

    def text(self, position: int) -> str:
        """One value as it is shown."""
        value = self.values[position]
        if value is None or value != value:
            return "–"
        return number(float(value), self.format) if self.format else str(value)


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: Sequence[Column] = ()
        self.order: list[int] = []

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role not in _CELL_ROLES:
            return None
        column, position = self.columns[index.column()], self.order[index.row()]
        if role == _Role.DisplayRole:
            return column.text(position) + _GAP * bool(column.format)
        if role == _Role.TextAlignmentRole:
            return _RIGHT if column.format else _LEFT
        if role == _Role.ToolTipRole:
            return plain_tip(
                (column.tips[position] if column.tips else "") or ("" if column.format else column.text(position))
            )
        colour = column.colours[position] if column.colours else None
        return None if colour is None else qt_colour(colour)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        if role == _Role.TextAlignmentRole:
            return _RIGHT if column.format else _LEFT
        if role == _Role.ToolTipRole:
            return plain_tip(column.help)
        return column.title + _GAP * bool(column.format) if role == _Role.DisplayRole else None


_CELL_ROLES = {
    int(role) for role in (_Role.DisplayRole, _Role.TextAlignmentRole, _Role.ToolTipRole, _Role.ForegroundRole)
}


class Table(QTableView):
    """Rows known by their keys. Refilling it keeps the order, the filter, the selection and the scroll position.

    Parameters
    ----------
    name : str
        Proposed for the exported file.
    sortable : bool
    """

    chosen = pyqtSignal(list)
    """The keys of the rows that the user selected."""

    def __init__(self, name: str = "table", sortable: bool = True) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._model = _Model()
        self._keys: Sequence[Any] = ()
        self._wanted: list[Any] = []
        self._fitted: dict[int, int] = {}
        self._filter, self._quiet = "", False
        self.setModel(self._model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.header = QHeaderView(Qt.Orientation.Horizontal)
        self.setHorizontalHeader(self.header)
        self.header.setStretchLastSection(True)
        self.header.setSectionsClickable(sortable)
        self.header.setSortIndicatorShown(sortable)
        self.header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.header.sortIndicatorChanged.connect(lambda: self._arrange(self._model.columns))
        if (side := self.verticalHeader()) is not None:
            side.hide()
            side.setDefaultSectionSize(self.fontMetrics().height() + 7)

    def fill(self, columns: Sequence[Column], keys: Sequence[Any] | None = None) -> None:
        """Show these columns.

        Parameters
        ----------
        columns : sequence of Column
            Each with n values.
        keys : sequence, length n, optional
            The rows' names; by default 0, 1, 2 and so on.
        """
        count = len(columns[0].values) if columns else 0
        if [column.title for column in columns] != [column.title for column in self._model.columns]:
            self._fitted = {}
        self._keys = range(count) if keys is None else keys
        self._arrange(columns)
        measure = self.fontMetrics().horizontalAdvance
        for place, column in enumerate(columns):
            sample = range(0, count, count // 20 + 1)
            texts = map(column.text, sample) if column.format else nlargest(3, map(str, set(column.values)), key=len)
            widest = max(map(measure, texts), default=0)
            width = min(max(widest + 18, measure(column.title) + 18), 320)
            fitted = self._fitted.get(place)
            if fitted is None or (fitted == self.columnWidth(place) and not 0 <= fitted - width < 16):
                self.setColumnWidth(place, width)
                self._fitted[place] = width

    def filter(self, text: str) -> None:
        """Show only the rows that match, as in "pair > 0.2 verdict = done". See `filters.matching`."""
        matching(text, self._arrays(self._model.columns) if text else {})
        self._filter = text
        self._arrange(self._model.columns)

    def total(self) -> int:
        """How many rows there are, on show or not."""
        return len(self._keys)

    def shown(self) -> list[Any]:
        """The keys of the rows on show, from the top."""
        return [self._keys[position] for position in self._model.order]

    def selected(self) -> list[Any]:
        """The keys of the selected rows."""
        return list(self._wanted)

    def select(self, keys: Iterable[Any], reveal: bool = True) -> None:
        """Select rows without signalling `chosen`."""
        before, self._wanted = self._wanted, list(keys)
        wanted, selection, model = set(self._wanted), QItemSelection(), self._model
        rows = np.array([row for row, key in enumerate(self.shown()) if key in wanted], int)
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else ():
            selection.select(model.index(int(run[0]), 0), model.index(int(run[-1]), model.columnCount() - 1))
        chooser, flags = self.selectionModel(), QItemSelectionModel.SelectionFlag
        assert chooser is not None
        self._quiet = True
        self.setAutoScroll(reveal and before != self._wanted)
        chooser.select(selection, flags.ClearAndSelect)
        if len(rows) and self.currentIndex().row() not in rows:
            chooser.setCurrentIndex(model.index(int(rows[0]), max(self.columnAt(0), 0)), flags.NoUpdate)
        self.setAutoScroll(True)
        self._quiet = False

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        if not self._quiet:
            self._wanted = [self._keys[self._model.order[row]] for row in sorted(set(self._marked()))]
            self.chosen.emit(self.selected())

    def paintEvent(self, e: QPaintEvent | None) -> None:
        """Numbers that an edge would cut give way to dots: half of 0.0024 reads as 0.00."""
        super().paintEvent(e)
        if (viewport := self.viewport()) is None:
            return
        with QPainter(viewport) as painter:
            for place in {self.columnAt(0), self.columnAt(viewport.width() - 1)} - {-1}:
                left, width = self.columnViewportPosition(place), self.columnWidth(place)
                cut = left < -8 or left + width > viewport.width() + 8
                if cut and self._model.columns[place].format and width < viewport.width():
                    painter.fillRect(left, 0, width, viewport.height(), self.palette().base())
                    painter.setPen(qt_colour("muted"))
                    for line in range(max(self.rowAt(0), 0), self._model.rowCount()):
                        if (top := self.rowViewportPosition(line)) > viewport.height():
                            break
                        painter.drawText(max(left, 0) + 4, top, 20, self.rowHeight(line), _LEFT, "…" * (left >= 0))

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        if dx and (viewport := self.viewport()):
            viewport.update()

    def contextMenuEvent(self, a0: QContextMenuEvent | None) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions(self.actions())
        menu.addSeparator()
        menu.addAction("Export as CSV…", self.export)
        if a0:
            menu.popup(a0.globalPos())

    def export(self) -> None:
        """Ask where, and write the rows on show as CSV."""
        columns, order = self._model.columns, self._model.order

        def write() -> None:
            import pandas as pd

            table = pd.DataFrame(dict(enumerate([column.values[row] for row in order] for column in columns)))
            write_csv(table.set_axis([column.title for column in columns], axis=1), path or "")  # titles may repeat

        if path := ask_save(self, "Export the table", f"{self.accessibleName()}.csv"):
            run_job("Exporting the table", write, done=lambda _: tell(f"Saved {path}."))

    @staticmethod
    def _arrays(columns: Sequence[Column]) -> dict[str, np.ndarray]:
        return {column.title: column.array() for column in columns}

    def _arrange(self, columns: Sequence[Column]) -> None:
        order = np.arange(len(self._keys))
        if 0 <= (place := self.header.sortIndicatorSection()) < len(columns):
            values, down = columns[place].array(), self.header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            if columns[place].format:
                order = np.argsort(-values if down else values, kind="stable")  # empty values stay at the foot
            else:
                order = np.array(sorted(order, key=lambda row: natural_key(values[row]), reverse=down), int)
        if self._filter and len(order):
            order = order[matching(self._filter, self._arrays(columns), strict=False)[order]]
        model, rows = self._model, order.tolist()
        reshaped = (len(rows), len(columns)) != (len(model.order), len(model.columns))
        moved = reshaped or rows != model.order or set(self._wanted) != {self._keys[rows[i]] for i in self._marked()}
        self._quiet = True
        if reshaped:
            model.beginResetModel()
        model.columns, model.order = columns, rows
        if reshaped:
            model.endResetModel()
        if moved:
            self.select(self._wanted, reveal=False)
        self._quiet = False
        for widget in (self.viewport(), self.header.viewport()):
            if widget:
                widget.update()

    def _marked(self) -> list[int]:
        chooser = self.selectionModel()
        ranges = chooser.selection() if chooser else QItemSelection()
        return [row for i in range(len(ranges)) for row in range(ranges[i].top(), ranges[i].bottom() + 1)]


class FilterBox(QWidget):
    """A field that filters a table as the user types. Enter selects all that is left."""

    def __init__(self, table: Table, hint: str) -> None:
        super().__init__()
        self._table = table
        self.field, self.problem, self._count = Text(hint=hint), Label(tone="warning", wrap=True), Label(tone="muted")
        self.field.setClearButtonEnabled(True)
        self.field.setToolTip(plain_tip(_FILTER_HELP))
        self.field.changed.connect(self._filter)
        self.field.returnPressed.connect(self._select_all)
        line, layout = QHBoxLayout(), QVBoxLayout(self)
        line.addWidget(self.field)
        line.addWidget(self._count)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(line)
        layout.addWidget(self.problem)
        self.problem.hide()

    def count(self) -> None:
        """Say how many rows are on show. Call it after filling the table."""
        shown, total = len(self._table.shown()), self._table.total()
        self._count.say(f"{shown} of {total}" if self.field.get() else str(total))

    def _filter(self) -> None:
        try:
            self._table.filter(self.field.get())
        except InputError as error:
            self.problem.say(str(error))
        else:
            self.problem.clear()
        self.problem.setVisible(bool(self.problem.text()))
        self.count()

    def _select_all(self) -> None:
        self._table.selectAll()
        self._table.setFocus()
