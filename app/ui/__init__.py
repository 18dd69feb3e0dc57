"""The kit from which every panel, dialog and plugin is built. Importing it loads Qt."""

from typing import TYPE_CHECKING, Any

from ..charts import Area, Band, Bars, Chart, Image, Labels, Line, Pictures, Points, Rule, Span
from .file_dialogs import ask_empty_folder, ask_folder, ask_open, ask_save
from .forms import Check, Choice, Form, Number, PathField, Text
from .jobs import Job, JobBar, run_job
from .notices import report, tell
from .panel import Panel
from .playback import play, stop_playing
from .session import Cells, Empty, Selection, Session
from .table import Column, FilterBox, Table
from .theme import theme
from .widgets import Elided, Label, button, column, one_shot, plain_tip, row, scrolled, split

if TYPE_CHECKING:
    from .plot.widget import Plot

__all__ = [
    "Area",
    "Band",
    "Bars",
    "Cells",
    "Chart",
    "Check",
    "Choice",
    "Column",
    "Elided",
    "Empty",
    "FilterBox",
    "Form",
    "Image",
    "Job",
    "JobBar",
    "Label",
    "Labels",
    "Line",
    "Number",
    "Panel",
    "PathField",
    "Pictures",
    "Plot",
    "Points",
    "Rule",
    "Selection",
    "Session",
    "Span",
    "Table",
    "Text",
    "ask_empty_folder",
    "ask_folder",
    "ask_open",
    "ask_save",
    "button",
    "column",
    "one_shot",
    "plain_tip",
    "play",
    "report",
    "row",
    "run_job",
    "scrolled",
    "split",
    "stop_playing",
    "tell",
    "theme",
]


def __getattr__(name: str) -> Any:
    """`Plot` brings pyqtgraph with it, which the start page can do without."""
    if name != "Plot":
        raise AttributeError(name)
    from .plot.widget import Plot

    return Plot
