"""The reconstruction panel: restore a sound, and run the thesis's experiments."""

from ....app.ui import Session
from ...audio.widgets import ToolPanel, tabs
from .experiments import ExperimentsTab
from .restore import RestoreTab


class ReconstructionPanel(ToolPanel):
    """The two tabs share nothing."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.restoring, self.experiments = RestoreTab(session), ExperimentsTab(session)
        self.tabs = tabs({"Restore": self.restoring, "Experiments": self.experiments})
        self.add(self.tabs, 1)
