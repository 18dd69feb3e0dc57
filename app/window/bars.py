"""The tool bar, which runs the loop, and the status bar, which shows work in the background."""

from collections.abc import Mapping

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QStatusBar, QToolButton

from ..live import messages as m
from ..ui import Choice, Elided, Job, JobBar, Label, Session, plain_tip
from ..wording import counted, listed
from .banner import Banner

_PACES = (1, 2, 5, 10, 20, 50, 100)
_MODES = {"demo": "demo", "replay": "replay with guidance", "rig": "", "opened": ""}


class ToolBar(QFrame):
    """Start, pause and step; what is open; and the layouts."""

    def __init__(self, session: Session, actions: Mapping[str, QAction], layouts: list[QAction]) -> None:
        super().__init__()
        self.setObjectName("toolBar")
        self._session = session
        self._buttons = {name: _button(actions[name]) for name in ("pause", "step", "replay")}
        self._buttons["pause"].setMinimumWidth(self.fontMetrics().horizontalAdvance("Pause") + 46)
        self.pace, self.name, self.facts = Choice(), Label(tone="heading"), Elided(tone="muted")
        self.link = Label()
        self.name.setMaximumWidth(360)
        self.pace.setToolTip(plain_tip("How fast the demo or the replay plays."))
        self.pace.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.pace.activated.connect(lambda: session.send(m.SetPace(self.pace.get())))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 3, 6, 5)
        layout.setSpacing(4)
        for widget in (*self._buttons.values(), self.pace):
            layout.addWidget(widget)
        for label in (self.name, self.link, self.facts):
            layout.addSpacing(6)
            layout.addWidget(label, label is self.facts)
        self._layouts = {action: _button(action) for action in layouts}
        for button in self._layouts.values():
            layout.addWidget(button)
        session.changed.connect(self._follow)
        self._follow(m.Status)

    def _follow(self, kind: type) -> None:
        if kind not in (m.Status, m.Catalogue):
            return
        status, catalogue = self._session.status, self._session.get(m.Catalogue)
        mode, pace = status and status.mode, status and status.trials_per_s
        for name, button in self._buttons.items():
            button.setVisible(bool(mode) and (mode == "opened") == (name == "replay"))
        for action, button in self._layouts.items():
            button.setVisible(action.isVisible())
        self.pace.setVisible(bool(pace))
        if pace and not self.pace.is_open():
            self.pace.offer({rate: f"{rate:g} trial{'s' * (rate != 1)}/s" for rate in sorted({*_PACES, pace})})
            self.pace.put(pace)
        self.name.say(status.name if status else "")
        self.link.setVisible(mode == "rig")
        if status:
            from .rig.link_text import health, source_state  # the rig's panels come with it

            self.link.say(*health(status))
            self.link.setToolTip(plain_tip(source_state(status).text))
        self.facts.say(_facts(status, catalogue) if status else "")


def _facts(status: m.Status, catalogue: m.Catalogue | None) -> str:
    counts = {"trial": status.trials, "cell": len(status.units)}
    facts = [_MODES[status.mode], *(counted(count, what) for what, count in counts.items() if count)]
    facts += [counted(len(catalogue.stimuli), "stimulus", "stimuli")] if catalogue and not status.in_space else []
    facts += [f"{counted(len(status.excluded_trials), 'trial')} excluded"] if status.excluded_trials else []
    facts += ["paused"] if status.paused and status.mode != "opened" else []
    return " · ".join(filter(None, facts))


def _button(action: QAction) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(action)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setIconSize(QSize(14, 14))
    style = Qt.ToolButtonStyle
    made.setToolButtonStyle(style.ToolButtonTextOnly if action.isCheckable() else style.ToolButtonTextBesideIcon)
    return made


class StatusBar(QStatusBar):
    """The settings in force, how fresh the scores are, and exports under way."""

    def __init__(self, session: Session, banner: Banner) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.setContentsMargins(8, 0, 6, 0)
        self._session = session
        self.settings, self.work, self._bar = Elided(tone="muted"), Label(tone="muted"), QProgressBar()
        self._bar.setTextVisible(False)
        self._bar.setFixedWidth(90)
        self.addWidget(self.settings, 1)
        self.addWidget(banner, 1)
        self.setMinimumHeight(self.fontMetrics().height() + 11)  # a notice must not move the panels
        banner.shown.connect(self.settings.setHidden)
        self.addPermanentWidget(self.work)
        self.addPermanentWidget(self._bar)
        session.changed.connect(self._follow)
        self._follow(m.Status)

    def follow(self, job: Job) -> None:
        """Show a job's progress, with a button that cancels it."""
        bar = JobBar()
        bar.label.setWordWrap(False)
        self.addPermanentWidget(bar)
        bar.follow(job)
        job.shows_errors = False
        job.ended.connect(bar.deleteLater)

    def _follow(self, kind: type) -> None:
        if kind not in (m.Status, m.Working, m.Scoring, m.Scores, m.Tunings):
            return
        session, status, scores = self._session, self._session.status, self._session.get(m.Scores)
        steps = (session.get(m.Working), session.get(m.Scoring))
        busy = next((step for step in steps if status and step and step.share < 1), None)
        self._bar.setVisible(bool(busy))
        self._bar.setValue(round(100 * busy.share) if busy else 0)
        stale = status and scores and scores.trials != status.trials
        self.work.say(busy.text if busy else f"Scores as of trial {scores.trials:,}" if stale and scores else "")
        self.settings.say(_settings(status, scores, session.get(m.Tunings)) if status else "")


def _settings(status: m.Status, scores: m.Scores | None, tunings: m.Tunings | None) -> str:
    settings, parts = status.settings, []
    if scores and tunings and (effects := next((cell.conditions for cell in tunings.cells.values()), ())):
        references = listed([*dict.fromkeys(f"{effect.condition} {effect.reference}" for effect in effects)])
        used = f"{max((cell.trials for cell in scores.cells), default=0):,} of {scores.trials:,}"
        parts.append(f"modelling only the {used} trials with {references}; Analysis settings can pool the others")
    if window := settings.get("window"):
        parts.append(f"window {window[0] * 1000:.4g} to {window[1] * 1000:.4g} ms")
        names = {"bin_width": "bins", "segment": "segments"}
        parts += [f"{what} of {settings[name] * 1000:.4g} ms" for name, what in names.items() if settings.get(name)]
    parts.append(f"distance: {settings.get('distance')}".replace("chi2", "χ²"))
    parts += [f"new cells start from {status.population}"] if status.population else []
    parts += [f"saved in {status.file}"] if status.file else []
    text = " · ".join(parts)
    return text[0].upper() + text[1:]
