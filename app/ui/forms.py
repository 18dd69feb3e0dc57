"""Forms: labelled fields whose values are read and set by name."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from PyQt6.QtCore import QSize, Qt, pyqtSignal
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QWidget,
)

from .file_dialogs import ask_folder, ask_open, ask_save
from .widgets import Label, button, plain_tip

_NARROWEST_CHOICE, _WIDEST_CHOICE = 90, 420


class Number(QDoubleSpinBox):
    """A number between limits.

    Parameters
    ----------
    value, low, high : float
    unit : str
        Shown after the number.
    decimals : int
        With 0, `get` gives an int.
    step : float
        By default, one in the last decimal place.
    blank : str
        If given, the lowest value reads so, and `get` gives None for it.
    """

    changed = pyqtSignal()

    def __init__(
        self, value: float, low: float, high: float, unit: str = "", decimals: int = 0, step: float = 0, blank: str = ""
    ) -> None:
        super().__init__()
        self.setDecimals(decimals)
        self.setRange(low, high)
        self.setSingleStep(step or 10**-decimals)
        self.setSuffix(unit and f" {unit}")
        self.setSpecialValueText(blank)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setValue(value)
        self.valueChanged.connect(self.changed)

    def sizeHint(self) -> QSize:
        """Room for a usual value; Qt would keep it for the longest that the limits allow."""
        size, usual = (
            super().sizeHint(),
            max(f"{0:06.{self.decimals()}f}{self.suffix()}", self.specialValueText(), key=len),
        )
        return QSize(min(size.width(), self.fontMetrics().horizontalAdvance(usual) + 26), size.height())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def wheelEvent(self, e: QWheelEvent | None) -> None:
        """Only once it has been clicked. Scrolling a panel must not move the response window of a live run."""
        if self.hasFocus():
            super().wheelEvent(e)
        elif e:
            e.ignore()

    def get(self) -> Any:
        if self.specialValueText() and self.value() == self.minimum():
            return None
        return self.value() if self.decimals() else int(self.value())

    def put(self, value: float | None) -> None:
        self.setValue(self.minimum() if value is None else value)


class Choice(QComboBox):
    """One of some options.

    Parameters
    ----------
    options : iterable or mapping
        The values, or for each value its text.
    value : optional
        The one chosen at first.
    """

    changed = pyqtSignal()

    def __init__(self, options: Iterable[Any] | Mapping[Any, str] = (), value: Any = None) -> None:
        super().__init__()
        self._options: dict[Any, str] = {}
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaximumWidth(_WIDEST_CHOICE)
        self.offer(options)
        self.put(value)
        self.currentIndexChanged.connect(self.changed)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(8, 0)

    def minimumSizeHint(self) -> QSize:
        """A long option is cut short before it makes its panel too wide."""
        return self.sizeHint().boundedTo(QSize(_NARROWEST_CHOICE, 1000))

    def wheelEvent(self, e: QWheelEvent | None) -> None:
        """The wheel scrolls or zooms what lies around. It must not change a goal by accident."""
        if e:
            e.ignore()

    def offer(self, options: Iterable[Any] | Mapping[Any, str]) -> None:
        """Replace the options without signalling, keeping the current one if it is among them."""
        options = dict(options) if isinstance(options, Mapping) else {option: str(option) for option in options}
        if list(options.items()) != list(self._options.items()):
            current, blocked = self.get(), self.blockSignals(True)
            self._options = options
            self.clear()
            self.addItems(options.values())
            self.put(current)
            self.blockSignals(blocked)

    def is_open(self) -> bool:
        """Whether the user is looking at the list, which should then be left as it is."""
        view = self.view()
        return view is not None and view.isVisible()

    def get(self) -> Any:
        return list(self._options)[self.currentIndex()] if self._options else None

    def put(self, value: Any) -> None:
        if value in self._options:
            self.setCurrentIndex(list(self._options).index(value))


class Check(QCheckBox):
    """Yes or no."""

    changed = pyqtSignal()

    def __init__(self, text: str = "", value: bool = False) -> None:
        super().__init__(text)
        self.setChecked(value)
        self.toggled.connect(self.changed)

    def get(self) -> bool:
        return self.isChecked()

    def put(self, value: bool) -> None:
        self.setChecked(value)


class Text(QLineEdit):
    """A line of text, with a `hint` shown while it is empty."""

    changed = pyqtSignal()

    def __init__(self, value: str = "", hint: str = "") -> None:
        super().__init__(value)
        self.setPlaceholderText(hint)
        self.textChanged.connect(self.changed)

    def get(self) -> str:
        return self.text().strip()

    def put(self, value: str) -> None:
        self.setText(value)


class PathField(QWidget):
    """A path that is typed or browsed for, or None.

    Parameters
    ----------
    ask : {"file", "folder", "either", "save"}
    kinds : str
        As for `ask_open`; for "save", the name to propose.
    hint : str
        Shown while it is empty.
    """

    changed = pyqtSignal()

    def __init__(
        self, ask: Literal["file", "folder", "either", "save"] = "file", kinds: str = "", hint: str = ""
    ) -> None:
        super().__init__()
        self._text = Text(hint=hint)
        self._text.editingFinished.connect(self._typed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._text, 1)
        if ask == "save":
            layout.addWidget(button("Choose…", lambda: self._take(ask_save(self, "Save as", kinds))))
        if ask in ("file", "either"):
            layout.addWidget(button("File…", lambda: self._take(ask_open(self, "Choose a file", kinds))))
        if ask in ("folder", "either"):
            layout.addWidget(button("Folder…", lambda: self._take(ask_folder(self, "Choose a folder"))))

    def get(self) -> Path | None:
        text = self._text.get().strip('"')  # Windows's "Copy as path" adds them
        return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111 (never raises)

    def put(self, value: Path | str | None) -> None:
        self._text.put(str(value or ""))
        self.changed.emit()

    def _take(self, path: Path | None) -> None:
        if path:
            self.put(path)

    def _typed(self) -> None:
        if self._text.isModified():
            self._text.setModified(False)
            self.changed.emit()


Field = Number | Choice | Check | Text | PathField


class Form(QWidget):
    """Labelled fields whose values are read and set by name.

    Parameters
    ----------
    across : bool
        All in one line, and not one to a line.
    **fields : (label, field) or (label, field, tip)
        Under names of your choice.
    """

    changed = pyqtSignal()

    def __init__(self, across: bool = False, **fields: tuple[str, Field] | tuple[str, Field, str]) -> None:
        super().__init__()
        self._labels: dict[str, Label] = {}
        self.fields: dict[str, Any] = {}
        layout = QHBoxLayout(self) if across else QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for name, (text, field, *tip) in fields.items():
            label = self._labels[name] = Label(text, "muted")
            self.fields[name] = field
            label.setBuddy(field)
            field.setAccessibleName(text)
            field.changed.connect(self.changed)
            for widget in (label, field):
                widget.setToolTip(plain_tip("".join(tip)))
            if isinstance(layout, QFormLayout):
                layout.addRow(label, field)
            else:
                layout.addWidget(label)
                layout.addWidget(field)

    def __getitem__(self, name: str) -> Any:
        return self.fields[name].get()

    def values(self) -> dict[str, Any]:
        """Every field's value."""
        return {name: field.get() for name, field in self.fields.items()}

    def put(self, **values: Any) -> None:
        """Set some fields, without signalling `changed`."""
        blocked = self.blockSignals(True)
        for name, value in values.items():
            self.fields[name].put(value)
        self.blockSignals(blocked)

    def reveal(self, **shown: bool) -> None:
        """Show or hide some fields with their labels."""
        for name, visible in shown.items():
            self._labels[name].setVisible(visible)
            self.fields[name].setVisible(visible)
