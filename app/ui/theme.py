"""The theme in force, and how Qt is told of it."""

from dataclasses import asdict
from importlib.resources import files
from string import Template

from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication

from ... import assets
from ..charts import DARK, LIGHT, Colour, Theme
from .garbage import collector_paused

THEMES = {theme.name: theme for theme in (LIGHT, DARK)}
_ROLES = {
    "paper": ("Window", "Base", "ToolTipBase"),
    "raised": ("AlternateBase", "Button", "Light", "Midlight"),
    "border": ("Mid", "Dark", "Shadow"),
    "ink": ("WindowText", "Text", "ButtonText", "ToolTipText", "HighlightedText"),
    "muted": ("PlaceholderText",),
    "accent": ("Link", "Accent"),
    "selected": ("Highlight",),
}
_current = LIGHT


def theme() -> Theme:
    """The theme in force. Charts and `Label`s name colours by role, and follow it by themselves."""
    return _current


def qt_colour(colour: Colour, opacity: float = 1.0) -> QColor:
    """A colour of the theme in force."""
    found = QColor(_current.of(colour))
    found.setAlphaF(opacity)
    return found


def apply_theme(name: str) -> None:
    """Dress the whole application in "light" or "dark"."""
    global _current
    _current = THEMES[name]
    palette = QPalette(QColor(_current.raised), QColor(_current.paper))
    for colour, roles in _ROLES.items():
        for role in roles:
            palette.setColor(QPalette.ColorRole[role], QColor(getattr(_current, colour)))
            if colour == "ink":
                palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], QColor(_current.faint))
    folder = files(assets)
    sheet = Template((folder / "window.qss").read_text(encoding="utf-8"))
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    dressed = sheet.substitute(asdict(_current), icons=str(folder / "icons").replace("\\", "/"))
    if dressed != application.styleSheet():
        with collector_paused():
            application.setStyleSheet("")  # going straight from one sheet to another takes four times as long
            application.setPalette(palette)
            application.setStyleSheet(dressed)
