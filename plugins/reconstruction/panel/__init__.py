"""The reconstruction panel: restore a sound, and run the thesis's experiments."""

from PyQt6.QtWidgets import QTabWidget

from ....app.plugin.panel import PluginPanel
from ....app.ui import Session
from .experiments import ExperimentsTab
from .restore import RestoreTab


class ReconstructionPanel(PluginPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.restoring, self.experiments = RestoreTab(session), ExperimentsTab(session)
        self.tabs = QTabWidget()
        self.tabs.setDocumentMode(True)
        self.tabs.addTab(self.restoring, "Restore")
        self.tabs.addTab(self.experiments, "Experiments")
        self.add(self.tabs, 1)
