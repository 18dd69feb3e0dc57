"""The metric's axes."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from PyQt6.QtGui import QResizeEvent

from .....analysis.features.recognition import how_read
from ....charts.directions import KINDS, direction_chart, leanings, margin_in_words
from ....live import messages as m
from ....ui import Chart, Choice, Elided, Plot, Session, plain_tip, row
from ..base import CellPanel, show_charts

if TYPE_CHECKING:
    from .....acquisition import Stimuli
    from .....analysis.snapshot import CellSnapshot

_PLOT_WIDTH = 230
_MOST_PLOTS = 4


class AxesPanel(CellPanel):
    id = "axes"
    title = "Axes"
    help = "What the cell notices, and ignores."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plots = [Plot(f"axis {place + 1}") for place in range(_MOST_PLOTS)]
        self.kind, self.page, self.weights = Choice(), Choice(), Elided(tone="muted")
        self.kind.setToolTip(plain_tip("\n".join(f"{kind.capitalize()}: {text}" for kind, text in KINDS.items())))
        self.kind.changed.connect(self.redraw)
        self.page.changed.connect(self.redraw)
        self.add(self.caution)
        self.add(row(*self.plots), 1)
        self.add(row(self.kind, self.page, self.weights))
        self.note = Elided(tone="muted")
        self.add(self.note)
        self._read: tuple[Stimuli | None, list[str]] = None, []

    def partition_name(self) -> str:
        return "sets"  # the directions come with it

    def draw(self, snapshot: CellSnapshot) -> None:
        self.metric_level()
        counts = Counter(direction.kind for direction in snapshot.directions)
        self.kind.offer({kind: f"{kind.capitalize()} ({counts.get(kind, 0)})" for kind in KINDS})
        directions = [direction for direction in snapshot.directions if direction.kind == self.kind.get()]
        room, total = max(1, min(_MOST_PLOTS, self.width() // _PLOT_WIDTH)), len(directions)
        pages = {first: sorted({first + 1, min(first + room, total)}) for first in range(0, total, room)}
        self.page.offer({first: f"{'–'.join(map(str, ends))} of {total}" for first, ends in pages.items()})
        self.page.setVisible(total > room)
        shown = directions[self.page.get() or 0 :][:room]
        charts = [direction_chart(direction, snapshot.response_unit) for direction in shown]
        show_charts(self.plots, charts or [Chart(message=f"No direction is known to be {self.kind.get()}.")])
        leaning = leanings(snapshot)
        self.weights.say(leaning and f"Features: {leaning}")
        catalogue = self.session.get(m.Catalogue)
        if (stimuli := catalogue.stimuli if catalogue else None) is not self._read[0]:
            self._read = stimuli, how_read(stimuli) if stimuli else []
        self.note.say(note := " ".join(filter(None, [margin_in_words(shown or snapshot.directions), *self._read[1]])))
        self.note.setVisible(bool(note))

    def resizeEvent(self, a0: QResizeEvent | None) -> None:
        self.redraw()
