"""The demo's tour: a strip that says what to look at and try."""

from collections.abc import Callable

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QFrame, QHBoxLayout

from ...live import messages as m
from ...ui import Label, Session, button

STEPS = (
    ("overview", "Simulated cells hear chirps. Watch their receptive fields appear; two cells are only noise."),
    ("tuning", "Click a cell, or press J. Tuning says what it does in a sentence, with its best and worst sounds."),
    ("responses", "Each line is a trial. Drag a blue handle to move the response window; Ctrl+Z undoes it."),
    ("embeddings", "The step beyond tuning: sounds that lie close are alike to this cell. Hover over one, or press I."),
    ("trust", "Every claim is tested on sounds that the fit never saw. Select none-fast to see a cell that fails."),
    ("next", "The loop chooses each sound. Change the goal to drive the selected cell, and watch its rate rise."),
    ("overview", "Ctrl+R writes a report. To go on with your own data, see Help > Manual."),
)  # fmt: skip
VISUAL_STEPS = (
    ("response-map", "A simulated cell sees Gabor patches. Watch its receptive field being found, beside a grid's."),
    ("response-map", "Position is two of four parameters. Choose orientation and spatial frequency above the maps."),
    ("next", "Each patch is new. Choose the goal Trace a contour, give a level, and watch the dashed lines close in."),
    ("tuning", "Tuning says what was found. For ranges of your own, choose File > Connect to a rig, then Ranges."),
)  # fmt: skip


class Tour(QFrame):
    """On show during the demo until it is closed. Each step brings its panel to the front."""

    def __init__(self, session: Session, reveal: Callable[[str], object]) -> None:
        super().__init__()
        self.setObjectName("tour")
        self._session, self._reveal = session, reveal
        self._demo: object = None
        self.step, self._steps = 0, STEPS
        self.count, self.text = Label(tone="accent"), Label(wrap=True)
        self.back, self.onward = button("Back", lambda: self._go(-1)), button("Next", lambda: self._go(1))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(14, 3, 10, 3)
        for widget in (self.count, self.text, self.back, self.onward, button("Close", self.hide)):
            layout.addWidget(widget, widget is self.text)
        session.changed.connect(self._follow)
        self.hide()

    def _follow(self, kind: type) -> None:
        status = self._session.status
        demo = self._session.loop if status and status.mode == "demo" else None
        if kind is m.Status and demo is not self._demo:
            self._demo, self.step = demo, 0
            self._steps = VISUAL_STEPS if status and status.in_space else STEPS
            if demo and self._steps is VISUAL_STEPS:
                QTimer.singleShot(0, lambda: self._go(0))  # once the layout stands
            self._say()
            self.setVisible(demo is not None)

    def _go(self, by: int) -> None:
        self.step += by
        self._say()
        self._reveal(self._steps[self.step][0])

    def _say(self) -> None:
        self.count.say(f"Tour {self.step + 1}/{len(self._steps)}")
        self.text.say(self._steps[self.step][1])
        self.back.setEnabled(self.step > 0)
        self.onward.setEnabled(self.step < len(self._steps) - 1)
