"""The three embeddings, side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....charts.colouring import colouring, colourings
from ....charts.embeddings import EMBEDDINGS, embedding_chart, embedding_key
from ....charts.trust import TONES
from ....ui import Check, Choice, Selection, Session, button, plain_tip, row
from ....ui.plot.axes import Key
from ...options import change_options, gallery, options
from ..base import CellPanel

if TYPE_CHECKING:
    from ....analysis.snapshot import CellSnapshot


class SetsChoice(Choice):
    """Which partition colours every panel."""

    def __init__(self, session: Session) -> None:
        super().__init__(
            {-1: "High and low", 0: "Sets from the data"} | {count: f"{count} sets" for count in range(2, 7)}
        )
        self.setToolTip(plain_tip("Divide the stimuli by mean response, or into sets by the learned distance."))
        self._session = session
        self.activated.connect(self._choose)

    def sync(self) -> None:
        """Show what is in force."""
        if not self.is_open():
            self.put(self._session.cells.sets if options(self._session).partition == "sets" else -1)

    def _choose(self) -> None:
        count = self.get()
        change_options(self._session, partition="sets" if count >= 0 else "high-low")
        self._session.select_cells(self._session.cells.units, count if count >= 0 else None)


class EmbeddingsPanel(CellPanel):
    id = "embeddings"
    title = "Embeddings"
    help = "Stimuli that lie close are treated alike. Hover to see one, click to select it, drag to lasso."
    watches = (*CellPanel.watches, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plots = {kind: self.row_plot(f"{kind} embedding", lasso=True) for kind in EMBEDDINGS}
        for plot in self.plots.values():
            plot.shows_legend = False
        self.key, self.sets, self.thumbnails = Key(), SetsChoice(session), Check("Thumbnails")
        self.thumbnails.clicked.connect(lambda on: change_options(session, thumbnails=on))
        self.back = button("Back to the online model", lambda: session.show_method(None))
        self.colour = Choice()
        self.colour.setToolTip(plain_tip("What the colours stand for."))
        self.colour.changed.connect(self.redraw)
        self.add(row(self.caution, self.back))
        self.add(row(*self.plots.values()), 1)
        self.add(self.key)
        self.add(row("Colour by", self.colour, self.sets, None, self.thumbnails))
        self._units: tuple[str, ...] = ()

    def draw(self, snapshot: CellSnapshot) -> None:
        trust, partition, pictures = self.trust(), self.partition(snapshot), gallery(self.session)
        chosen = options(self.session)
        level = "unproven" if trust.level == "chance" and chosen.draw_chance else trust.level
        thumbnail = pictures.thumbnail if pictures.has_pictures and chosen.thumbnails else None
        self.colour.offer({"": "Iso-response set"} | colourings(pictures.stimuli, {}))
        colours = colouring(self.colour.get(), snapshot, pictures.stimuli, {}) if self.colour.get() else None
        for kind, plot in self.plots.items():
            if snapshot.units != self._units:
                plot.set_view()
            chart = embedding_chart(snapshot, kind, partition, level, thumbnail, self.session.selection.rows)
            plot.show_chart(self.marked(colours.applied(chart) if colours else chart))
        self._units = snapshot.units
        self.caution.say(trust.text, TONES[trust.level])
        self.key.show_chart(colours.key() if colours else embedding_key(snapshot, partition, level))
        self.back.setVisible(bool(self.session.method))
        self.thumbnails.setVisible(pictures.has_pictures)
        self.thumbnails.put(chosen.thumbnails)
        self.sets.setVisible(not colours)
        self.sets.sync()
