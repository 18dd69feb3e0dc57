"""Iso-response contours over two parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ....charts.contours import Parameter, contour_chart, quantities
from ....live import messages as m
from ....ui import Choice, Empty, Selection, Session, row
from ..base import CellPanel

if TYPE_CHECKING:
    from .....analysis.snapshot import CellSnapshot

_VALUES = {"predicted": "Predicted response", "measured": "Measured response", "distance": "Distance from selected"}


class ContoursPanel(CellPanel):
    id = "contours"
    title = "Contours"
    help = "Along a white line the response stays the same. Parameters that are not shown are averaged over."
    watches = (*CellPanel.watches, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = self.row_plot("contours", lasso=True)
        self.value, self.across, self.up = Choice(_VALUES), Choice(), Choice()
        for control in (self.value, self.across, self.up):
            control.changed.connect(self.redraw)
        self._controls = row(self.value, "over", self.across, "and", self.up, None)
        self.add_controls(self._controls)
        self.add(self.caution)
        self.add(self.plot, 1)

    def refresh(self) -> None:
        self._controls.setVisible(bool(self._names()))
        super().refresh()

    def draw(self, snapshot: CellSnapshot) -> None:
        if not (names := self._names()):
            raise Empty("These stimuli have no parameters that vary. Add columns to their table to see contours.")
        self.across.offer(names)
        self.up.offer(
            {name: title for name, title in names.items() if name != self.across.get()} | {"": "nothing else"}
        )
        stimuli, kind, rows = self.session.need(m.Catalogue).stimuli, self.value.get(), self.session.selection.rows
        self.caution.hide()
        if kind != "measured":
            self.metric_level()
        if kind != "distance":
            values, name = getattr(snapshot, kind).mean(axis=1), f"{kind.capitalize()} ({snapshot.response_unit})"
        elif rows:
            values = np.linalg.norm(snapshot.coordinates - snapshot.coordinates[list(rows)].mean(axis=0), axis=1)
            name = "Learned distance (a.u.)"
        else:
            raise Empty("Select a stimulus to measure the learned distance from.")
        across = Parameter.of(self.across.get(), stimuli, snapshot.rows)
        up = Parameter.of(self.up.get(), stimuli, snapshot.rows) if self.up.get() else None
        self.plot.show_chart(self.marked(contour_chart(across, up, values, snapshot.repeats > 0, name)))

    def _names(self) -> dict[str, str]:
        catalogue = self.session.get(m.Catalogue)
        return {name: quantity.title for name, quantity in quantities(catalogue.stimuli).items()} if catalogue else {}
