"""The localisation panel: render sounds, run the thesis's experiments, and locate a recording."""

from pathlib import Path

from ....app.ui import PathField, Session, row
from ...audio.widgets import ToolPanel, tabs
from ..sofa import KEMAR_CREDIT
from .experiments import ExperimentsTab
from .locate import LocateTab
from .render import RenderTab


class LocalisationPanel(ToolPanel):
    """All three tabs use the head at the top."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.head = PathField("file", "SOFA (*.sofa *.SOFA);;All files (*)", f"Built in: {KEMAR_CREDIT}")
        self.rendering = RenderTab(session, self.head_path)
        self.experiments = ExperimentsTab(session, self.head_path)
        self.locating = LocateTab(session, self.head_path)
        self.tabs = tabs({"Render": self.rendering, "Experiments": self.experiments, "Locate": self.locating})
        self.add(row("Head", self.head))
        self.add(self.tabs, 1)
        self.head.changed.connect(self.rendering.preview)

    def head_path(self) -> Path | None:
        return self.head.get()
