"""The prosody panel: one recording in detail, and groups of speakers."""

from PyQt6.QtWidgets import QMenu, QPushButton, QWidgetAction

from ....app.ui import Form, Number, Session
from ...audio.widgets import ToolPanel, tabs
from ..measuring import DEFAULTS, Settings
from .groups import GroupsTab
from .recording import RecordingTab


class ProsodyPanel(ToolPanel):
    """Both tabs measure with the settings behind the button in the corner."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        low_hz, high_hz = DEFAULTS.pitch_range_hz
        self.form = Form(
            segment_s=("Segments", Number(DEFAULTS.segment_s, 1, 3600, "s", step=10)),
            hangover_s=(
                "Hangover",
                Number(DEFAULTS.hangover_s, 0, 3, "s", 2, 0.05),
                "Shorter pauses end no utterance.",
            ),
            interviewer_db=(
                "Interviewer",
                Number(0, 0, 99, "dB", blank="auto"),
                "Speech this far below the subject's is left out. With 99 dB all is kept; auto needs another voice.",
            ),
            channel=("Channel", Number(0, 0, 64, blank="mean")),
            low_hz=("Lowest pitch", Number(low_hz, 40, 290, "Hz", step=10), "The range in which pitch is looked for."),
            high_hz=("Highest pitch", Number(high_hz, 300, 1200, "Hz", step=50)),
        )
        self.recording, self.groups = RecordingTab(session, self.settings), GroupsTab(session, self.settings)
        self.tabs = tabs({"Recording": self.recording, "Groups": self.groups})
        self.tabs.setCornerWidget(self._settings_button())
        self.add(self.tabs, 1)
        self.form.changed.connect(self.recording.remeasure)
        self.form.changed.connect(self.groups.outdate)
        self.recording.corrected.connect(self.groups.outdate)

    def _settings_button(self) -> QPushButton:
        opener, menu = QPushButton("Settings"), QMenu(self)
        holder = QWidgetAction(menu)
        self.form.setContentsMargins(10, 8, 10, 8)
        holder.setDefaultWidget(self.form)
        menu.addAction(holder)
        opener.setMenu(menu)
        return opener

    def settings(self) -> Settings:
        values = self.form.values()
        pitch_range_hz = values.pop("low_hz"), values.pop("high_hz")
        return Settings(**values, pitch_range_hz=pitch_range_hz)
