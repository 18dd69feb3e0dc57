"""The reconstruction panel: restore a sound, and run the thesis's experiments."""

from ....app.plugin.panel import PluginPanel
from ....app.ui import Session
from ...audio.widgets import tabs
from .experiments import ExperimentsTab
from .restore import RestoreTab


class ReconstructionPanel(PluginPanel):
    """The two tabs share nothing."""

    @property
    def unsaved(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.restoring.unsaved

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.restoring, self.experiments = RestoreTab(session), ExperimentsTab(session)
        self.tabs = tabs({"Restore": self.restoring, "Experiments": self.experiments})
        self.add(self.tabs, 1)
