"""Icons in the theme's colours."""

from importlib.resources import files

from PyQt6.QtCore import QSize
from PyQt6.QtGui import QIcon, QPainter, QPixmap

from ... import assets
from ..ui.theme import qt_colour

_SIDE = 64


def icon(name: str) -> QIcon:
    """One of the SVG files under `assets/icons`, in the ink of the theme in force."""
    made = QIcon()
    for mode, colour in ((QIcon.Mode.Normal, qt_colour("ink")), (QIcon.Mode.Disabled, qt_colour("faint"))):
        pixmap = picture(name, _SIDE, 1.0)
        with QPainter(pixmap) as painter:
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
            painter.fillRect(pixmap.rect(), colour)
        made.addPixmap(pixmap, mode)
    return made


def picture(name: str, side: int, ratio: float) -> QPixmap:
    """One of the SVG files in its own colours, `side` pixels wide on a screen with this pixel ratio."""
    return QIcon(str(files(assets) / "icons" / f"{name}.svg")).pixmap(QSize(side, side), ratio)
